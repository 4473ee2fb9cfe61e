//! `run`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use itertools::Itertools;

use super::args::CommonArgs;
use super::exit::Exit;
use super::report::{compare, conclude, show};
use super::rerun::failed_in;
use super::session::{Interrupts, run_all};

use crate::report::{self, Layout};
use crate::results::{BASELINE, CaseResult, Results};
use crate::run::{Harness, Installation, Job, Mode, Options};
use crate::support::Problem;

#[derive(Args)]
pub(super) struct RunArgs {
    /// Suite files or folders of them, or shipped:reported, shipped:conformance, shipped:regressions
    #[arg(required_unless_present = "rerun_failed", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only the cases that failed or were inconclusive in the run that was saved here
    #[arg(long, value_name = "DIR")]
    rerun_failed: Option<PathBuf>,
    /// Run each case this many times, and say which are flaky
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: Option<u16>,
    /// Only rehearse: say what a run on AWS would make and be refused, and write the IAM policy that it needs
    #[arg(long, conflicts_with_all = ["rerun_failed", "repeat", "against", "junit", "markdown", "baseline"], help_heading = "With --cloud aws")]
    dry_run: bool,
    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(
    RunArgs {
        mut paths,
        rerun_failed,
        repeat,
        dry_run,
        common,
    }: RunArgs,
) -> Result<Exit> {
    if dry_run {
        return super::dry_run::run(&paths, common).await;
    }
    let started = Instant::now();
    let mut options = common.options()?;
    let mut interrupts = Interrupts::new()?;
    let mut baseline = common.baseline(&options);
    let mut selection = common.select.selection()?;
    common.output.check()?;
    let has_file = common.output.baseline.is_some();
    let mut expected_jobs = None;
    if let Some(folder) = rerun_failed {
        let failed = failed_in(&folder, &options)?;
        if paths.is_empty() {
            paths.extend(failed.iter().map(|case| PathBuf::from(&case.file)));
            expected_jobs = selection
                .takes_all()
                .then(|| failed.iter().map(CaseResult::id).unique().count());
        }
        let key = |it: CaseResult| {
            (
                std::fs::canonicalize(&it.file).unwrap_or_default(),
                it.name,
                it.engine,
            )
        };
        selection.only = Some(failed.into_iter().map(key).collect());
    }
    let prepare = async {
        let installation = Installation::open().await?;
        let suites = installation.load(&paths)?;
        let jobs = selection.jobs(&suites, &options)?;
        if expected_jobs.is_some_and(|count| jobs.len() < count) {
            let problem = Problem::new("a case that failed is no longer in its suite");
            bail!(problem.hint("name the suites, to rerun the rest"));
        }
        if let Some((_, own)) = &baseline {
            installation
                .install(&selection.jobs(&suites, own)?, own)
                .await?;
        }
        anyhow::Ok(suites)
    };
    let suites = interrupts.unless(prepare).await?;
    if let Some(out) = &common.out {
        options.out = Some(report::claim(out, Layout::Run)?);
        if let Some((_, own)) = &mut baseline {
            own.out = Some(report::claim(&out.join(BASELINE), Layout::Run)?);
        }
    }
    let mut run_once = async |options: Options, prints_cases| {
        let jobs = selection.jobs(&suites, &options)?;
        let start = async { Harness::start(Installation::open().await?, options, &jobs).await };
        let harness = interrupts.unless(start).await?;
        common
            .output
            .remove_earlier(harness.shared.options.out.as_deref())?;
        let (cases, left) = interrupts
            .around(
                &harness,
                run_all(&harness, repeated(jobs, repeat), prints_cases),
            )
            .await;
        let mut results = Results::new(cases);
        (results.partition, results.left) = (selection.partition, left);
        anyhow::Ok((results, harness.is_stopping()))
    };
    let (mut results, was_stopped) =
        run_once(options.clone(), baseline.is_none() && !has_file).await?;
    if let Some((name, own)) = baseline.clone() {
        let old = if was_stopped {
            Err(anyhow!("it was not run"))
        } else {
            run_once(own.clone(), false).await
        };
        compare(
            &mut results,
            &name,
            old.map(|(old, _)| old),
            own.out.as_deref(),
        );
    }
    common.output.apply_baseline(&mut results);
    if baseline.is_some() || has_file {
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

fn repeated(jobs: Vec<Job>, times: Option<u16>) -> Vec<Job> {
    let Some(times) = times else { return jobs };
    let numbered = |(job, nth): (Job, u16)| Job {
        mode: Mode {
            repeat: Some(nth),
            ..job.mode
        },
        ..job
    };
    jobs.into_iter()
        .cartesian_product(1..=times)
        .map(numbered)
        .collect()
}
