//! The trials that hand the provider a state that it did not write: `import` and `upgrade`.

use itertools::Itertools;
use serde_json::{Value, json};

use super::focus::Focus;
use crate::explore::batch::candidates;
use crate::explore::explorer::merged;
use crate::explore::plan::PlannedTrial;
use crate::history::TrialKind;
use crate::model::address::state_placeholder;

const RANK: u32 = 2;
/// The attributes that a resource may be imported by. Each is tried if the one before is refused.
const HANDLES: [&str; 3] = ["id", "arn", "name"];

pub(super) fn imports(focus: &Focus<'_>) -> Vec<PlannedTrial> {
    let (address, attributes) = (&focus.resource.address, &focus.resource.attributes);
    let keys = |by: Value| {
        let import = merged(&[
            &json!({ "address": address }),
            &by,
            &json!({ "afresh": true, "expect": "clean" }),
        ]);
        json!({ "steps": ["apply", { "import": import }, { "plan": { "expect": "stable" } }] })
    };
    let handles = HANDLES
        .into_iter()
        .filter(|name| attributes[name].is_string())
        .unique_by(|name| attributes[name].as_str());
    let mut ways = handles.map(|name| {
        (
            keys(json!({ "id": state_placeholder(address, name) })),
            Vec::new(),
        )
    });
    let by_id = ways.next().map(|(keys, _)| PlannedTrial {
        fallbacks: ways.collect(),
        ..focus.trial(TrialKind::Import, "by-id", RANK, keys)
    });

    let parts = focus.resource.identity.as_object().map(|parts| {
        parts
            .iter()
            .filter(|(_, it)| !it.is_null())
            .map(|(name, it)| Some((name, focus.runs.written(it.as_str()?)?)))
            .collect::<Option<Value>>()
    });
    let by_identity = parts.flatten().map(|parts| {
        focus.trial(
            TrialKind::Import,
            "by-identity",
            3 * RANK,
            keys(json!({ "identity": parts })),
        )
    });
    by_id.into_iter().chain(by_identity).collect()
}

pub(super) fn upgrades(focus: &Focus<'_>, old: &Value) -> Vec<PlannedTrial> {
    let trial = |what: &str, refresh: Value, last: Value| {
        let plan = merged(&[
            &json!({ "providers": candidates(old) }),
            &refresh,
            &json!({ "expect": "stable" }),
        ]);
        // The first plan shows what the old provider cannot settle itself.
        let first = [
            json!({ "apply": { "providers": old } }),
            json!("plan"),
            json!({ "plan": plan }),
        ];
        let steps = first.into_iter().chain([last]).collect_vec();
        focus.trial(
            TrialKind::Upgrade,
            what,
            RANK,
            json!({ "steps": steps, "settle": false }),
        )
    };
    let trusting = json!({ "refresh": false });
    vec![
        trial("plan", json!({}), json!({ "apply": { "expect": "clean" } })),
        trial(
            "plan-with-no-refresh",
            trusting.clone(),
            json!({ "destroy": trusting }),
        ),
    ]
}
