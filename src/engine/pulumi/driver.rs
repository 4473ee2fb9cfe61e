//! Pulumi's commands. Each refreshes first, as Terraform's do, so that a step means the same under both.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use itertools::Itertools;

use super::state::{self, Deployment};
use super::workspace::Workspace;
use super::{events, types};
use crate::engine::child;
use crate::engine::interface::{Command, Config, Engine, Executed, Host, Recovery, TimeLimit};
use crate::history::Exit;
use crate::model::{Pending, State, Verb};
use crate::proxy::StepProxy;
use crate::support::{if_present, one_line, unless_missing};

/// The timeout of commands that no step asked for, such as `stack init` and `cancel`.
const INTERNAL_TIMEOUT: TimeLimit = TimeLimit::of(Duration::from_secs(300));

pub struct Pulumi {
    host: Host,
    /// Held while a command is prepared, and not while it runs.
    layout: tokio::sync::Mutex<(Workspace, Option<Config>)>,
}

impl Pulumi {
    pub fn new(host: Host) -> Result<Self> {
        Ok(Self { layout: (Workspace::new(&host)?, None).into(), host })
    }

    async fn prepare(&self, config: &Config) -> Result<Workspace> {
        let failed = "cannot lay out the program in the scratch folder";
        let (workspace, old) = &mut *self.layout.lock().await;
        if old.as_ref().is_none_or(|old| !Arc::ptr_eq(&old.program, &config.program)) {
            workspace.replace_program(config).context(failed)?;
        }
        if old.as_ref().is_none_or(|old| !old.has_providers_of(config)) {
            workspace.link_plugins(config, &self.host).context(failed)?;
        }
        if old.is_none() {
            self.run_internal(workspace, &["stack", "init", "--secrets-provider=passphrase"], None).await?;
            workspace.note_salt()?;
        }
        *old = Some(config.clone());
        workspace.for_command(config, &self.host.region).context(failed)
    }

    /// Runs a command that no step asked for, and returns its output. With no `step_proxy` it reaches no cloud.
    async fn run_internal(
        &self,
        workspace: &Workspace,
        words: &[&str],
        step_proxy: Option<&Arc<StepProxy>>,
    ) -> Result<String> {
        let command = workspace.command(&self.host, words)?;
        let finished = child::run(command, &self.host, INTERNAL_TIMEOUT, step_proxy).await?;
        step_proxy.inspect(|step_proxy| _ = step_proxy.release_processes());
        let error = one_line(&finished.stderr);
        ensure!(finished.exit == Exit::Succeeded, "`pulumi {}` failed: {error}", words[0]);
        Ok(finished.stdout)
    }

    async fn arguments(&self, workspace: &Workspace, command: &Command) -> Result<Vec<OsString>> {
        let refresh = if command.refresh { "--refresh" } else { "--refresh=false" };
        let words: &[&str] = match &command.verb {
            Verb::Apply { .. } => &["up", "--yes", "--skip-preview", refresh],
            Verb::Plan { .. } => &["preview", refresh],
            Verb::Refresh => &["refresh", "--yes", "--skip-preview"],
            Verb::Destroy => &["destroy", "--yes", "--skip-preview", refresh],
            Verb::Import { .. } => {
                &["import", "--yes", "--skip-preview", "--protect=false", "--generate-code=false"]
            }
        };
        let mut arguments: Vec<OsString> = words.iter().map(Into::into).collect();
        arguments.extend(command.config.parallelism.map(|count| format!("--parallel={count}").into()));
        for target in &command.targets {
            arguments.extend(["--target".into(), self.urn(workspace, target)?.into()]);
        }
        match &command.verb {
            Verb::Apply { plan: Some(name) } => {
                arguments.extend(["--plan".into(), workspace.plan_file(name).into()])
            }
            Verb::Plan { save: Some(name) } => {
                arguments.extend(["--save-plan".into(), workspace.plan_file(name).into()])
            }
            Verb::Import { address, id, identity, afresh } => {
                ensure!(identity.is_null(), "Pulumi imports by `id`, and not by `identity`");
                let urn = self.urn(workspace, address)?;
                if *afresh {
                    let checkpoint = workspace.checkpoint();
                    std::fs::write(
                        &checkpoint,
                        state::without_dependencies_on(&std::fs::read(&checkpoint)?, &urn)?,
                    )?;
                    self.run_internal(workspace, &["state", "delete", "--yes", &urn], None).await?;
                }
                let (token, name) = types::split_urn(&urn).context("that is not a URN")?;
                arguments.extend([token, name, id].map(Into::into));
            }
            Verb::Apply { plan: None } | Verb::Plan { save: None } | Verb::Refresh | Verb::Destroy => {}
        }
        Ok(arguments)
    }

    /// The URN of a resource that the state knows, or of a new one whose type is in the table.
    fn urn(&self, workspace: &Workspace, address: &str) -> Result<String> {
        let mut urns = stored(workspace).map(|stored| stored.urns).unwrap_or_default().into_iter();
        let new = || {
            let (type_name, name) = address.split_once('.')?;
            Some(workspace.urn(types::TYPES.iter().find(|known| known.name == type_name)?.token, name))
        };
        let by_token = || address.rsplit_once("::").map(|(token, name)| workspace.urn(token, name));
        let known = urns.find(|urn| types::address(urn).as_deref() == Some(address));
        let hint = "write its token and name, as in `aws:iam/role:Role::app`";
        let urn = known.or_else(new).or_else(by_token);
        urn.with_context(|| format!("Pulumi's name for `{address}` is not known; {hint}"))
    }

