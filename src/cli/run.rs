//! `run`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use itertools::Itertools;

use super::args::CommonArgs;
use super::exit::Exit;
use super::report::{compare, conclude, not_a_run, show};
use super::session::{Interrupts, run_all};
use crate::check::Verdict;
use crate::model::{EngineKind, Source};
use crate::results::{CaseResult, Results};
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
    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(RunArgs { mut paths, rerun_failed, repeat, common }: RunArgs) -> Result<Exit> {
    let (started, options, mut interrupts) = (Instant::now(), common.options()?, Interrupts::new()?);
    let (baseline, mut selection) = (common.baseline(&options), common.select.selection()?);
    let (has_file, mut locks) = (common.output.read_baseline()?.is_some(), Vec::new());
    let mut expected_jobs = None;
    if let Some(folder) = rerun_failed {
        let failed = failed_in(&folder, &options)?;
        if paths.is_empty() {
            paths.extend(failed.iter().map(|case| PathBuf::from(&case.file)));
            expected_jobs = selection.takes_all().then(|| failed.iter().map(CaseResult::id).unique().count());
        }
        let key = |it: CaseResult| (std::fs::canonicalize(&it.file).unwrap_or_default(), it.name, it.engine);
        selection.only = Some(failed.into_iter().map(key).collect());
    }
    let mut run_once = async |options: Options, prints_cases| {
        let prepare = async {
            let installation = Installation::open().await?;
            let suites = installation.load(&paths)?;
            let jobs = selection.jobs(&suites, &options)?;
            if let Some((_, own)) = &baseline {
                installation.install(&selection.jobs(&suites, own)?, own).await?;
            }
            if expected_jobs.is_some_and(|count| jobs.len() < count) {
                let problem = Problem::new("a case that failed is no longer in its suite");
                bail!(problem.hint("name the suites, to rerun the rest"));
            }
            let harness = Harness::start(installation, options, &jobs).await?;
            locks.push(common.output.prepare(harness.shared.options.out.as_deref())?);
            anyhow::Ok((harness, jobs))
        };
        let (harness, jobs) = interrupts.unless(prepare).await?;
        let (cases, left) =
            interrupts.around(&harness, run_all(&harness, repeated(jobs, repeat), prints_cases)).await;
        let mut results = Results::new(cases);
        (results.partition, results.left) = (selection.partition, left);
        anyhow::Ok((results, harness.is_stopping()))
    };
    let (mut results, was_stopped) = run_once(options.clone(), baseline.is_none() && !has_file).await?;
    if let Some((name, own)) = baseline.clone() {
        let old =
            if was_stopped { Err(anyhow!("it was not run")) } else { run_once(own.clone(), false).await };
        compare(&mut results, &name, old.map(|(old, _)| old), own.out.as_deref());
    }
    common.output.apply_baseline(&mut results);
    if baseline.is_some() || has_file {
        show(&results);
    }
    conclude(&results, Some(started.elapsed()), options.out.as_deref(), Path::new(""), &common.output)
}

fn repeated(jobs: Vec<Job>, times: Option<u16>) -> Vec<Job> {
    let Some(times) = times else { return jobs };
    let numbered = |(job, nth): (Job, u16)| Job { mode: Mode { repeat: Some(nth), ..job.mode }, ..job };
    jobs.into_iter().cartesian_product(1..=times).map(numbered).collect()
}

fn failed_in(folder: &Path, options: &Options) -> Result<Vec<CaseResult>> {
    let mut saved = Results::rejudge(folder).map_err(not_a_run)?;
    saved.apply_baseline();
    let Results { mut cases, explore, .. } = saved;
    if explore.is_some() {
        let problem = Problem::new(format!("{} holds an exploration", folder.display()));
        bail!(problem.hint("run the suites in its folder `repro`"));
    }
    cases.retain(|case| matches!(case.judgement.verdict, Verdict::Fail | Verdict::Inconclusive));
    if cases.is_empty() {
        bail!(Problem::new(format!("no case failed in {}", folder.display())));
    }
    // With another build, cloud or variable, a case might pass and so look fixed.
    let engine = |name| {
        let mut engines = options.engines.iter();
        engines.any(|(engine, source)| engine.name() == name && !matches!(source, Source::Default))
    };
    let given = [
        ("--provider", !options.providers.is_empty()),
        ("--cloud", options.cloud.name() != "local"),
        ("--var", !options.vars.is_empty()),
        ("--var-file", !options.vars.is_empty()),
        ("--isolated", options.isolated),
        ("--strict", options.strict),
        ("--real-time", options.real_time),
    ];
    let given = given.map(|(flag, is_given)| (flag.to_owned(), is_given));
    let engines = EngineKind::NAMES.map(|(name, _)| (format!("--engine {name}="), engine(name)));
    let lacking = given.iter().chain(&engines).filter(|(_, is_given)| !is_given).map(|(flag, _)| flag);
    if let Some((case, flag)) =
        cases.iter().cartesian_product(lacking).find(|(it, flag)| it.flags.contains(flag))
    {
        let problem = Problem::new(format!("{} ran with {flag}, and this run would not", case.name));
        bail!(problem.hint(format!("give it again, as in: {}", case.rerun)));
    }
    Ok(cases)
}
