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

pub(super) struct Interrupts(Signal, Signal);

impl Interrupts {
    pub fn new() -> Result<Self> {
        Ok(Self(
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ))
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }

    /// Runs `work` unless an interrupt comes first. It must leave nothing to clean up.
    pub async fn unless<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            done = work => done,
            () = self.next() => bail!("interrupted before any case ran"),
        }
    }

    /// Runs `work`, sweeps, and also returns what is left in a real account. The first interrupt ends the
    /// cases, and the second the sweep.
    pub async fn around<T>(
        &mut self,
        harness: &Harness,
        work: impl Future<Output = T>,
    ) -> (T, Vec<String>) {
        let (mut work, mut is_stopped) = (std::pin::pin!(work), false);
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
            swept = sweeper.sweep() => swept.unwrap_or_else(|error| [sweeper.unswept(), vec![format!("{error:#}")]].concat()),
            () = second_interrupt => sweeper.unswept(),
        };
        if !left.is_empty() {
            say(format!("to remove what is left: {}", sweeper.command()));
        }
        (done, left)
    }
}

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

/// Prints each case as it ends, if `aloud`, and returns them in the order given.
pub(super) async fn run_all(
    harness: &Arc<Harness>,
    jobs: Vec<Job>,
    aloud: bool,
) -> Vec<CaseResult> {
    let bar = progress(jobs.len(), "cases", &harness.shared.options);
    let shown = bar.clone();
    harness
        .announce_with(move |text| shown.suspend(|| drop(writeln!(std::io::stderr(), "{text}"))));
    let run = |(index, job)| harness.clone().run(job).map(move |result| (index, result));
    let mut running: FuturesUnordered<_> = jobs.into_iter().enumerate().map(run).collect();
    let mut results = Vec::new();
    while let Some((index, result)) = running.next().await {
        if aloud {
            bar.suspend(|| say(terminal::case(&result, console::colors_enabled())));
        }
        bar.inc(1);
        results.push((index, result));
    }
    bar.finish_and_clear();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
