//! The fast path: warm provider processes, behind a gRPC shim that engines attach to.
//!
//! Nearly all of a plain command's time goes to starting the provider and moving its schema. Here the
//! provider stays running, and the schema comes from a cache, cut down to the types in use.

mod arguments;
mod attribute;
mod client;
mod debugger;
pub mod grpc;
mod interface;
mod nested;
mod paths;
mod pool;
mod refresher;
mod relay;
mod schema;
mod sensitive;
mod shim;
pub mod tfplugin;
mod validator;
pub mod value;
mod warm;

pub use self::client::Client;
pub use self::interface::{Interface, Member, Members, Shape, Syntax};
pub use self::pool::{Pool, schema_file};
pub use self::refresher::Refresher;
pub use self::schema::Schemas;
pub use self::shim::Shim;
pub use self::validator::Validator;
pub use self::warm::{Attachment, Launch, handover_folder};
