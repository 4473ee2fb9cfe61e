//! Runs a program and its parts with no fault, and plans its trials from what they show.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use itertools::Itertools;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::lifecycle::{self, Focus};
use super::part::{drifts_under, focuses};
use super::plan::{Part, PlannedTrial, Planner};
use super::saved_plan::{self, Plan};
use super::scope::Scope;
use super::secrecy::Secrecy;
use super::values::FaultFreeRuns;
use crate::check::{Finding, Verdict};
use crate::history::Trial;
use crate::model::{Resource, provider_of};
use crate::results::{CaseResult, Why};
use crate::run::{Job, Trace, refuse_missing};
use crate::suite::{Built, DEFAULT_TIMEOUT};
use crate::support::{Problems, stamp_of};
use crate::toolchain::Toolchain;

/// The least real time that a trial's command gets. It is longer than a provider's own waits for propagation.
const LEAST_REAL_TIME: Duration = Duration::from_secs(150);
/// The same for a server on loopback, which has no delays of its own to wait out.
const LEAST_TIME_ON_SERVER: Duration = Duration::from_secs(45);
/// A trial's real time as a multiple of a fault-free run's later commands. It runs more of them, and some start a provider.
const TRIAL_TIME_FACTOR: f64 = 2.0;

pub(super) struct Study {
    /// The fault-free runs of the whole program.
    pub cases: Vec<CaseResult>,
    pub outcome: Outcome,
}

pub(super) enum Outcome {
    Planned(Plan),
    /// The program does not run cleanly with no fault. The plan has no trials.
    Unusable(Why, Plan),
    /// The budget ran out before its trials were planned.
    OverBudget(Plan),
}

