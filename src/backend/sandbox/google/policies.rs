//! IAM policies. Any object has one, which is read and written whole, under an etag.

use serde_json::{Value, json};

use super::filled::version_of;
use super::serving::Serving;
use crate::api::ApiOperation;
use crate::backend::json::items;
use crate::backend::sandbox::failure::{Failure, Handled};

impl Serving<'_> {
    /// Reads the policy of the call's object, and makes the call be about that policy.
    pub(super) fn read_policy(&mut self) -> Handled {
        self.drop_verb();
        self.object()?;
        self.name += "/:policy/of";
        let stored = self.store.at(self.service, &self.name);
        Ok(stored.unwrap_or_else(|| json!({ "etag": version_of(&Value::Null), "version": 1 })))
    }

    pub(super) fn write_policy(&mut self) -> Handled {
        let present = self.read_policy()?;
        let mut policy = self.body.get("policy").unwrap_or(&self.body).clone();
        let is_stale = policy["etag"]
            .as_str()
            .is_some_and(|etag| !etag.is_empty() && present["etag"] != etag);
        if is_stale && let Some(conflict) = self.operation.known_conflict() {
            return Err(Failure::Refused(conflict));
        }
        let bindings = items(&policy["bindings"]).filter(|binding| binding["members"].is_array());
        let bindings: Vec<_> = bindings.cloned().collect();
        let has_condition = bindings
            .iter()
            .any(|binding| binding["condition"].is_object());
        let Some(members) = policy.as_object_mut() else {
            return Ok(present);
        };
        members.shift_remove("bindings");
        if !bindings.is_empty() {
            members.insert("bindings".into(), bindings.into());
        }
        policy["version"] = if has_condition { 3 } else { 1 }.into();
        // Every write gives a new etag, even one that puts an earlier policy back.
        policy["etag"] = version_of(&json!([present["etag"], policy["bindings"]])).into();
        Ok(self.save(policy))
    }
}
