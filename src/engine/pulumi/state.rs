//! Reads a deployment: a stack's checkpoint, or its export.
//!
//! A *deployment* is Pulumi's list of a stack's resources and pending operations. The *checkpoint* is the file that
//! holds a stack's state. An *export* is what `pulumi stack export` prints. A *URN* is Pulumi's full name for a
//! resource, and a *token* its name for a type, such as `aws:iam/role:Role`. A secret is an object whose `SIGNATURE`
//! key holds `SECRET`. `leaves` lists every string in a JSON value.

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

/// Reads a checkpoint or an export. Fails if its format is unknown, or if its resources are out of order.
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
    let resources = items(&deployment["resources"]);
    let pending = items(&deployment["pending_operations"]);
    check_order(resources)?;
    let pending_resources = pending.iter().map(|operation| &operation["resource"]);
    let mut urns = Vec::new();
    for resource in resources.iter().chain(pending_resources) {
        if let Some(urn) = resource["urn"].as_str() {
            urns.push(urn.to_owned());
        }
    }
    let mut parsed = Deployment {
        state: State {
            pending: Some(pending.iter().filter_map(pending_operation).collect()),
            ..State::default()
        },
        urns,
        has_encrypted_values: false,
        has_secret_outputs: resources.iter().any(is_stack_with_secret_output),
        has_delete_hooks: resources.iter().any(has_delete_hook),
        has_protected_resources: resources.iter().any(|resource| resource["protect"] == true),
    };
    // The current object comes before one that it has replaced and that is still to be deleted.
    let (current, replaced): (Vec<_>, Vec<_>) = resources
        .iter()
        .partition(|resource| resource["delete"] != true);
    for resource in current.into_iter().chain(replaced) {
        // Such an entry's object has been deleted, and its replacement has not been created yet.
        if resource["pendingReplacement"] != true {
            parsed.add(resource);
        }
    }
    Ok(parsed)
}

/// The items of a list. A deployment leaves out a list that has none.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn pending_operation(pending: &Value) -> Option<PendingOperation> {
    Some(PendingOperation {
        address: urn::address(pending["resource"]["urn"].as_str()?),
        operation: pending["type"].as_str()?.to_owned(),
    })
}

fn is_stack_with_secret_output(resource: &Value) -> bool {
    resource["type"] == STACK && leaves(&resource["outputs"]).contains(&SECRET)
}

/// Whether the program has a hook that runs before or after this resource is deleted.
fn has_delete_hook(resource: &Value) -> bool {
    let Some(hooks) = resource["resourceHooks"].as_object() else {
        return false;
    };
    hooks.iter().any(|(moment, names)| {
        moment.to_lowercase().contains("delete") && !leaves(names).is_empty()
    })
}

/// Fails if a resource comes before its parent or a dependency, or lacks one. The engine refuses such a deployment.
fn check_order(resources: &[Value]) -> Result<()> {
    let mut earlier = HashSet::new();
    for resource in resources {
        let urn = resource["urn"].as_str().unwrap_or_default();
        let mut references = leaves(&resource["parent"]);
        references.extend(leaves(&resource["dependencies"]));
        for needed in references {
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
    /// Returns the state as a preview refreshed it in memory. `changes` has each refreshed resource's URN and new
    /// state.
    pub fn refreshed(mut self, changes: &[(&str, &Value)]) -> State {
        for (urn, new) in changes {
            let address = urn::address(urn);
            let resources = &mut self.state.resources;
            let Some(index) = resources.iter().position(|old| old.address == address) else {
                continue;
            };
            let old = resources.remove(index);
            // `add` appends, so the refreshed resource will be at this index.
            let end = resources.len();
            // Nothing is added for a resource that is gone.
            self.add(new);
            if let Some(added) = self.state.resources.get_mut(end)
                && let Some(attributes) = added.attributes.as_object_mut()
            {
                mend_blanked(attributes, &old.attributes, &self.state.secrets);
            }
        }
        self.state
    }

    /// Adds one of the deployment's resources to the state, if it has an object in the cloud. The stack's own resource
    /// gives the state's outputs instead. The secrets of every kind of resource are recorded.
    fn add(&mut self, resource: &Value) {
        // The inputs are not kept. This call only records the secrets in them.
        self.reveal(&resource["inputs"]);
        let token = resource["type"].as_str().unwrap_or_default();
        let type_name = urn::type_name(token);
        let mut outputs = resource["outputs"].clone();
        // aws-native keeps a copy of all its inputs as one secret, whether or not any of them is one.
        if let Value::Object(members) = &mut outputs {
            members.shift_remove("__inputs");
        }
        let outputs = properties::to_standard(&type_name, &self.reveal(&outputs));
        let Value::Object(outputs) = outputs else {
            return;
        };
        if token == STACK {
            self.state.outputs = outputs;
        } else if is_cloud(resource)
            && let Some(urn) = resource["urn"].as_str()
        {
            let mut attributes = with_attribute_names(outputs);
            attributes["id"] = resource["id"].clone();
            if resource["retainOnDelete"] == true {
                attributes["retain_on_delete"] = true.into();
            }
            self.state.resources.push(Resource {
                address: urn::address(urn),
                type_name,
                managed: resource["external"] != true,
                attributes,
                dependencies: None,
                identity: Value::Null,
            });
        }
    }

    /// Replaces each secret in a value with its plaintext, and records the plaintext among the state's secrets. A
    /// secret that is still encrypted becomes null, and sets `has_encrypted_values`.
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

/// Removes the refreshed attributes that held a secret in the `stored` state, since events blank out secrets. An
/// attribute that is a name gets its stored value instead, because the object is looked up by that name.
fn mend_blanked(attributes: &mut Map<String, Value>, stored: &Value, secrets: &[String]) {
    let names: Vec<String> = attributes.keys().cloned().collect();
    for name in names {
        let old = &stored[&name];
        let texts = leaves(old);
        if !secrets
            .iter()
            .any(|secret| texts.contains(&secret.as_str()))
        {
            continue;
        }
        if old.is_string() && name.ends_with("name") {
            attributes[&name] = old.clone();
        } else {
            attributes.shift_remove(&name);
        }
    }
}

/// Whether a resource has an object in the cloud. Components, the stack, providers and views of other resources have none.
pub(super) fn is_cloud(resource: &Value) -> bool {
    let token = resource["type"].as_str().unwrap_or_default();
    resource["custom"] == true && resource["viewOf"].is_null() && !token.starts_with("pulumi:")
}

/// Gives properties the names of Terraform's attributes, and drops Pulumi's internal ones.
/// A map's keys are the user's, so only the members of the resource and of its lists' items are renamed.
fn with_attribute_names(properties: Map<String, Value>) -> Value {
    let mut attributes = Map::new();
    for (property, mut value) in properties {
        if property.starts_with("__") {
            continue;
        }
        for item in value.as_array_mut().into_iter().flatten() {
            if let Value::Object(members) = item {
                *item = with_attribute_names(std::mem::take(members));
            }
        }
        attributes.insert(attribute_name(&property), value);
    }
    attributes.into()
}

/// Terraform's name for the attribute that a Pulumi property stands for.
fn attribute_name(property: &str) -> String {
    let name = urn::snake(property);
    match SINGULAR.iter().find(|(plural, _)| *plural == name) {
        Some((_, singular)) => singular.to_string(),
        None => name,
    }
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
