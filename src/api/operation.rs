//! One operation of an API, and a call to it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use regex::Regex;
use serde_json::Value;

use super::error::{ApiError, CodecError, NameError, ParamError};
use crate::vocabulary::{Role, Verb, stem, verb_and_noun};

/// The endings of the parameters that identify an object.
const IDENTIFIERS: [&str; 6] = ["name", "arn", "bucket", "id", "url", "key"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

/// The errors that nearly every service has, each under a code of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StandardError {
    Throttle,
    Deny,
    NotFound,
    /// Another change to the object is under way. Not "already exists".
    Conflict,
    /// An idempotency token came again with other parameters.
    TokenMismatch,
}

/// What an API's description allows for one parameter, or for each item of it.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// If there are any, the value is one of them.
    pub choices: Vec<String>,
    /// The bounds of a number, or of a text's length.
    pub least: Option<f64>,
    pub most: Option<f64>,
    pub pattern: Option<Regex>,
}

impl Limits {
    /// Whether a value is within the limits. Only texts and numbers can break them.
    pub fn allow(&self, value: &Value) -> bool {
        if let Some(text) = value.as_str() {
            return self.allow_size(text.len() as f64) && self.allow_spelling(text);
        }
        value.as_f64().is_none_or(|number| self.allow_size(number))
    }

    fn allow_size(&self, size: f64) -> bool {
        self.least.is_none_or(|least| least <= size) && self.most.is_none_or(|most| size <= most)
    }

    fn allow_spelling(&self, text: &str) -> bool {
        if !self.choices.is_empty() && !self.choices.iter().any(|choice| choice == text) {
            return false;
        }
        self.pattern
            .as_ref()
            .is_none_or(|pattern| pattern.is_match(text))
    }
}

/// A member of a request or a response that breaks the API's description.
#[derive(Clone, Debug, PartialEq)]
pub struct Misfit {
    /// The names on the way to the member. The keys of maps are left out, since a user chose them.
    pub member: Vec<String>,
    /// What is wrong, in words that can follow the member's name.
    pub complaint: &'static str,
}

impl fmt::Display for Misfit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.member.join("."), self.complaint)
    }
}

/// The names that services give to a page token, where the model has no paginator: first in the output, then in
/// the next request.
pub const PAGE_TOKENS: [(&str, &str); 7] = [
    ("NextMarker", "Marker"),
    ("Marker", "Marker"),
    ("NextToken", "NextToken"),
    ("nextToken", "nextToken"),
    ("position", "position"),
    ("NextKeyMarker", "KeyMarker"),
    ("ContinuationToken", "ContinuationToken"),
];

/// The members by which an operation gives its results a page at a time.
pub struct Paging {
    pub request_token: String,
    pub answer_token: String,
    /// The flag that says that there is another page, if there is such a flag.
    pub more: Option<String>,
    pub results: Vec<String>,
}

/// Writes that the cloud accepts at once and carries out later, while the caller polls for their status.
/// A `status` is the output of such a write or of a poll.
pub trait AsyncWrites: Sync {
    /// The status that the cloud would give on accepting this write.
    fn accepted(&self, write: &Call) -> Value;
    fn is_poll_for(&self, call: &Call, status: &Value) -> bool;
    fn has_succeeded(&self, status: &Value) -> bool;
    /// The given status, changed to a failure.
    fn failed(&self, status: Value, code: Option<&str>, message: Option<&str>) -> Value;
}

pub type Operation = Arc<dyn ApiOperation>;

/// What an API's description says about one operation. Parameters and outputs are JSON values.
pub trait ApiOperation: std::any::Any + fmt::Debug + Send + Sync {
    fn service(&self) -> &str;
    fn name(&self) -> &str;
    /// Whether the operation leaves every cloud object as it is.
    fn is_read(&self) -> bool;
    /// Whether the call concerns no object of the program's, as when a provider signs in or asks for a dry run.
    /// Such a call is a read, is never faulted, and is recorded without its parameters and its response.
    fn is_housekeeping(&self) -> bool {
        false
    }
    /// Whether the real service is eventually consistent, so that a read may miss an earlier write.
    fn may_lag(&self) -> bool {
        true
    }
    /// Whether the region that a call is sent to is part of where its object is. If not, the parameters say it all.
    fn is_regional(&self) -> bool {
        true
    }
    /// The name of the parameter by which the service tells a retry from a new call.
    fn token(&self) -> Option<&str>;
    fn requires(&self, parameter: &str) -> bool;

    /// The limits of the parameter, at any depth, that has this name in some spelling.
    fn limits(&self, name: &str) -> Option<Limits>;

    /// The limits of the member of the output at a path of names. `None` if the member is no text and no number, as a
    /// time is not. An API that does not describe its members puts no limits on them.
    fn output_limits(&self, _path: &[&str]) -> Option<Limits> {
        Some(Limits::default())
    }

