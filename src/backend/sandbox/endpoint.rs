//! An emulator's address, and the connections to it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::time::timeout;

use crate::support::{Problem, spool};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);
const LONGEST_CALL: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Endpoint {
    base: Uri,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Endpoint {
    pub fn new(url: &str) -> Result<Self> {
        let base = url.parse::<Uri>().ok().filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.host().is_some()
                && uri.path() == "/"
        });
        let base = base.ok_or_else(|| {
            Problem::new(format!("`{url}` is not a cloud")).hint(
                "write `local`, or an emulator's URL with no path, such as http://127.0.0.1:5000",
            )
        })?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?;
        // Loading the system's certificates is slow, and plain HTTP needs none.
        let tls = match base.scheme_str() {
            Some("https") => tls.with_platform_verifier()?,
            _ => tls.with_root_certificates(rustls::RootCertStore::empty()),
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls.with_no_client_auth())
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        Ok(Self {
            base,
            client: Client::builder(TokioExecutor::new()).build(connector),
        })
    }

    /// Checks that something listens here, so that a wrong URL is one error rather than one for each case.
    pub async fn probe(&self) -> Result<()> {
        let host = self
            .base
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        let port = self
            .base
            .port_u16()
            .unwrap_or(if self.base.scheme_str() == Some("https") {
                443
            } else {
                80
            });
        let connected = timeout(
            LONGEST_CONNECT,
            tokio::net::TcpStream::connect((host, port)),
        )
        .await;
        let failed = || {
            format!(
                "cannot reach the emulator at {}; start it, or leave --cloud out",
                self.base
            )
        };
        connected
            .with_context(failed)?
            .with_context(failed)
            .map(drop)
    }

    /// Sends the request here, whatever its URI names. Its `Host` header is left as it is.
    pub(super) async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let (mut head, body) = request.into_parts();
        let mut uri = self.base.clone().into_parts();
        uri.path_and_query = head.uri.path_and_query().cloned().or(uri.path_and_query);
        head.uri = Uri::from_parts(uri)?;
        let request = Request::from_parts(head, Full::new(body));
        let exchange = async { spool::whole_response(self.client.request(request).await?).await };
        let response = timeout(LONGEST_CALL, exchange).await;
        response
            .map_err(Into::into)
            .flatten()
            .with_context(|| format!("no answer from {}", self.base))
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.base.fmt(f)
    }
}
