//! One of Google's methods as an `ApiOperation`, which documents each of the trait's methods.
//!
//! A call's parameters are the values in its path and its query, each under its own name, and `body`. A value in the query that
//! the method does not describe is under `undescribed`.

use std::any::Any;
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, Response};
use itertools::Itertools;
use serde_json::{Value, json};

use super::documents::{Document, SIGN_IN};
use super::method::{Method, Segment};
use super::shapes::Typed;
use super::{errors, hosts, long_running};
use crate::api::error::{ApiError, CodecError, NameError, ParamError, did_you_mean};
use crate::api::operation::{
    ApiOperation, AsyncWrites, Call, Direction, Limits, Misfit, Paging, StandardError,
};
use crate::support::{nearest, plain_text, squashed, uuid};

pub(super) const SERVICE: &str = "google";
/// A method reads if its name starts with one of these, whatever its HTTP method.
const READING: [&str; 6] = ["get", "list", "lookup", "search", "test", "wait"];
/// The documents mark no secrets, so a text is taken for one if its member's name has one of these endings.
const SECRETS: [&str; 9] = [
    "password",
    "clientsecret",
    "sharedsecret",
    "privatekey",
    "privatekeydata",
    "accesstoken",
    "apikey",
    "keystring",
    "plaintext",
];
const POLICY_CONFLICT: &str = "There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.";

#[derive(Clone)]
pub struct GoogleOperation {
    pub document: Arc<Document>,
    index: usize,
    name: String,
}

impl std::fmt::Debug for GoogleOperation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.call())
    }
}

impl GoogleOperation {
    pub(super) fn new(document: &Arc<Document>, index: usize) -> Self {
        let Document {
            service,
            version,
            methods,
            ..
        } = &**document;
        Self {
            name: format!("{service}.{version}.{}", methods[index].name),
            document: document.clone(),
            index,
        }
    }

    pub fn of(call: &Call) -> Option<&Self> {
        (&*call.operation as &dyn Any).downcast_ref()
    }

    pub fn method(&self) -> &Method {
        &self.document.methods[self.index]
    }

    pub fn body(&self) -> Typed<'_> {
        Typed::new(&self.document.schemas, self.method().request.as_ref())
    }

    pub fn output(&self) -> Typed<'_> {
        Typed::new(&self.document.schemas, self.method().response.as_ref())
    }

    /// The first of the methods with these short names that the operation's own collection has.
    pub fn sibling(&self, names: &[&str]) -> Option<Self> {
        names.iter().find_map(|name| {
            let wanted = format!("{}.{name}", self.method().collection());
            let mut methods = self.document.methods.iter();
            let index = methods.position(|method| method.name == wanted)?;
            Some(Self::new(&self.document, index))
        })
    }

    /// The segments of a call's path after the version.
    pub fn resource_path(&self, params: &Value) -> Vec<String> {
        let segments = self.method().resource_segments().iter();
        let text_of = |segment: &Segment| match segment {
            Segment::Word(word) => word.clone(),
            Segment::Parameter(name) => plain_text(&params[name]),
        };
        segments.map(text_of).collect()
    }

    /// The status with which the cloud accepts a long-running write about the object with this resource name.
    pub fn pending(&self, target: &str) -> Value {
        let id = format!("operation-{}", uuid());
        long_running::pending(&self.document, self.output(), target, &id)
    }

    fn parameter_names(&self) -> Vec<&str> {
        let method = self.method();
        let is_in_path = |name: &str| {
            method
                .path
                .replace('+', "")
                .contains(&format!("{{{name}}}"))
        };
        let in_query = method
            .parameters
            .keys()
            .map(String::as_str)
            .filter(|name| !is_in_path(name));
        let body = method.request.is_some().then_some("body");
        method
            .path_parameters()
            .chain(in_query)
            .chain(body)
            .collect()
    }

    fn sets_policy(&self) -> bool {
        self.method().short_name() == "setIamPolicy"
    }
}

