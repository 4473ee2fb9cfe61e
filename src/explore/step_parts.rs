//! The pieces that the steps of several kinds of trial are made of. *Keys* are the YAML keys of a step, held as JSON.

use serde_json::{Map, Value, json};

use super::batch::{ImportBy, Read};
use crate::model::address::state_placeholder;

/// How a case that is written for the user differs from the one that the exploration runs.
#[derive(Default)]
pub(super) struct StepOptions {
    /// A step with faults says `expect: success`. A suite has no other way to say that the provider must not give up.
    pub expects_success: bool,
    pub skips_settling: bool,
    /// The keys to use for the step that updates the program, in place of the scenario's own.
    pub update: Option<Value>,
}

impl StepOptions {
    /// The keys to merge last into a step that has faults.
    pub fn expectation_under_faults(&self) -> Value {
        if self.expects_success {
            json!({ "expect": "success" })
        } else {
            json!({})
        }
    }
}

/// The members of all the objects, but for those whose value is null. Of members with one name, the first gives the
/// position and the last gives the value.
pub(super) fn merged(objects: &[&Value]) -> Map<String, Value> {
    let mut members = Map::new();
    for object in objects.iter().filter_map(|object| object.as_object()) {
        members.extend(object.clone());
    }
    members.retain(|_, value| !value.is_null());
    members
}

/// A step whose keys are those of all the objects, merged.
pub(super) fn step(verb: &str, keys: &[&Value]) -> Value {
    json!({ verb: merged(keys) })
}

/// An apply, and then a plan in which every response to `read` meets the fault named `action`. `action_keys` are that
/// fault's own keys, and `expect` is what the plan must do.
pub(super) fn response_steps(
    read: &Read,
    action: &str,
    action_keys: &Value,
    expect: &str,
    options: &StepOptions,
) -> Vec<Value> {
    let rule = json!({ "call": read.call, "do": action, "where": read.filter, "times": "all" });
    let keys = json!({ "faults": [merged(&[&rule, action_keys])], "expect": expect });
    vec![
        json!("apply"),
        step("plan", &[&keys, &options.expectation_under_faults()]),
    ]
}

pub(super) fn import_step(address: &str, by: &ImportBy) -> Value {
    let handle = match by {
        ImportBy::Attribute(name) => json!({ "id": state_placeholder(address, name) }),
        ImportBy::Identity(parts) => json!({ "identity": parts }),
    };
    let afresh = json!({ "afresh": true, "expect": "clean" });
    step(
        "import",
        &[&json!({ "address": address }), &handle, &afresh],
    )
}

/// The `providers` of a step that goes from these old builds to those under test.
pub(super) fn candidates(old_providers: &Value) -> Value {
    let builds = old_providers.as_object().into_iter().flatten();
    builds.map(|(name, _)| (name, "candidate")).collect()
}
