//! `confirm`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use itertools::Itertools;

use super::args::CommonArgs;
use super::exit::Exit;
use super::output::say;
use super::report::not_a_run;
use super::rerun::refuse_other_flags;
use super::session::{Interrupts, run_all};
use crate::report::{self, Layout, save_run, terminal, todo};
use crate::results::{CaseResult, OnAws, Outcome, Results, Wanted};
use crate::run::{Harness, Installation, JobKey};
use crate::support::Problem;

/// The folder of a run that holds its reruns on AWS.
const FOLDER: &str = "aws";

#[derive(Args)]
pub(super) struct ConfirmArgs {
    /// The --out folder of a run or an exploration
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    common: CommonArgs,
}

/// Reruns on AWS the cases behind a saved run's findings, and marks each finding in that run with what happened.
pub(super) async fn run(ConfirmArgs { folder, common }: ConfirmArgs) -> Result<Exit> {
    let common = common.on_aws("`confirm`")?;
    let mut interrupts = Interrupts::new()?;
    if common.against.is_some() {
        bail!(Problem::new("`confirm` compares no builds").hint("leave --against out"));
    }
    let mut results = crate::saved::run(&folder).map_err(not_a_run)?;
    let run_folder = report::claim(&folder, Layout::Run)?;
    results.apply_baseline();
    let mut options = common.options()?;
    let wanted = results.reproductions(&folder);
    if wanted.is_empty() {
        bail!(Problem::new(format!(
            "{} has no finding to confirm",
            folder.display()
        )));
    }
    if results.explore.is_none() {
        let with_findings = results
            .cases
            .iter()
            .filter(|case| !case.judgement.findings.is_empty());
        refuse_other_flags(with_findings, &options)?;
    }
    let mut selection = common.select.selection()?;
    selection.only = Some(wanted.iter().map(job_of).collect());
    let out_path = common.out.clone().unwrap_or_else(|| folder.join(FOLDER));
    let out = report::claim(&out_path, Layout::Run)?;
    options.out = Some(out.clone());
    let prepare = async {
        let installation = Installation::open().await?;
        let files = wanted.iter().map(|finding| finding.file.clone());
        let suites = installation.load(&files.unique().collect_vec(), &selection, &options)?;
        let jobs = selection.jobs(&suites, &options)?;
        anyhow::Ok((Harness::start(installation, options, &jobs).await?, jobs))
    };
    let (harness, jobs) = interrupts.unless(prepare).await?;
    report::remove_reports(&out)?;
    let (cases, left) = interrupts
        .around(&harness, run_all(&harness, jobs, false))
        .await;
    let reruns = Results {
        left,
        ..Results::new(cases)
    };
    let marks = marks_for(&wanted, &reruns.cases);
    say(terminal::visible(&todo::on_aws(&marks)).join("\n"));
    say(format!("\n{}", terminal::summary(&reruns, None)));
    let exit = exit_code(&reruns, &marks);
    for mark in &marks {
        results
            .on_aws
            .retain(|old| old.signature != mark.signature || old.case != mark.case);
    }
    results.on_aws.extend(marks);
    match save_run(&results, &run_folder).and(save_run(&reruns, &out)) {
        Err(error) if exit == Exit::ObjectsLeft => say(format!("error: {error:#}")),
        saved => saved?,
    }
    Ok(exit)
}

/// The job that reproduces a finding.
fn job_of(wanted: &Wanted) -> JobKey {
    JobKey::new(&wanted.file, &wanted.case, &wanted.engine)
}

/// For each finding whose case was rerun on AWS, says whether the rerun confirmed it.
fn marks_for(findings: &[Wanted], reruns: &[CaseResult]) -> Vec<OnAws> {
    let mut marks = Vec::new();
    for wanted in findings {
        let job = job_of(wanted);
        let rerun = reruns
            .iter()
            .find(|case| JobKey::new(&case.file, &case.name, &case.engine) == job);
        if let Some(rerun) = rerun {
            marks.push(OnAws::of(&wanted.finding, rerun));
        }
    }
    marks
}

/// The exit code of `confirm`. A confirmed finding counts as a failure, and objects left outrank everything.
fn exit_code(reruns: &Results, marks: &[OnAws]) -> Exit {
    if !reruns.left.is_empty() {
        Exit::ObjectsLeft
    } else if marks.iter().any(|mark| mark.outcome == Outcome::Confirmed) {
        Exit::Failed
    } else if marks.iter().any(|mark| mark.outcome == Outcome::Undecided) {
        Exit::Inconclusive
    } else {
        Exit::Passed
    }
}
