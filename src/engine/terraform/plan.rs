//! Reads what a plan would change in each resource, from the output of `show -json`.
//!
//! A *detail* is the `change` member of one planned resource, with its `before` and `after` values. A *block* is a
//! resource's entry in the plan's `configuration`, whose `expressions` say how each argument is written. A `Difference`
//! is one changed value, and its `Source` says where the new value comes from: a constant, an expression, a default in
//! the provider's block, or the provider itself.

use serde_json::Value;

use crate::history::{Change, ChangeKind, Difference, Secrets, Source};
use crate::model::{Address, block_of};
use crate::support::{has_word, leaves};

/// A resource that the plan changes.
struct Changing {
    address: String,
    /// The address of the block that declares the resource, which is how expressions refer to it.
    block: String,
}

/// Fills in the attributes of each update and replacement, with their old and new values, from `shown`, the output of
/// `show -json`. The plan's sensitive values are added to `secrets`.
pub(super) fn explain(changes: &mut [Change], shown: &str, secrets: &Secrets) {
    // The plan is the last line that is JSON. Any other line is ignored.
    let plan: Value = shown
        .lines()
        .rev()
        .find_map(|line| serde_json::from_str(line).ok())
        .unwrap_or_default();
    let changing: Vec<_> = changes
        .iter()
        .map(|change| Changing {
            address: change.address.clone(),
            block: block_of(&change.address),
        })
        .collect();
    let configuration = &plan["configuration"];
    for planned in plan["resource_changes"].as_array().into_iter().flatten() {
        let Some(address) = planned["address"].as_str().and_then(Address::parse) else {
            continue;
        };
        let spelt = address.to_string();
        let Some(change) = changes.iter_mut().find(|change| change.address == spelt) else {
            continue;
        };
        let detail = &planned["change"];
        mask(&detail["before"], &detail["before_sensitive"], secrets);
        mask(&detail["after"], &detail["after_sensitive"], secrets);
        change.attributes = match change.kind {
            ChangeKind::Replace => replacing_attributes(detail),
            ChangeKind::Update => updated_attributes(detail),
            _ => Vec::new(),
        };
        let block = block_at(&configuration["root_module"], address);
        let provider_key = block["provider_config_key"].as_str().unwrap_or_default();
        let provider = &configuration["provider_config"][provider_key];
        add_differences(change, detail, block, provider, &changing);
    }
}

/// Adds how each of a change's attributes differs, and where its new value comes from.
/// `block` and `provider` are the configurations of the resource and of its provider.
fn add_differences(
    change: &mut Change,
    detail: &Value,
    block: &Value,
    provider: &Value,
    changing: &[Changing],
) {
    let own_block = block_of(&change.address);
    for name in &change.attributes {
        let before = &detail["before"][name];
        let after = &detail["after"][name];
        let unknown = &detail["after_unknown"][name];
        for mut difference in Difference::between(name, before, after, unknown) {
            let expression = expression_at(&block["expressions"], &difference.path);
            difference.source = source_of(&difference.path, expression, block, provider);
            // Note which other changing resource, if any, leaves this value unknown.
            if difference.is_unknown && change.follows.is_none() {
                change.follows = referred_to(expression, &own_block, changing);
            }
            change.differences.push(difference);
        }
    }
}

/// Where the planned value at `path` comes from. `expression` is what the configuration has at that path. `block` and
/// `provider` are the configurations of the resource and of its provider.
fn source_of(
    path: &[String],
    expression: Option<&Value>,
    block: &Value,
    provider: &Value,
) -> Source {
    match expression {
        Some(expression) if expression.get("constant_value").is_some() => Source::Fixed,
        Some(_) => Source::Expression,
        None if calls_function(&provider["expressions"][defaults_for(&path[0])]) => {
            Source::ProviderBlock
        }
        // The configuration leaves out `dynamic` blocks, so only a plain argument is sure to be unset.
        None if path.len() == 1 && block["expressions"].is_object() => Source::Provider,
        None => Source::Fixed,
    }
}

