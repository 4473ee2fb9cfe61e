//! Starts a target's server, and knows whether it still runs.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::Method;
use indexmap::IndexSet;
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use super::cluster::{Cluster, write_signer};
use super::link::Link;
use crate::api::rest::Description;
use crate::support::{Reaper, Role, Session, clean_command, keep_offline, shortened};
use crate::target::file::MOST_NAMED_PORTS;
use crate::target::{OpenApi, Process, Target};
use crate::toolchain::{Tool, ToolError, Toolchain};

const TIME_TO_START: Duration = Duration::from_secs(120);
const BETWEEN_CHECKS: Duration = Duration::from_millis(25);
const LOG_LINES: usize = 6;
const LONGEST_LINE: usize = 300;
/// The ports that servers are given. They lie below those that the system gives to outgoing connections.
const PORTS: std::ops::Range<u16> = 20_000..32_000;
/// Each port is followed by a spare one, which some servers take unasked.
const PORTS_OF_A_SERVER: u16 = 2 * (MOST_NAMED_PORTS as u16 + 2);

pub struct Server {
    pub link: Link,
    /// The stand-ins for nodes and the like, if the target is a Kubernetes cluster.
    pub cluster: Option<Cluster>,
    target: Arc<Target>,
    processes: Mutex<Vec<Session>>,
    ports: NamedPorts,
    folder: TempDir,
    _claim: TcpListener,
}

/// The programs that make up a target's server. Those of packages are installed if need be.
pub async fn programs_of(
    target: &Target,
    toolchain: &Toolchain,
) -> Result<Vec<PathBuf>, ToolError> {
    let each = target.start.iter().map(async |process| {
        let Some((package, source)) = process.package.clone() else {
            return Ok(process.program.clone().into());
        };
        let tool = Tool::Server {
            package,
            program: process.program.clone(),
        };
        Ok(toolchain.get(&tool, &source).await?.path)
    });
    futures::future::try_join_all(each.collect_vec()).await
}

impl Server {
    /// Starts the server's processes, and waits until it is ready.
    pub async fn start(
        target: &Arc<Target>,
        programs: &[PathBuf],
        reaper: &Arc<Reaper>,
    ) -> Result<Self> {
        let mut server = Self::prepare(target, reaper)?;
        let starting = server.start_processes(programs, reaper);
        let Ok(ready) = tokio::time::timeout(TIME_TO_START, starting).await else {
            let last_started = server.processes.lock().len().saturating_sub(1);
            let log = server.log_tail(last_started);
            bail!("it was not ready within {TIME_TO_START:?}{log}");
        };
        ready?;
        if target.is_cluster {
            server.cluster = Some(Cluster::start(server.link.clone()).await?);
        }
        Ok(server)
    }

    /// Reserves ports, and writes the target's files to a new folder.
    fn prepare(target: &Arc<Target>, reaper: &Reaper) -> Result<Self> {
        let folder = TempDir::with_prefix_in("s", reaper.scratch())?;
        let (claim, first_port) = claim_ports()?;
        let ports = NamedPorts::new(first_port);
        for (name, text) in &target.files {
            fs::write(folder.path().join(name), ports.fill(target, text))?;
        }
        if target.is_cluster {
            write_signer(folder.path())?;
        }
        Ok(Self {
            link: Link::new(target, ports.fill(target, &target.url))?,
            cluster: None,
            target: target.clone(),
            processes: Mutex::default(),
            ports,
            folder,
            _claim: claim,
        })
    }

    /// Starts the processes in order, each once its `after` paths can be read, and waits until the server is ready.
    async fn start_processes(&self, programs: &[PathBuf], reaper: &Arc<Reaper>) -> Result<()> {
        for (index, (process, program)) in self.target.start.iter().zip(programs).enumerate() {
            self.wait_for(&process.after).await?;
            let command = self.command(index, process, program)?;
            let session = Session::spawn(command, Role::Emulator, reaper)
                .with_context(|| format!("cannot run `{}`", process.program))?;
            self.processes.lock().push(session);
        }
        self.wait_for(&self.target.ready).await
    }

