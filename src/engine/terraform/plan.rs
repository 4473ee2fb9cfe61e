//! Reads what a plan would change in each resource, from the output of `show -json`.

use serde_json::Value;

use crate::history::{Change, ChangeKind, Difference, Secrets, Source};
use crate::model::{Address, block_of};
use crate::support::{has_word, leaves};

/// Gives each update and replacement its attributes and their values.
pub(super) fn explain(changes: &mut [Change], shown: &str, secrets: &Secrets) {
    let plan: Value = shown
        .lines()
        .rev()
        .find_map(|line| serde_json::from_str(line).ok())
        .unwrap_or_default();
    let blocks: Vec<_> = changes
        .iter()
        .map(|it| (block_of(&it.address), it.address.clone()))
        .collect();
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
        change.attributes = attributes(change.kind, detail);
        let own = block_of(&change.address);
        let block = block_at(&plan["configuration"]["root_module"], address);
        let provider = &plan["configuration"]["provider_config"]
            [block["provider_config_key"].as_str().unwrap_or_default()];
        for name in &change.attributes {
            let [before, after, unknown] =
                ["before", "after", "after_unknown"].map(|side| &detail[side][name]);
            for mut difference in Difference::between(name, before, after, unknown) {
                let expression = expression_at(&block["expressions"], &difference.path);
                difference.source = match expression {
                    Some(expression) if expression.get("constant_value").is_none() => {
                        Source::Expression
                    }
                    None if calls_function(&provider["expressions"][defaults_for(name)]) => {
                        Source::ProviderBlock
                    }
                    _ => Source::Fixed,
                };
                let references = expression
                    .map(|it| leaves(&it["references"]).join(" "))
                    .unwrap_or_default();
                let is_source =
                    |(other, _): &&(String, String)| *other != own && has_word(&references, other);
                let source = blocks
                    .iter()
                    .find(is_source)
                    .filter(|_| difference.is_unknown);
                change.follows = change
                    .follows
                    .take()
                    .or(source.map(|(_, address)| address.clone()));
                change.differences.push(difference);
            }
        }
    }
}

fn attributes(kind: ChangeKind, detail: &Value) -> Vec<String> {
    match (kind, detail["after"].as_object()) {
        (ChangeKind::Replace, _) => {
            let paths = detail["replace_paths"].as_array().into_iter().flatten();
            paths
                .filter_map(|path| path[0].as_str())
                .map(str::to_owned)
                .collect()
        }
        (ChangeKind::Update, Some(after)) => {
            let changed = after
                .keys()
                .filter(|name| detail["before"][name] != after[*name]);
            let unknown = detail["after_unknown"].as_object().into_iter().flatten();
            let unknown =
                unknown.filter(|(name, unknown)| **unknown == true && !after.contains_key(*name));
            changed
                .chain(unknown.map(|(name, _)| name))
                .cloned()
                .collect()
        }
        _ => Vec::new(),
    }
}

/// `marks` has the shape of the value, with `true` wherever that is sensitive.
fn mask(value: &Value, marks: &Value, secrets: &Secrets) {
    match marks {
        Value::Bool(true) => leaves(value)
            .into_iter()
            .for_each(|secret| drop(secrets.mask(secret))),
        Value::Array(marks) => marks
            .iter()
            .enumerate()
            .for_each(|(at, marks)| mask(&value[at], marks, secrets)),
        Value::Object(marks) => marks
            .iter()
            .for_each(|(name, marks)| mask(&value[name], marks, secrets)),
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

/// An expression is written as its constant value, as its references, or as nothing if it has neither.
fn is_expression(value: &Value) -> bool {
    value.as_object().is_some_and(|members| {
        members
            .keys()
            .all(|key| key == "constant_value" || key == "references")
    })
}

/// The expression that sets the value at a path, through any nested blocks.
fn expression_at<'a>(block: &'a Value, path: &[String]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    let inner = block
        .get(first)
        .or_else(|| block.get(first.parse::<usize>().ok()?))?;
    if is_expression(inner) {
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
    let is_computed = |inner: &Value| {
        if !is_expression(inner) {
            return calls_function(inner);
        }
        let references = leaves(&inner["references"]);
        inner.get("constant_value").is_none()
            && (references.is_empty() || references.iter().any(|it| !it.starts_with("var.")))
    };
    match block {
        Value::Array(blocks) => blocks.iter().any(calls_function),
        Value::Object(members) => members.values().any(is_computed),
        _ => false,
    }
}
