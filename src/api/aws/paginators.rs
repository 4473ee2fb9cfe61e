//! How an operation gives its results in pages, from its service's `paginators-1.json` or else from its members.

use super::model::Kind;
use super::models::read_json;
use super::operation::AwsOperation;
use crate::api::operation::{ApiOperation, Direction, PAGE_TOKENS, Paging};
use crate::support::leaves;

/// The members by which an operation pages. `None` if the operation has no pages, or if its token or results are
/// not top-level members of its response.
pub fn of(operation: &AwsOperation) -> Option<Paging> {
    let api = &operation.api;
    // Some services have no paginators.
    let paginators = api
        .paginators
        .get_or_init(|| read_json(&api.folder, "paginators-1.json").unwrap_or_default());
    let paginator = &paginators["pagination"][operation.name()];
    if paginator.is_null() {
        return from_members(operation);
    }
    let mut results = Vec::new();
    // `result_key` is one name or a list of names.
    for name in leaves(&paginator["result_key"]) {
        results.push(output_member(operation, name)?);
    }
    let more = paginator["more_results"].as_str();
    Some(Paging {
        request_token: paginator["input_token"].as_str()?.into(),
        answer_token: output_member(operation, paginator["output_token"].as_str()?)?,
        more: more.and_then(|name| output_member(operation, name)),
        results,
    })
}

/// The paging of an operation that has no paginator, and yet takes and returns a page token. Its results are the lists in
/// its response.
fn from_members(operation: &AwsOperation) -> Option<Paging> {
    let (answer_token, request_token) =
        PAGE_TOKENS.into_iter().find(|(in_output, in_request)| {
            output_member(operation, in_output).is_some()
                && operation
                    .shape(Direction::Input)
                    .field(in_request)
                    .is_some()
        })?;
    let lists = operation
        .shape(Direction::Output)
        .fields()
        .filter(|(_, field)| field.kind() == Kind::List);
    Some(Paging {
        request_token: request_token.into(),
        answer_token: answer_token.into(),
        more: ["IsTruncated", "Truncated"]
            .into_iter()
            .find_map(|name| output_member(operation, name)),
        results: lists.map(|(name, _)| name.to_owned()).collect(),
    })
}

/// The name, if the operation's output has a member of that name.
fn output_member(operation: &AwsOperation, name: &str) -> Option<String> {
    operation.shape(Direction::Output).field(name)?;
    Some(name.to_owned())
}