impl ApiOperation for GoogleOperation {
    fn service(&self) -> &str {
        SERVICE
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn is_read(&self) -> bool {
        let method = self.method();
        method.http_method == "GET"
            || READING
                .iter()
                .any(|verb| method.short_name().starts_with(verb))
    }

    fn is_housekeeping(&self) -> bool {
        self.document.service == SIGN_IN
    }

    /// Google documents that a new service account may not be visible at once. Its other reads are taken to be consistent.
    fn may_lag(&self) -> bool {
        self.document.service == "iam" && self.method().collection().ends_with("serviceAccounts")
    }

    fn is_regional(&self) -> bool {
        false
    }

    fn token(&self) -> Option<&str> {
        self.method()
            .parameters
            .contains_key("requestId")
            .then_some("requestId")
    }

    fn requires(&self, parameter: &str) -> bool {
        self.method().path_parameters().contains(&parameter)
    }

    fn limits(&self, name: &str) -> Option<Limits> {
        let mut seen = HashSet::new();
        let mut pending = VecDeque::from([self.body()]);
        while let Some(shape) = pending.pop_front() {
            for (member, field) in shape.fields() {
                let field = if field.is_list() { field.item() } else { field };
                if squashed(member) == squashed(name) {
                    return Some(limits_of(field));
                }
                if field.name().is_empty() || seen.insert(field.name()) {
                    pending.push_back(field);
                }
            }
        }
        None
    }

    fn output_limits(&self, path: &[&str]) -> Option<Limits> {
        let member = self.output().at(path)?;
        let member = if member.is_list() {
            member.item()
        } else {
            member
        };
        let is_plain = !member.shape.format.starts_with("google-") && member.shape.kind != "object";
        is_plain.then(|| limits_of(member))
    }

    fn async_writes(&self) -> Option<&'static dyn AsyncWrites> {
        (!self.is_read() && long_running::is_status(self.output())).then_some(&LongRunning)
    }

    fn paging(&self) -> Option<Paging> {
        let lists = self.output().fields().filter(|(_, field)| field.is_list());
        self.output().has("nextPageToken").then(|| Paging {
            request_token: "pageToken".into(),
            answer_token: "nextPageToken".into(),
            more: None,
            results: lists.map(|(name, _)| name.to_owned()).collect(),
        })
    }

    fn identifiers<'a>(&self, params: &'a Value) -> Vec<(String, &'a str)> {
        let mut identifiers = Vec::new();
        for (name, value) in params.as_object().into_iter().flatten() {
            let is_id = self.requires(name) || (name.ends_with("Id") && self.token() != Some(name));
            if is_id && let Some(text) = value.as_str() {
                identifiers.push((name.clone(), text));
            }
        }
        identifiers.extend(
            params["body"]["name"]
                .as_str()
                .map(|name| ("body.name".into(), name)),
        );
        identifiers
    }

    fn check_path(&self, direction: Direction, path: &[&str]) -> Result<(), NameError> {
        let (top, rest, names) = match (direction, path) {
            (Direction::Input, ["body", rest @ ..]) => (self.body(), rest, Vec::new()),
            (Direction::Input, [] | ["*" | "undescribed", ..]) => return Ok(()),
            (Direction::Input, [first, ..]) if self.parameter_names().contains(first) => {
                return Ok(());
            }
            (Direction::Input, _) => (self.body(), path, self.parameter_names()),
            (Direction::Output, _) => (self.output(), path, Vec::new()),
        };
        let hint = if names.is_empty() {
            let Some(length) = (1..=rest.len()).find(|length| top.at(&rest[..*length]).is_none())
            else {
                return Ok(());
            };
            let members = top
                .at(&rest[..length - 1])
                .into_iter()
                .flat_map(Typed::fields);
            nearest(rest[length - 1], members.map(|(name, _)| name)).map(did_you_mean)
        } else {
            Some(format!("it has `{}`", names.join("`, `")))
        };
        let message = format!("{} has no `{}`", self.call(), path.join("."));
        Err(NameError { message, hint })
    }

    fn check_params(&self, params: &Value) -> Result<(), ParamError> {
        for (name, _) in params.as_object().into_iter().flatten() {
            if let Err(NameError { message, hint }) = self.check_path(Direction::Input, &[name]) {
                let path = vec![name.clone()];
                return Err(ParamError {
                    path,
                    message,
                    hint,
                });
            }
        }
        match self.method().path_with(params) {
            Ok(_) => Ok(()),
            Err(name) => Err(ParamError {
                path: Vec::new(),
                message: format!("{} needs `{name}`", self.call()),
                hint: Some(format!("add `{name}: ...` to `params`")),
            }),
        }
    }

    fn misfits(&self, output: &Value) -> Vec<Misfit> {
        let mut misfits = Vec::new();
        self.output()
            .conform(&mut output.clone(), &[], &mut misfits);
        misfits
    }

    fn can_give(&self, code: &str) -> bool {
        ["NotFound", "AlreadyExists"].contains(&code) || (code == "Aborted" && self.sets_policy())
    }

    fn redact(&self, _direction: Direction, value: &mut Value, mask: &dyn Fn(&str) -> String) {
        if self.is_housekeeping() {
            *value = json!({});
        }
        hide(value, "", mask);
    }

    fn error(&self, code: &str, message: Option<&str>, status: Option<u16>) -> ApiError {
        let mut error = errors::named(code, message.unwrap_or("injected by stackquake"));
        error.status = status.unwrap_or(error.status);
        error
    }

    fn standard_error(&self, kind: StandardError) -> Option<ApiError> {
        errors::standard(kind)
    }

    fn own_error(&self, kind: StandardError) -> Option<ApiError> {
        match kind {
            StandardError::NotFound if self.method().ends_with_parameter() => {
                errors::standard(kind)
            }
            StandardError::Conflict => self.known_conflict(),
            _ => None,
        }
    }

    fn known_conflict(&self) -> Option<ApiError> {
        self.sets_policy()
            .then(|| errors::named("Aborted", POLICY_CONFLICT))
    }

    fn request(&self, region: &str, params: &Value) -> Result<(Request<Bytes>, Call), CodecError> {
        let failed = |reason: String| CodecError::Encode {
            call: self.call(),
            reason,
        };
        let path = self.method().path_with(params);
        let path = path.map_err(|name| failed(format!("`{name}` is missing")))?;
        let mut query = form_urlencoded::Serializer::new(String::new());
        for (name, value) in params.as_object().into_iter().flatten() {
            if !value.is_object() && !self.requires(name) {
                query.append_pair(name, &plain_text(value));
            }
        }
        let host = hosts::host_of(&self.document.service);
        let request = Request::builder()
            .method(self.method().http_method.as_str())
            .uri(format!("https://{host}{path}?{}", query.finish()))
            .header(CONTENT_TYPE, "application/json")
            .body(
                params
                    .get("body")
                    .map(Value::to_string)
                    .unwrap_or_default()
                    .into(),
            );
        let call = Call {
            operation: Arc::new(self.clone()),
            params: params.clone(),
            region: region.into(),
            signing_name: SERVICE.into(),
        };
        Ok((request.map_err(|error| failed(error.to_string()))?, call))
    }

    fn decode_response(
        &self,
        response: &Response<Bytes>,
    ) -> Result<Result<Value, ApiError>, CodecError> {
        let body = serde_json::from_slice(response.body()).unwrap_or_else(|_| json!({}));
        if response.status().is_success() {
            return Ok(Ok(body));
        }
        Ok(Err(errors::decode(response.status().as_u16(), &body)))
    }

    fn encode_response(&self, output: &Value) -> Result<Response<Bytes>, CodecError> {
        Ok(errors::json_response(output))
    }

    fn encode_error(&self, error: &ApiError) -> Response<Bytes> {
        errors::encode(error)
    }
}

