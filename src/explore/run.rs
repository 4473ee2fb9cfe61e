//! One exploration, from the fault-free runs to the results.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use humantime::format_duration;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::explorer::{Explorer, Progress};
use super::plan::{PlannedTrial, Planner};
use super::repro;
use super::values::FaultFreeRuns;
use crate::api::Api;
use crate::check::{Finding, Reason, Verdict};
use crate::history::Reproduction;
use crate::results::{CaseResult, Discovery, Exploration, Results};
use crate::run::{Harness, Job, Options, Trace};
use crate::suite::{self, Built, DEFAULT_TIMEOUT};
use crate::support::{Problem, Problems, counted, write_whole, yaml};

/// The least real time that a trial's command gets. It is longer than a provider's own waits for propagation.
const LEAST_REAL_TIME: Duration = Duration::from_secs(150);
/// A trial's CPU time as a multiple of a fault-free run's: it runs about twice the commands, and some sleep.
const BUSY_SHARE: f64 = 1.5;

type TrialJob = (PlannedTrial, Job);

impl Explorer<'_> {
    /// The two fault-free runs, which also say what tools are needed.
    pub fn first_jobs(&self, models: &dyn Api) -> Result<Vec<Job>> {
        let update = self.update_step().map(|update| json!({ "apply": update }));
        let steps = ["apply".into(), "refresh".into()].into_iter().chain(update).collect_vec();
        let keys = json!({ "parallelism": 1, "steps": steps });
        let cases = ["no-fault", "no-fault-again"].map(|name| self.case_in_place(name, &keys));
        let Built { suite, accepted, .. } = self.build("learn.yaml", &Map::new(), &cases, models)?;
        let problems = accepted.into_iter().filter_map(Result::err).dedup().collect_vec();
        if problems.is_empty() { Ok(self.jobs(&suite.into())) } else { Err(Problems(problems).into()) }
    }

    /// A case that runs the program in its own folder.
    fn case_in_place(&self, name: &str, keys: &Value) -> Value {
        self.case(name, json!({ "dir": self.subject.folder }), keys).into()
    }

    /// Makes a suite of the cases, and writes it to `--out` for the `rerun` commands.
    fn build(&self, file: &str, types: &Map<String, Value>, cases: &[Value], api: &dyn Api) -> Result<Built> {
        let built = suite::build(&self.out.join(file), &types.clone().into(), cases, api)?;
        let mut masked = cases.to_vec();
        masked.iter_mut().for_each(|case| self.mask_update(case));
        let text = cases
            .iter()
            .zip(&masked)
            .filter(|(case, masked)| case != masked)
            .fold(built.text.clone(), |text, (case, masked)| {
                text.replace(&yaml::flow(case), &yaml::flow(masked))
            });
        write_whole(&built.suite.path, text.as_bytes())?;
        Ok(built)
    }

    pub async fn run(&self, harness: &Arc<Harness>, jobs: Vec<Job>) -> Result<Results> {
        let deadline = self.budget.map(|budget| Instant::now() + budget);
        let traced = join_all(jobs.into_iter().map(|job| harness.clone().trace(job))).await;
        let (mut cases, traces): (Vec<_>, Vec<_>) = traced.into_iter().unzip();
        let usual = cases.iter().flat_map(|case| case.judgement.findings.clone()).collect_vec();
        if let Some(why) = why_unusable(&cases, &traces, &usual) {
            let line = format!("every fault: the program does not run cleanly with none, and {why}");
            let nothing = Exploration { not_tried: vec![line], is_cut_short: true, ..Exploration::default() };
            return Ok(Results::explored(cases, nothing));
        }
        let mut report = Exploration { findings: self.announce(&usual, &cases[0]), ..Exploration::default() };
        let learned = self.learned_types(&mut cases, &traces);
        let why = "comparing it with the cloud, since its calls do not show how to find its object";
        report.not_tried.extend(cases[0].judgement.unchecked.iter().map(|it| format!("{it}: {why}")));
        let is_real_time = harness.shared.timekeeper.is_none();
        let Planner { mut planned, left_out, .. } =
            Planner::plan(FaultFreeRuns(&traces[0], &traces[1]), self.update_step(), is_real_time);
        report.not_tried.extend(left_out);
        let inputs = self.inputs(&harness.shared.options);
        for PlannedTrial { trial, keys, .. } in &mut planned {
            trial.digest = hex::encode(Sha256::digest(format!("{inputs} {keys} {learned:?} {is_real_time}")));
            trial.usual = usual.iter().map(|finding| (finding.kind, finding.resource.clone())).collect();
        }
        let with_room = |least: Duration, usual: f64| least + Duration::from_secs(3 * usual as u64);
        let (timeout, watchdog) = match is_real_time {
            true => (with_room(LEAST_REAL_TIME, traces[0].longest), None),
            false => (
                with_room(DEFAULT_TIMEOUT, traces[0].longest),
                Some(with_room(LEAST_REAL_TIME, cases[0].seconds)),
            ),
        };
        let to_case = |one: &PlannedTrial| {
            let mut case = self.case_in_place(&one.name, &one.keys);
            case["timeout"] = format_duration(timeout).to_string().into();
            case
        };
        // A trial whose out-of-band call is refused comes back in the next round, with more calls before it.
        let (mut round, mut tried) = (1, Vec::new());
        while round == 1 || !planned.is_empty() {
            let file = if round == 1 { "trials.yaml".into() } else { format!("trials-{round}.yaml") };
            let values = planned.iter().map(to_case).collect_vec();
            let built = self.build(&file, &learned, &values, &*harness.shared.api)?;
            let mut trials = self.with_jobs(std::mem::take(&mut planned), built, &mut report);
            trials.iter_mut().for_each(|(_, job)| job.mode.watchdog = watchdog);
            if round == 1 {
                self.select(&mut trials, cases[0].seconds, traces[0].calls.len())?;
            }
            for (mut one, result) in self.try_all(harness, trials, deadline).await {
                if was_refused(&result) && !one.fallbacks.is_empty() {
                    ((one.keys, one.state_paths), one.name) = (one.fallbacks.remove(0), one.name + "+");
                    planned.push(one);
                } else {
                    tried.push((one, result));
                }
            }
            round += 1;
        }
        for (one, result) in tried.extract_if(.., |(_, result)| untried(result).is_some()) {
            report.is_over_budget |= result.judgement.reasons.contains(&Reason::OVER_BUDGET);
            report.not_tried.push(format!("{}: {}", one.name, untried(&result).unwrap_or_default()));
        }
        report.is_cut_short = tried.is_empty();
        report.findings.extend(repro::write_repros(self, harness, &tried, &learned, &traces[0]).await?);
        if traces[0].secrets.as_ref().is_some_and(|secrets| secrets.are_about()) {
            report.findings.iter_mut().for_each(|found| found.reproduction = Reproduction::default());
        }
        cases.extend(tried.into_iter().map(|(_, result)| result));
        Ok(Results::explored(cases, report))
    }

    /// All that every trial's result depends on, so that a resumed run reuses only results that still hold.
    fn inputs(&self, options: &Options) -> String {
        let programs = [Some(self.subject), self.update].map(|it| Some(it?.program.digest()));
        format!("{:?}", (programs, self.region, &options.vars, options.isolated, options.strict))
    }

    /// Tells the user of each distinct finding that comes with no fault at all.
    fn announce(&self, usual: &[Finding], first: &CaseResult) -> Vec<Discovery> {
        let mut distinct: Vec<Discovery> = Vec::new();
        for finding @ Finding { kind, blame, .. } in usual {
            if !distinct.iter().any(|known| known.finding.signature == finding.signature) {
                let lead = format!("with no fault there is already a finding, {kind}");
                self.say(format!("{lead}, which no fault will be blamed for (blame: {blame})"));
                let (finding, trials) = (finding.clone(), vec![first.name.clone()]);
                let reproduction = first.reproduction.clone();
                distinct.push(Discovery { finding, trials, confirmed: None, repro: None, reproduction });
            }
        }
        distinct
    }

    /// The catalog entries that both fault-free runs agree on. Their resources no longer count as unchecked.
    fn learned_types(&self, cases: &mut [CaseResult], traces: &[Trace]) -> Map<String, Value> {
        let mut learned = traces[0].learned.clone();
        learned.retain(|name, entry| traces[1].learned.get(name) == Some(entry));
        if !learned.is_empty() {
            self.say(format!("learnt how to check {}", learned.keys().join(", ")));
        }
        let is_unchecked = |it: &String| traces[0].type_of(it).is_none_or(|name| !learned.contains_key(name));
        cases.iter_mut().for_each(|case| case.judgement.unchecked.retain(is_unchecked));
        learned
    }

    /// Pairs each trial with its job. One that the API models refuse is listed as not tried.
    fn with_jobs(&self, all: Vec<PlannedTrial>, built: Built, report: &mut Exploration) -> Vec<TrialJob> {
        let accepted = all.into_iter().zip(built.accepted).filter_map(|(one, accepted)| {
            let note = |problem: Problem| report.not_tried.push(format!("{}: {}", one.name, problem.message));
            accepted.map_err(note).ok().map(|()| one)
        });
        // The jobs come second, so that the trials after the last accepted one are still noted.
        accepted.zip(self.jobs(&built.suite.into())).collect()
    }

    /// Keeps the selected trials and says how long they will take. `seconds` is a fault-free run's time.
    fn select(&self, trials: &mut Vec<TrialJob>, seconds: f64, calls: usize) -> Result<()> {
        let in_share = |job: &Job| self.selection.partition.is_none_or(|share| share.holds(&job.id()));
        trials.retain(|(_, job)| self.selection.takes(job) && in_share(job));
        if trials.is_empty() {
            let hint = format!("{} has them all", self.out.join("trials.yaml").display());
            bail!(Problem::new("no trial is selected").hint(hint));
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
        let estimate = seconds + trials.len() as f64 * seconds.min(4.0) * BUSY_SHARE / cores / 2.0;
        let estimate = format_duration(Duration::from_secs(estimate as u64 + 1));
        self.say(format!("{calls} calls lead to {}, in about {estimate}", counted(trials.len(), "trial")));
        Ok(())
    }

    async fn try_all(
        &self,
        harness: &Arc<Harness>,
        trials: Vec<TrialJob>,
        deadline: Option<Instant>,
    ) -> Vec<(PlannedTrial, CaseResult)> {
        (self.show)(Progress::Planned(trials.len()));
        let running = FuturesUnordered::new();
        for (index, (one, mut job)) in trials.into_iter().enumerate() {
            job.mode.trial = Some(one.trial.clone());
            let earlier = harness.recall(&job).await;
            job.mode.deadline = deadline;
            running.push(async move {
                let result = if let Some(result) = earlier { result } else { harness.clone().run(job).await };
                (index, (one, result))
            });
        }
        let done: Vec<_> = running.inspect(|_| (self.show)(Progress::Tried)).collect().await;
        done.into_iter().sorted_by_key(|(index, _)| *index).map(|(_, trial)| trial).collect()
    }
}

