//! Names and decodes the requests that one case sends to one target.
//!
//! A *template* is a path with `{parameters}` in the place of objects' names. A *secret rule* is an item of the
//! target's `secrets`, and says where calls hold secrets. A rule with `within` applies only to paths that name a
//! *store*, which here is an object that one of the rule's writes made. A *stream* is a call that the target lists
//! under `streams`. It counts as housekeeping.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::operation::RestOperation;
use super::routes::{self, Names, Routes};
use super::{body, kubernetes, procedure};
use crate::api::operation::{ApiOperation, Call};
use crate::support::{members, plain_text, spool};
use crate::target::{Calls, ServerSpec};

/// The members, in lower case, in which a body may name its object.
const NAMING_MEMBERS: [&str; 5] = ["id", "name", "key", "slug", "uuid"];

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
        server: &ServerSpec,
        openapi: &Value,
        base: Option<&str>,
        programs: Vec<PathBuf>,
    ) -> Self {
        let listed = server.paths.iter().cloned();
        let routes = Routes::new(listed.chain(routes::described(openapi, base)));
        Self {
            routes,
            programs,
            messages: OnceLock::new(),
        }
    }
}

pub struct RestApi {
    pub server: Arc<ServerSpec>,
    description: Arc<Description>,
    prefix: String,
    pub(super) region: String,
    /// The names and ids that the case's writes have given to objects.
    written: Mutex<Vec<String>>,
    /// The names of the objects that hold secrets, each with the index of the rule that says so.
    stores: Mutex<Vec<(String, usize)>>,
}

impl RestApi {
    pub fn new(
        server: &Arc<ServerSpec>,
        description: Arc<Description>,
        prefix: &str,
        region: &str,
    ) -> Arc<Self> {
        Arc::new(Self {
            server: server.clone(),
            description,
            prefix: prefix.into(),
            region: region.into(),
            written: Mutex::default(),
            stores: Mutex::default(),
        })
    }

    /// Decodes a request into a call that is named by its method and path template. The parameters are the values in
    /// the path, with `query` and `body` if the request has them. A GraphQL or JSON-RPC call also has its procedure in its
    /// name.
    pub fn identify(&self, request: &Request<Bytes>) -> Call {
        let names = Names {
            prefix: &self.prefix,
            written: &self.written.lock().clone(),
        };
        let (mut template, mut params) = self.description.routes.find(request.uri().path(), &names);
        if let Some(query) = request.uri().query().filter(|query| !query.is_empty()) {
            params.insert("query".into(), decode_query(query));
        }
        // A body that is empty, or too large to decode, is left out.
        if !spool::decodable(request.body()).is_empty() {
            params.insert("body".into(), self.decode_body(request));
        }
        if request.method() == Method::POST
            && let Some(body) = params.get_mut("body")
            && let Some(procedure) = procedure::of(body)
        {
            template = format!("{template}#{procedure}");
            procedure::remove_id(body);
        }
        let params = Value::from(params);
        let mut operation = RestOperation::new(&self.server, request.method().as_str(), &template);
        operation.is_stream = is_among(&self.server.streams, &operation, &params);
        operation.is_housekeeping =
            operation.is_stream || is_among(&self.server.housekeeping, &operation, &params);
        operation.within = self.secret_rules_for(&operation.path_values(&params));
        Call {
            operation: Arc::new(operation),
            params,
            region: self.region.clone(),
            signing_name: self.server.name.clone(),
        }
    }

    /// The indexes of the secret rules that hold because a path names a store of secrets.
    fn secret_rules_for(&self, path_values: &[String]) -> Vec<usize> {
        let mut rules = Vec::new();
        for (store, rule) in self.stores.lock().iter() {
            if path_values.contains(store) {
                rules.push(*rule);
            }
        }
        rules
    }

    /// Remembers the names and ids in the path, body and output of a write that succeeded, so that later paths with
    /// those names get a parameter there. If the write matches a secret rule's `within`, the last value in its path is
    /// also remembered as a store of secrets.
    pub fn note_write(&self, operation: &RestOperation, params: &Value, output: &Value) {
        let path_values = operation.path_values(params);
        for (index, rule) in self.server.secrets.iter().enumerate() {
            if let Some(writes) = &rule.within
                && writes.include(operation.name(), params)
                && let Some(store) = path_values.last()
            {
                self.stores.lock().push((store.clone(), index));
            }
        }
        let mut given = given_names(&params["body"]);
        given.extend(given_names(output));
        let given = given.into_iter().map(|(_, name)| name);
        let mut written = self.written.lock();
        for name in given.chain(path_values) {
            if !written.contains(&name) {
                written.push(name);
            }
        }
    }

    /// A request's body as JSON. A Kubernetes protobuf body is converted, and is null if it cannot be decoded.
    fn decode_body(&self, request: &Request<Bytes>) -> Value {
        let content_type = request.headers().get(CONTENT_TYPE);
        let is_protobuf = content_type.is_some_and(|header| header == kubernetes::CONTENT_TYPE);
        if !is_protobuf {
            return body::decode(request.body());
        }
        let description = &self.description;
        let messages = description
            .messages
            .get_or_init(|| kubernetes::Messages::within(&description.programs));
        messages.decode(request.body()).unwrap_or_default()
    }
}

fn is_among(list: &[Calls], operation: &RestOperation, params: &Value) -> bool {
    list.iter()
        .any(|calls| calls.include(operation.name(), params))
}

/// The members near the top of a body that may name its object, each in lower case and with its value.
pub fn given_names(body: &Value) -> Vec<(String, String)> {
    let mut names = Vec::new();
    for (path, value) in members(body) {
        // Only the top two levels count, as in `name` and `metadata.name`.
        let ([member] | [_, member]) = &path[..] else {
            continue;
        };
        let member = member.to_lowercase();
        let may_be_name = (value.is_string() && value != "") || value.is_u64();
        if may_be_name && NAMING_MEMBERS.contains(&member.as_str()) {
            names.push((member, plain_text(value)));
        }
    }
    names
}

/// A query as an object that is sorted by name. A name that comes more than once has a list of values.
fn decode_query(query: &str) -> Value {
    let mut values_by_name = BTreeMap::<String, Vec<Value>>::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
        values_by_name.entry(name).or_default().push(value.into());
    }
    let mut members = Map::new();
    for (name, mut values) in values_by_name {
        let value = if values.len() == 1 {
            values.remove(0)
        } else {
            values.into()
        };
        members.insert(name, value);
    }
    members.into()
}
