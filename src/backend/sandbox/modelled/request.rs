//! One call as the store sees it: what it means, and by which keys it names objects.
//!
//! A call's *meaning* is its verb and its *kind*, which is the normalised noun for the type of object. A *key* here is
//! one parameter that says which objects the call is about, and a *handle* is an id, an ARN or a name. A *stem* is a
//! name in lower case and singular. A kind's *address* is the set of members that its reads and deletes require.

use std::sync::Arc;

use serde_json::Value;

use super::corrections::{self, Section};
use super::layout::{Layout, Meaning, Verb};
use super::names::{handle, own_handle, stem};
use super::shapes::item_or_self;
use crate::api::aws::{AwsOperation, Kind, Location, Typed};
use crate::api::{ApiError, ApiOperation, Call, Direction, StandardError};
use crate::backend::json::members;
use crate::backend::sandbox::failure::Failure;
use crate::support::{kebab, leaves};

/// The stems of the members that carry a page's token, and of those that limit its size.
pub(super) const PAGE_TOKENS: [&str; 6] = [
    "nexttoken",
    "marker",
    "nextmarker",
    "nextpagetoken",
    "pagetoken",
    "position",
];
pub(super) const PAGE_SIZES: [&str; 5] = ["maxresult", "maxitem", "limit", "maxrecord", "pagesize"];
/// Words of the errors that call a request invalid, as an operation does that has no error for a missing object.
const INVALID: [&str; 6] = [
    "InvalidParameter",
    "Validation",
    "BadRequest",
    "InvalidRequest",
    "InvalidInput",
    "Client",
];

pub(super) struct Request<'a> {
    pub call: &'a Call,
    pub operation: &'a AwsOperation,
    pub layout: Arc<Layout>,
    pub meaning: Meaning,
    pub keys: Vec<Key<'a>>,
}

/// A parameter that says which objects a call is about.
pub(super) struct Key<'a> {
    pub member: String,
    pub values: Vec<&'a str>,
    /// The parameter names an object, as an id does and a type does not.
    pub is_handle: bool,
}

impl<'a> Request<'a> {
    /// Works out a call's meaning and its keys. `None` if the call is not to an AWS API.
    pub fn new(call: &'a Call) -> Option<Self> {
        let operation = AwsOperation::of(call)?;
        let layout = Layout::of(operation);
        let meaning = layout.meaning(operation).clone();
        let mut request = Self {
            call,
            operation,
            layout,
            meaning,
            keys: Vec::new(),
        };
        request.keys = request.keys_in(operation.shape(Direction::Input), &call.params);
        Some(request)
    }

    pub fn service(&self) -> &str {
        self.operation.service()
    }

    pub fn kind(&self) -> &str {
        &self.meaning.kind
    }

    /// The operation with the names of its parameters, such as `GetKey(keyid)`. Reads are told apart by this text,
    /// since a parameter may ask for more members.
    pub fn form(&self) -> String {
        let names: Vec<_> = self.sent().map(|(name, _)| name).collect();
        format!("{}({})", self.operation.name(), names.join(","))
    }

    /// Whether the call names an object of its own kind, and not only a parent.
    pub fn names_own(&self) -> bool {
        self.keys
            .iter()
            .any(|key| own_handle(&key.member, self.kind()).is_some())
    }

    pub fn is_about_tags(&self) -> bool {
        matches!(self.meaning.verb, Verb::Tag | Verb::Untag | Verb::ListTags)
    }

