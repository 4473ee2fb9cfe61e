//! Plans one program's trials from what its fault-free runs, and those of its parts, show.
//!
//! A *focus* is a resource that gets trials: the first instance of each block that makes a call. `whole` has the two
//! fault-free runs of the whole program, or of the rest of it if some resources cannot run. `runs.0` is the *trace* of
//! the first, which is its calls, resources and arguments. `learnt` has the catalog entries that those runs worked out.
//! A *watchdog* is a limit in real time on a command that runs in virtual time.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::digest::digest_of;
use super::fault_free::{Extent, Rehearsal, why_unusable};
use super::lifecycle::{self, Focus};
use super::part::{drifts_under, focuses};
use super::plan::{Control, Part, PlannedTrial};
use super::planner::Planner;
use super::saved_plan::{self, Plan};
use super::scope::Scope;
use super::secrecy::Secrecy;
use super::steps::limited_to;
use super::values::FaultFreeRuns;
use crate::catalog::Ties;
use crate::check::{Finding, Verdict, type_at};
use crate::model::{Resource, block_of, provider_of};
use crate::results::{CaseResult, Why};
use crate::run::{Job, Trace, refuse_missing};
use crate::suite::DEFAULT_TIMEOUT;

/// The least real time that a trial's command gets. It is longer than a provider's own waits for propagation.
const LEAST_REAL_TIME: Duration = Duration::from_secs(150);
/// The least real time that a command gets on a server on loopback, which has no delays of its own to wait out.
const LEAST_TIME_ON_SERVER: Duration = Duration::from_secs(45);
/// A trial's real time as a multiple of a fault-free run's later commands. A trial runs more commands, and some of them
/// start a provider.
const TRIAL_TIME_FACTOR: f64 = 2.0;

pub(super) struct PlannedProgram {
    /// The fault-free runs of the whole program, and then those of its rest if some resources cannot run.
    pub cases: Vec<CaseResult>,
    pub plan: Plan,
    pub status: PlanStatus,
}

#[derive(Clone, Copy)]
pub(super) enum PlanStatus {
    Complete,
    /// The program does not run cleanly with no fault, so the plan has no trials.
    Unusable(Why),
    /// The budget ran out first, so the plan has no trials.
    OverBudget,
}

#[derive(Default)]
struct Trials {
    planned: Vec<PlannedTrial>,
    /// What gets no trial, each as `name: reason`.
    left_out: Vec<String>,
}

impl Trials {
    /// Adds the trials of one resource, and the lines that say what they leave out.
    fn add(&mut self, resource: &Resource, planned: Vec<PlannedTrial>, left_out: Vec<String>) {
        self.planned.extend(planned);
        for line in left_out {
            self.left_out.push(format!("{}: {line}", resource.address));
        }
    }
}

