//! What the harness needs from a cloud's API, whichever cloud it is.

use std::ffi::OsString;
use std::path::Path;

use bytes::Bytes;
use http::Request;

use super::error::NameError;
use super::operation::{Call, Operation};

pub trait Api: Send + Sync {
    /// The operation that `service:Operation` names.
    fn operation(&self, call: &str) -> Result<Operation, NameError>;
    /// The operations that a pattern names. If the service is a glob, the pattern is only checked, and the list is
    /// empty.
    fn matching(&self, pattern: &str) -> Result<Vec<Operation>, NameError>;
    /// The spelling of a call or a pattern that histories use, since a service may have aliases.
    fn canonical(&self, pattern: &str) -> String;
    /// Finds an operation by the names that an SDK gives it in logs and errors.
    fn by_sdk_name(&self, service: &str, operation: &str) -> Option<Operation>;
    /// The operation that an error's words, such as "creating" and "IAM Role app", most likely stand for.
    fn guess(&self, verb: &str, words: &str) -> Option<Operation>;

    /// The value of a text constant in one of the API's SDKs for Go. `None` if the package or the name is not known.
    fn sdk_constant(&self, import_path: &str, name: &str) -> Option<String>;

    fn serves_host(&self, host: &str) -> bool;
    fn is_signed(&self, request: &Request<Bytes>) -> bool;
    /// Names and decodes a request. `None` means that the request is for no known operation.
    fn identify(&self, request: &Request<Bytes>) -> Option<Call>;
    /// The id that an SDK gives to all its attempts at one call.
    fn invocation_id<'a>(&self, request: &'a Request<Bytes>) -> Option<&'a str>;

    /// Credentials for a child process, which are good for nothing outside the proxy.
    fn new_client_key(&self) -> ClientKey;
    /// The variables that make the API's SDKs use that key and region, and trust the proxy's certificate.
    fn client_environment(&self, key: &ClientKey, region: &str, ca_bundle: &Path) -> Environment;
}

pub type Environment = Vec<(&'static str, OsString)>;

/// The id of the access key that a proxy port gives to its child process. Other processes that find the port do not
/// know the id.
#[derive(Clone)]
pub struct ClientKey(pub String);
