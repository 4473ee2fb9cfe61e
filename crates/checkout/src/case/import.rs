//! Turns a test's step with `ImportState` into an `import` step.

use serde_json::{Map, Value as Json, json};

use super::fields::{Record, address_of, text_of};
use super::{Writer, suite_text};
use crate::go::{Halt, Value};
use crate::library::state;

impl Writer<'_> {
    pub(super) fn add_import(
        &mut self,
        step: &Record,
        mut keys: Map<String, Json>,
    ) -> Result<(), Halt> {
        let origin = &step.origin;
        let address = address_of(step.get("ResourceName").unwrap_or(&Value::Nil), origin)?;
        let is_by_identity = matches!(
            step.get("ImportStateKind"),
            Some(Value::Foreign(kind)) if kind.name.ends_with("Identity")
        );
        if is_by_identity {
            keys.insert("identity".into(), "stored".into());
        } else {
            keys.insert("id".into(), self.import_id(step, &address)?.into());
        }
        keys.insert("address".into(), address.into());
        // The library imports into a state of its own, and throws that away unless it is told to keep it.
        if !step.flag("ImportStatePersist")? {
            keys.insert("verify".into(), json!({ "ignore": self.ignored(step)? }));
        }
        // An import by a block must plan no change, and that plan is not made.
        if matches!(step.get("ImportStateKind"), Some(Value::Foreign(kind)) if kind.name.starts_with("ImportBlock"))
        {
            self.case.dropped_checks += 1;
        }
        if let Some(check) = step.get("ImportStateCheck") {
            self.drop_check(check, origin);
        }
        self.add("import", keys, origin);
        Ok(())
    }

    /// The id that the step gives or works out from state, or else the resource's own id.
    fn import_id(&self, step: &Record, address: &str) -> Result<String, Halt> {
        let origin = &step.origin;
        let id = match (step.get("ImportStateIdFunc"), step.get("ImportStateId")) {
            (Some(function), _) => {
                self.first_result(function, &[origin.term(state::STATE, Vec::new())], origin)?
            }
            (None, Some(id)) => id.clone(),
            (None, None) => state::attribute(address, "id"),
        };
        let prefix = step
            .get("ImportStateIdPrefix")
            .cloned()
            .unwrap_or("".into());
        Ok(suite_text(&prefix, origin)? + &suite_text(&id, origin)?)
    }

    /// The starts of the names of the attributes that are not compared after the import.
    fn ignored(&mut self, step: &Record) -> Result<Vec<String>, Halt> {
        if !step.flag("ImportStateVerify")? {
            // Every name starts with the empty text.
            return Ok(vec![String::new()]);
        }
        self.case.kept_checks += 1;
        let starts = step.list("ImportStateVerifyIgnore")?.iter();
        starts
            .map(|start| text_of(start, &step.origin).map(str::to_owned))
            .collect()
    }
}
