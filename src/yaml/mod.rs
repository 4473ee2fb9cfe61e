//! YAML as a tree whose every node knows where it was written.

mod node;
mod parse;
mod write;

pub use node::{Fields, Node};
pub use parse::{parse, read};
pub use write::{block, flow};
