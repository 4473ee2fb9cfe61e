//! Studies all the programs of an exploration, and gathers their plans.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::stream::{self, StreamExt};

use itertools::Itertools;

use super::budget::STUDIES_SHARE;
use super::explorer::{Explorer, Progress};
use super::plan::PlannedTrial;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::study::{Outcome, Study};
use crate::check::{Finding, type_at};
use crate::history::{Reproduction, TrialKind};
use crate::model::EngineKind;
use crate::results::{CaseResult, Discovery, Exploration, ExploredProgram, Gap, Unit, Why};
use crate::run::{Harness, Job};

use crate::support::{Problem, Problems};
use crate::toolchain::ToolError;

/// An exploration whose trials are planned, and not yet run.
pub(super) struct Planned<'a> {
    /// The programs that have run with no fault. One that did not run cleanly, or only just in time, has no trials.
    pub programs: Vec<(Scope<'a>, Plan)>,
    /// The fault-free runs.
    pub cases: Vec<CaseResult>,
    pub report: Exploration,
}

impl Explorer<'_> {
    /// Studies each program. One that cannot be run stops the exploration only if it is alone, or all lack a tool.
    pub(super) async fn plan<'a>(&'a self, harness: &'a Arc<Harness>) -> Result<Planned<'a>> {
        let mut planned = Planned {
            programs: Vec::new(),

            cases: Vec::new(),
            report: Exploration {
                gaps: Vec::from_iter(self.inapplicable(harness)),
                ..Exploration::default()
            },
        };
        let mut errors = Vec::new();
        for (scope, study) in self.study_all(harness).await {
            let types = scope.subject().program.resource_types.clone();
            planned.report.programs.push(ExploredProgram {
                name: scope.program_name(),
                types,
                resources: Vec::new(),
            });
            match study {
                Ok(study) => planned.add(scope, study),
                Err(error) => {
                    planned.leave_out(scope, why_refused(scope, &error), &first_line(&error));
                    errors.push(error);
                }
            }
        }
        let is_of_run = |error: &anyhow::Error| self.programs.is_single || error.is::<ToolError>();
        if errors.len() == self.programs.found.len() && errors.first().is_some_and(is_of_run) {
            return Err(errors.remove(0));
        }
        for (name, error) in &self.programs.unreadable {
            planned.report.programs.push(ExploredProgram {
                name: name.clone(),
                ..ExploredProgram::default()
            });
            let gap = Gap::new(Unit::Program, name, Why::Unreadable).because(first_line(error));
            planned.report.gaps.push(Gap {
                program: Some(name.clone()),
                ..gap
            });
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
    pub(super) fn inapplicable(&self, harness: &Harness) -> Option<Gap> {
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
            () if self
                .programs
                .subjects()
                .any(|it| it.engine == EngineKind::Pulumi) =>
            {
                "they need a Terraform program"
            }
            () => return None,
        };
        Some(Gap::new(Unit::Omission, format!("{kinds} trials"), Why::Unplannable).because(why))
    }

    /// The programs that have a type which no earlier one has go first.
    async fn study_all<'a>(&'a self, harness: &'a Arc<Harness>) -> Vec<(Scope<'a>, Result<Study>)> {
        let (mut types, is_single) = (HashSet::new(), self.programs.is_single);
        let small_first = self
            .programs
            .found
            .iter()
            .sorted_by_key(|it| it.subject.program.resource_types.len());
        let (new, others): (Vec<_>, Vec<_>) = small_first.partition(|it| {
            it.subject
                .program
                .resource_types
                .iter()
                .filter(|name| types.insert(*name))
                .count()
                > 0
        });
        let last_start = self.after_share(STUDIES_SHARE).filter(|_| !is_single);
        (self.show)(Progress::Planned(self.programs.found.len()));
        let study = async |found| {
            let scope = Scope {
                explorer: self,
                harness,
                found,
            };
            let is_late =
                harness.is_stopping() || last_start.is_some_and(|last| last < Instant::now());
            let study = if is_late && !scope.has_plan() {
                Ok(Study {
                    cases: Vec::new(),
                    outcome: Outcome::OverBudget(Plan::default()),
                })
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
        studies
            .into_iter()
            .sorted_by_key(|(scope, _)| &scope.found.name)
            .collect()
    }
}

impl<'a> Planned<'a> {
    fn add(&mut self, scope: Scope<'a>, Study { mut cases, outcome }: Study) {
        match outcome {
            Outcome::OverBudget(plan) => {
                let why = if scope.harness.is_stopping() {
                    Why::Interrupted
                } else {
                    Why::OverBudget
                };
                self.leave_out(scope, why, why.text());
                // What the fault-free runs found before the budget ended is still reported, and compared.
                if !cases.is_empty() {
                    self.announce(scope, &cases, plan.secrecy.is_about);
                    self.programs.push((scope, plan));
                }
            }
            Outcome::Unusable(why, plan) => {
                self.announce(scope, &cases, plan.secrecy.is_about);
                let reason = cases.iter().flat_map(|case| &case.judgement.reasons).next();
                self.leave_out(
                    scope,
                    why,
                    &reason.map_or_else(|| why.text().into(), ToString::to_string),
                );

                self.programs.push((scope, plan));
            }
            Outcome::Planned(plan) => {
                self.announce(scope, &cases, plan.secrecy.is_about);
                if !plan.learnt.is_empty() {
                    scope.say(format!(
                        "learnt how to check {}",
                        plan.learnt.keys().join(", ")
                    ));
                }
                self.report.learnt.extend(plan.learnt.keys().cloned());
                cases.iter_mut().for_each(|case| {
                    case.judgement
                        .unchecked
                        .retain(|it| !plan.learnt.contains_key(&type_at(it)))
                });
                self.add_resources(scope, &plan, &cases[0].judgement.unchecked);
                for line in &plan.left_out {
                    let (name, detail) = line.split_once(": ").unwrap_or((line, ""));
                    self.report
                        .gaps
                        .push(Gap::new(Unit::Omission, name, Why::Unplannable).because(detail));
                }
                self.programs.push((scope, plan));
            }
        }
        self.cases.append(&mut cases);
    }

    /// Lists the resources of the program that was added last, and why some get no verdict of their own.
    fn add_resources(&mut self, scope: Scope<'_>, plan: &Plan, unchecked: &[String]) {
        for (address, why) in &plan.resources {
            if let Some(program) = self.report.programs.last_mut() {
                program.resources.push(address.clone());
            }
            let Some(why) = why.or(unchecked.contains(address).then_some(Why::Unseen)) else {
                continue;
            };
            let gap = Gap::new(Unit::Resource, scope.named(address), why);
            self.report.gaps.push(Gap {
                program: Some(scope.program_name()),
                resource: Some(address.clone()),
                ..gap
            });
        }
    }

    /// Notes a program that gets no trial.
    fn leave_out(&mut self, scope: Scope<'_>, why: Why, detail: &str) {
        let gap = Gap::new(Unit::Program, scope.program_name(), why).because(detail);
        self.report.gaps.push(Gap {
            program: Some(scope.program_name()),
            ..gap
        });
        for type_name in &scope.subject().program.resource_types {
            self.report
                .unreached
                .entry(type_name.clone())
                .or_insert_with(|| format!("{}: {detail}", scope.named("no-fault")));
        }
    }

    /// Tells the user of each distinct finding that comes with no fault at all.
    fn announce(&mut self, scope: Scope<'_>, cases: &[CaseResult], has_secrets: bool) {
        for finding @ Finding { kind, blame, .. } in cases
            .iter()
            .filter(|case| case.has_sound_findings())
            .flat_map(|case| &case.judgement.findings)
        {
            if !self
                .report
                .findings
                .iter()
                .any(|known| known.finding.signature == finding.signature)
            {
                let lead = format!("with no fault there is already a finding, {kind}");
                scope.say(format!(
                    "{lead}, which no fault will be blamed for (blame: {blame})"
                ));
                let (finding, trials) = (finding.clone(), vec![cases[0].name.clone()]);
                let reproduction = if has_secrets {
                    Reproduction::default()
                } else {
                    cases[0].reproduction.clone()
                };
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

    /// Writes each program's trials to its folder, and gives each its job. One that the API models refuse is not planned.
    pub fn with_jobs(&mut self, all: Vec<PlannedTrial>) -> Result<Vec<(PlannedTrial, Job)>> {
        let mut trials = Vec::new();
        for (at, own) in all
            .into_iter()
            .into_group_map_by(|one| one.program)
            .into_iter()
            .sorted_by_key(|(at, _)| *at)
        {
            let (scope, plan) = &self.programs[at];
            for (job, one) in scope
                .trial_jobs(plan, "trials.yaml", &own)?
                .into_iter()
                .zip(own)
            {
                match job {
                    Ok(job) => trials.push((one, job)),
                    Err(problem) => {
                        let gap = Gap::new(Unit::Omission, one.name, Why::Unplannable);
                        self.report.gaps.push(gap.because(problem.message));
                    }
                }
            }
        }
        Ok(trials)
    }
}

/// Why a program could not even be started.
fn why_refused(scope: Scope<'_>, error: &anyhow::Error) -> Why {
    if scope.subject().program.needs_trust.is_some() && !scope.harness.shared.options.trusts_program
    {
        return Why::NeedsTrust;
    }
    let is_bad_input = error.is::<Problem>()
        || error.is::<Problems>()
        || error
            .downcast_ref::<ToolError>()
            .is_some_and(ToolError::is_bad_input);
    if is_bad_input {
        Why::BadInput
    } else {
        Why::HarnessFailed
    }
}

fn first_line(error: &anyhow::Error) -> String {
    format!("{error:#}")
        .lines()
        .next()
        .unwrap_or_default()
        .into()
}
