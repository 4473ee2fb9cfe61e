//! The gRPC server that an engine attaches to, for one command and one provider.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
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

pub struct Shim {
    relay: Arc<Relay>,
    socket: PathBuf,
    serving: AbortOnDropHandle<()>,
}

impl Shim {
    /// The schema is cut to the types in `type_names`. An error means that the build cannot be served warm.
    pub async fn open(
        pool: &Arc<Pool>,
        of: &Attachment,
        socket: PathBuf,
        type_names: Arc<BTreeSet<String>>,
        step_proxy: &Arc<StepProxy>,
    ) -> Result<Self> {
        let relay = Arc::new(Relay::new(pool, of, type_names, step_proxy).await?);
        unless_missing(std::fs::remove_file(&socket))?;
        let listener = UnixListener::bind(&socket)?;
        let serving = AbortOnDropHandle::new(tokio::spawn(serve(listener, relay.clone())));
        Ok(Self { relay, socket, serving })
    }

    /// This shim's entry in `TF_REATTACH_PROVIDERS`. `Test` keeps the engine from killing `Pid`.
    pub fn reattach(&self) -> Value {
        json!({
            "Protocol": "grpc",
            "ProtocolVersion": self.relay.schemas.protocol,
            "Pid": std::process::id(),
            "Test": true,
            "Addr": { "Network": "unix", "String": self.socket },
        })
    }

    /// Returns the provider's panic, if it had one. `is_orderly` is whether the engine ended by itself.
    pub async fn close(mut self, of: &mut Attachment, is_orderly: bool) -> Result<String> {
        self.serving.abort();
        let _ = (&mut self.serving).await;
        self.relay.finish(of, is_orderly).await
    }
}

async fn serve(listener: UnixListener, relay: Arc<Relay>) {
    let mut tasks = JoinSet::new();
    // The provider starts while the engine does.
    let early = relay.clone();
    tasks.spawn(async move { drop(early.current().await) });
    while let Ok((stream, _)) = listener.accept().await {
        let relay = relay.clone();
        tasks.spawn(grpc::serve(stream, move |request| relay.clone().respond(request)));
    }
}
