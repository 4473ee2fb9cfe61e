//! What the local sandbox adds to the real emulator.

mod control;
mod inventory;
mod patches;
mod requests;
mod schema_types;
mod spaces;
mod stacks;
mod supplied;

use serde_json::{Value, json};

use crate::proxy::Traffic;
use crate::testing::{TRUST_POLICY, call, reply, traffic};

const REGION: &str = "us-east-1";
const ROLE: &str = "AWS::IAM::Role";
const SECRET: &str = "AWS::SecretsManager::Secret";

fn role(name: &str) -> Value {
    json!({"RoleName": name, "AssumeRolePolicyDocument": serde_json::from_str::<Value>(TRUST_POLICY).unwrap()})
}

/// The names of the roles that IAM lists.
async fn roles(traffic: &Traffic) -> Vec<String> {
    let answer = call(traffic, "iam:ListRoles", json!({})).await;
    answer["Roles"]
        .as_array()
        .unwrap()
        .iter()
        .map(|role| role["RoleName"].as_str().unwrap().into())
        .collect()
}
