//! Names and decodes the requests that one case sends to one target.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::Request;
use http::header::CONTENT_TYPE;
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::operation::RestOperation;
use super::routes::{self, Names, Routes};
use super::{body, kubernetes};
use crate::api::operation::{ApiOperation, Call};
use crate::support::spool;
use crate::support::{members, plain_text};
use crate::target::{Calls, Target};

/// What a target and its server say about their API.
#[derive(Default)]
pub struct Description {
    routes: Routes,
    /// The server's programs, which may hold the descriptors of its messages.
    programs: Vec<PathBuf>,
    messages: OnceLock<kubernetes::Messages>,
}

impl Description {
    pub fn new(
        target: &Target,
        openapi: &Value,
        base: Option<&str>,
        programs: Vec<PathBuf>,
    ) -> Self {
        let routes = Routes::new(
            target
                .paths
                .iter()
                .cloned()
                .chain(routes::described(openapi, base)),
        );
        Self {
            routes,
            programs,
            messages: OnceLock::new(),
        }
    }
}

pub struct RestApi {
    pub target: Arc<Target>,
    description: Arc<Description>,
    prefix: String,
    region: String,
    /// The names and ids that the case's writes have given to objects.
    written: Mutex<Vec<String>>,
    /// The names of the objects that hold secrets, each with the index of the rule that says so.
    stores: Mutex<Vec<(String, usize)>>,
}

impl RestApi {
    pub fn new(
        target: &Arc<Target>,
        description: Arc<Description>,
        prefix: &str,
        region: &str,
    ) -> Arc<Self> {
        let (target, prefix, region) = (target.clone(), prefix.into(), region.into());
        Arc::new(Self {
            target,
            description,
            prefix,
            region,
            written: Mutex::default(),
            stores: Mutex::default(),
        })
    }

    pub fn identify(&self, request: &Request<Bytes>) -> Call {
        let names = Names {
            prefix: &self.prefix,
            written: &self.written.lock().clone(),
        };
        let (template, mut params) = self.description.routes.find(request.uri().path(), &names);
        if let Some(query) = request.uri().query().filter(|query| !query.is_empty()) {
            params.insert("query".into(), decode_query(query));
        }
        if !spool::decodable(request.body()).is_empty() {
            params.insert("body".into(), self.decode_body(request));
        }
        let (mut operation, params) = (
            RestOperation::new(&self.target, request.method().as_str(), &template),
            params.into(),
        );
        let is_among = |all: &[Calls]| {
            all.iter()
                .any(|calls| calls.include(operation.name(), &params))
        };
        let (is_stream, is_housekeeping) = (
            is_among(&self.target.streams),
            is_among(&self.target.housekeeping),
        );
        (operation.is_stream, operation.is_housekeeping) =
            (is_stream, is_stream || is_housekeeping);
        let values = operation.path_values(&params);
        operation.within = self
            .stores
            .lock()
            .iter()
            .filter(|(name, _)| values.contains(name))
            .map(|(_, rule)| *rule)
            .collect();
        Call {
            operation: Arc::new(operation),
            params,
            region: self.region.clone(),
            signing_name: self.target.name.clone(),
        }
    }

    /// Remembers the names in a write that succeeded, so that they are known in later paths.
    pub fn note_write(&self, operation: &RestOperation, params: &Value, output: &Value) {
        for (index, rule) in self.target.secrets.iter().enumerate() {
            if rule
                .within
                .as_ref()
                .is_some_and(|writes| writes.include(operation.name(), params))
            {
                self.stores.lock().extend(
                    operation
                        .path_values(params)
                        .pop()
                        .map(|name| (name, index)),
                );
            }
        }
        let given = given_names(&params["body"])
            .into_iter()
            .chain(given_names(output))
            .map(|(_, name)| name);
        let mut written = self.written.lock();
        for name in given.chain(operation.path_values(params)) {
            if !written.contains(&name) {
                written.push(name);
            }
        }
    }

    fn decode_body(&self, request: &Request<Bytes>) -> Value {
        if request
            .headers()
            .get(CONTENT_TYPE)
            .is_none_or(|it| it != kubernetes::CONTENT_TYPE)
        {
            return body::decode(request.body());
        }
        let Description {
            messages, programs, ..
        } = &*self.description;
        messages
            .get_or_init(|| kubernetes::Messages::within(programs))
            .decode(request.body())
            .unwrap_or_default()
    }
}

/// The members near the top of a body that may name its object, each in lower case and with its value.
pub fn given_names(body: &Value) -> Vec<(String, String)> {
    let near = members(body)
        .into_iter()
        .filter(|(path, value)| path.len() <= 2 && (value.is_string() || value.is_u64()));
    let named =
        near.filter_map(|(path, value)| Some((path.last()?.to_lowercase(), plain_text(value))));
    named
        .filter(|(member, value)| {
            ["id", "name", "key", "slug", "uuid"].contains(&member.as_str()) && !value.is_empty()
        })
        .collect()
}

fn decode_query(query: &str) -> Value {
    let pairs = form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .sorted_by(|one, other| one.0.cmp(&other.0));
    let mut members = Map::new();
    for (name, values) in &pairs.chunk_by(|(name, _)| name.clone()) {
        let values = values.map(|(_, value)| Value::from(value));
        members.insert(name, values.exactly_one().unwrap_or_else(Iterator::collect));
    }
    members.into()
}
