//! `report`, and how every command ends a run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use super::args::OutputArgs;
use super::exit::Exit;
use super::output::say;
use crate::report::page::PAGE;
use crate::report::{self, Layout, junit, markdown, page, save_run, terminal, todo};
use crate::results::{Baseline, Results};
use crate::support::{OwnedFolder, Problem, refuse_foreign};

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

pub(super) fn run(
    ReportArgs {
        folders,
        out,
        output,
    }: &ReportArgs,
) -> Result<Exit> {
    output.check()?;
    let out = out
        .as_deref()
        .map(|out| report::claim(out, Layout::Merged))
        .transpose()?;
    let mut results = report::merge(folders, out.as_deref()).map_err(not_a_run)?;
    let own_folder = match (&folders[..], &out) {
        ([folder], None) => Some(report::claim(folder, Layout::Page)?),
        _ => None,
    };
    output.apply_baseline(&mut results);
    show(&results);
    let suites = out.as_deref().map_or(&*folders[0], OwnedFolder::path);
    let exit = conclude(&results, None, out.as_deref(), suites, output)?;
    if let Some(folder) = own_folder {
        page::save(&results, &folder)?;
        announce_page(&folder);
    }
    Ok(exit)
}

fn announce_page(folder: &OwnedFolder) {
    say(format!("report: {}", folder.path().join(PAGE).display()));
}

pub(super) fn not_a_run(error: anyhow::Error) -> Problem {
    error.downcast().unwrap_or_else(|error| {
        Problem::new(format!("{error:#}")).hint("give a folder that `run --out` wrote")
    })
}

/// A baseline that cannot be run or saved must not cost the run its results.
pub(super) fn compare(
    results: &mut Results,
    name: &str,
    baseline: Result<Results>,
    out: Option<&OwnedFolder>,
) {
    let complain = |error: anyhow::Error| say(format!("error: the baseline: {error:#}"));
    let baseline = baseline
        .map_err(complain)
        .unwrap_or_else(|()| Results::new(Vec::new()));
    out.iter()
        .try_for_each(|out| save_run(&baseline, out))
        .unwrap_or_else(complain);
    results.compare(name, &baseline);
}

impl OutputArgs {
    /// Checks the files that the flags name. Call it before any case runs, so that a bad one costs no run.
    pub(super) fn check(&self) -> Result<(), Problem> {
        self.read_baseline()?;
        self.junit
            .iter()
            .try_for_each(|file| refuse_foreign(file, junit::is_own))?;
        self.markdown
            .iter()
            .try_for_each(|file| refuse_foreign(file, markdown::is_own))
    }

    fn read_baseline(&self) -> Result<Option<Baseline>, Problem> {
        let read = |path: &PathBuf| {
            if self.accept && !path.exists() {
                Ok(Baseline::default())
            } else {
                crate::saved::baseline::read(path)
            }
        };
        self.baseline.as_ref().map(read).transpose()
    }

    /// A baseline that can no longer be read or written must not cost the run its results. Its findings then fail.
    pub(super) fn apply_baseline(&self, results: &mut Results) {
        let updated = || {
            let Some((mut baseline, path)) = self.read_baseline()?.zip(self.baseline.as_ref())
            else {
                return Ok(None);
            };
            if self.accept {
                baseline.accept(results);
                crate::saved::baseline::write(&baseline, path)?;
            }
            anyhow::Ok(Some(baseline))
        };
        let given = updated()
            .map_err(|error| say(format!("error: the baseline: {error:#}")))
            .unwrap_or_default();
        results.baseline = given.or(results.baseline.take());
        results.apply_baseline();
    }

    /// Takes away the reports of an earlier run, so that none can be taken for this one's.
    pub(super) fn remove_earlier(&self, out: Option<&OwnedFolder>) -> Result<()> {
        self.check()?;
        out.map(report::remove_reports).transpose()?;
        // A link or a device, such as /dev/stdout, is written through and is not ours to remove.
        for file in self
            .junit
            .iter()
            .chain(&self.markdown)
            .filter(|file| file.is_file() && !file.is_symlink())
        {
            std::fs::remove_file(file)
                .with_context(|| format!("cannot replace {}", file.display()))?;
        }
        Ok(())
    }
}

/// Prints the cases that a report lists.
pub(super) fn show(results: &Results) {
    let most = if results.explore.is_some() {
        MOST_SHOWN
    } else {
        usize::MAX
    };
    results
        .listed_cases()
        .take(most)
        .for_each(|case| say(terminal::case(case, console::colors_enabled())));
    if let more @ 1.. = results.listed_cases().count().saturating_sub(most) {
        say(format!("and {more} more that are inconclusive, in {PAGE}"));
    }
}

/// `folder` holds the run's suites. The summary comes before any file: what is left in an account must be said even if nothing can be written.
pub(super) fn conclude(
    results: &Results,
    took: Option<Duration>,
    out: Option<&OwnedFolder>,
    folder: &Path,
    output: &OutputArgs,
) -> Result<Exit> {
    // A single case has just said all that its pattern would.
    let is_single = results.cases.len() == 1 && results.baseline.is_none();
    Some(todo::text(results, folder))
        .filter(|text| !text.is_empty() && !is_single)
        .into_iter()
        .for_each(say);
    say(format!("\n{}", terminal::summary(results, took)));
    let run = out.map_or(Ok(()), |out| save_run(results, out));
    let junit = output
        .junit
        .iter()
        .try_for_each(|path| junit::save(results, path));

    let markdown = output
        .markdown
        .iter()
        .try_for_each(|path| markdown::save(results, folder, path));
    let saved = run.and(junit).and(markdown);
    if let Some(out) = out
        && saved.is_ok()
    {
        announce_page(out);
    }
    match (saved, Exit::of_results(results)) {
        (Err(error), Exit::ObjectsLeft) => say(format!("error: {error:#}")),
        (saved, _) => saved?,
    }
    Ok(Exit::of_results(results))
}
