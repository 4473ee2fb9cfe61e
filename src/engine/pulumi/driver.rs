//! Pulumi's commands. Each refreshes first, as Terraform's do, so that a step means the same under both.
//!
//! A `Workspace` is the stack's folder as one command sees it. The *checkpoint* is the file that holds a stack's state.
//! A *deployment* is that file's parsed content. *Words* are command-line arguments. A `Reach` says which resources a
//! command works on. A *pending* operation is one that the engine began and never saw end. A `StepProxy` is the proxy's
//! handler for one step, which records the step's calls and injects its faults.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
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
use super::{adapter, event_pipe, saved_plan};
use crate::engine::child::{self, Finished};
use crate::engine::interface::{Command, Config, Engine, Executed, Host, Recovery, TimeLimit};
use crate::history::Exit;
use crate::model::{Pending, ProviderAddress, Reach, State, Verb};
use crate::plugin::handover_folder;
use crate::proxy::StepProxy;
use crate::support::{if_present, one_line, shell_word, unless_missing, write_whole};

/// The timeout of commands that no step asked for, such as `stack export` and `cancel`.
const INTERNAL_TIMEOUT: TimeLimit = TimeLimit::of(Duration::from_secs(300));

pub struct Pulumi {
    host: Host,
    /// This lock is held while a command is prepared, and not while it runs.
    layout: tokio::sync::Mutex<Layout>,
    providers: WarmProviders,
    /// The targets and replacements of each saved plan, by name. The update that applies a plan must be given the same.
    plans: Mutex<HashMap<String, Reach>>,
    /// Where the files of assets and archives really lie, so that a warm provider can read them.
    _assets: TempDir,
}

/// What is in the stack's folder now.
struct Layout {
    workspace: Workspace,
    /// The configuration of the last command, or `None` before the first.
    config: Option<Config>,
}

impl Pulumi {
    pub fn new(mut host: Host) -> Result<Self> {
        let workspace = Workspace::new(&host)?;
        let assets = TempDir::new_in(handover_folder(&host.reaper)?)?;
        std::os::unix::fs::symlink(assets.path(), host.folder.join(adapter::ASSETS))?;
        if let Some(confinement) = &mut host.confinement {
            confinement.allow_writing(assets.path());
        }
        let layout = Layout {
            workspace,
            config: None,
        };
        Ok(Self {
            layout: layout.into(),
            host,
            providers: WarmProviders::default(),
            plans: Mutex::default(),
            _assets: assets,
        })
    }

    /// Updates the stack's folder for whatever has changed since the last command: program, plugins and settings.
    /// Returns the workspace for the next command.
    async fn prepare(&self, config: &Config) -> Result<Workspace> {
        let failed = "cannot lay out the program in the scratch folder";
        let layout = &mut *self.layout.lock().await;
        let workspace = &mut layout.workspace;
        let previous = layout.config.as_ref();
        let has_new_program =
            previous.is_none_or(|old| !Arc::ptr_eq(&old.program, &config.program));
        let has_new_providers = previous.is_some_and(|old| !old.has_providers_of(config));
        if has_new_program {
            workspace.replace_program(&config.program).context(failed)?;
        }
        if has_new_program || has_new_providers {
            workspace.link_plugins(config, &self.host).context(failed)?;
        }
        if previous.is_none() {
            workspace.create_stack().context(failed)?;
        }
        layout.config = Some(config.clone());
        workspace
            .for_command(config, &self.host.region)
            .context(failed)
    }

    /// Runs the engine once, with a warm provider behind the adapter where there can be one.
    async fn run(
        &self,
        workspace: &Workspace,
        config: &Config,
        mut command: tokio::process::Command,
        limit: TimeLimit,
        proxy: &Arc<StepProxy>,
    ) -> Result<Finished> {
        let socket = workspace.file("socket");
        let attached = self
            .providers
            .attach(&self.host, config, socket.clone(), proxy)
            .await;
        if attached.is_some() {
            command.env(adapter::SOCKET, socket);
        }
        let mut finished = child::run(command, &self.host, limit, Some(proxy)).await?;
        // The command ended in order if no fault signalled its processes and the engine exited by itself. Only then may
        // its warm providers be used again.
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
        // With `None` for the step's proxy, any call to the cloud is cut off.
        let finished = child::run(command, &self.host, INTERNAL_TIMEOUT, None).await?;
        output_of(words[0], finished)
    }

