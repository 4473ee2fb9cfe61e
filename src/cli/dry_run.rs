//! `run --dry-run`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::FuturesOrdered;

use super::args::CommonArgs;
use super::checkout::choose_builds;
use super::exit::Exit;
use super::output::say;
use super::session::Interrupts;
use crate::backend::{KnownActions, Policy};
use crate::report::terminal::visible;
use crate::run::{DryRunResult, Harness, Installation, Job, Options};
use crate::support::{counted, refuse_foreign, write_whole};

const POLICY: &str = "stackquake-policy.json";

/// All that must be ready before the first dry run.
struct Prepared {
    harness: Arc<Harness>,
    jobs: Vec<Job>,
    known: KnownActions,
}

/// Says what each job would make in a real account and be refused, and writes the IAM policy that the jobs need.
pub(super) async fn run(paths: &[PathBuf], common: CommonArgs) -> Result<Exit> {
    let common = common.on_aws("--dry-run")?;
    let mut interrupts = Interrupts::new()?;
    let mut options = Options {
        dry_run: true,
        ..common.options()?
    };
    choose_builds(paths, &mut options)?;
    let file = common.out.clone().unwrap_or_default().join(POLICY);
    refuse_foreign(&file, Policy::is_own)?;
    let prepare = async {
        let installation = Installation::open().await?;
        let selection = common.select.selection()?;
        let jobs = selection.jobs(&installation.load(paths, &selection, &options)?, &options)?;
        let known = KnownActions::read(&installation.toolchain.python().await?.iam_actions())?;
        let harness = Harness::start(installation, options, &jobs).await?;
        anyhow::Ok(Prepared {
            harness,
            jobs,
            known,
        })
    };
    let Prepared {
        harness,
        jobs,
        known,
    } = interrupts.unless(prepare).await?;
    let (results, _) = interrupts
        .around(&harness, forecast_all(&harness, &jobs))
        .await;

    let forecasts = results.iter().map(|result| &result.forecast);
    let admitted: Vec<_> = forecasts
        .filter(|forecast| forecast.refused.is_empty())
        .collect();
    let refused_count = results.len() - admitted.len();
    let policy = Policy::new(admitted.iter().copied(), &known);
    write_whole(
        &std::path::absolute(&file)?,
        format!("{:#}\n", policy.document()).as_bytes(),
    )?;
    let object_count = admitted.iter().map(|forecast| forecast.made.len()).sum();
    say(format!(
        "\n{} would make {}, and {refused_count} would be refused",
        counted(admitted.len(), "case"),
        counted(object_count, "object"),
    ));
    say(format!("IAM policy: {}", file.display()));
    if !policy.left_out.is_empty() {
        let calls = policy.left_out.join(", ");
        say(format!(
            "note: no IAM action is known for {calls}; look them up, and add them to a copy of the policy"
        ));
    }
    if refused_count > 0 || results.iter().any(|result| result.doubt.is_some()) {
        return Ok(Exit::Inconclusive);
    }
    Ok(Exit::Passed)
}

/// Gives every job its dry run, and prints the results in the order of the jobs. A job that is skipped has no result.
async fn forecast_all(harness: &Harness, jobs: &[Job]) -> Vec<DryRunResult> {
    let mut running: FuturesOrdered<_> = jobs
        .iter()
        .map(async |job| (job.id(), harness.forecast(job).await))
        .collect();
    let mut results = Vec::new();
    while let Some((id, result)) = running.next().await {
        say(visible(&described(&id, result.as_ref())).join("\n"));
        results.extend(result);
    }
    results
}

/// The lines that are printed for the job with this id.
fn described(id: &str, result: Option<&DryRunResult>) -> Vec<String> {
    let Some(DryRunResult {
        forecast, doubt, ..
    }) = result
    else {
        return vec![format!("SKIPPED  {id}")];
    };
    let status = if forecast.refused.is_empty() {
        "ALLOWED"
    } else {
        "REFUSED"
    };
    let mut lines = vec![format!("{status}  {id}")];
    for object in &forecast.made {
        lines.push(format!("  would make: {object}"));
    }
    for refusal in &forecast.refused {
        lines.push(format!("  refused: {refusal}"));
    }
    if let Some(why) = doubt {
        lines.push(format!("  this may not be all: {why}"));
    }
    lines
}
