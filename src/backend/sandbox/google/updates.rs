//! Updates: masks, patches and replacements, and the etags and fingerprints that guard them.

use serde_json::{Value, json};

use super::filled::{VERSIONS, note_change};
use super::serving::Serving;
use crate::api::google::{self, Typed};
use crate::backend::json::members;
use crate::backend::sandbox::failure::{Failure, Handled};

/// The members that an update leaves as they are, whatever it sends.
const FIXED: [&str; 8] = [
    "name",
    "id",
    "uid",
    "kind",
    "selfLink",
    "region",
    "zone",
    "creationTimestamp",
];

impl Serving<'_> {
    pub(super) fn update(&mut self) -> Handled {
        self.take_name_from_query();
        let method = self.operation.method();
        let counterpart = method
            .short_name()
            .replacen("update", "get", 1)
            .replacen("patch", "get", 1);
        let reader = self
            .operation
            .sibling(&[&counterpart, "get"])
            .unwrap_or_else(|| self.operation.clone());
        let shape = reader.output();
        let sent = self.unwrapped(shape);
        let is_setting = !method.ends_with_parameter() && self.text("name").is_none();
        let mut object = match self.object() {
            Ok(object) if !is_setting || self.store.at(self.service, &self.name).is_some() => {
                object
            }
            Err(error) if !is_setting && self.text("allowMissing") != Some("true") => {
                return Err(error);
            }
            _ => {
                let mut new = json!({});
                self.fill(&mut new, &reader, None);
                new
            }
        };
        self.check_versions(&sent, &object)?;

        let before = object.clone();
        let mask = self
            .text("updateMask")
            .or(self.body["updateMask"].as_str())
            .map(str::to_owned);
        match mask.as_deref().filter(|mask| !mask.is_empty()) {
            Some("*") => object = replaced(&before, &sent, shape),
            Some(mask) => self.apply_mask(mask, &mut object, &sent, shape),
            None if !self.sends(shape) => {
                self.assume("changes nothing, since it does not send the object");
            }
            None if method.http_method == "PUT" => object = replaced(&before, &sent, shape),
            None if method.parameters.contains_key("updateMask") && self.service != "compute" => {
                self.assume("replaces the members that it has, if it has no mask");
                for (name, value) in members(&sent) {
                    object[name] = value.clone();
                }
            }
            None => self.merge(&mut object, &sent, shape),
        }
        // A member that the query gives is part of the object's address.
        for (member, _) in self.query().filter(|(member, _)| !before[member].is_null()) {
            object[member] = before[member].clone();
        }
        for member in FIXED.into_iter().filter(|member| !before[member].is_null()) {
            // Where an id finds the object, its `name` is only a label.
            if member != "name" || !reader.method().path.contains("{projectId}") {
                object[member] = before[member].clone();
            }
        }
        note_change(&mut object, shape);
        Ok(self.save(object))
    }

    /// Refuses a write that quotes another version of the object than the present one.
    pub(super) fn check_versions(&mut self, sent: &Value, object: &Value) -> Handled<()> {
        for member in VERSIONS {
            let (Some(quoted), Some(present)) = (sent[member].as_str(), object[member].as_str())
            else {
                continue;
            };
            if quoted.is_empty() || quoted == present {
                continue;
            }
            // Which writes change a version differs between services.
            self.assume(&format!(
                "is refused if its {member} is older than the last write"
            ));
            let code = if member == "etag" {
                "Aborted"
            } else {
                "ConditionNotMet"
            };
            let message = format!("Invalid {member}: the resource '{}' has changed", self.name);
            return Err(Failure::Refused(google::error(code, message)));
        }
        Ok(())
    }

    /// Sets each member that a mask names to what was sent, and clears it if nothing was.
    pub(super) fn apply_mask(
        &mut self,
        mask: &str,
        object: &mut Value,
        sent: &Value,
        shape: Typed<'_>,
    ) {
        for written in mask.split(',').map(str::trim) {
            let Some(path) = path_in(shape, written) else {
                self.assume(&format!(
                    "is accepted though its mask has `{written}`, which the object lacks"
                ));
                continue;
            };
            let value = path.iter().fold(sent, |value, name| &value[name]);
            set(object, &path, value);
        }
    }

    /// Whether the request's body is an object of this shape, or wraps one.
    fn sends(&self, shape: Typed<'_>) -> bool {
        let request = self.operation.body();
        request.name() == shape.name()
            || request
                .fields()
                .any(|(_, field)| field.name() == shape.name())
    }

    /// Merges what was sent into an object. A null or an empty list clears its member.
    pub(super) fn merge(&self, object: &mut Value, sent: &Value, shape: Typed<'_>) {
        if *sent == self.body && self.params["body"].is_object() {
            json_patch::merge(object, &self.params["body"]);
            shape.conform(object, &[], &mut Vec::new());
        } else {
            json_patch::merge(object, sent);
        }
    }
}

/// An object that has been replaced whole, but for the members that only the server sets.
fn replaced(before: &Value, sent: &Value, shape: Typed<'_>) -> Value {
    let mut object = sent.clone();
    for (member, value) in members(before) {
        if shape.field(member).is_some_and(Typed::is_output_only) {
            object[member] = value.clone();
        }
    }
    object
}

/// The names of the members on a mask's path, as the schema spells them. `None` if the schema lacks one.
fn path_in(mut shape: Typed<'_>, written: &str) -> Option<Vec<String>> {
    let mut path = Vec::new();
    for name in written.split('.') {
        if shape.is_map() {
            path.push(name.trim_matches('`').to_owned());
            shape = shape.item();
        } else {
            let own = shape.spelling_of(name)?;
            path.push(own.to_owned());
            shape = shape.field(own)?;
        }
    }
    Some(path)
}

/// Sets the member at a path, or removes it if `value` is null.
fn set(object: &mut Value, path: &[String], value: &Value) {
    let (Some((first, rest)), Some(members)) = (path.split_first(), object.as_object_mut()) else {
        return;
    };
    if value.is_null() && rest.is_empty() {
        members.shift_remove(first);
    } else if rest.is_empty() {
        members.insert(first.clone(), value.clone());
    } else if !value.is_null() || members.contains_key(first) {
        set(members.entry(first).or_insert(json!({})), rest, value);
    }
}
