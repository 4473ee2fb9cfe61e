//! One method on one path template.
//!
//! A call's parameters are the values in its path, with `query` and `body`. A *secret rule* is an item of the target's
//! `secrets`. Its *places* are globs over the dotted paths at which a call holds secrets. The trait `ApiOperation`
//! documents each of its methods.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, ETAG};
use http::{HeaderValue, Request, Response};
use itertools::Itertools;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::routes::Route;
use super::{body, errors, procedure};
use crate::api::error::{ApiError, CodecError, NameError, ParamError};
use crate::api::operation::{
    ApiOperation, Call, Direction, Limits, Operation, Paging, StandardError,
};
use crate::history::FEWEST_SECRET_DIGITS;
use crate::model::without_procedure;
use crate::support::{members, plain_text};
use crate::target::ServerSpec;
use crate::vocabulary::only_reads;

pub const METHODS: [&str; 8] = [
    "GET", "HEAD", "LIST", "OPTIONS", "POST", "PUT", "PATCH", "DELETE",
];
/// This many of the first `METHODS` are reads.
const READING: usize = 4;

#[derive(Clone)]
pub struct RestOperation {
    pub server: Arc<ServerSpec>,
    name: String,
    route: Route,
    pub(super) is_housekeeping: bool,
    pub is_stream: bool,
    /// The indexes of the target's secret rules that hold because of what the path names.
    pub(super) within: Vec<usize>,
}

impl std::fmt::Debug for RestOperation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.call())
    }
}

impl RestOperation {
    pub fn new(server: &Arc<ServerSpec>, method: &str, template: &str) -> Self {
        Self {
            server: server.clone(),
            name: format!("{method} {template}"),
            route: Route::new(without_procedure(template)),
            is_housekeeping: false,
            is_stream: false,
            within: Vec::new(),
        }
    }

    pub fn of(call: &Call) -> Option<&Self> {
        (&*call.operation as &dyn Any).downcast_ref()
    }

    fn method(&self) -> &str {
        self.name.split(' ').next().unwrap_or_default()
    }

    /// The GraphQL operation or the JSON-RPC method, if the call is one of those.
    pub fn procedure(&self) -> Option<&str> {
        let (_, procedure) = self.name.split_once('#')?;
        Some(procedure)
    }

    /// Whether the call's method or its procedure says that it only reads.
    pub fn is_named_as_read(&self) -> bool {
        match self.procedure() {
            Some(procedure) => only_reads(procedure),
            None => METHODS[..READING].contains(&self.method()),
        }
    }

    /// The values that a call's path holds, in order.
    pub fn path_values(&self, params: &Value) -> Vec<String> {
        self.route
            .parameters()
            .map(|name| plain_text(&params[name]))
            .collect()
    }

    /// The error for a name that is none of the operation's parameters. `None` if the name is a parameter, or is `*`.
    fn unknown_member(&self, name: &str) -> Option<NameError> {
        let members = self
            .route
            .parameters()
            .chain(["query", "body"])
            .collect_vec();
        if name == "*" || members.contains(&name) {
            return None;
        }
        Some(NameError {
            message: format!("{} has no parameter `{name}`", self.call()),
            hint: Some(format!("it has `{}`", members.join("`, `"))),
        })
    }

    /// The patterns of the dotted paths at which this call's parameters and output have secrets. A rule with a `within`
    /// condition counts only if the call's path met that condition, as `self.within` records.
    fn secret_places(&self) -> Vec<&WildMatch> {
        let mut places = Vec::new();
        for (index, rule) in self.server.secrets.iter().enumerate() {
            let is_in_scope = rule.within.is_none() || self.within.contains(&index);
            if is_in_scope && rule.calls.have_name(&self.name) {
                places.extend(&rule.at);
            }
        }
        places
    }

