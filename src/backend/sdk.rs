//! Leads the requests of AWS's SDK through an account, which signs each anew.

use std::sync::Arc;

use aws_credential_types::Credentials;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::retry::RetryConfig;
use bytes::Bytes;

use super::account::Account;
use crate::api::Reply;
use crate::api::aws::scope;

/// For throttling and server errors.
const ATTEMPTS: u32 = 8;

pub fn client(account: Arc<Account>) -> SharedHttpClient {
    let connector = SharedHttpConnector::new(ThroughAccount(account));
    http_client_fn(move |_, _| connector.clone())
}

pub fn no_keys() -> Credentials {
    Credentials::new("unused", "unused", None, None, "stackquake")
}

pub fn retries() -> RetryConfig {
    RetryConfig::standard().with_max_attempts(ATTEMPTS)
}

struct ThroughAccount(Arc<Account>);

impl std::fmt::Debug for ThroughAccount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "account {}", self.0.id())
    }
}

impl HttpConnector for ThroughAccount {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let account = self.0.clone();
        let send = async move {
            let request = request
                .try_into_http1x()?
                .map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()));
            // The sandbox must know a call to Cloud Control to answer it. An emulator's IAM is left to the SDK alone.
            let is_iam = scope(&request).is_some_and(|scope| scope.signing_name == "iam");
            let call =
                if is_iam && account.is_emulated() { None } else { account.models().identify(&request) };
            match account.send(request, call.as_ref()).await {
                Reply::Answered { response, .. } => Ok(HttpResponse::try_from(response.map(SdkBody::from))?),
                failed => anyhow::bail!("{}", failed.summary()),
            }
        };
        HttpConnectorFuture::new(async {
            send.await.map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}
