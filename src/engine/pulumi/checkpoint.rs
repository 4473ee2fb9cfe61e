//! A checkpoint's file, and the edits that let a resource be imported again. The file is edited directly because the
//! CLI drops only a resource that nothing refers to, and an import adds the resource last, with no dependencies.
//!
//! The *checkpoint* is the file that holds a stack's state. A *URN* is Pulumi's full name for a resource.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

pub(super) struct Checkpoint(pub Value);

impl Checkpoint {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut file: Value = serde_json::from_slice(bytes)?;
        // `stack import` and the `state` commands spell this key with a capital.
        if let Some(checkpoint) = file.get_mut("checkpoint").and_then(Value::as_object_mut)
            && let Some(latest) = checkpoint.shift_remove("Latest")
        {
            checkpoint.insert("latest".into(), latest);
        }
        Ok(Self(file))
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.to_string().into()
    }

    pub fn resource(&self, urn: &str) -> Option<&Value> {
        let resources = self.0["checkpoint"]["latest"]["resources"].as_array()?;
        resources.iter().find(|resource| resource["urn"] == urn)
    }

    fn resources(&mut self) -> Result<&mut Vec<Value>> {
        self.0
            .pointer_mut("/checkpoint/latest/resources")
            .and_then(Value::as_array_mut)
            .context("the state has no resources")
    }

    /// Copies the checkpoint without a resource, and without any reference to that resource. The removed resource's
    /// children are given to its parent.
    pub fn without(&self, urn: &str) -> Result<Self> {
        let removed = self
            .resource(urn)
            .with_context(|| format!("the state has no {urn}"))?;
        let mut copy = Self(self.0.clone());
        let resources = copy.resources()?;
        resources.retain(|resource| resource["urn"] != urn);
        for resource in resources.iter_mut().filter_map(Value::as_object_mut) {
            remove_references(resource, urn, &removed["parent"]);
        }
        Ok(copy)
    }

    /// Copies an imported resource's id, inputs and outputs from the checkpoint `after` into `self`, the checkpoint
    /// from before the import. The resource thus keeps its old position, parent and dependencies.
    pub fn with_imported(mut self, urn: &str, after: &Self) -> Result<Self> {
        let imported = after
            .resource(urn)
            .with_context(|| format!("the import did not save {urn}"))?;
        for resource in self.resources()? {
            // An entry with `delete` is a replaced object that awaits deletion, and shares its successor's URN.
            if resource["urn"] != urn || resource["delete"] == true {
                continue;
            }
            for part in ["id", "inputs", "outputs", "initErrors"] {
                resource[part] = imported[part].clone();
            }
        }
        Ok(self)
    }
}

/// Takes every reference to `urn` out of a resource. If `urn` was its parent, it gets `new_parent`.
fn remove_references(resource: &mut Map<String, Value>, urn: &str, new_parent: &Value) {
    for (name, value) in resource {
        match name.as_str() {
            "dependencies" | "replaceWith" => remove_from_list(value, urn),
            "propertyDependencies" => {
                for (_, list) in value.as_object_mut().into_iter().flatten() {
                    remove_from_list(list, urn);
                }
            }
            "parent" if value == urn => value.clone_from(new_parent),
            "deletedWith" if value == urn => *value = Value::Null,
            _ => {}
        }
    }
}

fn remove_from_list(list: &mut Value, urn: &str) {
    if let Value::Array(items) = list {
        items.retain(|item| item != urn);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(resources: Value) -> Checkpoint {
        Checkpoint(json!({"checkpoint": {"latest": {"resources": resources}}}))
    }

    #[test]
    fn a_resource_is_dropped_with_every_reference_and_comes_back_in_its_place() {
        let child = json!({"urn": "c", "parent": "a", "deletedWith": "a", "dependencies": ["a", "s"], "propertyDependencies": {"x": ["a"]}});
        let before = of(json!([{"urn": "a", "parent": "s", "id": "old", "protect": true}, child]));
        let freed = json!({"urn": "c", "parent": "s", "deletedWith": null, "dependencies": ["s"], "propertyDependencies": {"x": []}});
        assert_eq!(before.without("a").unwrap().0, of(json!([freed])).0);
        assert!(before.without("b").is_err());
        let mut joined = before
            .with_imported("a", &of(json!([freed, {"urn": "a", "id": "new"}])))
            .unwrap();
        let all = joined.resources().unwrap();
        assert_eq!(
            (&all[0]["id"], &all[0]["protect"], &all[1]),
            (&json!("new"), &json!(true), &child)
        );
    }
}
