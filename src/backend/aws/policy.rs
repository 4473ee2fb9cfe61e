//! The IAM policy that a dry run writes.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::forecast::Forecast;

/// The actions by which the account is checked before a run.
const FIRST_CHECK: [&str; 2] = ["iam:ListAccountAliases", "sts:GetCallerIdentity"];

/// The actions that IAM has, by their service's prefix. Prefixes and actions are in lower case.
#[derive(Deserialize)]
pub struct KnownActions(HashMap<String, ServiceActions>);

#[derive(Deserialize)]
struct ServiceActions {
    #[serde(rename = "Actions")]
    actions: HashMap<String, IgnoredAny>,
}

impl KnownActions {
    /// Reads cfn-lint's list, which is installed with the emulator.
    pub fn read(file: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(file)?)?);
        read().with_context(|| format!("cannot read the list of IAM actions at {}", file.display()))
    }

    pub(super) fn has(&self, action: &str) -> bool {
        let action = action.to_lowercase();
        let Some((prefix, name)) = action.split_once(':') else {
            return false;
        };
        self.0
            .get(prefix)
            .is_some_and(|service| service.actions.contains_key(name))
    }
}

#[derive(Default)]
pub struct Policy {
    actions: Vec<String>,
    /// The calls for which no action is known, and which the policy therefore does not allow.
    pub left_out: Vec<String>,
}

impl Policy {
    pub fn new<'a>(forecasts: impl Iterator<Item = &'a Forecast>, known: &KnownActions) -> Self {
        let needed: BTreeSet<_> = forecasts
            .flat_map(|forecast| forecast.actions.clone())
            .collect();
        let (actions, left_out) = needed.into_iter().partition(|action| known.has(action));
        Self { actions, left_out }
    }

    /// The document that allows what the forecasts and the first check need, and no other action.
    pub fn document(&self) -> Value {
        let actions: BTreeSet<_> = self
            .actions
            .iter()
            .map(String::as_str)
            .chain(FIRST_CHECK)
            .collect();
        sealed(&json!(actions))
    }

    /// Whether a text is a policy that a dry run wrote, and that the user has not edited since.
    pub fn is_own(text: &str) -> bool {
        text.parse::<Value>()
            .is_ok_and(|document| document == sealed(&document["Statement"][0]["Action"]))
    }
}

/// Builds a policy document that allows these actions. The statement's `Sid` holds a digest of the actions, so that
/// `is_own` can detect an edit.
fn sealed(actions: &Value) -> Value {
    let name = format!(
        "Stackquake{}",
        hex::encode(&Sha256::digest(actions.to_string())[..4])
    );
    let statement = json!({ "Sid": name, "Effect": "Allow", "Action": actions, "Resource": "*" });
    json!({ "Version": "2012-10-17", "Statement": [statement] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_iam_lacks_is_left_out_and_reported() {
        let known = KnownActions::read(&crate::testing::python().iam_actions()).unwrap();
        let actions = ["s3:GetObject".to_owned(), "s3:GetPart".to_owned()].into();
        let policy = Policy::new(
            [Forecast {
                actions,
                ..Forecast::default()
            }]
            .iter(),
            &known,
        );
        assert_eq!(
            policy.document()["Statement"][0]["Action"],
            json!([
                "iam:ListAccountAliases",
                "s3:GetObject",
                "sts:GetCallerIdentity"
            ])
        );
        assert_eq!(policy.left_out, ["s3:GetPart"]);
    }

    #[test]
    fn a_policy_to_which_the_user_has_added_an_action_is_the_users() {
        let written = format!("{:#}", Policy::default().document());
        assert!(Policy::is_own(&written));
        assert!(!Policy::is_own(
            &written.replace("\"sts:", "\"s3:GetObject\", \"sts:")
        ));
    }
}
