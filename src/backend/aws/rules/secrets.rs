//! Whose secrets a read would give away.
//!
//! Few requests show that. A read by path or a listing names no object, and only the response says whether a parameter
//! is a `SecureString`. So most reads are judged by their responses.
//!
//! A *holder* is the object that a secret belongs to, known by a name or an id. A holder is *foreign* if the case did
//! not make it, its name lacks the case's prefix, and the user has not listed it with `--allow-object`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::owned::Owned;
use super::references::{references, word_of};
use crate::api::Call;
use crate::backend::json::{items, members};
use crate::support::{Query, leaves, pattern, plain_text, squashed, yaml};
use crate::vocabulary::stem;

/// Reads that always give the secret of the object which they name, and so are refused before they are sent.
const PRIVATE_READS: [&str; 4] = [
    "secretsmanager:GetSecretValue",
    "ec2:GetPasswordData",
    "apigateway:GetApiKey",
    "cognito-idp:DescribeUserPoolClient",
];

/// Matches the name of a member or of a map's key that holds a secret, in lower case and with letters alone.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?x) ( password | passphrase | secret | secret(key|token|value) | (access|auth|bearer|refresh)token
        | (api|auth|preshared|private|stream)key | activationcode | basicauthcredentials ) $",
    )
});

/// A row of `secrets.yaml`.
struct Rule {
    calls: Vec<String>,
    kind: String,
    holders: String,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rows = yaml::parse("secrets.yaml", include_str!("secrets.yaml"))
        .expect("valid YAML")
        .json();
    let rule = |row: &Value| Rule {
        calls: items(&row["calls"]).map(plain_text).collect(),
        kind: stem(&plain_text(&row["kind"])),
        holders: plain_text(&row["holders"]),
    };
    items(&rows).map(rule).collect()
});

/// Whether a call is one of `PRIVATE_READS`, which always return a secret of the object that they name.
pub fn is_private_read(call: &Call) -> bool {
    PRIVATE_READS.contains(&call.operation.call().as_str())
}

/// What is needed to search a read's response for secrets that the case may not see.
pub struct SecretSearch<'a> {
    pub call: &'a Call,
    pub owned: &'a Owned,
    /// Whether the user has listed a name, or it holds the case's prefix.
    pub is_allowed: &'a dyn Fn(&str) -> bool,
}

/// A name or an id of an object, with the stem of the word for its kind.
#[derive(Clone)]
struct Holder {
    kind: String,
    text: String,
}

