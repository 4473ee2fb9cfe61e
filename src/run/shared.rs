//! What all the cases of a run share.

use std::sync::Arc;

use super::options::Options;
use crate::api::Api;
use crate::backend::Backend;
use crate::clock::Timekeeper;
use crate::plugin::Pool;
use crate::proxy::Proxy;
use crate::support::Reaper;
use crate::toolchain::Toolchain;

pub struct Shared {
    pub options: Options,
    pub api: Arc<dyn Api>,
    pub backend: Arc<dyn Backend>,
    /// `None` if the run is in real time.
    pub timekeeper: Option<&'static Timekeeper>,
    pub(super) toolchain: Toolchain,
    pub(super) proxy: Arc<Proxy>,
    pub(super) pool: Arc<Pool>,
    pub(super) reaper: Arc<Reaper>,
}
