//! One API that combines AWS's with those of some targets.
//!
//! The *fallback* is the API, normally AWS's, that gets every call which is no target's. A target's call is named by a
//! method and a path, as in `vault:GET /v1/things/{name}`.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use wildmatch::WildMatch;

use super::identify::RestApi;
use super::operation::{METHODS, RestOperation};
use crate::api::error::NameError;
use crate::api::google::GoogleApi;
use crate::api::interface::{Api, ClientKey, Environment};
use crate::api::operation::{Call, Operation};

struct Combined {
    targets: Vec<Arc<RestApi>>,
    /// The API for every call that is no target's.
    fallback: Arc<dyn Api>,
}

/// Combines APIs. Each target handles the calls that name its service or its host, and `fallback` handles the rest.
pub fn with_targets(mut fallback: Arc<dyn Api>, mut targets: Vec<Arc<RestApi>>) -> Arc<dyn Api> {
    if let Some(modelled) = targets.iter().find(|api| api.server.is_modelled) {
        let region = modelled.region.clone();
        targets.retain(|api| !api.server.is_modelled);
        fallback = Arc::new(GoogleApi { fallback, region });
    }
    Arc::new(Combined { targets, fallback })
}

impl Combined {
    /// Splits a call into its target and the name after the colon. Returns `None` if the call names no target. A target
    /// may share its name with an AWS service, so a call that has no path and that the fallback knows also gives
    /// `None`.
    fn split<'a>(&self, call: &'a str) -> Option<(&RestApi, &'a str)> {
        let (service, name) = call.split_once(':')?;
        let api = self.targets.iter().find(|api| api.server.name == service)?;
        if !name.contains('/') && self.fallback.matching(call).is_ok() {
            return None;
        }
        Some((api, name))
    }

    fn at_host(&self, host: &str) -> Option<&Arc<RestApi>> {
        self.targets.iter().find(|api| api.server.host() == host)
    }
}

fn misnamed(call: &str, service: &str) -> NameError {
    NameError {
        message: format!("`{call}` does not name a call to a server"),
        hint: Some(format!(
            "write a method in capitals and a path, as in `{service}:GET /v1/things/{{name}}`"
        )),
    }
}

impl Api for Combined {
    fn operation(&self, call: &str) -> Result<Operation, NameError> {
        let Some((api, name)) = self.split(call) else {
            return self.fallback.operation(call);
        };
        match name.split_once(' ') {
            Some((method, path))
                if METHODS.contains(&method)
                    && path.starts_with('/')
                    && !path.contains(['*', '?', ' ']) =>
            {
                Ok(Arc::new(RestOperation::new(&api.server, method, path)))
            }
            _ => Err(misnamed(call, &api.server.name)),
        }
    }

    fn matching(&self, pattern: &str) -> Result<Vec<Operation>, NameError> {
        let Some((api, name)) = self.split(pattern) else {
            // A pattern with a path in it can match only the calls of targets, and those cannot be listed.
            if pattern.starts_with("*:") && pattern.contains('/') {
                return Ok(Vec::new());
            }
            return self.fallback.matching(pattern);
        };
        if !name.contains('*') {
            return Ok(vec![self.operation(pattern)?]);
        }
        // A server may have any path, so only the method can be checked.
        let method_glob = match name.split_once(' ') {
            Some((method, _)) => method,
            None => name.split_inclusive('*').next().unwrap_or(name),
        };
        let method_glob = WildMatch::new(method_glob);
        if !METHODS.iter().any(|method| method_glob.matches(method)) {
            return Err(misnamed(pattern, &api.server.name));
        }
        Ok(Vec::new())
    }

    fn canonical(&self, pattern: &str) -> String {
        if self.split(pattern).is_some() {
            pattern.into()
        } else {
            self.fallback.canonical(pattern)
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
        self.at_host(host).is_some() || self.fallback.serves_host(host)
    }

    fn is_signed(&self, request: &Request<Bytes>) -> bool {
        self.fallback.is_signed(request)
    }

    fn identify(&self, request: &Request<Bytes>) -> Option<Call> {
        match self.at_host(request.uri().host().unwrap_or_default()) {
            Some(api) => Some(api.identify(request)),
            None => self.fallback.identify(request),
        }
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
