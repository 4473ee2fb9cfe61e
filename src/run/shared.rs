//! What all the cases of a run share.

use std::sync::Arc;

use super::debug_log::DebugLog;
use super::options::Options;
use crate::api::Api;
use crate::backend::{Backend, ServerPool};
use crate::clock::Timekeeper;
use crate::plugin::{Pool, Schemas};
use crate::program::Fetcher;
use crate::proxy::Proxy;
use crate::suite::Sources;
use crate::support::{Confinement, Reaper};
use crate::toolchain::Toolchain;

pub struct Shared {
    pub options: Options,
    pub api: Arc<dyn Api>,
    pub(super) fetcher: Arc<dyn Fetcher>,
    pub backend: Arc<dyn Backend>,
    /// `None` if the run is in real time.
    pub timekeeper: Option<&'static Timekeeper>,
    pub(super) toolchain: Arc<Toolchain>,
    pub(super) proxy: Arc<Proxy>,
    pub(super) pool: Arc<Pool>,
    /// Under `--debugger`, the processes of the jobs that the user selected. Rehearsals use `pool`, and wait for nobody.
    pub(super) debugged_pool: Option<Arc<Pool>>,
    /// `None` unless the user has set `TF_LOG`.
    pub(super) debug_log: Option<Arc<DebugLog>>,
    pub(super) servers: Arc<ServerPool>,
    pub(super) reaper: Arc<Reaper>,
    /// What every engine may do, whatever its case. `None` if the user trusts the programs.
    pub(super) confinement: Option<Confinement>,
}

impl Shared {
    pub fn sources(&self) -> Sources<'_> {
        Sources {
            api: &self.api,
            fetcher: &*self.fetcher,
        }
    }

    /// The resource types of a provider's build, by its hash. They are known once it has run on the fast path.
    pub fn resource_types(&self, sha256: &str) -> Vec<String> {
        let schemas = Schemas::load(&self.toolchain.root().join("schemas").join(sha256));
        schemas
            .map(|schemas| schemas.resource_types().map(Into::into).collect())
            .unwrap_or_default()
    }
}
