//! Plans all the programs of an exploration, and gathers their plans.
//!
//! A `Scope` is one program of the exploration, with the settings and the harness that run it. A `Plan` has that
//! program's trials, and what its fault-free runs showed.

use std::collections::HashSet;
use std::iter::repeat;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::stream::{self, StreamExt};
use itertools::Itertools;

use super::budget::FAULT_FREE_SHARE;
use super::explorer::{Explorer, Progress};
use super::gathered::{Found, Gathered};
use super::planning::{PlanStatus, PlannedProgram};
use super::saved_plan::Plan;
use super::scope::Scope;
use crate::check::{Finding, type_at};
use crate::history::{Reproduction, TrialKind};
use crate::results::{CaseResult, Discovery, Exploration, ExploredProgram, Gap, Unit, Why};
use crate::run::Harness;
use crate::support::{Problem, Problems};
use crate::toolchain::ToolError;

/// An exploration whose trials are planned, and not yet run.
#[derive(Default)]
pub(super) struct Planned<'a> {
    /// The programs that have run with no fault. A program that did not run cleanly, or only just in time, has no trials.
    pub programs: Vec<(Scope<'a>, Plan)>,
    /// The fault-free runs.
    pub cases: Vec<CaseResult>,
    pub report: Exploration,
}

impl Explorer<'_> {
    /// Plans each program. A program that cannot be run becomes a gap. Planning fails only if the user named just that
    /// program, or if every program fails, and either the first does so for lack of a tool or all have one problem.
    pub(super) async fn plan<'a>(&'a self, harness: &'a Arc<Harness>) -> Result<Planned<'a>> {
        let mut planned = Planned::default();
        planned.report.gaps.extend(self.inapplicable(harness));
        let mut errors = Vec::new();
        for (scope, program) in self.plan_each_program(harness).await {
            planned.report.programs.push(ExploredProgram {
                name: scope.program_name(),
                types: self.programs.chosen_types_of(scope.found),
                resources: Vec::new(),
            });
            match program {
                Ok(program) => planned.add(scope, program),
                Err(error) => {
                    planned.leave_out(scope, why_refused(scope, &error), &first_line(&error));
                    errors.push(error);
                }
            }
        }
        let has_one_problem =
            errors.iter().map(ToString::to_string).all_equal() && errors.len() > 1;
        if errors.len() == self.programs.found.len()
            && let Some(first) = errors.into_iter().next()
            && (self.programs.is_single
                || first.is::<ToolError>()
                || (has_one_problem && first.is::<Problem>()))
        {
            return Err(first);
        }
        for (name, error) in &self.programs.unreadable {
            planned.add_unreadable(name, error);
        }
        planned.add_choice_of_types(self.programs);
        planned.report.tested_arguments = self.programs.tested_arguments.clone();
        if !self.programs.is_single {
            planned.note_provider_types(harness);
        }
        Ok(planned)
    }

    /// Returns a gap that says why the trials that make values up cannot be made, if any was asked for and the run is in
    /// a real account.
    pub(super) fn inapplicable(&self, harness: &Harness) -> Option<Gap> {
        let mut kinds = self.kinds.to_vec();
        kinds.retain(|kind| {
            matches!(
                kind,
                TrialKind::Change | TrialKind::Value | TrialKind::Convention
            )
        });
        if kinds.is_empty() || !harness.shared.options.cloud.is_real() {
            return None;
        }
        let name = format!("{} trials", kinds.iter().join(" and "));
        let why = "they make values up, which is safe only in the sandbox";
        Some(Gap::new(Unit::Omission, name, Why::Unplannable).because(why))
    }

    /// Plans several programs at a time, and returns them sorted by name.
    async fn plan_each_program<'a>(
        &'a self,
        harness: &'a Arc<Harness>,
    ) -> Vec<(Scope<'a>, Result<PlannedProgram>)> {
        // Among many programs, none starts after a share of the budget, so that time is left for trials.
        let last_start = if self.programs.is_single {
            None
        } else {
            self.after_share(FAULT_FREE_SHARE)
        };
        (self.show)(Progress::Planned(self.programs.found.len()));
        let plan_program = async |found| {
            let scope = Scope {
                explorer: self,
                harness,
                found,
            };
            let program = plan_if_in_time(scope, last_start).await;
            (self.show)(Progress::Done);
            (scope, program)
        };
        let mut programs: Vec<_> = stream::iter(new_types_first(&self.programs.found))
            .map(plan_program)
            .buffer_unordered(2 * harness.at_once())
            .collect()
            .await;
        programs.sort_by_key(|(scope, _)| &scope.found.name);
        programs
    }
}

