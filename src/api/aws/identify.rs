//! Names the operation that a request asks for, and decodes its parameters.

use std::cell::OnceCell;
use std::cmp::Reverse;

use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};

use super::model::{Metadata, Protocol};
use super::models::{AwsApi, Entry};
use super::operation::AwsOperation;
use super::quirks::{S3_BUCKETLESS, S3_SIGNING_NAMES};
use super::route::{self, Fit, Labels, Target};
use super::sign::scope;
use super::wire::{self, Pairs, body, header, query, rest};
use crate::api::operation::Direction;

/// An operation that a request may be for.
struct Candidate {
    operation: AwsOperation,
    /// The request also names this very service: by its version, its target or its host.
    certain: bool,
    fit: Fit,
    labels: Labels,
}

struct ParsedRequest<'a> {
    request: &'a Request<Bytes>,
    /// The host name in lower case, with a dot at each end so that whole labels can be matched.
    host: String,
    query: Pairs,
    form: OnceCell<Pairs>,
}

impl AwsApi {
    /// The operation that a request is for, and its parameters.
    pub(super) fn recognise(&self, request: &Request<Bytes>) -> Option<(AwsOperation, Value)> {
        let parsed = ParsedRequest::new(request);
        let scope = scope(request);
        let signing_name = scope.as_ref().map(|scope| scope.signing_name.as_str());
        let direct = signing_name.and_then(|name| parsed.recognise(self.entry(name)?));
        let guess = direct
            .filter(|guess| guess.certain)
            .or_else(|| self.search(&parsed, signing_name))?;
        let params = parsed.params(&guess).unwrap_or_else(|_| json!({}));
        Some((guess.operation, params))
    }

    /// Tries the services that have this signing name, and failing that those that have this host.
    fn search(&self, parsed: &ParsedRequest, signing_name: Option<&str>) -> Option<Candidate> {
        let has_signing_name = |metadata: &Metadata| {
            let own = metadata.signing_name();
            let is_s3_variant = |name| own == "s3" && S3_SIGNING_NAMES.contains(&name);
            signing_name.is_some_and(|name| name.eq_ignore_ascii_case(own) || is_s3_variant(name))
        };
        let best = |wanted: &dyn Fn(&Entry, &Metadata) -> bool| {
            let guesses = self.entries().filter_map(|entry| {
                let metadata = entry
                    .metadata()
                    .filter(|metadata| wanted(entry, metadata))?;
                // Some services share an endpoint, as rds and docdb do. Prefer the one that it is named for.
                let rank = (
                    parsed.host_match(entry),
                    entry.name == metadata.endpoint_prefix,
                );
                Some((parsed.recognise(entry)?, rank))
            });
            let best = guesses.min_by_key(|(guess, (host_match, is_original))| {
                Reverse((guess.certain, *host_match, guess.fit.clone(), *is_original))
            });
            best.map(|(guess, _)| guess)
        };
        best(&|_, metadata| has_signing_name(metadata))
            .or_else(|| best(&|entry, _| parsed.host_match(entry).is_some()))
    }
}

impl<'a> ParsedRequest<'a> {
    fn new(request: &'a Request<Bytes>) -> Self {
        let host = format!(".{}.", wire::host(request).to_ascii_lowercase());
        let query = wire::pairs(request.uri().query().unwrap_or_default().as_bytes());
        ParsedRequest {
            request,
            host,
            query,
            form: OnceCell::new(),
        }
    }

    /// Finds the end and length of the service's name in the host. The rightmost wins over a user's names.
    fn host_match(&self, entry: &Entry) -> Option<(usize, usize)> {
        let prefix = &entry.metadata()?.endpoint_prefix;
        let host = self.host.replace("-fips.", ".");
        let find =
            |name: &String| Some((host.rfind(&format!(".{name}."))? + name.len(), name.len()));
        find(prefix).max(find(&entry.name))
    }

    /// The query protocol takes its parameters from the URL or from the body.
    fn form(&self) -> &Pairs {
        self.form.get_or_init(|| {
            let body =
                body::decoded(self.request.headers(), self.request.body()).unwrap_or_default();
            [self.query.clone(), wire::pairs(&body)].concat()
        })
    }