impl Scope<'_> {
    /// Runs the program with no fault and plans its trials, unless an earlier run has saved a plan that still holds.
    /// The plan has no trials if the budget ends first, or if no part of the program runs cleanly. Fails if the program
    /// lacks a variable, a tool or the user's trust.
    pub async fn plan_program(&self) -> Result<PlannedProgram> {
        // These jobs run the whole program, with no learnt types yet.
        let jobs = self.fault_free_jobs(Extent::WHOLE, &Map::new())?;
        refuse_missing(&self.harness.shared.options, &jobs[0])?;
        self.harness.admit(&jobs[0]).await?;
        if let Some(recalled) = self.recall_program(&jobs).await? {
            return Ok(recalled);
        }

        let plan_file = self.file_in_out(saved_plan::FILE);
        self.explorer.out.remove(&plan_file)?;
        let planned = self.plan_afresh(jobs).await?;
        // The plan contains the update's variables, so it is not saved if one of them is sensitive.
        let mut update_vars = self.explorer.update_vars.keys();
        let holds_secret = update_vars.any(|name| self.is_sensitive(name));
        let is_cut_short =
            self.harness.is_stopping() || matches!(planned.status, PlanStatus::OverBudget);
        if !is_cut_short && !holds_secret {
            planned.plan.save(self.explorer.out, &plan_file)?;
        }
        Ok(planned)
    }

    /// The plan and the fault-free runs that an earlier run has saved, if they all still hold. `jobs` are those of the
    /// whole program.
    async fn recall_program(&self, jobs: &[Job]) -> Result<Option<PlannedProgram>> {
        let Some(plan) = Plan::load(&self.file(saved_plan::FILE), &self.plan_digest()) else {
            return Ok(None);
        };
        let mut jobs = jobs.to_vec();
        if !plan.only.is_empty() {
            jobs.extend(self.fault_free_jobs(Extent::Only(&plan.only), &Map::new())?);
        }
        let Some(mut cases) = self.recall_all(&jobs).await else {
            return Ok(None);
        };
        self.harness.locate_bugs(&jobs[0], &mut cases[0]).await;
        let status = match plan.obstacle {
            Some(why) if plan.trials.is_empty() => PlanStatus::Unusable(why),
            _ => PlanStatus::Complete,
        };
        Ok(Some(PlannedProgram {
            cases,
            plan,
            status,
        }))
    }

    /// Runs the `jobs` of the whole program, and those of its rest and its parts, and plans the trials.
    async fn plan_afresh(&self, jobs: Vec<Job>) -> Result<PlannedProgram> {
        let mut whole = self.rehearse(jobs, Vec::new()).await;
        self.harness
            .locate_bugs(&whole.job, &mut whole.cases[0])
            .await;
        if whole.cases.iter().any(is_skipped) {
            return Ok(self.without_trials(whole, None, PlanStatus::OverBudget));
        }
        let obstacle = why_unusable(&whole.cases, &whole.traces);
        let rest = match obstacle {
            None => None,
            Some(why) if may_spare_some(why) => self.rehearse_rest(&whole).await?,
            Some(why) => return Ok(self.without_trials(whole, None, PlanStatus::Unusable(why))),
        };
        let Some(mut plan) = self.plan(rest.as_ref().unwrap_or(&whole)).await? else {
            return Ok(self.without_trials(whole, rest, PlanStatus::OverBudget));
        };
        if let Some(why) = obstacle {
            if plan.trials.is_empty() {
                return Ok(self.without_trials(whole, rest, PlanStatus::Unusable(why)));
            }
            plan.obstacle = Some(why);
            self.add_left_out(&mut plan, &whole, why);
            // A resource that is left out may have had a secret, and its source is still in the program.
            plan.secrecy.include(self.secrecy(&whole.traces[0]));
        }
        let mut cases = whole.cases;
        cases.extend(rest.into_iter().flat_map(|rest| rest.cases));
        Ok(PlannedProgram {
            cases,
            plan,
            status: PlanStatus::Complete,
        })
    }

    /// Whether an earlier run may have planned the program's trials, so that planning costs next to nothing.
    pub fn has_saved_plan(&self) -> bool {
        self.file(saved_plan::FILE).is_file()
    }

    /// A program that gets no trials, with those of its own and its rest's fault-free runs that were not skipped.
    fn without_trials(
        &self,
        whole: Rehearsal,
        rest: Option<Rehearsal>,
        status: PlanStatus,
    ) -> PlannedProgram {
        let Rehearsal {
            mut cases, traces, ..
        } = whole;
        // Only a run that was not skipped can have seen the program's secrets.
        let first_ended = cases.iter().position(|case| !is_skipped(case));
        let obstacle = match status {
            PlanStatus::Unusable(why) => Some(why),
            PlanStatus::Complete | PlanStatus::OverBudget => None,
        };
        let mut plan = Plan {
            digest: self.plan_digest(),
            obstacle,
            timeout: DEFAULT_TIMEOUT,
            secrecy: self.secrecy(&traces[first_ended.unwrap_or_default()]),
            ..Plan::default()
        };
        if let Some(rest) = rest {
            if let Some(ended) = rest.cases.iter().position(|case| !is_skipped(case)) {
                plan.secrecy.include(self.secrecy(&rest.traces[ended]));
            }
            plan.only = rest.only;
            cases.extend(rest.cases);
        }
        cases.retain(|case| !is_skipped(case));
        PlannedProgram {
            cases,
            plan,
            status,
        }
    }

    /// Plans each resource's trials on its own part of the program if it has one. The other resources get their trials on
    /// the whole, or are left out if the whole does not run cleanly. Returns `None` if the budget ran out first.
    async fn plan(&self, whole: &Rehearsal) -> Result<Option<Plan>> {
        if whole.cases.iter().any(is_skipped) {
            return Ok(None);
        }
        let runs = whole.runs();
        let mut learnt = learnt_by_both(runs);
        let mut focuses = focuses(runs.0);
        let is_chosen = |type_name: &str| self.explorer.programs.is_for(self.found, type_name);
        focuses.retain(|focus| is_chosen(&focus.type_name));
        let on_parts = focuses.iter().enumerate().map(|(index, focus)| {
            // A program gets one race trial, on the part of the resource with the fewest dependencies.
            let has_race = index == 0;
            self.trials_on_part(whole, focus, has_race, &learnt)
        });
        let on_parts = try_join_all(on_parts).await?;
        let mut trials = Trials::default();
        let mut without_part = HashSet::new();
        for (focus, on_part) in focuses.iter().zip(on_parts) {
            if let Some(own) = on_part {
                trials.add(focus, own.planned, own.left_out);
            } else {
                without_part.insert(&focus.address);
            }
        }

        let mut resources = resources(runs.0, &focuses);
        // A resource of a type that was not chosen is there only because a chosen one needs it.
        resources.retain(|(address, _)| is_chosen(&type_at(address)));
        if let Some(obstacle) = why_unusable(&whole.cases, &whole.traces) {
            // The other instances of a block are left out with the first, which was to stand for them.
            let blocks: HashSet<_> = without_part.iter().map(|focus| block_of(focus)).collect();
            for (address, why) in &mut resources {
                if blocks.contains(&block_of(address)) {
                    *why = Some(obstacle);
                }
            }
        } else {
            let mut on_whole = self.trials_on_whole(whole, &focuses, &without_part).await;
            let controls = self.controls(whole, &on_whole, &mut learnt).await?;
            set_control(&mut on_whole.planned, &controls, runs);
            trials.planned.extend(on_whole.planned);
            trials.left_out.extend(on_whole.left_out);

            let (mut updates, left_out) = self.update_trials();
            set_control(&mut updates, &controls, runs);
            trials.planned.extend(updates);
            trials.left_out.extend(left_out);
        }

        let deadline = self.explorer.deadline;
        if deadline.is_some_and(|end| end < Instant::now()) {
            return Ok(None);
        }
        Ok(Some(Plan {
            resources,
            arguments: self.arguments_of_types(whole, &focuses).await,
            ..self.finish_plan(whole, trials, learnt)
        }))
    }

    /// The paths of the arguments of each resource's type. A type whose provider cannot be asked is left out.
    async fn arguments_of_types(
        &self,
        whole: &Rehearsal,
        resources: &[&Resource],
    ) -> BTreeMap<String, BTreeSet<String>> {
        let mut arguments = BTreeMap::new();
        for type_name in resources
            .iter()
            .map(|resource| &resource.type_name)
            .unique()
        {
            if let Ok(validator) = self.harness.validator(&whole.job, type_name).await {
                arguments.insert(
                    type_name.clone(),
                    validator.schema.argument_paths().into_iter().collect(),
                );
            }
        }
        arguments
    }

    /// The fault-free runs that the trials `on_whole` are compared with.
    ///
    /// The trials will check the learnt types, so their control must check them too. If that makes the control
    /// inconclusive, the types are dropped from `learnt` and stay unchecked.
    async fn controls(
        &self,
        whole: &Rehearsal,
        on_whole: &Trials,
        learnt: &mut Map<String, Value>,
    ) -> Result<Vec<CaseResult>> {
        let mut controls = whole.cases.clone();
        if !on_whole.planned.is_empty() && !learnt.is_empty() {
            let mut jobs = self.fault_free_jobs(Extent::Only(&whole.only), learnt)?;
            let control = self.harness.clone().run(jobs.remove(0)).await;
            if control.is_conclusive() {
                controls.push(control);
            } else {
                learnt.clear();
            }
        }
        Ok(controls)
    }

    /// Gives each trial its full name and its digest, and adds what all the trials share. That includes the limits on a
    /// command's time, which grow with the time that the fault-free run took.
    fn finish_plan(
        &self,
        whole: &Rehearsal,
        mut trials: Trials,
        learnt: Map<String, Value>,
    ) -> Plan {
        let inputs = self.inputs_digest();
        for planned in &mut trials.planned {
            let keys = limited_to(&whole.only, planned.keys());
            let part = planned.part.as_ref().map(|part| &part.text);
            planned.digest = digest_of(&format!("{inputs} {keys} {learnt:?} {part:?}"));
            planned.name = self.named(&planned.name);
        }
        for line in &mut trials.left_out {
            *line = self.named(line);
        }

        let trace = whole.runs().0;
        let least_real_time = if whole.job.case.is_only_on_servers() {
            LEAST_TIME_ON_SERVER
        } else {
            LEAST_REAL_TIME
        };
        let mut watchdog = None;
        let least_timeout = if self.is_real_time() {
            least_real_time
        } else {
            watchdog = Some(time_limit(least_real_time, whole.cases[0].seconds));
            DEFAULT_TIMEOUT
        };
        Plan {
            digest: self.plan_digest(),
            learnt,
            ties: tied_by_both(whole.runs()),
            arguments: BTreeMap::new(),
            trials: trials.planned,
            left_out: trials.left_out,
            resources: Vec::new(),
            obstacle: None,
            only: whole.only.clone(),
            calls: trace.calls.len(),
            timeout: time_limit(least_timeout, trace.longest),
            watchdog,
            secrecy: self.secrecy(trace),
        }
    }

    /// The trials that run the whole program: all trials of the resources in `without_part`, and every fault during the
    /// update. `focuses` are the resources that get trials.
    async fn trials_on_whole(
        &self,
        whole: &Rehearsal,
        focuses: &[&Resource],
        without_part: &HashSet<&String>,
    ) -> Trials {
        let planner = Planner::plan(whole.runs(), self.update_step(), self.is_real_time());
        let focus_at = |address: &String| focuses.iter().find(|focus| focus.address == *address);
        let mut trials = Trials::default();

        for planned in &planner.planned {
            let runs_whole = match &planned.resource {
                Some(address) if without_part.contains(address) => true,
                Some(address) => {
                    planned.scenario.is_fault_in_update() && focus_at(address).is_some()
                }
                // The race goes with the first focus.
                None => focuses
                    .first()
                    .is_none_or(|first| without_part.contains(&first.address)),
            };
            if runs_whole {
                trials.planned.push(planned.clone());
            }
        }

        for resource in focuses {
            if !without_part.contains(&resource.address) {
                continue;
            }
            let mut of_dependencies = Vec::new();
            for planned in &planner.planned {
                // A dependency with no part has its drifts run on the whole program already.
                if let Some(other) = planned.resource.as_ref().and_then(focus_at)
                    && resource.depends_on(other)
                    && !without_part.contains(&other.address)
                {
                    of_dependencies.push(planned.clone());
                }
            }
            let drifts = drifts_under(&resource.address, of_dependencies);
            trials.planned.extend(drifts);

            let focus = Focus {
                scope: *self,
                job: &whole.job,
                runs: whole.runs(),
                resource,
                planner: &planner,
                ties: &whole.runs().0.ties,
            };
            let (planned, left_out) = lifecycle::trials(&focus).await;
            trials.add(resource, planned, left_out);
        }

        for (address, line) in planner.left_out {
            if focus_at(&address).is_some() {
                trials.left_out.push(line);
            }
        }
        trials
    }

    /// Runs a resource's part of the program with no fault, and plans the resource's trials on that part. The race
    /// trial is included only if `has_race`. Returns `None` if the trials must run the whole program instead: no valid
    /// part can be made, the part is unsafe in a real account, or its run is unusable, lacks the resource, or has a
    /// finding that the whole program lacks.
    async fn trials_on_part(
        &self,
        whole: &Rehearsal,
        focus: &Resource,
        has_race: bool,
        learnt: &Map<String, Value>,
    ) -> Result<Option<Trials>> {
        // A part has fixed values in place of another provider's, such as a random name. In one real account, the cases
        // would then collide on that name.
        if self.harness.shared.options.cloud.is_real()
            && needs_other_provider(whole.runs().0, focus)
        {
            return Ok(None);
        }
        let Some(part) = Part::of(&self.subject().program, whole.runs(), focus) else {
            return Ok(None);
        };
        let Ok(jobs) = self.fault_free_jobs(Extent::Part(&part), learnt) else {
            return Ok(None);
        };
        let (cases, traces) = self.run_fault_free(jobs.clone()).await;
        let is_in_whole = |finding: &Finding| {
            findings(&whole.cases).any(|known| known.signature == finding.signature)
        };
        if why_unusable(&cases, &traces).is_some() || !findings(&cases).all(is_in_whole) {
            tracing::debug!(
                focus.address,
                reason = cases[0].judgement.reason_text(),
                "a part does not run as the whole does"
            );
            return Ok(None);
        }

        let runs = FaultFreeRuns(&traces[0], &traces[1]);
        let is_focus =
            |resource: &&Resource| part.address_in_whole(&resource.address) == focus.address;
        let Some(resource) = runs.0.resources.iter().find(is_focus) else {
            return Ok(None);
        };
        // A part has no update step, since the user's update is of the whole program.
        let planner = Planner::plan(runs, None, self.is_real_time());
        let focus_in_part = Focus {
            scope: *self,
            job: &jobs[0],
            runs,
            resource,
            planner: &planner,
            ties: &whole.runs().0.ties,
        };
        let (of_lifecycle, left_out) = lifecycle::trials(&focus_in_part).await;
        let candidates = [planner.planned, of_lifecycle].concat();
        let mut planned = part.trials(candidates, &focus.address, has_race);
        set_control(&mut planned, &cases, runs);
        Ok(Some(Trials { planned, left_out }))
    }

    fn secrecy(&self, trace: &Trace) -> Secrecy {
        let vars = &self.harness.shared.options.vars;
        Secrecy::of(trace, &self.programs(), vars, self.swap())
    }
}