    /// The content type and the bytes of a request's body. A patch's type depends on the form of the patch.
    fn encode_body(&self, value: &Value) -> (&'static str, Bytes) {
        if self.procedure().is_some() {
            return body::encode(&procedure::with_id(value));
        }
        let (usual_type, bytes) = body::encode(value);
        let content_type = match (self.method(), value) {
            ("PATCH", Value::Array(_)) => "application/json-patch+json",
            ("PATCH", Value::Object(_)) => "application/merge-patch+json",
            _ => usual_type,
        };
        (content_type, bytes)
    }
}

impl ApiOperation for RestOperation {
    fn service(&self) -> &str {
        &self.server.name
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn is_read(&self) -> bool {
        self.is_housekeeping || self.is_named_as_read()
    }

    fn is_housekeeping(&self) -> bool {
        self.is_housekeeping
    }

    fn may_lag(&self) -> bool {
        self.server.eventual
    }

    fn token(&self) -> Option<&str> {
        None
    }

    fn requires(&self, parameter: &str) -> bool {
        self.route.parameters().contains(&parameter)
    }

    fn limits(&self, _name: &str) -> Option<Limits> {
        None
    }

    fn paging(&self) -> Option<Paging> {
        None
    }

    fn identifiers<'a>(&self, params: &'a Value) -> Vec<(String, &'a str)> {
        let mut identifiers = Vec::new();
        for name in self.route.parameters() {
            if let Some(text) = params[name].as_str() {
                identifiers.push((name.to_owned(), text));
            }
        }
        identifiers.extend(name_in_body(params));
        if self.procedure().is_some() {
            for arguments in ["variables", "params"] {
                let id = params["body"][arguments]["id"].as_str();
                identifiers.extend(id.map(|id| (format!("body.{arguments}.id"), id)));
            }
        }
        identifiers
    }

    fn writer(&self) -> Option<Operation> {
        let template = self.name.strip_prefix("GET ")?;
        Some(Arc::new(Self::new(&self.server, "PUT", template)))
    }

    fn check_path(&self, direction: Direction, path: &[&str]) -> Result<(), NameError> {
        if direction == Direction::Input
            && let Some(name) = path.first()
            && let Some(error) = self.unknown_member(name)
        {
            return Err(error);
        }
        Ok(())
    }

    fn check_params(&self, params: &Value) -> Result<(), ParamError> {
        for (name, _) in params.as_object().into_iter().flatten() {
            if let Some(NameError { message, hint }) = self.unknown_member(name) {
                return Err(ParamError {
                    path: vec![name.clone()],
                    message,
                    hint,
                });
            }
        }
        if let Err(name) = self.route.path(params) {
            return Err(ParamError {
                path: Vec::new(),
                message: format!("{} needs `{name}`", self.call()),
                hint: Some(format!("add `{name}: ...` to `params`")),
            });
        }
        Ok(())
    }

    fn redact(&self, direction: Direction, value: &mut Value, mask: &dyn Fn(&str) -> String) {
        if self.is_housekeeping {
            *value = json!({});
            return;
        }
        let places = self.secret_places();
        let Value::Object(members) = value else {
            hide(value, "", &places, mask);
            return;
        };
        for (name, member) in members {
            // A path names an object, even where its parameter is called `key`.
            let is_in_path = direction == Direction::Input && self.requires(name);
            if !is_in_path {
                hide(member, name, &places, mask);
            }
        }
    }

    fn error(&self, code: &str, message: Option<&str>, status: Option<u16>) -> ApiError {
        errors::named(code, message, status)
    }

    fn standard_error(&self, kind: StandardError) -> Option<ApiError> {
        errors::standard(kind)
    }

    fn own_error(&self, kind: StandardError) -> Option<ApiError> {
        let names_an_object = self.route.parameters().next().is_some();
        if kind == StandardError::NotFound && names_an_object {
            return errors::standard(kind);
        }
        None
    }

    fn known_conflict(&self) -> Option<ApiError> {
        None
    }

