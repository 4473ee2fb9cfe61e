//! `report`, and how every command ends a run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::args::OutputArgs;
use super::exit::Exit;
use super::output::say;
use crate::report::{self, junit, markdown, page, save_run, terminal};
use crate::results::{PAGE, Results};
use crate::support::Problem;

#[derive(Args)]
pub(super) struct ReportArgs {
    /// A run's --out folder, or one for each shard
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Write the merged run to this folder [default: draw a single run's report.html again, in its own]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(ReportArgs { folders, out, output }: &ReportArgs) -> Result<Exit> {
    let results = report::merge(folders, out.as_deref()).map_err(not_a_run)?;
    show(&results, out.as_ref().unwrap_or(&folders[0]));
    let exit = conclude(&results, None, out.as_deref(), output)?;
    if let ([folder], None) = (&folders[..], out) {
        page::save(&results, folder)?;
        say(format!("report: {}", folder.join(PAGE).display()));
    }
    Ok(exit)
}

pub(super) fn not_a_run(error: anyhow::Error) -> Problem {
    Problem::new(format!("{error:#}")).hint("give a folder that `run --out` wrote")
}

/// A baseline that cannot be run or saved must not cost the run its results.
pub(super) fn compare(results: &mut Results, name: &str, baseline: Result<Results>, out: Option<&Path>) {
    let complain = |error: anyhow::Error| say(format!("error: the baseline: {error:#}"));
    let baseline = baseline.map_err(complain).unwrap_or_else(|()| Results::new(Vec::new()));
    out.iter().try_for_each(|out| save_run(&baseline, out)).unwrap_or_else(complain);
    results.compare(name, &baseline);
}

/// Prints the cases that a report lists, and an exploration's findings.
pub(super) fn show(results: &Results, folder: &Path) {
    results.listed_cases().for_each(|case| say(terminal::case(case, console::colors_enabled())));
    results.explore.iter().for_each(|exploration| say(terminal::exploration(exploration, folder)));
}

/// The summary comes first: what is left in an account must be said even if nothing can be written.
pub(super) fn conclude(
    results: &Results,
    took: Option<Duration>,
    out: Option<&Path>,
    output: &OutputArgs,
) -> Result<Exit> {
    say(format!("\n{}", terminal::summary(results, took)));
    let run = out.map_or(Ok(()), |out| save_run(results, out));
    let junit = output.junit.iter().try_for_each(|path| junit::save(results, path));
    let folder = out.unwrap_or(Path::new(""));
    let markdown = output.markdown.iter().try_for_each(|path| markdown::save(results, folder, path));
    let saved = run.and(junit).and(markdown);
    out.filter(|_| saved.is_ok()).inspect(|out| say(format!("report: {}", out.join(PAGE).display())));
    match (saved, Exit::of_results(results)) {
        (Err(error), Exit::ObjectsLeft) => say(format!("error: {error:#}")),
        (saved, _) => saved?,
    }
    Ok(Exit::of_results(results))
}
