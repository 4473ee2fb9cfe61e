//! `run` and `report`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::args::{ReportArgs, RunArgs};
use super::exit::Exit;
use super::say;
use super::session::{Interrupts, run_all};
use crate::check::Verdict;
use crate::problem::Problem;
use crate::report::{self, CaseResult, Results, junit, terminal};
use crate::run::{Harness, Options, Workbench};

pub(super) async fn run(RunArgs { suites, common }: RunArgs) -> Result<Exit> {
    let (started, options, mut interrupts) = (Instant::now(), common.options()?, Interrupts::new()?);
    let (baseline, selection) = (common.baseline(&options), common.select.selection()?);
    let mut once = async |options: Options, aloud| {
        let prepare = async {
            let workbench = Workbench::open().await?;
            let suites = workbench.load(&suites.paths)?;
            let jobs = selection.jobs(&suites, &options)?;
            baseline.iter().try_for_each(|(_, options)| selection.jobs(&suites, options).map(drop))?;
            let harness = Harness::start(workbench, options, &jobs).await?;
            harness.options.out.as_deref().map(Results::prepare).transpose()?;
            anyhow::Ok((harness, jobs))
        };
        let (harness, jobs) = interrupts.unless(prepare).await?;
        let (cases, left) = interrupts.around(&harness, run_all(&harness, jobs, aloud)).await;
        let mut results = Results::new(cases);
        (results.partition, results.left) = (selection.partition, left);
        anyhow::Ok((results, harness.is_stopping()))
    };
    let (mut results, was_stopped) = once(options.clone(), baseline.is_none()).await?;
    if let Some((name, own)) = baseline.clone() {
        let old = if was_stopped { Results::new(Vec::new()) } else { once(own.clone(), false).await?.0 };
        own.out.map(|out| old.save(&out)).transpose()?;
        results.compare(&name, &old);
        results.cases.iter().for_each(|case| say(terminal::case(case, console::colors_enabled())));
    }
    conclude(&results, Some(started.elapsed()), options.out.as_deref(), common.junit.as_deref())
}

pub(super) fn report(args: &ReportArgs) -> Result<Exit> {
    let results = report::merge(&args.folders, args.out.as_deref()).map_err(|error| {
        Problem::new(format!("{error:#}")).hint("give the folders that `run --out` wrote")
    })?;
    show(&results, args.out.as_ref().unwrap_or(&args.folders[0]));
    conclude(&results, None, args.out.as_deref(), args.junit.as_deref())
}

/// An exploration is told by its findings, and of its trials only by those that decided nothing.
pub(super) fn show(results: &Results, folder: &Path) {
    let is_told =
        |case: &&CaseResult| results.explore.is_none() || case.judgement.verdict == Verdict::Inconclusive;
    results
        .cases
        .iter()
        .filter(is_told)
        .for_each(|case| say(terminal::case(case, console::colors_enabled())));
    results.explore.iter().for_each(|exploration| say(terminal::exploration(exploration, folder)));
}

/// The summary comes first: what is left in an account must be said even if nothing can be written.
pub(super) fn conclude(
    results: &Results,
    took: Option<Duration>,
    out: Option<&Path>,
    junit: Option<&Path>,
) -> Result<Exit> {
    say(format!("\n{}", terminal::summary(results, took)));
    let saved = out
        .map_or(Ok(()), |out| results.save(out))
        .and(junit.map_or(Ok(()), |path| junit::save(results, path)));
    match (saved, Exit::of_results(results)) {
        (Err(error), Exit::ObjectsLeft) => say(format!("error: {error:#}")),
        (saved, _) => saved?,
    }
    Ok(Exit::of_results(results))
}