impl SecretSearch<'_> {
    /// The name of an object whose secret is in the response, and which the case may not read. `None` if the response
    /// is safe to pass on.
    pub fn foreign_holder(&self, response: &Value) -> Option<String> {
        // A private read has been judged by its request, and a random password is nobody's yet.
        if is_private_read(self.call)
            || self.call.operation.call() == "secretsmanager:GetRandomPassword"
        {
            return None;
        }
        if let Some(holder) = self.foreign_holder_by_rule(response) {
            return Some(holder);
        }
        let asked_for = self.objects_asked_for();
        let foreign = asked_for.iter().find(|holder| !self.may_read(holder));
        // A read that names only objects which the case may read is safe, whatever its response holds.
        if !asked_for.is_empty() && foreign.is_none() {
            return None;
        }
        // The search starts at the top of the response, where no identifier is above it (`None`).
        let nearest = self.named_secret(response, None)?;
        Some(foreign.map_or(nearest, |holder| holder.text.clone()))
    }

    /// The first holder of a secret, as `secrets.yaml` finds them, that the case may not read.
    fn foreign_holder_by_rule(&self, response: &Value) -> Option<String> {
        let name = self.call.operation.call();
        for rule in RULES.iter().filter(|rule| rule.calls.contains(&name)) {
            let exchange = json!({ "request": self.call.params, "answer": response });
            let holders = Query::compile(&rule.holders)
                .expect("a valid expression")
                .pick(&exchange);
            for text in leaves(&holders) {
                let holder = Holder {
                    kind: rule.kind.clone(),
                    text: text.into(),
                };
                if !self.may_read(&holder) {
                    return Some(holder.text);
                }
            }
        }
        None
    }

    /// The objects that the read's parameters name, without those that are inside another.
    fn objects_asked_for(&self) -> Vec<Holder> {
        let mut objects = Vec::new();
        for reference in references(self.call) {
            if !reference.is_scoped {
                objects.push(Holder {
                    kind: reference.word,
                    text: reference.text.into(),
                });
            }
        }
        objects
    }

    /// Whether the case may see an object's secrets: the case made it, its name has the case's prefix, or the user
    /// listed it.
    fn may_read(&self, Holder { kind, text }: &Holder) -> bool {
        if (self.is_allowed)(text) {
            return true;
        }
        // Cloud Control reads the objects of every service.
        if self.call.operation.service() == "cloudcontrol" {
            return self.owned.has_text(text);
        }
        self.owned.has_in_service(self.call, kind, text)
    }

    /// Looks for a member that is named as a secret, outside the structures that describe the case's own objects.
    /// Returns the nearest identifier above that member. `above` is the nearest one above `value`. If there is no
    /// identifier, returns the member's own name. `None` if no such secret is found. Tags are not searched.
    fn named_secret(&self, value: &Value, above: Option<&str>) -> Option<String> {
        if let Value::Array(all) = value {
            return all.iter().find_map(|item| self.named_secret(item, above));
        }
        let identifiers = identifiers_in(value);
        if identifiers.iter().any(|holder| self.may_read(holder)) {
            return None;
        }
        let nearest = identifiers
            .first()
            .map(|holder| holder.text.as_str())
            .or(above);
        for (name, member) in members(value) {
            if stem(name) == "tag" {
                continue;
            }
            let found = match member {
                // Cloud Control gives an object as JSON text.
                Value::String(text) if name == "Properties" => {
                    self.named_secret(&serde_json::from_str(text).unwrap_or_default(), nearest)
                }
                Value::String(text) if is_secret(name, text) => {
                    Some(nearest.unwrap_or(name).to_owned())
                }
                _ => self.named_secret(member, nearest),
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }
}

/// The members of a structure that are named as ids, names or ARNs are.
fn identifiers_in(structure: &Value) -> Vec<Holder> {
    let mut identifiers = Vec::new();
    for (name, value) in members(structure) {
        if let ((kind, Some(_)), Some(text)) = (word_of(name), value.as_str()) {
            identifiers.push(Holder {
                kind,
                text: text.into(),
            });
        }
    }
    identifiers
}

/// Whether a member is named like a secret and holds a real value. A mask such as `***`, or the ARN of a stored secret,
/// does not count.
fn is_secret(name: &str, text: &str) -> bool {
    let is_placeholder = text.chars().all(|letter| letter == '*')
        || text.starts_with("arn:")
        || ["true", "false", "hidden", "redacted"].contains(&squashed(text).as_str());
    !is_placeholder && SECRET_NAME.is_match(&squashed(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::aws::AwsOperation;
    use crate::testing::models;

    fn foreign_holder(name: &str, params: Value, answer: Value) -> Option<String> {
        let mut owned = Owned::default();
        owned.add_name("ssm", "us-east-1", "parameter", "/own");
        owned.add_name("ssm", "us-east-1", "document", "twin");
        owned.add_name("iam", "us-east-1", "role", "twin");
        owned.add_name("iam", "us-east-1", "role", "own");
        owned.add_name("lambda", "us-east-1", "function", "own");
        owned.add_name("glue", "us-east-1", "connection", "own");
        owned.add_id("kms", "own-key");
        owned.add_id("ec2", "vpn-00000001");
        let call =
            AwsOperation::unchecked_call(models().operation(name).unwrap(), "us-east-1", params);
        SecretSearch {
            call: &call,
            owned: &owned,
            is_allowed: &|text| text == "listed",
        }
        .foreign_holder(&answer)
    }

    fn secure(name: &str) -> Value {
        json!({ "Name": name, "Type": "SecureString", "Value": "v" })
    }

    fn function(name: &str) -> Value {
        json!({ "FunctionName": name, "Environment": { "Variables": { "DB_PASSWORD": "v" } } })
    }

    fn vpn(id: &str) -> Value {
        json!({ "VpnConnectionId": id, "Options": { "TunnelOptions": [{ "PreSharedKey": "v" }] } })
    }

    #[test]
    fn every_rule_is_about_real_reads() {
        for rule in RULES.iter() {
            Query::compile(&rule.holders).unwrap();
            for name in &rule.calls {
                assert!(models().operation(name).unwrap().is_read(), "{name}");
            }
        }
    }

    #[test]
    fn the_secret_of_another_is_found_however_it_is_asked_for() {
        let key = "arn:aws:kms:us-east-1:1:key/theirs";
        let own_key = "arn:aws:kms:us-east-1:1:key/own-key";
        let client = json!({ "Identifier": "pool|c", "Properties": r#"{"ClientSecret":"v"}"# });
        let connection = json!({ "Connection": { "ConnectionProperties": { "PASSWORD": "v" } } });
        for (call, params, answer, holder) in [
            (
                "ssm:GetParameter",
                json!({}),
                json!({ "Parameter": secure("/theirs") }),
                "/theirs",
            ),
            (
                "ssm:GetParameter",
                json!({}),
                json!({ "Parameter": secure("twin") }),
                "twin",
            ),
            (
                "ssm:GetParameters",
                json!({}),
                json!({ "Parameters": [secure("/own"), secure("b")] }),
                "b",
            ),
            (
                "ssm:GetParametersByPath",
                json!({}),
                json!({ "Parameters": [secure("/own/b")] }),
                "/own/b",
            ),
            (
                "ssm:GetParameterHistory",
                json!({}),
                json!({ "Parameters": [secure("b")] }),
                "b",
            ),
            (
                "kms:Decrypt",
                json!({}),
                json!({ "KeyId": key, "Plaintext": "dg==" }),
                key,
            ),
            (
                "kms:ReEncrypt",
                json!({}),
                json!({ "KeyId": own_key, "SourceKeyId": key }),
                key,
            ),
            (
                "apigateway:GetApiKeys",
                json!({}),
                json!({ "items": [{ "id": "k", "value": "v" }] }),
                "k",
            ),
            (
                "apigateway:GetUsagePlanKey",
                json!({}),
                json!({ "id": "k", "value": "v" }),
                "k",
            ),
            (
                "appsync:ListApiKeys",
                json!({ "apiId": "a" }),
                json!({ "apiKeys": [{ "id": "v" }] }),
                "a",
            ),
            (
                "glue:GetConnection",
                json!({ "Name": "b" }),
                connection,
                "b",
            ),
            (
                "lambda:ListFunctions",
                json!({}),
                json!({ "Functions": [function("own"), function("twin")] }),
                "twin",
            ),
            (
                "ec2:DescribeVpnConnections",
                json!({ "VpnConnectionIds": ["vpn-00000001", "vpn-00000002"] }),
                json!({ "VpnConnections": [vpn("vpn-00000001"), vpn("vpn-00000002")] }),
                "vpn-00000002",
            ),
            (
                "cloudcontrol:ListResources",
                json!({}),
                json!({ "ResourceDescriptions": [client] }),
                "pool|c",
            ),
        ] {
            assert_eq!(
                foreign_holder(call, params, answer).as_deref(),
                Some(holder),
                "{call}"
            );
        }
    }

    #[test]
    fn own_secrets_listed_ones_and_what_is_no_secret_may_be_read() {
        let plain = json!({ "Name": "/aws/service/image", "Type": "String", "Value": "ami-1" });
        let masked = json!({ "DBInstanceIdentifier": "b", "PendingModifiedValues": { "MasterUserPassword": "****" } });
        let connection = json!({ "Connection": { "ConnectionProperties": { "PASSWORD": "v" } } });
        for (call, params, answer) in [
            (
                "ssm:GetParameters",
                json!({}),
                json!({ "Parameters": [secure("/own"), secure("listed"), plain] }),
            ),
            (
                "kms:Decrypt",
                json!({}),
                json!({ "KeyId": "arn:aws:kms:us-east-1:1:key/own-key" }),
            ),
            (
                "kms:GenerateDataKey",
                json!({}),
                json!({ "KeyId": "theirs", "Plaintext": "dg==" }),
            ),
            (
                "apigateway:GetApiKeys",
                json!({}),
                json!({ "items": [{ "id": "k" }] }),
            ),
            (
                "appsync:ListApiKeys",
                json!({ "apiId": "a" }),
                json!({ "apiKeys": [] }),
            ),
            ("glue:GetConnection", json!({ "Name": "own" }), connection),
            (
                "lambda:ListFunctions",
                json!({}),
                json!({ "Functions": [function("own"), function("listed")] }),
            ),
            (
                "lambda:GetFunction",
                json!({ "FunctionName": "b" }),
                json!({ "Tags": { "secret": "yes" } }),
            ),
            (
                "ec2:DescribeVpnConnections",
                json!({}),
                json!({ "VpnConnections": [vpn("vpn-00000001")] }),
            ),
            (
                "rds:DescribeDBInstances",
                json!({}),
                json!({ "DBInstances": [masked] }),
            ),
            (
                "secretsmanager:GetRandomPassword",
                json!({}),
                json!({ "RandomPassword": "v" }),
            ),
        ] {
            assert_eq!(foreign_holder(call, params, answer), None, "{call}");
        }
    }
}
