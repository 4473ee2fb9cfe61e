//! One API that speaks for AWS and for some targets.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use wildmatch::WildMatch;

use super::identify::RestApi;
use super::operation::{METHODS, RestOperation};
use crate::api::error::NameError;
use crate::api::interface::{Api, AsyncWrites, ClientKey, Environment};
use crate::api::operation::{Call, Operation};

struct Combined {
    targets: Vec<Arc<RestApi>>,
    rest: Arc<dyn Api>,
}

/// A target takes the calls of its service and its host. All others go to `rest`.
pub fn with_targets(rest: Arc<dyn Api>, targets: Vec<Arc<RestApi>>) -> Arc<dyn Api> {
    Arc::new(Combined { targets, rest })
}

impl Combined {
    /// The target of a call, and the name that the call has there. An AWS operation has no path in its name,
    /// so a target may share its name with one of AWS's services.
    fn split<'a>(&self, call: &'a str) -> Option<(&RestApi, &'a str)> {
        let (service, name) = call.split_once(':')?;
        let api = self.targets.iter().find(|api| api.target.name == service)?;
        (name.contains('/') || self.rest.matching(call).is_err()).then_some((api, name))
    }

    fn at_host(&self, host: &str) -> Option<&Arc<RestApi>> {
        self.targets.iter().find(|api| api.target.host() == host)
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
            return self.rest.operation(call);
        };
        match name.split_once(' ') {
            Some((method, path))
                if METHODS.contains(&method)
                    && path.starts_with('/')
                    && !path.contains(['*', '?', ' ']) =>
            {
                Ok(Arc::new(RestOperation::new(&api.target, method, path)))
            }
            _ => Err(misnamed(call, &api.target.name)),
        }
    }

    fn matching(&self, pattern: &str) -> Result<Vec<Operation>, NameError> {
        let Some((api, name)) = self.split(pattern) else {
            return if pattern.starts_with("*:") && pattern.contains('/') {
                Ok(Vec::new())
            } else {
                self.rest.matching(pattern)
            };
        };
        if !name.contains('*') {
            return Ok(vec![self.operation(pattern)?]);
        }
        // A server may have any path, so only the method can be checked.
        let start = WildMatch::new(name.split_once(' ').map_or_else(
            || name.split_inclusive('*').next().unwrap_or(name),
            |(method, _)| method,
        ));
        let is_known = METHODS.iter().any(|method| start.matches(method));
        is_known
            .then(Vec::new)
            .ok_or_else(|| misnamed(pattern, &api.target.name))
    }

    fn canonical(&self, pattern: &str) -> String {
        if self.split(pattern).is_some() {
            pattern.into()
        } else {
            self.rest.canonical(pattern)
        }
    }

    fn by_sdk_name(&self, service: &str, operation: &str) -> Option<Operation> {
        self.rest.by_sdk_name(service, operation)
    }

    fn guess(&self, verb: &str, words: &str) -> Option<Operation> {
        self.rest.guess(verb, words)
    }

    fn serves_host(&self, host: &str) -> bool {
        self.at_host(host).is_some() || self.rest.serves_host(host)
    }

    fn is_signed(&self, request: &Request<Bytes>) -> bool {
        self.rest.is_signed(request)
    }

    fn identify(&self, request: &Request<Bytes>) -> Option<Call> {
        match self.at_host(request.uri().host().unwrap_or_default()) {
            Some(api) => Some(api.identify(request)),
            None => self.rest.identify(request),
        }
    }

    fn invocation_id<'a>(&self, request: &'a Request<Bytes>) -> Option<&'a str> {
        self.rest.invocation_id(request)
    }

    fn new_client_key(&self) -> ClientKey {
        self.rest.new_client_key()
    }

    fn client_environment(&self, key: &ClientKey, region: &str, ca_bundle: &Path) -> Environment {
        self.rest.client_environment(key, region, ca_bundle)
    }

    fn async_writes(&self) -> &dyn AsyncWrites {
        self.rest.async_writes()
    }
}
