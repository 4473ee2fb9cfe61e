//! The fast path: warm provider processes, behind a gRPC shim that engines attach to.
//!
//! Nearly all of a plain command's time goes to starting the provider and moving its schema. Here the
//! provider stays running, and the schema comes from a cache, cut down to the types in use.

pub mod adapter;
mod client;
mod grpc;
mod pool;
mod relay;
mod schema;
mod shim;
mod warm;

pub use pool::{Pool, schema_file};
pub use shim::{Attachment, Shim};
pub use warm::Launch;
