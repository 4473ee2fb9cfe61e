//! A loopback listener that children use as their HTTPS proxy.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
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
use super::exchange;
use super::step_proxy::StepProxy;
use crate::backend::DummyKey;
use crate::support::spool;

const AWS_DOMAINS: [&str; 5] =
    [".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".api.aws", ".on.aws"];

/// After a failure to accept, such as too many open files, which another try at once would meet again.
const PAUSE: Duration = Duration::from_millis(100);

type Route = Arc<Mutex<Option<Lead>>>;

#[derive(Clone)]
struct Lead {
    step_proxy: Arc<StepProxy>,
    key: DummyKey,
    ended: CancellationToken,
}

impl Lead {
    fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(connection));
    }
}

/// A connection belongs to the stage that the port led to when it was accepted, and closes when the
/// port no longer leads there. With no stage, the port hangs up. So no call can land in another step or case.
pub struct Port {
    address: SocketAddr,
    authority: Arc<Authority>,
    key: DummyKey,
    route: Route,
    _listening: AbortOnDropHandle<()>,
}

/// Leads a port to a stage until dropped.
pub struct Routed(Route);

impl Drop for Routed {
    fn drop(&mut self) {
        if let Some(lead) = self.0.lock().take() {
            lead.ended.cancel();
        }
    }
}

impl Port {
    pub async fn open(authority: Arc<Authority>) -> Result<Self> {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
        let address = listener.local_addr()?;
        let route = Route::default();
        let listening = tokio::spawn(listen(listener, authority.clone(), route.clone()));
        Ok(Self {
            address,
            authority,
            key: DummyKey::new(),
            route,
            _listening: AbortOnDropHandle::new(listening),
        })
    }

    pub fn lead_to(&self, step_proxy: &Arc<StepProxy>) -> Routed {
        *self.route.lock() = Some(Lead {
            step_proxy: step_proxy.clone(),
            key: self.key.clone(),
            ended: step_proxy.over.child_token(),
        });
        Routed(self.route.clone())
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What sends a child's calls here, with keys that are good for nothing anywhere else.
    pub fn environment(&self, region: &str) -> Vec<(&'static str, OsString)> {
        let bundle = self.authority.bundle();
        let proxies =
            ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"].map(|name| (name, self.url().into()));
        let rest = [
            ("AWS_CA_BUNDLE", bundle.into()),
            ("SSL_CERT_FILE", bundle.into()),
            ("SSL_CERT_DIR", bundle.parent().unwrap_or(bundle).into()),
            ("AWS_ACCESS_KEY_ID", self.key.0.as_str().into()),
            ("AWS_SECRET_ACCESS_KEY", "stackquake-dummy-key".into()),
            ("AWS_REGION", region.into()),
            ("AWS_DEFAULT_REGION", region.into()),
        ];
        proxies.into_iter().chain(rest).collect()
    }
}

async fn listen(listener: TcpListener, authority: Arc<Authority>, route: Route) {
    loop {
        let accepted = listener.accept().await;
        let lead = route.lock().clone();
        match (accepted, lead) {
            (Ok((stream, _)), Some(lead)) => lead.clone().spawn(serve(stream, authority.clone(), lead)),
            (Err(error), lead) if error.kind() != io::ErrorKind::ConnectionAborted => {
                lead.inspect(|lead| {
                    lead.step_proxy.fail(format!("the proxy cannot accept a connection: {error}"))
                });
                tokio::time::sleep(PAUSE).await;
            }
            _ => {}
        }
    }
}

/// Speaks the outer, plain HTTP: a `CONNECT` to an AWS host opens a tunnel, and all else is refused.
async fn serve(stream: TcpStream, authority: Arc<Authority>, lead: Lead) {
    let step_proxy = lead.step_proxy.clone();
    let socket = match stream.set_nodelay(true).and_then(|()| SockRef::from(&stream).try_clone()) {
        Ok(socket) => Arc::new(socket),
        Err(error) => return step_proxy.fail(format!("the proxy cannot set up a connection: {error}")),
    };
    let service = service_fn(move |request: Request<Incoming>| {
        let host = request.uri().host().unwrap_or_default().to_ascii_lowercase();
        let response =
            if request.method() == Method::CONNECT && AWS_DOMAINS.iter().any(|end| host.ends_with(end)) {
                let tunnel = tunnel(request, host, socket.clone(), authority.clone(), lead.clone());
                lead.spawn(async { drop(tunnel.await) });
                Response::default()
            } else {
                refuse(&step_proxy, &host).map(Full::new)
            };
        async { Ok::<_, Infallible>(response) }
    });
    // A connection that breaks is the caller's business: it has hung up.
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}

pub(super) fn refuse(step_proxy: &StepProxy, host: &str) -> Response<Bytes> {
    step_proxy.refuse_host(host);
    let mut response = Response::new(format!("stackquake: {host} is outside the sandbox\n").into());
    *response.status_mut() = StatusCode::FORBIDDEN;
    response
}

async fn tunnel(
    request: Request<Incoming>,
    host: String,
    socket: Arc<Socket>,
    authority: Arc<Authority>,
    Lead { step_proxy, key, .. }: Lead,
) -> Result<()> {
    let acceptor = authority
        .acceptor(&host)
        .inspect_err(|error| step_proxy.fail(format!("no certificate for {host}: {error}")))?;
    let stream = acceptor.accept(TokioIo::new(hyper::upgrade::on(request).await?)).await?;
    let service = service_fn(|request: Request<Incoming>| async {
        let (mut head, body) = request.into_parts();
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        head.uri = Uri::builder().scheme("https").authority(host.as_str()).path_and_query(path).build()?;
        head.extensions.insert(key.clone());
        let request = Request::from_parts(head, spool::collect(body).await?);
        match exchange::start(&step_proxy, request).await {
            Ok(response) => Ok(response.map(Full::new)),
            Err(unanswered) => {
                // With no time to linger, closing sends a reset.
                socket.set_linger((unanswered == exchange::Unanswered::Reset).then_some(Duration::ZERO))?;
                anyhow::bail!("unanswered on purpose")
            }
        }
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
}
