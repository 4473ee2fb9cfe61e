//! A loopback listener that children use as their HTTPS proxy.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::{Method, Request, Response, Uri};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use socket2::{SockRef, Socket};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::authority::Authority;
use super::dispatch;
use super::exchange::Unanswered;
use super::step_proxy::StepProxy;
use crate::api::{Api, ClientKey};
use crate::backend::Stream;
use crate::support::spool;

/// The pause after a failure to accept. A cause such as too many open files would not be gone at once.
const PAUSE: Duration = Duration::from_millis(100);

/// What all the ports of a run share.
pub struct Proxy {
    pub authority: Authority,
    pub api: Arc<dyn Api>,
}

type SharedRoute = Arc<Mutex<Option<Route>>>;

#[derive(Clone)]
struct Route {
    step_proxy: Arc<StepProxy>,
    key: ClientKey,
    ended: CancellationToken,
}

impl Route {
    fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(connection));
    }
}

/// A connection belongs to the step that the port led to when it was accepted, and closes when the
/// port no longer leads there. With no step, the port hangs up. So no call can land in another step or case.
pub struct Port {
    address: SocketAddr,
    proxy: Arc<Proxy>,
    key: ClientKey,
    shared: SharedRoute,
    _listening: AbortOnDropHandle<()>,
}

/// Leads a port to a step until dropped.
pub struct Routed(SharedRoute);

impl Drop for Routed {
    fn drop(&mut self) {
        if let Some(route) = self.0.lock().take() {
            route.ended.cancel();
        }
    }
}

impl Port {
    pub async fn open(proxy: Arc<Proxy>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .context("cannot listen on loopback")?;
        let address = listener.local_addr()?;
        let shared = SharedRoute::default();
        let listening = tokio::spawn(listen(listener, proxy.clone(), shared.clone()));
        let key = proxy.api.new_client_key();
        Ok(Self {
            address,
            proxy,
            key,
            shared,
            _listening: AbortOnDropHandle::new(listening),
        })
    }

    pub fn lead_to(&self, step_proxy: &Arc<StepProxy>) -> Routed {
        let (key, ended) = (self.key.clone(), step_proxy.closed.child_token());
        *self.shared.lock() = Some(Route {
            step_proxy: step_proxy.clone(),
            key,
            ended,
        });
        Routed(self.shared.clone())
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What sends a child's calls here, with keys that are good for nothing anywhere else.
    pub fn environment(&self, region: &str) -> Vec<(&'static str, OsString)> {
        let bundle = self.proxy.authority.bundle();
        let proxies = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"]
            .map(|name| (name, self.url().into()));
        let trust = [
            ("SSL_CERT_FILE", bundle.into()),
            ("SSL_CERT_DIR", bundle.parent().unwrap_or(bundle).into()),
        ];
        let client = self.proxy.api.client_environment(&self.key, region, bundle);
        itertools::chain!(proxies, trust, client).collect()
    }
}

async fn listen(listener: TcpListener, proxy: Arc<Proxy>, shared: SharedRoute) {
    loop {
        let accepted = listener.accept().await;
        let route = shared.lock().clone();
        match (accepted, route) {
            (Ok((stream, _)), Some(route)) => {
                route.clone().spawn(serve(stream, proxy.clone(), route))
            }
            (Err(error), route) if error.kind() != io::ErrorKind::ConnectionAborted => {
                let reason = format!("the proxy cannot accept a connection: {error}");
                route.inspect(|route| route.step_proxy.fail(reason));
                tokio::time::sleep(PAUSE).await;
            }
            _ => {}
        }
    }
}

/// Speaks the outer, plain HTTP: a `CONNECT` to a host of the API opens a tunnel, and all else is refused.
async fn serve(stream: TcpStream, proxy: Arc<Proxy>, route: Route) {
    let step_proxy = route.step_proxy.clone();
    let socket = match stream
        .set_nodelay(true)
        .and_then(|()| SockRef::from(&stream).try_clone())
    {
        Ok(socket) => Arc::new(socket),
        Err(error) => {
            return step_proxy.fail(format!("the proxy cannot set up a connection: {error}"));
        }
    };
    let service = service_fn(move |request: Request<Incoming>| {
        let host = request
            .uri()
            .host()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let response = if request.method() == Method::CONNECT
            && step_proxy.traffic.account.api.serves_host(&host)
        {
            let tunnel = tunnel(request, host, socket.clone(), proxy.clone(), route.clone());
            route.spawn(async { drop(tunnel.await) });
            Response::default()
        } else {
            step_proxy.refuse_host(&host).map(Full::new)
        };
        async { Ok::<_, Infallible>(response) }
    });
    // A connection that breaks is the caller's business: it has hung up.
    let _ = http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await;
}

async fn tunnel(
    request: Request<Incoming>,
    host: String,
    socket: Arc<Socket>,
    proxy: Arc<Proxy>,
    Route {
        step_proxy, key, ..
    }: Route,
) -> Result<()> {
    let fail =
        |error: &anyhow::Error| step_proxy.fail(format!("no certificate for {host}: {error}"));
    let acceptor = proxy.authority.acceptor(&host).inspect_err(fail)?;
    let stream = acceptor
        .accept(TokioIo::new(hyper::upgrade::on(request).await?))
        .await?;
    let service = service_fn(|request: Request<Incoming>| async {
        let (mut head, body) = request.into_parts();
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        head.uri = Uri::builder()
            .scheme("https")
            .authority(host.as_str())
            .path_and_query(path)
            .build()?;
        head.extensions.insert(key.clone());
        let request = Request::from_parts(head, spool::collect(body).await?);
        match dispatch::start(&step_proxy, request).await {
            Ok(response) => {
                let stream = response.extensions().get().and_then(Stream::take);
                Ok(response.map(|body| {
                    stream.map_or_else(|| Either::Left(Full::new(body)), Either::Right)
                }))
            }
            Err(unanswered) => {
                // With no time to linger, closing sends a reset.
                socket.set_linger((unanswered == Unanswered::Reset).then_some(Duration::ZERO))?;
                anyhow::bail!("unanswered on purpose")
            }
        }
    });
    Ok(http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await?)
}