/// Orders programs from the fewest types to the most, and then moves those that add a type to the front.
fn new_types_first(programs: &[Found]) -> Vec<&Found> {
    let smallest_first = programs
        .iter()
        .sorted_by_key(|found| found.subject.program.resource_types.len());
    let mut types = HashSet::new();
    let mut with_new_type = Vec::new();
    let mut others = Vec::new();
    for found in smallest_first {
        let known = types.len();
        types.extend(&found.subject.program.resource_types);
        if types.len() > known {
            with_new_type.push(found);
        } else {
            others.push(found);
        }
    }
    [with_new_type, others].concat()
}

/// Plans a program's trials, unless `last_start` has passed or the run was interrupted: then the program is marked as
/// over budget. A program with a saved plan is planned even so, since that costs little.
async fn plan_if_in_time(scope: Scope<'_>, last_start: Option<Instant>) -> Result<PlannedProgram> {
    let is_late =
        scope.harness.is_stopping() || last_start.is_some_and(|last| last < Instant::now());
    if is_late && !scope.has_saved_plan() {
        return Ok(PlannedProgram {
            cases: Vec::new(),
            plan: Plan::default(),
            status: PlanStatus::OverBudget,
        });
    }
    scope.plan_program().await
}

/// What kept a program's fault-free runs from a verdict, in their own words if they have any.
fn first_reason(cases: &[CaseResult], why: Why) -> String {
    match cases.iter().find_map(|case| case.judgement.reasons.first()) {
        Some(reason) => reason.to_string(),
        None => why.text().into(),
    }
}

impl<'a> Planned<'a> {
    /// Adds one program's plan and fault-free runs to the exploration, and reports their findings, learnt types and
    /// gaps.
    fn add(&mut self, scope: Scope<'a>, program: PlannedProgram) {
        let PlannedProgram {
            mut cases,
            plan,
            status,
        } = program;
        // What the fault-free runs found is reported and compared, even if the budget ended before trials were planned.
        self.announce_findings(scope, &cases, &plan);
        match status {
            PlanStatus::OverBudget => {
                let why = if scope.harness.is_stopping() {
                    Why::Interrupted
                } else {
                    Why::OverBudget
                };
                self.leave_out(scope, why, why.text());
                if cases.is_empty() {
                    return;
                }
            }
            PlanStatus::Unusable(why) => self.leave_out(scope, why, &first_reason(&cases, why)),
            PlanStatus::Complete => {
                if let Some(why) = plan.obstacle {
                    self.leave_out(scope, why, &first_reason(&cases, why));
                }
                self.add_learnt_types(scope, &plan, &mut cases);
                self.report.arguments.extend(plan.arguments.clone());
                // The trials were planned from the last fault-free runs.
                let unchecked = &cases[cases.len() - 1].judgement.unchecked;
                self.add_resources(scope, &plan, unchecked);
                for line in &plan.left_out {
                    let (name, detail) = line.split_once(": ").unwrap_or((line, ""));
                    let gap = Gap::new(Unit::Omission, name, Why::Unplannable);
                    self.report.gaps.push(gap.because(detail));
                }
            }
        }
        self.programs.push((scope, plan));
        self.cases.append(&mut cases);
    }

    /// Reports the types that the fault-free runs learnt. Their resources no longer count as unchecked.
    fn add_learnt_types(&mut self, scope: Scope<'_>, plan: &Plan, cases: &mut [CaseResult]) {
        if plan.learnt.is_empty() {
            return;
        }
        let names = plan.learnt.keys().join(", ");
        scope.say(format!("learnt how to check {names}"));
        self.report.learnt.extend(plan.learnt.keys().cloned());
        for case in cases {
            let unchecked = &mut case.judgement.unchecked;
            unchecked.retain(|address| !plan.learnt.contains_key(&type_at(address)));
        }
    }

    /// Lists in the report the resources of the program that was added last. A resource also gets a gap if no trial is
    /// aimed at it, or if it is among `unchecked`, the resources whose objects the checks cannot see.
    fn add_resources(&mut self, scope: Scope<'_>, plan: &Plan, unchecked: &[String]) {
        for (address, why) in &plan.resources {
            if let Some(program) = self.report.programs.last_mut() {
                program.resources.push(address.clone());
            }
            let why = match why {
                Some(why) => *why,
                None if unchecked.contains(address) => Why::Unseen,
                None => continue,
            };
            self.report.gaps.push(Gap {
                program: Some(scope.program_name()),
                resource: Some(address.clone()),
                ..Gap::new(Unit::Resource, scope.named(address), why)
            });
        }
    }

