//! Targets: the real servers that providers of HTTP APIs are tested against.

mod definition;
pub mod file;

pub use self::definition::*;
