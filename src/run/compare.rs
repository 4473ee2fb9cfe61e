//! `compare`: runs an update, and then a fresh apply of the same program to hold it against.

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::command::Commands;
use super::context::CaseContext;
use crate::api::Call;
use crate::check;
use crate::engine::Command;
use crate::history::{ChangeKind, Expect, Outcome, StepInfo};
use crate::model::{Action, Reach, Verb};
use crate::proxy::Faults;

const PLAN: Verb = Verb::Plan { save: None };

pub(super) struct Comparison<'a> {
    pub case: &'a CaseContext<'a>,
    pub commands: &'a Commands<'a>,
}

impl Comparison<'_> {
    /// Gives the outcome of the update. The fresh apply is made only if the update may have left something.
    pub async fn update(
        &self,
        info: StepInfo,
        command: Command,
        faults: Faults,
    ) -> Result<Outcome> {
        let plain = StepInfo {
            stack: info.stack.clone(),
            place: info.place.clone(),
            branch: info.branch,
            ..StepInfo::default()
        };
        let own = StepInfo {
            expect: info.expect.clone(),
            expect_place: info.expect_place.clone(),
            compared: true,
            ..plain.clone()
        };
        // Only a plan says which values the update is to change. If the update may fail, so may that.
        let expect = if info.expect.is_failure() {
            Expect::Any
        } else {
            info.expect.clone()
        };
        let planned = self
            .run(StepInfo { expect, ..info }, &command, PLAN)
            .await?;
        if !planned.succeeded() && !own.expect.is_failure() {
            return Ok(planned);
        }
        let outcome = self
            .commands
            .run(
                StepInfo {
                    action: Action::Apply,
                    ..own
                },
                &command,
                faults,
            )
            .await?;
        let command = Command {
            refresh: true,
            ..command
        };
        if outcome.succeeded() {
            self.read(&plain, &command).await?;
        }
        if self.case.traffic.recorder.read(check::may_have_residue) {
            let updated = planned
                .plan
                .iter()
                .flatten()
                .filter(|change| change.kind == ChangeKind::Update);
            let destroy = Command {
                reach: Reach {
                    targets: updated.map(|change| change.address.clone()).collect(),
                    ..Reach::default()
                },
                ..command.clone()
            };
            let fresh = StepInfo {
                fresh: true,
                expect: Expect::Any,
                ..plain
            };
            if self
                .run(fresh.clone(), &destroy, Verb::Destroy)
                .await?
                .succeeded()
                && self
                    .run(fresh.clone(), &command, Verb::default())
                    .await?
                    .succeeded()
            {
                self.read(&fresh, &command).await?;
            }
        }
        Ok(outcome)
    }

    async fn run(&self, info: StepInfo, command: &Command, verb: Verb) -> Result<Outcome> {
        let info = StepInfo {
            action: verb.action(),
            ..info
        };
        self.commands
            .run(
                info,
                &Command {
                    verb,
                    ..command.clone()
                },
                Faults::default(),
            )
            .await
    }

    /// Has the provider plan, and then makes its reads again with no provider between.
    async fn read(&self, info: &StepInfo, command: &Command) -> Result<()> {
        self.run(info.clone(), command, PLAN).await?;
        let (plan, seen) = (
            self.case.last_commands.lock().start,
            self.case.traffic.seen(),
        );
        let reads = seen
            .iter()
            .filter(|it| it.step == plan && it.call.operation.is_read() && it.output().is_some());
        let reads = reads.map(|it| &it.call).filter(|call| {
            !self.case.traffic.account.is_state_call(call)
                && call.operation.check_params(&call.params).is_ok()
        });
        let each = reads.flat_map(|call| {
            [call.params.clone()]
                .into_iter()
                .chain(widened(call))
                .map(move |it| (call, it))
        });
        let id = self.case.begin(StepInfo {
            action: Action::Compare,
            ..info.clone()
        });
        for (call, params) in each
            .unique_by(|(call, params)| (call.operation.call(), params.to_string()))
            .collect_vec()
        {
            self.case
                .traffic
                .out_of_band(id, &call.operation, &call.region, &params)
                .await?;
        }
        Ok(())
    }
}

/// The parameters of a read of one object, less those that narrow it to what the provider expects to find.
fn widened(call: &Call) -> Option<Value> {
    let mut required: Map<_, _> = call.params.as_object()?.clone();
    required.retain(|name, _| call.operation.requires(name));
    (call.operation.verb_and_noun().0 == "Get" && !required.is_empty()).then(|| required.into())
}
