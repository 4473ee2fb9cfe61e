//! Finds, installs and caches engines, providers, servers and the emulator.
//!
//! This crate is a part of the `stackquake` command, and its Rust API may change in any release.

mod archive;
mod binary;
mod cache;
mod conda;
mod error;
mod fetch;
mod files;
mod https;
mod local;
mod mirror;
mod moto_lock;
mod progress;
mod pulumi;
mod pulumi_lock;
mod python;
mod registry;
mod remote;
mod resolve;
mod sources;
#[cfg(test)]
mod tests;
mod tool;

pub use self::binary::Binary;
pub use self::cache::{Pruned, Slot};
pub use self::error::ToolError;
pub use self::files::{if_present, replace_file};
pub use self::https::client_builder;
pub use self::python::Python;
pub use self::resolve::Toolchain;
pub use self::tool::Tool;
