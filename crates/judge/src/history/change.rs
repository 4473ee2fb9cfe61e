//! What a plan would do to one resource.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// No more of one attribute's differences are kept.
const MOST_DIFFERENCES: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub address: String,
    pub kind: ChangeKind,
    /// The attributes behind an update or a replacement, where they were looked up.
    pub attributes: Vec<String>,
    #[serde(default)]
    pub differences: Vec<Difference>,
    /// Another resource of the plan, whose change leaves a value of this one unknown.
    #[serde(default)]
    pub follows: Option<String>,
}

impl Change {
    pub fn new(address: String, kind: ChangeKind) -> Self {
        Self {
            address,
            kind,
            attributes: Vec::new(),
            differences: Vec::new(),
            follows: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeKind {
    Create,
    Update,
    Replace,
    Delete,
    Import,
    /// Dropped from state, with the object left on purpose.
    Forget,
}

/// One scalar that differs between the refreshed state and the plan. It is null where it is absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Difference {
    /// The attribute, and the keys and indexes within it.
    pub path: Vec<String>,
    pub before: Value,
    pub after: Value,
    /// The new value is known only once it is applied.
    pub is_unknown: bool,
    pub source: Source,
}

/// Where a planned value comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// The program gives a constant, or nothing.
    #[default]
    Fixed,
    /// The resource's block works it out.
    Expression,
    /// The resource does not set it, and its provider's block works out a default for it.
    ProviderBlock,
}

impl Difference {
    /// `unknown` has the shape of the attribute, with `true` wherever its new value is unknown.
    pub fn between(name: &str, before: &Value, after: &Value, unknown: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        compare(
            &[name.to_owned()],
            [before, after, unknown].map(Some),
            &mut found,
        );
        found.truncate(MOST_DIFFERENCES);
        found
    }
}

fn compare(
    path: &[String],
    sides @ [before, after, unknown]: [Option<&Value>; 3],
    found: &mut Vec<Difference>,
) {
    let is_unknown = unknown.is_some_and(|unknown| *unknown == true);
    let keys: Vec<String> = sides
        .into_iter()
        .flatten()
        .flat_map(keys_of)
        .unique()
        .collect();
    if is_unknown || keys.is_empty() && before != after {
        let [before, after] = [before, after].map(|side| side.cloned().unwrap_or_default());
        found.push(Difference {
            path: path.to_vec(),
            before,
            after,
            is_unknown,
            source: Source::Fixed,
        });
        return;
    }
    for key in keys {
        let inner = sides.map(|side| {
            side.and_then(|it| it.get(&key).or_else(|| it.get(key.parse::<usize>().ok()?)))
        });
        // A null member of something that is itself added or removed is no difference of its own.
        let is_empty = inner.iter().flatten().all(|value| value.is_null());
        if !is_empty || before.is_some() && inner[1].is_some() {
            compare(&[path, &[key]].concat(), inner, found);
        }
    }
}

fn keys_of(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        Value::Object(members) => members.keys().cloned().collect(),
        _ => Vec::new(),
    }
}
