//! `bisect`.

use anyhow::Result;
use clap::Args;

use super::args::{CommonArgs, PathArgs};
use super::exit::Exit;
use super::output::{say, say_left};
use super::session::{Interrupts, run_all};
use crate::explore::bisect::{Boundary, Symptom, search};
use crate::model::{EngineKind, Source, Version};
use crate::report::{self, Layout, save_run};
use crate::results::{CaseResult, Results};
use crate::run::{Harness, Installation, Job, Options, takes_candidate};
use crate::support::Problem;
use crate::toolchain::ToolError;

#[derive(Args)]
pub(super) struct BisectArgs {
    #[command(flatten)]
    suites: PathArgs,
    /// A version without the finding; it may be the older or the newer
    #[arg(long, value_name = "VERSION")]
    good: Version,
    /// A version with it
    #[arg(long, value_name = "VERSION")]
    bad: Version,
    /// The provider or the engine whose versions these are
    #[arg(long, value_name = "NAME", default_value = "aws")]
    of: String,
    #[command(flatten)]
    common: CommonArgs,
}

impl BisectArgs {
    /// The engine that `--of` names, or `None` if it names a provider.
    fn engine(&self) -> Option<EngineKind> {
        EngineKind::NAMES
            .iter()
            .find(|(name, _)| *name == self.of)
            .map(|(_, engine)| *engine)
    }

    /// Refuses equal `--good` and `--bad` versions, and the shared flags that `bisect` does not support.
    fn refuse_misuse(&self) -> Result<(), Problem> {
        let CommonArgs {
            against, output, ..
        } = &self.common;
        let has_file =
            output.junit.is_some() || output.markdown.is_some() || output.baseline.is_some();
        if self.good == self.bad || against.is_some() || has_file {
            let message = "bisect takes two different versions, and none of --against, --baseline, --junit and --markdown";
            return Err(Problem::new(message));
        }
        Ok(())
    }
}

/// Runs jobs with one version after another.
struct Runner<'a> {
    args: &'a BisectArgs,
    interrupts: Interrupts,
    has_left_objects: bool,
}

/// Runs `bisect`. Objects left in a real account decide the exit code, even if the search failed.
pub(super) async fn run(args: BisectArgs) -> Result<Exit> {
    let mut runner = Runner {
        args: &args,
        interrupts: Interrupts::new()?,
        has_left_objects: false,
    };
    let found = bisect(&mut runner).await;
    if runner.has_left_objects {
        if let Err(error) = found {
            say(format!("error: {error:#}"));
        }
        return Ok(Exit::ObjectsLeft);
    }
    found.map(|()| Exit::Passed)
}

/// Picks a finding that only the bad version has, and searches the releases between the two versions for the one that
/// introduced or fixed it. Prints the result.
async fn bisect(runner: &mut Runner<'_>) -> Result<()> {
    let args = runner.args;
    let installation = Installation::open().await?;
    args.refuse_misuse()?;
    let mut jobs = runner.select_jobs(&installation)?;
    let good = runner.run_at(&args.good, jobs.clone()).await?;
    let bad = runner.run_at(&args.bad, jobs.clone()).await?;
    let symptom = Symptom::between(&good, &bad)?;
    let job = jobs.swap_remove(symptom.case);
    say(format!(
        "looking in {} for {}: {}",
        job.id(),
        symptom.finding.kind,
        symptom.finding.message
    ));
    if symptom.others > 0 {
        say(format!(
            "the two versions differ in {} more; --filter chooses another case",
            symptom.others
        ));
    }

    let newer_is_bad = args.bad > args.good;
    let versions = versions_to_search(args, &installation).await?;
    let Boundary {
        last,
        first,
        skipped,
    } = search(&versions, async |version| {
        let is_bad = match runner.run_at(version, vec![job.clone()]).await {
            Ok(cases) => symptom.shows_in(&cases[0]),
            // A release that cannot be installed is skipped.
            Err(error) if error.is::<ToolError>() => None,
            Err(error) => return Err(error),
        };
        let word = match is_bad {
            Some(true) => "bad",
            Some(false) => "good",
            None => "skipped",
        };
        say(format!("{version}: {word}"));
        let is_like_newer = is_bad.map(|is_bad| is_bad == newer_is_bad);
        Ok(is_like_newer)
    })
    .await?;

    let verb = if newer_is_bad { "broken" } else { "fixed" };
    let of = &args.of;
    if skipped.is_empty() {
        say(format!(
            "{verb} in {of} {first}; the release before it that could be had is {last}"
        ));
    } else {
        say(format!(
            "{verb} after {of} {last}, and no later than {first}; those between could not be judged"
        ));
    }
    Ok(())
}

/// The good and the bad version, and every release between them, oldest first.
async fn versions_to_search(
    args: &BisectArgs,
    installation: &Installation,
) -> Result<Vec<Version>> {
    let older = std::cmp::min(&args.good, &args.bad);
    let newer = std::cmp::max(&args.good, &args.bad);
    let mut versions = vec![older.clone()];
    for release in installation.toolchain.versions(&args.of.parse()?).await? {
        if *older < release && release < *newer {
            versions.push(release);
        }
    }
    versions.push(newer.clone());
    Ok(versions)
}

impl Runner<'_> {
    /// The selected jobs that use the provider or the engine whose versions are searched.
    fn select_jobs(&self, installation: &Installation) -> Result<Vec<Job>> {
        let args = self.args;
        let options = self.options(&args.bad)?;
        let mut selection = args.common.select.selection()?;
        if let Some(engine) = args.engine()
            && selection.engines.is_empty()
        {
            selection.engines.push(engine);
        }
        let mut jobs = selection.jobs(
            &installation.load(&args.suites.paths, &selection, &options)?,
            &options,
        )?;
        match args.engine() {
            Some(engine) => jobs.retain(|job| job.engine == engine),
            None => jobs.retain(|job| takes_candidate(job, &options, &args.of)),
        }
        Ok(jobs)
    }

    /// The options of the command line, with this version of the provider or the engine.
    fn options(&self, version: &Version) -> Result<Options> {
        let mut options = self.args.common.options()?;
        let source = Source::Version(version.clone());
        match self.args.engine() {
            Some(engine) => options.engines.insert(0, (engine, source)),
            None => {
                options.providers.insert(self.args.of.clone(), source);
            }
        }

        Ok(options)
    }

    /// Runs the jobs with one version. With `--out`, the run is saved in a folder named after that version.
    async fn run_at(&mut self, version: &Version, jobs: Vec<Job>) -> Result<Vec<CaseResult>> {
        let mut options = self.options(version)?;
        if let Some(out) = &self.args.common.out {
            let out = report::claim(&out.join(version.to_string()), Layout::Run)?;
            report::remove_reports(&out)?;
            options.out = Some(out);
        }
        let start = async { Harness::start(Installation::open().await?, options, &jobs).await };
        let harness = self.interrupts.unless(start).await?;
        let (cases, left) = self
            .interrupts
            .around(&harness, run_all(&harness, jobs, false))
            .await;
        say_left(&left);
        self.has_left_objects |= !left.is_empty();
        anyhow::ensure!(!harness.is_stopping(), "interrupted");
        let results = Results::new(cases);
        if let Some(out) = &harness.shared.options.out {
            save_run(&results, out)?;
        }
        Ok(results.cases)
    }
}
