//! Checks a request against the enums, patterns, ranges and required members of its model, as AWS does.
//!
//! A `Typed` is a shape of the model with the member that refers to it. A shape's *choices* are the values of its enum.
//! A `Misfit` is a member that breaks the model, with a *complaint* that says how. A misfit is *forbidden* if AWS
//! refuses it, and *doubtful* if only some services do.

use std::collections::HashSet;

use regex::Regex;
use serde_json::{Map, Value};

use super::model::{Kind, Protocol, Shape, Typed};
use super::operation::AwsOperation;
use crate::api::error::ApiError;
use crate::api::operation::{ApiOperation, Direction, Misfit};

/// The names that services give to the error for a bad request, the likeliest first.
const BAD_REQUESTS: [&str; 6] = [
    "Validation",
    "InvalidParameter",
    "InvalidInput",
    "InvalidArgument",
    "BadRequest",
    "InvalidRequest",
];

/// The code that a service gives for a request that its model forbids, whatever its operations declare. These are the
/// codes that AWS gave to LocalStack's tests.
const RECORDED_CODES: [(&str, &str); 7] = [
    ("apigateway", "ValidationException"),
    ("events", "ValidationException"),
    ("iam", "ValidationError"),
    ("kms", "ValidationException"),
    ("lambda", "ValidationException"),
    ("logs", "InvalidParameterException"),
    ("sns", "ValidationError"),
];

/// What the model says of a request.
#[derive(Debug, PartialEq)]
pub enum Validity {
    Allowed,
    /// Some services accept such a value, and others do not.
    Doubtful(Misfit),
    Forbidden(Misfit),
}

impl AwsOperation {
    /// Checks a request's parameters against the model. The texts in `issued` are exempt: the sandbox gave those out,
    /// as ids or tokens, so a provider is right to send them back.
    pub fn validity(&self, params: &Value, issued: &HashSet<String>) -> Validity {
        // A request whose parameters could not be decoded has none, and cannot be judged.
        if params.as_object().is_none_or(Map::is_empty) {
            return Validity::Allowed;
        }
        let mut check = Check {
            issued,
            path: Vec::new(),
            worst: Validity::Allowed,
        };
        check.visit(self.shape(Direction::Input), params);
        check.worst
    }

    /// The error with which the service refuses a request that its model forbids.
    pub fn validation_error(&self, misfit: &Misfit) -> ApiError {
        // An error that the operation declares is preferred to the protocol's usual code.
        let declared = BAD_REQUESTS
            .iter()
            .find_map(|word| self.error_names().find(|name| name.starts_with(word)));
        let usual = match self.protocol {
            Protocol::Ec2 => "InvalidParameterValue",
            Protocol::Query => "ValidationError",
            Protocol::RestXml => "InvalidArgument",
            _ => "ValidationException",
        };
        let message = format!("The API's model forbids this request: {misfit}");
        let code = self.recorded_code(misfit).or(declared).unwrap_or(usual);
        self.error(code, Some(&message), Some(400))
    }

    /// The code that the service is known to give for a misfit, if there is a recording of one.
    fn recorded_code(&self, misfit: &Misfit) -> Option<&'static str> {
        if self.service() == "s3" {
            // S3 checks a body against its XML schema, and a header by itself.
            let member = self.shape(Direction::Input).field(misfit.member.first()?)?;
            if member.member.location.is_some() {
                return None;
            }
            let is_acl = self.name().ends_with("Acl");
            return Some(if is_acl {
                "MalformedACLError"
            } else {
                "MalformedXML"
            });
        }
        let mut recorded = RECORDED_CODES.iter();
        let (_, code) = recorded.find(|(service, _)| *service == self.service())?;
        Some(code)
    }
}

/// Walks a request's parameters, and keeps the first of the worst violations of the model.
struct Check<'a> {
    issued: &'a HashSet<String>,
    path: Vec<String>,
    worst: Validity,
}

