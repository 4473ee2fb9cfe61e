//! Reads the credential scope of a Signature Version 4 request, and signs requests again.
//!
//! The *scope* is the key id, region and service that a signature names. A *signing name* is the service's name in that
//! scope. A *presigned* URL has its signature in its query and not in a header.

use std::fmt;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode,
};
use aws_sigv4::sign::v4;
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TRANSFER_ENCODING};
use http::{HeaderName, HeaderValue, Request};
use itertools::Itertools;

use super::quirks::S3_SIGNING_NAMES;
use super::wire::{self, body, header};
use crate::api::error::CodecError;
use crate::api::operation::Call;

const CONTENT_HASH: &str = "x-amz-content-sha256";

const SIGNATURE_HEADERS: &[&str] = &[
    "authorization",
    "date",
    "x-amz-date",
    "x-amz-security-token",
    "x-amz-region-set",
    CONTENT_HASH,
];

/// A presigned URL holds its signature in these query parameters, each prefixed with `X-Amz-`.
const PRESIGNED_PARAMS: &[&str] = &[
    "Algorithm",
    "Credential",
    "Date",
    "Expires",
    "Security-Token",
    "Signature",
    "SignedHeaders",
];

// An HTTP client or a proxy on the way may change these three groups of headers, so they are not signed.
const TRANSFER_HEADERS: &[&str] = &[
    "accept-encoding",
    "content-length",
    "expect",
    "te",
    "trailer",
    "transfer-encoding",
];
const CONNECTION_HEADERS: &[&str] = &[
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "upgrade",
];
const TRACING_HEADERS: &[&str] = &["baggage", "traceparent", "tracestate"];

#[derive(Clone)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Keys")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// The access key, region and service that a request claims to be signed for.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub key_id: String,
    pub region: String,
    pub signing_name: String,
}

/// Reads the scope from the `Authorization` header or a presigned query. The signature is not checked. Returns `None`
/// if the request has no well-formed credential.
pub fn scope(request: &Request<Bytes>) -> Option<Scope> {
    let credential = credential(request)?;
    let parts: Vec<_> = credential.split('/').collect();
    let (region, signing_name) = match parts[..] {
        [_key, _date, region, name, "aws4_request"] => (region, name),
        // Version 4a signs for all regions at once, which global services take as their home region.
        [_key, _date, name, "aws4_request"] => ("us-east-1", name),
        _ => return None,
    };
    Some(Scope {
        key_id: parts[0].into(),
        region: region.into(),
        signing_name: signing_name.into(),
    })
}

/// The `Credential` of a signature, which is the key's id and the scope with slashes between their parts.
fn credential(request: &Request<Bytes>) -> Option<String> {
    if let Some(authorization) = header(request.headers(), "authorization") {
        let (_, rest) = authorization.split_once("Credential=")?;
        return rest.split([',', ' ']).next().map(str::to_owned);
    }
    let query = wire::pairs(request.uri().query()?.as_bytes());
    let (_, credential) = query
        .into_iter()
        .find(|(name, _)| name == "X-Amz-Credential")?;
    Some(credential)
}

/// Replaces any signature that the request has. `name` is the service's signing name.
pub fn sign(
    request: &mut Request<Bytes>,
    keys: &Keys,
    name: &str,
    region: &str,
) -> Result<(), CodecError> {
    resign(request, keys, name, region).map_err(|error| CodecError::Sign(error.to_string()))
}

type SigningResult = Result<(), Box<dyn std::error::Error>>;

/// Removes a request's old signature, and signs the request with `keys`. A body in signed chunks is first joined, and a
/// payload that was unsigned stays unsigned.
fn resign(
    request: &mut Request<Bytes>,
    keys: &Keys,
    signing_name: &str,
    region: &str,
) -> SigningResult {
    let old_hash = header(request.headers(), CONTENT_HASH).map(str::to_owned);
    if old_hash
        .as_ref()
        .is_some_and(|hash| hash.starts_with("STREAMING-AWS4-"))
    {
        unchunk(request)?;
    }
    drop_signature(request)?;

    let settings = settings_for(signing_name, old_hash.is_some());
    let body = match old_hash.as_deref() {
        Some("UNSIGNED-PAYLOAD") => SignableBody::UnsignedPayload,
        Some("STREAMING-UNSIGNED-PAYLOAD-TRAILER") => SignableBody::StreamingUnsignedPayloadTrailer,
        _ => SignableBody::Bytes(request.body()),
    };
    // The signer panics on what cannot go into a header, or on a request with no host.
    for text in [
        &keys.id,
        keys.token.as_deref().unwrap_or_default(),
        signing_name,
        region,
    ] {
        HeaderValue::from_str(text)?;
    }
    request.uri().host().ok_or("its URI has no host")?;
    // `None` says that the credentials do not expire, and "stackquake" names their source.
    let identity = Credentials::new(
        &keys.id,
        &keys.secret,
        keys.token.clone(),
        None,
        "stackquake",
    )
    .into();
    let params = v4::SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(signing_name)
        .time(SystemTime::now())
        .settings(settings)
        .build()?;
    let signable = SignableRequest::new(
        request.method().as_str(),
        request.uri().to_string(),
        signed_headers(request).into_iter(),
        body,
    )?;
    let (instructions, _) = aws_sigv4::http_request::sign(signable, &params.into())?.into_parts();
    instructions.apply_to_request_http1x(request);
    Ok(())
}

