//! Holds the calls and parameters that a suite names to the API models.

use serde_json::Value;

use super::error::NameError;
use super::interface::Api;
use super::operation::{Direction, Operation};
use crate::model::CallPattern;
use crate::support::Problem;
use crate::support::yaml::Node;

fn refused(node: &Node, error: NameError) -> Problem {
    node.problem(error.message).maybe_hint(error.hint)
}

pub fn operation(node: &Node, api: &dyn Api) -> Result<Operation, Problem> {
    api.operation(node.text()?).map_err(|error| refused(node, error))
}

/// The pattern and the operations that it matches, which are left unlisted if it spans services.
pub fn pattern(node: &Node, api: &dyn Api) -> Result<(CallPattern, Vec<Operation>), Problem> {
    let text = match node.text()? {
        "*" => "*:*",
        text => text,
    };
    let operations = api.matching(text).map_err(|error| refused(node, error))?;
    Ok((CallPattern::new(&api.canonical(text)), operations))
}

/// The parameters of a call to make. `call` takes the blame for one that is missing.
pub fn params(call: &Node, node: Option<&Node>, operation: &Operation) -> Result<Value, Problem> {
    node.map(Node::entries).transpose()?;
    let params = node.filter(|node| !node.is_null()).map_or_else(|| serde_json::json!({}), Node::json);
    operation.check_params(&params).map_err(|error| {
        node.map_or(call, |node| node.locate(&error.path)).problem(error.message).maybe_hint(error.hint)
    })?;
    Ok(params)
}

/// Checks that some operation has a member at `path`.
pub fn check_path(
    node: &Node,
    operations: &[Operation],
    side: Direction,
    path: &[&str],
) -> Result<(), Problem> {
    let errors: Vec<_> =
        operations.iter().filter_map(|operation| operation.check_path(side, path).err()).collect();
    if errors.len() < operations.len() {
        return Ok(());
    }
    errors
        .into_iter()
        .min_by_key(|error| error.hint.is_none())
        .map_or(Ok(()), |error| Err(refused(node, error)))
}

/// A `where`: dotted paths, or maps within maps, to the values to match.
pub fn filter(node: &Node, operations: &[Operation]) -> Result<Value, Problem> {
    fn check<'a>(node: &'a Node, operations: &[Operation], above: &[&'a str]) -> Result<(), Problem> {
        for (key, value) in node.entries()? {
            let path: Vec<_> = above.iter().copied().chain(key.key().split('.')).collect();
            check_path(key, operations, Direction::Input, &path)?;
            for inner in value.one_or_many().iter().filter(|inner| inner.is_map()) {
                check(inner, operations, &path)?;
            }
        }
        Ok(())
    }
    check(node, operations, &[])?;
    Ok(node.json())
}
