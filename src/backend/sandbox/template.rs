//! CloudFormation templates: JSON or YAML, with `Ref`, `GetAtt`, `Sub` and `Join`.

use std::collections::HashMap;
use std::sync::LazyLock;

use granit_parser::{Event, Parser, ScalarStyle};
use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::backend::json::items;
use crate::support::plain_text;

const MAX_DEPTH: usize = 64;

static SUBSTITUTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([\w:.]+)\}").expect("a valid pattern"));

/// Parameters and resources by their names, and attributes as `Resource.Attribute`.
pub(super) type Scope = HashMap<String, Value>;

pub(super) enum Unresolved {
    /// A name that is not in scope, or not yet.
    Name(String),
    /// A function that is not supported, or not with such an argument.
    Function(String),
}

/// A sequence or a mapping whose end has not been read yet.
#[derive(Default)]
struct OpenNode {
    tag: Option<String>,
    /// The values so far. Those of a mapping are its keys and its values by turns.
    values: Vec<Value>,
}

/// Parses a JSON or YAML template, and expands short forms such as `!Ref`. `None` if the text is malformed, is nested
/// too deeply, has a YAML alias, or lacks `Resources`.
pub(super) fn parse(text: &str) -> Option<Value> {
    let mut open = vec![OpenNode::default()];
    for event in Parser::new_from_str(text) {
        let value = match event.ok()?.0 {
            Event::Scalar {
                value, style, tag, ..
            } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let tag = tag.map(|tag| tag.suffix().to_owned());
                long_form(tag, scalar(&value, is_plain))
            }
            Event::SequenceStart { tag, .. } | Event::MappingStart { tag, .. } => {
                if open.len() >= MAX_DEPTH {
                    return None;
                }
                let tag = tag.map(|tag| tag.suffix().to_owned());
                open.push(OpenNode {
                    tag,
                    values: Vec::new(),
                });
                continue;
            }
            Event::SequenceEnd { .. } => {
                let sequence = open.pop()?;
                long_form(sequence.tag, sequence.values.into())
            }
            Event::MappingEnd { .. } => {
                let mapping = open.pop()?;
                let pairs = mapping.values.into_iter().tuples();
                let members = pairs.map(|(key, value)| (plain_text(&key), value));
                long_form(mapping.tag, members.collect())
            }
            Event::Alias { .. } => return None,
            _ => continue,
        };
        open.last_mut()?.values.push(value);
    }
    let document = open.pop()?.values.pop();
    document.filter(|template| template["Resources"].is_object())
}

/// The value of a scalar. Only a plain one, which has no quotes, can be a number or a boolean.
fn scalar(text: &str, is_plain: bool) -> Value {
    if is_plain && let Ok(typed) = serde_json::from_str(text) {
        return typed;
    }
    text.into()
}

/// Expands a YAML tag into a function call, so that `!Sub x` becomes `{ "Fn::Sub": x }`. An untagged value is
/// unchanged.
fn long_form(tag: Option<String>, value: Value) -> Value {
    match tag {
        Some(tag) if tag == "Ref" => json!({ tag: value }),
        Some(tag) => json!({ format!("Fn::{tag}"): value }),
        None => value,
    }
}

/// The value with each call of a function in it replaced by its result.
pub(super) fn resolve(value: &Value, scope: &Scope) -> Result<Value, Unresolved> {
    let members = match value {
        Value::Array(items) => return items.iter().map(|item| resolve(item, scope)).collect(),
        Value::Object(members) => members,
        scalar => return Ok(scalar.clone()),
    };
    for (key, argument) in members {
        if key == "Ref" || key.starts_with("Fn::") {
            return evaluate(key, &resolve(argument, scope)?, scope);
        }
    }
    members
        .iter()
        .map(|(key, member)| Ok((key, resolve(member, scope)?)))
        .collect()
}

/// Evaluates `Ref`, `Fn::GetAtt`, `Fn::Join` or `Fn::Sub` on an argument that is already resolved.
fn evaluate(function: &str, argument: &Value, scope: &Scope) -> Result<Value, Unresolved> {
    match (function, argument) {
        ("Ref" | "Fn::GetAtt", Value::String(name)) => look_up(name, scope),
        ("Fn::GetAtt", Value::Array(_)) => look_up(&join(argument, "."), scope),
        ("Fn::Join", _) if argument[1].is_array() => {
            let separator = plain_text(&argument[0]);
            Ok(join(&argument[1], &separator).into())
        }
        ("Fn::Sub", Value::String(text)) => substitute(text, scope).map(Value::from),
        _ => Err(Unresolved::Function(function.to_owned())),
    }
}

fn look_up(name: &str, scope: &Scope) -> Result<Value, Unresolved> {
    let value = scope.get(name).cloned();
    value.ok_or_else(|| Unresolved::Name(name.to_owned()))
}

fn join(list: &Value, separator: &str) -> String {
    items(list).map(plain_text).join(separator)
}

/// Replaces each `${Name}` in a text by its value.
fn substitute(text: &str, scope: &Scope) -> Result<String, Unresolved> {
    // A replacement cannot fail, so every name is checked first.
    for found in SUBSTITUTION.captures_iter(text) {
        look_up(&found[1], scope)?;
    }
    let value_of = |found: &Captures<'_>| plain_text(&scope[&found[1]]);
    Ok(SUBSTITUTION.replace_all(text, value_of).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_forms_resolve_alike() {
        let scope = Scope::from([("P".into(), json!("p")), ("R.Arn".into(), json!("arn"))]);
        let text = "Resources:\n  a: !Ref P\n  b: !GetAtt R.Arn\n  c: !Join ['-', [!Sub 'x${P}', {'Fn::GetAtt': [R, Arn]}]]\n  d: 3";
        let resolved = resolve(&parse(text).unwrap()["Resources"], &scope).ok();
        assert_eq!(
            resolved,
            Some(json!({"a": "p", "b": "arn", "c": "xp-arn", "d": 3}))
        );
        assert!(matches!(
            resolve(&json!({"Ref": "Q"}), &scope),
            Err(Unresolved::Name(_))
        ));
        assert!(matches!(
            resolve(&json!({"Fn::If": []}), &scope),
            Err(Unresolved::Function(_))
        ));
    }
}
