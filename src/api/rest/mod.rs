//! The API of a target: calls that are named `service:METHOD /path/{template}`, with JSON bodies.

mod body;
mod combined;
mod errors;
mod identify;
mod kubernetes;
mod operation;
mod routes;
#[cfg(test)]
mod tests;

pub use self::combined::with_targets;
pub use self::identify::{Description, RestApi, given_names};
pub use self::operation::RestOperation;
pub use self::routes::escaped;
