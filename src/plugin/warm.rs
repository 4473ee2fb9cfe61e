//! One provider process that the harness started, and its gRPC connection.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::net::UnixStream;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::grpc;
use crate::process::{Reaper, Role, Session, SessionId, clean_command};
use crate::proxy::{Authority, Port};
use crate::sync::Locked;
use crate::toolchain::Binary;

/// Tells a provider that an engine started it. It is public, and the same for all.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// As long as the engines wait.
const LONGEST_START: Duration = Duration::from_secs(60);
const LONGEST_DEATH: Duration = Duration::from_secs(5);
const LONGEST_LAST_WORDS: usize = 64 << 10;

/// Unless told otherwise a provider formats a trace log that nobody would read.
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

/// What a process has been through.
#[derive(Default)]
pub struct Past {
    /// A request to validate the provider's configuration, and the clean answer to it.
    pub validated: Option<(Bytes, Bytes)>,
    /// Its one configuration, and whether that made it call the cloud the first time.
    pub configured: Option<(Bytes, bool)>,
    pub commands: u32,
}

/// What a process is started with, and so cannot change.
#[derive(Clone)]
pub struct Launch {
    pub binary: Binary,
    pub region: String,
    /// Its working directory, for a program in which relative paths may matter.
    pub folder: Option<PathBuf>,
}

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        (&self.binary.sha256, &self.region, &self.folder)
            == (&other.binary.sha256, &other.region, &other.folder)
    }
}

pub struct Warm {
    pub protocol: u8,
    /// The process's proxy for life. Each command leads it to its own stage.
    pub port: Port,
    pub past: Mutex<Past>,
    sender: http2::SendRequest<Full<Bytes>>,
    /// Set when the process has closed its standard error, which it does by dying.
    last_words: watch::Receiver<Option<String>>,
    session: Session,
    _tasks: Vec<AbortOnDropHandle<()>>,
    _home: TempDir,
}

impl Warm {
    pub async fn start(launch: &Launch, authority: &Arc<Authority>, reaper: &Arc<Reaper>) -> Result<Self> {
        let home = TempDir::with_prefix_in("p", reaper.scratch())?;
        let port = Port::open(authority.clone()).await?;
        let mut command = clean_command(&launch.binary.path, home.path());
        command
            .current_dir(launch.folder.as_deref().unwrap_or(home.path()))
            .envs(port.environment(&launch.region))
            .envs(LOGS.map(|name| (name, "off")))
            // Less collecting, for a fifth more memory. Its threads are left alone: with fewer, its races would hide.
            .env("GOGC", "200")
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
        // Here `SSL_CERT_FILE` is enough, and AWS's SDK may refuse to add a bundle to a client a second time.
        if cfg!(target_os = "linux") {
            command.env_remove("AWS_CA_BUNDLE");
        }
        let mut session = Session::spawn(command, Role::Provider, reaper)?;
        let (died, last_words) = watch::channel(None);
        let stderr = session.child.stderr.take().context("no standard error")?;
        let mut tasks = vec![tokio::spawn(async move { drop(died.send(Some(keep_panic(stderr).await))) })];
        let mut stdout = BufReader::new(session.child.stdout.take().context("no output")?);
        let mut line = String::new();
        tokio::time::timeout(LONGEST_START, stdout.read_line(&mut line))
            .await
            .context("it did not start in time")??;
        let (protocol, socket) = match line.trim().split('|').collect::<Vec<_>>()[..] {
            ["1", "5", "unix", socket, "grpc", ..] => (5, socket),
            ["1", "6", "unix", socket, "grpc", ..] => (6, socket),
            _ => bail!("it does not speak plugin protocol 5 or 6"),
        };
        let (mut sender, connection) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(UnixStream::connect(socket).await?)).await?;
        // What a provider prints goes down a stream, and blocks it unless that is read.
        let printed = sender.send_request(grpc::request("/plugin.GRPCStdio/StreamStdio")?.map(Full::new));
        tasks.extend([
            tokio::spawn(async { drop(connection.await) }),
            tokio::spawn(async move { drop(tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await) }),
            tokio::spawn(async {
                if let Ok(mut printed) = printed.await {
                    while let Some(Ok(_)) = printed.body_mut().frame().await {}
                }
            }),
        ]);
        let tasks = tasks.into_iter().map(AbortOnDropHandle::new).collect();
        Ok(Self {
            protocol,
            port,
            past: Mutex::default(),
            sender,
            last_words,
            session,
            _tasks: tasks,
            _home: home,
        })
    }

    pub fn id(&self) -> SessionId {
        self.session.id()
    }

    pub async fn send(&self, request: Request<Bytes>) -> hyper::Result<Response<Incoming>> {
        self.sender.clone().send_request(request.map(Full::new)).await
    }

    pub fn config(&self) -> Option<Bytes> {
        self.past.locked().configured.as_ref().map(|(config, _)| config.clone())
    }

    pub fn is_alive(&self) -> bool {
        !self.sender.is_closed() && self.last_words.borrow().is_none()
    }

    /// The panic that the process died of; empty if it is alive, or died without one.
    pub async fn panic(&self) -> String {
        let mut last_words = self.last_words.clone();
        if !self.is_alive() {
            let _ = tokio::time::timeout(LONGEST_DEATH, last_words.wait_for(Option::is_some)).await;
        }
        last_words.borrow().clone().unwrap_or_default()
    }
}

/// Reads a log to its end, and keeps what follows the start of a Go panic.
async fn keep_panic(log: impl AsyncRead + Unpin) -> String {
    let mut lines = BufReader::new(log).split(b'\n');
    let mut kept = String::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let starts = line.starts_with(b"panic: ") || line.starts_with(b"fatal error: ");
        if (starts || !kept.is_empty()) && kept.len() < LONGEST_LAST_WORDS {
            kept += &String::from_utf8_lossy(&line);
            kept.push('\n');
        }
    }
    kept
}
