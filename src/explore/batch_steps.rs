//! Turns a batch into the steps of a suite's case.
//!
//! Each variation has up to three edits: `context` adds the blocks around its argument, `before` gives the first value,
//! and `after` gives the value under test. In a step's `expect`, `clean` means that the command succeeds or is refused
//! with an ordinary error, and `stable` means that a plan succeeds and has no change.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};

use super::batch::{Batch, Edit, Read, ResponseChange, Script, Variation};
use super::step_parts::{StepOptions, candidates, import_step, merged, response_steps, step};

/// The steps that try all of a batch's variations at once, in the way that its script says: in a create, a plan, an
/// update, an update after an import or an upgrade, or a changed response.
pub(super) fn batch_steps(batch: &Batch, options: &StepOptions) -> Vec<Value> {
    let clean = json!({ "expect": "clean" });
    let edits = |pick: fn(&Variation) -> &Edit| batch.variations.iter().map(pick).collect_vec();
    let contexts = edits(|variation| &variation.context);
    let befores = edits(|variation| &variation.before);
    let afters = edits(|variation| &variation.after);
    let first_edit = edit_key(&batch.resource, &[&contexts[..], &befores[..]].concat());
    let second_edit = edit_key(&batch.resource, &afters);

    match &batch.script {
        Script::Create => {
            let edit = edit_key(&batch.resource, &[contexts, afters].concat());
            vec![step("apply", &[&edit, &clean]), json!("plan")]
        }
        Script::Unknown { is_applied } => {
            // The first plan is the control, which shows that the provider accepts the values as literals.
            let mut steps = vec![
                step("plan", &[&first_edit, &clean]),
                step("plan", &[&second_edit, &clean]),
            ];
            if *is_applied {
                steps.extend([step("apply", &[&clean]), json!("plan")]);
            }
            steps
        }
        Script::Imported(by) => vec![
            step("apply", &[&first_edit, &clean]),
            import_step(&batch.resource, by),
            step(
                "apply",
                &[&second_edit, &json!({ "compare": true }), &clean],
            ),
        ],
        Script::Update => {
            let mut steps = vec![step("apply", &[&first_edit, &clean])];
            if let Some(write) = &batch.failing {
                steps.push(step("apply", &[&second_edit, &denial(write, options)]));
                return steps;
            }
            // Only a plan shows whether the resource is stable as it is first made.
            if !first_edit.is_null() {
                steps.push(json!("plan"));
            }
            let compare = json!({ "compare": true });
            steps.push(step("apply", &[&second_edit, &compare, &clean]));
            steps
        }
        Script::Upgrade(old_providers) => {
            let old = json!({ "providers": old_providers });
            let upgraded = json!({ "providers": candidates(old_providers) });
            let no_refresh = json!({ "refresh": false });
            // With no refresh, the build under test updates from the very state that the old build wrote.
            let update_keys = match &batch.failing {
                Some(write) => denial(write, options),
                None => clean.clone(),
            };
            vec![
                step("apply", &[&old, &first_edit, &clean]),
                step("plan", &[&upgraded, &second_edit, &no_refresh, &clean]),
                step("apply", &[&no_refresh, &update_keys]),
                json!("plan"),
            ]
        }
        Script::Response {
            read,
            change,
            is_speculative,
        } => changed_response_steps(read, *change, *is_speculative, &batch.variations, options),
    }
}

/// An apply, and then a plan in which the response to `read` is changed at each variation's path. A reordered or
/// reformatted response means the same as before, so the plan must then be stable. So must the plan after a
/// documented default has been filled in.
fn changed_response_steps(
    read: &Read,
    change: ResponseChange,
    is_speculative: bool,
    variations: &[Variation],
    options: &StepOptions,
) -> Vec<Value> {
    let paths = variations
        .iter()
        .map(|variation| &variation.label)
        .collect_vec();
    match change {
        ResponseChange::Reordered => {
            response_steps(read, "reorder", &json!({ "at": paths }), "stable", options)
        }
        ResponseChange::Respelt => {
            response_steps(read, "respell", &json!({ "at": paths }), "stable", options)
        }
        ResponseChange::LeftOut => {
            response_steps(read, "edit", &json!({ "remove": paths }), "clean", options)
        }
        ResponseChange::FilledIn | ResponseChange::Recased => {
            let values = variations
                .iter()
                .map(|variation| (&variation.label, &variation.member_value));
            let set: IndexMap<_, _> = values.collect();
            let expect = if is_speculative { "clean" } else { "stable" };
            response_steps(read, "edit", &json!({ "set": set }), expect, options)
        }
    }
}

/// The keys of an update in which one write is denied.
fn denial(write: &str, options: &StepOptions) -> Value {
    let rule = json!({ "call": write, "do": "deny", "times": "all" });
    let keys = json!({ "faults": [rule], "expect": "clean" });
    merged(&[&keys, &options.expectation_under_faults()]).into()
}

/// All the edits of a resource as the `edit` key of one step, or null if they change nothing.
fn edit_key(resource: &str, edits: &[&Edit]) -> Value {
    let remove = edits
        .iter()
        .flat_map(|edit| &edit.remove)
        .unique()
        .collect_vec();
    let set: IndexMap<_, _> = edits.iter().flat_map(|edit| &edit.set).collect();
    let unknown: IndexMap<_, _> = edits.iter().flat_map(|edit| &edit.unknown).collect();
    let add = edits.iter().flat_map(|edit| &edit.add).unique().join("");
    if remove.is_empty() && set.is_empty() && unknown.is_empty() && add.is_empty() {
        return Value::Null;
    }
    let mut keys = json!({ "resource": resource });
    if !remove.is_empty() {
        keys["remove"] = json!(remove);
    }
    if !set.is_empty() {
        keys["set"] = json!(set);
    }
    if !unknown.is_empty() {
        keys["unknown"] = json!(unknown);
    }
    if !add.is_empty() {
        keys["add"] = add.into();
    }
    json!({ "edit": keys })
}