    /// The checkpoint is read as it is. Only its secrets need the engine.
    async fn deployment(&self, workspace: &Workspace) -> Result<Result<Deployment, String>> {
        let damaged = |error| format!("the checkpoint is damaged: {error}");
        let Some(bytes) = if_present(std::fs::read(workspace.checkpoint()))? else {
            return Ok(Err("the checkpoint is gone".into()));
        };
        let stored = state::parse(&bytes).map_err(damaged);
        if !stored.as_ref().is_ok_and(|stored| stored.has_encrypted_values) {
            return Ok(stored);
        }
        let exported = self.run_internal(workspace, &["stack", "export", "--show-secrets"], None).await?;
        Ok(state::parse(exported.as_bytes()).map_err(damaged))
    }

    async fn workspace(&self) -> Workspace {
        self.layout.lock().await.0.clone()
    }
}

fn stored(workspace: &Workspace) -> Option<Deployment> {
    state::parse(&std::fs::read(workspace.checkpoint()).ok()?).ok()
}

#[async_trait]
impl Engine for Pulumi {
    async fn execute(&self, command: &Command, step_proxy: &Arc<StepProxy>) -> Result<Executed> {
        let workspace = self.prepare(&command.config).await?;
        if command.is_teardown && stored(&workspace).is_some_and(|stored| stored.has_protected_resources) {
            self.run_internal(&workspace, &["state", "unprotect", "--all", "--yes"], None).await?;
        }
        let log = workspace.file("events");
        let is_undoable =
            command.is_undone_on_failure && matches!(command.verb, Verb::Import { afresh: true, .. });
        let before = is_undoable.then(|| std::fs::read(workspace.checkpoint())).transpose()?;
        let mut arguments = self.arguments(&workspace, command).await?;
        arguments.extend(["--event-log".into(), log.clone().into()]);
        arguments.extend(["--config-file".into(), workspace.file("config.yaml").into()]);
        let mut child = workspace.command(&self.host, &arguments)?;
        if matches!(&command.verb, Verb::Apply { plan: Some(_) } | Verb::Plan { save: Some(_) }) {
            child.env("PULUMI_EXPERIMENTAL", "true");
        }
        let running = child::run(child, &self.host, command.timeout, Some(step_proxy));
        let (finished, events) = events::during(&log, step_proxy, running).await?;
        step_proxy.release_processes();
        let outcome = events.outcome(&finished);
        if let Some(before) = before.filter(|_| !outcome.succeeded()) {
            std::fs::write(workspace.checkpoint(), before)?;
        }
        let mut refreshed = None;
        if matches!(command.verb, Verb::Plan { .. }) && outcome.succeeded() {
            refreshed =
                self.deployment(&workspace).await?.ok().map(|stored| stored.refreshed(&events.refreshed()));
        }
        Ok(Executed { outcome, refreshed, log: finished.stdout + &finished.stderr })
    }

    async fn state(&self) -> Result<Result<State, String>> {
        Ok(self.deployment(&self.workspace().await).await?.map(|stored| stored.state))
    }

    async fn is_locked(&self) -> Result<bool> {
        Ok(self.workspace().await.is_locked())
    }

    async fn recover(&self, how: &Recovery, config: &Config, proxy: &Arc<StepProxy>) -> Result<Vec<String>> {
        let workspace = self.prepare(config).await?;
        let mut done = Vec::new();
        if workspace.is_locked() {
            self.run_internal(&workspace, &["cancel", "--yes"], None).await?;
            done.push("cleared the state lock that a command left".into());
        }
        let Recovery::Full(how) = how else { return Ok(done) };
        let (checkpoint, stored) = (workspace.checkpoint(), self.deployment(&workspace).await?);
        let backup = checkpoint.with_extension("json.bak");
        if stored.is_err() && unless_missing(std::fs::copy(backup, checkpoint))? {
            done.push("restored the state from the engine's backup".into());
        }
        let pending = stored.ok().and_then(|stored| stored.state.pending).unwrap_or_default();
        let mut words: Vec<String> = ["refresh", "--yes", "--skip-preview"].map(Into::into).into();
        let way = match how {
            _ if pending.is_empty() => return Ok(done),
            Pending::Keep => return Ok(done),
            Pending::Clear => {
                words.push("--clear-pending-creates".into());
                "`refresh --clear-pending-creates`"
            }
            Pending::Edit => {
                let file = workspace.file("export.json").to_string_lossy().into_owned();
                self.run_internal(&workspace, &["stack", "export", "--file", &file], None).await?;
                words = ["stack", "import", "--file", &file].map(Into::into).into();
                "`stack export` and `stack import`"
            }
            Pending::Import(ids) => {
                for (address, id) in ids {
                    let pair = [self.urn(&workspace, address)?, id.clone()];
                    words.extend(pair.map(|word| format!("--import-pending-creates={word}")));
                }
                "`refresh --import-pending-creates`"
            }
        };
        self.run_internal(&workspace, &words.iter().map(String::as_str).collect_vec(), Some(proxy)).await?;
        let addresses = pending.iter().map(|pending| &pending.address).join(", ");
        done.push(format!("ran {way} for what was pending on {addresses}"));
        Ok(done)
    }
}
