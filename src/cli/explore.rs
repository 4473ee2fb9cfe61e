//! `explore`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use itertools::Itertools;
use serde_json::{Map, Value};
use strum::VariantArray;

use super::args::CommonArgs;
use super::checkout::{change_since, choose_builds};
use super::ending::{compare, conclude, show};
use super::exit::Exit;
use super::output::{say, say_left};
use super::progress::Tracker;
use super::session::Interrupts;
use super::values::{provider, trial_kind, variable};
use crate::explore::{Change, Explorer, Search, TypeGlobs, is_one_program};
use crate::history::TrialKind;
use crate::model::{Partition, ProviderAddress, Source};
use crate::program::Subject;
use crate::report::{self, Layout, todo};
use crate::results::{BASELINE, Exploration, REPROS, Results, Since};
use crate::run::{Against, Harness, Installation, Job, Options, refuse_unused};
use crate::support::{OwnedFolder, Problem};
use crate::target;

const DEFAULT_OUT: &str = "stackquake-out";

#[derive(Args)]
pub(super) struct ExploreArgs {
    /// A Terraform program or a Pulumi project, a tree of them, or a provider's checkout
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Of many programs, only those whose names match this glob, as in 'iam/*_basic'
    #[arg(long, value_name = "GLOB")]
    programs: Vec<String>,
    /// Only the resource types that match this glob, each with the best programs that there are for it
    #[arg(long = "type", value_name = "GLOB")]
    types: Vec<String>,
    /// In a provider's checkout, only the types whose source or tests have changed since this git revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Print the trials and how long they will take, and run none
    #[arg(long, conflicts_with = "against")]
    list: bool,
    /// Only these kinds of trial: fault, drift, race, change, value, answer, import, upgrade
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = trial_kind)]
    trials: Vec<TrialKind>,
    /// The old provider that upgrade trials start with [default: that of --against]
    #[arg(long, value_name = "NAME=VERSION|PATH", value_parser = provider)]
    from: Option<(String, Source)>,
    /// Also try faults on an update to this program
    #[arg(long, value_name = "DIR")]
    update: Option<PathBuf>,
    /// Also try faults on an update that changes this variable
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    update_var: Vec<(String, Value)>,
    /// The region to run in [default: us-east-1]
    #[arg(long)]
    region: Option<String>,
    /// End within this long, as in 10m; the likeliest trials go first, and another run goes on from there. Runs on the --against build come on top
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    budget: Option<Duration>,
    /// Do not try each finding again with --isolated
    #[arg(long)]
    no_confirm: bool,
    /// Run every trial and every command of it, and keep the histories of the trials that pass
    #[arg(long)]
    full: bool,
    /// A YAML file whose `targets` describe other providers and their servers.
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,
    #[command(flatten)]
    common: CommonArgs,
}

/// All that must be ready before the first trial.
struct Prepared {
    harness: Arc<Harness>,
    /// The digest of stackquake's own binary.
    own_build: String,
    private_key: String,
}

impl ExploreArgs {
    /// The provider that upgrade trials start with.
    fn old_provider(&self) -> Option<&(String, Source)> {
        self.from.as_ref().or(self.common.against.as_ref())
    }

    /// The kinds of trial to run, in their usual order.
    fn trial_kinds(&self) -> Result<Vec<TrialKind>, Problem> {
        if self.old_provider().is_none() && self.trials.contains(&TrialKind::Upgrade) {
            let problem = Problem::new("upgrade trials need an old provider");
            return Err(problem.hint("give one, as in --from aws=5.100.0"));
        }
        let mut kinds = TrialKind::VARIANTS.to_vec();
        if !self.trials.is_empty() {
            kinds.retain(|kind| self.trials.contains(kind));
        }
        Ok(kinds)
    }

    /// Locks the `--out` folder, and refuses it if the exploration could overwrite a file of the user's.
    fn claim_out(&self) -> Result<Arc<OwnedFolder>> {
        let layout = if is_one_program(&self.folders) {
            Layout::OneProgram
        } else {
            Layout::ManyPrograms
        };
        let path = self.common.out.as_deref().unwrap_or(DEFAULT_OUT.as_ref());
        report::claim(path, layout)
    }

