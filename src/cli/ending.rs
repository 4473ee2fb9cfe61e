//! How every command ends a run: with its baselines, its summary, its reports and its exit code.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::args::OutputArgs;
use super::exit::Exit;
use super::output::say;
use crate::report::page::PAGE;
use crate::report::{self, junit, markdown, sarif, save_run, terminal, todo};
use crate::results::{Baseline, Results};
use crate::support::{OwnedFolder, Problem, counted, refuse_foreign};

/// How many of an exploration's inconclusive cases are printed.
const MOST_SHOWN: usize = 10;
const MOST_BREAKING_CHANGES: usize = 40;

/// Saves the run on the `--against` build, and compares the results with it. A failure is only printed, since a
/// baseline that cannot be run or saved must not cost the run its results.
pub(super) fn compare(
    results: &mut Results,
    name: &str,
    baseline: Result<Results>,
    out: Option<&OwnedFolder>,
) {
    let baseline = match baseline {
        Ok(baseline) => baseline,
        Err(error) => {
            say_baseline_error(&error);
            Results::new(Vec::new())
        }
    };
    if let Some(out) = out
        && let Err(error) = save_run(&baseline, out)
    {
        say_baseline_error(&error);
    }
    results.compare(name, &baseline);
}

fn say_baseline_error(error: &anyhow::Error) {
    say(format!("error: the baseline: {error:#}"));
}

impl OutputArgs {
    /// Checks the files that the flags name. Call it before any case runs, so that a bad one costs no run.
    pub(super) fn check(&self) -> Result<(), Problem> {
        self.read_baseline()?;
        if let Some(file) = &self.junit {
            refuse_foreign(file, junit::is_own)?;
        }
        if let Some(file) = &self.markdown {
            refuse_foreign(file, markdown::is_own)?;
        }
        if let Some(file) = &self.sarif {
            refuse_foreign(file, sarif::is_own)?;
        }
        Ok(())
    }

    /// Reads the file of `--baseline`. With `--accept`, that file need not exist yet.
    fn read_baseline(&self) -> Result<Option<Baseline>, Problem> {
        let Some(path) = &self.baseline else {
            return Ok(None);
        };
        if self.accept && !path.exists() {
            return Ok(Some(Baseline::default()));
        }
        crate::saved::baseline::read(path).map(Some)
    }

    /// Reads the file of `--baseline`. With `--accept`, also writes the run's findings into it.
    fn updated_baseline(&self, results: &Results) -> Result<Option<Baseline>> {
        let Some(mut baseline) = self.read_baseline()? else {
            return Ok(None);
        };
        if self.accept
            && let Some(path) = &self.baseline
        {
            baseline.accept(results);
            crate::saved::baseline::write(&baseline, path)?;
        }
        Ok(Some(baseline))
    }

    /// Marks the findings that the baseline file lists as known, after updating that file under `--accept`. If the file
    /// cannot be read or written, the error is only printed, so that the run's results are still reported.
    pub(super) fn apply_baseline(&self, results: &mut Results) {
        match self.updated_baseline(results) {
            Ok(Some(baseline)) => results.baseline = Some(baseline),
            Ok(None) => {}
            Err(error) => say_baseline_error(&error),
        }
        results.apply_baseline();
    }

    /// Deletes an earlier run's reports, so that none can be mistaken for a report of this run.
    pub(super) fn remove_earlier(&self, out: Option<&OwnedFolder>) -> Result<()> {
        self.check()?;
        if let Some(out) = out {
            report::remove_reports(out)?;
        }
        for file in self.junit.iter().chain(&self.markdown).chain(&self.sarif) {
            // A link or a device, such as /dev/stdout, is written through and is not ours to remove.
            if file.is_file() && !file.is_symlink() {
                std::fs::remove_file(file)
                    .with_context(|| format!("cannot replace {}", file.display()))?;
            }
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
    for case in results.listed_cases().take(most) {
        say(terminal::case(case, console::colors_enabled()));
    }
    let more = results.listed_cases().count().saturating_sub(most);
    if more > 0 {
        say(format!("and {more} more that are inconclusive, in {PAGE}"));
    }
    show_breaking_changes(results);
}

/// Lists the breaking changes that no baseline file accepts. The to-do list has only one example of them.
fn show_breaking_changes(results: &Results) {
    let cases = results
        .cases
        .iter()
        .filter(|case| case.is_breaking_change());
    let findings = cases.flat_map(|case| &case.judgement.findings);
    let unaccepted: Vec<_> = findings.filter(|finding| !finding.known).collect();
    if unaccepted.is_empty() {
        return;
    }
    let mut lines = vec![format!(
        "\nThe schema has {}",
        counted(unaccepted.len(), "breaking change")
    )];
    for finding in unaccepted.iter().take(MOST_BREAKING_CHANGES) {
        lines.push(format!("  {}", finding.message));
    }
    let more = unaccepted.len().saturating_sub(MOST_BREAKING_CHANGES);
    if more > 0 {
        lines.push(format!("  and {more} more, in {PAGE}"));
    }
    say(terminal::visible(&lines).join("\n"));
}

/// Ends a run: prints its to-do list and summary, writes its reports, and chooses the exit code. `folder` holds the
/// run's suites.
///
/// The summary comes before any file: what is left in an account must be said even if nothing can be written.
pub(super) fn conclude(
    results: &Results,
    took: Option<Duration>,
    out: Option<&OwnedFolder>,
    folder: &Path,
    output: &OutputArgs,
) -> Result<Exit> {
    // A single case of a suite has just said all that its pattern would.
    let is_single =
        results.cases.len() == 1 && results.baseline.is_none() && results.explore.is_none();
    let todo = todo::text(results, folder);
    if !todo.is_empty() && !is_single {
        say(todo);
    }
    say(format!("\n{}", terminal::summary(results, took)));
    let exit = Exit::of_results(results);
    match save_reports(results, out, folder, output) {
        Ok(()) => {
            if let Some(out) = out {
                announce_page(out);
            }
        }
        // The exit code must still say that objects were left.
        Err(error) if exit == Exit::ObjectsLeft => say(format!("error: {error:#}")),
        Err(error) => return Err(error),
    }
    Ok(exit)
}

/// Writes every report that was asked for, even if another cannot be written. Returns the first error.
fn save_reports(
    results: &Results,
    out: Option<&OwnedFolder>,
    folder: &Path,
    output: &OutputArgs,
) -> Result<()> {
    let mut saved = Ok(());
    if let Some(out) = out {
        saved = save_run(results, out);
    }
    if let Some(path) = &output.junit {
        saved = saved.and(junit::save(results, path));
    }
    if let Some(path) = &output.markdown {
        saved = saved.and(markdown::save(results, folder, path));
    }
    if let Some(path) = &output.sarif {
        saved = saved.and(sarif::save(results, path));
    }
    saved
}

pub(super) fn announce_page(folder: &OwnedFolder) {
    say(format!("report: {}", folder.path().join(PAGE).display()));
}
