//! `compare`: runs an update, and then a fresh apply of the same program to compare the update with.
//!
//! *Residue* is something that an update leaves in the cloud, and that a fresh apply would not have made.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Map, Value};

use super::command::Commands;
use super::context::CaseContext;
use super::stack::Stack;
use super::unplanned::{self, Unplanned};
use crate::api::Call;
use crate::check;
use crate::engine::Command;
use crate::history::{ChangeKind, Event, Expect, Outcome, StepId, StepInfo};
use crate::model::{Action, Language, Reach, Verb};
use crate::program::ResourceEdit;
use crate::proxy::Faults;

const PLAN: Verb = Verb::Plan { save: None };

pub(super) struct Comparison<'a> {
    pub case: &'a CaseContext<'a>,
    pub commands: &'a Commands<'a>,
    /// The edits that the update is to carry out, if the step has any.
    pub edits: &'a [ResourceEdit],
}

impl Comparison<'_> {
    /// Plans and applies an update, and returns its outcome. If the update may have left residue, the updated resources
    /// are then destroyed and created afresh, so that the checks can compare the two results. If the plan fails and the
    /// update is not expected to fail, nothing is applied and the plan's outcome is returned.
    pub async fn update(
        &self,
        info: StepInfo,
        command: Command,
        faults: Faults,
    ) -> Result<Outcome> {
        // The extra steps of the comparison take only the stack, place and branch of the update's step.
        let plain = StepInfo {
            stack: info.stack.clone(),
            place: info.place.clone(),
            branch: info.branch,
            ..StepInfo::default()
        };
        let apply_info = StepInfo {
            action: Action::Apply,
            expect: info.expect.clone(),
            expect_place: info.expect_place.clone(),
            compared: true,
            ..plain.clone()
        };
        // Only a plan says which values the update is to change. If the update may fail, so may the plan.
        let expect = if info.expect.is_failure() {
            Expect::Any
        } else {
            info.expect.clone()
        };
        let planned = self
            .run(StepInfo { expect, ..info }, &command, PLAN)
            .await?;
        if !planned.succeeded() && !apply_info.expect.is_failure() {
            return Ok(planned);
        }
        let outcome = self.commands.run(apply_info, &command, faults).await?;
        let command = Command {
            refresh: true,
            ..command
        };
        if outcome.succeeded() {
            self.read(&plain, &command).await?;
        }
        let mut unplanned = Vec::new();
        // With `ignore_changes`, the engine itself leaves edits out of the plan.
        if outcome.succeeded() && !command.config.program.has_word("ignore_changes") {
            let plan = planned.plan.as_deref().unwrap_or_default();
            let find = |stack: &mut Stack| unplanned::find(self.edits, plan, &stack.state);
            unplanned = self.case.stack(&plain.stack, find)?;
        }
        if !unplanned.is_empty() || self.case.traffic.recorder.read(check::may_have_residue) {
            self.apply_afresh(plain, &command, &planned, &unplanned)
                .await?;
        }
        Ok(outcome)
    }

    /// Destroys the resources that `planned` updates or that have `unplanned` values, creates them again, and reads the
    /// new objects. Stops without an error if the destroy or the apply fails.
    async fn apply_afresh(
        &self,
        info: StepInfo,
        command: &Command,
        planned: &Outcome,
        unplanned: &[Unplanned],
    ) -> Result<()> {
        // The destroy is targeted at the resources that were updated in place. Terraform destroys their dependents too,
        // and Pulumi must be asked to.
        let mut reach = Reach {
            has_dependents: command.config.program.language == Language::Pulumi,
            ..Reach::default()
        };
        for change in planned.plan.iter().flatten() {
            if change.kind == ChangeKind::Update {
                reach.targets.push(change.address.clone());
            }
        }
        for Unplanned { resource, .. } in unplanned {
            if !reach.targets.contains(&resource.address) {
                reach.targets.push(resource.address.clone());
            }
        }
        let destroy = Command {
            reach,
            ..command.clone()
        };
        let fresh = StepInfo {
            fresh: true,
            expect: Expect::Any,
            ..info
        };
        let destroyed = self.run(fresh.clone(), &destroy, Verb::Destroy).await?;
        if !destroyed.succeeded() {
            return Ok(());
        }
        let applied = self.run(fresh.clone(), command, Verb::default()).await?;
        if !applied.succeeded() {
            return Ok(());
        }
        let apply_step = self.case.last_commands.lock().start;
        for values in unplanned {
            if let Some(change) = self
                .case
                .stack(&fresh.stack, |stack| values.shown_by(&stack.state))?
            {
                self.case.record(apply_step, Event::EditNotPlanned(change));
            }
        }
        self.read(&fresh, command).await
    }

    /// Runs `command` with another verb, and with faults off.
    async fn run(&self, info: StepInfo, command: &Command, verb: Verb) -> Result<Outcome> {
        let info = StepInfo {
            action: verb.action(),
            ..info
        };
        let command = Command {
            verb,
            ..command.clone()
        };
        self.commands.run(info, &command, Faults::default()).await
    }

    /// Runs a plan, and then repeats the provider's reads out of band, to record what the cloud itself holds.
    async fn read(&self, info: &StepInfo, command: &Command) -> Result<()> {
        self.run(info.clone(), command, PLAN).await?;
        let plan_step = self.case.last_commands.lock().start;
        let reads = self.reads_to_repeat(plan_step);
        let id = self.case.begin(StepInfo {
            action: Action::Compare,
            ..info.clone()
        });
        for (call, params) in &reads {
            self.case
                .traffic
                .out_of_band(id, &call.operation, &call.region, params)
                .await?;
        }
        Ok(())
    }

    /// The distinct reads that succeeded in a step, each with the parameters to repeat it with. A `Get` that has
    /// optional parameters is listed a second time without them. The engine's reads of its own state, and reads that do
    /// not fit the API's model, are left out.
    fn reads_to_repeat(&self, step: StepId) -> Vec<(Call, Value)> {
        let mut reads = Vec::new();
        let mut listed = HashSet::new();
        for seen in self.case.traffic.seen() {
            let call = &seen.call;
            if seen.step != step || !call.operation.is_read() || seen.output().is_none() {
                continue;
            }
            if self.case.traffic.account.is_state_call(call)
                || call.operation.check_params(&call.params).is_err()
            {
                continue;
            }
            let mut variants = vec![call.params.clone()];
            variants.extend(widened(call));
            for params in variants {
                if listed.insert((call.operation.call(), params.to_string())) {
                    reads.push((call.clone(), params));
                }
            }
        }
        reads
    }
}

/// Returns only the required parameters of a `Get` call. Optional ones can narrow the response to what the provider
/// expects, and so hide residue. Returns `None` for any other call, or if no required parameter is given.
fn widened(call: &Call) -> Option<Value> {
    let mut required: Map<_, _> = call.params.as_object()?.clone();
    required.retain(|name, _| call.operation.requires(name));
    let (verb, _) = call.operation.verb_and_noun();
    if verb != "Get" || required.is_empty() {
        return None;
    }
    Some(required.into())
}
