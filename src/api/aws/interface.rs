//! AWS as an [`Api`].

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use serde_json::Value;

use super::cloud_control::CloudControlWrites;
use super::endpoint::{self, is_host_name};
use super::models::{AwsApi, unalias};
use super::operation::AwsOperation;
use super::params::Purpose;
use super::sign::scope;
use super::wire::header;
use super::{reads, redact};
use crate::api::error::{ApiError, CodecError, NameError, ParamError};
use crate::api::interface::{Api, AsyncWrites, ClientKey, Environment};
use crate::api::operation::{ApiOperation, Call, Direction, Operation, StandardError};
use crate::support::{random_letters, spool};

const DOMAINS: [&str; 5] = [".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".api.aws", ".on.aws"];

impl Api for AwsApi {
    fn operation(&self, call: &str) -> Result<Operation, NameError> {
        self.find(call).map(shared)
    }

    fn matching(&self, pattern: &str) -> Result<Vec<Operation>, NameError> {
        Ok(self.find_all(pattern)?.into_iter().map(shared).collect())
    }

    fn canonical(&self, pattern: &str) -> String {
        pattern
            .split_once(':')
            .map_or(pattern.into(), |(service, name)| format!("{}:{name}", unalias(service)))
    }

    fn by_sdk_name(&self, service: &str, operation: &str) -> Option<Operation> {
        self.find_by_sdk_name(service, operation).map(shared)
    }

    fn guess(&self, verb: &str, words: &str) -> Option<Operation> {
        self.find_by_words(verb, words).map(shared)
    }

    fn serves_host(&self, host: &str) -> bool {
        DOMAINS.iter().any(|domain| host.ends_with(domain))
    }

    fn is_signed(&self, request: &Request<Bytes>) -> bool {
        scope(request).is_some()
    }

    fn identify(&self, request: &Request<Bytes>) -> Option<Call> {
        let (operation, params) = self.recognise(&request.clone().map(|body| spool::decodable(&body)))?;
        let (region, signing_name) = match scope(request) {
            Some(scope) => (scope.region, scope.signing_name),
            None => (region_in_host(request), operation.api.metadata.signing_name().to_owned()),
        };
        Some(Call { operation: shared(operation), params, region, signing_name })
    }

    fn invocation_id<'a>(&self, request: &'a Request<Bytes>) -> Option<&'a str> {
        header(request.headers(), "amz-sdk-invocation-id")
    }

    fn new_client_key(&self) -> ClientKey {
        ClientKey(format!("AKIASQ{}", random_letters(14)))
    }

    fn client_environment(&self, key: &ClientKey, region: &str, ca_bundle: &Path) -> Environment {
        vec![
            ("AWS_CA_BUNDLE", ca_bundle.into()),
            ("AWS_ACCESS_KEY_ID", key.0.as_str().into()),
            ("AWS_SECRET_ACCESS_KEY", "stackquake-dummy-key".into()),
            ("AWS_REGION", region.into()),
            ("AWS_DEFAULT_REGION", region.into()),
        ]
    }

    fn async_writes(&self) -> &dyn AsyncWrites {
        &CloudControlWrites
    }
}

impl ApiOperation for AwsOperation {
    fn service(&self) -> &str {
        self.service()
    }

    fn name(&self) -> &str {
        self.name()
    }

    fn is_read(&self) -> bool {
        reads::is_read(self)
    }

    fn token(&self) -> Option<&str> {
        self.token()
    }

    fn requires(&self, parameter: &str) -> bool {
        self.shape(Direction::Input).shape.required.iter().any(|name| name == parameter)
    }

    fn check_path(&self, direction: Direction, path: &[&str]) -> Result<(), NameError> {
        self.check_path(direction, path)
    }

    fn check_params(&self, params: &Value) -> Result<(), ParamError> {
        self.conform(Purpose::Template, params).map(drop)
    }

    fn redact(&self, direction: Direction, value: &mut Value, mask: &dyn Fn(&str) -> String) {
        redact::redact(self, direction, value, mask);
    }

    fn error(&self, code: &str, message: Option<&str>, status: Option<u16>) -> ApiError {
        self.error(code, message, status)
    }

    fn standard_error(&self, kind: StandardError) -> Option<ApiError> {
        self.standard_error(kind)
    }

    fn transient_conflict(&self) -> Option<ApiError> {
        self.transient_conflict()
    }

    fn request(&self, region: &str, params: &Value) -> Result<(Request<Bytes>, Call), CodecError> {
        if !is_host_name(region) {
            return Err(self.unencodable(format!("`{region}` is not a region")));
        }
        let (params, endpoint) = (self.complete(params)?, endpoint::resolve(self, region));
        let request =
            self.encode_request(&params, &endpoint.host).map_err(|reason| self.unencodable(reason))?;
        let (region, signing_name) = (endpoint.signing_region, endpoint.signing_name);
        Ok((request, Call { operation: shared(self.clone()), params, region, signing_name }))
    }

    fn decode_response(&self, response: &Response<Bytes>) -> Result<Result<Value, ApiError>, CodecError> {
        self.decode_response(response)
    }

    fn encode_response(&self, output: &Value) -> Result<Response<Bytes>, CodecError> {
        self.encode_response(output)
    }

    fn encode_error(&self, error: &ApiError) -> Response<Bytes> {
        self.encode_error(error)
    }
}

fn shared(operation: AwsOperation) -> Operation {
    Arc::new(operation)
}

/// The region of a request that is not signed.
fn region_in_host(request: &Request<Bytes>) -> String {
    let host = request.uri().host().or_else(|| header(request.headers(), "host")).unwrap_or_default();
    let is_region =
        |label: &&str| label.matches('-').count() >= 2 && label.ends_with(|c: char| c.is_ascii_digit());
    host.rsplit('.').find(is_region).unwrap_or("us-east-1").to_ascii_lowercase()
}
