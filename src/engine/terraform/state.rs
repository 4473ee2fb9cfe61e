//! Reads state files, without the engine or the provider under test.
//!
//! A *block* is one `resource` or `data` block, and has an *instance* for each key of its `count` or `for_each`. A
//! *deposed* instance is an old object that has been replaced but not yet deleted.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::model::address::Key;
use crate::model::{Address, Resource, State};
use crate::support::leaves;

const VERSION: u64 = 4;

#[derive(Deserialize)]
struct File {
    version: u64,
    #[serde(default)]
    outputs: Map<String, Value>,
    #[serde(default)]
    resources: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    instances: Vec<Instance>,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
    #[serde(default)]
    attributes: Value,
    #[serde(default)]
    identity: Value,
    /// The paths to the sensitive values, each a list of steps.
    #[serde(default)]
    sensitive_attributes: Vec<Vec<Value>>,
    deposed: Option<String>,
    #[serde(default)]
    dependencies: Vec<String>,
}

/// Reads a state file into resources, outputs and secrets. Fails for any format but version 4.
pub(super) fn parse(bytes: &[u8]) -> Result<State> {
    let file: File = serde_json::from_slice(bytes)?;
    ensure!(
        file.version == VERSION,
        "its format is {}, not {VERSION}",
        file.version
    );
    let mut state = State::default();
    for (name, output) in file.outputs {
        if output["sensitive"] == true {
            add_secrets(&mut state, &output["value"]);
        }
        state.outputs.insert(name, output["value"].clone());
    }
    for block in file.resources {
        add_block(&mut state, block)?;
    }
    Ok(state)
}

/// A digest of everything in a state file but its lineage and its serial number. Returns `None` for a damaged file.
pub(super) fn digest(bytes: &[u8]) -> Option<String> {
    if bytes.is_empty() {
        return Some(String::new());
    }
    let mut file: Map<String, Value> = serde_json::from_slice(bytes).ok()?;
    file.retain(|name, _| name != "lineage" && name != "serial");
    Some(hex::encode(Sha256::digest(Value::from(file).to_string())))
}

/// Adds a resource to the state for each instance of a block.
fn add_block(state: &mut State, mut block: Block) -> Result<()> {
    let managed = block.mode == "managed";
    let module = block.module.map(|module| module + ".").unwrap_or_default();
    let base = format!("{module}{}.{}", block.type_name, block.name);
    let mut address = Address::parse(&base).with_context(|| format!("`{base}` is no address"))?;
    address.is_data = !managed;
    // The current object comes before those that it has deposed, which share its address.
    block
        .instances
        .sort_by_key(|instance| instance.deposed.is_some());
    for instance in block.instances {
        for path in &instance.sensitive_attributes {
            let sensitive = path.iter().fold(&instance.attributes, follow);
            add_secrets(state, sensitive);
        }
        address.resource.key = match instance.index_key {
            Some(Value::String(text)) => Some(Key::Text(text)),
            Some(index) => index.as_u64().map(Key::Index),
            None => None,
        };
        state.resources.push(Resource {
            address: address.to_string(),
            type_name: block.type_name.clone(),
            managed,
            attributes: instance.attributes,
            identity: instance.identity,
            dependencies: Some(instance.dependencies),
        });
    }
    Ok(())
}

/// Notes every text in a sensitive value as one of the state's secrets.
fn add_secrets(state: &mut State, sensitive: &Value) {
    for secret in leaves(sensitive) {
        state.secrets.push(secret.to_owned());
    }
}

/// The part of a value to which one step of a path leads.
fn follow<'a>(value: &'a Value, step: &Value) -> &'a Value {
    // A step's `value` is an attribute's name, or for an index an object that has the key in its own `value`.
    match step["value"].get("value").unwrap_or(&step["value"]) {
        Value::String(name) => &value[name],
        Value::Number(index) => &value[index.as_u64().unwrap_or_default() as usize],
        // A set has no index, so all of it counts.
        _ => value,
    }
}

/// The state as a saved plan refreshed it.
pub(super) fn refreshed_by(plan: &Path) -> Result<State> {
    read_from_plan(plan).context("cannot read the refreshed state in the engine's plan file")
}

/// Reads the state file inside a saved plan, which is a zip file.
fn read_from_plan(plan: &Path) -> Result<State> {
    let mut archive = zip::ZipArchive::new(std::fs::File::open(plan)?)?;
    let text = std::io::read_to_string(archive.by_name("tfstate")?)?;
    parse(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn digest_with(serial: u32, instance: Value) -> Option<String> {
        let file = json!({
            "serial": serial, "lineage": serial.to_string(), "resources": [{ "instances": [instance] }],
        });
        digest(file.to_string().as_bytes())
    }

    #[test]
    fn copies_of_a_state_have_one_digest() {
        assert_eq!(digest_with(1, json!({})), digest_with(2, json!({})));
    }

    #[test]
    fn an_identity_private_data_or_a_taint_changes_the_digest() {
        for member in ["identity", "private", "status"] {
            assert_ne!(
                digest_with(1, json!({})),
                digest_with(1, json!({ member: "x" }))
            );
        }
    }

    #[test]
    fn addresses_and_secrets_are_read() {
        let file = json!({"version": 4, "resources": [{
            "module": "module.m", "mode": "managed", "type": "t", "name": "n",
            "instances": [{
                "index_key": "k",
                "attributes": {"open": "a", "list": ["b", "c"]},
                "sensitive_attributes": [[
                    {"type": "get_attr", "value": "list"},
                    {"type": "index", "value": {"value": 1, "type": "number"}},
                ]],
            }],
        }]});
        let state = parse(file.to_string().as_bytes()).unwrap();
        assert_eq!(state.resources[0].address, r#"module.m.t.n["k"]"#);
        assert_eq!(state.secrets, ["c"]);
        assert!(parse(&file.to_string().as_bytes()[..40]).is_err());
    }
}
