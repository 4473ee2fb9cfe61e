//! `run`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use itertools::Itertools;

use super::args::{CommonArgs, OutputArgs};
use super::checkout::choose_builds;
use super::ending::{compare, conclude, show};
use super::exit::Exit;
use super::rerun::failed_in;
use super::session::{Interrupts, run_all};
use crate::report::{self, Layout};
use crate::results::{BASELINE, CaseResult, Results};
use crate::run::{Harness, Installation, Job, JobKey, Options, Selection};
use crate::suite::Suite;
use crate::support::Problem;

#[derive(Args)]
pub(super) struct RunArgs {
    /// Suite files or folders of them, a provider's checkout, or shipped:reported, shipped:conformance, shipped:regressions
    #[arg(required_unless_present = "rerun_failed", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only the cases that failed or were inconclusive in the run that was saved here
    #[arg(long, value_name = "DIR")]
    rerun_failed: Option<PathBuf>,
    /// Run each case this many times, and say which are flaky
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: Option<u16>,
    /// Only rehearse: say what a run on AWS would make and be refused, and write the IAM policy that it needs
    #[arg(long, conflicts_with_all = ["rerun_failed", "repeat", "against", "junit", "markdown", "sarif", "baseline"], help_heading = "With --cloud aws")]
    dry_run: bool,
    /// Wait for a debugger to attach to the build of --provider NAME=PATH, and give commands no time limit
    #[arg(long, conflicts_with_all = ["isolated", "against", "dry_run", "jobs"])]
    debugger: bool,
    #[command(flatten)]
    common: CommonArgs,
}

/// Runs the selected jobs: once on the build under test, and once more on the build of `--against`.
struct Runner<'a> {
    suites: &'a [Arc<Suite>],
    selection: &'a Selection,
    repeat: Option<u16>,
    output: &'a OutputArgs,
    interrupts: Interrupts,
    was_interrupted: bool,
}

impl Runner<'_> {
    /// Starts a harness with `options`, deletes earlier reports, and runs the selected jobs. With `is_reported`, each
    /// case is printed as it ends, with the sites of its bugs.
    async fn run(&mut self, options: Options, is_reported: bool) -> Result<Results> {
        let (jobs, partition) = self.selection.shard(self.suites, &options)?;
        let start = async { Harness::start(Installation::open().await?, options, &jobs).await };
        let harness = self.interrupts.unless(start).await?;
        self.output
            .remove_earlier(harness.shared.options.out.as_deref())?;
        let running = run_all(&harness, repeated(jobs, self.repeat), is_reported);
        let (cases, left) = self.interrupts.around(&harness, running).await;
        self.was_interrupted = harness.is_stopping();
        Ok(Results {
            partition,
            left,
            ..Results::new(cases)
        })
    }
}

/// Runs the `run` command: selects the jobs, runs them, compares the results with any baselines, and reports.
pub(super) async fn run(
    RunArgs {
        mut paths,
        rerun_failed,
        repeat,
        dry_run,
        debugger,
        common,
    }: RunArgs,
) -> Result<Exit> {
    if dry_run {
        return super::dry_run::run(&paths, common).await;
    }
    let started = Instant::now();
    let mut options = common.options()?;
    if debugger {
        options.debugger = true;
        // A provider at a breakpoint looks idle, and a process can have only one tracer, so no time is skipped.
        options.real_time = true;
        options.jobs = Some(1);
    }
    let mut interrupts = Interrupts::new()?;
    let mut selection = common.select.selection()?;
    common.output.check()?;
    let mut expected_jobs = None;
    if let Some(folder) = rerun_failed {
        let failed = failed_in(&folder, &options)?;
        if paths.is_empty() {
            paths.extend(failed.iter().map(|case| PathBuf::from(&case.file)));
            if selection.takes_all() {
                expected_jobs = Some(failed.iter().map(CaseResult::id).unique().count());
            }
        }
        let keys = failed
            .iter()
            .map(|case| JobKey::new(&case.file, &case.name, &case.engine));
        selection.only = Some(keys.collect());
    }
    choose_builds(&paths, &mut options)?;
    let mut baseline = common.baseline(&options);
    let prepare = async {
        let installation = Installation::open().await?;
        let suites = installation.load(&paths, &selection, &options)?;
        let jobs = selection.jobs(&suites, &options)?;
        if expected_jobs.is_some_and(|count| jobs.len() < count) {
            let problem = Problem::new("a case that failed is no longer in its suite");
            bail!(problem.hint("name the suites, to rerun the rest"));
        }
        if let Some((_, old_options)) = &baseline {
            let old_jobs = selection.jobs(&suites, old_options)?;
            installation.install(&old_jobs, old_options).await?;
        }
        anyhow::Ok(suites)
    };
    let suites = interrupts.unless(prepare).await?;
    if let Some(out) = &common.out {
        options.out = Some(report::claim(out, Layout::Run)?);
        if let Some((_, old_options)) = &mut baseline {
            old_options.out = Some(report::claim(&out.join(BASELINE), Layout::Run)?);
        }
    }

    let mut runner = Runner {
        suites: &suites,
        selection: &selection,
        repeat,
        output: &common.output,
        interrupts,
        was_interrupted: false,
    };
    // A baseline can change a verdict, so with one the cases are printed only at the end.
    let has_baseline = baseline.is_some() || common.output.baseline.is_some();
    let mut results = runner.run(options.clone(), !has_baseline).await?;
    if let Some((name, old_options)) = &baseline {
        let old = if runner.was_interrupted {
            Err(anyhow!("it was not run"))
        } else {
            runner.run(old_options.clone(), false).await
        };
        compare(&mut results, name, old, old_options.out.as_deref());
    }
    common.output.apply_baseline(&mut results);
    if has_baseline {
        show(&results);
    }
    conclude(
        &results,
        Some(started.elapsed()),
        options.out.as_deref(),
        Path::new(""),
        &common.output,
    )
}

/// Makes the numbered copies of each job that `--repeat` asks for.
fn repeated(jobs: Vec<Job>, times: Option<u16>) -> Vec<Job> {
    let Some(times) = times else { return jobs };
    let mut copies = Vec::new();
    for mut job in jobs {
        for nth in 1..=times {
            job.mode.repeat = Some(nth);
            copies.push(job.clone());
        }
    }
    copies
}