    fn request(&self, region: &str, params: &Value) -> Result<(Request<Bytes>, Call), CodecError> {
        let failed = |reason: String| CodecError::Encode {
            call: self.call(),
            reason,
        };
        let path = self
            .route
            .path(params)
            .map_err(|name| failed(format!("`{name}` is missing")))?;
        let query = query_string(&params["query"]);
        let uri = format!("https://{}{path}{query}", self.server.host());
        let request = Request::builder()
            .method(self.method())
            .uri(uri)
            .header(ACCEPT, "application/json");
        let request = if params["body"].is_null() {
            request.body(Bytes::new())
        } else {
            let (content_type, bytes) = self.encode_body(&params["body"]);
            request.header(CONTENT_TYPE, content_type).body(bytes)
        };
        let call = Call {
            operation: Arc::new(self.clone()),
            params: params.clone(),
            region: region.into(),
            signing_name: self.server.name.clone(),
        };
        Ok((request.map_err(|error| failed(error.to_string()))?, call))
    }

    fn decode_response(
        &self,
        response: &Response<Bytes>,
    ) -> Result<Result<Value, ApiError>, CodecError> {
        if !response.status().is_success() {
            return Ok(Err(errors::decode(&self.server, response)));
        }
        if response.body().is_empty() || self.is_housekeeping {
            return Ok(Ok(json!({})));
        }
        let output = body::decode(response.body());
        if self.procedure().is_some()
            && let Some(error) = procedure::error_in(&output)
        {
            return Ok(Err(errors::of_procedure(&self.server, error)));
        }
        Ok(Ok(output))
    }

    fn encode_response(&self, output: &Value) -> Result<Response<Bytes>, CodecError> {
        let (content_type, bytes) = body::encode(output);
        let mut response = Response::new(bytes);
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Ok(response)
    }

    fn encode_instead(
        &self,
        real: &Response<Bytes>,
        output: &Value,
    ) -> Result<Response<Bytes>, CodecError> {
        let mut response = self.encode_response(output)?;
        for (name, value) in real.headers() {
            let describes_real_body = [CONTENT_LENGTH, CONTENT_TYPE, ETAG].contains(name);
            if !describes_real_body {
                response.headers_mut().append(name, value.clone());
            }
        }
        // A status that came with no body, such as 204, could not carry the new one.
        if real.status().is_success() && !real.body().is_empty() {
            *response.status_mut() = real.status();
        }
        Ok(response)
    }

    fn encode_error(&self, error: &ApiError) -> Response<Bytes> {
        errors::encode(&self.server, error)
    }
}

/// The `name` that is nearest to the top of a request's body, and at most two levels down, with its dotted path.
/// Returns `None` if there is no such member, or if it is not a string.
fn name_in_body(params: &Value) -> Option<(String, &str)> {
    let names = members(params).into_iter().filter(|(path, _)| {
        path[0] == "body" && path.len() <= 3 && path[path.len() - 1].eq_ignore_ascii_case("name")
    });
    let (path, value) = names.min_by_key(|(path, _)| path.len())?;
    Some((path.join("."), value.as_str()?))
}

/// The query of a URL with its `?`, or nothing. A name whose value is a list comes once for each item.
fn query_string(query: &Value) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    for (name, value) in query.as_object().into_iter().flatten() {
        let items = match value {
            Value::Array(items) => items.as_slice(),
            _ => std::slice::from_ref(value),
        };
        for item in items {
            form.append_pair(name, &plain_text(item));
        }
    }
    let form = form.finish();
    if form.is_empty() {
        form
    } else {
        format!("?{form}")
    }
}

/// Masks each string and each long number whose dotted path, which leaves out the positions in lists, fits one of `places`.
fn hide(value: &mut Value, path: &str, places: &[&WildMatch], mask: &dyn Fn(&str) -> String) {
    let is_secret = || places.iter().any(|place| place.matches(path));
    match value {
        Value::Array(items) => {
            for item in items {
                hide(item, path, places, mask);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                let path = format!("{path}.{name}");
                hide(member, path.trim_start_matches('.'), places, mask);
            }
        }
        Value::String(text) if !text.is_empty() && is_secret() => *text = mask(text),
        Value::Number(number)
            if number.to_string().len() >= FEWEST_SECRET_DIGITS && is_secret() =>
        {
            *value = mask(&number.to_string()).into();
        }
        _ => {}
    }
}
