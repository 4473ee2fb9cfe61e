//! Pulumi's commands. Each refreshes first, as Terraform's do, so that a step means the same under both.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use itertools::Itertools;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::arguments::{self, Names};
use super::checkpoint::Checkpoint;
use super::provider::WarmProviders;
use super::state::{self, Deployment};
use super::workspace::Workspace;
use super::{adapter, events, saved_plan};
use crate::engine::child::{self, Finished};
use crate::engine::interface::{Command, Config, Engine, Executed, Host, Recovery, TimeLimit};
use crate::history::Exit;
use crate::model::{Pending, Reach, State, Verb};
use crate::plugin::handover_folder;
use crate::proxy::StepProxy;
use crate::support::{if_present, one_line, shell_word, unless_missing, write_whole};

/// The timeout of commands that no step asked for, such as `stack export` and `cancel`.
const INTERNAL_TIMEOUT: TimeLimit = TimeLimit::of(Duration::from_secs(300));

pub struct Pulumi {
    host: Host,
    /// Held while a command is prepared, and not while it runs.
    layout: tokio::sync::Mutex<(Workspace, Option<Config>)>,
    providers: WarmProviders,
    /// What each saved plan was aimed at. The update that follows it must be aimed at the same.
    plans: Mutex<HashMap<String, Reach>>,
    /// Where the files of assets and archives really lie, so that a warm provider can read them.
    _assets: TempDir,
}

impl Pulumi {
    pub fn new(mut host: Host) -> Result<Self> {
        let (providers, plans) = Default::default();
        let workspace = Workspace::new(&host)?;
        let assets = TempDir::new_in(handover_folder(&host.reaper)?)?;
        std::os::unix::fs::symlink(assets.path(), host.folder.join(adapter::ASSETS))?;
        if let Some(confinement) = &mut host.confinement {
            confinement.allow_writing(assets.path());
        }
        Ok(Self {
            layout: (workspace, None).into(),
            host,
            providers,
            plans,
            _assets: assets,
        })
    }

    async fn prepare(&self, config: &Config) -> Result<Workspace> {
        let failed = "cannot lay out the program in the scratch folder";
        let (workspace, old) = &mut *self.layout.lock().await;
        let is_new = old
            .as_ref()
            .is_none_or(|old| !Arc::ptr_eq(&old.program, &config.program));
        if is_new {
            workspace.replace_program(&config.program).context(failed)?;
        }
        if is_new
            || old
                .as_ref()
                .is_some_and(|old| !old.has_providers_of(config))
        {
            workspace.link_plugins(config, &self.host).context(failed)?;
        }
        if old.is_none() {
            workspace.create_stack().context(failed)?;
        }
        *old = Some(config.clone());
        workspace
            .for_command(config, &self.host.region)
            .context(failed)
    }

    async fn run(
        &self,
        (workspace, config): (&Workspace, &Config),
        mut command: tokio::process::Command,
        limit: TimeLimit,
        proxy: &Arc<StepProxy>,
    ) -> Result<Finished> {
        let socket = workspace.file("socket");
        let attached = self
            .providers
            .attach(&self.host, config, socket.clone(), proxy)
            .await;
        command.envs(attached.is_some().then_some((adapter::SOCKET, socket)));
        let mut finished = child::run(command, &self.host, limit, Some(proxy)).await?;
        let is_orderly =
            !proxy.release_processes() && matches!(finished.exit, Exit::Succeeded | Exit::Failed);
        if let Some(attached) = attached {
            finished.stderr += &self.providers.detach(attached, is_orderly).await?;
        }
        Ok(finished)
    }

    /// Runs a command that no step asked for and that reaches no cloud, and returns its output.
    async fn run_internal(&self, workspace: &Workspace, words: &[&str]) -> Result<String> {
        let command = workspace.command(&self.host, words)?;
        output_of(
            words[0],
            child::run(command, &self.host, INTERNAL_TIMEOUT, None).await?,
        )
    }

