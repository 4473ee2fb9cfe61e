//! The engine's commands, and what a stack must have in place before each.
//!
//! A `Workspace` is the stack's folder as one command sees it. The *attachments* are the stack's connections to warm
//! providers. An *unsaved state* is the `errored.tfstate` that the engine writes when its backend refuses a state. A
//! `StepProxy` is the proxy's handler for one step, which records the step's calls and injects its faults.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::attach::{Attached, Attachments};
use super::backend::Backend;
use super::workspace::Workspace;
use super::{arguments, output, plan, state};
use crate::engine::child::{self, Finished};
use crate::engine::interface::{
    Checkpoint, Command, Config, Engine, Executed, Host, Recovery, TimeLimit,
};
use crate::history::{Change, ChangeKind, Exit};
use crate::model::{State, Verb};
use crate::proxy::{Faults, StepProxy};
use crate::support::clean_command;
use crate::toolchain::if_present;

/// The timeout of commands that no step asked for, such as `init` and `force-unlock`.
const INTERNAL_TIMEOUT: TimeLimit = TimeLimit::of(Duration::from_secs(120));

const EMPTY_STATE: &[u8] = br#"{"version": 4, "serial": 1, "lineage": "empty", "resources": []}"#;

pub struct Terraform {
    host: Host,
    backend: Backend,
    /// This lock is held while a command is prepared, and not while it runs.
    layout: tokio::sync::Mutex<Layout>,
    /// The stack's warm providers, or `None` if the engine starts its providers itself.
    attachments: Option<Mutex<Attachments>>,
}

/// What is in the stack's folder now.
struct Layout {
    workspace: Workspace,
    /// The configuration of the last command, or `None` before the first.
    config: Option<Config>,
    /// The program has modules that have not been fetched yet.
    needs_modules: bool,
}

