//! The engine's commands, and what a stack must have in place before each.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::attach::{Attached, Attachments};
use super::backend::Backend;
use super::workspace::Workspace;
use super::{output, plan, state};
use crate::engine::child::{self, Finished};
use crate::engine::interface::{Command, Config, Engine, Executed, Host, Recovery, TimeLimit};
use crate::history::{ChangeKind, Exit};
use crate::model::address::Instance;
use crate::model::{Address, State, StateEdit, Verb};
use crate::proxy::{Faults, StepProxy};
use crate::support::clean_command;

/// The timeout of commands that no step asked for, such as `init` and `force-unlock`.
const INTERNAL_TIMEOUT: TimeLimit = TimeLimit::of(Duration::from_secs(120));

pub struct Terraform {
    host: Host,
    backend: Backend,
    /// Held while a command is prepared, and not while it runs.
    layout: tokio::sync::Mutex<Layout>,
    /// `None` if the engine starts its providers itself.
    attachments: Option<Mutex<Attachments>>,
}

struct Layout {
    workspace: Workspace,
    config: Option<Config>,
    needs_modules: bool,
}

impl Terraform {
    pub fn new(host: Host) -> Result<Self> {
        let layout = Layout {
            workspace: Workspace::new(host.folder.clone())?,
            config: None,
            needs_modules: false,
        };
        let attachments = host.pool.clone().map(|pool| {
            Attachments::new(pool, host.region.clone(), host.environment.clone()).into()
        });
        Ok(Self {
            backend: Backend::new(&host),
            host,
            layout: layout.into(),
            attachments,
        })
    }

    /// A workspace for one command, or else how fetching the program's modules failed.
    async fn prepare(
        &self,
        config: &Config,
        proxy: &Arc<StepProxy>,
    ) -> Result<Result<Workspace, Finished>> {
        let failed = "cannot lay out the program in the scratch folder";
        let layout = &mut *self.layout.lock().await;
        let workspace = &mut layout.workspace;
        if layout.config.is_none() {
            workspace.link_providers(config).context(failed)?;
            self.initialise(workspace, proxy).await?;
        }
        let is_new = layout
            .config
            .as_ref()
            .is_none_or(|old| !Arc::ptr_eq(&old.program, &config.program));
        if is_new {
            workspace
                .replace_program(config, self.backend.block())
                .context(failed)?;
            layout.needs_modules = config.program.modules.len() > 1;
        }
        let has_new_providers = layout
            .config
            .as_ref()
            .is_some_and(|old| !old.has_providers_of(config));
        if has_new_providers {
            workspace.link_providers(config).context(failed)?;
        }
        if is_new || has_new_providers {
            self.attachments
                .iter()
                .for_each(|attachments| attachments.lock().configure(config, workspace));
        }
        layout.config = Some(config.clone());
        let own = workspace.for_command(config).context(failed)?;
        if layout.needs_modules {
            let fetched = self
                .run(&own, ["get", "-no-color"], INTERNAL_TIMEOUT, proxy)
                .await?;
            if fetched.exit != Exit::Succeeded {
                return Ok(Err(fetched));
            }
            layout.needs_modules = false;
        }
        Ok(Ok(own))
    }

    /// A remote backend needs `init`. It is run before the program is there, so it installs nothing.
    async fn initialise(&self, workspace: &Workspace, step: &StepProxy) -> Result<()> {
        let Some(block) = self.backend.block() else {
            return Ok(());
        };
        self.backend.prepare_lock().await?;
        workspace.write_backend(&block)?;
        let proxy = StepProxy::new(step.traffic.clone(), step.step, Faults::default());
        let done = self
            .run_internal(workspace, &["init", "-no-color", "-input=false"], &proxy)
            .await;
        proxy.close().await;
        done.context("cannot set up the S3 backend")
    }

    async fn run_internal(
        &self,
        workspace: &Workspace,
        words: &[&str],
        proxy: &Arc<StepProxy>,
    ) -> Result<()> {
        let finished = self.run(workspace, words, INTERNAL_TIMEOUT, proxy).await?;
        let outcome = executed(finished, false, proxy).outcome;
        let error = outcome.errors.first().map_or("", |error| &error.message);
        ensure!(outcome.succeeded(), "`{}` failed: {error}", words[0]);
        Ok(())
    }

