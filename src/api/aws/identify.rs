//! Names the operation that a request asks for, and decodes its parameters.
//!
//! An `Entry` is one service's model. A *candidate* here is an operation that the request may be for. It is *certain*
//! if the request also names that very service. The *scope* is the region and the *signing name* of the service in the
//! request's signature. A *target* here is the service's name in `X-Amz-Target` or in a CBOR path. For REST, *labels*
//! are the values in the path, and a `Fit` ranks how well a route matches.

use std::cell::OnceCell;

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

/// How likely a candidate is. Greater is better, and earlier fields count for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    certain: bool,
    host_match: Option<(usize, usize)>,
    fit: Fit,
    /// Some services share an endpoint, as rds and docdb do. The one that the endpoint is named for is preferred.
    owns_endpoint: bool,
}

struct ParsedRequest<'a> {
    request: &'a Request<Bytes>,
    /// The host name in lower case, with a dot at each end so that whole labels can be matched.
    host: String,
    query: Pairs,
    form: OnceCell<Pairs>,
}

impl AwsApi {
    /// Finds the operation that a request is for, and decodes its parameters, which are `{}` if they cannot be decoded.
    /// Returns `None` if no service with the request's signing name or host has a matching operation.
    pub(super) fn recognise(&self, request: &Request<Bytes>) -> Option<(AwsOperation, Value)> {
        let parsed = ParsedRequest::new(request);
        let scope = scope(request);
        let signing_name = scope.as_ref().map(|scope| scope.signing_name.as_str());
        // Most services sign under their own name, so that service is tried before any search.
        let named_service = signing_name.and_then(|name| self.entry(name));
        let candidate = match named_service.and_then(|entry| parsed.recognise(entry)) {
            Some(candidate) if candidate.certain => candidate,
            _ => self.search(&parsed, signing_name)?,
        };
        let params = parsed.params(&candidate).unwrap_or_else(|_| json!({}));
        Some((candidate.operation, params))
    }

    /// Tries the services that have this signing name, and failing that those that have this host.
    fn search(&self, parsed: &ParsedRequest, signing_name: Option<&str>) -> Option<Candidate> {
        if let Some(name) = signing_name {
            let signers = self.entries().filter(|entry| signs_as(entry, name));
            if let Some(candidate) = parsed.best_among(signers) {
                return Some(candidate);
            }
        }
        parsed.best_among(
            self.entries()
                .filter(|entry| parsed.host_match(entry).is_some()),
        )
    }
}

/// Whether the requests of a service may be signed under this name.
fn signs_as(entry: &Entry, name: &str) -> bool {
    let Some(metadata) = entry.metadata() else {
        return false;
    };
    let own = metadata.signing_name();
    name.eq_ignore_ascii_case(own) || (own == "s3" && S3_SIGNING_NAMES.contains(&name))
}

/// Whether the target in a request names this service. Some SDKs put a namespace before the name and some do not.
fn is_own_target(metadata: &Metadata, target: &str) -> bool {
    let Some(own) = &metadata.target_prefix else {
        return false;
    };
    own.rsplit('.').next() == target.rsplit('.').next()
}

impl Candidate {
    /// The service's operation of this name, if it has one.
    fn new(entry: &Entry, name: &str, protocol: Protocol, certain: bool) -> Option<Self> {
        let mut operation = AwsOperation::find(&entry.service().ok()?, name)?;
        operation.protocol = protocol;
        Some(Self {
            operation,
            certain,
            fit: Fit::default(),
            labels: Labels::new(),
        })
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

    /// The end position and the length of the service's name in the host, or `None` if the host lacks the name. The
    /// rightmost match wins, since a label to its left may be a name that a user chose, such as a bucket's.
    fn host_match(&self, entry: &Entry) -> Option<(usize, usize)> {
        let prefix = &entry.metadata()?.endpoint_prefix;
        let host = self.host.replace("-fips.", ".");
        let find =
            |name: &String| Some((host.rfind(&format!(".{name}."))? + name.len(), name.len()));
        find(prefix).max(find(&entry.name))
    }

    /// The request's parameters in the query protocol: the pairs of the URL, and then those of the body.
    fn form(&self) -> &Pairs {
        self.form.get_or_init(|| {
            let body =
                body::decoded(self.request.headers(), self.request.body()).unwrap_or_default();
            [self.query.clone(), wire::pairs(&body)].concat()
        })
    }

    fn form_value(&self, key: &str) -> Option<&String> {
        let (_, value) = self.form().iter().find(|(name, _)| name == key)?;
        Some(value)
    }

    /// The likeliest operation of any of these services. The first service wins a tie.
    fn best_among<'e>(&self, entries: impl Iterator<Item = &'e Entry>) -> Option<Candidate> {
        let mut ranked = Vec::new();
        for entry in entries {
            if let Some(metadata) = entry.metadata()
                && let Some(candidate) = self.recognise(entry)
            {
                let rank = Rank {
                    certain: candidate.certain,
                    host_match: self.host_match(entry),
                    fit: candidate.fit.clone(),
                    owns_endpoint: entry.name == metadata.endpoint_prefix,
                };
                ranked.push((rank, candidate));
            }
        }
        // `min_by` with the order reversed gives the first of the best, where `max_by` would give the last.
        let (_, best) = ranked
            .into_iter()
            .min_by(|(left, _), (right, _)| right.cmp(left))?;
        Some(best)
    }