/// Who is at fault, if nothing can be learnt from the fault-free runs.
fn why_unusable(cases: &[CaseResult], traces: &[Trace], findings: &[Finding]) -> Option<&'static str> {
    let reasons = cases.iter().flat_map(|case| &case.judgement.reasons).collect_vec();
    if reasons.is_empty() {
        traces.iter().any(|trace| trace.calls.is_empty()).then_some("the program makes no call to AWS")
    } else if reasons.iter().any(|reason| reason.is_about_sandbox()) {
        Some("the sandbox cannot run it")
    } else if findings.iter().any(Finding::is_providers_bug) {
        Some("the provider is at fault")
    } else {
        Some("the program is at fault, or asks for what this sandbox does not have")
    }
}

fn was_refused(result: &CaseResult) -> bool {
    result.judgement.reasons.iter().any(|reason| matches!(reason, Reason::OutOfBandFailed(_)))
}

/// Why a trial tested nothing, if that is so.
fn untried(result: &CaseResult) -> Option<String> {
    match (result.judgement.verdict, &result.judgement.reasons[..]) {
        (Verdict::Skipped, [reason, ..]) => Some(reason.to_string()),
        (Verdict::Inconclusive, [Reason::NeverFired { .. } | Reason::ChangedNothing(_)]) => {
            Some("the fault had nothing to act on".into())
        }
        (Verdict::Inconclusive, _) if was_refused(result) => Some("the cloud refuses the call".into()),
        _ => None,
    }
}
