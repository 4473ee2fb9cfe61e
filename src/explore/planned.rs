//! Studies all the programs of an exploration, and gathers their plans.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::stream::{self, StreamExt};

use itertools::Itertools;

use super::explorer::{Explorer, Progress};
use super::plan::PlannedTrial;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::study::{Outcome, Study, findings};
use crate::check::{Finding, type_at};
use crate::history::{CaseInfo, Reproduction, SkipReason, TrialKind};
use crate::model::EngineKind;
use crate::results::{CaseResult, Discovery, Exploration};
use crate::run::{Harness, Job};

use crate::toolchain::ToolError;

/// The share of a budget in which the fault-free runs of many programs start.
const STUDIES_SHARE: f64 = 0.5;

/// An exploration whose trials are planned, and not yet run.
pub(super) struct Planned<'a> {
    pub programs: Vec<(Scope<'a>, Plan)>,
    /// The fault-free runs.
    pub cases: Vec<CaseResult>,
    pub report: Exploration,
}

impl Explorer<'_> {
    /// Studies each program. One that cannot be run stops the exploration only if it is alone, or all lack a tool.
    pub(super) async fn plan<'a>(&'a self, harness: &'a Arc<Harness>) -> Result<Planned<'a>> {
        let not_tried = self.programs.left_out.iter().cloned().chain(self.inapplicable(harness)).collect();
        let report = Exploration { not_tried, ..Exploration::default() };
        let mut planned = Planned { programs: Vec::new(), cases: Vec::new(), report };
        let (studies, mut errors) = (self.study_all(harness).await, Vec::new());
        for (scope, study) in studies {
            match study {
                Ok(study) => planned.add(scope, study),
                Err(error) => {
                    planned.note_unreached(scope, &first_line(&error));
                    errors.push((&scope.found.name, error));
                }
            }
        }
        let is_of_run = |error: &anyhow::Error| self.programs.is_single || error.is::<ToolError>();
        if errors.len() == self.programs.found.len()
            && errors.first().is_some_and(|(_, error)| is_of_run(error))
        {
            return Err(errors.remove(0).1);
        }
        for (name, error) in errors
            .iter()
            .map(|(name, error)| (*name, error))
            .chain(self.programs.unreadable.iter().map(|(name, error)| (name, error)))
        {
            let case =
                CaseInfo { suite: "learn".into(), name: format!("{name}/no-fault"), ..CaseInfo::default() };
            planned.cases.push(CaseResult::unrecorded(case, format!("{error:#}")));
            planned.report.not_tried.push(format!("{name}: {}", first_line(error)));
        }
        let builds = planned
            .cases
            .iter()
            .flat_map(|case| &case.binaries)
            .filter(|it| it.name == "aws" && !self.programs.is_single);
        let types = builds
            .unique_by(|it| &it.tool.sha256)
            .flat_map(|it| harness.shared.resource_types(&it.tool.sha256));
        planned.report.provider_types = types.collect();
        Ok(planned)
    }

    /// Says which of the kinds of trial that were asked for cannot be made in this run.
    pub(super) fn inapplicable(&self, harness: &Harness) -> Option<String> {
        let kinds = self
            .kinds
            .iter()
            .filter(|kind| matches!(kind, TrialKind::Change | TrialKind::Value))
            .join(" and ");
        let why = match () {
            () if kinds.is_empty() => return None,
            () if harness.shared.options.cloud.is_real() => {
                "they make values up, which is safe only in the sandbox"
            }
            () if self.programs.subjects().any(|it| it.engine == EngineKind::Pulumi) => {
                "they need a Terraform program"
            }
            () => return None,
        };
        Some(format!("{kinds} trials: {why}"))
    }

    /// The programs that have a type which no earlier one has go first.
    async fn study_all<'a>(&'a self, harness: &'a Arc<Harness>) -> Vec<(Scope<'a>, Result<Study>)> {
        let (mut types, is_single) = (HashSet::new(), self.programs.is_single);
        let small_first =
            self.programs.found.iter().sorted_by_key(|it| it.subject.program.resource_types.len());
        let (new, others): (Vec<_>, Vec<_>) = small_first.partition(|it| {
            it.subject.program.resource_types.iter().filter(|name| types.insert(*name)).count() > 0
        });
        let last_start = self.after_share(STUDIES_SHARE).filter(|_| !is_single);
        (self.show)(Progress::Planned(self.programs.found.len()));
        let study = async |found| {
            let scope = Scope { explorer: self, harness, found };
            let is_late = harness.is_stopping() || last_start.is_some_and(|last| last < Instant::now());
            let study = if is_late && !scope.has_plan() {
                Ok(Study { cases: Vec::new(), outcome: Outcome::OverBudget })
            } else {
                scope.study().await
            };
            (self.show)(Progress::Done);
            (scope, study)
        };
        let studies: Vec<_> = stream::iter(new.into_iter().chain(others))
            .map(study)
            .buffer_unordered(2 * harness.at_once())
            .collect()
            .await;
        studies.into_iter().sorted_by_key(|(scope, _)| &scope.found.name).collect()
    }
}