fn limits_of(member: Typed<'_>) -> Limits {
    let choices = member.shape.choices.iter();
    Limits {
        choices: choices
            .filter(|choice| !choice.ends_with("UNSPECIFIED"))
            .cloned()
            .collect(),
        ..Limits::default()
    }
}

/// Masks the secrets in the value of the member `name`. Secret Manager has its secrets in a `payload`.
fn hide(value: &mut Value, name: &str, mask: &dyn Fn(&str) -> String) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, name, mask)),
        Value::Object(members) => {
            for (inner, member) in members {
                let is_payload = name == "payload" && inner == "data";
                hide(member, if is_payload { "plaintext" } else { inner }, mask);
            }
        }
        Value::String(text)
            if !text.is_empty()
                && SECRETS
                    .iter()
                    .any(|ending| squashed(name).ends_with(ending)) =>
        {
            *text = mask(text);
        }
        _ => {}
    }
}

struct LongRunning;

impl AsyncWrites for LongRunning {
    fn accepted(&self, write: &Call) -> Value {
        let pending = |operation: &GoogleOperation| {
            operation.pending(&operation.resource_path(&write.params).join("/"))
        };
        GoogleOperation::of(write).map(pending).unwrap_or_default()
    }

    fn is_poll_for(&self, call: &Call, status: &Value) -> bool {
        GoogleOperation::of(call).is_some_and(|operation| {
            let path = operation.resource_path(&call.params);
            long_running::is_poll(operation.method())
                && path
                    .iter()
                    .any(|segment| segment == long_running::id_of(status))
        })
    }

    fn has_succeeded(&self, status: &Value) -> bool {
        long_running::is_finished(status) && status["error"].is_null()
    }

    fn failed(&self, status: Value, code: Option<&str>, message: Option<&str>) -> Value {
        long_running::failed(status, code, message)
    }
}
