//! Names, decodes and encodes the calls of a cloud API.

pub mod aws;
mod error;
pub mod names;
mod reply;

pub use self::error::ApiError;
pub use self::reply::{Reply, is_not_found};
