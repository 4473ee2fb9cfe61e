//! `bisect`.

use anyhow::{Result, bail};
use clap::Args;

use super::args::{CommonArgs, PathArgs};
use super::exit::Exit;
use super::output::say;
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
    fn engine(&self) -> Option<EngineKind> {
        EngineKind::NAMES
            .iter()
            .find(|(name, _)| *name == self.of)
            .map(|(_, engine)| *engine)
    }
}

struct Runner<'a> {
    args: &'a BisectArgs,
    interrupts: Interrupts,
    has_left_objects: bool,
}

pub(super) async fn run(args: BisectArgs) -> Result<Exit> {
    let mut runner = Runner {
        args: &args,
        interrupts: Interrupts::new()?,
        has_left_objects: false,
    };
    let found = bisect(&mut runner).await;
    if runner.has_left_objects {
        found
            .inspect_err(|error| say(format!("error: {error:#}")))
            .ok();
        return Ok(Exit::ObjectsLeft);
    }
    found.map(|()| Exit::Passed)
}

async fn bisect(runner: &mut Runner<'_>) -> Result<()> {
    let (args, installation) = (runner.args, Installation::open().await?);
    let CommonArgs {
        against, output, ..
    } = &args.common;
    let has_file = [&output.junit, &output.markdown, &output.baseline]
        .iter()
        .any(|file| file.is_some());
    if args.good == args.bad || against.is_some() || has_file {
        let message = "bisect takes two different versions, and none of --against, --baseline, --junit and --markdown";
        bail!(Problem::new(message));
    }
    let options = runner.options(&args.bad)?;
    let mut selection = args.common.select.selection()?;
    selection
        .engines
        .extend(args.engine().filter(|_| selection.engines.is_empty()));
    let mut jobs = selection.jobs(&installation.load(&args.suites.paths)?, &options)?;
    jobs.retain(|job| {
        args.engine().map_or_else(
            || takes_candidate(job, &options, &args.of),
            |engine| job.engine == engine,
        )
    });
    let (good, bad) = (
        runner.at(&args.good, jobs.clone()).await?,
        runner.at(&args.bad, jobs.clone()).await?,
    );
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

    let (older, newer) = ((&args.good).min(&args.bad), (&args.good).max(&args.bad));
    let mut between = installation.toolchain.versions(&args.of.parse()?).await?;
    between.retain(|version| older < version && version < newer);
    let versions: Vec<_> = [older.clone()]
        .into_iter()
        .chain(between)
        .chain([newer.clone()])
        .collect();
    let Boundary {
        last,
        first,
        skipped,
    } = search(&versions, async |version| {
        let shows = match runner.at(version, vec![job.clone()]).await {
            Err(error) if error.is::<ToolError>() => None,
            cases => symptom.shows_in(&cases?[0]),
        };
        say(format!(
            "{version}: {}",
            shows.map_or("skipped", |shows| if shows { "bad" } else { "good" })
        ));
        Ok(shows.map(|shows| shows == (*newer == args.bad)))
    })
    .await?;
    let verb = if *newer == args.bad {
        "broken"
    } else {
        "fixed"
    };
    let of = &args.of;
    say(match skipped[..] {
        [] => format!("{verb} in {of} {first}; the release before it that could be had is {last}"),
        _ => {
            format!(
                "{verb} after {of} {last}, and no later than {first}; those between could not be judged"
            )
        }
    });
    Ok(())
}

impl Runner<'_> {
    fn options(&self, version: &Version) -> Result<Options> {
        let mut options = self.args.common.options()?;
        let source = Source::Version(version.clone());
        match self.args.engine() {
            Some(engine) => options.engines.insert(0, (engine, source)),
            None => drop(options.providers.insert(self.args.of.clone(), source)),
        }

        Ok(options)
    }

    async fn at(&mut self, version: &Version, jobs: Vec<Job>) -> Result<Vec<CaseResult>> {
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
        left.iter()
            .for_each(|object| say(format!("left in the account: {object}")));
        self.has_left_objects |= !left.is_empty();
        anyhow::ensure!(!harness.is_stopping(), "interrupted");
        let results = Results::new(cases);
        harness
            .shared
            .options
            .out
            .iter()
            .try_for_each(|out| save_run(&results, out))?;
        Ok(results.cases)
    }
}
