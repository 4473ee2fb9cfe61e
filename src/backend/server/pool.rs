//! Gives each case its servers: one that the run has started, or its turn on one that was already running.
//!
//! A `Kind` holds what the run has of one target's server. A *lease* is one case's exclusive hold on a server, and a
//! *turn* is a permit under the limit on servers. A `Description` is what is known of the server's API.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use super::link::Sightings;
use super::process::{Server, programs_of};
use super::running::Running;
use super::started::{Idle, Loan};
use crate::api::rest::Description;
use crate::backend::custody::{Custody, Permissions};
use crate::support::Reaper;
use crate::target::{Ports, ServerSpec};
use crate::toolchain::Toolchain;

pub struct ServerPool {
    toolchain: Arc<Toolchain>,
    reaper: Arc<Reaper>,
    permissions: Permissions,
    most: usize,
    kinds: Mutex<HashMap<String, Arc<Kind>>>,
    /// One permit for each running server, by its address, since two targets may name the same one.
    running_turns: Mutex<HashMap<String, Arc<Semaphore>>>,
}

struct Kind {
    /// One permit for each case that may have a server at once.
    turns: Arc<Semaphore>,
    idle: Idle,
    /// What the first server said of its API, or why it did not start. No other is started until this is known.
    description: OnceCell<Result<Arc<Description>, String>>,
    running: OnceCell<Arc<Running>>,
}

/// A server that one case has to itself.
pub struct ServerLease {
    pub(super) spec: Arc<ServerSpec>,
    pub(super) description: Arc<Description>,
    pub(super) hold: Hold,
    pub(super) turn: OwnedSemaphorePermit,
}

pub(super) enum Hold {
    Started(Loan),
    Running(Arc<Running>),
    /// The case gets a cloud of its own in the sandbox.
    Modelled,
}

/// The ports of those leased servers that the run has started.
pub fn ports_of(leases: &[ServerLease]) -> Ports {
    let mut ports = Ports::new();
    for lease in leases {
        if let Hold::Started(loan) = &lease.hold {
            ports.insert(lease.spec.name.clone(), loan.server.port());
        }
    }
    ports
}

impl ServerPool {
    /// At most `most` servers of each target run at once.
    pub fn new(
        toolchain: Arc<Toolchain>,
        reaper: Arc<Reaper>,
        permissions: Permissions,
        most: usize,
    ) -> Self {
        Self {
            toolchain,
            reaper,
            permissions,
            most,
            kinds: Mutex::default(),
            running_turns: Mutex::default(),
        }
    }

    /// Fails unless each of these servers that should be running already may be used, is up, and takes its credentials.
    pub async fn check(&self, specs: &[Arc<ServerSpec>]) -> Result<()> {
        for spec in specs.iter().filter(|spec| spec.is_running()) {
            self.running(spec).await?;
        }
        Ok(())
    }

    /// The run's writes to each running server that it has written to.
    pub fn custodies(&self) -> Vec<Arc<Custody>> {
        let kinds = self.kinds.lock();
        let running = kinds.values().filter_map(|kind| kind.running.get());
        running.filter_map(|server| server.used_custody()).collect()
    }

    /// What the run's traffic to a running server has shown so far.
    pub fn sightings(&self, spec: &ServerSpec) -> Sightings {
        match self.kind_of(spec).running.get() {
            Some(server) => server.link.sightings.lock().clone(),
            None => Sightings::default(),
        }
    }

    /// Waits for each of the servers. Every case takes them in one order, which prevents deadlock.
    pub async fn lease(&self, specs: &[Arc<ServerSpec>]) -> Result<Vec<ServerLease>> {
        let mut leases: Vec<ServerLease> = Vec::new();
        for spec in specs
            .iter()
            .sorted_by_key(|spec| (spec.address.to_string(), &spec.name))
        {
            if spec.is_modelled {
                leases.push(ServerLease {
                    spec: spec.clone(),
                    description: Arc::default(),
                    hold: Hold::Modelled,
                    turn: Arc::new(Semaphore::new(1)).acquire_owned().await?,
                });
                continue;
            }
            if !spec.is_running() {
                let failed = |error| anyhow!("the {} server did not start: {error:#}", spec.name);
                leases.push(self.lease_started(spec).await.map_err(failed)?);
                continue;
            }
            let address = spec.address.to_string();
            if let Some(twin) = leases
                .iter()
                .find(|lease| lease.spec.address.to_string() == address)
            {
                let other = &twin.spec.name;
                anyhow::bail!(
                    "the targets `{other}` and `{}` have one address; give the second `server: {other}`",
                    spec.name
                );
            }
            let server = self.running(spec).await?;
            leases.push(ServerLease {
                spec: spec.clone(),
                turn: self.kind_of(spec).turns.clone().acquire_owned().await?,
                description: server.description.clone(),
                hold: Hold::Running(server),
            });
        }
        Ok(leases)
    }

    /// The run's connection to a running server, which is made on first use.
    async fn running(&self, spec: &Arc<ServerSpec>) -> Result<Arc<Running>> {
        let kind = self.kind_of(spec);
        let connect = || Running::connect(spec, &self.permissions);
        kind.running.get_or_try_init(connect).await.cloned()
    }

    /// Waits until the target is below its limit of servers, and then takes an idle server or starts a new one.
    async fn lease_started(&self, spec: &Arc<ServerSpec>) -> Result<ServerLease> {
        let kind = self.kind_of(spec);
        let turn = kind.turns.clone().acquire_owned().await?;
        let programs = programs_of(spec, &self.toolchain).await?;
        let start_first = || async {
            let started = self.start_first(&kind, spec, &programs).await;
            started.map_err(|error| format!("{error:#}"))
        };
        let description = kind.description.get_or_init(start_first).await;
        let description = description.clone().map_err(anyhow::Error::msg)?;
        let server = match kind.idle.take() {
            Some(server) => server,
            None => Server::start(spec, &programs, &self.reaper).await?.into(),
        };
        Ok(ServerLease {
            spec: spec.clone(),
            description,
            hold: Hold::Started(Loan::new(server, kind.idle.clone())),
            turn,
        })
    }

    /// The pool's entry for a server, which is created on first use.
    fn kind_of(&self, spec: &ServerSpec) -> Arc<Kind> {
        let key = format!("{} {:?}", spec.name, spec.written);
        let mut kinds = self.kinds.lock();
        let kind = kinds.entry(key).or_insert_with(|| {
            let turns = if spec.is_running() {
                let mut running_turns = self.running_turns.lock();
                let turns = running_turns.entry(spec.address.to_string());
                turns.or_insert_with(|| Semaphore::new(1).into()).clone()
            } else {
                Semaphore::new(self.most).into()
            };
            Arc::new(Kind {
                turns,
                idle: Idle::default(),
                description: OnceCell::new(),
                running: OnceCell::new(),
            })
        });
        kind.clone()
    }

    /// Starts a target's first server, leaves it idle, and returns what it says of its API.
    async fn start_first(
        &self,
        kind: &Kind,
        spec: &Arc<ServerSpec>,
        programs: &[PathBuf],
    ) -> Result<Arc<Description>> {
        let server = Server::start(spec, programs, &self.reaper).await?;
        let description = server.description(programs).await?;
        kind.idle.add(server.into());
        Ok(Arc::new(description))
    }
}
