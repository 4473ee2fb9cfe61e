//! Rehearses a case's programs with no fault before it runs, so that their types can be learnt.
//!
//! A rehearsal *teaches* a catalog entry for each type whose calls it could work out. To *play* a job is to run it. The
//! *venue* is the run on the local sandbox in which rehearsals are played. A *configuration* is a stack's program
//! together with its variables.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::job::{Job, Mode};
use super::options::Options;
use super::shared::Shared;
use super::tools::JobTools;
use super::trace::Trace;
use crate::catalog::{self, Ties};
use crate::check::Verdict;
use crate::history::Expect;
use crate::learn::Cache;
use crate::model::provider_of;
use crate::program::Program;
use crate::results::CaseResult;
use crate::suite::{EngineStep, Expectations, Step, StepKind};
use crate::support::Place;
use crate::target;

/// An announcement names this many types at most, and otherwise only counts them.
const MOST_NAMED: usize = 4;

/// Runs a job on the local sandbox.
pub(super) type Play<'a> = &'a (dyn Fn(Job) -> BoxFuture<'static, (CaseResult, Trace)> + Sync);

/// The rehearsals of a run, each of which is played once.
#[derive(Default)]
pub(super) struct Rehearsals(Mutex<HashMap<String, Arc<OnceCell<Learnt>>>>);

/// Where rehearsals are played, and how each is announced.
pub(super) struct Venue<'a> {
    /// The run on the local sandbox.
    pub local: &'a Shared,
    pub play: Play<'a>,
    pub announce: &'a (dyn Fn(&str) + Sync),
}

#[derive(Clone, Serialize, Deserialize)]
struct Learnt {
    /// A catalog entry for each type that the rehearsal made a resource of. It is null if none could be worked out.
    entries: Map<String, Value>,
    ties: Ties,
    has_passed: bool,
}

impl Rehearsals {
    /// Rehearses the job's programs to learn their ties and the resource types that its catalog lacks, and gives the
    /// job a catalog that includes them. Does nothing if learning is off, or if the job is skipped, has a provisioner
    /// or has been given a catalog already.
    pub async fn teach(&self, job: &mut Job, options: &Options, venue: &Venue<'_>) {
        if options.no_learning
            || job.mode.catalog.is_some()
            || has_provisioner(job)
            || job.skip_reason(options).is_some()
        {
            return;
        }
        let mut entries = Map::new();
        let mut ties = Ties::new();
        let unknown = unknown_types(job, job.program(), &entries);
        if !unknown.is_empty() {
            // Cases that share a program seldom differ in its types, so the first of them rehearses for all.
            let key = format!(
                "{:p} {} {}",
                Arc::as_ptr(job.program()),
                job.engine,
                job.suite.name
            );
            let cell = self.cell(key);
            let learnt = cell
                .get_or_init(|| self.learn(of(job), &unknown, venue))
                .await;
            entries.clone_from(&learnt.entries);
            ties.clone_from(&learnt.ties);
            job.mode.failed_rehearsal = !learnt.has_passed;
        }
        // A type can also come with other variables, or with a later step's program.
        for (rehearsal, program) in by_configuration(job) {
            let unknown = unknown_types(job, &program, &entries);
            if !unknown.is_empty() {
                let learnt = self.learn(rehearsal, &unknown, venue).await;
                for (name, entry) in learnt.entries {
                    if unknown.contains(&name) {
                        entries.insert(name, entry);
                    }
                }
                for (name, reads) in learnt.ties {
                    ties.entry(name).or_insert(reads);
                }
            }
        }
        let mut catalog = job.catalog().with_ties(&ties);
        for (name, entry) in entries.iter().filter(|(_, entry)| !entry.is_null()) {
            // An entry that cannot be read leaves its type unchecked.
            let _ = catalog::restore(&mut catalog, name, entry);
        }
        job.mode.catalog = Some(catalog);
    }

    /// The shared cell for the result of the rehearsal with this key. The first job to ask runs that rehearsal.
    fn cell(&self, key: String) -> Arc<OnceCell<Learnt>> {
        self.0.lock().entry(key).or_default().clone()
    }

    /// Learns from a rehearsal. Jobs whose rehearsals have the same inputs wait for one of them to be played.
    async fn learn(&self, rehearsal: Job, unknown: &[String], venue: &Venue<'_>) -> Learnt {
        // "checks" keeps these entries apart from those that a dry run caches. With no cache, nothing is shared.
        let Some(cache) = cache(&rehearsal, venue.local, "checks").await else {
            return venue.rehearse(rehearsal, unknown).await;
        };
        let cell = self.cell(format!("{cache:?}"));
        let learnt = cell.get_or_init(|| venue.recall_or_rehearse(rehearsal, unknown, &cache));
        learnt.await.clone()
    }
}

impl Venue<'_> {
    /// Takes what an earlier run has cached. Otherwise plays the rehearsal, and caches what it teaches if it passes.
    async fn recall_or_rehearse(
        &self,
        rehearsal: Job,
        unknown: &[String],
        cache: &Cache,
    ) -> Learnt {
        if let Some(learnt) = cache.load() {
            return learnt;
        }
        let learnt = self.rehearse(rehearsal, unknown).await;
        // The next run's sandbox will not know this run's statuses, and must be able to learn them from the rehearsal.
        if learnt.has_passed && !self.local.backend.has_learnt_statuses() {
            cache.save(&learnt);
        }
        learnt
    }

    /// Announces and runs a rehearsal, and returns the catalog entries learnt from it. A type for which nothing could
    /// be learnt gets a null entry, so that the job does not rehearse it again.
    async fn rehearse(&self, rehearsal: Job, unknown: &[String]) -> Learnt {
        // Nearly every case is rehearsed for its ties, and nearly every test of a checkout for its types. Announcing
        // those would bury the results.
        let catalog = rehearsal.catalog();
        let mut lacking = unknown.to_vec();
        lacking.retain(|name| !catalog.covers(name));
        if !lacking.is_empty() && !rehearsal.suite.is_of_checkout() {
            (self.announce)(&announcement(&rehearsal, &lacking));
        }
        let (result, trace) = (self.play)(rehearsal).await;
        let mut entries = Map::new();
        for resource in &trace.resources {
            if resource.managed {
                entries.insert(resource.type_name.clone(), Value::Null);
            }
        }
        entries.extend(trace.learned);
        Learnt {
            entries,
            ties: trace.ties,
            has_passed: result.judgement.verdict == Verdict::Pass,
        }
    }
}

