//! `report`, and how every command ends a run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use super::args::OutputArgs;
use super::exit::Exit;
use super::output::say;
use crate::report::page::PAGE;
use crate::report::{self, Lock, junit, markdown, page, save_run, terminal, todo};
use crate::results::{Baseline, Results};
use crate::support::Problem;

/// How many of an exploration's inconclusive cases are printed.
const MOST_SHOWN: usize = 10;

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
    output.read_baseline()?;
    let _lock = out.as_deref().map(report::lock).transpose()?;
    let mut results = report::merge(folders, out.as_deref()).map_err(not_a_run)?;
    output.apply_baseline(&mut results);
    show(&results);
    let exit = conclude(&results, None, out.as_deref(), out.as_ref().unwrap_or(&folders[0]), output)?;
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

impl OutputArgs {
    /// Checks the baseline file. Call it before any case runs, so that a bad file costs no run.
    pub(super) fn read_baseline(&self) -> Result<Option<Baseline>, Problem> {
        let read = |path: &PathBuf| {
            if self.accept && !path.exists() { Ok(Baseline::default()) } else { Baseline::read(path) }
        };
        self.baseline.as_ref().map(read).transpose()
    }

    /// A baseline that can no longer be read or written must not cost the run its results. Its findings then fail.
    pub(super) fn apply_baseline(&self, results: &mut Results) {
        let updated = || {
            let Some((mut baseline, path)) = self.read_baseline()?.zip(self.baseline.as_ref()) else {
                return Ok(None);
            };
            if self.accept {
                baseline.accept(results);
                baseline.write(path)?;
            }
            anyhow::Ok(Some(baseline))
        };
        let given =
            updated().map_err(|error| say(format!("error: the baseline: {error:#}"))).unwrap_or_default();
        results.baseline = given.or(results.baseline.take());
        results.apply_baseline();
    }

    /// Claims the places that a run writes to, and takes away the reports of an earlier one.
    pub(super) fn prepare(&self, out: Option<&Path>) -> Result<Option<Lock>> {
        let lock = out.map(report::prepare).transpose()?;
        // A link or a device, such as /dev/stdout, is written through and is not ours to remove.
        for file in
            self.junit.iter().chain(&self.markdown).filter(|file| file.is_file() && !file.is_symlink())
        {
            std::fs::remove_file(file).with_context(|| format!("cannot replace {}", file.display()))?;
        }
        Ok(lock)
    }
}

/// Prints the cases that a report lists.
pub(super) fn show(results: &Results) {
    let most = if results.explore.is_some() { MOST_SHOWN } else { usize::MAX };
    results.listed_cases().take(most).for_each(|case| say(terminal::case(case, console::colors_enabled())));
    if let more @ 1.. = results.listed_cases().count().saturating_sub(most) {
        say(format!("and {more} more that are inconclusive, in {PAGE}"));
    }
}

/// `folder` holds the run's suites. The summary comes before any file: what is left in an account must be said even if nothing can be written.
pub(super) fn conclude(
    results: &Results,
    took: Option<Duration>,
    out: Option<&Path>,
    folder: &Path,
    output: &OutputArgs,
) -> Result<Exit> {
    // A single case has just said all that its pattern would.
    let is_single = results.cases.len() == 1 && results.baseline.is_none();
    Some(todo::text(results, folder)).filter(|text| !text.is_empty() && !is_single).into_iter().for_each(say);
    say(format!("\n{}", terminal::summary(results, took)));
    let run = out.map_or(Ok(()), |out| save_run(results, out));
    let junit = output.junit.iter().try_for_each(|path| junit::save(results, path));

    let markdown = output.markdown.iter().try_for_each(|path| markdown::save(results, folder, path));
    let saved = run.and(junit).and(markdown);
    out.filter(|_| saved.is_ok()).inspect(|out| say(format!("report: {}", out.join(PAGE).display())));
    match (saved, Exit::of_results(results)) {
        (Err(error), Exit::ObjectsLeft) => say(format!("error: {error:#}")),
        (saved, _) => saved?,
    }
    Ok(Exit::of_results(results))
}