impl<'a> Planned<'a> {
    fn add(&mut self, scope: Scope<'a>, Study { mut cases, outcome }: Study) {
        match outcome {
            Outcome::OverBudget => {
                self.report.is_over_budget = true;
                self.report.not_tried.push(format!(
                    "{}: {}",
                    scope.named("every fault"),
                    SkipReason::OverBudget
                ));
                self.note_unreached(scope, &SkipReason::OverBudget.to_string());
            }
            Outcome::Unusable(why) => {
                let lead = scope.named("every fault");
                self.report
                    .not_tried
                    .push(format!("{lead}: the program does not run cleanly with none, and {why}"));
                let reasons = cases.iter().flat_map(|case| &case.judgement.reasons).map(ToString::to_string);
                self.note_unreached(scope, &reasons.into_iter().next().unwrap_or(why.into()));
            }
            Outcome::Planned(mut plan) => {
                self.announce(scope, &cases, plan.secrecy.is_about);
                if !plan.learnt.is_empty() {
                    scope.say(format!("learnt how to check {}", plan.learnt.keys().join(", ")));
                }
                self.report.learnt.extend(plan.learnt.keys().cloned());
                cases.iter_mut().for_each(|case| {
                    case.judgement.unchecked.retain(|it| !plan.learnt.contains_key(&type_at(it)))
                });
                let why = "comparing it with the cloud, since its calls do not show how to find its object";
                self.report.not_tried.extend(
                    cases[0].judgement.unchecked.iter().map(|it| format!("{}: {why}", scope.named(it))),
                );
                self.report.not_tried.append(&mut plan.left_out);
                self.programs.push((scope, plan));
            }
        }
        self.cases.append(&mut cases);
    }

    fn note_unreached(&mut self, scope: Scope<'_>, why: &str) {
        for type_name in &scope.subject().program.resource_types {
            self.report
                .unreached
                .entry(type_name.clone())
                .or_insert_with(|| format!("{}: {why}", scope.named("no-fault")));
        }
    }

    /// Tells the user of each distinct finding that comes with no fault at all.
    fn announce(&mut self, scope: Scope<'_>, cases: &[CaseResult], has_secrets: bool) {
        for finding @ Finding { kind, blame, .. } in findings(cases) {
            if !self.report.findings.iter().any(|known| known.finding.signature == finding.signature) {
                let lead = format!("with no fault there is already a finding, {kind}");
                scope.say(format!("{lead}, which no fault will be blamed for (blame: {blame})"));
                let (finding, trials) = (finding.clone(), vec![cases[0].name.clone()]);
                let reproduction =
                    if has_secrets { Reproduction::default() } else { cases[0].reproduction.clone() };
                self.report.findings.push(Discovery {
                    finding,
                    trials,
                    confirmed: None,
                    repro: None,
                    reproduction,
                });
            }
        }
    }

    /// Writes each program's trials to its folder, and gives each its job. One that the API models refuse is not tried.
    pub fn with_jobs(&mut self, all: Vec<PlannedTrial>) -> Result<Vec<(PlannedTrial, Job)>> {
        let mut trials = Vec::new();
        for (at, own) in
            all.into_iter().into_group_map_by(|one| one.program).into_iter().sorted_by_key(|(at, _)| *at)
        {
            let (scope, plan) = &self.programs[at];
            for (job, one) in scope.trial_jobs(plan, "trials.yaml", &own)?.into_iter().zip(own) {
                match job {
                    Ok(job) => trials.push((one, job)),
                    Err(problem) => self.report.not_tried.push(format!("{}: {}", one.name, problem.message)),
                }
            }
        }
        Ok(trials)
    }
}

fn first_line(error: &anyhow::Error) -> String {
    format!("{error:#}").lines().next().unwrap_or_default().into()
}
