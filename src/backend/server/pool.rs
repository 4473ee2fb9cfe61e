//! Keeps servers running between cases.
//!
//! A `Kind` holds the servers of one target. A *lease* is one case's exclusive hold on a server, and a *turn* is a
//! permit under the limit on servers. A `Description` is what is known of the server's API.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use super::process::{Server, programs_of};
use crate::api::rest::Description;
use crate::support::Reaper;
use crate::target::Target;
use crate::toolchain::Toolchain;

pub struct ServerPool {
    toolchain: Arc<Toolchain>,
    reaper: Arc<Reaper>,
    most: usize,
    kinds: Mutex<HashMap<String, Arc<Kind>>>,
}

/// The servers of one target.
struct Kind {
    /// One permit for each server that may run at once.
    turns: Arc<Semaphore>,
    idle: Mutex<Vec<Arc<Server>>>,
    /// What the first server said of its API, or why it did not start. No other is started until this is known.
    description: OnceCell<Result<Arc<Description>, String>>,
}

impl Kind {
    /// Takes an idle server that is still running, and discards the dead servers that it meets on the way.
    fn take_idle(&self) -> Option<Arc<Server>> {
        loop {
            let server = self.idle.lock().pop()?;
            if server.death().is_none() {
                return Some(server);
            }
        }
    }
}

/// A server that one case has to itself. It is stopped afterwards, unless the case has left it as it was.
pub struct ServerLease {
    pub(super) target: Arc<Target>,
    pub(super) server: Arc<Server>,
    pub(super) description: Arc<Description>,
    pub(super) is_clean: AtomicBool,
    kind: Arc<Kind>,
    _turn: OwnedSemaphorePermit,
}

impl ServerPool {
    /// At most `most` servers of each target run at once.
    pub fn new(toolchain: Arc<Toolchain>, reaper: Arc<Reaper>, most: usize) -> Self {
        Self {
            toolchain,
            reaper,
            most,
            kinds: Mutex::default(),
        }
    }

    /// Waits for a server of each target. Every case takes targets in order of name, which prevents deadlock.
    pub async fn lease(&self, targets: &[Arc<Target>]) -> Result<Vec<ServerLease>> {
        let mut leases = Vec::new();
        for target in targets.iter().sorted_by_key(|target| &target.name) {
            let failed = |error| anyhow!("the {} server did not start: {error:#}", target.name);
            leases.push(self.lease_one(target).await.map_err(failed)?);
        }
        Ok(leases)
    }

    /// Waits until the target is below its limit of servers, and then takes an idle server or starts a new one.
    async fn lease_one(&self, target: &Arc<Target>) -> Result<ServerLease> {
        let kind = self.kind_of(target);
        let turn = kind.turns.clone().acquire_owned().await?;
        let programs = programs_of(target, &self.toolchain).await?;
        let start_first = || async {
            let started = self.start_first(&kind, target, &programs).await;
            started.map_err(|error| format!("{error:#}"))
        };
        let description = kind.description.get_or_init(start_first).await;
        let description = description.clone().map_err(anyhow::Error::msg)?;
        let server = match kind.take_idle() {
            Some(server) => server,
            None => Server::start(target, &programs, &self.reaper).await?.into(),
        };
        // Until the case has made a call, there is nothing to clean.
        Ok(ServerLease {
            target: target.clone(),
            server,
            description,
            is_clean: true.into(),
            kind,
            _turn: turn,
        })
    }

    /// The pool's entry for a target, which is created on first use.
    fn kind_of(&self, target: &Target) -> Arc<Kind> {
        let key = format!("{} {:?}", target.name, target.written);
        let mut kinds = self.kinds.lock();
        let kind = kinds.entry(key).or_insert_with(|| {
            Arc::new(Kind {
                turns: Semaphore::new(self.most).into(),
                idle: Mutex::default(),
                description: OnceCell::new(),
            })
        });
        kind.clone()
    }

    /// Starts a target's first server, leaves it idle, and returns what it says of its API.
    async fn start_first(
        &self,
        kind: &Kind,
        target: &Arc<Target>,
        programs: &[PathBuf],
    ) -> Result<Arc<Description>> {
        let server = Server::start(target, programs, &self.reaper).await?;
        let description = server.description(programs).await?;
        kind.idle.lock().push(server.into());
        Ok(Arc::new(description))
    }
}

impl Drop for ServerLease {
    /// Returns the server to the idle list if it is clean. Otherwise the server stops with the lease.
    fn drop(&mut self) {
        if self.is_clean.load(Ordering::Relaxed) {
            self.kind.idle.lock().push(self.server.clone());
        }
    }
}
