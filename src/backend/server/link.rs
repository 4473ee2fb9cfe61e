//! Sends requests to one server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use indexmap::IndexSet;
use parking_lot::Mutex;
use serde_json::Value;

use super::stand_ins::StandIns;
use crate::api::rest::RestOperation;
use crate::api::{ApiOperation, Call, Reply};
use crate::backend::account::Caller;
use crate::support::{client_builder, spool};
use crate::target::{OpenApi, ServerAddress, ServerSpec};

/// How long a server may take over a call of the harness's own.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST_SIGHTED_PATHS: usize = 16;

/// The body of an endless response, such as a watch. It travels in the extensions of a response with an empty body.
#[derive(Clone)]
pub struct Stream(Arc<Mutex<Option<reqwest::Body>>>);

impl Stream {
    pub fn take(&self) -> Option<reqwest::Body> {
        self.0.lock().take()
    }
}

/// What the traffic to a server has shown of how to call it. `init` completes a target from this.
#[derive(Clone, Default)]
pub struct Sightings {
    /// The headers in which a provider sent a credential, each with its value as a target would write it.
    pub headers: BTreeMap<String, String>,
    /// The first paths that were read with success.
    pub readable: IndexSet<String>,
}

#[derive(Clone)]
pub struct Link {
    origin: String,
    own_headers: HeaderMap,
    pub stand_ins: StandIns,
    pub sightings: Arc<Mutex<Sightings>>,
    client: reqwest::Client,
}

impl Link {
    /// Makes a client for the server at `address`, and prepares the target's headers for the harness's own calls.
    pub fn new(server: &ServerSpec, address: &ServerAddress) -> Result<Self> {
        let stand_ins = StandIns::of(server)?;
        let mut own_headers = HeaderMap::new();
        for (name, value) in &server.headers {
            let value = server.fill_text(value, &|_| None);
            own_headers.insert(http::HeaderName::try_from(name)?, value.try_into()?);
        }
        let client = if address.is_loopback() {
            // A server on loopback has a certificate that it made for itself.
            let client = reqwest::Client::builder().no_proxy();
            client.tls_danger_accept_invalid_certs(true)
        } else {
            client_builder("STACKQUAKE_CA_BUNDLE")?
        };
        Ok(Self {
            origin: address.origin(),
            own_headers,
            stand_ins,
            sightings: Arc::default(),
            client: client
                .redirect(reqwest::redirect::Policy::none())
                .http1_only()
                .build()?,
        })
    }

    /// Sends a call, and decodes the response. The harness's calls get the target's credentials, and a provider's keep
    /// their own.
    pub async fn call(
        &self,
        mut request: Request<Bytes>,
        call: &Call,
        operation: &RestOperation,
        caller: Caller,
    ) -> Reply {
        // In any other body, a program could have the server store its own credential.
        if operation.is_housekeeping() {
            *request.body_mut() = self.stand_ins.reveal_in_body(request.body());
            request.headers_mut().remove(CONTENT_LENGTH);
        }
        let sent = match caller {
            Caller::Harness => self.send_own(request).await,
            Caller::Child => {
                self.note_credentials(request.headers());
                self.send(request, operation.is_stream).await
            }
        };
        match sent {
            Ok(response) => Reply::read(response, Some(call)),
            Err(error) => {
                let name = operation.service();
                Reply::Unsupported(format!("the {name} server did not answer: {error:#}"))
            }
        }
    }

    pub fn note_credentials(&self, headers: &HeaderMap) {
        for (name, value) in headers {
            if let Some(written) = self.stand_ins.as_written(value) {
                self.sightings
                    .lock()
                    .headers
                    .insert(name.to_string(), written);
            }
        }
    }