/// The signing settings for a service. S3 signs its paths as they are, and always wants the body's hash in a header.
/// Another service gets that header only if the request came with it.
fn settings_for(signing_name: &str, had_content_hash: bool) -> SigningSettings {
    let mut settings = SigningSettings::default();
    let is_s3 = S3_SIGNING_NAMES.contains(&signing_name);
    if is_s3 {
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    if is_s3 || had_content_hash {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    }
    settings
}

/// The headers that a signature covers: those that are text, and that nothing on the way may change.
fn signed_headers(request: &Request<Bytes>) -> Vec<(&str, &str)> {
    let unsigned = [TRANSFER_HEADERS, CONNECTION_HEADERS, TRACING_HEADERS].concat();
    let mut signed = Vec::new();
    for (name, value) in request.headers() {
        if !unsigned.contains(&name.as_str())
            && let Ok(text) = str::from_utf8(value.as_bytes())
        {
            signed.push((name.as_str(), text));
        }
    }
    signed
}

/// Removes the old signature from the headers, and from the query of a presigned URL.
fn drop_signature(request: &mut Request<Bytes>) -> SigningResult {
    for name in SIGNATURE_HEADERS {
        request.headers_mut().remove(*name);
    }
    let uri = request.uri().to_string();
    if let Some((base, query)) = uri.split_once('?')
        && query.contains("X-Amz-Signature=")
    {
        let kept = query
            .split('&')
            .filter(|pair| !is_part_of_signature(pair))
            .join("&");
        let separator = if kept.is_empty() { "" } else { "?" };
        *request.uri_mut() = format!("{base}{separator}{kept}").parse()?;
    }
    Ok(())
}

/// Whether a `name=value` pair of a query belongs to a presigned URL's signature.
fn is_part_of_signature(pair: &str) -> bool {
    let name = pair.split('=').next().unwrap_or_default();
    name.strip_prefix("X-Amz-")
        .is_some_and(|name| PRESIGNED_PARAMS.contains(&name))
}

/// Replaces an `aws-chunked` body by its plain content, and turns its trailers into headers. Each chunk's signature
/// depends on the request's old signature, so the chunks cannot be forwarded.
fn unchunk(request: &mut Request<Bytes>) -> SigningResult {
    let (content, trailers) = body::unchunk(request.body())?;
    let codings = body::codings(request.headers())
        .filter(|coding| *coding != "aws-chunked")
        .join(",");
    let headers = request.headers_mut();
    for name in [
        "content-encoding",
        "transfer-encoding",
        "x-amz-decoded-content-length",
        "x-amz-trailer",
    ] {
        headers.remove(name);
    }
    if !codings.is_empty() {
        headers.insert("content-encoding", codings.parse()?);
    }
    for (name, value) in trailers
        .iter()
        .filter(|(name, _)| name != "x-amz-trailer-signature")
    {
        headers.try_insert(name.parse::<HeaderName>()?, value.parse()?)?;
    }
    headers.insert("content-length", content.len().into());
    *request.body_mut() = content.into();
    Ok(())
}

/// Prepares a buffered request for forwarding, and signs it with these keys. The service and the region come from
/// `call`, or else from the request's old signature. Both are empty if there is neither.
pub fn sign_anew(
    request: &mut Request<Bytes>,
    call: Option<&Call>,
    keys: &Keys,
) -> anyhow::Result<()> {
    let (signing_name, region) = if let Some(call) = call {
        (call.signing_name.clone(), call.region.clone())
    } else if let Some(scope) = scope(request) {
        (scope.signing_name, scope.region)
    } else {
        (String::new(), String::new())
    };
    let host = request
        .uri()
        .host()
        .map(HeaderValue::from_str)
        .transpose()?;
    let length = request.body().len();
    let headers = request.headers_mut();
    // The body is already buffered, and the response must come uncompressed so that it can be decoded.
    for name in [CONNECTION, EXPECT, TRANSFER_ENCODING, ACCEPT_ENCODING] {
        headers.remove(name);
    }
    if length > 0 {
        headers.insert(CONTENT_LENGTH, length.into());
    }
    if let Some(host) = host {
        headers.insert(HOST, host);
    }
    Ok(sign(request, keys, &signing_name, &region)?)
}
