//! What a plan would do to one resource.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::canonical;
use crate::support::members;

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
    /// The resource is dropped from state, and its object is left on purpose.
    Forget,
}

/// One scalar that differs between the refreshed state and the plan. A side that lacks the scalar is null. A block
/// that the plan adds, and that holds no value, is one difference whose new value is `{}`.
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
    /// The program gives a constant, or the engine does not say where the value comes from.
    #[default]
    Fixed,
    /// An expression in the resource's block works the value out.
    Expression,
    /// The resource does not set the value, and its provider's block works out a default.
    ProviderBlock,
    /// The program does not set the value, so the provider has chosen it.
    Provider,
}

impl Source {
    /// Whether the engine works the value out from the program, so that it may differ from plan to plan.
    pub fn is_computed_by_program(self) -> bool {
        matches!(self, Self::Expression | Self::ProviderBlock)
    }
}

impl Difference {
    /// At most this many differences are kept for one attribute.
    pub const MOST_KEPT: usize = 20;

    /// Lists the scalars that differ between two values of the attribute `name`.
    ///
    /// `unknown` has the shape of the attribute, with `true` wherever its new value is unknown.
    pub fn between(name: &str, before: &Value, after: &Value, unknown: &Value) -> Vec<Self> {
        let sides = Sides {
            before: Some(before),
            after: Some(after),
            unknown: Some(unknown),
        };
        let mut found = Vec::new();
        compare(&[name.to_owned()], sides, &mut found);
        found.truncate(Self::MOST_KEPT);
        found
    }
}

/// What the state, the plan and the plan's marks of unknown values have at one path. `None` stands for an absent member.
#[derive(Clone, Copy)]
struct Sides<'a> {
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    unknown: Option<&'a Value>,
}

impl<'a> Sides<'a> {
    /// The values of the sides that are present.
    fn values(self) -> impl Iterator<Item = &'a Value> {
        [self.before, self.after, self.unknown]
            .into_iter()
            .flatten()
    }

    /// Whether the plan has a block that the state lacks, and every value in that block is empty and known.
    fn adds_empty_block(self) -> bool {
        let has_unknown = self
            .unknown
            .is_some_and(|marks| members(marks).iter().any(|(_, mark)| **mark == true));
        let is_empty_block = |after: &Value| after.is_object() && canonical(after).is_null();
        self.before.is_none() && self.after.is_some_and(is_empty_block) && !has_unknown
    }

    /// The sides one level down, under a member's name or a list's index.
    fn under(self, key: &str) -> Self {
        Self {
            before: child(self.before, key),
            after: child(self.after, key),
            unknown: child(self.unknown, key),
        }
    }
}

/// Adds the differences at and below `path` to `found`.
fn compare(path: &[String], sides: Sides<'_>, found: &mut Vec<Difference>) {
    let is_unknown = sides.unknown.is_some_and(|unknown| *unknown == true);
    let keys: Vec<String> = sides.values().flat_map(keys_of).unique().collect();
    if is_unknown || (keys.is_empty() && sides.before != sides.after) {
        found.push(Difference {
            path: path.to_vec(),
            before: sides.before.cloned().unwrap_or_default(),
            after: sides.after.cloned().unwrap_or_default(),
            is_unknown,
            source: Source::Fixed,
        });
        return;
    }
    if sides.adds_empty_block() {
        found.push(Difference {
            path: path.to_vec(),
            after: json!({}),
            ..Difference::default()
        });
        return;
    }
    for key in keys {
        let inner = sides.under(&key);
        // A null member of something that is itself added or removed is no difference of its own.
        let is_added_or_removed = sides.before.is_none() || inner.after.is_none();
        if is_added_or_removed && inner.values().all(Value::is_null) {
            continue;
        }
        compare(&[path, &[key]].concat(), inner, found);
    }
}

/// The member of an object, or the item of a list, that `key` names.
fn child<'a>(parent: Option<&'a Value>, key: &str) -> Option<&'a Value> {
    match parent? {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key),
    }
}

/// The member names of an object, or the indexes of a list. A scalar has none.
fn keys_of(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        Value::Object(members) => members.keys().cloned().collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added_block(block: Value, unknown: Value) -> Vec<(String, Value)> {
        Difference::between("rule", &json!([]), &json!([block]), &json!([unknown]))
            .into_iter()
            .map(|difference| (difference.path.join("."), difference.after))
            .collect()
    }

    #[test]
    fn an_added_block_with_only_empty_values_is_one_difference() {
        let block = json!({"id": null, "name": "", "ports": []});
        assert_eq!(
            added_block(block, json!({"ports": []})),
            [("rule.0".to_owned(), json!({}))]
        );
    }

    #[test]
    fn an_added_block_with_a_value_or_an_unknown_differs_by_those() {
        assert_eq!(
            added_block(json!({"id": null, "name": "a"}), json!({})),
            [("rule.0.name".to_owned(), json!("a"))]
        );
        assert_eq!(
            added_block(json!({"name": null}), json!({"id": true})),
            [("rule.0.id".to_owned(), Value::Null)]
        );
    }
}
