//! One method on one path template.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, ETAG};
use http::{HeaderValue, Request, Response};
use itertools::Itertools;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::routes::Route;
use super::{body, errors};
use crate::api::error::{ApiError, CodecError, NameError, ParamError};
use crate::api::operation::{
    ApiOperation, Call, Direction, Limits, Operation, Paging, StandardError,
};
use crate::history::FEWEST_SECRET_DIGITS;
use crate::support::{members, plain_text};
use crate::target::SecretRule;
use crate::target::Target;

pub const METHODS: [&str; 8] = [
    "GET", "HEAD", "LIST", "OPTIONS", "POST", "PUT", "PATCH", "DELETE",
];
const READING: usize = 4;

#[derive(Clone)]
pub struct RestOperation {
    pub target: Arc<Target>,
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
    pub fn new(target: &Arc<Target>, method: &str, template: &str) -> Self {
        let (name, route) = (format!("{method} {template}"), Route::new(template));
        Self {
            target: target.clone(),
            name,
            route,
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

    /// The values that a call's path holds, in order.
    pub fn path_values(&self, params: &Value) -> Vec<String> {
        self.route
            .parameters()
            .map(|name| plain_text(&params[name]))
            .collect()
    }

    fn unknown_member(&self, name: &str) -> Option<NameError> {
        let members = self
            .route
            .parameters()
            .chain(["query", "body"])
            .collect_vec();
        (name != "*" && !members.contains(&name)).then(|| NameError {
            message: format!("{} has no parameter `{name}`", self.call()),
            hint: Some(format!("it has `{}`", members.join("`, `"))),
        })
    }
}

impl ApiOperation for RestOperation {
    fn service(&self) -> &str {
        &self.target.name
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn is_read(&self) -> bool {
        self.is_housekeeping || METHODS[..READING].contains(&self.method())
    }

    fn is_housekeeping(&self) -> bool {
        self.is_housekeeping
    }

    fn may_lag(&self) -> bool {
        self.target.eventual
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
        let in_path = self
            .route
            .parameters()
            .map(|name| (name.to_owned(), &params[name]));
        let names = members(params).into_iter().filter(|(path, _)| {
            path[0] == "body"
                && path.len() <= 3
                && path[path.len() - 1].eq_ignore_ascii_case("name")
        });
        let in_body = names
            .min_by_key(|(path, _)| path.len())
            .map(|(path, value)| (path.join("."), value));
        in_path
            .chain(in_body)
            .filter_map(|(path, value)| Some((path, value.as_str()?)))
            .collect()
    }

    fn writer(&self) -> Option<Operation> {
        let template = self.name.strip_prefix("GET ")?;
        Some(Arc::new(Self::new(&self.target, "PUT", template)))
    }

    fn check_path(&self, direction: Direction, path: &[&str]) -> Result<(), NameError> {
        let first = path.first().filter(|_| direction == Direction::Input);
        first
            .and_then(|name| self.unknown_member(name))
            .map_or(Ok(()), Err)
    }

    fn check_params(&self, params: &Value) -> Result<(), ParamError> {
        for name in params
            .as_object()
            .into_iter()
            .flat_map(|members| members.keys())
        {
            if let Some(NameError { message, hint }) = self.unknown_member(name) {
                return Err(ParamError {
                    path: vec![name.clone()],
                    message,
                    hint,
                });
            }
        }
        self.route
            .path(params)
            .map(drop)
            .map_err(|name| ParamError {
                path: Vec::new(),
                message: format!("{} needs `{name}`", self.call()),
                hint: Some(format!("add `{name}: ...` to `params`")),
            })
    }

    fn redact(&self, direction: Direction, value: &mut Value, mask: &dyn Fn(&str) -> String) {
        if self.is_housekeeping {
            *value = json!({});
            return;
        }
        let holds = |(index, rule): &(usize, &SecretRule)| {
            rule.calls.have_name(&self.name)
                && (rule.within.is_none() || self.within.contains(index))
        };
        let places = self
            .target
            .secrets
            .iter()
            .enumerate()
            .filter(holds)
            .flat_map(|(_, rule)| &rule.at)
            .collect_vec();
        let Value::Object(members) = value else {
            return hide(value, "", &places, mask);
        };
        // A path names an object, even where its parameter is called `key`.
        for (name, member) in members
            .iter_mut()
            .filter(|(name, _)| direction == Direction::Output || !self.requires(name))
        {
            hide(member, name, &places, mask);
        }
    }

    fn error(&self, code: &str, message: Option<&str>, status: Option<u16>) -> ApiError {
        errors::named(code, message, status)
    }

    fn standard_error(&self, kind: StandardError) -> Option<ApiError> {
        errors::standard(kind)
    }

    fn own_error(&self, kind: StandardError) -> Option<ApiError> {
        errors::standard(kind)
            .filter(|_| kind == StandardError::NotFound && self.route.parameters().next().is_some())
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
        let mut query = form_urlencoded::Serializer::new(String::new());
        for (name, value) in params["query"].as_object().into_iter().flatten() {
            let values = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            query.extend_pairs(values.iter().map(|value| (name, plain_text(value))));
        }
        let query = Some(query.finish())
            .filter(|it| !it.is_empty())
            .map(|it| format!("?{it}"));
        let uri = format!(
            "https://{}{path}{}",
            self.target.host(),
            query.unwrap_or_default()
        );
        let request = Request::builder()
            .method(self.method())
            .uri(uri)
            .header(ACCEPT, "application/json");
        let request = match (&params["body"], body::encode(&params["body"])) {
            (Value::Null, _) => request.body(Bytes::new()),
            (value, (content_type, bytes)) => {
                let content_type = match (self.method(), value) {
                    ("PATCH", Value::Array(_)) => "application/json-patch+json",
                    ("PATCH", Value::Object(_)) => "application/merge-patch+json",
                    _ => content_type,
                };
                request.header(CONTENT_TYPE, content_type).body(bytes)
            }
        };
        let (operation, signing_name) = (Arc::new(self.clone()), self.target.name.clone());
        let call = Call {
            operation,
            params: params.clone(),
            region: region.into(),
            signing_name,
        };
        Ok((request.map_err(|error| failed(error.to_string()))?, call))
    }

    fn decode_response(
        &self,
        response: &Response<Bytes>,
    ) -> Result<Result<Value, ApiError>, CodecError> {
        Ok(match response.status() {
            status if !status.is_success() => Err(errors::decode(&self.target, response)),
            _ if response.body().is_empty() || self.is_housekeeping => Ok(json!({})),
            _ => Ok(body::decode(response.body())),
        })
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
        let own = real
            .headers()
            .iter()
            .filter(|(name, _)| ![CONTENT_LENGTH, CONTENT_TYPE, ETAG].contains(name));
        response
            .headers_mut()
            .extend(own.map(|(name, value)| (name.clone(), value.clone())));
        if real.status().is_success() && !real.body().is_empty() {
            *response.status_mut() = real.status();
        }
        Ok(response)
    }

    fn encode_error(&self, error: &ApiError) -> Response<Bytes> {
        errors::encode(&self.target, error)
    }
}

/// Masks each string and each long number whose dotted path, which leaves out the positions in lists, fits one of `places`.
fn hide(value: &mut Value, path: &str, places: &[&WildMatch], mask: &dyn Fn(&str) -> String) {
    let is_secret = || places.iter().any(|place| place.matches(path));
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| hide(item, path, places, mask)),
        Value::Object(members) => {
            for (name, member) in members {
                hide(
                    member,
                    format!("{path}.{name}").trim_start_matches('.'),
                    places,
                    mask,
                );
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
