//! One operation, and what its model says about it.

use std::fmt;
use std::sync::Arc;

use super::model::{OperationModel, Protocol, Service, Typed};
use crate::api::operation::Direction;

const TOKEN_NAMES: &[&str] = &["ClientToken", "ClientRequestToken", "IdempotencyToken"];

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

    pub fn service(&self) -> &str {
        &self.api.name
    }

    pub fn name(&self) -> &str {
        self.api.operations.get_index(self.index).map_or("", |(name, _)| name)
    }

    /// `service:AwsOperation`.
    pub fn call(&self) -> String {
        format!("{}:{}", self.service(), self.name())
    }

    /// The parameter by which the service can tell a retry from a new call.
    pub fn token(&self) -> Option<&str> {
        let fields = || self.shape(Direction::Input).fields();
        fields()
            .find(|(_, field)| field.member.idempotency_token)
            .or_else(|| fields().find(|(name, _)| TOKEN_NAMES.iter().any(|it| it.eq_ignore_ascii_case(name))))
            .map(|(name, _)| name)
    }
}