/// The parts of a `Verb::Import` that decide which commands run.
struct Import<'a> {
    address: &'a str,
    /// The object's identity, or null for an import by id.
    identity: &'a Value,
    /// The address is dropped from the state first.
    afresh: bool,
    /// The address is dropped from the state first, and the old state is put back at the end.
    is_only_verified: bool,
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

    /// Updates the stack's folder for whatever has changed since the last command, and returns the workspace for the
    /// next command. The inner error is the output of a `get` command that failed to fetch the program's modules.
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
        let has_new_program = layout
            .config
            .as_ref()
            .is_none_or(|old| !Arc::ptr_eq(&old.program, &config.program));
        if has_new_program {
            workspace
                .replace_program(config, self.backend.block())
                .context(failed)?;
            // The list includes the root module, which needs no fetching.
            layout.needs_modules = config.program.modules.len() > 1;
        }
        let has_new_providers = layout
            .config
            .as_ref()
            .is_some_and(|old| !old.has_providers_of(config));
        if has_new_providers {
            workspace.link_providers(config).context(failed)?;
        }
        if (has_new_program || has_new_providers)
            && let Some(attachments) = &self.attachments
        {
            attachments.lock().configure(config, workspace);
        }
        layout.config = Some(config.clone());
        let prepared = workspace.for_command(config).context(failed)?;
        if layout.needs_modules {
            let fetched = self
                .run(&prepared, ["get", "-no-color"], INTERNAL_TIMEOUT, proxy)
                .await?;
            if fetched.exit != Exit::Succeeded {
                return Ok(Err(fetched));
            }
            layout.needs_modules = false;
        }
        Ok(Ok(prepared))
    }

    /// Runs `init` with no faults, to set up the S3 backend. Does nothing for a local state. The program is not in the
    /// folder yet, so nothing is installed.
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

    /// Runs a command that no step asked for. If the command fails, that is an error and not an outcome.
    async fn run_internal(
        &self,
        workspace: &Workspace,
        words: &[&str],
        proxy: &Arc<StepProxy>,
    ) -> Result<()> {
        let finished = self.run(workspace, words, INTERNAL_TIMEOUT, proxy).await?;
        // `false` says that the command was not a refresh.
        let outcome = executed(finished, false, proxy).outcome;
        let error = outcome.errors.first().map_or("", |error| &error.message);
        ensure!(outcome.succeeded(), "`{}` failed: {error}", words[0]);
        Ok(())
    }

    /// Runs the engine once, attached to warm providers where it can be.
    async fn run(
        &self,
        workspace: &Workspace,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        limit: TimeLimit,
        proxy: &Arc<StepProxy>,
    ) -> Result<Finished> {
        // Commands may overlap, so each works on a copy of the attachments, which is stored when it ends.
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
            // Git is turned off, since over SSH it would bypass the proxy and use the user's key.
            .env("GIT_ALLOW_PROTOCOL", "none")
            .env("TF_IN_AUTOMATION", "1");
        if !self.host.log_levels.is_empty() {
            // On standard error, the log would be read as a part of the command's errors.
            command
                .envs(self.host.log_levels.clone())
                .env("TF_LOG_PATH", workspace.debug_log());
        }
        let verb = command.as_std().get_args().next().unwrap_or_default();
        let verb = verb.to_string_lossy().into_owned();
        let mut finished = child::run(command, &self.host, limit, Some(proxy)).await?;
        if !self.host.log_levels.is_empty() {
            take_debug_log(workspace, &verb, proxy)?;
        }
        // The command ended in order if no fault signalled its processes and the engine exited by itself. Only then may
        // its warm providers be used again.
        let is_orderly =
            !proxy.release_processes() && matches!(finished.exit, Exit::Succeeded | Exit::Failed);
        if let Some((mut copy, shared)) = attachments.zip(self.attachments.as_ref()) {
            // A warm provider's panic goes to stderr, where the engine prints that of a provider it started itself.
            finished.stderr += &copy.detach(attached, is_orderly).await?;
            *shared.lock() = copy;
        }
        Ok(finished)
    }

    /// Runs the engine with the arguments for a step's command.
    async fn run_step(
        &self,
        workspace: &Workspace,
        command: &Command,
        proxy: &Arc<StepProxy>,
    ) -> Result<Finished> {
        let arguments = arguments::of(workspace, command);
        self.run(workspace, arguments, command.timeout, proxy).await
    }

    /// Imports an object. With `afresh`, its address is first removed from state, and the old state is restored if the
    /// import fails and the command asks for that. Those edits of the state run without faults.
    async fn import(
        &self,
        workspace: &Workspace,
        command: &Command,
        import: Import<'_>,
        proxy: &Arc<StepProxy>,
    ) -> Result<Executed> {
        let fault_free = StepProxy::new(proxy.traffic.clone(), proxy.step, Faults::default());
        let state_before = self.backend.stored(workspace).await?;
        let is_in_state = || {
            let state = state::parse(&state_before).unwrap_or_default();
            state.managed_at(import.address).is_some()
        };
        if import.afresh || import.is_only_verified && is_in_state() {
            let words = ["state", "rm", "-no-color", import.address];
            self.run_internal(workspace, &words, &fault_free).await?;
        }
        let block_file = if import.identity.is_null() {
            None
        } else {
            Some(workspace.write_import(import.address, import.identity)?)
        };
        let finished = self.run_step(workspace, command, proxy).await?;
        if let Some(file) = block_file {
            std::fs::remove_file(file)?;
        }
        let mut executed = executed(finished, false, proxy);
        let has_succeeded = executed.outcome.succeeded();
        if import.is_only_verified && has_succeeded {
            executed.imported = self.backend.state(workspace).await?.ok();
        }
        if import.is_only_verified
            || import.afresh && command.is_undone_on_failure && !has_succeeded
        {
            self.put_back(workspace, &state_before, &fault_free).await?;
        }
        Ok(executed)
    }

    /// Has the provider delete one resource's object, and then puts the state back as it was. The resources that depend
    /// on that one are hidden from the engine meanwhile, since it would destroy them too.
    async fn disappear(
        &self,
        workspace: &Workspace,
        command: &Command,
        address: &str,
        proxy: &Arc<StepProxy>,
    ) -> Result<Executed> {
        let state_before = self.backend.stored(workspace).await?;
        let state = state::parse(&state_before).unwrap_or_default();
        let resource = state.managed_at(address);
        let resource = resource.with_context(|| format!("{address} is not in the state"))?;
        let dependents = state.managed().filter(|other| other.depends_on(resource));
        let dependents: Vec<&str> = dependents.map(|other| other.address.as_str()).collect();
        if !dependents.is_empty() {
            let words = [&["state", "rm", "-no-color"], &dependents[..]].concat();
            self.run_internal(workspace, &words, proxy).await?;
        }
        let finished = self.run_step(workspace, command, proxy).await;
        self.put_back(workspace, &state_before, proxy).await?;
        let mut executed = executed(finished?, false, proxy);
        // To the stack, the delete happened out of band.
        executed.outcome.plan = None;
        executed.outcome.work.clear();
        Ok(executed)
    }

    /// Replaces the stack's state with an earlier one, which is empty if the stack had no state.
    async fn put_back(
        &self,
        workspace: &Workspace,
        state: &[u8],
        proxy: &Arc<StepProxy>,
    ) -> Result<()> {
        let file = workspace.home.join("earlier.tfstate");
        std::fs::write(&file, if state.is_empty() { EMPTY_STATE } else { state })?;
        let words = [
            "state",
            "push",
            "-no-color",
            "-force",
            &file.to_string_lossy(),
        ];
        self.run_internal(workspace, &words, proxy).await
    }

    /// Fills in the changed attributes of a plan's updates and replacements. Only `show` prints those, so it is run on
    /// the plan file if the plan has any such change.
    async fn explain_changes(
        &self,
        workspace: &Workspace,
        plan_file: &Path,
        changes: &mut [Change],
        limit: TimeLimit,
        proxy: &Arc<StepProxy>,
    ) -> Result<()> {
        let has_attributes = changes
            .iter()
            .any(|change| matches!(change.kind, ChangeKind::Update | ChangeKind::Replace));
        if has_attributes {
            let words: [OsString; 3] = ["show".into(), "-json".into(), plan_file.into()];
            let shown = self.run(workspace, words, limit, proxy).await?;
            plan::explain(changes, &shown.stdout, &proxy.traffic.secrets);
        }
        Ok(())
    }

    /// Clears the state lock with this id, which a command that has ended left behind.
    async fn unlock(&self, workspace: &Workspace, id: &str, proxy: &Arc<StepProxy>) -> Result<()> {
        if self.backend.block().is_none() {
            // The system drops a local lock with the process. Only the note of who held it stays.
            return Ok(std::fs::remove_file(workspace.lock_file())?);
        }
        let words = ["force-unlock", "-force", "-no-color", id];
        self.run_internal(workspace, &words, proxy).await
    }

    async fn workspace(&self) -> Workspace {
        self.layout.lock().await.workspace.clone()
    }
}

