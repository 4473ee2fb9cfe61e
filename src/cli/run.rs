//! `run` and `report`.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};

use super::args::{ReportArgs, RunArgs};
use super::exit::Exit;
use super::say;
use crate::problem::Problem;
use crate::report::{CaseResult, Results, junit, terminal};
use crate::run::{Harness, Job, Workbench};

pub(super) async fn run(args: RunArgs) -> Result<Exit> {
    let started = Instant::now();
    let options = args.options()?;
    let out = options.out.clone();
    let mut interrupted = std::pin::pin!(interruption()?);
    let prepare = async {
        let workbench = Workbench::open().await?;
        let jobs = args.select.selection()?.jobs(&workbench.load(&args.select.suites.paths)?, &options)?;
        let harness = Harness::start(workbench, options, &jobs).await?;
        out.as_deref().map(Results::prepare).transpose()?;
        anyhow::Ok((harness, jobs))
    };
    let (harness, jobs) = tokio::select! {
        prepared = prepare => prepared?,
        () = &mut interrupted => bail!("interrupted before any case ran"),
    };
    let mut running = std::pin::pin!(run_all(&harness, jobs));
    let cases = tokio::select! {
        cases = &mut running => cases,
        () = interrupted => {
            harness.stop();
            running.await
        }
    };
    let results = Results::new(cases?);
    out.map(|out| results.save(&out)).transpose()?;
    conclude(&results, Some(started.elapsed()), args.junit.as_deref())
}

fn interruption() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Prints each case as it ends, and returns them in the suites' order.
async fn run_all(harness: &Arc<Harness>, jobs: Vec<Job>) -> Result<Vec<CaseResult>> {
    let bar = ProgressBar::new(jobs.len() as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} cases, {elapsed}")?);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(500));
    }
    let each = jobs
        .into_iter()
        .enumerate()
        .map(|(index, job)| harness.clone().run(job).map(move |result| (index, result)));
    let mut running: FuturesUnordered<_> = each.collect();
    let mut results = Vec::new();
    while let Some((index, result)) = running.next().await {
        bar.suspend(|| say(terminal::case(&result, console::colors_enabled())));
        bar.inc(1);
        results.push((index, result));
    }
    bar.finish_and_clear();
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

pub(super) fn report(args: &ReportArgs) -> Result<Exit> {
    let results = Results::rejudge(&args.folder)
        .map_err(|error| Problem::new(format!("{error:#}")).hint("give the folder that `run --out` wrote"))?;
    results.cases.iter().for_each(|case| say(terminal::case(case, console::colors_enabled())));
    conclude(&results, None, args.junit.as_deref())
}

fn conclude(results: &Results, took: Option<Duration>, junit: Option<&Path>) -> Result<Exit> {
    say(format!("\n{}", terminal::summary(results, took)));
    junit.map(|path| junit::save(results, path)).transpose()?;
    Ok(Exit::of_results(results))
}
