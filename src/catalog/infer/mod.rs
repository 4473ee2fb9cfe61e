//! The pieces from which an entry is worked out, given the calls that made, read and deleted an object.

mod find;
mod part;
pub mod path;

pub use self::find::Finder;
pub use self::part::{KeyPart, in_exchange, is_revision};
