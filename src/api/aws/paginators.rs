//! How an operation gives its results in pages, from its service's `paginators-1.json`.

use super::models::read;
use super::operation::AwsOperation;
use crate::api::operation::{ApiOperation, Direction, Paging};
use crate::support::leaves;

/// `None` also for an operation whose token or results are not plain members of its answer.
pub fn of(operation: &AwsOperation) -> Option<Paging> {
    let api = &operation.api;
    // Some services have no paginators.
    let load =
        || serde_json::from_slice(&read(&api.folder, "paginators-1.json", u64::MAX).ok()?).ok();
    let own =
        &api.paginators.get_or_init(|| load().unwrap_or_default())["pagination"][operation.name()];
    let member = |name: &str| {
        operation
            .shape(Direction::Output)
            .field(name)
            .map(|_| name.to_owned())
    };
    Some(Paging {
        request_token: own["input_token"].as_str()?.into(),
        answer_token: member(own["output_token"].as_str()?)?,
        more: own["more_results"].as_str().and_then(member),
        results: leaves(&own["result_key"])
            .into_iter()
            .map(member)
            .collect::<Option<_>>()?,
    })
}