    /// The build of `--against`, with a folder under `out` for its runs.
    fn against(&self, out: &OwnedFolder) -> Result<Option<Arc<Against>>> {
        let Some((provider, source)) = self.common.against.clone() else {
            return Ok(None);
        };
        let out = report::claim(&out.path().join(BASELINE), Layout::Run)?;
        Ok(Some(Arc::new(Against {
            provider,
            source,
            out,
        })))
    }

    /// Ends a run whose change reaches no type, such as a change to the docs. That needs no build and no tool, but the
    /// reports are still written, since a later step of a workflow may expect them.
    fn end_with_no_change(
        &self,
        change: &Change,
        partition: Option<Partition>,
        started: Instant,
    ) -> Result<Exit> {
        let since = Since {
            revision: change.revision.clone(),
            ..Since::default()
        };
        if self.list {
            say(since.lines().join("\n"));
            return Ok(Exit::Passed);
        }
        let out = self.claim_out()?;
        let output = &self.common.output;
        output.remove_earlier(Some(&out))?;
        out.remove(REPROS)?;
        let exploration = Exploration {
            since: Some(since),
            ..Exploration::default()
        };
        let results = Results {
            partition,
            ..Results::explored(Vec::new(), exploration)
        };
        conclude(
            &results,
            Some(started.elapsed()),
            Some(&out),
            out.path(),
            output,
        )
    }

    /// In a run with no program, refuses an `--against` whose provider has no build under test. Nothing would be compared.
    fn refuse_lone_old_build(&self, options: &Options) -> Result<(), Problem> {
        let Some((name, _)) = &self.common.against else {
            return Ok(());
        };
        let address: ProviderAddress = name.parse()?;
        let is_same = |given: &String| {
            given
                .parse::<ProviderAddress>()
                .is_ok_and(|other| other.name == address.name)
        };
        if options.providers.keys().any(is_same) {
            return Ok(());
        }
        let problem = Problem::new(format!(
            "no program is selected, and no build of `{name}` is named to compare with"
        ));
        Err(problem.hint(format!(
            "check --type and --against, or give --provider {name}=VERSION"
        )))
    }

    /// Installs the builds of `--against` and `--from`, and refuses one that no job uses or that cannot be installed.
    /// This is checked before any trial, since every comparison with such a build would be undecided.
    async fn check_old_builds(
        &self,
        options: &Options,
        jobs: &[Job],
        installation: &Installation,
    ) -> Result<()> {
        for (name, source) in self.common.against.iter().chain(&self.from) {
            let mut old = options.clone();
            old.providers.insert(name.clone(), source.clone());
            refuse_unused(&old, jobs)?;
            let mut addresses = jobs.iter().flat_map(|job| job.program().providers().keys());
            if let Some(address) = addresses.find(|address| address.is_named(name)) {
                installation.toolchain.provider(address, source).await?;
            }
        }
        Ok(())
    }
}

