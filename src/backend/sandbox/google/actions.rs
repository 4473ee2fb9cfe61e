//! Custom methods, such as `setLabels`, `addRule` and `disable`, which are understood by their names.

use serde_json::{Value, json};

use super::filled::note_change;
use super::serving::{Serving, split};
use crate::api::google::{self, Typed};
use crate::backend::json::items;
use crate::backend::sandbox::failure::{Failure, Handled};
use crate::support::plain_text;
use crate::vocabulary::stem;

/// Verbs, each with the states that it may leave its object in.
const CHANGES_OF_STATE: [(&str, &[&str]); 7] = [
    ("enable", &["ENABLED", "ACTIVE"]),
    ("disable", &["DISABLED"]),
    ("pause", &["PAUSED"]),
    ("resume", &["ENABLED", "RUNNING", "ACTIVE"]),
    ("start", &["RUNNING", "ACTIVE"]),
    ("stop", &["TERMINATED", "STOPPED"]),
    ("destroy", &["DESTROY_SCHEDULED", "DESTROYED"]),
];

impl Serving<'_> {
    pub(super) fn act(&mut self) -> Handled {
        let object_type = self
            .reader()
            .map(|reader| reader.output().name().to_owned());
        let wraps_object = self
            .operation
            .body()
            .fields()
            .any(|(_, field)| Some(field.name()) == object_type.as_deref());
        if wraps_object
            && !self.operation.method().ends_with_parameter()
            && self.operation.method().custom_verb.is_some()
        {
            // A verb at a collection, such as `assign`, adds the object that it is given.
            return self.create();
        }
        self.drop_verb();
        let mut object = self.object()?;
        let reader = self.reader().unwrap_or_else(|| self.operation.clone());
        let shape = reader.output();
        let method = self.operation.method().short_name();
        let (verb, noun) = method.split_at(method.find(char::is_uppercase).unwrap_or(method.len()));
        let list = shape
            .fields()
            .find(|(member, field)| field.is_list() && stem(member) == stem(noun));
        let is_understood = match (verb, list) {
            ("get", Some((member, _))) => {
                let found = items(&object[member]).find(|item| self.is_asked_for(item));
                return found.cloned().ok_or_else(|| self.missing_item());
            }
            ("add" | "patch" | "update" | "remove" | "delete", Some((member, field))) => {
                self.change_list(verb, &mut object[member], field.item())?;
                true
            }
            ("delete", None) if stem(noun) == stem(split(split(&self.name).0).1) => {
                return self.delete();
            }
            ("set", _) => self.set_members(&mut object, shape)?,
            _ => change_state(method, &mut object, shape),
        };
        if !is_understood {
            self.assume("succeeds, changes nothing, and returns nothing");
            return Ok(json!({}));
        }
        shape.conform(&mut object, &[], &mut Vec::new());
        note_change(&mut object, shape);
        Ok(self.save(object))
    }

    /// Sets the member that has the shape of the whole request, or else the members that the request and the object share.
    /// Returns whether there was any.
    fn set_members(&mut self, object: &mut Value, shape: Typed<'_>) -> Handled<bool> {
        let request = self.operation.body();
        if let Some((member, _)) = shape
            .fields()
            .find(|(_, field)| !field.name().is_empty() && field.name() == request.name())
        {
            object[member] = self.body.clone();
            return Ok(true);
        }
        self.check_versions(&self.body.clone(), object)?;
        let mut has_set = false;
        for (member, _) in request
            .fields()
            .filter(|(member, _)| shape.has(member) && *member != "name")
        {
            object[member] = self.body[member].clone();
            has_set = true;
        }
        for (member, value) in self.query().filter(|(member, _)| shape.has(member)) {
            object[member] = value.clone();
            has_set = true;
        }
        Ok(has_set)
    }

    /// Adds an item to one of the object's lists, or changes or removes the item that the call names.
    fn change_list(&mut self, verb: &str, list: &mut Value, item: Typed<'_>) -> Handled<()> {
        let sent = self.unwrapped(item);
        let mut all: Vec<_> = items(list).cloned().collect();
        let position = all
            .iter()
            .position(|known| self.is_asked_for(known) || has_same_key(known, &sent));
        match (verb, position) {
            ("add", Some(_)) => {
                self.assume("refuses a second item with the same key");
                return Err(Failure::Refused(google::error(
                    "AlreadyExists",
                    "The item already exists",
                )));
            }
            ("add", None) => all.push(sent),
            (_, None) => return Err(self.missing_item()),
            ("remove" | "delete", Some(position)) => drop(all.remove(position)),
            (_, Some(position)) => {
                self.merge(&mut all[position], &sent, item);
                // Compute's methods merge, and use a mask only to name what they are to clear.
                if let Some(mask) = self.text("updateMask") {
                    self.apply_mask(mask, &mut all[position], &sent, item);
                }
            }
        }
        *list = all.into();
        Ok(())
    }

    /// Whether the query names an item of a list, as by its priority.
    fn is_asked_for(&self, item: &Value) -> bool {
        let mut keys = self
            .query()
            .filter(|(name, _)| !item[name].is_null())
            .peekable();
        keys.peek().is_some()
            && keys.all(|(name, value)| plain_text(&item[name]) == plain_text(value))
    }

    fn missing_item(&mut self) -> Failure {
        self.assume("answers NotFound for a missing item");
        Failure::Refused(google::error("NotFound", "The item was not found"))
    }
}

fn has_same_key(one: &Value, other: &Value) -> bool {
    let key = ["priority", "name"]
        .into_iter()
        .find(|key| !other[key].is_null());
    key.is_some_and(|key| one[key] == other[key])
}

/// Puts an object into the state that a verb leads to. Returns whether the object has such a state.
fn change_state(verb: &str, object: &mut Value, shape: Typed<'_>) -> bool {
    if shape.has("disabled") && ["enable", "disable"].contains(&verb) {
        object["disabled"] = (verb == "disable").into();
        return true;
    }
    let states = CHANGES_OF_STATE
        .iter()
        .filter(|(own, _)| *own == verb)
        .flat_map(|(_, states)| *states);
    for state in states {
        for member in ["state", "status"] {
            if shape
                .field(member)
                .is_some_and(|field| field.shape.choices.iter().any(|choice| choice == state))
            {
                object[member] = (*state).into();
                return true;
            }
        }
    }
    false
}
