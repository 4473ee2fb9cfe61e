//! The proxy's state for one step: its rules, its calls in flight and the processes to kill.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use bytes::Bytes;
use http::Response;
use nix::sys::signal::Signal as UnixSignal;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::faults::Faults;
use super::playback::Playback;
use super::traffic::Traffic;
use super::transcript::Transcribed;
use crate::api::AsyncWrites;
use crate::history::{Event, StepId};
use crate::model::{Fault, Kill, Signal, Victim};
use crate::support::SessionId;

/// An SDK retries a call this many times before any provider stops waiting for it. After more faults than this, the
/// provider may have abandoned a call that is still being retried.
const MOST_TRANSIENT_FAULTS: u32 = 4;

/// The processes of the command that is running.
#[derive(Default)]
struct Processes {
    /// The engine leads this session, and the providers that it starts are in it.
    engine: Option<SessionId>,
    /// Providers that the engine did not start.
    providers: Vec<SessionId>,
    signalled: bool,
}

/// An asynchronous write whose status a `fail` or `stall` rule has taken over.
#[derive(Clone)]
pub(super) struct Accepted {
    pub writes: &'static dyn AsyncWrites,
    pub rule: usize,
    pub status: Value,
    pub at: Instant,
}

pub struct StepProxy {
    pub traffic: Arc<Traffic>,
    pub step: StepId,
    pub(super) faults: Faults,
    pub(super) accepted: Mutex<Vec<Accepted>>,
    /// While this is set, it responds to every call, and the history records none.
    pub playback: Mutex<Option<Arc<Playback>>>,
    /// `Some` while the step's calls are kept, so that another case can send them again.
    pub transcript: Mutex<Option<Vec<Transcribed>>>,
    /// Whether the case's lag has changed a response.
    pub(super) lagged: AtomicBool,
    refused_hosts: Mutex<BTreeSet<String>>,
    processes: Mutex<Processes>,
    pub(super) closed: CancellationToken,
    pub(super) in_flight: TaskTracker,
}

impl StepProxy {
    pub fn new(traffic: Arc<Traffic>, step: StepId, faults: Faults) -> Arc<Self> {
        traffic.wait_for_server();
        Arc::new(Self {
            traffic,
            step,
            faults,
            accepted: Mutex::default(),
            playback: Mutex::default(),
            transcript: Mutex::default(),
            lagged: AtomicBool::new(false),
            refused_hosts: Mutex::default(),
            processes: Mutex::default(),
            closed: CancellationToken::new(),
            in_flight: TaskTracker::new(),
        })
    }

    pub fn set_engine(&self, engine: SessionId) {
        self.processes.lock().engine = Some(engine);
    }

    pub fn engine(&self) -> Option<SessionId> {
        self.processes.lock().engine
    }

    pub fn add_provider(&self, provider: SessionId) {
        self.processes.lock().providers.push(provider);
    }

    /// Stops faults from signalling the command's processes, and returns whether any was signalled.
    pub fn release_processes(&self) -> bool {
        std::mem::take(&mut *self.processes.lock()).signalled
    }

    /// Closes the step's connections, and returns once the cloud has finished with every call.
    pub async fn close(&self) {
        self.closed.cancel();
        self.in_flight.close();
        self.in_flight.wait().await;
        self.traffic.wait_for_server();
    }

    /// Whether a provider may have given up on a call that its SDK is still retrying. Such a provider must not be
    /// reused, since the retry could land in the next command. That is so if a call is still in flight, or if a fault
    /// that SDKs retry has fired more than `MOST_TRANSIENT_FAULTS` times.
    pub fn may_have_abandoned_call(&self) -> bool {
        if !self.in_flight.is_empty() {
            return true;
        }
        self.faults.armed.iter().any(|armed| {
            armed.tally.borrow().fired > MOST_TRANSIENT_FAULTS && is_retried(&armed.rule.fault)
        })
    }

    pub fn has_lagged(&self) -> bool {
        self.lagged.load(Ordering::Relaxed)
    }

    pub fn record(&self, event: Event) {
        self.traffic.recorder.record(Some(self.step), event);
    }

    /// Records that the harness itself has failed.
    pub(super) fn fail(&self, reason: String) {
        self.record(Event::HarnessFailed { reason });
    }

    /// Records that a child asked for a host outside the sandbox, and gives the response that refuses it.
    pub(super) fn refuse_host(&self, host: &str) -> Response<Bytes> {
        if self.refused_hosts.lock().insert(host.to_owned()) {
            self.record(Event::HostRefused {
                host: host.to_owned(),
            });
        }
        let mut response =
            Response::new(format!("stackquake: {host} is outside the sandbox\n").into());
        *response.status_mut() = http::StatusCode::FORBIDDEN;
        response
    }

    /// If the case's stack probe is aimed at this call, has the warm providers print their stacks and exit. Returns
    /// whether any was told to.
    pub(super) fn stops_providers_at(&self, call: &str) -> bool {
        let probe = self.traffic.stack_probe.as_ref();
        if !probe.is_some_and(|probe| probe.fires_at(self.step, call)) {
            return false;
        }
        let mut processes = self.processes.lock();
        processes.signalled = true;
        for provider in &processes.providers {
            provider.signal_all(UnixSignal::SIGQUIT);
        }
        !processes.providers.is_empty()
    }

    /// Sends a `kill` fault's signal to the engine, the providers or both, as the fault says. Returns false if no
    /// engine is running, or if only providers are to be signalled and there is none.
    pub(super) fn kill(&self, kill: Kill) -> bool {
        let mut processes = self.processes.lock();
        let Processes {
            engine: Some(engine),
            providers,
            signalled,
        } = &mut *processes
        else {
            return false;
        };
        *signalled = true;
        let signal = match kill.signal {
            Signal::Kill => UnixSignal::SIGKILL,
            Signal::Interrupt => UnixSignal::SIGINT,
            Signal::Terminate => UnixSignal::SIGTERM,
        };
        let mut reached = true;
        match kill.victim {
            // An interrupt goes to the engine's process group, as Ctrl-C in a terminal does.
            Victim::All if kill.signal == Signal::Interrupt => engine.signal_group(signal),
            Victim::All => engine.signal_all(signal),
            Victim::Engine => engine.signal_leader(signal),
            Victim::Provider => reached = engine.signal_providers(signal) || !providers.is_empty(),
        }
        // Warm providers are outside the engine's session, so each is signalled separately.
        if kill.victim != Victim::Engine {
            for provider in providers {
                provider.signal_all(signal);
            }
        }
        reached
    }
}

/// Whether an SDK may make a call again after it has met this fault.
fn is_retried(fault: &Fault) -> bool {
    matches!(
        fault,
        Fault::Error(_) | Fault::Throttle | Fault::DropRequest | Fault::DropResponse
    )
}