    pub fn output(&self) -> Typed<'a> {
        self.operation.shape(Direction::Output)
    }

    /// The parameters that describe the object, each under its stem.
    pub fn sent(&self) -> impl Iterator<Item = (String, &'a Value)> {
        members(&self.call.params)
            .filter(|(name, _)| self.operation.token() != Some(name.as_str()))
            .map(|(name, value)| (stem(name), value))
    }

    /// The keys among the parameters of a structure.
    fn keys_in(&self, input: Typed<'a>, params: &'a Value) -> Vec<Key<'a>> {
        let mut keys = Vec::new();
        for (name, field) in input.fields() {
            if let Some(value) = params.get(name) {
                keys.extend(self.as_key(name, field, input.requires(name), value));
            }
        }
        if !keys.is_empty() {
            return keys;
        }
        // Some operations take everything in one structure.
        for (name, field) in input.fields() {
            if field.kind() == Kind::Structure
                && input.requires(name)
                && let Some(wrapped) = params.get(name)
            {
                keys.extend(self.keys_in(field, wrapped));
            }
        }
        keys
    }

    /// One parameter as a key. `None` if the parameter holds no text or is a token, or if it does not say which objects
    /// the call is about.
    fn as_key(
        &self,
        name: &str,
        field: Typed<'_>,
        is_required: bool,
        value: &'a Value,
    ) -> Option<Key<'a>> {
        let scalar = item_or_self(field);
        let member = stem(name);
        let values = leaves(value);
        let is_text = scalar.kind() == Kind::String && !values.is_empty() && !values.contains(&"");
        let is_token = self.operation.token() == Some(name)
            || member.ends_with("token")
            || member == "ifmatch";
        if !is_text || is_token {
            return None;
        }

        let is_in_path = field.member.location == Some(Location::Uri);
        let is_own = own_handle(&member, self.kind()).is_some();
        let is_handle =
            scalar.shape.choices.is_empty() && (is_own || is_in_path || handle(&member).is_some());
        let is_key = match self.meaning.verb {
            // A write may also name other objects that its object refers to. Those names are not part of the key.
            Verb::Create | Verb::Put | Verb::Update => match self.layout.address(self.kind()) {
                Some(address) => is_own || is_in_path || address.contains(&member),
                None => is_own || (is_handle && is_required),
            },
            _ => is_handle || is_required,
        };
        if !is_key {
            return None;
        }
        Some(Key {
            member,
            values,
            is_handle,
        })
    }

    /// The first error that the operation declares with one of these words in its name. An earlier word is preferred.
    pub fn declared(&self, words: &[&str], message: &str) -> Option<ApiError> {
        for word in words {
            if let Some(code) = self
                .operation
                .error_names()
                .find(|name| name.contains(word))
            {
                return Some(self.operation.error(code, Some(message), None));
            }
        }
        None
    }

    /// The error by which the operation itself is known to say that its object does not exist.
    pub fn own_not_found(&self) -> Option<ApiError> {
        let row = corrections::find(Section::NotFound, self.service(), self.operation.name());
        if let Some((code, message)) = row
            .and_then(Value::as_str)
            .and_then(|row| row.split_once(": "))
        {
            return Some(self.operation.error(code, Some(message), None));
        }
        let error = self.operation.own_error(StandardError::NotFound)?;
        Some(ApiError {
            message: self.not_found_message(),
            ..error
        })
    }

    /// Refuses the call because its object does not exist.
    pub fn not_found(&self) -> Failure {
        Failure::Refused(self.not_found_error())
    }

    /// The likeliest error for a missing object: the operation's own, one for an invalid request, the service's, or
    /// else one in the style of EC2.
    pub fn not_found_error(&self) -> ApiError {
        if let Some(error) = self.own_not_found() {
            return error;
        }
        let message = self.not_found_message();
        if let Some(error) = self.declared(&INVALID, &message) {
            return error;
        }
        if let Some(error) = self.operation.standard_error(StandardError::NotFound) {
            return ApiError { message, ..error };
        }
        let code = format!("Invalid{}.NotFound", self.meaning.noun);
        self.operation.error(&code, Some(&message), None)
    }

    /// The message for a missing object. It says both "not found" and "does not exist", since providers recognise some
    /// errors by their wording.
    fn not_found_message(&self) -> String {
        let name = self.keys.last().map_or("", |key| key.values[0]);
        let noun = &self.meaning.noun;
        let words = kebab(noun).replace('-', " ");
        format!("{noun} {name} was not found: the {words} does not exist")
    }
}
