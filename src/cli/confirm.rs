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
use crate::results::{OnAws, Outcome, Results, Wanted};
use crate::run::{Harness, Installation};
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

pub(super) async fn run(ConfirmArgs { folder, common }: ConfirmArgs) -> Result<Exit> {
    let (common, mut interrupts) = (common.on_aws("`confirm`")?, Interrupts::new()?);
    if common.against.is_some() {
        bail!(Problem::new("`confirm` compares no builds").hint("leave --against out"));
    }
    let mut results = crate::saved::run(&folder).map_err(not_a_run)?;
    let run_folder = report::claim(&folder, Layout::Run)?;
    results.apply_baseline();
    let (mut options, wanted) = (common.options()?, results.reproductions(&folder));

    if wanted.is_empty() {
        bail!(Problem::new(format!(
            "{} has no finding to confirm",
            folder.display()
        )));
    }
    if results.explore.is_none() {
        refuse_other_flags(
            results
                .cases
                .iter()
                .filter(|case| !case.judgement.findings.is_empty()),
            &options,
        )?;
    }
    let path = |file| std::fs::canonicalize(file).unwrap_or_default();
    let mut selection = common.select.selection()?;
    selection.only = Some(
        wanted
            .iter()
            .map(|it| (path(it.file.clone()), it.case.clone(), it.engine.clone()))
            .collect(),
    );
    let out = report::claim(
        &common.out.clone().unwrap_or_else(|| folder.join(FOLDER)),
        Layout::Run,
    )?;
    options.out = Some(out.clone());
    let prepare = async {
        let installation = Installation::open().await?;
        let suites = installation.load(
            &wanted
                .iter()
                .map(|it| it.file.clone())
                .unique()
                .collect_vec(),
        )?;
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
    let mark = |it: &Wanted| {
        let rerun = reruns.cases.iter().find(|case| {
            (path(case.file.clone().into()), &case.name, &case.engine)
                == (path(it.file.clone()), &it.case, &it.engine)
        })?;
        Some(OnAws::of(&it.finding, rerun))
    };
    let marks = wanted.iter().filter_map(mark).collect_vec();
    say(terminal::visible(&todo::on_aws(&marks)).join("\n"));
    say(format!("\n{}", terminal::summary(&reruns, None)));
    let is_undecided = marks.iter().any(|mark| mark.outcome == Outcome::Undecided);
    let exit = match () {
        () if !reruns.left.is_empty() => Exit::ObjectsLeft,
        () if marks.iter().any(|mark| mark.outcome == Outcome::Confirmed) => Exit::Failed,
        () if is_undecided => Exit::Inconclusive,
        () => Exit::Passed,
    };
    results.on_aws.retain(|old| {
        !marks
            .iter()
            .any(|new| (&new.signature, &new.case) == (&old.signature, &old.case))
    });
    results.on_aws.extend(marks);
    match save_run(&results, &run_folder).and(save_run(&reruns, &out)) {
        Err(error) if exit == Exit::ObjectsLeft => say(format!("error: {error:#}")),
        saved => saved?,
    }
    Ok(exit)
}
