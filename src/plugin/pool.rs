//! The run's warm providers. A process serves one command at a time, and only ever one configuration.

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
    /// Keyed by the binary's hash, so that a rebuilt provider is asked again.
    schemas: Mutex<HashMap<String, SchemaCell>>,
    /// The least recently used first.
    idle: Mutex<Vec<(Instant, Lease)>>,
    /// Each process holds a clone, so the count of clones is the count of processes.
    process_count: Arc<()>,
    capacity: AtomicUsize,
}

pub(super) struct Lease {
    pub process: Arc<WarmProvider>,
    launch: Launch,
    _counted: Arc<()>,
}

/// What a command requires of a provider process.
#[derive(Clone, Copy)]
pub(super) enum Need<'a> {
    /// Any process, but preferably one that has had this configuration.
    Likely(Option<&'a Bytes>),
    /// One that has had this configuration, or none.
    Exactly(&'a Bytes),
    Unconfigured,
}

impl Need<'_> {
    pub fn accepts(self, process: &WarmProvider) -> bool {
        match (self, process.config()) {
            (Self::Likely(_), _) | (_, None) => true,
            (Self::Exactly(wanted), Some(config)) => *wanted == config,
            (Self::Unconfigured, Some(_)) => false,
        }
    }

    fn prefers(self, process: &WarmProvider) -> bool {
        matches!(self, Self::Likely(Some(wanted)) | Self::Exactly(wanted) if process.config().as_ref() == Some(wanted))
    }
}

impl Pool {
    /// Schemas are kept in `folder`.
    pub fn new(
        folder: PathBuf,
        proxy: Arc<Proxy>,
        reaper: Arc<Reaper>,
        confinement: Option<Confinement>,
    ) -> Self {
        let (schemas, idle, process_count) = Default::default();
        Self {
            folder,
            proxy,
            reaper,
            confinement,
            schemas,
            idle,
            process_count,
            capacity: AtomicUsize::new(usize::MAX),
        }
    }

    /// Stops idle processes that are unused, or beyond `capacity` in all. Busy ones are never stopped.
    pub fn limit(&self, capacity: usize) {
        self.capacity.store(capacity, Ordering::Relaxed);
        self.shed(capacity);
    }

    fn shed(&self, capacity: usize) {
        let mut idle = self.idle.lock();
        let has_use = |lease: &Lease| {
            lease.process.client.is_alive()
                && lease
                    .launch
                    .folder
                    .as_ref()
                    .is_none_or(|folder| folder.exists())
        };
        idle.retain(|(since, lease)| since.elapsed() < LONGEST_IDLE && has_use(lease));
        let surplus = (Arc::strong_count(&self.process_count) - 1)
            .saturating_sub(capacity)
            .min(idle.len());
        for (_, lease) in idle.drain(..surplus) {
            tracing::debug!(session = ?lease.process.id(), capacity, "stopping a provider: the pool is full");
        }
    }

    /// An error means that this build cannot be served warm.
    pub(super) async fn schemas(&self, launch: &Launch) -> Result<Arc<Schemas>> {
        let cell = self
            .schemas
            .lock()
            .entry(launch.binary.sha256.clone())
            .or_default()
            .clone();
        let fetch = async {
            let file = schema_file(&self.folder, &launch.binary);
            if let Some(Ok(schemas)) = file.as_deref().map(Schemas::load) {
                return Ok(schemas);
            }
            let lease = self.start(launch).await?;
            let schemas = Schemas::fetch(&lease.process.client, file.as_deref()).await?;
            self.give_back(lease);
            anyhow::Ok(schemas)
        };
        let found = cell.get_or_init(|| async {
            fetch
                .await
                .map(Arc::new)
                .map_err(|error| format!("{error:#}"))
        });
        found.await.clone().map_err(|reason| anyhow!(reason))
    }

    /// A process for one command.
    pub(super) async fn lease(&self, launch: &Launch, need: Need<'_>) -> Result<Lease> {
        let found = {
            let mut idle = self.idle.lock();
            let fits = |lease: &Lease| {
                lease.launch == *launch
                    && lease.process.client.is_alive()
                    && need.accepts(&lease.process)
            };
            let preferred = idle
                .iter()
                .rposition(|(_, lease)| fits(lease) && need.prefers(&lease.process));
            preferred
                .or_else(|| idle.iter().rposition(|(_, lease)| fits(lease)))
                .map(|at| idle.remove(at).1)
        };
        if let Some(lease) = found {
            tracing::debug!(session = ?lease.process.id(), "reusing a provider process");
            return Ok(lease);
        }
        let lease = self.start(launch).await?;
        self.schemas(launch)
            .await?
            .prime(&lease.process.client)
            .await?;
        Ok(lease)
    }

    async fn start(&self, launch: &Launch) -> Result<Lease> {
        self.shed(self.capacity.load(Ordering::Relaxed).saturating_sub(1));
        let counted = self.process_count.clone();
        let process = Arc::new(
            WarmProvider::start(launch, &self.proxy, &self.reaper, self.confinement.clone())
                .await?,
        );
        tracing::debug!(session = ?process.id(), binary = %launch.binary.path.display(), "started a provider");
        Ok(Lease {
            process,
            launch: launch.clone(),
            _counted: counted,
        })
    }

    /// Returns a process to the pool. It must have no call in flight.
    pub(super) fn give_back(&self, lease: Lease) {
        let commands = lease.process.commands.fetch_add(1, Ordering::Relaxed) + 1;
        if commands < MOST_COMMANDS && lease.process.client.is_alive() {
            self.idle.lock().push((Instant::now(), lease));
        } else {
            tracing::debug!(session = ?lease.process.id(), commands, "discarding a dead or worn provider");
        }
    }
}

/// Where a build's schemas are kept, if they can be.
pub fn schema_file(folder: &Path, binary: &Binary) -> Option<PathBuf> {
    // A wrapper script stays the same when the provider behind it is rebuilt, so its hash proves nothing.
    (!is_script(&binary.path)).then(|| folder.join(&binary.sha256))
}
