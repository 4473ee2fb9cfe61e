//! Checks the calls and parameters that a suite names against the API models.
//!
//! A `Node` is a value in the suite's YAML, with its position. A `Problem` is an error that is shown at such a
//! position.

use serde_json::Value;

use super::error::NameError;
use super::interface::Api;
use super::operation::{Direction, Operation};
use crate::model::CallPattern;
use crate::support::Problem;
use crate::support::yaml::Node;

pub fn name_problem(node: &Node, error: NameError) -> Problem {
    node.problem(error.message).maybe_hint(error.hint)
}

pub fn operation(node: &Node, api: &dyn Api) -> Result<Operation, Problem> {
    api.operation(node.text()?)
        .map_err(|error| name_problem(node, error))
}

/// Reads a call pattern, and returns it with the operations that it matches. The list is empty if the pattern spans
/// services.
pub fn pattern(node: &Node, api: &dyn Api) -> Result<(CallPattern, Vec<Operation>), Problem> {
    let text = match node.text()? {
        "*" => "*:*",
        text => text,
    };
    let operations = api
        .matching(text)
        .map_err(|error| name_problem(node, error))?;
    Ok((CallPattern::new(&api.canonical(text)), operations))
}

/// Reads and checks a call's parameters. A missing parameter is reported at `call`.
pub fn params(call: &Node, node: Option<&Node>, operation: &Operation) -> Result<Value, Problem> {
    let mut params = serde_json::json!({});
    if let Some(node) = node {
        // Asking for the entries refuses parameters that are neither a map nor null.
        node.entries()?;
        if !node.is_null() {
            params = node.json();
        }
    }
    if let Err(error) = operation.check_params(&params) {
        let place = node.map_or(call, |node| node.locate(&error.path));
        return Err(place.problem(error.message).maybe_hint(error.hint));
    }
    Ok(params)
}

/// Checks that some operation has a member at `path`. An empty `any_of` passes. If every operation lacks the member, an
/// error that has a hint is preferred, and is reported at `node`.
pub fn check_path(
    node: &Node,
    any_of: &[Operation],
    side: Direction,
    path: &[&str],
) -> Result<(), Problem> {
    let mut errors = Vec::new();
    for operation in any_of {
        let Err(error) = operation.check_path(side, path) else {
            return Ok(());
        };
        errors.push(error);
    }
    let most_helpful = errors.into_iter().min_by_key(|error| error.hint.is_none());
    match most_helpful {
        Some(error) => Err(name_problem(node, error)),
        None => Ok(()),
    }
}

/// Reads a `where` filter, whose keys are dotted paths or nested maps of the call's parameters.
pub fn filter(node: &Node, operations: &[Operation]) -> Result<Value, Problem> {
    check_filter_keys(node, operations, &[])?;
    Ok(node.json())
}

/// Checks that each key of a filter's map names a parameter. `above` is the path to the map.
fn check_filter_keys<'a>(
    node: &'a Node,
    operations: &[Operation],
    above: &[&'a str],
) -> Result<(), Problem> {
    for (key, value) in node.entries()? {
        let mut path = above.to_vec();
        path.extend(key.key().split('.'));
        check_path(key, operations, Direction::Input, &path)?;
        for inner in value.one_or_many().iter().filter(|inner| inner.is_map()) {
            check_filter_keys(inner, operations, &path)?;
        }
    }
    Ok(())
}
