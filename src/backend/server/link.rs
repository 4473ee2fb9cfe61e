//! Sends requests to one server on loopback.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use parking_lot::Mutex;

use crate::support::spool;
use crate::target::Target;

/// How long a server may take over a call of the harness's own.
const PATIENCE: Duration = Duration::from_secs(60);

/// The body of an endless response, such as a watch. It travels in the extensions of a response with an empty body.
#[derive(Clone)]
pub struct Stream(Arc<Mutex<Option<reqwest::Body>>>);

impl Stream {
    pub fn take(&self) -> Option<reqwest::Body> {
        self.0.lock().take()
    }
}

#[derive(Clone)]
pub struct Link {
    url: String,
    own_headers: HeaderMap,
    client: reqwest::Client,
}

impl Link {
    /// Makes a client for the server at `url`, and prepares the target's headers for the harness's own calls.
    pub fn new(target: &Target, url: String) -> Result<Self> {
        let mut own_headers = HeaderMap::new();
        for (name, value) in &target.headers {
            let value = target.fill_text(value, &|_| None);
            own_headers.insert(http::HeaderName::try_from(name)?, value.try_into()?);
        }
        // The server is a child of this process, with a certificate that it has just made for itself.
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            url,
            own_headers,
            client: client
                .tls_danger_accept_invalid_certs(true)
                .http1_only()
                .build()?,
        })
    }

    /// Sends a request of the harness's own, with the target's credentials.
    pub async fn send_own(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        request.headers_mut().extend(self.own_headers.clone());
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
    pub async fn send(&self, request: Request<Bytes>, is_stream: bool) -> Result<Response<Bytes>> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(HOST);
        ask_for_plain_json(&mut head.headers);
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        let url = format!("{}{path}", self.url);
        let request = self
            .client
            .request(head.method, url)
            .headers(head.headers)
            .body(body);
        let response = Response::from(request.send().await.map_err(reqwest::Error::without_url)?);

        let is_endless =
            response.status().is_success() && (is_stream || has_event_stream(response.headers()));
        if !is_endless {
            return spool::whole_response(response).await;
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
