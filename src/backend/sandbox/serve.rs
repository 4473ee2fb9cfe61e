//! Serves one account of the local sandbox over plain HTTP, with its patches and the services that moto lacks. In the
//! tests, the fake AWS endpoint forwards its calls to this server.

use std::sync::Arc;

use anyhow::Result;
use http::{Request, Response, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::api::Reply;
use crate::backend::account::{Account, Caller};
use crate::support::spool;

pub async fn serve_account(listener: TcpListener, account: Arc<Account>) -> Result<()> {
    loop {
        let (stream, _) = listener.accept().await?;
        let account = account.clone();
        stream.set_nodelay(true)?;
        let service = service_fn(move |request| respond(account.clone(), request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

/// Responds to one request. The `Host` header says which of AWS's hosts the request is meant for.
async fn respond(
    account: Arc<Account>,
    request: Request<Incoming>,
) -> Result<Response<Full<bytes::Bytes>>> {
    if request.uri().path() == "/stackquake-holdings" {
        let holdings = account.upstream.holdings().await?;
        return Ok(Response::new(holdings.join("\n").into()));
    }
    let (mut head, body) = request.into_parts();
    let host = head
        .headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
        .unwrap_or_default();
    head.uri = format!("https://{host}{}", head.uri).parse()?;
    let request = Request::from_parts(head, spool::collect(body).await?);
    let call = account.api.identify(&request);
    let (reply, _) = account
        .forward(request, call.as_ref(), Caller::Harness)
        .await;
    match reply {
        Reply::Responded { response, .. } => Ok(response.map(Full::new)),
        failed => Ok(Response::builder()
            .status(400)
            .body(failed.summary().into())?),
    }
}
