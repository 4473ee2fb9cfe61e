//! The gRPC server that an engine attaches to, for one command and one provider.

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

pub struct Shim {
    protocol: u8,
    relays: Relays,
    socket: PathBuf,
    serving: AbortOnDropHandle<()>,
}

impl Shim {
    /// All connections share one process. The schema is cut to the types in `type_names`.
    /// An error means that the build cannot be served warm.
    pub async fn open(
        pool: &Arc<Pool>,
        of: &Attachment,
        socket: PathBuf,
        type_names: Arc<BTreeSet<String>>,
        step_proxy: &Arc<StepProxy>,
    ) -> Result<Self> {
        Self::listen(
            Relay::new(pool, of, type_names, step_proxy).await?,
            socket,
            false,
        )
    }

    /// Each connection has a process of its own, and so a configuration of its own. The schema is whole.
    pub async fn open_for_each(
        pool: &Arc<Pool>,
        of: &Attachment,
        socket: PathBuf,
        step_proxy: &Arc<StepProxy>,
    ) -> Result<Self> {
        let type_names = pool
            .schemas(&of.launch)
            .await?
            .type_names()
            .map(str::to_owned)
            .collect();
        Self::listen(
            Relay::new(pool, of, Arc::new(type_names), step_proxy).await?,
            socket,
            true,
        )
    }

    fn listen(relay: Relay, socket: PathBuf, is_for_each: bool) -> Result<Self> {
        unless_missing(std::fs::remove_file(&socket))?;
        let (listener, first) = (UnixListener::bind(&socket)?, Arc::new(relay));
        let (protocol, relays) = (
            first.schemas.protocol,
            Arc::new(Mutex::new(vec![first.clone()])),
        );
        let serving = AbortOnDropHandle::new(tokio::spawn(serve(
            listener,
            first,
            is_for_each.then(|| relays.clone()),
        )));
        Ok(Self {
            protocol,
            relays,
            socket,
            serving,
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

    /// Returns the provider's panic, if it had one. `is_orderly` is whether the engine ended by itself.
    pub async fn close(mut self, of: &mut Attachment, is_orderly: bool) -> Result<String> {
        self.serving.abort();
        let _ = (&mut self.serving).await;
        let (relays, mut panics) = (std::mem::take(&mut *self.relays.lock()), String::new());
        for relay in relays.iter().rev() {
            panics += &relay.finish(of, is_orderly).await?;
        }
        Ok(panics)
    }
}

/// With `others`, each connection after the first gets a new relay, which is added there.
async fn serve(listener: UnixListener, first: Arc<Relay>, others: Option<Relays>) {
    let mut tasks = JoinSet::new();
    // The provider starts while the engine does.
    let early = first.clone();
    tasks.spawn(async move { drop(early.current().await) });
    let mut is_taken = false;
    while let Ok((stream, _)) = listener.accept().await {
        let mut relay = first.clone();
        if let Some(others) = others
            .as_ref()
            .filter(|_| std::mem::replace(&mut is_taken, true))
        {
            relay = Arc::new(first.another());
            others.lock().push(relay.clone());
        }
        tasks.spawn(grpc::serve(stream, move |request| {
            relay.clone().respond(request)
        }));
    }
}
