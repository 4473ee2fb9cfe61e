//! What every command that runs cases does around them: interrupts, printing, and leaving an account clean.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::future::{OptionFuture, join_all};
use futures::stream::FuturesUnordered;
use nix::libc;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::output::say;
use super::progress::bar_of_cases;
use crate::backend::Custody;
use crate::report::terminal;
use crate::results::CaseResult;
use crate::run::{Harness, Job};

/// Listens for SIGINT, SIGTERM and SIGHUP.
pub(super) struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
    /// `None` if the run is meant to outlive its terminal, as under `nohup`.
    hangup: Option<Signal>,
}

impl Interrupts {
    pub fn new() -> Result<Self> {
        let hangup = if is_hangup_ignored() {
            None
        } else {
            Some(signal(SignalKind::hangup())?)
        };
        Ok(Self {
            hangup,
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    /// Waits for any of the signals.
    async fn next(&mut self) {
        let hangup = OptionFuture::from(self.hangup.as_mut().map(Signal::recv));
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            Some(_) = hangup => {}
        }
    }

    /// Waits for a signal other than a hangup. A terminal that closes may send several, and none asks to skip a sweep.
    async fn next_deliberate(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }

    /// Runs `work` unless an interrupt comes first. The work must leave nothing to clean up.
    pub async fn unless<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            done = work => done,
            () = self.next() => bail!("interrupted before any case ran"),
        }
    }

    /// Runs `work`, and then sweeps the real account and the running servers that the run has used. Returns the work's
    /// result and the objects that are left. A first interrupt stops the cases, and a second one abandons the sweep.
    pub async fn around<T>(
        &mut self,
        harness: &Harness,
        work: impl Future<Output = T>,
    ) -> (T, Vec<String>) {
        let mut work = std::pin::pin!(work);
        let mut is_stopped = false;
        let done = tokio::select! {
            done = &mut work => done,
            () = self.next() => {
                is_stopped = true;
                harness.stop();
                work.await
            }
        };
        let custodies = harness.custodies();
        if custodies.is_empty() {
            return (done, Vec::new());
        }
        let second_interrupt = async {
            if !is_stopped {
                self.next().await;
            }
            say("cleaning up; interrupt again to leave that for later");
            self.next_deliberate().await;
        };
        let sweeps = join_all(custodies.iter().map(|custody| swept(custody)));
        let left = tokio::select! {
            left = sweeps => left,
            () = second_interrupt => custodies.iter().map(|custody| custody.unswept()).collect(),
        };
        for (custody, left) in custodies.iter().zip(&left) {
            if !left.is_empty() {
                say(format!("to remove what is left: {}", custody.command()));
            }
        }
        (done, left.concat())
    }
}

/// Sweeps a run's writes to one account or server, and returns a line for each object that is left.
pub(super) async fn swept(custody: &Custody) -> Vec<String> {
    match custody.sweep().await {
        Ok(left) => left,
        Err(error) => {
            let mut left = custody.unswept();
            left.push(format!("{error:#}"));
            left
        }
    }
}

/// Whether the process was started with SIGHUP ignored. Listening for the signal would undo that.
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only fills in the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

/// Runs the jobs, and returns their results in the same order. With `is_reported`, the sites of each job's bugs are
/// found, and the job is printed as it ends.
pub(super) async fn run_all(
    harness: &Arc<Harness>,
    jobs: Vec<Job>,
    is_reported: bool,
) -> Vec<CaseResult> {
    let bar = bar_of_cases(jobs.len(), &harness.shared.options);
    let shown = bar.clone();
    harness.announce_with(move |text| {
        let _ = shown.suspend(|| writeln!(std::io::stderr(), "{text}"));
    });
    let mut running = FuturesUnordered::new();
    for (index, job) in jobs.into_iter().enumerate() {
        running.push(async move {
            let mut result = harness.clone().run(job.clone()).await;
            // The runs of `--repeat` would all give the same sites.
            if is_reported && job.mode.repeat.is_none_or(|nth| nth == 1) {
                harness.locate_bugs(&job, &mut result).await;
            }
            (index, result)
        });
    }
    let mut results = Vec::new();
    while let Some((index, result)) = running.next().await {
        if is_reported {
            bar.suspend(|| say(terminal::case(&result, console::colors_enabled())));
        }
        bar.inc(1);
        results.push((index, result));
    }
    bar.finish_and_clear();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