    /// The operation that the request would be for, if it were for this service. A REST service is matched by route.
    /// For other services the operation is named by the CBOR path, the `X-Amz-Target` header or the form's `Action`.
    /// Returns `None` if the request names no operation that the service has.
    fn recognise(&self, entry: &Entry) -> Option<Candidate> {
        let metadata = entry.metadata()?;
        let preferred = metadata.preferred();
        if matches!(preferred, Protocol::RestJson | Protocol::RestXml) {
            let by_route = self.recognise_by_route(entry, preferred);
            return by_route.or_else(|| self.recognise_as_plain_json(entry));
        }
        let headers = self.request.headers();
        if header(headers, "smithy-protocol") == Some(wire::CBOR_PROTOCOL) {
            let (_, rest) = self.request.uri().path().rsplit_once("/service/")?;
            let (target, name) = rest.split_once("/operation/")?;
            return Candidate::new(entry, name, Protocol::Cbor, is_own_target(metadata, target));
        }
        if let Some(target) = header(headers, "x-amz-target") {
            let (target, name) = target.rsplit_once('.')?;
            return Candidate::new(entry, name, Protocol::Json, is_own_target(metadata, target));
        }
        let protocol = [Protocol::Ec2, Protocol::Query]
            .into_iter()
            .find(|protocol| metadata.speaks(*protocol))?;
        let name = self.form_value("Action")?;
        let is_own_version = self.form_value("Version") == Some(&metadata.api_version);
        Candidate::new(entry, name, protocol, is_own_version)
    }

    /// The operation that a request in the plain JSON protocol names, for a service whose model lists only REST with
    /// JSON. A service that has moved to REST still serves its older clients. Such a request always goes to the root.
    fn recognise_as_plain_json(&self, entry: &Entry) -> Option<Candidate> {
        let is_to_root = self.request.method() == "POST" && self.request.uri().path() == "/";
        if !is_to_root || !entry.metadata()?.speaks(Protocol::RestJson) {
            return None;
        }
        let (_, name) = header(self.request.headers(), "x-amz-target")?.rsplit_once('.')?;
        let is_own_host = self.host_match(entry).is_some();
        Candidate::new(entry, name, Protocol::Json, is_own_host)
    }

    /// The operation of a REST service whose route fits the request best. `None` if no route fits.
    fn recognise_by_route(&self, entry: &Entry, protocol: Protocol) -> Option<Candidate> {
        let service = entry.service().ok()?;
        let path = if entry.name == "s3" {
            self.path_style()
        } else {
            self.request.uri().path().to_owned()
        };
        let target = Target {
            method: self.request.method().as_str(),
            path: &path,
            query: &self.query,
            headers: self.request.headers(),
        };
        let route = route::best(&service, &target)?;
        let is_own_host = self.host_match(entry).is_some();
        Some(Candidate {
            fit: route.fit,
            labels: route.labels,
            ..Candidate::new(entry, route.operation, protocol, is_own_host)?
        })
    }

    /// S3's path, with the bucket moved there if it is in the host.
    fn path_style(&self) -> String {
        let path = self.request.uri().path();
        if (self.request.method().as_str(), path) != S3_BUCKETLESS
            && let Some(bucket) = self.bucket_in_host()
        {
            return format!("/{bucket}{path}");
        }
        path.to_owned()
    }

    /// The bucket in a virtual-hosted name, such as `logs` in `logs.s3.us-east-1.amazonaws.com`.
    fn bucket_in_host(&self) -> Option<&str> {
        let markers = [".s3.", ".s3-", ".s3express-"];
        let end = markers
            .iter()
            .filter_map(|marker| self.host.rfind(marker))
            .max()?;
        // The range skips the dot that was put before the host.
        self.host.get(1..end)
    }

    /// Decodes the request's parameters as the input of the candidate's operation.
    fn params(&self, candidate: &Candidate) -> wire::Decoded {
        let operation = &candidate.operation;
        let protocol = operation.protocol;
        let input = operation.shape(Direction::Input);
        let headers = self.request.headers();
        match protocol {
            Protocol::Query | Protocol::Ec2 => Ok(query::decode(protocol, input, self.form())),
            Protocol::RestJson | Protocol::RestXml => {
                let message = rest::Incoming {
                    labels: &candidate.labels,
                    query: &self.query_beyond_route(operation),
                    headers,
                    status: None,
                    body: self.request.body(),
                };
                rest::decode(protocol, input, &message)
            }
            _ => {
                let body = body::decoded(headers, self.request.body())?;
                wire::decode_document(protocol, input, &body)
            }
        }
    }

    /// The request's query without the fixed pairs of the operation's route, such as `?tagging`, which are not
    /// parameters.
    fn query_beyond_route(&self, operation: &AwsOperation) -> Pairs {
        let uri = &operation.model().http.request_uri;
        let (_, fixed) = uri.split_once('?').unwrap_or_default();
        let fixed = wire::pairs(fixed.as_bytes());
        let mut query = self.query.clone();
        query.retain(|pair| !fixed.contains(pair));
        query
    }
}
