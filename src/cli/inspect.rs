//! The commands that run no case.

use std::io::Write;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::args::ListArgs;
use super::output::say;
use crate::backend::{Backend, CaseSettings, EmulatorPool, Sandbox, serve_account};
use crate::catalog;
use crate::report::terminal::visible;
use crate::run::{Installation, Job, Options, Selection};
use crate::suite::{Acceptance, Obstacle};
use crate::support::{Reaper, counted};

pub(super) async fn validate(paths: &[PathBuf]) -> Result<()> {
    let suites =
        Installation::open()
            .await?
            .load(paths, &Selection::default(), &Options::default())?;
    let cases = suites.iter().map(|suite| suite.cases.len()).sum();
    say(format!(
        "valid: {} in {}",
        counted(cases, "case"),
        counted(suites.len(), "suite")
    ));
    Ok(())
}

/// Prints the id of each selected job, with its tags, or with the reason why a provider's test has no steps.
pub(super) async fn list(args: &ListArgs) -> Result<()> {
    let selection = args.select.selection()?;
    let suites =
        Installation::open()
            .await?
            .load(&args.suites.paths, &selection, &Options::default())?;
    let jobs = selection.jobs(&suites, &Options::default())?;
    let width = jobs
        .iter()
        .map(|job| job.id().chars().count())
        .max()
        .unwrap_or_default();
    for job in &jobs {
        say(format!("{:width$}  {}", job.id(), remark_on(job)).trim_end());
    }
    let tests = jobs.iter().filter_map(|job| job.case.acceptance.as_ref());
    if let Some(summary) = summary_of(&tests.collect_vec()) {
        let _ = writeln!(std::io::stderr(), "{summary}");
    }
    Ok(())
}

fn remark_on(job: &Job) -> String {
    match job
        .case
        .acceptance
        .as_ref()
        .and_then(|test| test.obstacle.as_ref())
    {
        Some(obstacle) => visible(&[obstacle.to_string()]).concat(),
        None if job.case.tags.is_empty() => String::new(),
        None => format!("[{}]", job.case.tags.join(", ")),
    }
}

/// Counts a provider's tests by how far they could be read. `None` if there are none.
fn summary_of(tests: &[&Acceptance]) -> Option<String> {
    let obstacles = tests.iter().filter_map(|test| test.obstacle.as_ref());
    let (skipped, unread): (Vec<_>, Vec<_>) =
        obstacles.partition(|obstacle| matches!(obstacle, Obstacle::Skipped(_)));
    let kept: usize = tests.iter().map(|test| test.kept_checks).sum();
    let dropped: usize = tests.iter().map(|test| test.dropped_checks).sum();
    (!tests.is_empty()).then(|| {
        format!(
            "{}: {} read, {} skipped, {} not read; {} kept, {dropped} dropped",
            counted(tests.len(), "test"),
            tests.len() - skipped.len() - unread.len(),
            skipped.len(),
            unread.len(),
            counted(kept, "check"),
        )
    })
}

/// Serves one account of the sandbox until standard input closes. First prints the port and the account's id.
pub(super) async fn serve_sandbox() -> Result<()> {
    let Installation {
        toolchain,
        ref models,
        ..
    } = Installation::open().await?;
    let toolchain = Arc::new(toolchain);
    let emulators = EmulatorPool::local(toolchain.clone(), Arc::new(Reaper::start()?), 1);
    let sandbox = Arc::new(Sandbox::new(models.clone(), toolchain, emulators));
    sandbox.prepare().await?;
    let account = sandbox.clone().isolate(CaseSettings {
        catalog: catalog::built_in()?,
        ..CaseSettings::default()
    })?;
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    say(format!(
        "{} {}",
        listener.local_addr()?.port(),
        account.id.as_str()
    ));
    let mut input = tokio::io::stdin();
    let mut nowhere = tokio::io::sink();
    tokio::select! {
        served = serve_account(listener, account) => served,
        _ = tokio::io::copy(&mut input, &mut nowhere) => Ok(()),
    }
}
