//! One account in an emulator, with no patches.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response};
use rand::RngExt;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::seeded;
use crate::api::aws::{Keys, sign_anew};
use crate::api::{Api, Call, Reply};
use crate::clock::Clock;
use crate::support::uuid;

#[derive(Clone)]
pub(super) struct Link {
    pub api: Arc<dyn Api>,
    /// The name under which moto files the account's objects. Two cases may have one account id, but never one space.
    space: String,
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
            space: uuid(),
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

    /// The objects in moto's memory, as `holdings.py` lists them.
    pub async fn holdings(&self) -> Result<Vec<String>> {
        let response = self.ask_server("/stackquake-holdings").await?;
        Ok(serde_json::from_slice(response.body())?)
    }

    /// Has moto forget every object of the account.
    pub async fn free(&self) -> Result<()> {
        self.ask_server("/stackquake-free").await?;
        Ok(())
    }

    /// Makes a request about the account that `server.py` serves itself.
    async fn ask_server(&self, path: &str) -> Result<Response<Bytes>> {
        let mut request = Request::get(path).body(Bytes::new())?;
        self.name_account(&mut request)?;
        self.endpoint.send(request).await
    }

    fn name_account(&self, request: &mut Request<Bytes>) -> Result<()> {
        let headers = request.headers_mut();
        headers.insert("x-moto-account-id", self.keys.id.parse()?);
        headers.insert("x-stackquake-space", self.space.parse()?);
        Ok(())
    }

    /// Adds the headers for the account and for virtual time to a request, signs the request, and sends it.
    async fn exchange(
        &self,
        mut request: Request<Bytes>,
        call: Option<&Call>,
    ) -> Result<Response<Bytes>> {
        self.name_account(&mut request)?;
        let headers = request.headers_mut();
        // The emulator adds the skipped time to its own clock, so that objects become ready in the case's virtual time.
        let skipped = self.clock.skipped().as_millis() as u64;
        headers.insert("x-stackquake-skipped-ms", skipped.into());
        if let Some(time) = seeded::fixed_time() {
            let seconds = time.duration_since(UNIX_EPOCH)?.as_secs();
            headers.insert("x-stackquake-time", seconds.into());
            headers.insert("x-stackquake-seed", seeded::random().random::<u64>().into());
        }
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
