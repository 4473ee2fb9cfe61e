//! A checkpoint's file, and the edits by which a resource is imported afresh. The CLI drops only a resource that nothing
//! refers to, and an import puts it back last, with no dependencies.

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
        self.0["checkpoint"]["latest"]["resources"]
            .as_array()?
            .iter()
            .find(|it| it["urn"] == urn)
    }

    fn resources(&mut self) -> Result<&mut Vec<Value>> {
        let all = self
            .0
            .pointer_mut("/checkpoint/latest/resources")
            .and_then(Value::as_array_mut);
        all.context("the state has no resources")
    }

    /// Without the resource, and without any reference to it. Its parent takes over its children.
    pub fn without(&self, urn: &str) -> Result<Self> {
        let parent = &self
            .resource(urn)
            .with_context(|| format!("the state has no {urn}"))?["parent"];
        let mut rest = Self(self.0.clone());
        rest.resources()?.retain(|it| it["urn"] != urn);
        let strike = |list: &mut Value| {
            list.as_array_mut()
                .into_iter()
                .for_each(|all| all.retain(|it| it != urn))
        };
        for (name, value) in rest
            .resources()?
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .flatten()
        {
            match name.as_str() {
                "dependencies" | "replaceWith" => strike(value),
                "propertyDependencies" => value
                    .as_object_mut()
                    .into_iter()
                    .flat_map(Map::values_mut)
                    .for_each(strike),
                "parent" if value == urn => value.clone_from(parent),
                "deletedWith" if value == urn => *value = Value::Null,
                _ => {}
            }
        }
        Ok(rest)
    }

    /// With what the import read in the resource's old place, among its old relations.
    pub fn with_imported(mut self, urn: &str, after: &Self) -> Result<Self> {
        let imported = after
            .resource(urn)
            .with_context(|| format!("the import did not save {urn}"))?;
        for old in self
            .resources()?
            .iter_mut()
            .filter(|it| it["urn"] == urn && it["delete"] != true)
        {
            for part in ["id", "inputs", "outputs", "initErrors"] {
                old[part] = imported[part].clone();
            }
        }
        Ok(self)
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
