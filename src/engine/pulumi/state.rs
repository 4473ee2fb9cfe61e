//! Reads a deployment: a stack's checkpoint, or its export.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::checkpoint::Checkpoint;
use super::properties::{self, SECRET, SIGNATURE};
use crate::model::{PendingOperation, Resource, State, urn};
use crate::support::leaves;

/// Version 4 adds features to 3, and changes nothing that is read here.
const VERSIONS: [u64; 2] = [3, 4];
pub(super) const STACK: &str = "pulumi:pulumi:Stack";
/// The lists that the catalog reads, and that Terraform names in the singular.
const SINGULAR: [(&str, &str); 1] = [("inline_policies", "inline_policy")];

pub(super) struct Deployment {
    pub state: State,
    /// Each resource's and pending operation's URN.
    pub urns: Vec<String>,
    /// Some values are encrypted, and were left out.
    pub has_encrypted_values: bool,
    /// Some output of the stack is a secret, or holds one.
    pub has_secret_outputs: bool,
    pub has_protected_resources: bool,
    /// The program has to run for its resources to be deleted.
    pub has_delete_hooks: bool,
}

pub(super) fn parse(bytes: &[u8]) -> Result<Deployment> {
    let Checkpoint(file) = Checkpoint::parse(bytes)?;
    let version = &file["version"];
    ensure!(
        VERSIONS.iter().any(|known| *version == *known),
        "its format is {version}, not 3 or 4"
    );
    let deployment = file
        .get("deployment")
        .unwrap_or(&file["checkpoint"]["latest"]);
    let list = |name: &str| deployment[name].as_array().into_iter().flatten();
    let pending = list("pending_operations").filter_map(|pending| {
        let address = urn::address(pending["resource"]["urn"].as_str()?);
        Some(PendingOperation {
            address,
            operation: pending["type"].as_str()?.to_owned(),
        })
    });
    let all =
        list("resources").chain(list("pending_operations").map(|pending| &pending["resource"]));
    let mut read = Deployment {
        state: State {
            pending: Some(pending.collect()),
            ..State::default()
        },
        urns: all
            .filter_map(|resource| resource["urn"].as_str().map(str::to_owned))
            .collect(),
        has_encrypted_values: false,
        has_secret_outputs: list("resources").any(|resource| {
            resource["type"] == STACK && leaves(&resource["outputs"]).contains(&SECRET)
        }),
        has_delete_hooks: list("resources")
            .filter_map(|it| it["resourceHooks"].as_object())
            .flatten()
            .any(|(moment, hooks)| {
                moment.to_lowercase().contains("delete") && !leaves(hooks).is_empty()
            }),
        has_protected_resources: list("resources").any(|resource| resource["protect"] == true),
    };
    check_order(list("resources"))?;
    // The current object comes before one that it has replaced and that is still to be deleted.
    let (current, replaced): (Vec<_>, Vec<_>) =
        list("resources").partition(|resource| resource["delete"] != true);
    let live = current
        .into_iter()
        .chain(replaced)
        .filter(|it| it["pendingReplacement"] != true);
    live.for_each(|resource| read.add(resource));
    Ok(read)
}

/// The engine refuses a deployment in which a resource comes before its parent or a dependency, or lacks one.
fn check_order<'a>(resources: impl Iterator<Item = &'a Value>) -> Result<()> {
    let mut earlier = HashSet::new();
    for resource in resources {
        let urn = resource["urn"].as_str().unwrap_or_default();
        for needed in [&resource["parent"], &resource["dependencies"]]
            .into_iter()
            .flat_map(leaves)
        {
            ensure!(
                earlier.contains(needed),
                "{} refers to {}, which does not come before it",
                urn::address(urn),
                urn::address(needed)
            );
        }
        earlier.insert(urn);
    }
    Ok(())
}

impl Deployment {
    /// The state as a preview refreshed it in memory. Events blank out secrets, so an attribute that holds
    /// one is left out; but a name, by which the object is found, is taken from the stored state.
    pub fn refreshed(mut self, changes: &[(&str, &Value)]) -> State {
        for (urn, new) in changes {
            let is_it = |resource: &Resource| resource.address == urn::address(urn);
            let Some(at) = self.state.resources.iter().position(is_it) else {
                continue;
            };
            let (old, count) = (self.state.resources.remove(at), self.state.resources.len());
            self.add(new);
            let added = self
                .state
                .resources
                .get_mut(count)
                .and_then(|new| new.attributes.as_object_mut());
            let Some(attributes) = added else { continue };
            let is_secret = |text: &str| self.state.secrets.iter().any(|secret| secret == text);
            let is_blank = |name: &str| leaves(&old.attributes[name]).into_iter().any(is_secret);
            for name in attributes
                .keys()
                .filter(|name| is_blank(name))
                .cloned()
                .collect::<Vec<_>>()
            {
                match &old.attributes[&name] {
                    Value::String(text) if name.ends_with("name") => {
                        attributes[&name] = text.as_str().into()
                    }
                    _ => drop(attributes.shift_remove(&name)),
                }
            }
        }
        self.state
    }