/// Moves the log that a command wrote under `TF_LOG` to the case's recorder, which masks it once the case has ended.
fn take_debug_log(workspace: &Workspace, verb: &str, proxy: &StepProxy) -> Result<()> {
    let file = workspace.debug_log();
    // An engine that is killed as it starts has made no file.
    let Some(log) = if_present(std::fs::read(&file))? else {
        return Ok(());
    };
    std::fs::remove_file(file)?;
    let heading = format!("step {}: {verb}", proxy.step);
    let log = String::from_utf8_lossy(&log).into_owned();
    proxy.traffic.recorder.keep_debug_log(heading, log);
    Ok(())
}

/// The command's configuration, with the program altered in two cases. For an import by identity, the program ignores
/// changes to the imported resource. For the destroy that ends a case, its resources lose their protection from being
/// destroyed.
fn config_for(command: &Command) -> Result<Config> {
    let mut config = command.config.clone();
    if let Verb::Import {
        address,
        identity: Value::Object(_),
        ..
    } = &command.verb
    {
        // The apply that imports the resource must not also change it.
        config.program = Arc::new(config.program.ignoring_changes(address)?);
    } else if command.is_teardown
        && let Some(unprotected) = config.program.unprotected()
    {
        config.program = Arc::new(unprotected);
    }
    Ok(config)
}

