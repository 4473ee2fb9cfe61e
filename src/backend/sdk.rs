//! Lets AWS's SDK send its requests through the harness's own connections.

use std::sync::Arc;

use anyhow::{Result, bail};
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_iam::config::StalledStreamProtectionConfig;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::retry::RetryConfig;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Request, Response};

use super::account::{Account, Caller};
use crate::api::Reply;
use crate::api::aws::scope;

/// How often the SDK tries a call that is throttled or meets a server error.
const ATTEMPTS: u32 = 8;

/// The SDK's settings for calls through an account, which signs each again with its own keys.
pub(super) fn config(account: Arc<Account>, region: &str) -> SdkConfig {
    let unused_keys = Credentials::new("unused", "unused", None, None, "stackquake");
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(region.to_owned()))
        .credentials_provider(SharedCredentialsProvider::new(unused_keys))
        .http_client(client(
            move |request| send(account.clone(), request).boxed(),
            not_retried,
        ))
        .retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS))
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .build()
}

/// Sends one of the SDK's requests through an account, as a call of the harness. Fails if no HTTP response came.
async fn send(account: Arc<Account>, request: Request<Bytes>) -> Result<Response<Bytes>> {
    // An emulator's IAM responses are left undecoded, so that what the checks see rests on the SDK alone.
    let is_iam = scope(&request).is_some_and(|scope| scope.signing_name == "iam");
    let call = if is_iam && account.upstream.is_emulated() {
        None
    } else {
        account.api.identify(&request)
    };
    let (reply, _) = account
        .forward(request, call.as_ref(), Caller::Harness)
        .await;
    match reply {
        Reply::Responded { response, .. } => Ok(response),
        failed => bail!("{}", failed.summary()),
    }
}

fn not_retried(error: BoxError) -> ConnectorError {
    ConnectorError::other(error, None)
}

/// An HTTP client for the SDK. `classify` tells it whether a failure of `send` is worth another attempt.
pub(super) fn client(
    send: impl Fn(Request<Bytes>) -> Sending + Send + Sync + 'static,
    classify: fn(BoxError) -> ConnectorError,
) -> SharedHttpClient {
    let connector = SharedHttpConnector::new(Connector {
        send: Arc::new(send),
        classify,
    });
    http_client_fn(move |_, _| connector.clone())
}

type Sending = BoxFuture<'static, Result<Response<Bytes>>>;

#[derive(Clone)]
struct Connector {
    send: Arc<dyn Fn(Request<Bytes>) -> Sending + Send + Sync>,
    classify: fn(BoxError) -> ConnectorError,
}

impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("stackquake")
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Self { send, classify } = self.clone();
        let whole = |body: SdkBody| Bytes::copy_from_slice(body.bytes().unwrap_or_default());
        let exchange = async move {
            let response = send(request.try_into_http1x()?.map(whole)).await?;
            anyhow::Ok(HttpResponse::try_from(response.map(SdkBody::from))?)
        };
        HttpConnectorFuture::new(
            async move { exchange.await.map_err(|error| classify(error.into())) },
        )
    }
}
