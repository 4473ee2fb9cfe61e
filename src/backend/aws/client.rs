//! The connections to AWS. They verify its certificates, and honour the proxy variables and `AWS_CA_BUNDLE`.

use std::time::Duration;

use anyhow::{Context, Result};
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use aws_smithy_runtime_api::client::result::ConnectorError;
use bytes::Bytes;
use futures::FutureExt;
use http::{Request, Response};

use crate::backend::sdk;
use crate::support::{client_builder, spool};

const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// Where credentials are served on the machine itself, which no company proxy can reach.
const LINK_LOCAL: [&str; 4] = ["169.254.", "[fd00:ec2:", "127.", "localhost"];

#[derive(Clone, Debug)]
pub(super) struct AwsClient {
    remote: reqwest::Client,
    link_local: reqwest::Client,
}

impl AwsClient {
    pub fn new() -> Result<Self> {
        let remote = builder()?.build()?;
        let link_local = builder()?
            .no_proxy()
            .connect_timeout(Duration::from_secs(1))
            .build()?;
        Ok(Self { remote, link_local })
    }

    /// Sends a request, and reads its whole response. Plain HTTP to a link-local or loopback address bypasses any
    /// proxy.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let is_link_local = request.uri().scheme_str() == Some("http")
            && LINK_LOCAL.iter().any(|start| host.starts_with(start));
        let client = if is_link_local {
            &self.link_local
        } else {
            &self.remote
        };
        let sent = client
            .execute(request.try_into()?)
            .await
            .map_err(reqwest::Error::without_url);
        let response = sent.with_context(|| format!("no answer from {host}"))?;
        spool::whole_response(Response::from(response)).await
    }

    /// The client with which the SDK fetches credentials.
    pub fn for_sdk(&self) -> SharedHttpClient {
        let client = self.clone();
        let send = move |request| {
            let client = client.clone();
            async move { client.send(request).await }.boxed()
        };
        sdk::client(send, ConnectorError::io)
    }
}

/// A client that follows no redirect and repeats no request.
fn builder() -> Result<reqwest::ClientBuilder> {
    Ok(client_builder("AWS_CA_BUNDLE")?
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .http1_only()
        .read_timeout(LONGEST_SILENCE))
}
