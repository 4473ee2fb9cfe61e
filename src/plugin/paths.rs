//! The paths of a resource type's arguments. A path has the names of the blocks around an argument and no indexes, as in
//! `rule.expiration.days`. The members of an attribute that holds objects count as arguments of their own.

use std::collections::VecDeque;

use serde_json::Value;

use super::tfplugin::Block;

/// The most paths that are listed for one type. A schema that nests itself has hundreds of thousands.
const MOST_PATHS: usize = 1000;
/// The plugin libraries add these to every type, and no cloud holds them as settings.
const OF_LIBRARY: [&str; 2] = ["id", "timeouts"];

impl Block {
    /// The path of every argument that a program can set, the least deeply nested first.
    pub fn argument_paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        let mut queue = VecDeque::from([(String::new(), self)]);
        while let Some((above, block)) = queue.pop_front() {
            for (path, kind) in block.arguments(&above) {
                add_paths_of_type(path, &kind, &mut paths);
            }
            if paths.len() >= MOST_PATHS {
                paths.truncate(MOST_PATHS);
                break;
            }
            queue.extend(block.nested(&above));
        }
        paths
    }

    /// The paths of the arguments that are not null in `value`, which is a resource's configuration or its state.
    pub fn paths_set_in(&self, value: &Value) -> Vec<String> {
        let mut paths = Vec::new();
        self.add_paths_set_in("", value, &mut paths);
        paths.sort();
        paths.dedup();
        paths
    }

    fn add_paths_set_in(&self, above: &str, value: &Value, paths: &mut Vec<String>) {
        for (path, kind) in self.arguments(above) {
            let given = &value[last_name(&path)];
            add_paths_of_value(path, &kind, given, paths);
        }
        for (path, block) in self.nested(above) {
            for instance in instances(&value[last_name(&path)]) {
                block.add_paths_set_in(&path, instance, paths);
            }
        }
    }

    /// The path and the type of each attribute of this block that a program can set. `above` is the block's own path.
    fn arguments(&self, above: &str) -> Vec<(String, Value)> {
        let mut arguments = Vec::new();
        for attribute in &self.attributes {
            let path = joined(above, &attribute.name);
            if (attribute.required || attribute.optional) && !OF_LIBRARY.contains(&path.as_str()) {
                let kind = serde_json::from_slice(&attribute.type_json).unwrap_or_default();
                arguments.push((path, kind));
            }
        }
        arguments
    }

    /// The path and the schema of each block within this one.
    fn nested(&self, above: &str) -> Vec<(String, &Self)> {
        let mut blocks = Vec::new();
        for nested in &self.blocks {
            let path = joined(above, &nested.name);
            if let Some(block) = &nested.block
                && !OF_LIBRARY.contains(&path.as_str())
            {
                blocks.push((path, block));
            }
        }
        blocks
    }
}

fn add_paths_of_type(path: String, kind: &Value, paths: &mut Vec<String>) {
    let Some(members) = members_of(kind) else {
        paths.push(path);
        return;
    };
    for (name, kind) in members {
        add_paths_of_type(joined(&path, name), kind, paths);
    }
}

fn add_paths_of_value(path: String, kind: &Value, value: &Value, paths: &mut Vec<String>) {
    let Some(members) = members_of(kind) else {
        if !value.is_null() {
            paths.push(path);
        }
        return;
    };
    for instance in instances(value) {
        for (name, kind) in members {
            add_paths_of_value(joined(&path, name), kind, &instance[name], paths);
        }
    }
}

/// The members of an object type, or of the items of a list or a set of objects, as in `["set", ["object", {...}]]`.
fn members_of(kind: &Value) -> Option<&serde_json::Map<String, Value>> {
    match kind[0].as_str()? {
        "object" => kind[1].as_object(),
        "list" | "set" => members_of(&kind[1]),
        _ => None,
    }
}

/// The objects in a list of them, or else the one object that is given.
fn instances(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Object(_) => std::slice::from_ref(value),
        _ => &[],
    }
}

fn joined(above: &str, name: &str) -> String {
    if above.is_empty() {
        name.to_owned()
    } else {
        format!("{above}.{name}")
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plugin::tfplugin::{Attribute, NestedBlock};

    fn optional(name: &str, kind: Value) -> Attribute {
        Attribute {
            name: name.into(),
            type_json: kind.to_string().into(),
            optional: true,
            ..Attribute::default()
        }
    }

    fn schema() -> Block {
        let computed = Attribute {
            optional: false,
            ..optional("arn", json!("string"))
        };
        let rule = Block {
            attributes: vec![optional("days", json!("number"))],
            blocks: Vec::new(),
        };
        let ingress = json!(["set", ["object", {"port": "number", "note": "string"}]]);
        Block {
            attributes: vec![
                computed,
                optional("id", json!("string")),
                optional("tags", json!(["map", "string"])),
                optional("ingress", ingress),
            ],
            blocks: vec![NestedBlock {
                name: "rule".into(),
                block: Some(rule),
                ..NestedBlock::default()
            }],
        }
    }

    #[test]
    fn blocks_and_objects_are_entered_and_maps_are_not() {
        let expected = ["tags", "ingress.port", "ingress.note", "rule.days"];
        assert_eq!(schema().argument_paths(), expected);
    }

    #[test]
    fn an_argument_is_set_if_any_instance_of_its_block_sets_it() {
        let config = json!({
            "tags": null,
            "ingress": [{"port": 22, "note": null}],
            "rule": [{"days": null}, {"days": 1}],
        });
        assert_eq!(
            schema().paths_set_in(&config),
            ["ingress.port", "rule.days"]
        );
    }
}
