//! One call as the store sees it: what it means, and by which keys it names objects.

use std::sync::Arc;

use serde_json::Value;

use super::corrections::{self, Section};
use super::layout::{Layout, Meaning, Verb};
use super::names::{handle, own_handle, stem};
use crate::api::aws::{AwsOperation, Kind, Location, Typed};
use crate::api::{ApiError, ApiOperation, Call, Direction, StandardError};
use crate::backend::json::members;
use crate::backend::sandbox::failure::Failure;
use crate::support::kebab;
use crate::support::leaves;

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
/// An operation with no error for a missing object calls the request invalid.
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
    /// It names an object, as an id does and a type does not.
    pub is_handle: bool,
}

impl<'a> Request<'a> {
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

    /// The operation with the names of its parameters, some of which may ask for more members.
    pub fn form(&self) -> String {
        format!(
            "{}({})",
            self.operation.name(),
            self.sent()
                .map(|(name, _)| name)
                .collect::<Vec<_>>()
                .join(",")
        )
    }

    /// Whether it names an object of its own kind, and not only a parent.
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
        let is_token = |name: &str| self.operation.token() == Some(name);
        members(&self.call.params)
            .filter(move |(name, _)| !is_token(name))
            .map(|(name, value)| (stem(name), value))
    }

    fn keys_in(&self, input: Typed<'a>, params: &'a Value) -> Vec<Key<'a>> {
        let address = self.layout.address(self.kind());
        let key = |(name, field): (&str, Typed<'_>)| {
            let scalar = if field.kind() == Kind::List {
                field.item()
            } else {
                field
            };
            let (member, values) = (stem(name), leaves(params.get(name)?));
            let is_in_path = field.member.location == Some(Location::Uri);
            let is_own = own_handle(&member, self.kind()).is_some();
            let is_handle = scalar.shape.choices.is_empty()
                && (is_own || is_in_path || handle(&member).is_some());
            let counts = match (self.meaning.verb, address) {
                // A write also names the objects that its own is to refer to, and those are no part of its key.
                (Verb::Create | Verb::Put | Verb::Update, Some(address)) => {
                    is_own || is_in_path || address.contains(&member)
                }
                (Verb::Create | Verb::Put | Verb::Update, None) => {
                    is_own || is_handle && input.requires(name)
                }
                _ => is_handle || input.requires(name),
            };
            let is_text =
                scalar.kind() == Kind::String && !values.is_empty() && !values.contains(&"");
            let is_token = self.operation.token() == Some(name)
                || member.ends_with("token")
                || member == "ifmatch";
            (counts && is_text && !is_token).then_some(Key {
                member,
                values,
                is_handle,
            })
        };
        let keys: Vec<_> = input.fields().filter_map(key).collect();
        if !keys.is_empty() {
            return keys;
        }
        // Some operations take everything in one structure.
        let wrappers = input
            .fields()
            .filter(|(name, field)| field.kind() == Kind::Structure && input.requires(name));
        wrappers
            .filter_map(|(name, field)| Some(self.keys_in(field, params.get(name)?)))
            .flatten()
            .collect()
    }

    /// The first error that the operation declares with one of these words in its name.
    pub fn declared(&self, words: &[&str], message: &str) -> Option<ApiError> {
        let code = words.iter().find_map(|word| {
            self.operation
                .error_names()
                .find(|name| name.contains(word))
        })?;
        Some(self.operation.error(code, Some(message), None))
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
            message: self.missing(),
            ..error
        })
    }

    pub fn not_found(&self) -> Failure {
        let of_service = || {
            Some(ApiError {
                message: self.missing(),
                ..self.operation.standard_error(StandardError::NotFound)?
            })
        };
        let error = self
            .own_not_found()
            .or_else(|| self.declared(&INVALID, &self.missing()))
            .or_else(of_service);
        let code = format!("Invalid{}.NotFound", self.meaning.noun);
        Failure::Refused(
            error.unwrap_or_else(|| self.operation.error(&code, Some(&self.missing()), None)),
        )
    }

    /// Providers tell some errors by their words, so this has both of the usual wordings.
    fn missing(&self) -> String {
        let name = self.keys.last().map_or("", |key| key.values[0]);
        let noun = &self.meaning.noun;
        format!(
            "{noun} {name} was not found: the {} does not exist",
            kebab(noun).replace('-', " ")
        )
    }
}