/// Lists the program's resource types that are worth a rehearsal: those of AWS or of a target's provider that are not
/// in `met`, the entries of earlier rehearsals. Cloud Control's generic resource is left out, since its one type stands
/// for objects of every kind. A program that needs trust may act outside its case, so it is not run a second time for
/// the ties of a type that the catalog has.
fn unknown_types(job: &Job, program: &Program, met: &Map<String, Value>) -> Vec<String> {
    let catalog = job.catalog();
    let mut unknown = Vec::new();
    for name in &program.resource_types {
        let has_target = program
            .targets
            .iter()
            .any(|target| target.provider.name == provider_of(name) && target.server.is_proxied());
        let can_be_learnt =
            (name.starts_with("aws_") || has_target) && !name.contains("cloudcontrolapi");
        let is_worth_it = !catalog.covers(name) || program.needs_trust.is_none();
        if can_be_learnt && is_worth_it && !met.contains_key(name) {
            unknown.push(name.clone());
        }
    }
    unknown
}

/// Builds a rehearsal for each step that opens a stack or changes its program or variables, paired with that step's
/// program. Each rehearsal applies the earlier configurations first, since a later one may refer to their objects.
fn by_configuration(job: &Job) -> Vec<(Job, Arc<Program>)> {
    let mut rehearsals = Vec::new();
    let mut programs: HashMap<&str, &Arc<Program>> = HashMap::new();
    let mut earlier: Vec<&EngineStep> = Vec::new();
    for step in job.case.engine_steps() {
        let update = step
            .program
            .as_ref()
            .and_then(|programs| programs.of(job.engine));
        let current = programs.get(step.stack.as_str()).copied();
        if current.is_some() && update.is_none() && step.vars.is_empty() {
            continue;
        }
        let program = update.or(current).unwrap_or(job.program());
        programs.insert(&step.stack, program);
        let mut case = job.case.rehearsal();
        // The case's usual rehearsal already applies the first step, unless that step gives a program of its own.
        let is_plain_start = earlier.is_empty() && update.is_none();
        if !is_plain_start {
            // The suite may mean an earlier configuration to be refused.
            let may_fail = || Expectations(vec![(None, Expect::Any, Place::default())]);
            case.steps = earlier
                .iter()
                .map(|step| applying(step, may_fail()))
                .collect();
            case.steps.push(applying(step, Expectations::default()));
        }
        let rehearsal = Job {
            case: case.into(),
            ..of(job)
        };
        rehearsals.push((rehearsal, program.clone()));
        earlier.push(step);
    }
    rehearsals
}

/// A fault-free apply of what a step configures.
fn applying(step: &EngineStep, expect: Expectations) -> Step {
    let apply = EngineStep {
        stack: step.stack.clone(),
        vars: step.vars.clone(),
        program: step.program.clone(),
        providers: step.providers.clone(),
        expect,
        ..EngineStep::default()
    };
    Step {
        place: None,
        kind: StepKind::Engine(apply.into()),
    }
}

/// Whether any of the job's programs contains the word `provisioner`. Such a job is never rehearsed, since a
/// provisioner may do something that must not be done twice.
pub(super) fn has_provisioner(job: &Job) -> bool {
    job.case
        .programs()
        .any(|program| program.has_word("provisioner"))
}

fn announcement(job: &Job, unknown: &[String]) -> String {
    let types = if unknown.len() > MOST_NAMED {
        format!("up to {} types", unknown.len())
    } else {
        unknown.join(", ")
    };
    format!(
        "rehearsing {}::{} to learn {types}",
        job.suite.name, job.case.name
    )
}

/// The rehearsal of a job: its program with no fault, which learns types and leaves nothing under `--out`.
pub(super) fn of(job: &Job) -> Job {
    Job {
        case: job.case.rehearsal().into(),
        mode: Mode {
            is_private: true,
            learns: true,
            against: job.mode.against.clone(),
            ..Mode::default()
        },
        ..job.clone()
    }
}

/// The cache for what this rehearsal teaches about `subject`. Its key covers all that could change what is learnt.
/// Returns `None` if the rehearsal's tools cannot be installed.
pub(super) async fn cache(rehearsal: &Job, run: &Shared, subject: &str) -> Option<Cache> {
    let tools = JobTools::install(rehearsal, &run.options, &run.toolchain)
        .await
        .ok()?;
    let case = &rehearsal.case;
    let programs: Vec<_> = case.programs().map(|program| program.digest()).collect();
    let vars_of_steps = case
        .engine_steps()
        .map(|step| (&step.stack, &step.vars))
        .collect_vec();
    // These tuples are only printed, to make the key.
    let vars = (&case.vars, vars_of_steps, &run.options.vars);
    let inputs = (
        tools.digest(rehearsal),
        programs,
        vars,
        &case.region,
        &rehearsal.suite.own_types,
        target::file::written(&case.targets()),
        run.options.cloud.name(),
        subject,
    );
    Some(Cache::new(run.toolchain.root(), &format!("{inputs:?}")))
}