    /// Runs a step's command with the arguments in `words`, and works out its outcome from the engine's events. For a
    /// successful preview, the result also has the state as the preview refreshed it.
    async fn run_step(
        &self,
        workspace: &Workspace,
        command: &Command,
        words: &[String],
        proxy: &Arc<StepProxy>,
    ) -> Result<Executed> {
        let event_log = workspace.file("events");
        let mut child = workspace.command(&self.host, words)?;
        let saved_plan = plan_to_save(workspace, &command.verb);
        add_harness_flags(
            &mut child,
            workspace,
            &command.verb,
            &event_log,
            saved_plan.as_deref(),
        );
        add_edits(&mut child, command)?;
        let running = self.run(workspace, &command.config, child, command.timeout, proxy);
        let (finished, events) = event_pipe::read_during(&event_log, proxy, running).await?;
        // The first command generates the salt that encrypts secrets, and later commands must use the same one.
        self.layout.lock().await.workspace.note_salt(workspace);

        let is_refresh = matches!(command.verb, Verb::Refresh);
        let mut outcome = events.outcome(&finished, &workspace.project, is_refresh);
        let typed = words.iter().map(|word| shell_word(word)).join(" ");
        outcome.command = Some(format!("pulumi {typed}"));
        if let Some(file) = saved_plan
            && outcome.succeeded()
        {
            outcome
                .state_changes
                .extend(saved_plan::output_changes(&file)?);
            outcome.state_changes = outcome.state_changes.into_iter().unique().collect();
        }
        let mut refreshed = None;
        if matches!(command.verb, Verb::Plan { .. })
            && outcome.succeeded()
            && let Ok(stored) = self.deployment(workspace).await?
        {
            refreshed = Some(stored.refreshed(&events.refreshed()));
        }
        Ok(Executed {
            outcome,
            refreshed,
            imported: None,
            log: finished.stdout + &finished.stderr,
        })
    }

    /// Imports a resource that the state already has. Takes the resource out of the checkpoint, runs the import, and
    /// puts what was read back in the resource's old place. If the import fails, the resource stays out, unless the
    /// command asks for the old checkpoint to be restored.
    async fn import_afresh(
        &self,
        workspace: &Workspace,
        command: &Command,
        urn: &str,
        words: &[String],
        proxy: &Arc<StepProxy>,
    ) -> Result<Executed> {
        let file = workspace.checkpoint();
        let before = Checkpoint::parse(&fs::read(&file)?)?;
        write_whole(&file, &before.without(urn)?.bytes())?;
        let executed = self.run_step(workspace, command, words, proxy).await?;
        if executed.outcome.succeeded() {
            let after = Checkpoint::parse(&fs::read(&file)?)?;
            write_whole(&file, &before.with_imported(urn, &after)?.bytes())?;
        } else if command.is_undone_on_failure {
            write_whole(&file, &before.bytes())?;
        }
        Ok(executed)
    }

    /// Resolves the operations that a crash left pending, as `how` says. Returns the commands that were used, for the
    /// report, or `None` if the operations are to be kept.
    async fn resolve_pending(
        &self,
        workspace: &Workspace,
        config: &Config,
        how: &Pending,
        proxy: &Arc<StepProxy>,
    ) -> Result<Option<&'static str>> {
        let mut words = arguments::owned(&["refresh", "--yes", "--skip-preview"]);
        let way = match how {
            Pending::Keep => return Ok(None),
            Pending::Clear => {
                words.push("--clear-pending-creates".into());
                "`refresh --clear-pending-creates`"
            }
            Pending::Edit => {
                let file = workspace.file("export.json").to_string_lossy().into_owned();
                self.run_internal(workspace, &["stack", "export", "--file", &file])
                    .await?;
                words = arguments::owned(&["stack", "import", "--file", &file]);
                "`stack export` and `stack import`"
            }
            Pending::Import(ids) => {
                let names = Names::new(workspace, config);
                for (address, id) in ids {
                    let urn = names.urn(address)?;
                    words.push(format!("--import-pending-creates={urn}"));
                    words.push(format!("--import-pending-creates={id}"));
                }
                "`refresh --import-pending-creates`"
            }
        };
        let command = workspace.command(&self.host, &words)?;
        let finished = self
            .run(workspace, config, command, INTERNAL_TIMEOUT, proxy)
            .await?;
        output_of(&words[0], finished)?;
        Ok(Some(way))
    }

    /// Reads the stack's deployment from its checkpoint. The engine is run only if there are secrets to decrypt. The
    /// inner error says that the checkpoint is gone or damaged, and the outer error that reading or decrypting failed.
    async fn deployment(&self, workspace: &Workspace) -> Result<Result<Deployment, String>> {
        let damaged = |error| format!("the checkpoint is damaged: {error}");
        let Some(bytes) = if_present(fs::read(workspace.checkpoint()))? else {
            return Ok(Err("the checkpoint is gone".into()));
        };
        let stored = state::parse(&bytes).map_err(damaged);
        let needs_engine = stored
            .as_ref()
            .is_ok_and(|stored| stored.has_encrypted_values);
        if !needs_engine {
            return Ok(stored);
        }
        let exported = self
            .run_internal(workspace, &["stack", "export", "--show-secrets"])
            .await?;
        Ok(state::parse(exported.as_bytes()).map_err(damaged))
    }

    async fn workspace(&self) -> Workspace {
        self.layout.lock().await.workspace.clone()
    }
}