/// Reads a finished process's output into the result of a command. `is_refresh` is whether the command was a refresh,
/// whose drift counts as changes to state.
fn executed(finished: Finished, is_refresh: bool, proxy: &StepProxy) -> Executed {
    let time_of = |time| proxy.traffic.recorder.time_of(time);
    Executed {
        outcome: output::outcome(&finished, is_refresh, &time_of),
        refreshed: None,
        imported: None,
        log: finished.stdout + &finished.stderr,
    }
}

#[async_trait]
impl Engine for Terraform {
    async fn execute(&self, command: &Command, proxy: &Arc<StepProxy>) -> Result<Executed> {
        let config = config_for(command)?;
        let workspace = match self.prepare(&config, proxy).await? {
            Ok(workspace) => workspace,
            Err(failed_get) => return Ok(executed(failed_get, false, proxy)),
        };
        if let Verb::Import {
            address,
            identity,
            afresh,
            verify,
            ..
        } = &command.verb
        {
            let import = Import {
                address,
                identity,
                afresh: *afresh,
                is_only_verified: verify.is_some(),
            };
            return self.import(&workspace, command, import, proxy).await;
        }
        if let Verb::Disappear { address } = &command.verb {
            return self.disappear(&workspace, command, address, proxy).await;
        }
        let unsaved_before = workspace.unsaved_state();
        let finished = self.run_step(&workspace, command, proxy).await?;
        let mut executed = executed(finished, matches!(command.verb, Verb::Refresh), proxy);
        if workspace.unsaved_state() != unsaved_before {
            executed.outcome.unsaved = Some(Workspace::UNSAVED.into());
        }
        if let Verb::Plan { save } = &command.verb
            && executed.outcome.exit == Exit::Succeeded
        {
            let file = workspace.plan_file(save.as_deref());
            executed.refreshed = Some(state::refreshed_by(&file)?);
            let changes = executed.outcome.plan.get_or_insert_default();
            self.explain_changes(&workspace, &file, changes, command.timeout, proxy)
                .await?;
        }
        Ok(executed)
    }

    async fn state(&self) -> Result<Result<State, String>> {
        self.backend.state(&self.workspace().await).await
    }

    async fn is_locked(&self) -> Result<bool> {
        let workspace = self.workspace().await;
        Ok(self.backend.lock(&workspace).await?.is_some())
    }

    /// Only a local state has checkpoints, and only while no command has left a lock or an unsaved state beside it.
    async fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let workspace = self.workspace().await;
        let is_local = self.backend.block().is_none();
        if !is_local || workspace.unsaved_state().is_some() || self.is_locked().await? {
            return Ok(None);
        }
        let bytes = self.backend.stored(&workspace).await?;
        Ok(state::digest(&bytes).map(|digest| Checkpoint { bytes, digest }))
    }

    async fn restore(&self, checkpoint: &Checkpoint, config: &Config) -> Result<()> {
        if let Some(attachments) = &self.attachments {
            attachments.lock().add_type_names(config);
        }
        if !checkpoint.bytes.is_empty() {
            std::fs::write(self.workspace().await.state_file(), &checkpoint.bytes)?;
        }
        Ok(())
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
            self.unlock(&workspace, &id, proxy).await?;
            done.push("cleared the state lock that a command left".into());
        }
        if *how == Recovery::Unlock {
            return Ok(done);
        }
        if workspace.unsaved_state().is_some() {
            let words = ["state", "push", "-no-color", Workspace::UNSAVED];
            self.run_internal(&workspace, &words, proxy).await?;
            std::fs::remove_file(workspace.root.join(Workspace::UNSAVED))?;
            done.push(format!("pushed {} to the backend", Workspace::UNSAVED));
        }
        if self.backend.state(&workspace).await?.is_err() && workspace.restore_backup()? {
            done.push("restored the state from the engine's backup".into());
        }
        Ok(done)
    }
}
