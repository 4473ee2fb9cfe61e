//! Finds, installs and caches engines, providers and the emulator.

mod archive;
mod binary;
mod cache;
mod conda;
mod error;
mod files;
mod local;
mod moto_lock;
mod progress;
mod pulumi;
mod pulumi_lock;
mod python;
mod registry;
mod remote;
mod resolve;
#[cfg(test)]
mod tests;
mod tool;

pub use self::binary::Binary;
pub use self::cache::{Pruned, Slot};
pub use self::error::ToolError;
pub use self::python::Python;
pub use self::resolve::Toolchain;
pub use self::tool::Tool;