/// Adds the flags that the harness needs, and that are left out of the command that a report shows. They name the event
/// log, the settings file and a plan to save or apply. A destroy also runs the program if the program has delete hooks.
fn add_harness_flags(
    child: &mut tokio::process::Command,
    workspace: &Workspace,
    verb: &Verb,
    event_log: &Path,
    plan_to_save: Option<&Path>,
) {
    if !matches!(verb, Verb::EditState { .. }) {
        child.arg("--event-log").arg(event_log);
        child
            .arg("--config-file")
            .arg(workspace.file("config.yaml"));
    }
    if let Some(file) = plan_to_save {
        child.env("PULUMI_EXPERIMENTAL", "true");
        child.arg("--save-plan").arg(file);
    }
    match verb {
        Verb::Apply { plan: Some(name) } => {
            child.env("PULUMI_EXPERIMENTAL", "true");
            child.arg("--plan").arg(workspace.plan_file(name));
        }
        Verb::Destroy if stored(workspace).is_some_and(|stored| stored.has_delete_hooks) => {
            child.arg("--run-program");
        }
        _ => {}
    }
}

/// Tells the adapter of the edits to make to the program's inputs. A value is unknown only in a preview. Fails if there
/// are edits and the AWS resources are not served by the adapter.
fn add_edits(child: &mut tokio::process::Command, command: &Command) -> Result<()> {
    let mut edits = command.config.program.input_edits.clone();
    if edits.is_empty() {
        return Ok(());
    }
    ensure!(
        command
            .config
            .providers
            .contains_key(&ProviderAddress::hashicorp("aws")),
        "only the adapter can edit a Pulumi program's resources; run with --provider aws=VERSION"
    );
    if !matches!(command.verb, Verb::Plan { .. }) {
        for edit in &mut edits {
            edit.unknown.clear();
        }
    }
    child.env(adapter::EDITS, serde_json::to_string(&edits)?);
    Ok(())
}

/// The standard output of a command, which must have succeeded.
fn output_of(verb: &str, finished: Finished) -> Result<String> {
    ensure!(
        finished.exit == Exit::Succeeded,
        "`pulumi {verb}` failed: {}",
        one_line(&finished.stderr)
    );
    Ok(finished.stdout)
}

/// The file to which a preview should save its plan, or `None` if no plan is needed. A plan is saved if the step names
/// one, or if the stack has secret outputs. Events show every secret as the same placeholder, so only a saved plan
/// shows whether a secret output would change.
fn plan_to_save(workspace: &Workspace, verb: &Verb) -> Option<PathBuf> {
    match verb {
        Verb::Plan { save: Some(name) } => Some(workspace.plan_file(name)),
        Verb::Plan { save: None } if stored(workspace)?.has_secret_outputs => {
            Some(workspace.file("plan.json"))
        }
        _ => None,
    }
}

/// The deployment in the checkpoint, with its secrets still encrypted, if it can be read.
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
        // An update that applies a saved plan must repeat the targets and replacements of the plan's preview.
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
                let urn = names.urn(address)?;
                self.import_afresh(&workspace, command, &urn, &words, step_proxy)
                    .await
            }
            _ => self.run_step(&workspace, command, &words, step_proxy).await,
        }
    }

    async fn state(&self) -> Result<Result<State, String>> {
        let workspace = self.workspace().await;
        let stored = self.deployment(&workspace).await?;
        Ok(stored.map(|stored| stored.state))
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
        let stored = self.deployment(&workspace).await?;
        let checkpoint = workspace.checkpoint();
        let backup = checkpoint.with_extension("json.bak");
        if stored.is_err() && unless_missing(fs::copy(backup, checkpoint))? {
            done.push("restored the state from the engine's backup".into());
        }
        let pending = match stored {
            Ok(stored) => stored.state.pending.unwrap_or_default(),
            Err(_) => Vec::new(),
        };
        if pending.is_empty() {
            return Ok(done);
        }
        if let Some(way) = self.resolve_pending(&workspace, config, how, proxy).await? {
            let addresses = pending.iter().map(|pending| &pending.address).join(", ");
            done.push(format!("ran {way} for what was pending on {addresses}"));
        }
        Ok(done)
    }
}
