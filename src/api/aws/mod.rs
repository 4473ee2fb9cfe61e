//! AWS on the wire, for any operation of any service, driven by botocore's API models.
//!
//! Parameters and answers are JSON values keyed by the model's member names. Timestamps are RFC 3339
//! strings and blobs are base64. A blob that is a whole HTTP body is its text, or `base64:...` if it is
//! binary. Strings are as the wire has them, so IAM's policy documents stay percent-encoded.

mod call;
mod endpoint;
mod errors;
mod identify;
mod loose;
mod model;
mod models;
mod operation;
mod params;
mod quirks;
mod route;
mod sign;
#[cfg(test)]
mod tests;
mod wire;

pub use self::call::Call;
pub use self::errors::StandardError;
pub use self::models::{Models, canonical};
pub use self::operation::{Direction, Operation};
pub use self::sign::{Keys, scope, sign};
