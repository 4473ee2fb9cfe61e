//! Runs the engine's commands.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use nix::sys::signal::Signal;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

use super::attach::{Attached, Attachments};
use super::workspace::Workspace;
use super::{output, state};
use crate::engine::{Command, Config, Engine, Executed, Host, State};
use crate::files::unless_missing;
use crate::history::{ChangeKind, Exit};
use crate::process::{Role, Session, clean_command};
use crate::proxy::Stage;
use crate::suite::Verb;

/// A command that has timed out is interrupted, and has this long to save its state.
const TIME_TO_STOP: Duration = Duration::from_secs(10);
/// A provisioner's daemon can escape the session and keep the pipes open for ever.
const TIME_TO_DRAIN: Duration = Duration::from_secs(5);

pub struct Terraform {
    host: Host,
    workspace: Workspace,
    config: Option<Config>,
    /// `None` on the plain path.
    attachments: Option<Attachments>,
    needs_modules: bool,
    /// Whether the engine has stored a state. Until then an empty file is only its lock, and means no state.
    has_saved: bool,
}

struct Finished {
    exit: Exit,
    stdout: String,
    stderr: String,
}

impl Terraform {
    pub fn new(host: Host) -> Result<Self> {
        let workspace = Workspace::new(host.folder.clone())?;
        let attachments = host.pool.clone().map(|pool| Attachments::new(pool, host.region.clone()));
        Ok(Self { host, workspace, attachments, config: None, needs_modules: false, has_saved: false })
    }

    async fn perform(&mut self, command: &Command, stage: &Arc<Stage>) -> Result<Executed> {
        if self.needs_modules {
            let fetched = self.run(&["get".into(), "-no-color".into()], command.timeout, stage).await?;
            if fetched.exit != Exit::Succeeded {
                return Ok(executed(fetched, stage));
            }
            self.needs_modules = false;
        }
        let mut executed = executed(self.run(&self.arguments(command), command.timeout, stage).await?, stage);
        self.has_saved |= fs::metadata(self.workspace.state_file()).is_ok_and(|file| file.len() > 0);
        if let (Verb::Plan { save }, Exit::Succeeded) = (&command.verb, executed.outcome.exit) {
            let plan = self.workspace.plan_file(save.as_deref());
            executed.refreshed = Some(state::refreshed_by(&plan)?);
            let changes = executed.outcome.plan.get_or_insert_default();
            if changes.iter().any(|change| matches!(change.kind, ChangeKind::Update | ChangeKind::Replace)) {
                let shown =
                    self.run(&["show".into(), "-json".into(), plan.into()], command.timeout, stage).await?;
                output::explain(changes, &shown.stdout);
            }
        }
        Ok(executed)
    }

    fn arguments(&self, command: &Command) -> Vec<OsString> {
        let flag = |name: &str, value: OsString| [name.into(), value].into_iter().collect::<OsString>();
        let words: &[&str] = match &command.verb {
            Verb::Apply { .. } => &["apply", "-json", "-auto-approve"],
            Verb::Plan { .. } => &["plan", "-json"],
            Verb::Refresh => &["apply", "-json", "-auto-approve", "-refresh-only"],
            Verb::Destroy => &["destroy", "-json", "-auto-approve"],
            Verb::Import { .. } => &["import", "-no-color"],
        };
        let mut arguments: Vec<OsString> = words.iter().chain(&["-input=false"]).map(Into::into).collect();
        arguments.extend(command.targets.iter().map(|target| flag("-target=", target.into())));
        let variables = flag("-var-file=", self.workspace.var_file().into());
        arguments.extend(match &command.verb {
            Verb::Apply { plan: Some(name) } => vec![self.workspace.plan_file(Some(name)).into()],
            Verb::Plan { save } => {
                vec![variables, flag("-out=", self.workspace.plan_file(save.as_deref()).into())]
            }
            Verb::Import { address, id } => vec![variables, address.into(), id.into()],
            _ => vec![variables],
        });
        arguments
    }

    async fn run(&mut self, arguments: &[OsString], limit: Duration, stage: &Arc<Stage>) -> Result<Finished> {
        let attached = match &mut self.attachments {
            Some(attachments) => attachments.attach(stage).await,
            None => Attached::default(),
        };
        let mut finished = self.spawn(arguments, &attached, limit, stage).await?;
        let is_orderly =
            !stage.release_processes() && matches!(finished.exit, Exit::Succeeded | Exit::Failed);
        if let Some(attachments) = &mut self.attachments {
            // On the plain path the engine prints a provider's panic here.
            finished.stderr += &attachments.detach(attached, is_orderly).await?;
        }
        Ok(finished)
    }

