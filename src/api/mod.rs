//! Names, decodes and encodes the calls of a cloud API.

pub mod aws;
mod error;
pub mod google;
mod interface;
pub mod names;
mod operation;
mod reply;
pub mod rest;

use std::path::Path;
use std::sync::Arc;

use self::aws::AwsApi;
pub use self::error::ApiError;
use self::error::CodecError;
pub use self::interface::{Api, ClientKey};
pub use self::operation::{
    ApiOperation, AsyncWrites, Call, Direction, Limits, Operation, PAGE_TOKENS, StandardError,
};
pub use self::reply::{Reply, is_denied, is_not_found, is_throttled};
use self::rest::RestApi;
use crate::target::Target;

/// AWS's API, as the models in botocore's `data` folder describe it.
pub fn open(models: &Path) -> Result<Arc<dyn Api>, CodecError> {
    Ok(Arc::new(AwsApi::open(models)?))
}

/// An API that also knows the names of these targets' calls, with no server running.
pub fn naming(api: Arc<dyn Api>, targets: &[Arc<Target>]) -> Arc<dyn Api> {
    let servers = targets
        .iter()
        .map(|target| RestApi::new(&target.server, Arc::default(), "", ""))
        .collect();
    rest::with_targets(api, servers)
}
