//! Finds the steps in which a test updates one working program to another.

use serde_json::{Map, Value as Json};

use super::Writer;
use super::fields::Record;
use crate::go::Halt;
use crate::test::Update;

#[derive(Default)]
pub(super) struct Updates {
    pub found: Vec<Update>,
    /// The program that the latest apply left in place, if it was an ordinary one.
    applied: Option<String>,
}

impl Writer<'_> {
    /// Notes the update that a step makes, if it makes one. `keys` are the step's `terraform`, `vars` and `providers`.
    pub(super) fn note_update(
        &mut self,
        step: &Record,
        keys: &Map<String, Json>,
    ) -> Result<(), Halt> {
        let changes_nothing = step.flag("ImportState")?
            || step.flag("PlanOnly")?
            || step.flag("RefreshState")?
            || step.get("ExpectError").is_some();
        if changes_nothing {
            return Ok(());
        }
        let previous = self.updates.applied.take();
        let is_ordinary = !step.flag("Destroy")?
            && !step.flag("ExpectNonEmptyPlan")?
            && !keys.contains_key("vars")
            && self.providers.is_empty();
        // The first program is the case's own, and so is not among its step's keys.
        let program = keys.get("terraform").unwrap_or(&self.case.program);
        let (Some(program), true) = (program.as_str(), is_ordinary) else {
            return Ok(());
        };
        if let Some(from) = previous
            && from != program
        {
            self.updates.found.push(Update {
                name: format!("{}/step-{}", self.stand_ins.test_name(), self.number),
                from,
                to: program.into(),
            });
        }
        self.updates.applied = Some(program.into());
        Ok(())
    }
}
