//! What is known about each type of cloud object: how it is created, read and deleted.

pub mod cloud_control;
mod object_type;
mod parse;
mod revision;
mod search;
mod ties;
mod types;

pub use self::object_type::{
    Creation, Fetch, Handlers, IamType, ObjectType, Property, Read, Request, keys,
};
pub use self::parse::{built_in, extend, for_undoing, restore};
pub use self::revision::is_revision;
pub use self::search::Search;
pub use self::ties::{BoundRead, Tie, TiedRead, Ties};
pub use self::types::Catalog;
