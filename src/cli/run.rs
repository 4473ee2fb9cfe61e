//! `run` and `report`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::args::{ReportArgs, RunArgs};
use super::exit::Exit;
use super::say;
use super::session::{Interrupts, run_all};
use crate::problem::Problem;
use crate::report::{self, Results, junit, terminal};
use crate::run::{Harness, Workbench};

pub(super) async fn run(args: RunArgs) -> Result<Exit> {
    let (started, options, mut interrupts) = (Instant::now(), args.options()?, Interrupts::new()?);
    let out = options.out.clone();
    let prepare = async {
        let workbench = Workbench::open().await?;
        let jobs = args.select.selection()?.jobs(&workbench.load(&args.select.suites.paths)?, &options)?;
        let harness = Harness::start(workbench, options, &jobs).await?;
        out.as_deref().map(Results::prepare).transpose()?;
        anyhow::Ok((harness, jobs))
    };
    let (harness, jobs) = interrupts.unless(prepare).await?;
    let (cases, left) = interrupts.around(&harness, run_all(&harness, jobs, true)).await;
    let mut results = Results::new(cases);
    (results.partition, results.left) = (args.select.partition, left);
    conclude(&results, Some(started.elapsed()), out.as_deref(), args.junit.as_deref())
}

pub(super) fn report(args: &ReportArgs) -> Result<Exit> {
    let results = report::merge(&args.folders, args.out.as_deref()).map_err(|error| {
        Problem::new(format!("{error:#}")).hint("give the folders that `run --out` wrote")
    })?;
    results.cases.iter().for_each(|case| say(terminal::case(case, console::colors_enabled())));
    conclude(&results, None, args.out.as_deref(), args.junit.as_deref())
}

/// The summary comes first: what is left in an account must be said even if nothing can be written.
fn conclude(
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