    /// The command of one process, which writes to the log with this index.
    fn command(&self, index: usize, process: &Process, program: &Path) -> Result<Command> {
        let filled = |text: &String| self.ports.fill(&self.target, text);
        let log = File::create(self.folder.path().join(format!("{index}.log")))?;
        let mut command = clean_command(program, self.folder.path());
        command
            .args(process.arguments.iter().map(filled))
            .stdout(log.try_clone()?)
            .stderr(log);
        // The user has not read a built-in target, and a program may tell its server to call any host.
        if self.target.written.is_none() {
            let first_port = self.ports.first;
            keep_offline(&mut command, first_port..first_port + PORTS_OF_A_SERVER - 2)?;
        }
        for (name, value) in &process.environment {
            command.env(name, filled(value));
        }
        Ok(command)
    }

    /// Waits until each of the paths can be read. A server announces nothing, so it has to be asked.
    async fn wait_for(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            while !self.link.can_read(path).await {
                if let Some(reason) = self.death() {
                    bail!(reason);
                }
                tokio::time::sleep(BETWEEN_CHECKS).await;
            }
        }
        Ok(())
    }

    /// What is known of the server's API, from the OpenAPI document that the target gives or the server serves.
    pub async fn description(&self, programs: &[PathBuf]) -> Result<Description> {
        let (document, base) = match &self.target.openapi {
            None => (Value::Null, None),
            Some(OpenApi::Given { document, base }) => (document.clone(), base.as_deref()),
            Some(OpenApi::Served { at: path, base }) => {
                (self.fetch_openapi(path).await?, base.as_deref())
            }
        };
        // A process that waits for the server is its client, and describes no message that the server does not.
        let mut serving = Vec::new();
        for (process, program) in self.target.start.iter().zip(programs) {
            if process.after.is_empty() {
                serving.push(program.clone());
            }
        }
        Ok(Description::new(&self.target, &document, base, serving))
    }

    async fn fetch_openapi(&self, path: &str) -> Result<Value> {
        let response = self.link.ask(Method::GET, path).await?;
        let document: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        if !document["paths"].is_object() {
            let status = response.status();
            bail!("{path} gave {status} and no OpenAPI description in JSON");
        }
        Ok(document)
    }

    /// Describes the first of the server's processes that has exited, with the end of its log. `None` if all are
    /// running.
    pub fn death(&self) -> Option<String> {
        let mut processes = self.processes.lock();
        for (index, session) in processes.iter_mut().enumerate() {
            if let Ok(Some(status)) = session.child.try_wait() {
                let program = &self.target.start[index].program;
                let log = self.log_tail(index);
                return Some(format!("`{program}` ended with {status}{log}"));
            }
        }
        None
    }

    /// The last lines of one process's log, with the token hidden, as the end of a sentence.
    fn log_tail(&self, process: usize) -> String {
        let log = fs::read(self.folder.path().join(format!("{process}.log"))).unwrap_or_default();
        let token = self.target.fill_text("{{ token }}", &|_| None);
        let log = String::from_utf8_lossy(&log).replace(&token, "<token>");
        let lines = log
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .tail(LOG_LINES);
        let tail = lines.map(|line| shortened(line, LONGEST_LINE)).join(" | ");
        if tail.is_empty() {
            return ", and its log is empty".into();
        }
        format!("; its log ends: {tail}")
    }
}

/// Gives each port that a target names a number, in the order in which they are asked for. `port` has the first.
struct NamedPorts {
    first: u16,
    names: Mutex<IndexSet<String>>,
}

impl NamedPorts {
    fn new(first: u16) -> Self {
        let names = Mutex::new(IndexSet::from(["port".to_owned()]));
        Self { first, names }
    }

    /// Fills in the placeholders of one of a target's texts.
    fn fill(&self, target: &Target, text: &str) -> String {
        target.fill_text(text, &|name| Some(self.number_of(name).into()))
    }

    fn number_of(&self, name: &str) -> usize {
        let (index, _) = self.names.lock().insert_full(name.into());
        usize::from(self.first) + 2 * index
    }
}

/// Reserves a free block of ports. Returns a listener on the lowest port, which marks the block as taken for other
/// runs, and the first port that the server may use.
fn claim_ports() -> Result<(TcpListener, u16)> {
    let mut blocks = PORTS.step_by(PORTS_OF_A_SERVER.into()).collect_vec();
    let start = rand::random_range(0..blocks.len());
    blocks.rotate_left(start);
    for lowest in blocks {
        let Some(claim) = listen(lowest) else {
            continue;
        };
        let mut rest = lowest + 1..lowest + PORTS_OF_A_SERVER;
        if rest.all(|port| listen(port).is_some()) {
            return Ok((claim, lowest + 2));
        }
    }
    bail!("no port is free on loopback")
}

fn listen(port: u16) -> Option<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()
}
