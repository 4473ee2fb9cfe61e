//! CloudFormation templates: JSON or YAML, with `Ref`, `GetAtt`, `Sub` and `Join`.

use std::collections::HashMap;
use std::sync::LazyLock;

use granit_parser::{Event, Parser, ScalarStyle};
use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::support::plain_text;

const MAX_DEPTH: usize = 64;

static SUBSTITUTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([\w:.]+)\}").expect("a valid pattern"));

/// Parameters and resources by their names, and attributes as `Resource.Attribute`.
pub(super) type Scope = HashMap<String, Value>;

pub(super) enum Unresolved {
    /// A name that is not in scope, or not yet.
    Name(String),
    Function(String),
}

/// `None` for a text that is no template. A short form such as `!Ref` becomes its long one.
pub(super) fn parse(text: &str) -> Option<Value> {
    let mut open: Vec<(Option<String>, Vec<Value>)> = vec![(None, Vec::new())];
    for event in Parser::new_from_str(text) {
        let (tag, value) = match event.ok()?.0 {
            Event::Scalar {
                value, style, tag, ..
            } => {
                let typed = serde_json::from_str(&value)
                    .ok()
                    .filter(|_| matches!(style, ScalarStyle::Plain { .. }));
                (
                    tag.map(|tag| tag.suffix().to_owned()),
                    typed.unwrap_or_else(|| value.into_owned().into()),
                )
            }
            Event::SequenceStart { tag, .. } | Event::MappingStart { tag, .. }
                if open.len() < MAX_DEPTH =>
            {
                open.push((tag.map(|tag| tag.suffix().to_owned()), Vec::new()));
                continue;
            }
            Event::SequenceEnd { .. } => open.pop().map(|(tag, items)| (tag, items.into()))?,
            Event::MappingEnd { .. } => {
                let (tag, items) = open.pop()?;
                let pairs = items.into_iter().tuples();
                (
                    tag,
                    pairs
                        .map(|(key, value)| (plain_text(&key), value))
                        .collect(),
                )
            }
            Event::Alias { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                return None;
            }
            _ => continue,
        };
        open.last_mut()?.1.push(match tag {
            Some(tag) if tag == "Ref" => json!({ tag: value }),
            Some(tag) => json!({ format!("Fn::{tag}"): value }),
            None => value,
        });
    }
    open.pop()?
        .1
        .pop()
        .filter(|template| template["Resources"].is_object())
}

pub(super) fn resolve(value: &Value, scope: &Scope) -> Result<Value, Unresolved> {
    let members = match value {
        Value::Array(items) => return items.iter().map(|item| resolve(item, scope)).collect(),
        Value::Object(members) => members,
        scalar => return Ok(scalar.clone()),
    };
    let Some((function, argument)) = members
        .iter()
        .find(|(key, _)| *key == "Ref" || key.starts_with("Fn::"))
    else {
        return members
            .iter()
            .map(|(key, member)| Ok((key, resolve(member, scope)?)))
            .collect();
    };
    let look_up = |name: &str| {
        scope
            .get(name)
            .cloned()
            .ok_or_else(|| Unresolved::Name(name.to_owned()))
    };
    let joined = |items: &[Value], by: &str| items.iter().map(plain_text).join(by);
    match (function.as_str(), &resolve(argument, scope)?) {
        ("Ref" | "Fn::GetAtt", Value::String(name)) => look_up(name),
        ("Fn::GetAtt", Value::Array(parts)) => look_up(&joined(parts, ".")),
        ("Fn::Join", argument) if argument[1].is_array() => Ok(joined(
            argument[1].as_array().map_or(&[], Vec::as_slice),
            &plain_text(&argument[0]),
        )
        .into()),
        ("Fn::Sub", Value::String(text)) => {
            SUBSTITUTION
                .captures_iter(text)
                .try_for_each(|found| look_up(&found[1]).map(drop))?;
            let value_of = |found: &Captures<'_>| plain_text(&scope[&found[1]]);
            Ok(SUBSTITUTION.replace_all(text, value_of).into_owned().into())
        }
        _ => Err(Unresolved::Function(function.clone())),
    }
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