    /// Runs a step's command as it stands.
    async fn run_step(
        &self,
        workspace: &Workspace,
        command: &Command,
        words: &[String],
        proxy: &Arc<StepProxy>,
    ) -> Result<Executed> {
        let (log, mut child) = (
            workspace.file("events"),
            workspace.command(&self.host, words)?,
        );
        if !matches!(command.verb, Verb::EditState { .. }) {
            child
                .arg("--event-log")
                .arg(&log)
                .arg("--config-file")
                .arg(workspace.file("config.yaml"));
        }
        let saved_plan = plan_to_save(workspace, &command.verb);
        if let Some(file) = &saved_plan {
            child
                .env("PULUMI_EXPERIMENTAL", "true")
                .arg("--save-plan")
                .arg(file);
        }
        match &command.verb {
            Verb::Apply { plan: Some(name) } => {
                child
                    .env("PULUMI_EXPERIMENTAL", "true")
                    .arg("--plan")
                    .arg(workspace.plan_file(name));
            }
            Verb::Destroy if stored(workspace).is_some_and(|it| it.has_delete_hooks) => {
                child.arg("--run-program");
            }
            _ => {}
        }
        let running = self.run((workspace, &command.config), child, command.timeout, proxy);
        let (finished, events) = events::during(&log, proxy, running).await?;
        self.layout.lock().await.0.note_salt(workspace);
        let mut outcome = events.outcome(
            &finished,
            &workspace.project,
            matches!(command.verb, Verb::Refresh),
        );
        outcome.command = Some(format!(
            "pulumi {}",
            words.iter().map(|word| shell_word(word)).join(" ")
        ));
        if let Some(file) = saved_plan
            && outcome.succeeded()
        {
            let changes = saved_plan::output_changes(&file)?;
            outcome.state_changes = outcome
                .state_changes
                .into_iter()
                .chain(changes)
                .unique()
                .collect();
        }
        let mut refreshed = None;
        if matches!(command.verb, Verb::Plan { .. }) && outcome.succeeded() {
            refreshed = self
                .deployment(workspace)
                .await?
                .ok()
                .map(|stored| stored.refreshed(&events.refreshed()));
        }
        Ok(Executed {
            outcome,
            refreshed,
            log: finished.stdout + &finished.stderr,
        })
    }

    async fn import_afresh(
        &self,
        workspace: &Workspace,
        command: &Command,
        (urn, words): (&str, &[String]),
        proxy: &Arc<StepProxy>,
    ) -> Result<Executed> {
        let read = || Checkpoint::parse(&fs::read(workspace.checkpoint())?);
        let write =
            |checkpoint: Checkpoint| write_whole(&workspace.checkpoint(), &checkpoint.bytes());
        let before = read()?;
        write(before.without(urn)?)?;
        let executed = self.run_step(workspace, command, words, proxy).await?;
        if executed.outcome.succeeded() {
            write(before.with_imported(urn, &read()?)?)?;
        } else if command.is_undone_on_failure {
            write(before)?;
        }
        Ok(executed)
    }

    /// The checkpoint is read as it is. Only its secrets need the engine.
    async fn deployment(&self, workspace: &Workspace) -> Result<Result<Deployment, String>> {
        let damaged = |error| format!("the checkpoint is damaged: {error}");
        let Some(bytes) = if_present(fs::read(workspace.checkpoint()))? else {
            return Ok(Err("the checkpoint is gone".into()));
        };
        let stored = state::parse(&bytes).map_err(damaged);
        if !stored
            .as_ref()
            .is_ok_and(|stored| stored.has_encrypted_values)
        {
            return Ok(stored);
        }
        let exported = self
            .run_internal(workspace, &["stack", "export", "--show-secrets"])
            .await?;
        Ok(state::parse(exported.as_bytes()).map_err(damaged))
    }

    async fn workspace(&self) -> Workspace {
        self.layout.lock().await.0.clone()
    }
}

fn output_of(verb: &str, finished: Finished) -> Result<String> {
    ensure!(
        finished.exit == Exit::Succeeded,
        "`pulumi {verb}` failed: {}",
        one_line(&finished.stderr)
    );
    Ok(finished.stdout)
}

/// Where a preview is to save its plan. Events give every secret the same stand-in, so only a saved plan shows
/// whether a secret output would change.
fn plan_to_save(workspace: &Workspace, verb: &Verb) -> Option<PathBuf> {
    match verb {
        Verb::Plan { save: Some(name) } => Some(workspace.plan_file(name)),
        Verb::Plan { save: None } if stored(workspace)?.has_secret_outputs => {
            Some(workspace.file("plan.json"))
        }
        _ => None,
    }
}

