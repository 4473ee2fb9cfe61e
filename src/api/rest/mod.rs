//! The API of a target: calls that are named `service:METHOD /path/{template}`, with JSON bodies.

mod body;
mod combined;
mod errors;
mod identify;
mod kubernetes;
mod operation;
mod procedure;
pub(super) mod routes;
#[cfg(test)]
mod tests;

pub use self::body::decode as decode_body;
pub use self::combined::with_targets;
pub use self::errors::decode as decode_error;
pub use self::identify::{Description, RestApi, given_names};
pub use self::operation::RestOperation;
pub use self::routes::escaped;
