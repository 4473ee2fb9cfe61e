//! Runs one of an engine's processes, with its calls led through the proxy.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::timeout;

use super::interface::{Host, TimeLimit};
use crate::clock::Clock;
use crate::history::Exit;
use crate::proxy::{Port, StepProxy};
use crate::support::{Role, Session};

/// A command that has timed out is interrupted, and has this long to save its state.
const TIME_TO_STOP: Duration = Duration::from_secs(10);
/// A provisioner's daemon can escape the session and keep the pipes open for ever.
const TIME_TO_DRAIN: Duration = Duration::from_secs(5);

pub(super) struct Finished {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

/// With no `step_proxy`, the proxy hangs up on every call.
pub(super) async fn run(
    mut command: Command,
    host: &Host,
    limit: TimeLimit,
    step_proxy: Option<&Arc<StepProxy>>,
) -> Result<Finished> {
    let port = Port::open(host.proxy.clone()).await?;
    command
        .envs(port.environment(&host.region))
        .envs(host.environment.clone());
    if let Some(confinement) = &host.confinement {
        confinement
            .impose_on(&mut command)
            .context("cannot confine the engine")?;
    }
    let _routed = step_proxy.map(|step_proxy| port.lead_to(step_proxy));
    // Only the verb is logged, since the other arguments may hold ids and variables.
    let verb = command
        .as_std()
        .get_args()
        .next()
        .unwrap_or_default()
        .to_owned();
    tracing::debug!(stack = host.stack, ?verb, "running an engine command");
    let mut session = Session::spawn(command, Role::Engine, &host.reaper)
        .with_context(|| format!("cannot start {}", host.binary.display()))?;
    step_proxy.inspect(|step_proxy| step_proxy.set_engine(session.id()));
    // A command with no proxy has nobody to wait for, so it gets a clock that keeps to real time.
    let clock = step_proxy
        .map(|step_proxy| step_proxy.traffic.clock().clone())
        .unwrap_or_default();
    let pipes = (session.child.stdout.take(), session.child.stderr.take());
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let exit = {
        let reading =
            futures::future::join(drain(pipes.0, &mut stdout), drain(pipes.1, &mut stderr));
        let mut reading = std::pin::pin!(futures::future::maybe_done(reading));
        let exit = {
            let mut ending = std::pin::pin!(wait(&mut session, limit, &clock));
            tokio::select! {
                exit = &mut ending => exit,
                () = &mut reading => ending.await,
            }
        };
        drop(session);
        if timeout(TIME_TO_DRAIN, reading).await.is_err() {
            tracing::warn!(
                ?verb,
                "a process that outlived the engine keeps its output open"
            );
        }
        exit?
    };
    tracing::debug!(stack = host.stack, ?verb, ?exit, "the engine command ended");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Finished {
        exit,
        stdout: text(&stdout),
        stderr: text(&stderr),
    })
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    if let Some(mut pipe) = pipe {
        // What was read before an error is still worth having.
        let _ = pipe.read_to_end(into).await;
    }
}

async fn wait(
    session: &mut Session,
    limit: TimeLimit,
    clock: &Arc<Clock>,
) -> std::io::Result<Exit> {
    let _waiting = (clock.drive_engine(session.id()), clock.waiting());
    if let Ok(Some(status)) = timeout(
        limit.real,
        clock.timeout(limit.on_clock, session.child.wait()),
    )
    .await
    {
        return status.map(|status| match status.signal() {
            Some(_) => Exit::Killed,
            None if status.success() => Exit::Succeeded,
            None => Exit::Failed,
        });
    }
    session.id().signal_leader(Signal::SIGINT);
    if clock
        .timeout(TIME_TO_STOP, session.child.wait())
        .await
        .is_none()
    {
        session.id().signal_all(Signal::SIGKILL);
        let _working = clock.working();
        session.child.wait().await?;
    }
    Ok(Exit::TimedOut)
}