    fn recognise(&self, entry: &Entry) -> Option<Candidate> {
        let metadata = entry.metadata()?;
        let guess = |name: &str, protocol, certain| {
            let operation = AwsOperation {
                protocol,
                ..AwsOperation::find(&entry.service().ok()?, name)?
            };
            Some(Candidate {
                operation,
                certain,
                fit: Fit::default(),
                labels: Labels::new(),
            })
        };
        let preferred = metadata.preferred();
        if matches!(preferred, Protocol::RestJson | Protocol::RestXml) {
            let service = entry.service().ok()?;
            let path = if entry.name == "s3" {
                self.path_style()
            } else {
                self.request.uri().path().to_owned()
            };
            let (method, headers) = (self.request.method().as_str(), self.request.headers());
            let (fit, name, labels) = route::best(
                &service,
                &Target {
                    method,
                    path: &path,
                    query: &self.query,
                    headers,
                },
            )?;
            let candidate = guess(name, preferred, self.host_match(entry).is_some())?;
            return Some(Candidate {
                fit,
                labels,
                ..candidate
            });
        }
        // Some SDKs put a namespace before the target's name and some do not.
        let own_target = metadata
            .target_prefix
            .as_ref()
            .and_then(|own| own.rsplit('.').next());
        let is_own = |target: &str| own_target == target.rsplit('.').next();
        if header(self.request.headers(), "smithy-protocol") == Some(wire::CBOR_PROTOCOL) {
            let (_, rest) = self.request.uri().path().rsplit_once("/service/")?;
            let (target, name) = rest.split_once("/operation/")?;
            return guess(name, Protocol::Cbor, is_own(target));
        }
        if let Some(target) = header(self.request.headers(), "x-amz-target") {
            let (target, name) = target.rsplit_once('.')?;
            return guess(name, Protocol::Json, is_own(target));
        }
        let protocol = [Protocol::Ec2, Protocol::Query]
            .into_iter()
            .find(|it| metadata.speaks(*it))?;
        let value = |key: &str| {
            self.form()
                .iter()
                .find(|(name, _)| name == key)
                .map(|(_, value)| value)
        };
        guess(
            value("Action")?,
            protocol,
            value("Version") == Some(&metadata.api_version),
        )
    }

    /// S3's path, with the bucket moved there if it is in the host.
    fn path_style(&self) -> String {
        let path = self.request.uri().path();
        let end = [".s3.", ".s3-", ".s3express-"]
            .iter()
            .filter_map(|marker| self.host.rfind(marker))
            .max();
        let has_bucket = (self.request.method().as_str(), path) != S3_BUCKETLESS;
        let bucket = end
            .and_then(|end| self.host.get(1..end))
            .filter(|_| has_bucket);
        bucket.map_or_else(|| path.to_owned(), |bucket| format!("/{bucket}{path}"))
    }

    fn params(&self, guess: &Candidate) -> wire::Decoded {
        let (input, headers) = (
            guess.operation.shape(Direction::Input),
            self.request.headers(),
        );
        let protocol = guess.operation.protocol;
        match protocol {
            Protocol::Query | Protocol::Ec2 => Ok(query::decode(protocol, input, self.form())),
            Protocol::RestJson | Protocol::RestXml => {
                let (labels, body) = (&guess.labels, self.request.body());
                // The query of the route itself is no parameter.
                let route = guess
                    .operation
                    .model()
                    .http
                    .request_uri
                    .split_once('?')
                    .unwrap_or_default();
                let fixed = wire::pairs(route.1.as_bytes());
                let query: Pairs = self
                    .query
                    .iter()
                    .filter(|pair| !fixed.contains(pair))
                    .cloned()
                    .collect();
                let message = rest::Incoming {
                    labels,
                    query: &query,
                    headers,
                    status: None,
                    body,
                };
                rest::decode(protocol, input, &message)
            }
            protocol => wire::decode_document(
                protocol,
                input,
                &body::decoded(headers, self.request.body())?,
            ),
        }
    }
}
