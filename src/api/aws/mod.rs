//! AWS on the wire, for any operation of any service, driven by botocore's API models.
//!
//! Parameters and responses are JSON values keyed by the model's member names. Timestamps are RFC 3339
//! strings and blobs are base64. A blob that is a whole HTTP body is its text, or `base64:...` if it is
//! binary. Strings are as the wire has them, so IAM's policy documents stay percent-encoded.

mod absence;
mod absent;
mod cloud_control;
mod codec;
mod constraints;
mod endpoint;
mod errors;
mod flaws;
mod identify;
mod interface;
mod limits;
mod log_names;
mod model;
mod models;
mod operation;
mod paginators;
mod params;
mod quirks;
mod reads;
mod redact;
mod resource_schemas;
mod route;
mod sdk_constants;
mod sign;
#[cfg(test)]
mod tests;
mod waiters;
mod wire;

pub use self::absence::is_general_code;
pub use self::cloud_control::CloudControlWrites;
pub use self::constraints::Validity;
pub use self::model::{Kind, Location, Typed};
pub use self::models::AwsApi;
pub use self::operation::AwsOperation;
pub use self::resource_schemas::{PropertyPath, PropertySchema, ResourceSchema, ResourceSchemas};
pub use self::sign::{Keys, scope, sign_anew};
pub use self::wire::scalar::coerce;

#[cfg(test)]
pub use self::sign::sign;
