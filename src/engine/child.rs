//! Runs one of an engine's processes, with its calls routed through the proxy.
//!
//! `Host` is what the run gives a stack's engine, such as its executable and folder. A `StepProxy` is the proxy's
//! handler for one step, which records the step's calls and injects its faults. A *session* is a Unix session: a child
//! process, its *leader*, with everything that the child starts.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::{join, maybe_done};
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
/// How long to go on reading output after the engine has ended. A provisioner's daemon can escape the session and keep
/// the pipes open for ever.
const TIME_TO_DRAIN: Duration = Duration::from_secs(5);
/// A year, which stands for no time limit.
const NO_LIMIT: TimeLimit = TimeLimit::of(Duration::from_hours(365 * 24));

pub(super) struct Finished {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the command until it ends or reaches its time limit. With no `step_proxy`, the proxy hangs up on every call.
pub(super) async fn run(
    mut command: Command,
    host: &Host,
    limit: TimeLimit,
    step_proxy: Option<&Arc<StepProxy>>,
) -> Result<Finished> {
    let limit = if host.is_debugged { NO_LIMIT } else { limit };
    let port = Port::open(host.proxy.clone()).await?;
    command.envs(port.environment(&host.region));
    let certificate = host.proxy.authority.bundle();
    host.environment
        .apply_to(&mut command, certificate, port.number())?;
    if let Some(confinement) = &host.confinement {
        confinement
            .impose_on(&mut command)
            .context("cannot confine the engine")?;
    }
    // Until this guard is dropped, the calls that reach the port go to the step's proxy.
    let _routed = step_proxy.map(|step_proxy| port.lead_to(step_proxy));
    // Only the verb is logged, since the other arguments may hold ids and variables.
    let verb = command
        .as_std()
        .get_args()
        .next()
        .unwrap_or_default()
        .to_owned();
    tracing::debug!(stack = host.stack, ?verb, "running an engine command");
    let session = Session::spawn(command, Role::Engine, &host.reaper)
        .with_context(|| format!("cannot start {}", host.binary.display()))?;
    let clock = match step_proxy {
        Some(step_proxy) => {
            step_proxy.set_engine(session.id());
            step_proxy.traffic.clock().clone()
        }
        // A command with no proxy has nobody to wait for, so it gets a clock that keeps to real time.
        None => Arc::default(),
    };
    let finished = wait_with_output(session, limit, &clock, &verb).await?;
    tracing::debug!(stack = host.stack, ?verb, exit = ?finished.exit, "the engine command ended");
    Ok(finished)
}

/// Waits for the engine to end, and reads its two outputs meanwhile, so that it never blocks on a full pipe.
async fn wait_with_output(
    mut session: Session,
    limit: TimeLimit,
    clock: &Arc<Clock>,
    verb: &OsStr,
) -> std::io::Result<Finished> {
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let exit = {
        let mut reading = pin!(maybe_done(join(
            drain(session.child.stdout.take(), &mut stdout),
            drain(session.child.stderr.take(), &mut stderr),
        )));
        let exit = {
            let mut ending = pin!(wait(&mut session, limit, clock));
            tokio::select! {
                exit = &mut ending => exit,
                () = &mut reading => ending.await,
            }
        };
        // Dropping the session ends the processes that are left in it, and so closes their ends of the pipes.
        drop(session);
        if timeout(TIME_TO_DRAIN, reading).await.is_err() {
            tracing::warn!(
                ?verb,
                "a process that outlived the engine keeps its output open"
            );
        }
        exit?
    };
    Ok(Finished {
        exit,
        stdout: String::from_utf8_lossy(&stdout).into_owned(),
        stderr: String::from_utf8_lossy(&stderr).into_owned(),
    })
}

/// Reads a pipe to its end, into a buffer. A read error is ignored.
async fn drain(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    if let Some(mut pipe) = pipe {
        // What was read before an error is still worth having.
        let _ = pipe.read_to_end(into).await;
    }
}

/// Waits for the engine to exit, and returns how it ended. At either time limit, the case's or the real one, the engine
/// is interrupted, and is killed if it has not stopped after `TIME_TO_STOP`. Both give `Exit::TimedOut`.
async fn wait(
    session: &mut Session,
    limit: TimeLimit,
    clock: &Arc<Clock>,
) -> std::io::Result<Exit> {
    // While these guards live, the case's clock may jump, and the engine's clock jumps with it.
    let _clock_guards = (clock.drive_engine(session.id()), clock.waiting());
    let exiting = clock.timeout(limit.on_clock, session.child.wait());
    if let Ok(Some(status)) = timeout(limit.real, exiting).await {
        return status.map(exit_of);
    }
    session.id().signal_leader(Signal::SIGINT);
    let stopped = clock.timeout(TIME_TO_STOP, session.child.wait()).await;
    if stopped.is_none() {
        session.id().signal_all(Signal::SIGKILL);
        // The killed process ends in real time, so keep the clock from jumping.
        let _working = clock.working();
        session.child.wait().await?;
    }
    Ok(Exit::TimedOut)
}

fn exit_of(status: ExitStatus) -> Exit {
    if status.signal().is_some() {
        Exit::Killed
    } else if status.success() {
        Exit::Succeeded
    } else {
        Exit::Failed
    }
}