    /// The texts, numbers, booleans and maps that a response could have and lacks, in the objects that it has. Each comes
    /// with its path of names, and with a value that fits it. An API that does not describe its members gives none.
    fn absent_members(&self, _response: &Value) -> Vec<(Vec<String>, Value)> {
        Vec::new()
    }

    /// How the status of the write is given, if it is one that the cloud carries out after its response.
    fn async_writes(&self) -> Option<&'static dyn AsyncWrites> {
        None
    }

    fn paging(&self) -> Option<Paging>;
    /// The dotted path in the response at which the first object has its status, which is what a waiter watches.
    fn status_path(&self) -> Option<String> {
        None
    }

    /// The parameters that say which object a call is for, each with its dotted path.
    fn identifiers<'a>(&self, params: &'a Value) -> Vec<(String, &'a str)> {
        let mut identifiers = Vec::new();
        for (name, value) in params.as_object().into_iter().flatten() {
            let lower_name = name.to_lowercase();
            if let Some(text) = value.as_str()
                && IDENTIFIERS
                    .iter()
                    .any(|ending| lower_name.ends_with(ending))
            {
                identifiers.push((name.clone(), text));
            }
        }
        identifiers
    }

    /// The operation that overwrites what this one reads, in an API that cannot list its operations.
    fn writer(&self) -> Option<Operation> {
        None
    }

    /// Checks that the parameters or the output can hold a value at `path`.
    fn check_path(&self, direction: Direction, path: &[&str]) -> Result<(), NameError>;
    /// Checks parameters that a user wrote, which may still hold placeholders.
    fn check_params(&self, params: &Value) -> Result<(), ParamError>;
    /// The members in which an output breaks the API's description.
    fn misfits(&self, _output: &Value) -> Vec<Misfit> {
        Vec::new()
    }
    /// Whether the API's description lets this operation give an error with this code.
    fn can_give(&self, _code: &str) -> bool {
        true
    }
    /// Replaces each secret in the parameters or the output by what `mask` gives for it.
    fn redact(&self, direction: Direction, value: &mut Value, mask: &dyn Fn(&str) -> String);

    /// The error with this code. The API's description supplies whatever is left out.
    fn error(&self, code: &str, message: Option<&str>, status: Option<u16>) -> ApiError;
    /// The service's own error of a kind. There is always one for `Throttle` and `Deny`.
    fn standard_error(&self, kind: StandardError) -> Option<ApiError>;
    /// The standard error of a kind, if this very operation is known to give it.
    fn own_error(&self, kind: StandardError) -> Option<ApiError>;
    /// A transient conflict that the real cloud has been seen to give for this operation, with the cloud's own message.
    fn known_conflict(&self) -> Option<ApiError>;

    /// An unsigned request to the operation's real host, with its token filled in.
    fn request(&self, region: &str, params: &Value) -> Result<(Request<Bytes>, Call), CodecError>;
    /// Decodes a response into its output, or into the [`ApiError`] of a failure. The outer error is for a success that
    /// cannot be decoded.
    fn decode_response(
        &self,
        response: &Response<Bytes>,
    ) -> Result<Result<Value, ApiError>, CodecError>;
    fn encode_response(&self, output: &Value) -> Result<Response<Bytes>, CodecError>;
    /// Encodes `output` as a response to send in place of the real one. An API may keep the real status and headers.
    fn encode_instead(
        &self,
        _real: &Response<Bytes>,
        output: &Value,
    ) -> Result<Response<Bytes>, CodecError> {
        self.encode_response(output)
    }
    fn encode_error(&self, error: &ApiError) -> Response<Bytes>;

    /// The name that suites and histories use: `service:Operation`.
    fn call(&self) -> String {
        format!("{}:{}", self.service(), self.name())
    }

    /// The name's first word and the rest, such as `Create` and `RouteTable`.
    fn verb_and_noun(&self) -> (&str, &str) {
        verb_and_noun(self.name())
    }

    fn verb(&self) -> Verb {
        Verb::of_operation(self.name())
    }

    /// The noun in lower case and in the singular, such as `routetable` for `DescribeRouteTables`.
    fn noun_stem(&self) -> String {
        stem(self.verb_and_noun().1)
    }

    fn is_creating(&self) -> bool {
        Role::of_write(self.name()) == Role::Create
    }

    fn is_removing(&self) -> bool {
        Role::of_write(self.name()) == Role::Delete
    }
}

/// A decoded request. Its operation encodes responses in the protocol that the request used.
#[derive(Clone, Debug)]
pub struct Call {
    pub operation: Operation,
    /// The parameters are `{}` if they could not be decoded.
    pub params: Value,
    /// The region and the service name that the request is signed for.
    pub region: String,
    pub signing_name: String,
}

impl Call {
    /// The parameters without the idempotency token, which differs between calls that ask for the same.
    pub fn params_without_token(&self) -> Value {
        let mut params = self.params.clone();
        if let Some(members) = params.as_object_mut()
            && let Some(token) = self.operation.token()
        {
            members.shift_remove(token);
        }
        params
    }
}