    fn add(&mut self, resource: &Value) {
        self.reveal(&resource["inputs"]);
        let token = resource["type"].as_str().unwrap_or_default();
        let (mut outputs, type_name) = (resource["outputs"].clone(), urn::type_name(token));
        // aws-native keeps a copy of all its inputs as one secret, whether or not any of them is one.
        outputs
            .as_object_mut()
            .and_then(|members| members.shift_remove("__inputs"));
        let outputs = properties::to_standard(&type_name, &self.reveal(&outputs));
        let Value::Object(outputs) = outputs else {
            return;
        };
        let urn = resource["urn"].as_str().filter(|_| is_cloud(resource));
        if token == STACK {
            self.state.outputs = outputs;
        } else if let Some(address) = urn.map(urn::address) {
            let mut attributes = renamed(outputs);
            attributes["id"] = resource["id"].clone();
            if resource["retainOnDelete"] == true {
                attributes["retain_on_delete"] = true.into();
            }
            let managed = resource["external"] != true;
            self.state.resources.push(Resource {
                address,
                type_name,
                managed,
                attributes,
                dependencies: None,
                identity: Value::Null,
            });
        }
    }

    /// The value with its secrets in the clear, which are noted as such.
    fn reveal(&mut self, value: &Value) -> Value {
        match value {
            Value::Object(_) if value[SIGNATURE] == SECRET => {
                let plaintext = value["plaintext"].as_str().unwrap_or_default();
                let clear: Value = serde_json::from_str(plaintext).unwrap_or_default();
                self.has_encrypted_values |= value["plaintext"].is_null();
                let clear = self.reveal(&clear);
                self.state
                    .secrets
                    .extend(leaves(&clear).into_iter().map(str::to_owned));
                clear
            }
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| (key, self.reveal(member)))
                .collect(),
            Value::Array(items) => items.iter().map(|item| self.reveal(item)).collect(),
            scalar => scalar.clone(),
        }
    }
}

/// Components, the stack, providers and views of other resources have no object.
pub(super) fn is_cloud(resource: &Value) -> bool {
    resource["custom"] == true
        && resource["viewOf"].is_null()
        && !resource["type"]
            .as_str()
            .unwrap_or_default()
            .starts_with("pulumi:")
}

/// A map's keys are the user's, so only the members of the resource and of its lists' items are renamed.
fn renamed(members: Map<String, Value>) -> Value {
    let item = |item| {
        if let Value::Object(members) = item {
            renamed(members)
        } else {
            item
        }
    };
    let each = members
        .into_iter()
        .filter(|(name, _)| !name.starts_with("__"))
        .map(|(name, value)| {
            let name = urn::snake(&name);
            let name = SINGULAR
                .iter()
                .find(|(plural, _)| *plural == name)
                .map_or(name, |(_, own)| own.to_string());
            (
                name,
                if let Value::Array(items) = value {
                    items.into_iter().map(item).collect()
                } else {
                    value
                },
            )
        });
    each.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_schemas_are_read_in_terraforms_terms_and_a_later_one_is_refused() {
        let urn = "urn:pulumi:main::p::aws:iam/role:Role::app";
        let outputs = json!({
            "maxSessionDuration": 1, "tagsAll": {"camelKey": "v"}, "inlinePolicies": [{"name": "i"}], "__meta": "",
            "__inputs": {SIGNATURE: SECRET, "ciphertext": "v1:a:b"},
            "password": {SIGNATURE: SECRET, "plaintext": "\"planted\""},
        });
        let resource = json!({"urn": urn, "custom": true, "type": "aws:iam/role:Role", "id": "r", "outputs": outputs});
        let deployment = json!({"resources": [resource], "pending_operations": [{"type": "creating", "resource": {"urn": urn}}]});
        let read = |file: Value| parse(file.to_string().as_bytes());
        for file in [
            json!({"version": 3, "checkpoint": {"latest": deployment}}),
            json!({"version": 3, "checkpoint": {"Latest": deployment}}),
            json!({"version": 4, "features": ["taint"], "deployment": deployment}),
        ] {
            let Deployment {
                state,
                has_encrypted_values,
                ..
            } = read(file).unwrap();
            let expected = json!({"max_session_duration": 1, "tags_all": {"camelKey": "v"}, "inline_policy": [{"name": "i"}], "password": "planted", "id": "r"});
            assert_eq!(
                (
                    &state.resources[0].attributes,
                    &state.secrets[..],
                    has_encrypted_values
                ),
                (&expected, &["planted".to_owned()][..], false)
            );
            assert_eq!(state.pending.unwrap()[0].address, "aws_iam_role.app");
        }
        assert!(read(json!({"version": 5, "deployment": deployment})).is_err());
    }
}
