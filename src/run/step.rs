//! Runs the steps that a suite wrote.

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::join_all;

use super::assertion;
use super::command::Commands;
use super::compare::Comparison;
use super::context::CaseContext;
use super::placeholders::Placeholders;
use super::tools::StackTools;
use crate::engine::{Command, Recovery};
use crate::history::{Branch, Diagnostic, Event, Exit, Expect, Outcome, StepId, StepInfo};
use crate::model::{Action, EngineKind, LONGEST_HOLD, Reach, Verb, urn};
use crate::proxy::Faults;
use crate::suite::{CloudStep, EngineStep, MAIN_STACK, Parallel, Step, StepKind, Wait};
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
            StepKind::Parallel(parallel) => self.parallel(parallel, step).await,
            _ => self.step(step, None).await.map(drop),
        }
    }

    /// Any step but a `parallel`. One that runs a command or makes a call has an outcome.
    async fn step(
        &self,
        step: &Step,
        scope: Option<&ParallelScope<'_>>,
    ) -> Result<Option<Outcome>> {
        let (place, branch) = (step.place.clone(), scope.map(|scope| scope.branch));
        let base = StepInfo {
            place: place.clone(),
            branch,
            ..StepInfo::default()
        };
        let info = |action, stack: &str| StepInfo {
            action,
            stack: stack.into(),
            ..base.clone()
        };
        let ran = match &step.kind {
            StepKind::Engine(engine) => self
                .engine_step(engine, info(engine.verb.action(), &engine.stack), scope)
                .await
                .map(Some),
            StepKind::Cloud(cloud) => self
                .cloud_step(cloud, info(Action::Cloud, MAIN_STACK), scope)
                .await
                .map(Some),
            StepKind::Assert(assertion) => {
                let id = self.case.begin(info(Action::Assert, MAIN_STACK));
                assertion::evaluate(self.case, id, assertion)
                    .await
                    .map(|()| None)
            }
            StepKind::Recover { stack, pending } => {
                let how = Recovery::Full(Placeholders::of(self.case, stack).pending(pending)?);
                self.commands
                    .recover(&how, info(Action::Recover, stack))
                    .await
                    .map(|()| None)
            }
            StepKind::Wait(wait) => self
                .wait(wait, self.case.begin(info(Action::Wait, MAIN_STACK)), scope)
                .await
                .map(|()| None),
            StepKind::Parallel(_) => Err(anyhow::anyhow!("a `parallel` cannot hold another")),
        };
        let context = place.map(|place| format!("the step at {place} could not run"));
        ran.context(context.unwrap_or_default())
    }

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
                let success = scope
                    .context("there is no other branch")?
                    .faults
                    .success_of(call);
                let waited = clock.timeout(LONGEST_HOLD, success).await;
                waited.with_context(|| format!("{call} never succeeded"))?;
            }
        }
        Ok(())
    }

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
        let reply = self
            .case
            .traffic
            .out_of_band(id, &step.operation, region, &params)
            .await?;
        let mut outcome = Outcome::default();
        if reply.output().is_none() {
            let message = format!("{} answered {}", step.operation.call(), reply.explanation());

            (outcome.exit, outcome.errors) =
                (Exit::Failed, vec![Diagnostic::classify(None, message)]);
        }
        self.case
            .record(id, Event::StepEnded(outcome.clone().into()));
        match scope {
            None => drop(self.commands.observer.read_cloud(id).await),
            Some(scope) if outcome.succeeded() => scope.faults.note_success(&step.operation.call()),
            Some(_) => {}
        }
        Ok(outcome)
    }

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
        let fill = Placeholders::of(self.case, name);
        // Terraform knows a resource only by its address.
        let resource = |text: &String| match self.case.job.engine {
            EngineKind::Pulumi => fill.text(text),
            _ => fill.text(text).map(|text| urn::address(&text)),
        };
        let verb = match &step.verb {
            Verb::Import {
                address,
                id,
                identity,
                afresh,
            } => Verb::Import {
                address: resource(address)?,
                id: fill.text(id)?,
                identity: fill.value(identity)?,
                afresh: *afresh,
            },
            Verb::EditState { address, edit } => Verb::EditState {
                address: resource(address)?,
                edit: edit.clone(),
            },
            verb => verb.clone(),
        };
        let filled = |all: &[String]| all.iter().map(resource).collect::<Result<_>>();
        let (targets, replaced) = (filled(&step.reach.targets)?, filled(&step.reach.replaced)?);
        let reach = Reach {
            targets,
            replaced,
            ..step.reach
        };
        let shared_faults = scope.map(|scope| scope.faults.clone()).unwrap_or_default();
        let faults = shared_faults.with(fill.rules(&step.faults)?);
        let (expect, expect_place) = match (
            step.expect.of(self.case.job.engine),
            scope.and_then(|scope| scope.expect_place),
        ) {
            (Some((expect, place)), _) => (fill.expect(expect)?, Some(place)),
            // The `expect` of the `parallel` is checked instead.
            (None, Some(place)) => (Expect::Any, Some(place.clone())),
            (None, None) => (
                if faults.infos().is_empty() {
                    Expect::Success
                } else {
                    Expect::Any
                },
                None,
            ),
        };
        let reconfigured =
            step.program.is_some() || !step.vars.is_empty() || !step.providers.is_empty();
        let (refresh, timeout) = (!step.skips_refresh, self.case.job.time_limit(step.timeout));
        let is_undone_on_failure = expect == Expect::Clean;
        let command = Command {
            config,
            verb,
            reach,
            refresh,
            timeout,
            is_teardown: false,
            is_undone_on_failure,
        };
        let (edited, upgraded) = (
            step.edited.clone(),
            earlier.is_some() && !step.providers.is_empty(),
        );
        let info = StepInfo {
            expect,
            expect_place,
            reconfigured,
            edited,
            upgraded,
            ..info
        };
        if step.compares {
            return Comparison {
                case: self.case,
                commands: self.commands,
            }
            .update(info, command, faults)
            .await;
        }
        self.commands.run(info, &command, faults).await
    }

    async fn parallel(&self, parallel: &Parallel, step: &Step) -> Result<()> {
        let faults = Faults::default()
            .with(Placeholders::of(self.case, MAIN_STACK).rules(&parallel.faults)?);
        let (expect, expect_place) = parallel.expect.of(self.case.job.engine).unzip();
        let first = *self.case.next_step.lock();
        let branches = parallel.branches.iter().enumerate().map(|(index, steps)| {
            let branch = Branch {
                index,
                shared_faults: parallel.faults.len(),
            };
            self.branch(
                steps,
                ParallelScope {
                    branch,
                    faults: &faults,
                    expect_place: expect_place.as_ref(),
                },
            )
        });
        // Each branch counts as working from the start, so time is skipped only when all of them wait.
        let clock = self.case.traffic.clock();
        let branches: Vec<_> = branches
            .map(|branch| {
                let working = clock.working();
                branch.inspect(|_| drop(working))
            })
            .collect();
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
        for name in self.case.own_stacks() {
            self.commands.observer.read_state(id, &name, true).await?;
        }
        self.commands.observer.read_cloud(id).await;
        // State and cloud are read only now, and may tell the owners of more calls.
        for branch_step in first..id {
            self.case.complete_step(branch_step);
        }
        self.case.record(
            id,
            Event::StepEnded(joined_outcome(outcomes?.concat()).into()),
        );
        Ok(())
    }

    async fn branch(&self, steps: &[Step], scope: ParallelScope<'_>) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for step in steps {
            outcomes.extend(self.step(step, Some(&scope)).await?);
        }
        Ok(outcomes)
    }
}

/// The outcome of a `parallel`, from those of its steps.
fn joined_outcome(outcomes: Vec<Outcome>) -> Outcome {
    let exit = match () {
        () if outcomes
            .iter()
            .any(|outcome| outcome.exit == Exit::TimedOut) =>
        {
            Exit::TimedOut
        }
        () if outcomes.iter().all(Outcome::succeeded) => Exit::Succeeded,
        () => Exit::Failed,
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
