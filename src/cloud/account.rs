//! One case's account in the sandbox. Every call to the cloud, whoever makes it, is signed here.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use serde_json::Value;

use super::local::Emulation;
use super::{Catalog, Endpoint, Lag};
use crate::aws::{self, ApiError, Call, Keys, Models};

#[derive(Clone)]
pub enum Reply {
    Answered {
        response: Response<Bytes>,
        answer: Result<Value, ApiError>,
    },
    /// The emulator failed on, or lacks, something that AWS has.
    Unsupported(String),
    /// No answer came: the call may have happened.
    Lost(String),
}

impl Reply {
    pub(super) fn refusal(call: &Call, error: ApiError) -> Self {
        Self::Answered { response: call.write_error(&error), answer: Err(error) }
    }

    pub(super) fn success(call: &Call, answer: Value) -> Self {
        match call.write_answer(&answer) {
            Ok(response) => Self::Answered { response, answer: Ok(answer) },
            Err(error) => Self::Unsupported(error.to_string()),
        }
    }

    pub fn answer(&self) -> Option<&Value> {
        match self {
            Self::Answered { answer, .. } => answer.as_ref().ok(),
            _ => None,
        }
    }

    pub fn error(&self) -> Option<&ApiError> {
        match self {
            Self::Answered { answer, .. } => answer.as_ref().err(),
            _ => None,
        }
    }

    pub fn summary(&self) -> String {
        match self {
            Self::Answered { response, answer: Ok(_) } => response.status().as_str().to_owned(),
            Self::Answered { answer: Err(error), .. } => format!("{} {}", error.status, error.code),
            Self::Unsupported(reason) | Self::Lost(reason) => format!("the sandbox failed: {reason}"),
        }
    }

    /// The summary, with the cloud's own message.
    pub fn explanation(&self) -> String {
        self.error().map_or_else(|| self.summary(), |error| format!("{}: {}", self.summary(), error.message))
    }
}

pub fn is_not_found(error: &ApiError) -> bool {
    error.status == 404
        || ["NotFound", "NoSuch", "NonExistent", "DoesNotExist"].iter().any(|word| error.code.contains(word))
}

pub struct Account {
    id: String,
    endpoint: Endpoint,
    models: Arc<Models>,
    keys: Keys,
    pub lag: Lag,
    /// Held for each call: moto is not safe against concurrent calls within an account.
    emulation: tokio::sync::Mutex<Emulation>,
}

impl Account {
    pub fn new(endpoint: Endpoint, models: Arc<Models>, catalog: Catalog, lag: Lag) -> Self {
        let id = rand::random_range(100_000_000_000u64..1_000_000_000_000).to_string();
        // moto takes the account from a header; other emulators take it from a key of twelve digits.
        let keys = Keys { id: id.clone(), secret: "stackquake-sandbox".into(), token: None };
        Self { id, endpoint, models, keys, lag, emulation: Emulation::new(catalog).into() }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    /// `call` is `None` for a request that no model names.
    pub async fn send(&self, request: Request<Bytes>, call: Option<&Call>) -> Reply {
        self.emulation.lock().await.send(self, request, call, false).await.0
    }

    /// For a provider's call, which meets the lag. Also says which of its rules made a difference.
    pub async fn send_lagging(&self, request: Request<Bytes>, call: Option<&Call>) -> (Reply, Option<usize>) {
        self.emulation.lock().await.send(self, request, call, true).await
    }

    pub fn is_emulated(&self) -> bool {
        true
    }

    /// A call of the harness's own, which no history records.
    pub async fn call(&self, name: &str, region: &str, params: &Value) -> Result<Reply> {
        let (request, call) = self.models.operation(name)?.request(region, params)?;
        Ok(self.send(request, Some(&call)).await)
    }

    pub(super) async fn send_unmended(&self, request: Request<Bytes>, call: Option<&Call>) -> Reply {
        let response = match self.sign_and_send(request, call).await {
            Ok(response) => response,
            Err(error) => return Reply::Lost(format!("{error:#}")),
        };
        if let Some(reason) = emulator_failure(&response) {
            return Reply::Unsupported(reason);
        }
        let status = response.status();
        let answer = match call.map(|call| call.read_answer(&response)) {
            Some(Ok(answer)) => answer,
            Some(Err(error)) => {
                return Reply::Unsupported(format!("its answer does not fit the API: {error}"));
            }
            None if status.is_success() => Ok(Value::Null),
            None => Err(ApiError {
                status: status.as_u16(),
                code: status.as_str().into(),
                message: String::new(),
            }),
        };
        Reply::Answered { response, answer }
    }

    async fn sign_and_send(
        &self,
        mut request: Request<Bytes>,
        call: Option<&Call>,
    ) -> Result<Response<Bytes>> {
        let scope = aws::scope(&request).map(|scope| (scope.signing_name, scope.region));
        let (signing_name, region) =
            call.map(|call| (call.signing_name.clone(), call.region.clone())).or(scope).unwrap_or_default();
        let (host, length) =
            (request.uri().host().map(HeaderValue::from_str).transpose()?, request.body().len());
        let headers = request.headers_mut();
        // The body is whole by now, and the answer must be readable.
        for name in [header::CONNECTION, header::EXPECT, header::TRANSFER_ENCODING, header::ACCEPT_ENCODING] {
            headers.remove(name);
        }
        if length > 0 {
            headers.insert(header::CONTENT_LENGTH, length.into());
        }
        if let Some(host) = host {
            headers.insert(header::HOST, host);
        }
        headers.insert("x-moto-account-id", self.id.parse()?);
        aws::sign(&mut request, &self.keys, &signing_name, &region)?;
        self.endpoint.send(request).await
    }
}

/// An emulator has no outages, so its 5xx is a bug or a gap; and only its web framework answers in HTML.
fn emulator_failure(response: &Response<Bytes>) -> Option<String> {
    let (status, body) = (response.status(), response.body());
    let is_page = body.get(..14).is_some_and(|start| start.eq_ignore_ascii_case(b"<!doctype html"));
    let is_gap = body.starts_with(b"Not yet implemented");
    if status.is_success() || !(status.is_server_error() || is_page || is_gap) {
        return None;
    }
    let text: String = String::from_utf8_lossy(body).chars().take(200).collect();
    Some(if is_page || text.is_empty() { format!("it answered {status}") } else { text })
}
