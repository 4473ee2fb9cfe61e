//! A loopback listener that children use as their HTTPS proxy.
//!
//! A *child* is an engine or a provider that the harness has started. A port's *route* names the step that gets its
//! calls. A *tunnel* is the TLS connection that a child opens with `CONNECT`. A *client key* is the made-up credentials
//! that the port gives its child.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, Uri};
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
use crate::support::{PROXY_VARIABLES, spool};

/// The pause after a failure to accept. A cause such as too many open files would not be gone at once.
const PAUSE: Duration = Duration::from_millis(100);

/// What all the ports of a run share.
pub struct Proxy {
    pub authority: Authority,
    pub api: Arc<dyn Api>,
}

type SharedRoute = Arc<Mutex<Option<Route>>>;

/// The step to which a port's connections are routed.
#[derive(Clone)]
struct Route {
    step_proxy: Arc<StepProxy>,
    key: ClientKey,
    ended: CancellationToken,
}

impl Route {
    /// Serves a connection in a task of its own, until the route ends.
    fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(connection));
    }
}

/// A listener on loopback that one process uses as its proxy.
///
/// A connection belongs to the step that the port was routed to when the connection was accepted, and closes when that
/// route ends. A port with no route hangs up. So no call can land in another step or case.
pub struct Port {
    address: SocketAddr,
    proxy: Arc<Proxy>,
    key: ClientKey,
    shared: SharedRoute,
    _listening: AbortOnDropHandle<()>,
}

/// Keeps a port routed to a step until dropped.
pub struct Routed(SharedRoute);

impl Drop for Routed {
    fn drop(&mut self) {
        if let Some(route) = self.0.lock().take() {
            route.ended.cancel();
        }
    }
}

impl Port {
    /// Starts listening on a free loopback port. Connections are closed at once until `lead_to` names a step.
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

    /// Gives the port's new connections to a step, until the returned guard is dropped.
    pub fn lead_to(&self, step_proxy: &Arc<StepProxy>) -> Routed {
        *self.shared.lock() = Some(Route {
            step_proxy: step_proxy.clone(),
            key: self.key.clone(),
            ended: step_proxy.closed.child_token(),
        });
        Routed(self.shared.clone())
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The environment variables that send a child's calls through this port, and make the child trust the run's
    /// certificate. They include credentials that are valid nowhere else.
    pub fn environment(&self, region: &str) -> Vec<(&'static str, OsString)> {
        let bundle = self.proxy.authority.bundle();
        let proxies = PROXY_VARIABLES.map(|name| (name, self.url().into()));
        let trust = [
            ("SSL_CERT_FILE", bundle.into()),
            ("SSL_CERT_DIR", bundle.parent().unwrap_or(bundle).into()),
        ];
        let client = self.proxy.api.client_environment(&self.key, region, bundle);
        // Google's libraries go round any proxy to ask a metadata server, even if they have a token.
        let metadata = [("GCE_METADATA_HOST", self.address.to_string().into())];
        itertools::chain!(proxies, trust, client, metadata).collect()
    }
}

/// Accepts connections for ever. A connection that comes while the port leads to no step is closed at once.
async fn listen(listener: TcpListener, proxy: Arc<Proxy>, shared: SharedRoute) {
    loop {
        let accepted = listener.accept().await;
        let route = shared.lock().clone();
        match accepted {
            Ok((stream, _)) => {
                if let Some(route) = route {
                    route.spawn(serve(stream, proxy.clone(), route.clone()));
                }
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if let Some(route) = route {
                    let reason = format!("the proxy cannot accept a connection: {error}");
                    route.step_proxy.fail(reason);
                }
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
}

/// Turns off the delay of small writes, and returns a second handle on the socket, by which it can later be reset.
fn set_up(stream: &TcpStream) -> io::Result<Socket> {
    stream.set_nodelay(true)?;
    SockRef::from(stream).try_clone()
}

/// Speaks the outer, plain HTTP: a `CONNECT` to a host of the API opens a tunnel, and all else is refused.
async fn serve(stream: TcpStream, proxy: Arc<Proxy>, route: Route) {
    let step_proxy = route.step_proxy.clone();
    let socket = match set_up(&stream) {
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
            route.spawn(async {
                // A tunnel ends in an error when either side hangs up, which needs no report.
                let _ = tunnel.await;
            });
            Response::default()
        } else if request.uri().host().is_none() {
            // The request is for the metadata server that the port stands in for, which knows nothing.
            let mut nothing = Response::default();
            *nothing.status_mut() = StatusCode::NOT_FOUND;
            nothing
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

/// Speaks the inner HTTPS, as `host`, and hands each request to the route's step. `request` is the `CONNECT`. If the
/// step leaves a request unanswered, the connection is closed or reset through `socket`.
async fn tunnel(
    request: Request<Incoming>,
    host: String,
    socket: Arc<Socket>,
    proxy: Arc<Proxy>,
    route: Route,
) -> Result<()> {
    let step_proxy = &route.step_proxy;
    let acceptor = match proxy.authority.acceptor(&host) {
        Ok(acceptor) => acceptor,
        Err(error) => {
            step_proxy.fail(format!("no certificate for {host}: {error}"));
            return Err(error);
        }
    };
    let upgraded = hyper::upgrade::on(request).await?;
    let stream = acceptor.accept(TokioIo::new(upgraded)).await?;
    let service = service_fn(|request: Request<Incoming>| async {
        let request = read_request(request, &host, &route.key).await?;
        match dispatch::start(step_proxy, request).await {
            Ok(response) => {
                // A response whose body is still arriving carries that stream as an extension.
                let streamed = response.extensions().get().and_then(Stream::take);
                Ok(response.map(|body| match streamed {
                    Some(stream) => Either::Right(stream),
                    None => Either::Left(Full::new(body)),
                }))
            }
            Err(unanswered) => {
                // With no time to linger, closing sends a reset.
                let linger = if unanswered == Unanswered::Reset {
                    Some(Duration::ZERO)
                } else {
                    None
                };
                socket.set_linger(linger)?;
                anyhow::bail!("unanswered on purpose")
            }
        }
    });
    http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await?;
    Ok(())
}

/// Reads the whole of a request that came through a tunnel, and gives it its full URI and its client's key.
async fn read_request(
    request: Request<Incoming>,
    host: &str,
    key: &ClientKey,
) -> Result<Request<Bytes>> {
    let (mut head, body) = request.into_parts();
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    head.uri = Uri::builder()
        .scheme("https")
        .authority(host)
        .path_and_query(path)
        .build()?;
    head.extensions.insert(key.clone());
    Ok(Request::from_parts(head, spool::collect(body).await?))
}
