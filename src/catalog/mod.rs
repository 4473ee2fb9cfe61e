//! What is known about each type of cloud object: how it is created, read and deleted.

mod canonical;
pub mod cloud_control;
mod object_type;
mod parse;
mod types;

pub use self::canonical::canonical;
pub use self::object_type::{
    Creation, Fetch, Handlers, IamType, ObjectType, Property, Read, Request, Tagging, keys,
};
pub use self::parse::{built_in, extend, restore};
pub use self::types::Catalog;
