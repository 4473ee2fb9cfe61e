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
use tokio::net::TcpStream;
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
    /// Prepares a client for the emulator at an HTTP or HTTPS URL, which must have no path. Nothing is connected yet.
    pub fn new(url: &str) -> Result<Self> {
        let Some(base) = url.parse::<Uri>().ok().filter(is_bare_http_url) else {
            let hint =
                "write `local`, or an emulator's URL with no path, such as http://127.0.0.1:5000";
            return Err(Problem::new(format!("`{url}` is not a cloud"))
                .hint(hint)
                .into());
        };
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
        let base = &self.base;
        let host = base.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = match base.port_u16() {
            Some(port) => port,
            None if base.scheme_str() == Some("https") => 443,
            None => 80,
        };
        let unreachable =
            || format!("cannot reach the emulator at {base}; start it, or leave --cloud out");
        let in_time = timeout(LONGEST_CONNECT, TcpStream::connect((host, port))).await;
        let connected = in_time.with_context(unreachable)?;
        connected.with_context(unreachable)?;
        Ok(())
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

/// Whether a URL is for HTTP or HTTPS, and has a host and no path.
fn is_bare_http_url(url: &Uri) -> bool {
    matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some() && url.path() == "/"
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.base.fmt(f)
    }
}