    /// Lists a program that could not be read in the report, with a gap that gives the error.
    fn add_unreadable(&mut self, name: &str, error: &anyhow::Error) {
        self.report.programs.push(ExploredProgram {
            name: name.to_owned(),
            ..ExploredProgram::default()
        });
        self.report.gaps.push(Gap {
            program: Some(name.to_owned()),
            ..Gap::new(Unit::Program, name, Why::Unreadable).because(first_line(error))
        });
    }

    /// Reports what `--type` and `--since` chose. A chosen type with no program stands for the program that it lacks.
    fn add_choice_of_types(&mut self, programs: &Gathered) {
        let unmatched = programs.unmatched_globs.iter().map(ToString::to_string);
        for name in programs.without_program.iter().cloned().chain(unmatched) {
            let detail = "no program that can be read has a resource of this type";
            self.report.programs.push(ExploredProgram {
                name: name.clone(),
                ..ExploredProgram::default()
            });
            self.report.gaps.push(Gap {
                program: Some(name.clone()),
                ..Gap::new(Unit::Program, name, Why::Unplannable).because(detail)
            });
        }
        for name in programs.since.iter().flat_map(|since| &since.left_out) {
            self.report
                .gaps
                .push(Gap::new(Unit::Omission, name, Why::NotSampled));
        }
        self.report.since = programs.since.clone();
    }

    /// Notes every resource type that the builds of the AWS provider have.
    fn note_provider_types(&mut self, harness: &Harness) {
        let binaries = self.cases.iter().flat_map(|case| &case.binaries);
        let builds = binaries
            .filter(|binary| binary.name == "aws")
            .map(|binary| &binary.tool.sha256);
        self.report.provider_types = builds
            .unique()
            .flat_map(|build| harness.shared.resource_types(build))
            .collect();
    }

    /// Reports a program that gets no trial as a gap. Each of its resource types is also noted as unreached, with
    /// `detail` as the reason, unless the type has a reason already.
    fn leave_out(&mut self, scope: Scope<'_>, why: Why, detail: &str) {
        self.report.gaps.push(Gap {
            program: Some(scope.program_name()),
            ..Gap::new(Unit::Program, scope.program_name(), why).because(detail)
        });
        for type_name in &scope.subject().program.resource_types {
            self.report
                .unreached
                .entry(type_name.clone())
                .or_insert_with(|| format!("{}: {detail}", scope.named("no-fault")));
        }
    }

    /// Adds to the report each finding of the fault-free `cases` whose signature is not there yet, and tells the user.
    /// A case whose findings are in doubt is passed over. The program's source is attached only if it can hold no
    /// secret.
    fn announce_findings(&mut self, scope: Scope<'_>, cases: &[CaseResult], plan: &Plan) {
        let sound = cases.iter().filter(|case| case.has_sound_findings());
        let findings = sound.flat_map(|case| repeat(case).zip(&case.judgement.findings));
        for (case, finding) in findings {
            let mut known = self.report.findings.iter();
            if known.any(|known| known.finding.signature == finding.signature) {
                continue;
            }
            let Finding { kind, blame, .. } = finding;
            let lead = format!("with no fault there is already a finding, {kind}");
            scope.say(format!(
                "{lead}, which no fault will be blamed for (blame: {blame})"
            ));
            let reproduction = if plan.secrecy.sources_may_hold_secret {
                Reproduction::default()
            } else {
                case.reproduction.clone()
            };
            self.report.findings.push(Discovery {
                finding: finding.clone(),
                trials: vec![case.name.clone()],
                confirmed: None,
                repro: None,
                reproduction,
            });
        }
    }
}

/// Classifies the error that kept a program from starting: it needs `--trust-program`, its input is bad, or stackquake
/// itself failed.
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

/// An error in one line, with its hint if it has one.
fn first_line(error: &anyhow::Error) -> String {
    if let Some(Problem {
        message,
        hint: Some(hint),
        ..
    }) = error.downcast_ref()
    {
        return format!("{message}; {hint}");
    }
    let text = format!("{error:#}");
    text.lines().next().unwrap_or_default().into()
}
