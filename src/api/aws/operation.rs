//! One operation, and what its model says about it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::model::{OperationModel, Protocol, Service, Typed};
use crate::api::operation::{ApiOperation, Call, Direction, Operation};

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
        Some(AwsOperation {
            api: Arc::clone(api),
            index: api.operations.get_index_of(name)?,
            protocol: api.metadata.preferred(),
        })
    }

    pub(super) fn model(&self) -> &OperationModel {
        &self.api.operations[self.index]
    }

    /// The operation behind a call, if it is one of AWS's.
    pub fn of(call: &Call) -> Option<&Self> {
        (&*call.operation as &dyn Any).downcast_ref()
    }

    /// Makes a call without checking its parameters against the model. Such a call is only inspected, and never sent.
    pub fn unchecked_call(operation: Operation, region: &str, params: Value) -> Call {
        let own = (&*operation as &dyn Any).downcast_ref::<Self>();
        let signing_name = own
            .map_or(operation.service(), Self::signing_name)
            .to_owned();
        Call {
            operation,
            params,
            region: region.into(),
            signing_name,
        }
    }

    /// Every operation of the same service.
    pub fn siblings(&self) -> impl Iterator<Item = Self> {
        (0..self.api.operations.len()).map(|index| Self {
            index,
            ..self.clone()
        })
    }

    /// The names of the error shapes that the operation declares.
    pub fn error_names(&self) -> impl Iterator<Item = &str> {
        self.model().errors.iter().map(|error| error.shape.as_str())
    }

    /// Whether the same request, sent again, succeeds and makes nothing.
    pub fn is_idempotent(&self) -> bool {
        self.model().is_idempotent
    }

    pub fn signing_name(&self) -> &str {
        self.api.metadata.signing_name()
    }

    pub fn method(&self) -> &str {
        &self.model().http.method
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
