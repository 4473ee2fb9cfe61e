//! Runs the steps that a suite wrote.
//!
//! A *branch* is one of the sequences of steps that a `parallel` step runs at once. `scope` has what a step inherits
//! from that `parallel`, and is `None` outside one. A *place* is a position in the suite's file. A command's *reach* is
//! the options that say which resources it works on, such as `target` and `replace`.

use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use serde_json::Value;

use super::assertion;
use super::command::Commands;
use super::compare::Comparison;
use super::context::CaseContext;
use super::placeholders::Placeholders;
use super::tools::StackTools;
use crate::clock::Guard;
use crate::engine::{Command, Recovery};
use crate::history::{Branch, Diagnostic, Event, Exit, Expect, Outcome, StepId, StepInfo};
use crate::model::{Action, EngineKind, LONGEST_HOLD, Reach, Verb, urn};
use crate::proxy::Faults;
use crate::suite::{
    CloudStep, EngineStep, MAIN_STACK, Parallel, STORED_IDENTITY, Step, StepKind, Wait,
};
use crate::support::Place;

/// What a step inherits from the `parallel` that it is in.
struct ParallelScope<'a> {
    branch: Branch,
    faults: &'a Faults,
    expect_place: Option<&'a Place>,
}

pub(super) struct StepRunner<'a> {
    pub case: &'a CaseContext<'a>,
    pub commands: &'a Commands<'a>,
}

