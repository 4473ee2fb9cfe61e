//! `{{ name }}` placeholders in values.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::problem::Problem;
use super::text::plain_text;
use super::yaml::Node;

/// `\{{` stands for literal braces, and so do braces around anything but a name.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\\\{\{|\{\{\s*([A-Za-z_](?:[\w.-]|\[\d+\]|\["(?:[^"\\]|\\.)*"\])*)\s*\}\}"#)
        .expect("a valid pattern")
});

/// Refuses a placeholder under `node` that is not among `names`. `a.NAME` allows any name after `a.`.
pub fn check<S: AsRef<str>>(node: &Node, names: &[S]) -> Result<(), Problem> {
    for scalar in node.scalars() {
        for found in PLACEHOLDER.captures_iter(scalar.key()) {
            // A match without a name is an escaped pair of braces.
            let Some(name) = found.get(1) else { continue };
            let name = name.as_str();
            if !names.iter().any(|allowed| allows(allowed.as_ref(), name)) {
                let message =
                    format!("unknown placeholder `{name}` (write `\\{{{{` for literal braces)");
                return Err(scalar.problem(message).suggest(name, names));
            }
        }
    }
    Ok(())
}

/// Whether `name` is the allowed name, or belongs to the family that an allowed name such as `var.NAME` stands for.
fn allows(allowed: &str, name: &str) -> bool {
    match allowed.strip_suffix("NAME") {
        Some(family) => name.len() > family.len() && name.starts_with(family),
        None => allowed == name,
    }
}

/// Fills every string. A string that is one placeholder takes the value's own type.
/// The error is the name that `lookup` lacks.
pub fn fill(value: &Value, lookup: &dyn Fn(&str) -> Option<Value>) -> Result<Value, String> {
    match value {
        Value::String(text) => fill_text(text, lookup),
        Value::Array(items) => items.iter().map(|item| fill(item, lookup)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, item)| Ok((key, fill(item, lookup)?)))
            .collect(),
        other => Ok(other.clone()),
    }
}

/// Escapes every `{{` in a value's strings, so that `fill` gives the original value back.
pub fn literal(value: &Value) -> Value {
    match value {
        Value::String(text) => text.replace("{{", r"\{{").into(),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, item)| (key, literal(item)))
            .collect(),
        other => other.clone(),
    }
}

/// Replaces the placeholders in one string. If the string is a single placeholder, returns the value with its own type.
/// The error is the name that `lookup` lacks.
fn fill_text(text: &str, lookup: &dyn Fn(&str) -> Option<Value>) -> Result<Value, String> {
    let mut filled = String::new();
    let mut done = 0;
    for found in PLACEHOLDER.captures_iter(text) {
        let whole = found.get_match();
        let value = match found.get(1) {
            Some(name) => lookup(name.as_str()).ok_or_else(|| name.as_str().to_owned())?,
            None => "{{".into(),
        };
        if whole.len() == text.len() {
            return Ok(value);
        }
        filled += &text[done..whole.start()];
        filled += &plain_text(&value);
        done = whole.end();
    }
    Ok((filled + &text[done..]).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn placeholders_are_filled_and_other_braces_are_left() {
        let lookup = |name: &str| (name == "n").then(|| json!(3));
        let value = json!(["{{ n }}", "a{{n}}b", "{{resolve:ssm:x}}", r"\{{ n }}"]);
        assert_eq!(
            fill(&value, &lookup),
            Ok(json!([3, "a3b", "{{resolve:ssm:x}}", "{{ n }}"]))
        );
        assert_eq!(fill(&json!("{{ m }}"), &lookup), Err("m".into()));
    }
}
