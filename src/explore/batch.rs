//! A trial of several variations at once, and the steps that any choice of them leads to.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::explorer::merged;
use crate::history::Invention;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Batch {
    /// The resource's address in the program that the trial runs.
    pub resource: String,
    pub script: Script,
    pub variations: Vec<Variation>,
    /// A write of the update that is to be denied.
    pub failing: Option<String>,
}

/// What is done with the variations.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Script {
    /// The resource is made as they have it before, and updated to what they have after.
    Update,
    /// The same, with these old providers for the first apply.
    Upgrade(Value),
    /// The resource is made as they have it after.
    Create,
    /// A plan meets this fault, with their labels under this key of it.
    Answer {
        rule: Value,
        key: String,
        expect: String,
    },
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Variation {
    /// The path of an argument, or of a member of an answer.
    pub label: String,
    /// The blocks that the argument needs around it.
    pub context: Edit,
    pub before: Edit,
    pub after: Edit,
    /// The values in these edits that nothing shows the real API to accept.
    #[serde(default)]
    pub invented: Vec<Invention>,
}

/// The keys of a step's `edit`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Edit {
    pub remove: Vec<String>,
    pub set: IndexMap<String, String>,
    pub add: Vec<String>,
}

impl Variation {
    /// The resource's own attribute or block that it is in.
    pub fn attribute(&self) -> &str {
        self.label.split('.').next().unwrap_or_default()
    }
}

impl Batch {
    pub fn label(&self) -> String {
        self.variations
            .iter()
            .map(|it| it.label.replace('/', "-"))
            .join("+")
    }

    pub fn inventions(&self) -> Vec<Invention> {
        self.variations
            .iter()
            .flat_map(|variation| variation.invented.clone())
            .collect()
    }

    /// The keys of the case.
    pub fn keys(&self) -> Value {
        let all = |part: fn(&Variation) -> &Edit| self.variations.iter().map(part);
        let (context, before, after) = (
            all(|it| &it.context),
            all(|it| &it.before),
            all(|it| &it.after),
        );
        let (first, change) = (
            self.edit(context.clone().chain(before)),
            self.edit(after.clone()),
        );
        let faults = json!({ "faults": self.failing.as_ref().map(|call| [json!({ "call": call, "do": "deny", "times": "all" })]) });
        let step = |verb: &str, keys: &[&Value]| json!({ verb: merged(&[keys, &[&json!({ "expect": "clean" })]].concat()) });
        let steps = match &self.script {
            Script::Update => {
                let compare = json!({ "compare": self.failing.is_none().then_some(true) });
                // Only a plan shows whether the resource is stable as it is first made.
                let plan =
                    (first["edit"].is_object() && self.failing.is_none()).then(|| json!("plan"));
                [step("apply", &[&first])]
                    .into_iter()
                    .chain(plan)
                    .chain([step("apply", &[&change, &faults, &compare])])
                    .collect()
            }
            Script::Upgrade(old) => {
                let (new, trusting) = (candidates(old), json!({ "refresh": false }));
                vec![
                    step("apply", &[&json!({ "providers": old }), &first]),
                    step("plan", &[&json!({ "providers": new }), &change, &trusting]),
                    step("apply", &[&trusting, &faults]),
                    json!("plan"),
                ]
            }
            Script::Create => vec![
                step("apply", &[&self.edit(context.chain(after))]),
                json!("plan"),
            ],
            Script::Answer { rule, key, expect } => {
                let paths =
                    json!({ key: self.variations.iter().map(|it| &it.label).collect_vec() });
                vec![
                    "apply".into(),
                    json!({ "plan": { "faults": [merged(&[rule, &paths])], "expect": expect } }),
                ]
            }
        };
        // After a failed update, settling shows whether the next one puts things right.
        json!({ "parallelism": 1, "steps": steps, "settle": self.failing.is_none().then_some(false) })
    }

    /// All of the edits as one key of a step. Its value is null if they change nothing.
    fn edit<'a>(&self, edits: impl Iterator<Item = &'a Edit> + Clone) -> Value {
        let remove = edits
            .clone()
            .flat_map(|it| &it.remove)
            .unique()
            .collect_vec();
        let set: IndexMap<_, _> = edits.clone().flat_map(|it| &it.set).collect();
        let add = edits.flat_map(|it| &it.add).unique().join("");
        let mut keys = merged(&[
            &json!({ "resource": self.resource, "remove": remove, "set": set, "add": add }),
        ]);
        keys.retain(|_, value| ![json!([]), json!({}), json!("")].contains(value));
        json!({ "edit": (keys.len() > 1).then_some(keys) })
    }
}

/// The `providers` of a step that goes from these old builds to those under test.
pub(super) fn candidates(old: &Value) -> Value {
    old.as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| (name, "candidate"))
        .collect()
}