impl Check<'_> {
    /// Checks a value, and every value inside it, against its shape. A free-form document is not checked.
    fn visit(&mut self, typed: Typed<'_>, value: &Value) {
        if typed.shape.document {
            return;
        }
        match (typed.kind(), value) {
            (Kind::Structure, Value::Object(members)) => self.structure(typed, members),
            (Kind::List, Value::Array(items)) => {
                // The query protocols cannot send an empty list, so services treat an empty list as unset.
                if !items.is_empty() {
                    self.size(
                        typed.shape,
                        items.len() as f64,
                        "has too few or too many items",
                    );
                }
                for item in items {
                    self.visit(typed.item(), item);
                }
            }
            (Kind::Map, Value::Object(entries)) => {
                for item in entries.values() {
                    self.visit(typed.item(), item);
                }
            }
            (Kind::String, Value::String(text)) => self.text(typed.shape, text),
            (Kind::Integer | Kind::Float, Value::Number(number)) => {
                self.size(
                    typed.shape,
                    number.as_f64().unwrap_or_default(),
                    "is out of its range",
                );
            }
            _ => {}
        }
    }

    /// Checks each member of a structure, and forbids the request if a required scalar of the body is missing.
    fn structure(&mut self, typed: Typed<'_>, members: &Map<String, Value>) {
        for (name, field) in typed.fields() {
            self.path.push(name.to_owned());
            // Some protocols have no way to write an empty structure, list or body.
            let can_vanish = matches!(
                field.kind(),
                Kind::Structure | Kind::List | Kind::Map | Kind::Blob
            );
            match members.get(name) {
                Some(member) => self.visit(field, member),
                None if typed.requires(name) && !can_vanish && field.member.location.is_none() => {
                    self.forbid("is required and missing");
                }
                None => {}
            }
            self.path.pop();
        }
    }

    /// Checks a string against its shape's enum, or else against its length and pattern. A string that the sandbox
    /// itself gave out is not checked, and an ARN need not match the pattern.
    fn text(&mut self, shape: &Shape, text: &str) {
        if self.issued.contains(text) {
            return;
        }
        if !shape.choices.is_empty() {
            return self.choice(shape, text);
        }
        self.size(
            shape,
            text.chars().count() as f64,
            "is too short or too long",
        );
        // AWS takes ARNs that its models' patterns leave out, such as a bucket's, which has no region.
        if is_arn(text) {
            return;
        }
        if shape
            .whole_pattern()
            .is_none_or(|pattern| pattern.is_match(text))
        {
            return;
        }
        // Older services match a pattern against the whole text, and newer ones against any part of it.
        let partial = shape
            .pattern
            .as_deref()
            .and_then(|pattern| Regex::new(&format!("(?s){pattern}")).ok());
        if partial.is_some_and(|pattern| pattern.is_match(text)) {
            self.doubt("matches its pattern only in part");
        } else {
            self.forbid("does not match its pattern");
        }
    }

    /// Checks that a string is a value of its enum. A match that differs only in letter case is doubtful.
    fn choice(&mut self, shape: &Shape, text: &str) {
        if shape.choices.iter().any(|choice| choice == text) {
            return;
        }
        if shape
            .choices
            .iter()
            .any(|choice| choice.eq_ignore_ascii_case(text))
        {
            self.doubt("is one of its choices in another case of letters");
        } else {
            self.forbid("is none of its choices");
        }
    }

    /// Forbids the request if a number or a length is outside the shape's `min` and `max`.
    fn size(&mut self, shape: &Shape, size: f64, complaint: &'static str) {
        if shape.min.is_some_and(|least| size < least) || shape.max.is_some_and(|most| size > most)
        {
            self.forbid(complaint);
        }
    }

    /// Records the current member as doubtful, unless a violation has been recorded already.
    fn doubt(&mut self, complaint: &'static str) {
        if self.worst == Validity::Allowed {
            self.worst = Validity::Doubtful(Misfit {
                member: self.path.clone(),
                complaint,
            });
        }
    }

    /// Records the current member as forbidden, unless an earlier member is forbidden.
    fn forbid(&mut self, complaint: &'static str) {
        if !matches!(self.worst, Validity::Forbidden(_)) {
            self.worst = Validity::Forbidden(Misfit {
                member: self.path.clone(),
                complaint,
            });
        }
    }
}

fn is_arn(text: &str) -> bool {
    text.starts_with("arn:") && text.split(':').count() >= 6
}
