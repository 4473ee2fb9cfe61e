//! The gRPC server that an engine attaches to, for one command and one provider.
//!
//! A `Relay` forwards the engine's requests to a warm process from the pool. An `Attachment` says how to launch the
//! provider, and which configuration it had last.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::grpc;
use super::pool::Pool;
use super::relay::Relay;
use super::warm::Attachment;
use crate::proxy::StepProxy;
use crate::support::unless_missing;

/// The relay of the first connection, and those of any others that have their own.
type Relays = Arc<Mutex<Vec<Arc<Relay>>>>;

/// Which process serves the connections after the first.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    OneProcess,
    ProcessPerConnection,
}

pub struct Shim {
    protocol: u8,
    relays: Relays,
    socket: PathBuf,
    serving: AbortOnDropHandle<()>,
}

impl Shim {
    /// Opens a shim on which all connections share one process. The schema is cut to the types in `type_names`.
    /// An error means that the build cannot be served warm.
    pub async fn open(
        pool: &Arc<Pool>,
        attachment: &Attachment,
        socket: PathBuf,
        type_names: Arc<BTreeSet<String>>,
        step_proxy: &Arc<StepProxy>,
    ) -> Result<Self> {
        let relay = Relay::new(pool, attachment, type_names, step_proxy).await?;
        Self::listen(relay, socket, Sharing::OneProcess)
    }

    /// Opens a shim on which each connection has a process of its own, and so a configuration of its own.
    /// The schema is whole.
    pub async fn open_for_each(
        pool: &Arc<Pool>,
        attachment: &Attachment,
        socket: PathBuf,
        step_proxy: &Arc<StepProxy>,
    ) -> Result<Self> {
        let schemas = pool.schemas(&attachment.launch).await?;
        let type_names = schemas.type_names().map(str::to_owned).collect();
        let relay = Relay::new(pool, attachment, Arc::new(type_names), step_proxy).await?;
        Self::listen(relay, socket, Sharing::ProcessPerConnection)
    }

    /// Binds the Unix socket, replacing any old socket file, and serves it in a background task.
    fn listen(relay: Relay, socket: PathBuf, sharing: Sharing) -> Result<Self> {
        unless_missing(std::fs::remove_file(&socket))?;
        let listener = UnixListener::bind(&socket)?;
        let protocol = relay.schemas.protocol;
        let first = Arc::new(relay);
        let relays = Arc::new(Mutex::new(vec![first.clone()]));
        let serving = tokio::spawn(serve(listener, first, relays.clone(), sharing));
        Ok(Self {
            protocol,
            relays,
            socket,
            serving: AbortOnDropHandle::new(serving),
        })
    }

    /// This shim's entry in `TF_REATTACH_PROVIDERS`. `Test` keeps the engine from killing `Pid`.
    pub fn reattach(&self) -> Value {
        json!({
            "Protocol": "grpc",
            "ProtocolVersion": self.protocol,
            "Pid": std::process::id(),
            "Test": true,
            "Addr": { "Network": "unix", "String": self.socket },
        })
    }

    /// Stops serving, and returns the provider's panic, if it had one.
    /// `is_orderly` is whether the engine ended by itself.
    pub async fn close(mut self, attachment: &mut Attachment, is_orderly: bool) -> Result<String> {
        self.serving.abort();
        let _ = (&mut self.serving).await;
        let relays = std::mem::take(&mut *self.relays.lock());
        let mut panics = String::new();
        // The first relay finishes last, so its configuration is the one that `attachment` keeps.
        for relay in relays.iter().rev() {
            panics += &relay.finish(attachment, is_orderly).await?;
        }
        Ok(panics)
    }
}

/// Accepts and serves the engine's connections. With `ProcessPerConnection`, each connection after the first gets a new
/// relay, which is added to `relays`.
async fn serve(listener: UnixListener, first: Arc<Relay>, relays: Relays, sharing: Sharing) {
    let mut tasks = JoinSet::new();
    // Lease a process now, so that the provider starts up while the engine does.
    let early = first.clone();
    tasks.spawn(async move {
        early.current().await;
    });
    let mut is_first_connection = true;
    while let Ok((stream, _)) = listener.accept().await {
        let relay = if is_first_connection || sharing == Sharing::OneProcess {
            first.clone()
        } else {
            let another = Arc::new(first.another());
            relays.lock().push(another.clone());
            another
        };
        is_first_connection = false;
        tasks.spawn(grpc::serve(stream, move |request| {
            relay.clone().respond(request)
        }));
    }
}
