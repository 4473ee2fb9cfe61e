//! The gRPC connection to a provider process, which the shim and the adapter both use.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::grpc;

/// This cookie tells a provider that an engine started it. The value is public, and the same for all.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// A provider gets as long to start as the engines would give it.
const LONGEST_START: Duration = Duration::from_secs(60);
const LONGEST_EXIT: Duration = Duration::from_secs(5);
const LONGEST_PANIC: usize = 64 << 10;
/// After `SIGQUIT` a provider prints every goroutine, and the one that matters may come last.
const LONGEST_DUMP: usize = 4 << 20;
const DUMP_START: &str = "SIGQUIT: ";

/// The logging variables that are set to `off`. Otherwise a provider formats a trace log that nobody reads.
const LOGS: [&str; 8] = [
    "TF_LOG",
    "TF_LOG_PROVIDER",
    "TF_LOG_PROVIDER_AWS",
    "TF_LOG_SDK",
    "TF_LOG_SDK_PROTO",
    "TF_LOG_SDK_MUX",
    "TF_LOG_SDK_FRAMEWORK",
    "TF_LOG_SDK_HELPER_SCHEMA",
];

pub struct Client {
    pub protocol: u8,
    sender: http2::SendRequest<Full<Bytes>>,
    /// The process's panic, or an empty text. It is set when the process exits and its standard error closes.
    crash_output: watch::Receiver<Option<String>>,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

impl Client {
    /// Makes the command start its provider as an engine would.
    pub fn prepare(command: &mut Command) {
        command
            .envs(LOGS.map(|name| (name, "off")))
            // Go collects garbage less often, for a fifth more memory. Fewer threads would hide the provider's races.
            .env("GOGC", "200")
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
    }

    /// Connects to a provider that has just been started. This takes over its two outputs, which must be pipes.
    pub async fn connect(child: &mut Child) -> Result<Self> {
        // Standard error closes when the process exits, and the panic read from it is then published here.
        let (died, crash_output) = watch::channel(None);
        let stderr = child.stderr.take().context("no standard error")?;
        let mut tasks = vec![tokio::spawn(async move {
            let panic = keep_panic(stderr).await;
            let _ = died.send(Some(panic));
        })];
        let mut stdout = BufReader::new(child.stdout.take().context("no output")?);
        let mut line = String::new();
        let handshake = tokio::time::timeout(LONGEST_START, stdout.read_line(&mut line));
        handshake.await.context("it did not start in time")??;
        let (protocol, socket) = parse_handshake(&line)?;
        let (mut sender, connection) = open(socket).await?;
        // A provider's output is sent down this gRPC stream, and the provider blocks unless the stream is read.
        let request = grpc::request("/plugin.GRPCStdio/StreamStdio")?;
        let printed = sender.send_request(request.map(Full::new));
        tasks.push(connection);
        tasks.push(tokio::spawn(async move {
            let _ = tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await;
        }));
        tasks.push(tokio::spawn(discard_response(printed)));
        let tasks = tasks.into_iter().map(AbortOnDropHandle::new).collect();
        Ok(Self {
            protocol,
            sender,
            crash_output,
            _tasks: tasks,
        })
    }

    /// Connects to a shim that serves a provider on protocol 5. This client never has a panic to report, since the
    /// harness owns the provider's process.
    pub async fn attach(socket: &Path) -> Result<Self> {
        let (sender, connection) = open(socket).await?;
        let (_, crash_output) = watch::channel(None);
        Ok(Self {
            protocol: 5,
            sender,
            crash_output,
            _tasks: vec![AbortOnDropHandle::new(connection)],
        })
    }

    /// Calls one of the provider's methods, and returns the encoded response. Returns `None` if there is no such
    /// method.
    pub async fn call(&self, method: &str, message: &[u8]) -> Result<Option<Bytes>> {
        let request = grpc::request(&format!("/tfplugin{}.Provider/{method}", self.protocol))?;
        let response = self.send(request.map(|_| grpc::frame(message))).await?;
        grpc::message(response).await
    }

    pub async fn send(&self, request: Request<Bytes>) -> hyper::Result<Response<Incoming>> {
        self.sender
            .clone()
            .send_request(request.map(Full::new))
            .await
    }

    pub fn is_alive(&self) -> bool {
        !self.sender.is_closed() && self.crash_output.borrow().is_none()
    }

    /// The panic that the process died of; empty if it is alive, or died without one.
    pub async fn panic(&self) -> String {
        if self.is_alive() {
            String::new()
        } else {
            self.crash_output().await
        }
    }

    /// Waits for a process that is exiting, and returns the panic that it printed, if any.
    pub async fn crash_output(&self) -> String {
        let mut crash_output = self.crash_output.clone();
        let _ = tokio::time::timeout(LONGEST_EXIT, crash_output.wait_for(Option::is_some)).await;
        crash_output.borrow().clone().unwrap_or_default()
    }
}

/// The protocol version and the socket in the first line that a provider prints, such as `1|5|unix|PATH|grpc`. Fails
/// unless the provider offers protocol 5 or 6, by gRPC on a Unix socket.
fn parse_handshake(line: &str) -> Result<(u8, &Path)> {
    let fields: Vec<_> = line.trim().split('|').collect();
    match fields[..] {
        ["1", "5", "unix", socket, "grpc", ..] => Ok((5, Path::new(socket))),
        ["1", "6", "unix", socket, "grpc", ..] => Ok((6, Path::new(socket))),
        _ => bail!("it does not speak plugin protocol 5 or 6"),
    }
}

/// Reads a streamed response to its end, and keeps none of it.
async fn discard_response(response: impl Future<Output = hyper::Result<Response<Incoming>>>) {
    if let Ok(mut response) = response.await {
        while let Some(Ok(_)) = response.body_mut().frame().await {}
    }
}

/// Opens an HTTP/2 connection on a Unix socket. Returns the handle that sends requests, and the task that drives the
/// connection.
async fn open(socket: &Path) -> Result<(http2::SendRequest<Full<Bytes>>, JoinHandle<()>)> {
    let stream = TokioIo::new(UnixStream::connect(socket).await?);
    let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
    let driver = tokio::spawn(async {
        let _ = connection.await;
    });
    Ok((sender, driver))
}

/// Reads a log to its end, and keeps what follows the start of a Go panic, or of the stacks that `SIGQUIT` asks for.
async fn keep_panic(log: impl AsyncRead + Unpin) -> String {
    let mut lines = BufReader::new(log).split(b'\n');
    let mut kept = String::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let starts = ["panic: ", "fatal error: ", DUMP_START]
            .iter()
            .any(|start| line.starts_with(start.as_bytes()));
        let longest = if kept.starts_with(DUMP_START) {
            LONGEST_DUMP
        } else {
            LONGEST_PANIC
        };
        if (starts || !kept.is_empty()) && kept.len() < longest {
            kept += &String::from_utf8_lossy(&line);
            kept.push('\n');
        }
    }
    kept
}