    /// The OpenAPI document that the target gives or the server serves, which is null if there is none, and the start of
    /// its paths if the target gives that.
    pub async fn openapi<'a>(&self, server: &'a ServerSpec) -> Result<(Value, Option<&'a str>)> {
        let (path, base) = match &server.openapi {
            None => return Ok((Value::Null, None)),
            Some(OpenApi::Given { document, base }) => {
                return Ok((document.clone(), base.as_deref()));
            }
            Some(OpenApi::Served { at, base }) => (at, base.as_deref()),
        };
        let response = self.ask(Method::GET, path).await?;
        let document: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        if !document["paths"].is_object() {
            let status = response.status();
            bail!("{path} gave {status} and no OpenAPI description in JSON");
        }
        Ok((document, base))
    }

    /// Sends a request of the harness's own, with the target's credentials.
    pub async fn send_own(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        request.headers_mut().extend(self.own_headers.clone());
        self.send_patiently(request).await
    }

    /// Sends a request without adding credentials, and gives up if the server takes too long.
    pub async fn send_patiently(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        tokio::time::timeout(PATIENCE, self.send(request, false))
            .await
            .context("it did not answer")?
    }

    /// Sends a request of the harness's own that has no body.
    pub async fn ask(&self, method: Method, path: &str) -> Result<Response<Bytes>> {
        let request = Request::builder().method(method).uri(path);
        self.send_own(request.body(Bytes::new())?).await
    }

    /// Starts a read of the harness's own whose response has no end, and returns that response's body.
    pub async fn watch(&self, path: &str) -> Result<reqwest::Body> {
        let mut request = Request::get(path).body(Bytes::new())?;
        request.headers_mut().extend(self.own_headers.clone());
        let response = self.send(request, true).await?;
        let body = response.extensions().get().and_then(Stream::take);
        body.with_context(|| format!("{path} gave {}", response.status()))
    }

    /// Whether a read of this path succeeds.
    pub async fn can_read(&self, path: &str) -> bool {
        let response = self.ask(Method::GET, path).await;
        response.is_ok_and(|response| response.status().is_success())
    }

    /// Whether the server refuses a read of this path, as it does when nothing is there.
    pub async fn is_absent(&self, path: &str) -> Result<bool> {
        let response = self.ask(Method::GET, path).await?;
        Ok(response.status().is_client_error())
    }

    /// Sends a request without adding credentials. The body of an endless response is left in a [`Stream`].
    async fn send(&self, request: Request<Bytes>, is_stream: bool) -> Result<Response<Bytes>> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(HOST);
        ask_for_plain_json(&mut head.headers);
        self.stand_ins.reveal_in_headers(&mut head.headers);
        let path = head.uri.path();
        let mut url = format!("{}{path}", self.origin);
        if let Some(query) = head.uri.query() {
            url = format!("{url}?{}", self.stand_ins.reveal_in_form(query));
        }
        let is_get = head.method == Method::GET;
        let request = self
            .client
            .request(head.method, url)
            .headers(head.headers)
            .body(body);
        let response = Response::from(request.send().await.map_err(reqwest::Error::without_url)?);
        if is_get && response.status().is_success() {
            let readable = &mut self.sightings.lock().readable;
            if readable.len() < MOST_SIGHTED_PATHS {
                readable.insert(path.into());
            }
        }

        let is_endless =
            response.status().is_success() && (is_stream || has_event_stream(response.headers()));
        if !is_endless {
            let mut response = spool::whole_response(response).await?;
            self.stand_ins.conceal(&mut response);
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        head.extensions.clear();
        head.extensions
            .insert(Stream(Arc::new(Mutex::new(Some(body)))));
        Ok(Response::from_parts(head, Bytes::new()))
    }
}

/// Asks for uncompressed JSON wherever the client would take that, since responses are read and changed.
fn ask_for_plain_json(headers: &mut HeaderMap) {
    headers.remove(ACCEPT_ENCODING);
    let accepted = headers.get(ACCEPT).and_then(|value| value.to_str().ok());
    let mut kinds = accepted.unwrap_or_default().split(',');
    if kinds.any(|kind| kind.trim() == "application/json") {
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    }
}

fn has_event_stream(headers: &HeaderMap) -> bool {
    headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}
