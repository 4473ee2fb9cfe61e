//! What the proxy adds to a call: the same client and the same instant cloud, with and without it.
//! The client is this program again, run by a provisioner so that it gets a case's proxy.

use std::convert::Infallible;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use reqwest::{Certificate, Client, Proxy};
use tokio::net::TcpListener;

use crate::Bench;
use crate::measure::middle;

pub const CLIENT: &str = "client";
const CALLS: usize = 2000;
const SIGNATURE: &str = "AWS4-HMAC-SHA256 Credential=dummy/20260101/us-east-1/iam/aws4_request, SignedHeaders=host, Signature=0";
const ANSWER: &str = "<GetUserResponse><GetUserResult><User><Path>/</Path><UserName>app</UserName>\
    <UserId>AIDAEXAMPLEEXAMPLE123</UserId><Arn>arn:aws:iam::111111111111:user/app</Arn>\
    <CreateDate>2026-01-01T00:00:00Z</CreateDate></User></GetUserResult></GetUserResponse>";

pub fn report(bench: &Bench<'_>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let url = format!("http://{}", listener.local_addr()?);
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let answer = service_fn(|request: http::Request<Incoming>| async {
                let _ = request.collect().await;
                Ok::<_, Infallible>(http::Response::new(Full::new(Bytes::from_static(
                    ANSWER.as_bytes(),
                ))))
            });
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), answer),
            );
        }
    });
    let direct = median_call(&Client::builder().no_proxy().build()?, &url)?;
    let file = bench.0.join("latency");
    let command = format!(
        "'{}' {CLIENT} '{}'",
        std::env::current_exe()?.display(),
        file.display()
    );
    let program = format!(
        "resource \"terraform_data\" \"client\" {{\n provisioner \"local-exec\" {{ command = {command:?} }}\n}}\n"
    );
    let out = bench.0.join("out");
    bench.run(
        &bench.suite(1, &serde_json::to_string(&program)?)?,
        &[
            "--trust-program",
            "--cloud",
            &url,
            "--out",
            &out.to_string_lossy(),
        ],
    )?;
    let proxied: f64 = std::fs::read_to_string(file)?.parse()?;
    println!(
        "  median of {CALLS} calls: direct {direct:.3} ms, through the proxy {proxied:.3} ms, added {:.3} ms",
        proxied - direct
    );
    Ok(())
}

pub fn client(file: &Path) -> Result<()> {
    let authority = Certificate::from_pem(&std::fs::read(std::env::var("AWS_CA_BUNDLE")?)?)?;
    let client = Client::builder()
        .proxy(Proxy::all(std::env::var("HTTPS_PROXY")?)?)
        .tls_certs_only([authority])
        .build()?;
    Ok(std::fs::write(
        file,
        median_call(&client, "https://iam.amazonaws.com/")?.to_string(),
    )?)
}

/// In milliseconds, over one connection.
fn median_call(client: &Client, url: &str) -> Result<f64> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let mut times = Vec::new();
            for _ in 0..CALLS {
                let request = client.post(url).header("authorization", SIGNATURE);
                let request = request.header("content-type", "application/x-www-form-urlencoded");
                let started = Instant::now();
                let answer = request
                    .body("Action=GetUser&Version=2010-05-08&UserName=app")
                    .send()
                    .await?
                    .text()
                    .await?;
                times.push(started.elapsed().as_secs_f64() * 1e3);
                ensure!(answer == ANSWER, "unexpected answer: {answer}");
            }
            Ok(middle(times.into_iter()))
        })
}
