//! An `Api` that names Google's calls, and leaves all others to a fallback.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use super::documents::{self, Document};
use super::method::{is_version, segments_of};
use super::operation::{GoogleOperation, SERVICE};
use super::{hosts, uploads};
use crate::api::error::{NameError, did_you_mean};
use crate::api::interface::{Api, ClientKey, Environment};
use crate::api::operation::{ApiOperation, Call, Operation};
use crate::support::{nearest, spool, squashed};

/// The parameters of a query that only choose the form of the response.
const OF_FORM: [&str; 3] = ["alt", "prettyPrint", "uploadType"];
const EXAMPLE: &str = "google:pubsub.v1.projects.topics.create";

pub struct GoogleApi {
    pub fallback: Arc<dyn Api>,
    /// The region that every call is said to be in. Google's own regions are in its paths.
    pub region: String,
}

/// What follows `google:` in a call's name or a pattern.
fn own_name(call: &str) -> Option<&str> {
    call.strip_prefix(SERVICE)?.strip_prefix(':')
}

/// The operations of the document that a name or a pattern starts with.
fn operations_beside(name: &str) -> Result<Vec<GoogleOperation>, NameError> {
    let unavailable = |error: anyhow::Error| NameError {
        message: format!("{error:#}"),
        hint: None,
    };
    let mut parts = name.split('.');
    let (service, version) = (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    );
    let Some(document) = Document::of(service, version).map_err(unavailable)? else {
        let names = documents::names().map_err(unavailable)?;
        let close = nearest(
            &format!("{service}.{version}"),
            names.iter().map(String::as_str),
        );
        return Err(NameError {
            message: format!("Google describes no API `{service}.{version}`"),
            hint: Some(close.map_or(
                format!("start with a service and a version, as in `{EXAMPLE}`"),
                did_you_mean,
            )),
        });
    };
    let indexes = 0..document.methods.len();
    Ok(indexes
        .map(|index| GoogleOperation::new(&document, index))
        .collect())
}

fn identified(request: &Request<Bytes>, region: &str) -> Option<Call> {
    let mut path = segments_of(request.uri().path());
    let is_upload = path.first().is_some_and(|first| first == "upload");
    path.drain(..usize::from(is_upload));
    let service = hosts::service_of(request.uri().host()?, &path)?;
    let version = path.iter().find(|segment| is_version(segment))?;
    let document = Document::of(service, version).ok()??;
    let mut fitting = Vec::new();
    for (index, method) in document.methods.iter().enumerate() {
        if method.http_method == request.method().as_str() {
            fitting.extend(
                method
                    .fit(&path)
                    .map(|(rank, params)| (rank, index, params)),
            );
        }
    }
    let (_, index, mut params) = fitting.into_iter().max_by_key(|(rank, ..)| *rank)?;
    let operation = GoogleOperation::new(&document, index);
    add_query(
        &operation,
        request.uri().query().unwrap_or_default(),
        &mut params,
    );
    let body = spool::decodable(request.body());
    let body = if is_upload {
        uploads::described(&body)
    } else {
        serde_json::from_slice(&body).ok()
    };
    if let Some(body) = body {
        params.insert("body".into(), body);
    }
    Some(Call {
        operation: Arc::new(operation),
        params: params.into(),
        region: region.into(),
        signing_name: SERVICE.into(),
    })
}

/// Adds a query's values under the names that the document has for them. Those that it lacks go under `undescribed`.
fn add_query(operation: &GoogleOperation, query: &str, params: &mut Map<String, Value>) {
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let mut described = operation.method().parameters.keys();
        match described.find(|own| squashed(own) == squashed(&name)) {
            Some(own) => drop(params.entry(own).or_insert(value.into())),
            None if OF_FORM.contains(&&*name) => {}
            None => params.entry("undescribed").or_insert(json!({}))[&*name] = value.into(),
        }
    }
}

impl Api for GoogleApi {
    fn operation(&self, call: &str) -> Result<Operation, NameError> {
        let Some(name) = own_name(call) else {
            return self.fallback.operation(call);
        };
        let mut operations = operations_beside(name)?;
        match operations
            .iter()
            .position(|operation| operation.name() == name)
        {
            Some(index) => Ok(Arc::new(operations.swap_remove(index))),
            None => Err(NameError {
                message: format!("Google's API has no method `{name}`"),
                hint: nearest(name, operations.iter().map(GoogleOperation::name)).map(did_you_mean),
            }),
        }
    }

    fn matching(&self, pattern: &str) -> Result<Vec<Operation>, NameError> {
        let Some(name) = own_name(pattern) else {
            return self.fallback.matching(pattern);
        };
        if !name.contains('*') {
            return Ok(vec![self.operation(pattern)?]);
        }
        // To list the methods of every document would take seconds.
        if name.split('.').take(2).any(|part| part.contains('*')) {
            return Ok(Vec::new());
        }
        let glob = WildMatch::new(name);
        let mut matching: Vec<Operation> = Vec::new();
        for operation in operations_beside(name)? {
            if glob.matches(operation.name()) {
                matching.push(Arc::new(operation));
            }
        }
        if matching.is_empty() {
            return Err(NameError {
                message: format!("no method of Google's API matches `{name}`"),
                hint: Some(format!("a call's name is like `{EXAMPLE}`")),
            });
        }
        Ok(matching)
    }

    fn canonical(&self, pattern: &str) -> String {
        match own_name(pattern) {
            Some(_) => pattern.into(),
            None => self.fallback.canonical(pattern),
        }
    }

    fn by_sdk_name(&self, service: &str, operation: &str) -> Option<Operation> {
        self.fallback.by_sdk_name(service, operation)
    }

    fn guess(&self, verb: &str, words: &str) -> Option<Operation> {
        self.fallback.guess(verb, words)
    }

    fn sdk_constant(&self, import_path: &str, name: &str) -> Option<String> {
        self.fallback.sdk_constant(import_path, name)
    }

    fn serves_host(&self, host: &str) -> bool {
        hosts::is_its_host(host) || self.fallback.serves_host(host)
    }

    fn is_signed(&self, request: &Request<Bytes>) -> bool {
        hosts::is_its_host(request.uri().host().unwrap_or_default())
            || self.fallback.is_signed(request)
    }

    fn identify(&self, request: &Request<Bytes>) -> Option<Call> {
        if hosts::is_its_host(request.uri().host().unwrap_or_default()) {
            return identified(request, &self.region);
        }
        self.fallback.identify(request)
    }

    fn invocation_id<'a>(&self, request: &'a Request<Bytes>) -> Option<&'a str> {
        self.fallback.invocation_id(request)
    }

    fn new_client_key(&self) -> ClientKey {
        self.fallback.new_client_key()
    }

    fn client_environment(&self, key: &ClientKey, region: &str, ca_bundle: &Path) -> Environment {
        self.fallback.client_environment(key, region, ca_bundle)
    }
}