/// Gathers the programs, explores them, and reports what was found.
pub(super) async fn run(args: ExploreArgs) -> Result<Exit> {
    let started = Instant::now();
    let mut options = args.common.options()?;
    let mut interrupts = Interrupts::new()?;
    let selection = args.common.select.selection()?;
    if selection.engines.len() > 1 {
        bail!(Problem::new("a program is explored under one engine").hint("make one run for each"));
    }
    let kinds = args.trial_kinds()?;
    let fetcher = Installation::fetcher();
    let targets = match &args.targets {
        Some(file) => target::file::open(file)?,
        None => target::file::BUILT_IN.clone(),
    };
    options.named_targets.clone_from(&targets);
    args.common.output.check()?;
    let change = match &args.since {
        Some(revision) => Some(change_since(revision, &args.folders)?),
        None => None,
    };
    if let Some(change) = change.as_ref().filter(|change| change.impact.is_empty()) {
        return args.end_with_no_change(change, selection.partition, started);
    }
    choose_builds(&args.folders, &mut options)?;
    let installation = interrupts
        .unless(Installation::sharing(fetcher.clone()))
        .await?;
    let out = args.claim_out()?;
    options.out = Some(out.clone());
    let search = Search {
        types: &TypeGlobs::new(&args.types),
        change: change.as_ref(),
        compares_schemas: args.common.against.is_some(),
        targets: &targets,
        api: &*installation.models,
        folders: &args.folders,
        globs: &args.programs,
        partition: selection.partition,
        engine: selection.engines.first().copied(),
        fetcher: &*fetcher,
        out: &out,
    };
    let programs = search.gather()?;
    let is_narrowed = search.is_narrowed();
    if !programs.is_single && (args.update.is_some() || !args.update_var.is_empty()) {
        bail!(Problem::new("an update is of one program").hint("name that program's own folder"));
    }
    let engine = programs.subjects().next().map(|subject| subject.engine);
    let update = match &args.update {
        Some(folder) => Some(Subject::open(folder, engine, &*fetcher, &targets)?),
        None => None,
    };
    let against = args.against(&out)?;

    let prepare = async {
        let subjects = programs.subjects().chain(&update);
        let jobs: Vec<_> = subjects
            .map(|subject| Job::applying(subject, Map::new()))
            .try_collect()?;
        // One of many programs may lack a provider, and the rest still run.
        let needed = if programs.is_single { &jobs[..] } else { &[] };
        if jobs.is_empty() && is_narrowed {
            args.refuse_lone_old_build(&options)?;
        } else {
            refuse_unused(&options, &jobs)?;
            args.check_old_builds(&options, &jobs, &installation)
                .await?;
        }
        let own_build = installation
            .toolchain
            .digest_of(&std::env::current_exe()?)
            .await?;
        let private_key = installation.toolchain.private_key();
        let harness = Harness::start(installation, options.clone(), needed).await?;
        for job in &jobs {
            harness.check_servers(job).await?;
        }
        anyhow::Ok(Prepared {
            harness,
            own_build,
            private_key,
        })
    };
    let Prepared {
        harness,
        own_build,
        private_key,
    } = interrupts.unless(prepare).await?;

    let deadline = args.budget.and_then(|budget| started.checked_add(budget));
    let tracker = Tracker::new(&options, deadline, !programs.is_single);
    let tell = |event| tracker.show(event);
    let explorer = Explorer {
        programs: &programs,
        region: args.region.as_deref(),
        update: update.as_ref(),
        update_vars: args.update_var.iter().cloned().collect(),
        selection: &selection,
        kinds: &kinds,
        targets: &targets,
        from: args
            .old_provider()
            .and_then(|(name, source)| Some((name.clone(), source.written()?))),
        against: against.clone(),
        own_build,
        private_key,
        started,
        deadline,
        confirms: !args.no_confirm,
        is_full: args.full,
        out: &out,
        show: &tell,
    };
    if args.list {
        // A listing leaves the reports of an earlier run as they are.
        let (listed, left) = interrupts.around(&harness, explorer.list(&harness)).await;
        tracker.finish();
        say_left(&left);
        let (names, results) = listed?;
        let results = Results { left, ..results };
        for name in &names {
            say(name);
        }
        show(&results);
        for line in results
            .explore
            .iter()
            .flat_map(|explored| &explored.since)
            .flat_map(Since::lines)
        {
            say(line);
        }
        say(todo::untried_in_plan(&results));
        return Ok(Exit::of_listing(&results, names.len()));
    }

    args.common.output.remove_earlier(Some(&out))?;
    let (explored, left) = interrupts.around(&harness, explorer.run(&harness)).await;
    tracker.finish();
    if explored.is_err() {
        say_left(&left);
    }
    let (results, old) = explored?;
    let mut results = Results {
        partition: programs.partition,
        left,
        ..results
    };
    if let Some(against) = against
        && let Some((name, _)) = args.common.baseline(&options)
    {
        compare(
            &mut results,
            &name,
            Ok(Results::new(old)),
            Some(&against.out),
        );
    }
    args.common.output.apply_baseline(&mut results);
    show(&results);
    conclude(
        &results,
        Some(started.elapsed()),
        Some(&out),
        out.path(),
        &args.common.output,
    )
}
