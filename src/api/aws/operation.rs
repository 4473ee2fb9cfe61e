//! One operation, and what its model says about it.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::model::{Kind, OperationModel, Service, Typed};
use super::wire::scalar;
use crate::api::error::{NameError, did_you_mean};
use crate::support::nearest;

/// First words of operations that change no cloud object.
const READ_VERBS: &[&str] = &[
    "AdminGet",
    "AdminList",
    "BatchCheck",
    "BatchDescribe",
    "BatchGet",
    "Check",
    "Decode",
    "Describe",
    "Estimate",
    "Filter",
    "Get",
    "Head",
    "List",
    "Lookup",
    "Preview",
    "Query",
    "Scan",
    "Search",
    "Select",
    "Simulate",
    "Test",
    "Validate",
    "View",
];

/// Beginnings of calls that only compute something or hand out credentials.
const READ_CALLS: &[&str] = &[
    "dynamodb:TransactGetItems",
    "iam:GenerateCredentialReport",
    "iam:GenerateServiceLastAccessedDetails",
    "kms:Decrypt",
    "kms:Encrypt",
    "kms:Generate",
    "kms:ReEncrypt",
    "kms:Sign",
    "kms:Verify",
    "sso-oidc:CreateToken",
    "sts:Assume",
];

/// Calls that do change something, whatever their first word.
const WRITE_CALLS: &[&str] =
    &["elasticache:TestFailover", "elasticache:TestMigration", "license-manager:CheckInLicense"];

/// Older models leave these unmarked, as does a map such as a function's environment.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passphrase",
    "secret",
    "secretkey",
    "secret_key",
    "secretaccesskey",
    "secret_access_key",
    "sessiontoken",
    "authtoken",
    "privatekey",
    "presharedkey",
];

const TOKEN_NAMES: &[&str] = &["ClientToken", "ClientRequestToken", "IdempotencyToken"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

#[derive(Clone)]
pub struct Operation {
    pub(super) api: Arc<Service>,
    index: usize,
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.call())
    }
}

impl Operation {
    pub(super) fn find(api: &Arc<Service>, name: &str) -> Option<Operation> {
        Some(Operation { index: api.operations.get_index_of(name)?, api: Arc::clone(api) })
    }

    pub(super) fn model(&self) -> &OperationModel {
        &self.api.operations[self.index]
    }

