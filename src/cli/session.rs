//! What every command that runs cases does around them: progress, interrupts, and leaving an account clean.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::output::say;
use crate::report::terminal;
use crate::results::CaseResult;
use crate::run::{Harness, Job, Options};

/// Listens for SIGINT and SIGTERM.
pub(super) struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
}

impl Interrupts {
    pub fn new() -> Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) {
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

    /// Runs `work`, and then sweeps the real account, if the run has one. Returns the work's result and the objects
    /// that are left. A first interrupt stops the cases, and a second one abandons the sweep.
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
        let Some(sweeper) = harness.shared.backend.sweeper() else {
            return (done, Vec::new());
        };
        let second_interrupt = async {
            if !is_stopped {
                self.next().await;
            }
            say("cleaning up the account; interrupt again to leave that for later");
            self.next().await;
        };
        let left = tokio::select! {
            swept = sweeper.sweep() => match swept {
                Ok(left) => left,
                Err(error) => {
                    let mut left = sweeper.unswept();
                    left.push(format!("{error:#}"));
                    left
                }
            },
            () = second_interrupt => sweeper.unswept(),
        };
        if !left.is_empty() {
            say(format!("to remove what is left: {}", sweeper.command()));
        }
        (done, left)
    }
}

/// A progress bar that counts `noun`. It is hidden under `--verbose`, whose lines would break it.
pub(super) fn progress(count: usize, noun: &str, options: &Options) -> ProgressBar {
    if options.watcher.is_some() {
        return ProgressBar::hidden();
    }
    let template = format!("{{bar:30}} {{pos}}/{{len}} {noun}, {{elapsed}}, about {{eta}} to go");
    let style =
        ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(count as u64).with_style(style);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(500));
    }
    bar
}

/// Runs the jobs, and returns their results in the same order. With `prints_cases`, each is printed as it ends.
pub(super) async fn run_all(
    harness: &Arc<Harness>,
    jobs: Vec<Job>,
    prints_cases: bool,
) -> Vec<CaseResult> {
    let bar = progress(jobs.len(), "cases", &harness.shared.options);
    let shown = bar.clone();
    harness.announce_with(move |text| {
        let _ = shown.suspend(|| writeln!(std::io::stderr(), "{text}"));
    });
    let mut running = FuturesUnordered::new();
    for (index, job) in jobs.into_iter().enumerate() {
        running.push(harness.clone().run(job).map(move |result| (index, result)));
    }
    let mut results = Vec::new();
    while let Some((index, result)) = running.next().await {
        if prints_cases {
            bar.suspend(|| say(terminal::case(&result, console::colors_enabled())));
        }
        bar.inc(1);
        results.push((index, result));
    }
    bar.finish_and_clear();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
