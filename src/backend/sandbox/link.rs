//! One account in an emulator, with no patches.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response};
use serde_json::Value;

use super::endpoint::Endpoint;
use crate::api::aws::{Keys, sign_anew};
use crate::api::{Api, Call, Reply};
use crate::clock::Clock;

pub(super) struct Link {
    pub api: Arc<dyn Api>,
    endpoint: Endpoint,
    keys: Keys,
    clock: Arc<Clock>,
}

impl Link {
    /// Makes a link to one account. The account's id is also the access key id: moto takes the account from a header,
    /// but other emulators take it from a key of twelve digits.
    pub fn new(account: &str, endpoint: Endpoint, api: Arc<dyn Api>, clock: Arc<Clock>) -> Self {
        let keys = Keys {
            id: account.to_owned(),
            secret: "stackquake-sandbox".into(),
            token: None,
        };
        Self {
            api,
            endpoint,
            keys,
            clock,
        }
    }

    pub fn account(&self) -> &str {
        &self.keys.id
    }

    /// Makes an extra call to the emulator, in the same region as `served`.
    pub async fn call(&self, name: &str, served: &Call, params: &Value) -> Result<Reply> {
        let (request, call) = self.api.operation(name)?.request(&served.region, params)?;
        Ok(self.send(request, Some(&call)).await)
    }

    /// Sends a request to the emulator. A crash or a missing feature in the emulator becomes `Reply::Unsupported`.
    pub async fn send(&self, request: Request<Bytes>, call: Option<&Call>) -> Reply {
        match self.exchange(request, call).await {
            Ok(response) => match emulator_failure(&response) {
                Some(reason) => Reply::Unsupported(reason),
                None => Reply::read(response, call),
            },
            Err(error) => Reply::Lost(format!("{error:#}")),
        }
    }

    /// The objects in moto's memory, as `moto_server.py` lists them.
    pub async fn holdings(&self) -> Result<Vec<String>> {
        let request = Request::get("/stackquake-holdings")
            .header("x-moto-account-id", self.account())
            .body(Bytes::new())?;
        let response = self.endpoint.send(request).await?;
        Ok(serde_json::from_slice(response.body())?)
    }

    /// Adds the headers for the account and for virtual time to a request, signs the request, and sends it.
    async fn exchange(
        &self,
        mut request: Request<Bytes>,
        call: Option<&Call>,
    ) -> Result<Response<Bytes>> {
        request
            .headers_mut()
            .insert("x-moto-account-id", self.keys.id.parse()?);
        // The emulator adds the skipped time to its own clock, so that objects become ready in the case's virtual time.
        request.headers_mut().insert(
            "x-stackquake-skipped-ms",
            (self.clock.skipped().as_millis() as u64).into(),
        );
        sign_anew(&mut request, call, &self.keys)?;
        self.endpoint.send(request).await
    }
}

/// Why the emulator could not serve a call, if its response shows that it could not.
///
/// An emulator has no outages, so its 5xx is a bug or a gap; and only its web framework responds in HTML.
fn emulator_failure(response: &Response<Bytes>) -> Option<String> {
    let status = response.status();
    let body = response.body();
    let is_page = body
        .get(..14)
        .is_some_and(|start| start.eq_ignore_ascii_case(b"<!doctype html"));
    let is_gap = body.starts_with(b"Not yet implemented");
    if status.is_success() || !(status.is_server_error() || is_page || is_gap) {
        return None;
    }
    let text: String = String::from_utf8_lossy(body).chars().take(200).collect();
    if is_page || text.is_empty() {
        return Some(format!("it answered {status}"));
    }
    Some(text)
}
