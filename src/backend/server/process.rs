//! Starts a target's server, and knows whether it still runs.

use std::cell::RefCell;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http::Method;
use indexmap::IndexSet;
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;

use super::link::Link;
use crate::api::rest::Description;
use crate::model::Source;
use crate::support::{Reaper, Role, Session, clean_command, shortened};
use crate::target::OpenApi;
use crate::target::Target;
use crate::target::file::MOST_NAMED_PORTS;
use crate::toolchain::{Tool, ToolError, Toolchain};

const TIME_TO_START: Duration = Duration::from_secs(120);
const BETWEEN_CHECKS: Duration = Duration::from_millis(25);
const LOG_LINES: usize = 6;
const LONGEST_LINE: usize = 300;
/// Below the ports that the system gives to outgoing connections.
const PORTS: std::ops::Range<u16> = 20_000..32_000;
/// Each port is followed by a spare one, which some servers take unasked.
const PORTS_OF_A_SERVER: u16 = 2 * (MOST_NAMED_PORTS as u16 + 2);

pub struct Server {
    pub link: Link,
    target: Arc<Target>,
    processes: Mutex<Vec<Session>>,
    folder: TempDir,
    _claim: TcpListener,
}

/// The programs that make up a target's server. Those of packages are installed if need be.
pub async fn programs_of(
    target: &Target,
    toolchain: &Toolchain,
) -> Result<Vec<PathBuf>, ToolError> {
    let each = target.start.iter().map(async |process| {
        let Some((package, version)) = process.package.clone() else {
            return Ok(process.program.clone().into());
        };
        let tool = Tool::Server {
            package,
            program: process.program.clone(),
        };
        Ok(toolchain.get(&tool, &Source::Version(version)).await?.path)
    });
    futures::future::try_join_all(each.collect_vec()).await
}

impl Server {
    pub async fn start(
        target: &Arc<Target>,
        programs: &[PathBuf],
        reaper: &Arc<Reaper>,
    ) -> Result<Self> {
        let server = Self::spawn(target, programs, reaper)?;
        match tokio::time::timeout(TIME_TO_START, server.readiness()).await {
            Ok(ready) => ready.map(|()| server),
            Err(_) => {
                bail!(
                    "it was not ready within {TIME_TO_START:?}{}",
                    server.log_tail(programs.len() - 1)
                )
            }
        }
    }

    fn spawn(target: &Arc<Target>, programs: &[PathBuf], reaper: &Arc<Reaper>) -> Result<Self> {
        let (folder, (claim, first_port)) = (
            TempDir::with_prefix_in("s", reaper.scratch())?,
            claim_ports()?,
        );
        let named = RefCell::new(IndexSet::from(["port".to_owned()]));
        let port = |name: &str| {
            Some(
                (usize::from(first_port) + 2 * named.borrow_mut().insert_full(name.into()).0)
                    .into(),
            )
        };
        let filled = |text: &String| target.fill_text(text, &port);
        for (name, text) in &target.files {
            fs::write(folder.path().join(name), filled(text))?;
        }
        let mut processes = Vec::new();
        for (index, (process, program)) in target.start.iter().zip(programs).enumerate() {
            let log = File::create(folder.path().join(format!("{index}.log")))?;
            let mut command = clean_command(program, folder.path());
            command
                .args(process.arguments.iter().map(filled))
                .stdout(log.try_clone()?)
                .stderr(log);
            command.envs(
                process
                    .environment
                    .iter()
                    .map(|(name, value)| (name, filled(value))),
            );
            let session = Session::spawn(command, Role::Emulator, reaper);
            processes.push(session.with_context(|| format!("cannot run `{}`", process.program))?);
        }
        let link = Link::new(target, filled(&target.url))?;
        Ok(Self {
            link,
            target: target.clone(),
            processes: processes.into(),
            folder,
            _claim: claim,
        })
    }

    /// A server announces nothing, so it has to be asked.
    async fn readiness(&self) -> Result<()> {
        for path in &self.target.ready {
            while !self
                .link
                .ask(Method::GET, path)
                .await
                .is_ok_and(|it| it.status().is_success())
            {
                self.death().map_or(Ok(()), |reason| Err(anyhow!(reason)))?;
                tokio::time::sleep(BETWEEN_CHECKS).await;
            }
        }
        Ok(())
    }

    pub async fn description(&self, programs: Vec<PathBuf>) -> Result<Description> {
        let (document, base) = match &self.target.openapi {
            None => (Value::Null, &None),
            Some(OpenApi::Given { document, base }) => (document.clone(), base),
            Some(OpenApi::Served { at, base }) => {
                let response = self.link.ask(Method::GET, at).await?;
                let document = serde_json::from_slice(response.body())
                    .ok()
                    .filter(|it: &Value| it["paths"].is_object());
                let missing = || {
                    format!(
                        "{at} gave {} and no OpenAPI description in JSON",
                        response.status()
                    )
                };
                (document.with_context(missing)?, base)
            }
        };
        Ok(Description::new(
            &self.target,
            &document,
            base.as_deref(),
            programs,
        ))
    }

    /// Says which process has ended, if one has.
    pub fn death(&self) -> Option<String> {
        let mut processes = self.processes.lock();
        let ended = |(index, session): (usize, &mut Session)| {
            Some((index, session.child.try_wait().ok()??))
        };
        let (index, status) = processes.iter_mut().enumerate().find_map(ended)?;
        Some(format!(
            "`{}` ended with {status}{}",
            self.target.start[index].program,
            self.log_tail(index)
        ))
    }

    fn log_tail(&self, process: usize) -> String {
        let log = fs::read(self.folder.path().join(format!("{process}.log"))).unwrap_or_default();
        let token = self.target.fill_text("{{ token }}", &|_| None);
        let log = String::from_utf8_lossy(&log).replace(&token, "<token>");
        let lines = log
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .tail(LOG_LINES);
        match lines.map(|line| shortened(line, LONGEST_LINE)).join(" | ") {
            tail if tail.is_empty() => ", and its log is empty".into(),
            tail => format!("; its log ends: {tail}"),
        }
    }
}

/// Finds a free block of ports. Listening on its lowest keeps other runs away from the rest.
fn claim_ports() -> Result<(TcpListener, u16)> {
    let listen = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
    let blocks = PORTS.step_by(PORTS_OF_A_SERVER.into()).collect_vec();
    let mut shuffled = blocks
        .iter()
        .cycle()
        .skip(rand::random_range(0..blocks.len()))
        .take(blocks.len());
    let claim = shuffled.find_map(|&lowest| {
        let claim = listen(lowest)?;
        (lowest + 1..lowest + PORTS_OF_A_SERVER)
            .all(|port| listen(port).is_some())
            .then_some((claim, lowest + 2))
    });
    claim.context("no port is free on loopback")
}
