//! AWS as an [`Api`].
//!
//! An operation's *token* is its idempotency token. A `StandardError` is a kind of error, such as a throttle, for which
//! each service has its own code. The `quirks` are facts about particular services that the models lack. The traits
//! document each method.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use serde_json::Value;
use wildmatch::WildMatch;

use super::absent;
use super::cloud_control::CloudControlWrites;
use super::endpoint::{self, is_host_name};
use super::models::{AwsApi, unalias};
use super::operation::AwsOperation;
use super::params::Purpose;
use super::sign::scope;
use super::wire::{failure, header, host};
use super::{flaws, limits, paginators, quirks, reads, redact};
use crate::api::error::{ApiError, CodecError, NameError, ParamError};
use crate::api::interface::{Api, ClientKey, Environment};
use crate::api::operation::{
    ApiOperation, AsyncWrites, Call, Direction, Limits, Misfit, Operation, Paging, StandardError,
};
use crate::support::{random_letters, spool, uuid};

const DOMAINS: [&str; 5] = [
    ".amazonaws.com",
    ".amazonaws.com.cn",
    ".amazonaws.eu",
    ".api.aws",
    ".on.aws",
];

const TOKEN_NAMES: &[&str] = &["ClientToken", "ClientRequestToken", "IdempotencyToken"];

impl Api for AwsApi {
    fn operation(&self, call: &str) -> Result<Operation, NameError> {
        self.find(call).map(shared)
    }

    fn matching(&self, pattern: &str) -> Result<Vec<Operation>, NameError> {
        Ok(self.find_all(pattern)?.into_iter().map(shared).collect())
    }

    fn canonical(&self, pattern: &str) -> String {
        let Some((service, name)) = pattern.split_once(':') else {
            return pattern.into();
        };
        format!("{}:{name}", unalias(service))
    }

    fn by_sdk_name(&self, service: &str, operation: &str) -> Option<Operation> {
        self.find_by_sdk_name(service, operation).map(shared)
    }

    fn guess(&self, verb: &str, words: &str) -> Option<Operation> {
        self.find_by_words(verb, words).map(shared)
    }

    fn sdk_constant(&self, import_path: &str, name: &str) -> Option<String> {
        self.find_sdk_constant(import_path, name)
    }

    fn serves_host(&self, host: &str) -> bool {
        DOMAINS.iter().any(|domain| host.ends_with(domain))
    }

    fn is_signed(&self, request: &Request<Bytes>) -> bool {
        scope(request).is_some()
    }

    fn identify(&self, request: &Request<Bytes>) -> Option<Call> {
        // A very large body is an object's content, and is left out of the decoding.
        let decodable = request.clone().map(|body| spool::decodable(&body));
        let (operation, params) = self.recognise(&decodable)?;
        let (region, signing_name) = match scope(request) {
            Some(scope) => (scope.region, scope.signing_name),
            None => (
                region_in_host(request),
                operation.api.metadata.signing_name().to_owned(),
            ),
        };
        Some(Call {
            operation: shared(operation),
            params,
            region,
            signing_name,
        })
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
}

impl ApiOperation for AwsOperation {
    fn async_writes(&self) -> Option<&'static dyn AsyncWrites> {
        CloudControlWrites::of(&self.call())
    }

    fn service(&self) -> &str {
        &self.api.name
    }

    fn name(&self) -> &str {
        self.api
            .operations
            .get_index(self.index)
            .map_or("", |(name, _)| name)
    }

    fn is_read(&self) -> bool {
        reads::is_read(self)
    }

    fn token(&self) -> Option<&str> {
        let input = self.shape(Direction::Input);
        // A member that the model marks as the token is preferred to one that is only named like a token.
        let marked = input
            .fields()
            .find(|(_, field)| field.member.idempotency_token);
        let (name, _) = marked.or_else(|| input.fields().find(|(name, _)| is_token_name(name)))?;
        Some(name)
    }

    fn requires(&self, parameter: &str) -> bool {
        self.shape(Direction::Input).requires(parameter)
    }

    fn limits(&self, name: &str) -> Option<Limits> {
        limits::find(self.shape(Direction::Input), name)
    }

    fn output_limits(&self, path: &[&str]) -> Option<Limits> {
        limits::at(self.shape(Direction::Output), path)
    }

    fn absent_members(&self, response: &Value) -> Vec<(Vec<String>, Value)> {
        absent::members(self.shape(Direction::Output), response, &[])
    }

    fn status_path(&self) -> Option<String> {
        self.nearest_status()
    }

    fn paging(&self) -> Option<Paging> {
        paginators::of(self)
    }

    fn check_path(&self, direction: Direction, path: &[&str]) -> Result<(), NameError> {
        self.check_member_path(direction, path)
    }

    fn check_params(&self, params: &Value) -> Result<(), ParamError> {
        self.conform(Purpose::Template, params)?;
        Ok(())
    }