impl Scope<'_> {
    pub async fn study(&self) -> Result<Study> {
        let jobs = self.fault_free_jobs(None, &Map::new())?;
        refuse_missing(&self.harness.shared.options, &jobs[0])?;
        self.harness.admit(&jobs[0]).await?;
        let file = self.file_in_out(saved_plan::FILE);
        let job = jobs[0].clone();
        if let Some(plan) = Plan::load(&self.file(saved_plan::FILE), &self.plan_digest())
            && let Some(cases) = join_all(jobs.iter().map(|job| self.harness.recall(job)))
                .await
                .into_iter()
                .collect()
        {
            return Ok(Study {
                cases,
                outcome: Outcome::Planned(plan),
            });
        }
        self.explorer.out.remove(&file)?;
        let (cases, traces) = self
            .trace(jobs.into_iter().update(|job| job.mode.learns = true))
            .await;
        let ended = cases.iter().position(|case| !is_skipped(case));
        let no_trials = || Plan {
            timeout: DEFAULT_TIMEOUT,
            secrecy: self.secrecy(&traces[ended.unwrap_or_default()]),
            ..Plan::default()
        };
        if cases.iter().any(is_skipped) {
            let cases = cases
                .iter()
                .filter(|case| !is_skipped(case))
                .cloned()
                .collect();
            return Ok(Study {
                cases,
                outcome: Outcome::OverBudget(no_trials()),
            });
        }
        if let Some(why) = why_unusable(&cases, &traces) {
            return Ok(Study {
                cases,
                outcome: Outcome::Unusable(why, no_trials()),
            });
        }
        let Some(plan) = self
            .plan(&cases, FaultFreeRuns(&traces[0], &traces[1]), &job)
            .await?
        else {
            return Ok(Study {
                cases,
                outcome: Outcome::OverBudget(no_trials()),
            });
        };
        // The trials of an update hold its variables.
        if !self.harness.is_stopping()
            && !self
                .explorer
                .update_vars
                .keys()
                .any(|name| self.is_sensitive(name))
        {
            plan.save(self.explorer.out, &file)?;
        }
        Ok(Study {
            cases,
            outcome: Outcome::Planned(plan),
        })
    }

    /// Whether an earlier run may have planned its trials, so that studying it costs next to nothing.
    pub fn has_plan(&self) -> bool {
        self.file(saved_plan::FILE).is_file()
    }

    /// A trial that demands no more than that the program applies. `program` is its index in the exploration.
    pub fn must_apply(&self, program: usize) -> PlannedTrial {
        PlannedTrial {
            name: self.named("create/no-fault"),
            trial: Trial {
                phase: "create".into(),
                fault: "no fault".into(),
                ..Trial::default()
            },
            keys: json!({ "parallelism": 1, "steps": [{ "apply": { "expect": "success" } }] }),
            program,
            ..PlannedTrial::default()
        }
    }

    /// Two runs of the program or of a part, so that what varies can be told.
    pub fn fault_free_jobs(
        &self,
        part: Option<&Part>,
        learnt: &Map<String, Value>,
    ) -> Result<Vec<Job>> {
        let update = self
            .update_step()
            .filter(|_| part.is_none())
            .map(|update| json!({ "apply": update }));
        let steps = ["apply".into(), "refresh".into()]
            .into_iter()
            .chain(update)
            .collect_vec();
        let keys = json!({ "parallelism": 1, "steps": steps });
        let cases = ["no-fault", "no-fault-again"]
            .map(|name| self.case_of(&self.named(name), part.map(|it| it.text.as_str()), &keys));
        let is_private = part.is_some() || !learnt.is_empty();
        let Built {
            suite, accepted, ..
        } = if is_private {
            self.build("learn.yaml", learnt, &cases)?
        } else {
            self.build_and_write("learn.yaml", learnt, &cases)?
        };
        let problems = accepted
            .into_iter()
            .filter_map(Result::err)
            .dedup()
            .collect_vec();
        let addresses = part.map(|it| it.addresses.clone()).unwrap_or_default();
        let jobs = self.jobs(&suite.into()).into_iter().update(|job| {
            (job.mode.is_private, job.mode.addresses) = (is_private, addresses.clone())
        });
        if problems.is_empty() {
            Ok(jobs.collect())
        } else {
            Err(Problems(problems).into())
        }
    }

    async fn trace(&self, jobs: impl IntoIterator<Item = Job>) -> (Vec<CaseResult>, Vec<Trace>) {
        join_all(jobs.into_iter().map(|job| self.harness.clone().trace(job)))
            .await
            .into_iter()
            .unzip()
    }

    /// All that a trial's result depends on, so that a resumed run reuses only what still holds. The engine and the
    /// providers are left out, since each history has a digest of those.
    fn digest(&self) -> String {
        let options = &self.harness.shared.options;
        let mut digest = Sha256::new().chain_update(&self.explorer.own_build);
        let has_values = !options.vars.is_empty() || !self.explorer.update_vars.is_empty();
        // A provider's own tests are public, so a run on them can go on from another machine's.
        if has_values || self.subjects().any(|subject| !subject.program.is_published) {
            digest.update(&self.explorer.private_key);
        }
        for program in self.subjects().map(|subject| &subject.program) {
            let python = program
                .own_python()
                .or(Toolchain::users_python().unwrap_or_default());
            let installed = python
                .iter()
                .filter_map(|python| Some(python.ancestors().nth(2)?.join("lib")));
            let installed = installed
                .chain(program.links.clone())
                .map(|folder| stamp_of(&folder))
                .collect_vec();
            digest.update(format!(
                "{:?}",
                (program.digest(), installed, &program.targets)
            ));
        }
        let switches = [
            options.isolated,
            options.strict,
            options.no_learning,
            options.trusts_program,
        ];
        let values = (self.region(), &options.vars, &self.explorer.update_vars);
        digest.update(format!(
            "{:?}",
            (switches, self.is_real_time(), self.program_name(), values)
        ));
        hex::encode(digest.finalize())
    }

    /// A digest of the same inputs, and of those that decide which trials are planned.
    fn plan_digest(&self) -> String {
        hex::encode(Sha256::digest(format!(
            "{:?}",
            (self.digest(), self.explorer.kinds, &self.explorer.from)
        )))
    }

    fn is_real_time(&self) -> bool {
        self.harness.shared.timekeeper.is_none()
            || self.subjects().any(|it| !it.program.targets.is_empty())
    }

    /// `None` if the budget ran out first.
    async fn plan(
        &self,
        cases: &[CaseResult],
        runs: FaultFreeRuns<'_>,
        job: &Job,
    ) -> Result<Option<Plan>> {
        // An entry counts only if both runs agree on it.
        let mut learnt = runs.0.learned.clone();
        learnt.retain(|name, entry| runs.1.learned.get(name) == Some(entry));
        let focuses = focuses(runs.0);
        let each = focuses
            .iter()
            .enumerate()
            .map(|(at, focus)| self.trials_on_part(runs, focus, at == 0, cases, &learnt));
        let (mut trials, mut left_out, mut on_whole) = (Vec::new(), Vec::new(), Vec::new());
        for (focus, own) in focuses.iter().zip(try_join_all(each).await?) {
            let Some((own, lines)) = own else {
                on_whole.push(&focus.address);
                continue;
            };
            trials.extend(own);
            left_out.extend(
                lines
                    .into_iter()
                    .map(|line| format!("{}: {line}", focus.address)),
            );
        }
        let planner = Planner::plan(runs, self.update_step(), self.is_real_time());
        let (mut planned, mut under) = (planner.planned.clone(), Vec::new());
        for focus in focuses.iter().filter(|it| on_whole.contains(&&it.address)) {
            let is_needed = |one: &&PlannedTrial| {
                let own = focuses
                    .iter()
                    .find(|it| one.trial.resource.as_ref() == Some(&it.address));
                own.is_some_and(|own| focus.depends_on(own) && !on_whole.contains(&&own.address))
            };
            under.extend(drifts_under(
                &focus.address,
                planned.iter().filter(is_needed).cloned().collect(),
            ));
            let (own, lines) = lifecycle::trials(&Focus {
                scope: *self,
                job,
                runs,
                resource: focus,
                planner: &planner,
            })
            .await;
            under.extend(own);
            left_out.extend(
                lines
                    .into_iter()
                    .map(|line| format!("{}: {line}", focus.address)),
            );
        }
        let is_focus = |it: &String| focuses.iter().any(|focus| focus.address == *it);
        let first_is_whole = focuses
            .first()
            .is_none_or(|first| on_whole.contains(&&first.address));
        planned.retain(|one| {
            one.trial.resource.as_ref().map_or(first_is_whole, |it| {
                on_whole.contains(&it) || one.is_update && is_focus(it)
            })
        });
        planned.extend(under);
        left_out.extend(
            planner
                .left_out
                .into_iter()
                .filter(|(resource, _)| is_focus(resource))
                .map(|(_, line)| line),
        );
        let mut whole = cases.to_vec();
        if !planned.is_empty() && !learnt.is_empty() {
            // The control for the trials has their catalog. If that spoils it, the types stay unchecked.
            let control = self
                .harness
                .clone()
                .run(self.fault_free_jobs(None, &learnt)?.remove(0))
                .await;
            if control.is_conclusive() {
                whole.push(control)
            } else {
                learnt.clear()
            }
        }
        trials.extend(held_against(planned, &whole, runs));
        if self
            .explorer
            .deadline
            .is_some_and(|end| end < std::time::Instant::now())
        {
            return Ok(None);
        }
        let digest = self.digest();
        for PlannedTrial {
            name,
            trial,
            keys,
            part,
            ..
        } in &mut trials
        {
            *name = self.named(name);

            trial.digest = hex::encode(Sha256::digest(format!(
                "{digest} {keys} {learnt:?} {:?}",
                part.as_ref().map(|it| &it.text)
            )));
        }
        let with_room = |least: Duration, usual: f64| least + Duration::from_secs(3 * usual as u64);
        let (timeout, watchdog) = match self.is_real_time() {
            true if job.case.is_only_on_servers() => {
                (with_room(LEAST_TIME_ON_SERVER, runs.0.longest), None)
            }
            true => (with_room(LEAST_REAL_TIME, runs.0.longest), None),
            false => (
                with_room(DEFAULT_TIMEOUT, runs.0.longest),
                Some(with_room(LEAST_REAL_TIME, cases[0].seconds)),
            ),
        };
        let (calls, secrecy, left_out) = (
            runs.0.calls.len(),
            self.secrecy(runs.0),
            left_out.iter().map(|it| self.named(it)).collect(),
        );
        Ok(Some(Plan {
            digest: self.plan_digest(),
            learnt,
            trials,
            left_out,
            resources: resources(runs.0, &focuses),
            calls,
            timeout,
            watchdog,
            secrecy,
        }))
    }

    /// `None` if the resource has no part of its own, or its part does not behave as it does in the whole.
    async fn trials_on_part(
        &self,
        whole: FaultFreeRuns<'_>,
        focus: &Resource,
        races: bool,
        usual: &[CaseResult],
        learnt: &Map<String, Value>,
    ) -> Result<Option<(Vec<PlannedTrial>, Vec<String>)>> {
        // Another provider's made-up names would be written out as fixed ones, which the cases of one account cannot share.
        let is_foreign = |it: &Resource| {
            it.managed
                && focus.depends_on(it)
                && provider_of(&it.type_name) != provider_of(&focus.type_name)
        };
        if self.harness.shared.options.cloud.is_real() && whole.0.resources.iter().any(is_foreign) {
            return Ok(None);
        }
        let Some(part) = Part::of(&self.subject().program, whole, focus) else {
            return Ok(None);
        };
        let Ok(jobs) = self.fault_free_jobs(Some(&part), learnt) else {
            return Ok(None);
        };
        let (cases, traces) = self.trace(jobs.clone()).await;
        let is_usual =
            |finding: &Finding| findings(usual).any(|it| it.signature == finding.signature);
        if why_unusable(&cases, &traces).is_some() || !findings(&cases).all(is_usual) {
            tracing::debug!(
                focus.address,
                reason = cases[0].judgement.reason_text(),
                "a part does not run as the whole does"
            );
            return Ok(None);
        }
        let runs = FaultFreeRuns(&traces[0], &traces[1]);
        let planner = Planner::plan(runs, None, self.is_real_time());
        let Some(resource) = runs
            .0
            .resources
            .iter()
            .find(|it| part.in_whole(&it.address) == focus.address)
        else {
            return Ok(None);
        };
        let (own, left_out) = lifecycle::trials(&Focus {
            scope: *self,
            job: &jobs[0],
            runs,
            resource,
            planner: &planner,
        })
        .await;
        let planned = part.trials([planner.planned, own].concat(), &focus.address, races);
        Ok(Some((held_against(planned, &cases, runs), left_out)))
    }

    fn secrecy(&self, trace: &Trace) -> Secrecy {
        let programs = self
            .subjects()
            .map(|subject| &subject.program)
            .collect_vec();
        Secrecy::of(
            trace,
            &programs,
            &self.harness.shared.options.vars,
            self.swap(),
        )
    }
}

/// Tells each trial what its program does with no fault, and how long it takes.
fn held_against(
    mut planned: Vec<PlannedTrial>,
    cases: &[CaseResult],
    runs: FaultFreeRuns<'_>,
) -> Vec<PlannedTrial> {
    for one in &mut planned {
        one.trial.usual = findings(cases)
            .map(|it| (it.kind, it.resource.clone()))
            .unique()
            .collect();
        if findings(cases).next().is_none() {
            one.trial.usual_flaws = cases
                .iter()
                .flat_map(|case| case.flaws.clone())
                .unique()
                .collect();
        }
        one.seconds = TRIAL_TIME_FACTOR * runs.0.warm_seconds.min(runs.1.warm_seconds);
    }
    planned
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

/// Why nothing can be learnt from the fault-free runs, if that is so.
fn why_unusable(cases: &[CaseResult], traces: &[Trace]) -> Option<Why> {
    let has_no_calls = traces.iter().any(|trace| trace.calls.is_empty());
    cases
        .iter()
        .filter_map(CaseResult::why_untried)
        .min()
        .or(has_no_calls.then_some(Why::NoCalls))
}
