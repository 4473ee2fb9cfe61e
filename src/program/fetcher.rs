//! What reading a program needs from an engine: that it download the remote modules.

use super::download::Download;
use super::files::Program;

pub trait Fetcher: Send + Sync {
    /// Downloads the modules of a program beside a copy of its sources. The error is the engine's own.
    fn fetch(&self, program: &Program) -> Result<Download, String>;
}

/// Downloads nothing.
pub struct Offline;

impl Fetcher for Offline {
    fn fetch(&self, _: &Program) -> Result<Download, String> {
        Err("there is no network".into())
    }
}
