//! The run's warm providers. A process serves one command at a time, and only ever one configuration.
//!
//! A *configuration* is the encoded `provider` block that the engine sends. A `Launch` is the build, region,
//! environment and folder that a process starts with. A `Lease` is the exclusive use of one process, and a `Need` says
//! which earlier configuration that process may have had.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::schema::Schemas;
use super::warm::{Launch, WarmProvider};
use crate::proxy::Proxy;
use crate::support::{Confinement, Reaper, is_script};
use crate::toolchain::Binary;

/// A process is replaced after this many commands, in case it leaks.
const MOST_COMMANDS: u32 = 300;
const LONGEST_IDLE: Duration = Duration::from_secs(20);

type SchemaCell = Arc<OnceCell<Result<Arc<Schemas>, String>>>;

pub struct Pool {
    folder: PathBuf,
    proxy: Arc<Proxy>,
    reaper: Arc<Reaper>,
    /// What every process may do beyond its own home. `None` if the user trusts the programs.
    confinement: Option<Confinement>,
    /// Each build's schemas, by the binary's hash, so that a rebuilt provider is asked again.
    schemas: Mutex<HashMap<String, SchemaCell>>,
    /// The processes that no command is using, each with the time since when. The least recently used is first.
    idle: Mutex<Vec<(Instant, Lease)>>,
    /// Each process holds a clone, so the count of clones is the count of processes.
    process_count: Arc<()>,
    capacity: AtomicUsize,
    /// Each process of one of the user's own builds waits for a debugger.
    is_for_debugger: bool,
}

/// A process of the pool, which one command at a time may use.
pub(super) struct Lease {
    pub process: Arc<WarmProvider>,
    launch: Launch,
    _counted: Arc<()>,
}

impl Lease {
    /// Whether the process is alive, and the folder that it runs in is still there.
    fn is_usable(&self) -> bool {
        let folder = self.launch.folder.as_ref();
        self.process.client.is_alive() && folder.is_none_or(|folder| folder.exists())
    }

    /// Whether the process can serve a command that would launch it this way and has this need.
    fn fits(&self, launch: &Launch, need: Need<'_>) -> bool {
        self.launch == *launch && self.process.client.is_alive() && need.accepts(&self.process)
    }
}

/// What a command requires of a provider process.
#[derive(Clone, Copy)]
pub(super) enum Need<'a> {
    /// Any process, but preferably one that has had this configuration.
    Likely(Option<&'a Bytes>),
    /// A process that was already configured with exactly this configuration, or was never configured.
    Exactly(&'a Bytes),
    /// A process that has had no configuration.
    Unconfigured,
}

impl Need<'_> {
    /// Whether a process meets this need. A process that was never configured meets every need.
    pub fn accepts(self, process: &WarmProvider) -> bool {
        let Some(config) = process.config() else {
            return true;
        };
        match self {
            Self::Likely(_) => true,
            Self::Exactly(wanted) => *wanted == config,
            Self::Unconfigured => false,
        }
    }

    /// Whether the process has already had the very configuration that is wanted.
    fn prefers(self, process: &WarmProvider) -> bool {
        match self {
            Self::Likely(Some(wanted)) | Self::Exactly(wanted) => {
                process.config().as_ref() == Some(wanted)
            }
            Self::Likely(None) | Self::Unconfigured => false,
        }
    }
}

impl Pool {
    /// Makes an empty pool, which caches schemas in `folder`.
    pub fn new(
        folder: PathBuf,
        proxy: Arc<Proxy>,
        reaper: Arc<Reaper>,
        confinement: Option<Confinement>,
    ) -> Self {
        Self {
            folder,
            proxy,
            reaper,
            confinement,
            schemas: Mutex::default(),
            idle: Mutex::default(),
            process_count: Arc::default(),
            capacity: AtomicUsize::new(usize::MAX),
            is_for_debugger: false,
        }
    }

    /// Makes another empty pool, in which each process of one of the user's own builds waits for a debugger.
    pub fn for_debugger(&self) -> Self {
        Self {
            is_for_debugger: true,
            ..Self::new(
                self.folder.clone(),
                self.proxy.clone(),
                self.reaper.clone(),
                self.confinement.clone(),
            )
        }
    }

    fn is_debugged(&self, launch: &Launch) -> bool {
        // Only a build that is given by its path has no version.
        self.is_for_debugger && launch.binary.version.is_none()
    }

    /// If the launch is to be debugged, makes sure that the pool has a process for it. The wait for the debugger then
    /// comes before the engine starts, and so a command that needs no provider cannot end that wait.
    pub(super) async fn await_debugger(&self, launch: &Launch) -> Result<()> {
        if self.is_debugged(launch) {
            self.give_back(self.lease(launch, Need::Likely(None)).await?);
        }
        Ok(())
    }

