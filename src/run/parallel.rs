//! Runs a `parallel` step's branches, and looks at state and cloud once all have ended.

use anyhow::Result;
use futures::future::join_all;

use super::case::CaseRun;
use crate::history::{Branch, Event, Exit, Expect, Outcome, StepInfo};
use crate::model::Action;
use crate::proxy::Faults;
use crate::suite::{MAIN_STACK, Parallel, Step};
use crate::support::Place;

/// What a step inside a `parallel` has from it.
pub(super) struct Fork<'a> {
    pub branch: Branch,
    pub faults: &'a Faults,
    pub expect_place: Option<&'a Place>,
}

impl CaseRun<'_> {
    pub async fn parallel(&self, parallel: &Parallel, step: &Step) -> Result<()> {
        let faults = Faults::default().with(self.fill_rules(&parallel.faults, MAIN_STACK)?);
        let (expect, expect_place) = parallel.expect.of(self.job.engine).unzip();
        let first = *self.steps.lock();
        let branches = parallel.branches.iter().enumerate().map(|(index, steps)| {
            let branch = Branch { index, shared_faults: parallel.faults.len() };
            self.branch(steps, Fork { branch, faults: &faults, expect_place: expect_place.as_ref() })
        });
        let outcomes = join_all(branches).await.into_iter().collect::<Result<Vec<_>>>();
        let id = self.begin(StepInfo {
            action: Action::Parallel,
            stack: MAIN_STACK.into(),
            place: step.place.clone(),
            faults: faults.infos(),
            expect: self.fill_expect(expect.unwrap_or(Expect::Any), MAIN_STACK)?,
            expect_place,
            ..StepInfo::default()
        });
        *self.last_commands.lock() = first..id;
        for name in self.own_stacks() {
            self.read_state(id, &name, true).await?;
        }
        self.read_cloud(id).await;
        self.record(id, Event::StepEnded(together(outcomes?.concat())));
        Ok(())
    }

    async fn branch(&self, steps: &[Step], fork: Fork<'_>) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for step in steps {
            outcomes.extend(self.step(step, Some(&fork)).await?);
        }
        Ok(outcomes)
    }
}

fn together(outcomes: Vec<Outcome>) -> Outcome {
    let exit = match () {
        () if outcomes.iter().any(|outcome| outcome.exit == Exit::TimedOut) => Exit::TimedOut,
        () if outcomes.iter().all(Outcome::succeeded) => Exit::Succeeded,
        () => Exit::Failed,
    };
    let locked_out = outcomes.iter().any(|outcome| outcome.locked_out);
    Outcome {
        exit,
        locked_out,
        errors: outcomes.into_iter().flat_map(|outcome| outcome.errors).collect(),
        ..Outcome::default()
    }
}