    async fn run(
        &self,
        workspace: &Workspace,
        arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>,
        limit: TimeLimit,
        proxy: &Arc<StepProxy>,
    ) -> Result<Finished> {
        let mut attachments = self
            .attachments
            .as_ref()
            .map(|shared| shared.lock().clone());
        let attached = match &mut attachments {
            Some(attachments) => attachments.attach(workspace, proxy).await,
            None => Attached::default(),
        };
        let mut command = clean_command(&self.host.binary, &workspace.home);
        command
            .args(arguments)
            .current_dir(&workspace.root)
            .envs(attached.environment())
            .env("TF_CLI_CONFIG_FILE", workspace.cli_config())
            // Over SSH, git would fetch a module round the proxy and with the user's key.
            .env("GIT_ALLOW_PROTOCOL", "none")
            .env("TF_IN_AUTOMATION", "1");
        let mut finished = child::run(command, &self.host, limit, Some(proxy)).await?;
        let is_orderly =
            !proxy.release_processes() && matches!(finished.exit, Exit::Succeeded | Exit::Failed);
        if let Some((mut own, shared)) = attachments.zip(self.attachments.as_ref()) {
            // On the plain path the engine prints a provider's panic here.
            finished.stderr += &own.detach(attached, is_orderly).await?;
            *shared.lock() = own;
        }
        Ok(finished)
    }

    async fn import(
        &self,
        workspace: &Workspace,
        command: &Command,
        (address, identity, afresh): (&str, &Value, bool),
        proxy: &Arc<StepProxy>,
    ) -> Result<Executed> {
        let quiet = StepProxy::new(proxy.traffic.clone(), proxy.step, Faults::default());
        let before = self.backend.stored(workspace).await?;
        if afresh {
            self.run_internal(workspace, &["state", "rm", "-no-color", address], &quiet)
                .await?;
        }
        let block = (!identity.is_null())
            .then(|| workspace.write_import(address, identity))
            .transpose()?;
        let finished = self
            .run(
                workspace,
                arguments(workspace, command),
                command.timeout,
                proxy,
            )
            .await?;
        block.into_iter().try_for_each(std::fs::remove_file)?;
        if afresh && command.is_undone_on_failure && finished.exit != Exit::Succeeded {
            let file = workspace.home.join("before-import.tfstate");
            std::fs::write(&file, before)?;
            self.run_internal(
                workspace,
                &[
                    "state",
                    "push",
                    "-no-color",
                    "-force",
                    &file.to_string_lossy(),
                ],
                &quiet,
            )
            .await?;
        }
        Ok(executed(finished, false, proxy))
    }

    async fn workspace(&self) -> Workspace {
        self.layout.lock().await.workspace.clone()
    }
}

fn arguments(workspace: &Workspace, command: &Command) -> Vec<OsString> {
    let flag = |name: &str, value: OsString| [name.into(), value].into_iter().collect::<OsString>();
    let words: &[&str] = match &command.verb {
        Verb::Apply { .. } => &["apply", "-json", "-auto-approve"],
        Verb::Plan { .. } => &["plan", "-json"],
        Verb::Import {
            identity: Value::Null,
            ..
        } => &["import", "-no-color"],
        // Only a block of the program can import by identity.
        Verb::Import { .. } => &["apply", "-json", "-auto-approve", "-refresh=false"],
        Verb::Refresh => &["apply", "-json", "-auto-approve", "-refresh-only"],
        Verb::Destroy => &["destroy", "-json", "-auto-approve"],
        Verb::EditState { address, edit } => return state_arguments(address, edit),
    };
    let mut arguments: Vec<OsString> = words
        .iter()
        .chain(&["-input=false"])
        .map(Into::into)
        .collect();
    arguments.extend(
        command
            .reach
            .targets
            .iter()
            .map(|target| flag("-target=", target.into())),
    );
    arguments.extend(
        command
            .reach
            .replaced
            .iter()
            .map(|address| flag("-replace=", address.into())),
    );
    arguments.extend((!command.refresh).then(|| "-refresh=false".into()));
    arguments.extend(
        command
            .config
            .parallelism
            .map(|count| flag("-parallelism=", count.to_string().into())),
    );
    let variables = flag("-var-file=", workspace.var_file().into());
    arguments.extend(match &command.verb {
        Verb::Apply { plan: Some(name) } => vec![workspace.plan_file(Some(name)).into()],
        Verb::Plan { save } => vec![
            variables,
            flag("-out=", workspace.plan_file(save.as_deref()).into()),
        ],
        Verb::Import {
            address,
            id,
            identity: Value::Null,
            ..
        } => vec![variables, address.into(), id.into()],
        Verb::Apply { plan: None } | Verb::Refresh | Verb::Destroy | Verb::EditState { .. } => {
            vec![variables]
        }
        Verb::Import { address, .. } => vec![variables, flag("-target=", address.into())],
    });
    arguments
}

