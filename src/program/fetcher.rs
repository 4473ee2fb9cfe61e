//! What reading a program needs from an engine: that it download the remote modules.

use super::download::Download;
use super::files::Program;

pub trait Fetcher: Send + Sync {
    /// Downloads the modules of a program beside a copy of its sources. The error is the engine's own.
    fn fetch(&self, program: &Program) -> Result<Download, String>;
}

/// Downloads nothing. A download has the user's environment and keys, so downloading is allowed only for a program that
/// the user named.
pub struct Offline;

impl Fetcher for Offline {
    fn fetch(&self, _: &Program) -> Result<Download, String> {
        Err("modules are downloaded only for a program whose own folder is named".into())
    }
}
