//! One operation, and what its model says about it.

use std::fmt;
use std::sync::Arc;

use super::model::{OperationModel, Protocol, Service, Typed};
use crate::api::operation::{ApiOperation, Direction};

#[derive(Clone)]
pub struct AwsOperation {
    pub(super) api: Arc<Service>,
    pub(super) index: usize,
    /// The protocol of its requests and responses. Some services speak several.
    pub(super) protocol: Protocol,
}

impl fmt::Debug for AwsOperation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.call())
    }
}

impl AwsOperation {
    pub(super) fn find(api: &Arc<Service>, name: &str) -> Option<AwsOperation> {
        let (index, protocol) = (api.operations.get_index_of(name)?, api.metadata.preferred());
        Some(AwsOperation { api: Arc::clone(api), index, protocol })
    }

    pub(super) fn model(&self) -> &OperationModel {
        &self.api.operations[self.index]
    }

    pub(super) fn shape(&self, side: Direction) -> Typed<'_> {
        self.api.typed(match side {
            Direction::Input => self.model().input.as_ref(),
            Direction::Output => self.model().output.as_ref(),
        })
    }
}