/// Whether a reason for which a program cannot run may lie with only some of its resources.
fn may_spare_some(why: Why) -> bool {
    matches!(
        why,
        Why::SandboxGap | Why::GuardRefuses | Why::ProgramFails | Why::ProviderFails | Why::TooSlow
    )
}

/// The catalog entries on which both fault-free runs agree.
fn learnt_by_both(runs: FaultFreeRuns<'_>) -> Map<String, Value> {
    let mut learnt = runs.0.learned.clone();
    learnt.retain(|name, entry| runs.1.learned.get(name) == Some(entry));
    learnt
}

/// The ties on which both fault-free runs agree.
fn tied_by_both(runs: FaultFreeRuns<'_>) -> Ties {
    let mut ties = runs.0.ties.clone();
    for (type_name, reads) in &mut ties {
        let others = runs.1.ties.get(type_name).map_or(&[][..], Vec::as_slice);
        for read in reads.iter_mut() {
            let alike = others
                .iter()
                .filter(|other| other.call == read.call && other.params == read.params);
            let confirmed = alike.flat_map(|other| &other.ties).collect_vec();
            read.ties.retain(|tie| confirmed.contains(&tie));
        }
    }
    ties
}

/// A limit that leaves room for work which took `usual_seconds` with no fault.
fn time_limit(least: Duration, usual_seconds: f64) -> Duration {
    least + Duration::from_secs(3 * usual_seconds as u64)
}

