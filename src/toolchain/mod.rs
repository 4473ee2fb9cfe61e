//! Finds, installs and caches engines, providers and the emulator.

mod archive;
mod cache;
mod conda;
mod error;
mod files;
mod local;
mod progress;
mod pulumi;
mod python;
mod registry;
mod remote;
mod resolve;
#[cfg(test)]
mod tests;
mod tool;

pub use cache::{Pruned, Slot};
pub use error::ToolError;
pub use python::Python;
pub use resolve::{Binary, Source, Toolchain};
pub use tool::{ProviderAddress, Tool};
