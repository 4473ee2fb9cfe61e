//! Engines: the programs that turn a user's program into calls to providers.

mod child;
mod interface;
mod pulumi;
mod terraform;

use std::sync::Arc;

use anyhow::Result;

pub use self::interface::{
    Checkpoint, Command, Config, Engine, Executed, Host, Python, Recovery, TimeLimit,
    go_build_cache,
};
use self::pulumi::Pulumi;
pub use self::pulumi::adapter;
use self::terraform::Terraform;
use crate::model::{EngineKind, Language};

/// The driver for one stack.
pub fn open(kind: EngineKind, host: Host) -> Result<Arc<dyn Engine>> {
    Ok(match kind.language() {
        Language::Terraform => Arc::new(Terraform::new(host)?),
        Language::Pulumi => Arc::new(Pulumi::new(host)?),
    })
}
