//! Starts a target's server, and knows whether it still runs.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indexmap::IndexSet;
use itertools::Itertools;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::Command;

use super::cluster::{Cluster, write_signer};
use super::link::Link;
use crate::api::rest::Description;
use crate::support::{
    Confinement, Reaper, Role, Session, clean_command, hide_root, keep_offline, shortened,
};
use crate::target::{MOST_NAMED_PORTS, Process, ServerSpec};
use crate::toolchain::{Tool, ToolError, Toolchain};

const TIME_TO_START: Duration = Duration::from_secs(120);
const TIME_TO_STOP: Duration = Duration::from_secs(5);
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
    spec: Arc<ServerSpec>,
    processes: Mutex<Vec<Session>>,
    ports: NamedPorts,
    folder: TempDir,
    _claim: TcpListener,
}

/// The programs that make up a target's server. Those of packages are installed if need be.
pub async fn programs_of(
    spec: &ServerSpec,
    toolchain: &Toolchain,
) -> Result<Vec<PathBuf>, ToolError> {
    let each = spec.start.iter().map(async |process| {
        let Some((package, source)) = process.package.clone() else {
            return Ok(process.program.clone().into());
        };
        if process.has_dependencies {
            let folder = toolchain.environment(&package, &source).await?;
            return Ok(folder.join("bin").join(&process.program));
        }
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
        spec: &Arc<ServerSpec>,
        programs: &[PathBuf],
        reaper: &Arc<Reaper>,
    ) -> Result<Self> {
        let mut server = Self::prepare(spec, reaper)?;
        let starting = server.start_processes(programs, reaper);
        let Ok(ready) = tokio::time::timeout(TIME_TO_START, starting).await else {
            let last_started = server.processes.lock().len().saturating_sub(1);
            let log = server.log_tail(last_started);
            bail!("it was not ready within {TIME_TO_START:?}{log}");
        };
        ready?;
        if spec.is_cluster {
            server.cluster = Some(Cluster::start(server.link.clone()).await?);
        }
        Ok(server)
    }

    /// Reserves ports, and writes the target's files to a new folder.
    fn prepare(spec: &Arc<ServerSpec>, reaper: &Reaper) -> Result<Self> {
        let folder = TempDir::with_prefix_in("s", reaper.scratch())?;
        let (claim, first_port) = claim_ports()?;
        let ports = NamedPorts::new(first_port);
        for (name, text) in &spec.files {
            fs::write(folder.path().join(name), ports.fill(spec, text))?;
        }
        if spec.is_cluster {
            write_signer(folder.path())?;
        }
        Ok(Self {
            link: Link::new(spec, &spec.address.at_port(first_port))?,
            cluster: None,
            spec: spec.clone(),
            processes: Mutex::default(),
            ports,
            folder,
            _claim: claim,
        })
    }

    /// Starts the processes in order, each once its `after` paths can be read, and waits until the server is ready.
    async fn start_processes(&self, programs: &[PathBuf], reaper: &Arc<Reaper>) -> Result<()> {
        for (index, (process, program)) in self.spec.start.iter().zip(programs).enumerate() {
            self.wait_for(&process.after).await?;
            let command = self.command(index, process, program)?;
            let session = Session::spawn(command, Role::Emulator, reaper)
                .with_context(|| format!("cannot run `{}`", process.program))?;
            self.processes.lock().push(session);
            self.wait_until(|| async { self.has_started(index, process) })
                .await?;
        }
        if !self.spec.is_proxied() {
            let address = (self.spec.address.bare_host(), self.port());
            self.wait_until(|| async { TcpStream::connect(address).await.is_ok() })
                .await?;
        }
        self.wait_for(&self.spec.ready).await
    }

    /// Whether a process has got as far as its entry says that it must before the next one starts.
    fn has_started(&self, index: usize, process: &Process) -> bool {
        if process.runs_once {
            let status = self.processes.lock()[index].child.try_wait();
            return status.is_ok_and(|status| status.is_some_and(|status| status.success()));
        }
        let text = process.logs.as_ref();
        text.is_none_or(|text| self.log(index).contains(text))
    }

    pub fn port(&self) -> u16 {
        self.ports.first
    }

    /// Asks the processes to end, and gives them a moment to. A database that is killed leaves its shared memory behind.
    pub async fn stop(&self) {
        let sessions = std::mem::take(&mut *self.processes.lock());
        for mut session in sessions.into_iter().rev() {
            if let Ok(None) = session.child.try_wait() {
                session.id().signal_leader(Signal::SIGINT);
                let _ = tokio::time::timeout(TIME_TO_STOP, session.child.wait()).await;
            }
        }
    }

    /// The command of one process, which writes to the log with this index.
    fn command(&self, index: usize, process: &Process, program: &Path) -> Result<Command> {
        let filled = |text: &String| self.ports.fill(&self.spec, text);
        let log = File::create(self.folder.path().join(format!("{index}.log")))?;
        let mut command = clean_command(program, self.folder.path());
        command
            .args(process.arguments.iter().map(filled))
            .stdout(log.try_clone()?)
            .stderr(log);
        if process.is_unprivileged {
            hide_root(&mut command);
        }
        // The user has not read a built-in target, and a program may tell its server to call any host, to write any file
        // or to run any command.
        if self.spec.written.is_none() {
            let first_port = self.ports.first;
            keep_offline(
                &mut command,
                first_port..=first_port + PORTS_OF_A_SERVER - 3,
            )?;
            self.confinement(process, program).impose_on(&mut command)?;
        }
        for (name, value) in &process.environment {
            command.env(name, filled(value));
        }
        Ok(command)
    }

    /// Lets a process run its own program, and write only to the server's folder.
    fn confinement(&self, process: &Process, program: &Path) -> Confinement {
        let mut confinement = Confinement::system();
        confinement.allow_program(program);
        confinement.allow_writing(self.folder.path());
        if process.has_dependencies
            && let Some(environment) = program.ancestors().nth(2)
        {
            confinement.allow_running(environment);
            confinement.allow_system_commands();
        }
        confinement
    }

    /// Waits until each of the paths can be read.
    async fn wait_for(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            self.wait_until(|| self.link.can_read(path)).await?;
        }
        Ok(())
    }

    /// Waits until something holds, and fails if a process dies first. A server announces nothing, so it has to be asked.
    async fn wait_until<Check>(&self, holds: impl Fn() -> Check) -> Result<()>
    where
        Check: Future<Output = bool>,
    {
        while !holds().await {
            if let Some(reason) = self.death() {
                bail!(reason);
            }
            tokio::time::sleep(BETWEEN_CHECKS).await;
        }
        Ok(())
    }

    /// What is known of the server's API, from the OpenAPI document that the target gives or the server serves.
    pub async fn description(&self, programs: &[PathBuf]) -> Result<Description> {
        let (document, base) = self.link.openapi(&self.spec).await?;
        // A process that waits for the server is its client, and describes no message that the server does not.
        let mut serving = Vec::new();
        for (process, program) in self.spec.start.iter().zip(programs) {
            if process.after.is_empty() {
                serving.push(program.clone());
            }
        }
        Ok(Description::new(&self.spec, &document, base, serving))
    }

    /// Describes the first of the server's processes that has exited, with the end of its log. `None` if all are
    /// running.
    pub fn death(&self) -> Option<String> {
        let mut processes = self.processes.lock();
        for (index, session) in processes.iter_mut().enumerate() {
            let Process {
                program, runs_once, ..
            } = &self.spec.start[index];
            if let Ok(Some(status)) = session.child.try_wait()
                && !(*runs_once && status.success())
            {
                let log = self.log_tail(index);
                return Some(format!("`{program}` ended with {status}{log}"));
            }
        }
        None
    }

    fn log(&self, process: usize) -> String {
        let log = fs::read(self.folder.path().join(format!("{process}.log")));
        String::from_utf8_lossy(&log.unwrap_or_default()).into_owned()
    }

    /// The last lines of one process's log, with the token hidden, as the end of a sentence.
    fn log_tail(&self, process: usize) -> String {
        let token = self.spec.fill_text("{{ token }}", &|_| None);
        let log = self.log(process).replace(&token, "<token>");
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
    fn fill(&self, spec: &ServerSpec, text: &str) -> String {
        spec.fill_text(text, &|name| Some(self.number_of(name).into()))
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