fn stored(workspace: &Workspace) -> Option<Deployment> {
    state::parse(&fs::read(workspace.checkpoint()).ok()?).ok()
}

#[async_trait]
impl Engine for Pulumi {
    async fn execute(&self, command: &Command, step_proxy: &Arc<StepProxy>) -> Result<Executed> {
        let workspace = self.prepare(&command.config).await?;
        if command.is_teardown
            && stored(&workspace).is_some_and(|stored| stored.has_protected_resources)
        {
            self.run_internal(&workspace, &["state", "unprotect", "--all", "--yes"])
                .await?;
        }
        let reach = match &command.verb {
            Verb::Apply { plan: Some(name) } => Reach {
                continues_on_error: command.reach.continues_on_error,
                ..self.plans.lock().get(name).cloned().unwrap_or_default()
            },
            _ => command.reach.clone(),
        };
        if let Verb::Plan { save: Some(name) } = &command.verb {
            self.plans.lock().insert(name.clone(), reach.clone());
        }
        let names = Names::new(&workspace, &command.config);
        let words = arguments::of(command, &reach, &names)?;
        match &command.verb {
            Verb::Import {
                address,
                afresh: true,
                ..
            } => {
                self.import_afresh(
                    &workspace,
                    command,
                    (&names.urn(address)?, &words),
                    step_proxy,
                )
                .await
            }
            _ => self.run_step(&workspace, command, &words, step_proxy).await,
        }
    }

    async fn state(&self) -> Result<Result<State, String>> {
        Ok(self
            .deployment(&self.workspace().await)
            .await?
            .map(|stored| stored.state))
    }

    async fn is_locked(&self) -> Result<bool> {
        Ok(self.workspace().await.is_locked())
    }

    async fn recover(
        &self,
        how: &Recovery,
        config: &Config,
        proxy: &Arc<StepProxy>,
    ) -> Result<Vec<String>> {
        let workspace = self.prepare(config).await?;
        let mut done = Vec::new();
        if workspace.is_locked() {
            self.run_internal(&workspace, &["cancel", "--yes"]).await?;
            done.push("cleared the state lock that a command left".into());
        }
        let Recovery::Full(how) = how else {
            return Ok(done);
        };
        let (checkpoint, stored) = (workspace.checkpoint(), self.deployment(&workspace).await?);
        let backup = checkpoint.with_extension("json.bak");
        if stored.is_err() && unless_missing(fs::copy(backup, checkpoint))? {
            done.push("restored the state from the engine's backup".into());
        }
        let pending = stored
            .ok()
            .and_then(|stored| stored.state.pending)
            .unwrap_or_default();
        let mut words: Vec<String> = ["refresh", "--yes", "--skip-preview"]
            .map(Into::into)
            .into();
        let way = match how {
            _ if pending.is_empty() => return Ok(done),
            Pending::Keep => return Ok(done),
            Pending::Clear => {
                words.push("--clear-pending-creates".into());
                "`refresh --clear-pending-creates`"
            }
            Pending::Edit => {
                let file = workspace.file("export.json").to_string_lossy().into_owned();
                self.run_internal(&workspace, &["stack", "export", "--file", &file])
                    .await?;
                words = ["stack", "import", "--file", &file].map(Into::into).into();
                "`stack export` and `stack import`"
            }
            Pending::Import(ids) => {
                let names = Names::new(&workspace, config);
                for (address, id) in ids {
                    let pair = [names.urn(address)?, id.clone()];
                    words.extend(pair.map(|word| format!("--import-pending-creates={word}")));
                }
                "`refresh --import-pending-creates`"
            }
        };
        let command = workspace.command(&self.host, &words)?;
        output_of(
            &words[0],
            self.run((&workspace, config), command, INTERNAL_TIMEOUT, proxy)
                .await?,
        )?;
        let addresses = pending.iter().map(|pending| &pending.address).join(", ");
        done.push(format!("ran {way} for what was pending on {addresses}"));
        Ok(done)
    }
}
