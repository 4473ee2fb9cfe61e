//! `run --dry-run`.

use std::path::PathBuf;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::FuturesOrdered;

use super::args::CommonArgs;
use super::exit::Exit;
use super::output::say;
use super::session::Interrupts;
use crate::backend::{KnownActions, Policy};
use crate::report::terminal::visible;
use crate::run::{Harness, Installation, Options, Outlook};
use crate::support::{counted, refuse_foreign, write_whole};

const POLICY: &str = "stackquake-policy.json";

pub(super) async fn run(paths: &[PathBuf], common: CommonArgs) -> Result<Exit> {
    let (common, mut interrupts) = (common.on_aws("--dry-run")?, Interrupts::new()?);
    let options = Options {
        dry_run: true,
        ..common.options()?
    };
    let file = common.out.clone().unwrap_or_default().join(POLICY);
    refuse_foreign(&file, Policy::is_own)?;
    let prepare = async {
        let installation = Installation::open().await?;
        let jobs = common
            .select
            .selection()?
            .jobs(&installation.load(paths)?, &options)?;
        let known = KnownActions::read(&installation.toolchain.python().await?.iam_actions())?;
        anyhow::Ok((
            Harness::start(installation, options, &jobs).await?,
            jobs,
            known,
        ))
    };
    let (harness, jobs, known) = interrupts.unless(prepare).await?;
    let rehearse = async {
        let mut running: FuturesOrdered<_> = jobs
            .iter()
            .map(async |job| (job.id(), harness.forecast(job).await))
            .collect();
        let mut all = Vec::new();
        while let Some((id, outlook)) = running.next().await {
            say(visible(&described(&id, outlook.as_ref())).join("\n"));
            all.extend(outlook);
        }
        all
    };
    let (all, _) = interrupts.around(&harness, rehearse).await;
    let (refused, admitted): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| !it.forecast.refused.is_empty());
    let policy = Policy::new(admitted.iter().map(|outlook| &outlook.forecast), &known);
    write_whole(
        &std::path::absolute(&file)?,
        format!("{:#}\n", policy.document()).as_bytes(),
    )?;
    let objects = counted(
        admitted.iter().map(|it| it.forecast.made.len()).sum(),
        "object",
    );
    say(format!(
        "\n{} would make {objects}, and {} would be refused",
        counted(admitted.len(), "case"),
        refused.len()
    ));
    say(format!("IAM policy: {}", file.display()));
    if !policy.left_out.is_empty() {
        let calls = policy.left_out.join(", ");
        say(format!(
            "note: no IAM action is known for {calls}; look them up, and add them to a copy of the policy"
        ));
    }
    Ok(
        if refused.is_empty() && all.iter().all(|it| it.doubt.is_none()) {
            Exit::Passed
        } else {
            Exit::Inconclusive
        },
    )
}

fn described(id: &str, outlook: Option<&Outlook>) -> Vec<String> {
    let Some(Outlook {
        forecast, doubt, ..
    }) = outlook
    else {
        return vec![format!("SKIPPED  {id}")];
    };
    let heading = format!(
        "{}  {id}",
        if forecast.refused.is_empty() {
            "ALLOWED"
        } else {
            "REFUSED"
        }
    );
    let made = forecast
        .made
        .iter()
        .map(|line| format!("  would make: {line}"));
    let refused = forecast
        .refused
        .iter()
        .map(|line| format!("  refused: {line}"));
    [heading]
        .into_iter()
        .chain(made)
        .chain(refused)
        .chain(
            doubt
                .iter()
                .map(|why| format!("  this may not be all: {why}")),
        )
        .collect()
}