/// Whether `focus` depends on a managed resource of another provider.
fn needs_other_provider(trace: &Trace, focus: &Resource) -> bool {
    trace.resources.iter().any(|other| {
        other.managed
            && focus.depends_on(other)
            && provider_of(&other.type_name) != provider_of(&focus.type_name)
    })
}

/// Records in each trial the findings of the fault-free `cases`, or their flaws if they have no finding, so that the
/// trial is not blamed for them. Also sets the trial's estimated time.
fn set_control(trials: &mut [PlannedTrial], cases: &[CaseResult], runs: FaultFreeRuns<'_>) {
    let mut control = Control {
        findings: findings(cases)
            .map(|finding| (finding.kind, finding.resource.clone()))
            .unique()
            .collect(),
        flaws: Vec::new(),
    };
    if control.findings.is_empty() {
        let flaws = cases.iter().flat_map(|case| case.flaws.clone());
        control.flaws = flaws.unique().collect();
    }
    for planned in trials {
        planned.control = control.clone();
        planned.seconds = TRIAL_TIME_FACTOR * runs.0.warm_seconds.min(runs.1.warm_seconds);
    }
}

fn findings(cases: &[CaseResult]) -> impl Iterator<Item = &Finding> {
    cases.iter().flat_map(|case| &case.judgement.findings)
}

fn is_skipped(case: &CaseResult) -> bool {
    case.judgement.verdict == Verdict::Skipped
}

/// The address of each resource that the program made, with the reason if it is not among those that get trials.
fn resources(trace: &Trace, focuses: &[&Resource]) -> Vec<(String, Option<Why>)> {
    let focuses: HashSet<_> = focuses.iter().map(|focus| &focus.address).collect();
    let callers: HashSet<_> = trace
        .calls
        .iter()
        .filter_map(|call| call.resource.as_ref())
        .collect();
    let managed = trace.resources.iter().filter(|resource| resource.managed);
    let mut all = Vec::new();
    for address in managed.map(|resource| &resource.address).unique() {
        let why = if focuses.contains(address) {
            None
        } else if callers.contains(address) {
            Some(Why::SameBlock)
        } else {
            Some(Why::NoCalls)
        };
        all.push((address.clone(), why));
    }
    all
}
