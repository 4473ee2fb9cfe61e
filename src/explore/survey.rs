//! One exploration, from the fault-free runs to the results.

use crate::check::Reason;
use crate::history::SkipReason;
use itertools::Itertools;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::discover;
use super::plan::{Planned, Planner};
use super::subject::{self, Subject};
use super::values::Runs;
use crate::check::{Blame, Verdict};
use crate::history::{FindingKind, Trial};
use crate::results::{CaseResult, Discovery, Exploration, Results};
use crate::run::{Harness, Installation, Job, Selection, Trace};
use crate::support::Problem;

/// Longer than a provider's own waits for propagation, which overlap with other trials.
const PATIENCE: Duration = Duration::from_secs(150);
/// A trial runs about twice as many commands as one of the fault-free run's cycles, and some sleep.
const BUSY_SHARE: f64 = 1.5;

/// What the user is shown as it goes.
pub enum Progress {
    Said(String),
    Planned(usize),
    Tried,
}

pub struct Survey<'a> {
    pub subject: &'a Subject,
    pub selection: &'a Selection,
    pub budget: Option<Duration>,
    pub confirms: bool,
    pub out: &'a Path,
    pub show: &'a dyn Fn(Progress),
}

impl Survey<'_> {
    /// The two fault-free runs, which say what tools are needed.
    pub fn first_jobs(&self, installation: &Installation) -> Result<Vec<Job>> {
        let update = self.subject.update().map(|update| json!({ "apply": update }));
        let steps: Vec<_> = ["apply".into(), "refresh".into()].into_iter().chain(update).collect();
        let cases = ["no-fault", "no-fault-again"]
            .map(|name| self.case(name, &json!({ "parallelism": 1, "steps": steps })));
        Ok(self.subject.jobs(&subject::load(
            &self.out.join("learn.yaml"),
            &Map::new(),
            &cases,
            &installation.models,
        )??))
    }

    fn case(&self, name: &str, keys: &Value) -> Value {
        self.subject.case(name, json!({ "dir": self.subject.folder }), keys)
    }

    pub async fn run(&self, harness: &Arc<Harness>, jobs: Vec<Job>) -> Result<Results> {
        let started = Instant::now();
        let learning = jobs.into_iter().map(|job| harness.clone().trace(job));
        let (mut cases, traces): (Vec<_>, Vec<_>) =
            futures::future::join_all(learning).await.into_iter().unzip();
        let mut exploration = Exploration::default();
        let Some((usual, learned)) = self.judge_start(&mut cases, &traces, &mut exploration) else {
            return Ok(Results::explored(cases, exploration));
        };
        let Planner { mut planned, left_out, .. } =
            Planner::plan(Runs(&traces[0], &traces[1]), self.subject.update());
        let timeout =
            humantime::format_duration(PATIENCE + Duration::from_secs(3 * traces[0].longest as u64))
                .to_string();
        let (subject, options) = (self.subject, &harness.options);
        let update =
            subject.update.as_ref().map(|folder| subject::read(folder, subject.engine)).transpose()?;
        let programs = [Some(subject.program.digest()), update.map(|update| update.digest())];
        let digest =
            format!("{:?}", (programs, &subject.region, &options.vars, options.isolated, options.strict));
        for one in &mut planned {
            let digest = hex::encode(Sha256::digest(format!("{digest} {} {learned:?}", one.keys)));
            one.trial = Trial { usual: usual.clone(), digest, ..one.trial.clone() };
        }
        exploration.not_tried.extend(left_out);
        let deadline = self.budget.map(|budget| started + budget);
        let (mut wave, mut tried) =
            (self.trials(harness, planned, &learned, &timeout, &mut exploration)?, Vec::new());
        if wave.is_empty() {
            bail!(
                Problem::new("no trial is selected")
                    .hint(format!("{} has them all", self.out.join("trials.yaml").display()))
            );
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
        let estimate =
            cases[0].seconds + wave.len() as f64 * cases[0].seconds.min(4.0) * BUSY_SHARE / cores / 2.0;
        let estimate = humantime::format_duration(Duration::from_secs(estimate as u64 + 1));
        (self.show)(Progress::Said(format!(
            "{} calls lead to {} trials, in about {estimate}",
            traces[0].calls.len(),
            wave.len()
        )));
        while !wave.is_empty() {
            (self.show)(Progress::Planned(wave.len()));
            let mut again = Vec::new();
            for (mut one, result) in self.try_all(harness, wave, deadline).await {
                if was_refused(&result) && !one.otherwise.is_empty() {
                    (one.keys, one.name) = (one.otherwise.remove(0), one.name + "+");
                    again.push(one);
                } else {
                    tried.push((one, result));
                }
            }
            wave = self.trials(harness, again, &learned, &timeout, &mut exploration)?;
        }
        for (one, result) in tried.extract_if(.., |(_, result)| untried(result).is_some()) {
            exploration.is_over_budget |= result.judgement.verdict == Verdict::Skipped
                && matches!(
                    result.judgement.reasons[..],
                    [Reason::Skipped { why: SkipReason::OverBudget, .. }]
                );
            exploration.not_tried.push(format!("{}: {}", one.name, untried(&result).unwrap_or_default()));
        }
        exploration.is_cut_short = tried.is_empty();
        let found = discover::hand_over(self, harness, &tried, &learned).await?;
        exploration.findings.extend(found);
        cases.extend(tried.into_iter().map(|(_, result)| result));
        Ok(Results::explored(cases, exploration))
    }

    /// Says whose fault a run with no fault is, if it is not clean. `None` if nothing can be learnt from it.
    #[expect(clippy::type_complexity, reason = "the usual findings and the learnt types, used once")]
    fn judge_start(
        &self,
        cases: &mut [CaseResult],
        traces: &[Trace],
        exploration: &mut Exploration,
    ) -> Option<(Vec<(FindingKind, Option<String>)>, Map<String, Value>)> {
        let say = |text: String| (self.show)(Progress::Said(text));
        let findings: Vec<_> = cases.iter().flat_map(|case| case.judgement.findings.clone()).collect();
        let reasons = cases.iter().flat_map(|case| &case.judgement.reasons).collect_vec();
        if !reasons.is_empty() || traces.iter().any(|trace| trace.calls.is_empty()) {
            let whose = match () {
                () if reasons.iter().any(|reason| reason.is_about_sandbox()) => "the sandbox cannot run it",
                () if reasons.is_empty() => "the program makes no call to AWS",
                () if findings.iter().any(|finding| finding.is_providers_bug()) => "the provider is at fault",
                () => "the program is at fault, or asks for what this sandbox does not have",
            };
            exploration
                .not_tried
                .push(format!("every fault: the program does not run cleanly with none, and {whose}"));
            exploration.is_cut_short = true;
            return None;
        }
        for finding in &findings {
            if !exploration.findings.iter().any(|known| known.finding.is_like(finding)) {
                let whose = if finding.blame == Blame::Provider && cases[0].cloud != "aws" {
                    "provider, or the emulator".into()
                } else {
                    finding.blame.to_string()
                };
                say(format!(
                    "with no fault there is already a finding, {}, which no fault will be blamed for (blame: {whose})",
                    finding.kind
                ));
                exploration.findings.push(Discovery {
                    finding: finding.clone(),
                    trials: vec![cases[0].name.clone()],
                    confirmed: None,
                    repro: None,
                });
            }
        }
        let mut learned = traces[0].learned.clone();
        learned.retain(|name, entry| traces[1].learned.get(name) == Some(entry));
        if !learned.is_empty() {
            say(format!("learnt how to check {}", learned.keys().cloned().collect::<Vec<_>>().join(", ")));
        }
        let type_of = |address: &String| {
            traces[0]
                .resources
                .iter()
                .find(|resource| resource.address == *address)
                .map(|resource| &resource.type_name)
        };
        for case in &mut *cases {
            case.judgement
                .unchecked
                .retain(|address| type_of(address).is_none_or(|name| !learned.contains_key(name)));
        }
        exploration.not_tried.extend(cases[0].judgement.unchecked.iter().map(|address| {
            format!(
                "{address}: comparing it with the cloud, since its calls do not show how to find its object"
            )
        }));
        Some((findings.into_iter().map(|finding| (finding.kind, finding.resource)).collect(), learned))
    }

    /// The jobs for those that are selected. One that the API models refuse is left out, and said to be.
    fn trials(
        &self,
        harness: &Harness,
        mut planned: Vec<Planned>,
        learned: &Map<String, Value>,
        timeout: &str,
        exploration: &mut Exploration,
    ) -> Result<Vec<(Planned, Job)>> {
        let is_retry = planned.iter().all(|one| one.name.ends_with('+'));
        let file = self.out.join(format!(
            "trials{}.yaml",
            planned
                .first()
                .filter(|_| is_retry)
                .map_or(String::new(), |one| format!("-{}", one.name.matches('+').count() + 1))
        ));
        while !planned.is_empty() {
            let case = |one: &Planned| {
                let mut case = self.case(&one.name, &one.keys);
                case["timeout"] = timeout.into();
                case
            };
            let problems = match subject::load(
                &file,
                learned,
                &planned.iter().map(case).collect::<Vec<_>>(),
                &harness.models,
            )? {
                Err(problems) => problems,
                Ok(suite) => {
                    let is_chosen = |job: &Job| {
                        is_retry
                            || self.selection.takes(job)
                                && self.selection.partition.is_none_or(|share| share.holds(&job.id()))
                    };
                    return Ok(planned
                        .into_iter()
                        .zip(self.subject.jobs(&suite))
                        .filter(|(_, job)| is_chosen(job))
                        .collect());
                }
            };
            let first = &problems.0[0];
            let index = first
                .place
                .as_ref()
                .and_then(|place| place.line.checked_sub(subject::FIRST_LINE))
                .filter(|index| *index < planned.len());
            let dropped =
                planned.remove(index.with_context(|| format!("the trials cannot be read: {first}"))?);
            exploration.not_tried.push(format!("{}: {}", dropped.name, first.message));
        }
        Ok(Vec::new())
    }

    async fn try_all(
        &self,
        harness: &Arc<Harness>,
        wave: Vec<(Planned, Job)>,
        deadline: Option<Instant>,
    ) -> Vec<(Planned, CaseResult)> {
        let (mut running, mut done) = (FuturesUnordered::new(), Vec::new());
        for (index, (one, mut job)) in wave.into_iter().enumerate() {
            job.mode.trial = Some(one.trial.clone());
            let earlier = harness.recall(&job).await;
            job.mode.deadline = deadline;
            running.push(async move {
                match earlier {
                    Some(result) => (index, one, result),
                    None => (index, one, harness.clone().run(job).await),
                }
            });
        }
        while let Some(ended) = running.next().await {
            (self.show)(Progress::Tried);
            done.push(ended);
        }
        done.sort_by_key(|(index, ..)| *index);
        done.into_iter().map(|(_, one, result)| (one, result)).collect()
    }
}

fn was_refused(result: &CaseResult) -> bool {
    result.judgement.reasons.iter().any(|reason| matches!(reason, Reason::OutOfBandFailed(_)))
}

/// Why a trial tested nothing, if that is so.
fn untried(result: &CaseResult) -> Option<String> {
    match (result.judgement.verdict, &result.judgement.reasons[..]) {
        (Verdict::Skipped, [reason, ..]) => Some(reason.to_string()),
        (Verdict::Inconclusive, [Reason::NeverFired { .. }]) => {
            Some("the fault had nothing to act on".into())
        }
        (Verdict::Inconclusive, _) if was_refused(result) => Some("the cloud refuses the call".into()),
        _ => None,
    }
}