/// The address of the first changing resource, outside `own_block`, that an expression refers to.
fn referred_to(
    expression: Option<&Value>,
    own_block: &str,
    changing: &[Changing],
) -> Option<String> {
    let references = match expression {
        Some(expression) => leaves(&expression["references"]).join(" "),
        None => String::new(),
    };
    let other = changing
        .iter()
        .find(|other| other.block != own_block && has_word(&references, &other.block))?;
    Some(other.address.clone())
}

/// The attributes that force a replacement.
fn replacing_attributes(detail: &Value) -> Vec<String> {
    let paths = detail["replace_paths"].as_array().into_iter().flatten();
    paths
        .filter_map(|path| path[0].as_str())
        .map(str::to_owned)
        .collect()
}

/// The attributes to which an update gives another value, followed by those whose new value is not known yet.
fn updated_attributes(detail: &Value) -> Vec<String> {
    let Some(after) = detail["after"].as_object() else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for (name, value) in after {
        if detail["before"][name] != *value {
            names.push(name.clone());
        }
    }
    for (name, is_unknown) in detail["after_unknown"].as_object().into_iter().flatten() {
        if *is_unknown == true && !after.contains_key(name) {
            names.push(name.clone());
        }
    }
    names
}

/// Notes the sensitive parts of a value as secrets. `marks` has the shape of the value, with `true` at each such part.
fn mask(value: &Value, marks: &Value, secrets: &Secrets) {
    match marks {
        Value::Bool(true) => {
            for secret in leaves(value) {
                secrets.mask(secret);
            }
        }
        Value::Array(items) => {
            for (index, marks) in items.iter().enumerate() {
                mask(&value[index], marks, secrets);
            }
        }
        Value::Object(members) => {
            for (name, marks) in members {
                mask(&value[name], marks, secrets);
            }
        }
        _ => {}
    }
}

/// The configuration of the block that declares a resource.
fn block_at(root: &Value, address: Address) -> &Value {
    let mut module = root;
    for call in &address.modules {
        module = &module["module_calls"][&call.name]["module"];
    }
    let address = address.block().without_modules().to_string();
    let mut blocks = module["resources"].as_array().into_iter().flatten();
    blocks
        .find(|block| block["address"] == address)
        .unwrap_or(&Value::Null)
}

/// Whether a part of a configuration is an expression, and not a nested block.
/// An expression is written as its constant value, as its references, or as nothing if it has neither.
fn is_expression(value: &Value) -> bool {
    value.as_object().is_some_and(|members| {
        members
            .keys()
            .all(|key| key == "constant_value" || key == "references")
    })
}

/// The expression that sets the value at a path, through any nested blocks. A step of the path is a name or an index.
/// Returns `None` if the block has nothing at that path, or the path ends at a nested block.
fn expression_at<'a>(block: &'a Value, path: &[String]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    let inner = block
        .get(first)
        .or_else(|| block.get(first.parse::<usize>().ok()?))?;
    // An item of a list is a block. An empty one looks just like a call of a function with no references.
    if !block.is_array() && is_expression(inner) {
        Some(inner)
    } else {
        expression_at(inner, rest)
    }
}

/// The block of a provider that gives defaults for an attribute, as `default_tags` does for `tags` and `tags_all`.
fn defaults_for(attribute: &str) -> String {
    format!("default_{}", attribute.trim_end_matches("_all"))
}

/// Whether any expression in a block is neither a constant nor made of input variables alone.
fn calls_function(block: &Value) -> bool {
    match block {
        Value::Array(blocks) => blocks.iter().any(calls_function),
        Value::Object(members) => members.values().any(member_calls_function),
        _ => false,
    }
}

/// Whether one member of a block, an expression or a nested block, has an expression that is neither a constant nor
/// made of input variables alone.
fn member_calls_function(member: &Value) -> bool {
    if !is_expression(member) {
        return calls_function(member);
    }
    if member.get("constant_value").is_some() {
        return false;
    }
    let references = leaves(&member["references"]);
    references.is_empty() || references.iter().any(|name| !name.starts_with("var."))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_empty_block_is_no_expression_and_a_call_of_a_function_is() {
        let block = json!({ "metadata": [{}], "stamp": {} });
        let path = ["metadata", "0", "generation"].map(String::from);
        assert_eq!(expression_at(&block, &path), None);
        assert_eq!(expression_at(&block, &["stamp".into()]), Some(&json!({})));
    }
}