    /// Sets the most processes that the pool may have, and stops idle ones that are stale or over that number. A busy
    /// process is never stopped.
    pub fn limit(&self, capacity: usize) {
        self.capacity.store(capacity, Ordering::Relaxed);
        self.shed(capacity);
    }

    /// Stops the idle processes that are too old or unusable, and then the oldest, until `capacity` are left in all.
    fn shed(&self, capacity: usize) {
        let mut idle = self.idle.lock();
        idle.retain(|(since, lease)| {
            let is_wanted = since.elapsed() < LONGEST_IDLE || self.is_debugged(&lease.launch);
            is_wanted && lease.is_usable()
        });
        // One of the clones is the pool's own.
        let running = Arc::strong_count(&self.process_count) - 1;
        let surplus = running.saturating_sub(capacity).min(idle.len());
        for (_, lease) in idle.drain(..surplus) {
            tracing::debug!(session = ?lease.process.id(), capacity, "stopping a provider: the pool is full");
        }
    }

    /// A build's schemas, which are loaded once in a run. An error means that this build cannot be served warm.
    pub async fn schemas(&self, launch: &Launch) -> Result<Arc<Schemas>> {
        let hash = launch.binary.sha256.clone();
        let cell = self.schemas.lock().entry(hash).or_default().clone();
        let load = || async {
            match self.load_schemas(launch).await {
                Ok(schemas) => Ok(Arc::new(schemas)),
                Err(error) => Err(format!("{error:#}")),
            }
        };
        let loaded = cell.get_or_init(load).await;
        loaded.clone().map_err(|reason| anyhow!(reason))
    }

    /// Reads a build's schemas from the cache on disk, or else starts a process and asks it.
    async fn load_schemas(&self, launch: &Launch) -> Result<Schemas> {
        let file = schema_file(&self.folder, &launch.binary);
        if let Some(Ok(schemas)) = file.as_deref().map(Schemas::load) {
            return Ok(schemas);
        }
        let lease = self.start(launch).await?;
        let schemas = Schemas::fetch(&lease.process.client, file.as_deref()).await?;
        self.give_back(lease);
        Ok(schemas)
    }

    /// A process for one command: an idle one if any fits, and otherwise a new one.
    pub(super) async fn lease(&self, launch: &Launch, need: Need<'_>) -> Result<Lease> {
        if let Some(lease) = self.take_idle(launch, need) {
            tracing::debug!(session = ?lease.process.id(), "reusing a provider process");
            return Ok(lease);
        }
        let lease = self.start(launch).await?;
        let schemas = self.schemas(launch).await?;
        // Older providers set themselves up only when they are asked for their schema.
        schemas.prime(&lease.process.client).await?;
        Ok(lease)
    }

    /// Takes the most recently used idle process that fits. One that has had the wanted configuration goes first.
    fn take_idle(&self, launch: &Launch, need: Need<'_>) -> Option<Lease> {
        let mut idle = self.idle.lock();
        let preferred = idle
            .iter()
            .rposition(|(_, lease)| lease.fits(launch, need) && need.prefers(&lease.process));
        let index = match preferred {
            Some(index) => index,
            None => idle
                .iter()
                .rposition(|(_, lease)| lease.fits(launch, need))?,
        };
        let (_, lease) = idle.remove(index);
        Some(lease)
    }

    /// Makes room for one more process, and starts it.
    async fn start(&self, launch: &Launch) -> Result<Lease> {
        self.shed(self.capacity.load(Ordering::Relaxed).saturating_sub(1));
        let counted = self.process_count.clone();
        let confinement = self.confinement.clone();
        let is_debugged = self.is_debugged(launch);
        let process =
            WarmProvider::start(launch, &self.proxy, &self.reaper, confinement, is_debugged)
                .await?;
        tracing::debug!(session = ?process.id(), binary = %launch.binary.path.display(), "started a provider");
        Ok(Lease {
            process: Arc::new(process),
            launch: launch.clone(),
            _counted: counted,
        })
    }

    /// Returns a process to the pool. It must have no call in flight. A process that has died, or has served
    /// `MOST_COMMANDS` commands, is discarded instead.
    pub(super) fn give_back(&self, lease: Lease) {
        let commands = lease.process.commands.fetch_add(1, Ordering::Relaxed) + 1;
        if commands < MOST_COMMANDS && lease.process.client.is_alive() {
            self.idle.lock().push((Instant::now(), lease));
        } else {
            tracing::debug!(session = ?lease.process.id(), commands, "discarding a dead or worn provider");
        }
    }
}

/// The file in `folder` that caches a build's schemas. `None` for a wrapper script, whose schemas cannot be cached.
pub fn schema_file(folder: &Path, binary: &Binary) -> Option<PathBuf> {
    // A wrapper script stays the same when the provider behind it is rebuilt, so its hash proves nothing.
    if is_script(&binary.path) {
        return None;
    }
    Some(folder.join(&binary.sha256))
}