    pub(super) fn shape(&self, side: Direction) -> Typed<'_> {
        self.api.typed(match side {
            Direction::Input => self.model().input.as_ref(),
            Direction::Output => self.model().output.as_ref(),
        })
    }

    pub fn service(&self) -> &str {
        &self.api.name
    }

    pub fn name(&self) -> &str {
        self.api.operations.get_index(self.index).map_or("", |(name, _)| name)
    }

    /// `service:Operation`.
    pub fn call(&self) -> String {
        format!("{}:{}", self.service(), self.name())
    }

    /// The operation changes no cloud object.
    pub fn is_read(&self) -> bool {
        let call = self.call();
        let opens_with = |verb: &&str| {
            self.name().strip_prefix(verb).is_some_and(|rest| !rest.starts_with(char::is_lowercase))
        };
        !WRITE_CALLS.contains(&call.as_str())
            && (self.model().readonly
                || matches!(self.model().http.method.as_str(), "GET" | "HEAD")
                || READ_VERBS.iter().any(opens_with)
                || READ_CALLS.iter().any(|start| call.starts_with(start)))
    }

    /// The parameter by which the service can tell a retry from a new call.
    pub fn token(&self) -> Option<&str> {
        let fields = || self.shape(Direction::Input).fields();
        fields()
            .find(|(_, field)| field.member.idempotency_token)
            .or_else(|| fields().find(|(name, _)| TOKEN_NAMES.iter().any(|it| it.eq_ignore_ascii_case(name))))
            .map(|(name, _)| name)
    }

    pub fn requires(&self, parameter: &str) -> bool {
        self.shape(Direction::Input).shape.required.iter().any(|name| name == parameter)
    }

    /// The name's first word and the rest: `Create` and `RouteTable`.
    pub fn verb_and_noun(&self) -> (&str, &str) {
        let name = self.name();
        name.split_at(
            name.char_indices()
                .skip(1)
                .find(|(_, letter)| letter.is_uppercase())
                .map_or(name.len(), |(at, _)| at),
        )
    }

    /// Checks a path of members. A list is passed through implicitly, by index or by `*`. Anything may
    /// lie below a document, or below a string, which may hold JSON.
    pub fn check_path(&self, side: Direction, path: &[&str]) -> Result<(), NameError> {
        let mut typed = self.shape(side);
        let mut depth = 0;
        while let Some(&step) = path.get(depth) {
            let lacks = |hint| {
                let owner = match (depth, side) {
                    (0, Direction::Input) => format!("the request of {}", self.call()),
                    (0, Direction::Output) => format!("the answer to {}", self.call()),
                    _ => format!("`{}`", path[..depth].join(".")),
                };
                NameError { message: format!("{owner} has no member `{step}`"), hint }
            };
            match typed.kind() {
                Kind::String | Kind::Blob => break,
                Kind::Structure if typed.shape.document => break,
                Kind::Structure => {
                    typed = typed.field(step).ok_or_else(|| lacks(member_hint(typed, step)))?
                }
                Kind::Map => typed = typed.item(),
                Kind::List => {
                    typed = typed.item();
                    if step != "*" && step.parse::<usize>().is_err() {
                        continue;
                    }
                }
                _ => return Err(lacks(None)),
            }
            depth += 1;
        }
        Ok(())
    }

    /// Masks every scalar that the model marks sensitive or that is named as a secret, and streaming payloads.
    pub fn redact(&self, side: Direction, value: &mut Value, mask: &dyn Fn(&str) -> String) {
        redact(self.shape(side), value, mask);
        if self.service() == "apigateway"
            && ["ApiKey", "UsagePlanKey"].iter().any(|noun| self.name().contains(noun))
        {
            mask_keys(value, mask);
        }
    }
}

/// Help for someone who asked `structure` for a member that it lacks.
pub(super) fn member_hint(structure: Typed, name: &str) -> Option<String> {
    let names: Vec<_> = structure.fields().map(|(name, _)| name).collect();
    nearest(name, &names)
        .map(did_you_mean)
        .or_else(|| (1..=12).contains(&names.len()).then(|| format!("it has {}", names.join(", "))))
}

fn redact(typed: Typed, value: &mut Value, mask: &dyn Fn(&str) -> String) {
    if typed.shape.sensitive || typed.shape.streaming || typed.shape.eventstream || typed.member.streaming {
        return mask_all(value, mask);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redact(typed.item(), item, mask)),
        Value::Object(entries) => {
            for (name, value) in entries {
                match value {
                    Value::String(_)
                        if SECRET_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending)) =>
                    {
                        mask_all(value, mask)
                    }
                    _ => redact(typed.field(name).unwrap_or_else(|| typed.item()), value, mask),
                }
            }
        }
        // A presigned URL is a credential.
        Value::String(text) if text.contains("Signature=") || text.contains("X-Amz-Security-Token=") => {
            mask_all(value, mask)
        }
        _ => {}
    }
}

/// API Gateway's model does not mark the `value` of a key.
fn mask_keys(value: &mut Value, mask: &dyn Fn(&str) -> String) {
    value.get_mut("value").into_iter().for_each(|key| mask_all(key, mask));
    value
        .get_mut("items")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .for_each(|item| mask_keys(item, mask));
}

fn mask_all(value: &mut Value, mask: &dyn Fn(&str) -> String) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter_mut().for_each(|item| mask_all(item, mask)),
        Value::Object(entries) => entries.values_mut().for_each(|item| mask_all(item, mask)),
        _ => *value = mask(&scalar::plain(value)).into(),
    }
}
