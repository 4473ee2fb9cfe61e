//! Gives the adapter warm processes of the provider, for one command at a time.
//!
//! An `Attachment` says how to launch a provider, and which configuration it had last. A `Launch` is the build, region
//! and environment that a process starts with.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::engine::interface::{Config, Host};
use crate::history::Event;
use crate::model::ProviderAddress;
use crate::plugin::{Attachment, Launch, Shim};
use crate::proxy::StepProxy;

/// The last configuration of the provider, by which the next command's process is picked.
#[derive(Default)]
pub(super) struct WarmProviders(Mutex<Option<Bytes>>);

/// The shim of one command, and the provider that it serves.
pub(super) struct Attached {
    shim: Shim,
    attachment: Attachment,
}

impl WarmProviders {
    /// Opens a shim on `socket`, which relays the adapter's calls to warm AWS providers. Returns `None` if the program
    /// does not use the adapter, if the fast path is off, or if the shim cannot be opened, which the history notes. In
    /// the last two cases the adapter starts the provider itself.
    pub async fn attach(
        &self,
        host: &Host,
        config: &Config,
        socket: PathBuf,
        proxy: &Arc<StepProxy>,
    ) -> Option<Attached> {
        let binary = config.providers.get(&ProviderAddress::hashicorp("aws"))?;
        let pool = host.pool.as_ref()?;
        let launch = Launch {
            binary: binary.clone(),
            region: host.region.clone(),
            environment: host.environment.clone(),
            folder: None,
        };
        let attachment = Attachment {
            launch,
            config: self.0.lock().clone(),
        };
        match Shim::open_for_each(pool, &attachment, socket, proxy).await {
            Ok(shim) => Some(Attached { shim, attachment }),
            Err(error) => {
                proxy.record(Event::Noted {
                    message: format!("aws runs on the plain, slower path: {error:#}"),
                });
                None
            }
        }
    }

    /// Closes a command's shim, and returns the providers' panics. `is_orderly` is whether the engine exited by itself,
    /// with no signal from a fault. If it is false, the provider processes are not used again.
    pub async fn detach(&self, attached: Attached, is_orderly: bool) -> Result<String> {
        let Attached {
            shim,
            mut attachment,
        } = attached;
        let panics = shim.close(&mut attachment, is_orderly).await?;
        *self.0.lock() = attachment.config;
        Ok(panics)
    }
}