/// A suite that asks Terraform to unprotect a resource is refused when it is read.
fn state_arguments(address: &str, edit: &StateEdit) -> Vec<OsString> {
    match edit {
        StateEdit::Rename(name) => {
            // The new name replaces the old one together with its key.
            let mut renamed = Address::parse(address).unwrap_or_default();
            renamed.resource = Instance::named(name);
            ["state", "mv", "-no-color", address, &renamed.to_string()]
                .map(Into::into)
                .into()
        }
        StateEdit::Delete | StateEdit::Unprotect => {
            ["state", "rm", "-no-color", address].map(Into::into).into()
        }
    }
}

fn executed(
    Finished {
        exit,
        stdout,
        stderr,
    }: Finished,
    is_refresh: bool,
    proxy: &StepProxy,
) -> Executed {
    let outcome = output::outcome((exit, is_refresh), &stdout, &stderr, &|time| {
        proxy.traffic.recorder.time_of(time)
    });
    Executed {
        outcome,
        refreshed: None,
        log: stdout + &stderr,
    }
}

#[async_trait]
impl Engine for Terraform {
    async fn execute(&self, command: &Command, proxy: &Arc<StepProxy>) -> Result<Executed> {
        let own = &command.config.program;
        let changed = match &command.verb {
            // The apply that imports the resource must not also change it.
            Verb::Import {
                address,
                identity: Value::Object(_),
                ..
            } => Some(own.ignoring_changes(address)?),
            _ => command.is_teardown.then(|| own.unprotected()).flatten(),
        };
        let program = changed.map_or_else(|| own.clone(), Arc::new);
        let workspace = match self
            .prepare(
                &Config {
                    program,
                    ..command.config.clone()
                },
                proxy,
            )
            .await?
        {
            Ok(workspace) => workspace,
            Err(fetched) => return Ok(executed(fetched, false, proxy)),
        };
        if let Verb::Import {
            address,
            identity,
            afresh,
            ..
        } = &command.verb
        {
            return self
                .import(&workspace, command, (address, identity, *afresh), proxy)
                .await;
        }
        let unsaved_before = workspace.unsaved_state();
        let finished = self
            .run(
                &workspace,
                arguments(&workspace, command),
                command.timeout,
                proxy,
            )
            .await?;
        let mut executed = executed(finished, matches!(command.verb, Verb::Refresh), proxy);
        if workspace.unsaved_state() != unsaved_before {
            executed.outcome.unsaved = Some(Workspace::UNSAVED.into());
        }
        if let (Verb::Plan { save }, Exit::Succeeded) = (&command.verb, executed.outcome.exit) {
            let file = workspace.plan_file(save.as_deref());
            executed.refreshed = Some(state::refreshed_by(&file)?);
            let changes = executed.outcome.plan.get_or_insert_default();
            if changes
                .iter()
                .any(|change| matches!(change.kind, ChangeKind::Update | ChangeKind::Replace))
            {
                let words: [OsString; 3] = ["show".into(), "-json".into(), file.into()];
                let shown = self.run(&workspace, words, command.timeout, proxy).await?;
                plan::explain(changes, &shown.stdout, &proxy.traffic.secrets);
            }
        }
        Ok(executed)
    }

    async fn state(&self) -> Result<Result<State, String>> {
        self.backend.state(&self.workspace().await).await
    }

    async fn is_locked(&self) -> Result<bool> {
        Ok(self.backend.lock(&self.workspace().await).await?.is_some())
    }

    async fn recover(
        &self,
        how: &Recovery,
        config: &Config,
        proxy: &Arc<StepProxy>,
    ) -> Result<Vec<String>> {
        let workspace = self
            .prepare(config, proxy)
            .await?
            .ok()
            .context("the program's modules cannot be read")?;
        let mut done = Vec::new();
        if let Some(id) = self.backend.lock(&workspace).await? {
            match self.backend.block() {
                Some(_) => {
                    self.run_internal(
                        &workspace,
                        &["force-unlock", "-force", "-no-color", &id],
                        proxy,
                    )
                    .await?
                }
                // The system drops the lock itself with the process; the note of who held it stays.
                None => std::fs::remove_file(workspace.lock_file())?,
            }
            done.push("cleared the state lock that a command left".into());
        }
        if *how == Recovery::Unlock {
            return Ok(done);
        }
        if workspace.unsaved_state().is_some() {
            self.run_internal(
                &workspace,
                &["state", "push", "-no-color", Workspace::UNSAVED],
                proxy,
            )
            .await?;
            std::fs::remove_file(workspace.root.join(Workspace::UNSAVED))?;
            done.push(format!("pushed {} to the backend", Workspace::UNSAVED));
        }
        if self.backend.state(&workspace).await?.is_err() && workspace.restore_backup()? {
            done.push("restored the state from the engine's backup".into());
        }
        Ok(done)
    }
}
