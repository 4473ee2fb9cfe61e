//! Keeps servers running between cases.

use std::collections::HashMap;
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
    turns: Arc<Semaphore>,
    idle: Mutex<Vec<Arc<Server>>>,
    /// What the first server said of its API, or why it did not start. No other is started until this is known.
    description: OnceCell<Result<Arc<Description>, String>>,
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

    /// Waits for a server of each target. Every case asks in the same order, so no two wait for each other.
    pub async fn lease(&self, targets: &[Arc<Target>]) -> Result<Vec<ServerLease>> {
        let mut leases = Vec::new();
        for target in targets.iter().sorted_by_key(|target| &target.name) {
            let failed = |error| anyhow!("the {} server did not start: {error:#}", target.name);
            leases.push(self.lease_one(target).await.map_err(failed)?);
        }
        Ok(leases)
    }

    async fn lease_one(&self, target: &Arc<Target>) -> Result<ServerLease> {
        let new = || Kind {
            turns: Semaphore::new(self.most).into(),
            idle: Mutex::default(),
            description: OnceCell::new(),
        };
        let key = format!("{} {:?}", target.name, target.written);
        let kind = self
            .kinds
            .lock()
            .entry(key)
            .or_insert_with(|| new().into())
            .clone();
        let turn = kind.turns.clone().acquire_owned().await?;
        let programs = programs_of(target, &self.toolchain).await?;
        let first = async {
            let server = Server::start(target, &programs, &self.reaper).await?;
            let description = server.description(programs.clone()).await?;
            kind.idle.lock().push(server.into());
            anyhow::Ok(Arc::new(description))
        };
        let description = kind
            .description
            .get_or_init(|| async { first.await.map_err(|error| format!("{error:#}")) });
        let description = description.await.clone().map_err(anyhow::Error::msg)?;
        let idle =
            std::iter::from_fn(|| kind.idle.lock().pop()).find(|server| server.death().is_none());
        let server = match idle {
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
}

impl Drop for ServerLease {
    fn drop(&mut self) {
        if self.is_clean.load(Ordering::Relaxed) {
            self.kind.idle.lock().push(self.server.clone());
        }
    }
}
