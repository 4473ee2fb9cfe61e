//! One operation, and what its model says about it.

use crate::api::operation::Call;
use std::any::Any;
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

    /// The operation behind a call, if it is one of AWS's.
    pub fn of(call: &Call) -> Option<&Self> {
        (&*call.operation as &dyn Any).downcast_ref()
    }

    /// Every operation of the same service.
    pub fn siblings(&self) -> impl Iterator<Item = Self> {
        (0..self.api.operations.len()).map(|index| Self { index, ..self.clone() })
    }

    /// The names of the error shapes that the operation declares.
    pub fn error_names(&self) -> impl Iterator<Item = &str> {
        self.model().errors.iter().map(|error| error.shape.as_str())
    }

    pub fn speaks_json(&self) -> bool {
        matches!(self.protocol, Protocol::Json | Protocol::RestJson)
    }

    pub fn shape(&self, side: Direction) -> Typed<'_> {
        self.api.typed(match side {
            Direction::Input => self.model().input.as_ref(),
            Direction::Output => self.model().output.as_ref(),
        })
    }
}