impl StepRunner<'_> {
    pub async fn run(&self, step: &Step) -> Result<()> {
        match &step.kind {
            StepKind::Parallel(parallel) => self.parallel(parallel, step).await?,
            _ => {
                self.step(step, None).await?;
            }
        }
        Ok(())
    }

    /// Runs any step but a `parallel`. A step that runs a command or makes a call has an outcome.
    async fn step(
        &self,
        step: &Step,
        scope: Option<&ParallelScope<'_>>,
    ) -> Result<Option<Outcome>> {
        let info = |action, stack: &str| StepInfo {
            action,
            stack: stack.into(),
            place: step.place.clone(),
            branch: scope.map(|scope| scope.branch),
            ..StepInfo::default()
        };
        let ran = match &step.kind {
            StepKind::Engine(engine) => {
                let info = info(engine.verb.action(), &engine.stack);
                self.engine_step(engine, info, scope).await.map(Some)
            }
            StepKind::Cloud(cloud) => {
                let info = info(Action::Cloud, MAIN_STACK);
                self.cloud_step(cloud, info, scope).await.map(Some)
            }
            StepKind::Assert(assertion) => {
                let id = self.case.begin(info(Action::Assert, MAIN_STACK));
                let evaluated = assertion::evaluate(self.case, id, assertion).await;
                evaluated.map(|()| None)
            }
            StepKind::Recover { stack, pending } => {
                let how = Recovery::Full(Placeholders::of(self.case, stack).pending(pending)?);
                let info = info(Action::Recover, stack);
                self.commands.recover(&how, info).await.map(|()| None)
            }
            StepKind::Wait(wait) => {
                let id = self.case.begin(info(Action::Wait, MAIN_STACK));
                self.wait(wait, id, scope).await.map(|()| None)
            }
            StepKind::Parallel(_) => Err(anyhow!("a `parallel` cannot hold another")),
        };
        ran.with_context(|| match &step.place {
            Some(place) => format!("the step at {place} could not run"),
            None => String::new(),
        })
    }

    /// Runs a `wait` step: sleeps on the case's clock, lets the lag pass, or waits for a call of another branch to
    /// succeed.
    async fn wait(&self, wait: &Wait, id: StepId, scope: Option<&ParallelScope<'_>>) -> Result<()> {
        let clock = self.case.traffic.clock();
        let _waiting = clock.waiting();
        match wait {
            Wait::For(duration) => clock.sleep(*duration).await,
            Wait::Lag => {
                self.case.traffic.account.lag.pass();
                self.case.record(id, Event::LagPassed);
            }
            Wait::Call(call) => {
                let scope = scope.context("there is no other branch")?;
                let success = scope.faults.success_of(call);
                let waited = clock.timeout(LONGEST_HOLD, success).await;
                waited.with_context(|| format!("{call} never succeeded"))?;
            }
        }
        Ok(())
    }

    /// Makes an out-of-band call. Outside a `parallel`, the cloud is read afterwards.
    async fn cloud_step(
        &self,
        step: &CloudStep,
        info: StepInfo,
        scope: Option<&ParallelScope<'_>>,
    ) -> Result<Outcome> {
        let params = Placeholders::of(self.case, MAIN_STACK).value(&step.params)?;
        let (expect, expect_place) = step.expect.of(self.case.job.engine).unzip();
        let expect = Placeholders::of(self.case, MAIN_STACK).expect(expect.unwrap_or_default())?;
        let id = self.case.begin(StepInfo {
            keep: step.keep,
            expect,
            expect_place,
            ..info
        });
        let region = step.region.as_ref().unwrap_or(&self.case.job.case.region);
        let response = self
            .case
            .traffic
            .out_of_band(id, &step.operation, region, &params)
            .await?;
        let mut outcome = Outcome::default();
        if response.output().is_none() {
            let message = format!(
                "{} answered {}",
                step.operation.call(),
                response.explanation()
            );
            outcome.exit = Exit::Failed;
            outcome.errors = vec![Diagnostic::classify(None, message)];
        }
        self.case
            .record(id, Event::StepEnded(outcome.clone().into()));
        match scope {
            None => {
                self.commands.observer.read_cloud(id).await;
            }
            // Another branch, or a fault rule, may be waiting for this call to succeed.
            Some(scope) if outcome.succeeded() => scope.faults.note_success(&step.operation.call()),
            Some(_) => {}
        }
        Ok(outcome)
    }

    /// Gives the stack the step's program, providers and variables, and runs the step's command.
    async fn engine_step(
        &self,
        step: &EngineStep,
        info: StepInfo,
        scope: Option<&ParallelScope<'_>>,
    ) -> Result<Outcome> {
        let name = step.stack.as_str();
        let earlier = self.case.stack(name, |stack| stack.tools.clone()).ok();
        let tools = StackTools::after(
            earlier.as_ref(),
            self.case.job,
            &self.case.run.options,
            step,
        );
        let config = self.commands.configure(name, tools, &step.vars).await?;
        let verb = self.filled_verb(step)?;
        let reach = Reach {
            targets: self.resource_names(name, &step.reach.targets)?,
            replaced: self.resource_names(name, &step.reach.replaced)?,
            ..step.reach
        };
        let shared_faults = scope.map(|scope| scope.faults.clone()).unwrap_or_default();
        let faults = shared_faults.with(Placeholders::of(self.case, name).rules(&step.faults)?);
        let (expect, expect_place) = self.expectation(step, scope, &faults)?;
        let command = Command {
            config,
            verb,
            reach,
            refresh: !step.skips_refresh,
            timeout: self.case.job.time_limit(step.timeout),
            is_teardown: false,
            is_undone_on_failure: expect == Expect::Clean,
        };
        let info = StepInfo {
            expect,
            expect_place,
            reconfigured: step.program.is_some()
                || !step.vars.is_empty()
                || !step.providers.is_empty(),
            edited: step
                .edits
                .iter()
                .flat_map(|edit| edit.paths())
                .cloned()
                .collect(),
            edits: step.edits.iter().flat_map(|edit| edit.in_words()).collect(),
            made_unknown: step
                .edits
                .iter()
                .flat_map(|edit| edit.unknown.keys())
                .cloned()
                .collect(),
            upgraded: earlier.is_some() && !step.providers.is_empty(),
            ..info
        };
        if step.compares {
            let comparison = Comparison {
                case: self.case,
                commands: self.commands,
                edits: &step.edits,
            };
            return comparison.update(info, command, faults).await;
        }
        self.commands.run(info, &command, faults).await
    }

    /// The step's verb, with its placeholders filled.
    fn filled_verb(&self, step: &EngineStep) -> Result<Verb> {
        let placeholders = Placeholders::of(self.case, &step.stack);
        Ok(match &step.verb {
            Verb::Import {
                address,
                id,
                identity,
                afresh,
                verify,
            } => {
                let address = self.resource_name(&step.stack, address)?;
                let identity = if *identity == STORED_IDENTITY {
                    self.stored_identity(&step.stack, &address)?
                } else {
                    placeholders.value(identity)?
                };
                Verb::Import {
                    address,
                    id: placeholders.text(id)?,
                    identity,
                    afresh: *afresh,
                    verify: verify.clone(),
                }
            }
            Verb::EditState { address, edit } => Verb::EditState {
                address: self.resource_name(&step.stack, address)?,
                edit: edit.clone(),
            },
            verb => verb.clone(),
        })
    }

    /// The identity that a resource has in a stack's state.
    fn stored_identity(&self, stack: &str, address: &str) -> Result<Value> {
        let identity = self.case.stack(stack, |stack| {
            let resource = stack.state.managed_at(address);
            resource.map(|resource| resource.identity.clone())
        })?;
        let identity = identity.filter(|identity| !identity.is_null());
        identity.with_context(|| format!("the state has no identity for {address}"))
    }

    /// Names a resource as the job's engine needs it. Pulumi also takes a URN, but Terraform knows only addresses.
    fn resource_name(&self, stack: &str, written: &str) -> Result<String> {
        let name = Placeholders::of(self.case, stack).text(written)?;
        if self.case.job.engine == EngineKind::Pulumi {
            return Ok(name);
        }
        Ok(urn::address(&name))
    }

    fn resource_names(&self, stack: &str, written: &[String]) -> Result<Vec<String>> {
        written
            .iter()
            .map(|name| self.resource_name(stack, name))
            .collect()
    }

    /// How the step's command must end, and the place in the suite that says so. A step with no `expect` must succeed,
    /// unless it has faults or its `parallel` has an `expect`: then any outcome will do.
    fn expectation(
        &self,
        step: &EngineStep,
        scope: Option<&ParallelScope<'_>>,
        faults: &Faults,
    ) -> Result<(Expect, Option<Place>)> {
        if let Some((expect, place)) = step.expect.of(self.case.job.engine) {
            let expect = Placeholders::of(self.case, &step.stack).expect(expect)?;
            return Ok((expect, Some(place)));
        }
        if let Some(place) = scope.and_then(|scope| scope.expect_place) {
            // The `expect` of the `parallel` is checked instead.
            return Ok((Expect::Any, Some(place.clone())));
        }
        if faults.infos().is_empty() {
            Ok((Expect::Success, None))
        } else {
            Ok((Expect::Any, None))
        }
    }

    /// Runs the branches at once. Then records the `parallel` as a step of its own, with what state and cloud hold.
    async fn parallel(&self, parallel: &Parallel, step: &Step) -> Result<()> {
        let faults = Faults::default()
            .with(Placeholders::of(self.case, MAIN_STACK).rules(&parallel.faults)?);
        let (expect, expect_place) = parallel.expect.of(self.case.job.engine).unzip();
        // The steps of the branches get the ids from `first` up to that of the `parallel` itself.
        let first = *self.case.next_step.lock();
        let clock = self.case.traffic.clock();
        let mut branches = Vec::new();
        for (index, steps) in parallel.branches.iter().enumerate() {
            let scope = ParallelScope {
                branch: Branch {
                    index,
                    shared_faults: parallel.faults.len(),
                },
                faults: &faults,
                expect_place: expect_place.as_ref(),
            };
            // Each branch counts as working from the start, so time is skipped only when all of them wait.
            branches.push(self.branch(steps, scope, clock.working()));
        }
        let outcomes = {
            let _waiting = clock.waiting();
            join_all(branches).await
        };
        let outcomes = outcomes.into_iter().collect::<Result<Vec<_>>>();
        let id = self.case.begin(StepInfo {
            action: Action::Parallel,
            stack: MAIN_STACK.into(),
            place: step.place.clone(),
            faults: faults.infos(),
            expect: Placeholders::of(self.case, MAIN_STACK)
                .expect(expect.unwrap_or(Expect::Any))?,
            expect_place,
            ..StepInfo::default()
        });
        *self.case.last_commands.lock() = first..id;
        // No branch is running any more, so each state can be recorded.
        for name in self.case.own_stacks() {
            self.commands.observer.read_state(id, &name, true).await?;
        }
        self.commands.observer.read_cloud(id).await;
        // State and cloud are read only now, and may tell the owners of more calls.
        for branch_step in first..id {
            self.case.complete_step(branch_step);
        }
        let outcome = joined_outcome(outcomes?.concat());
        self.case.record(id, Event::StepEnded(outcome.into()));
        Ok(())
    }

    /// Runs the steps of one branch. `_working` keeps the case's clock from jumping while the branch has work to do.
    async fn branch(
        &self,
        steps: &[Step],
        scope: ParallelScope<'_>,
        _working: Guard,
    ) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for step in steps {
            outcomes.extend(self.step(step, Some(&scope)).await?);
        }
        Ok(outcomes)
    }
}

/// The outcome of a `parallel`, from those of its steps. It has timed out if any step has, and has succeeded only if
/// all have. It has the errors of all the steps.
fn joined_outcome(outcomes: Vec<Outcome>) -> Outcome {
    let has_timed_out = outcomes
        .iter()
        .any(|outcome| outcome.exit == Exit::TimedOut);
    let exit = if has_timed_out {
        Exit::TimedOut
    } else if outcomes.iter().all(Outcome::succeeded) {
        Exit::Succeeded
    } else {
        Exit::Failed
    };
    let locked_out = outcomes.iter().any(|outcome| outcome.locked_out);
    let errors = outcomes
        .into_iter()
        .flat_map(|outcome| outcome.errors)
        .collect();
    Outcome {
        exit,
        locked_out,
        errors,
        ..Outcome::default()
    }
}