    fn redact(&self, direction: Direction, value: &mut Value, mask: &dyn Fn(&str) -> String) {
        redact::mask_sensitive(self.shape(direction), value, mask);
        // API Gateway's model does not mark the values of its keys as sensitive.
        let is_about_keys = ["ApiKey", "UsagePlanKey"]
            .iter()
            .any(|noun| self.name().contains(noun));
        if self.service() == "apigateway" && is_about_keys {
            redact::mask_keys(value, mask);
        }
    }

    fn error(&self, code: &str, message: Option<&str>, status: Option<u16>) -> ApiError {
        let (code, usual_status) = self.resolve_code(code);
        let message = message.map_or_else(
            || format!("{} failed with {code}", self.name()),
            str::to_owned,
        );
        ApiError {
            status: status.or(usual_status).unwrap_or(400),
            code: code.to_owned(),
            message,
        }
    }

    fn standard_error(&self, kind: StandardError) -> Option<ApiError> {
        let code = self.own_code(kind).or_else(|| self.fallback_code(kind))?;
        let service = self.api.metadata.signing_name();
        let message = match kind {
            StandardError::Throttle => "Rate exceeded",
            StandardError::Deny => &format!(
                "User is not authorized to perform: {service}:{}",
                self.name()
            ),
            StandardError::NotFound => "The specified resource does not exist",
            StandardError::Conflict => "Another operation on this resource is in progress",
            StandardError::TokenMismatch => "The token was already used with different parameters",
        };
        Some(self.error(code, Some(message), None))
    }

    fn own_error(&self, kind: StandardError) -> Option<ApiError> {
        self.own_code(kind)?;
        self.standard_error(kind)
    }

    fn known_conflict(&self) -> Option<ApiError> {
        // `own` is the conflict error that this operation declares, or has by convention.
        let own = self.own_error(StandardError::Conflict);
        for conflict in quirks::CONFLICTS {
            if !WildMatch::new(conflict.calls).matches(&self.call()) {
                continue;
            }
            // A conflict that is listed for `service:*` applies only to the operations that declare its code.
            let is_declared = own.as_ref().is_some_and(|own| own.code == conflict.code);
            if is_declared || !conflict.calls.ends_with(":*") {
                return Some(self.error(conflict.code, Some(conflict.message), None));
            }
        }
        None
    }

    fn misfits(&self, output: &Value) -> Vec<Misfit> {
        flaws::misfits(self.shape(Direction::Output), output)
    }

    fn can_give(&self, code: &str) -> bool {
        let kinds = [
            StandardError::NotFound,
            StandardError::Conflict,
            StandardError::TokenMismatch,
        ];
        let mut known = kinds
            .into_iter()
            .filter_map(|kind| self.own_error(kind))
            .chain(self.known_conflict());
        self.declared_shape(code).is_some() || known.any(|error| error.code == code)
    }

    fn request(&self, region: &str, params: &Value) -> Result<(Request<Bytes>, Call), CodecError> {
        if !is_host_name(region) {
            return Err(self.unencodable(format!("`{region}` is not a region")));
        }
        let params = self.complete(params)?;
        let endpoint = endpoint::resolve(self, region);
        let request = self
            .encode_request(&params, &endpoint.host)
            .map_err(|reason| self.unencodable(reason))?;
        let call = Call {
            operation: shared(self.clone()),
            params,
            region: endpoint.signing_region,
            signing_name: endpoint.signing_name,
        };
        Ok((request, call))
    }

    fn decode_response(
        &self,
        response: &Response<Bytes>,
    ) -> Result<Result<Value, ApiError>, CodecError> {
        if !response.status().is_success() || self.is_error_in_success(response) {
            return Ok(Err(failure::read(response)));
        }
        let failed = |reason| CodecError::Decode {
            call: self.call(),
            reason,
        };
        self.read_success(response).map(Ok).map_err(failed)
    }

    fn encode_response(&self, output: &Value) -> Result<Response<Bytes>, CodecError> {
        self.write_success(output)
    }

    fn encode_error(&self, error: &ApiError) -> Response<Bytes> {
        let id = uuid();
        self.respond(error.status, failure::write(self, error, &id), &id)
    }
}

fn is_token_name(name: &str) -> bool {
    TOKEN_NAMES
        .iter()
        .any(|known| known.eq_ignore_ascii_case(name))
}

fn shared(operation: AwsOperation) -> Operation {
    Arc::new(operation)
}

/// The region that a request's host names, or else `us-east-1`. This serves for a request that is not signed.
fn region_in_host(request: &Request<Bytes>) -> String {
    let is_region = |label: &&str| {
        label.matches('-').count() >= 2 && label.ends_with(|c: char| c.is_ascii_digit())
    };
    host(request)
        .rsplit('.')
        .find(is_region)
        .unwrap_or("us-east-1")
        .to_ascii_lowercase()
}