    async fn spawn(
        &self,
        arguments: &[OsString],
        attached: &Attached,
        limit: Duration,
        stage: &Arc<Stage>,
    ) -> Result<Finished> {
        let mut command = clean_command(&self.host.binary, &self.workspace.home);
        command
            .args(arguments)
            .current_dir(&self.workspace.root)
            .envs(self.host.port.environment(&self.host.region))
            .envs(attached.environment())
            .env("TF_CLI_CONFIG_FILE", self.workspace.cli_config())
            // Over SSH, git would fetch a module round the proxy and with the user's key.
            .env("GIT_ALLOW_PROTOCOL", "none")
            .env("TF_IN_AUTOMATION", "1");
        let _routed = self.host.port.lead_to(stage);
        let mut session = Session::spawn(command, Role::Engine, &self.host.reaper)
            .with_context(|| format!("cannot start {}", self.host.binary.display()))?;
        stage.set_engine(session.id());
        let pipes = (session.child.stdout.take(), session.child.stderr.take());
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let exit = {
            let reading = futures::future::join(drain(pipes.0, &mut stdout), drain(pipes.1, &mut stderr));
            let mut reading = std::pin::pin!(futures::future::maybe_done(reading));
            let exit = {
                let mut ending = std::pin::pin!(wait(&mut session, limit));
                tokio::select! {
                    exit = &mut ending => exit,
                    () = &mut reading => ending.await,
                }
            };
            drop(session);
            let _ = timeout(TIME_TO_DRAIN, reading).await;
            exit?
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Finished { exit, stdout: text(&stdout), stderr: text(&stderr) })
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    if let Some(mut pipe) = pipe {
        // What was read before an error is still worth having.
        let _ = pipe.read_to_end(into).await;
    }
}

async fn wait(session: &mut Session, limit: Duration) -> std::io::Result<Exit> {
    if let Ok(status) = timeout(limit, session.child.wait()).await {
        return status.map(|status| match status.signal() {
            Some(_) => Exit::Killed,
            None if status.success() => Exit::Succeeded,
            None => Exit::Failed,
        });
    }
    session.id().signal_leader(Signal::SIGINT);
    if timeout(TIME_TO_STOP, session.child.wait()).await.is_err() {
        session.id().signal_all(Signal::SIGKILL);
        session.child.wait().await?;
    }
    Ok(Exit::TimedOut)
}

fn executed(Finished { exit, stdout, stderr }: Finished, stage: &Stage) -> Executed {
    let outcome = output::outcome(exit, &stdout, &stderr, &|time| stage.traffic.journal.time_of(time));
    Executed { outcome, refreshed: None, log: stdout + &stderr }
}

impl Engine for Terraform {
    fn configure(&mut self, config: Config) -> Result<()> {
        let failed = "cannot lay out the program in the scratch folder";
        if self.config.as_ref().is_none_or(|old| !Arc::ptr_eq(&old.program, &config.program)) {
            self.workspace.replace_program(&config).context(failed)?;
            self.needs_modules = config.program.modules.len() > 1;
        }
        self.workspace
            .write_variables(&config)
            .and_then(|()| self.workspace.link_providers(&config))
            .context(failed)?;
        self.attachments.iter_mut().for_each(|attachments| attachments.configure(&config, &self.workspace));
        self.config = Some(config);
        Ok(())
    }

    fn execute<'a>(
        &'a mut self,
        command: &'a Command,
        stage: &'a Arc<Stage>,
    ) -> BoxFuture<'a, Result<Executed>> {
        self.perform(command, stage).boxed()
    }

    fn state(&self) -> Result<State, String> {
        let bytes = match fs::read(self.workspace.state_file()) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|error| error.to_string())?,
        };
        match (bytes.is_empty(), self.has_saved) {
            (true, false) => Ok(State::default()),
            (true, true) => Err("the state file is empty".into()),
            (false, _) => state::parse(&bytes).map_err(|error| format!("the state file is damaged: {error}")),
        }
    }

    /// The system drops the lock itself with the process; the note of who held it stays.
    fn unlock(&mut self) -> Result<Option<String>> {
        let was_there = unless_missing(fs::remove_file(self.workspace.lock_file()))?;
        Ok(was_there.then(|| "cleared the state lock that a killed command left".into()))
    }

    fn restore(&mut self) -> Result<Option<String>> {
        let (backup, state) = (self.workspace.backup_file(), self.workspace.state_file());
        let restored = self.state().is_err() && unless_missing(fs::copy(backup, state).map(drop))?;
        Ok(restored.then(|| "restored the state from the engine's backup".into()))
    }
}
