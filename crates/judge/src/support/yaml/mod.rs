//! YAML as a tree whose every node knows where it was written.

mod from_value;
mod node;
mod parse;
mod write;

pub use self::from_value::Listing;
pub use self::node::{Fields, Node};
pub use self::parse::{parse, parse_long, repeated_key};
pub use self::write::{block, flow};
