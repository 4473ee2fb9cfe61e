//! Suites as a test binary that `cargo test` and `cargo nextest` can list and filter.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Parser;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use stackquake_checkout::Checkout;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use super::args::{HostArgs, TrustArgs};
use super::exit::Exit;
use super::output::say_left;
use super::session::swept;
use crate::check::Verdict;
use crate::engine::adapter;
use crate::report::terminal;
use crate::run::{Harness, Installation, Job, Options, Selection};
use crate::support::{Problem, runtime};

/// Most tests only wait for their turn: the harness decides how many cases run at once.
const THREADS: usize = 48;

/// The `main` of a test target with `harness = false`. Each case of the suites under `paths`, with each
/// of its engines, is a test named `SUITE::CASE::ENGINE`.
///
/// A test passes if its verdict is `pass` or `known`, and is ignored if its case is skipped. A program that runs
/// commands needs `STACKQUAKE_TRUST_PROGRAM=1` in the environment.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     stackquake::test_main(["suites"])
/// }
/// ```
pub fn test_main(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> ExitCode {
    if let Some(exit) = adapter::intercept() {
        return exit;
    }
    let paths: Vec<_> = paths
        .into_iter()
        .map(|path| path.as_ref().to_owned())
        .collect();
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(THREADS);
    run(&arguments, &paths).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Loads the suites, makes a test of each job, and hands the tests to the test runner.
fn run(arguments: &Arguments, paths: &[PathBuf]) -> Result<ExitCode> {
    let runtime = runtime::build()?;
    let (selection, options) = (Selection::default(), Options::default());
    if let Some(path) = paths.iter().find(|path| Checkout::at(path).is_some()) {
        let problem = Problem::new(format!("{} is a provider's checkout", path.display()));
        bail!(problem.hint("run its tests with `stackquake run`, which takes the build to test"));
    }
    let suites = runtime
        .block_on(Installation::open())?
        .load(paths, &selection, &options)?;
    // The harness is started by the first test that runs, so that listing starts no emulator.
    let harness = Arc::new(OnceCell::<Arc<Harness>>::new());
    let mut trials = Vec::new();
    for job in selection.jobs(&suites, &options)? {
        let harness = harness.clone();
        let runtime = runtime.handle().clone();
        trials.push(Trial::ignorable_test(job.id(), move || {
            test(&runtime, &harness, job)
        }));
    }
    let mut exit = libtest_mimic::run(arguments, trials).exit_code();
    for custody in harness
        .get()
        .map(|harness| harness.custodies())
        .unwrap_or_default()
    {
        let left = runtime.block_on(swept(&custody));
        say_left(&left);
        if !left.is_empty() {
            exit = Exit::ObjectsLeft.into();
        }
    }
    Ok(exit)
}

async fn start_harness() -> Result<Arc<Harness>> {
    // The arguments are the test runner's, so the settings can only come from the environment.
    let options = Options {
        trusts_program: TrustArgs::try_parse_from(["stackquake"])?.trust_program,
        permissions: HostArgs::try_parse_from(["stackquake"])?.permissions(),
        ..Options::default()
    };
    Harness::start(Installation::open().await?, options, &[]).await
}

/// Runs one job as a test.
fn test(
    runtime: &Handle,
    harness: &OnceCell<Arc<Harness>>,
    job: Job,
) -> Result<Completion, Failed> {
    let result = runtime.block_on(async {
        let harness = harness.get_or_try_init(start_harness).await?;
        anyhow::Ok(harness.clone().run(job).await)
    });
    let result = result.map_err(|error| format!("{error:#}"))?;
    match result.judgement.verdict {
        Verdict::Pass | Verdict::Known => Ok(Completion::Completed),
        Verdict::Skipped => Ok(Completion::ignored_with(result.judgement.reason_text())),
        Verdict::Fail | Verdict::Inconclusive => Err(terminal::case(&result, false).into()),
    }
}
