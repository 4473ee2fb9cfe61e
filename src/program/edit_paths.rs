//! Sets and removes the arguments and blocks that a path names, in the syntax tree of one block.
//!
//! A *path* such as `rule.0.status` names an argument or a nested block. Each name in a path, with the index after it,
//! is a *segment*.

use hcl_edit::Ident;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block, Body};
use itertools::Itertools;

use super::hcl::{name_of, parse_hcl};
use crate::support::Problem;

/// One name in a path, with its index if it names a block.
pub(super) struct Segment {
    name: Ident,
    index: Option<usize>,
}

/// Parses a path such as `rule.0.status` into its names and their indices.
pub(super) fn segments(path: &str) -> Result<Vec<Segment>, Problem> {
    let malformed = || {
        let hint =
            "put an index after each block, as in `rule.0.status`; a map or a list is set whole";
        Problem::new(format!(
            "`{path}` is not the path of an argument or a block"
        ))
        .hint(hint)
    };
    let mut segments = Vec::new();
    let mut parts = path.split('.');
    while let Some(name) = parts.next() {
        let name = Ident::try_new(name).map_err(|_| malformed())?;
        let index = match parts.next() {
            Some(index) => Some(index.parse().map_err(|_| malformed())?),
            None => None,
        };
        segments.push(Segment { name, index });
    }
    Ok(segments)
}

/// The positions in a body of the blocks that have this name.
fn block_positions(body: &Body, name: &str) -> Vec<usize> {
    body.iter()
        .positions(|structure| {
            structure
                .as_block()
                .is_some_and(|block| block.has_ident(name))
        })
        .collect()
}

/// The body of the nested block that has this name and this index among the blocks of that name.
fn nested_body<'b>(body: &'b mut Body, name: &str, index: usize) -> Option<&'b mut Body> {
    let position = *block_positions(body, name).get(index)?;
    Some(&mut body.get_mut(position)?.as_block_mut()?.body)
}

/// Removes the argument or the blocks at the path `segments`, and fails if there are none. `path` is the whole path as
/// it was written, for messages.
pub(super) fn remove(body: &mut Body, segments: &[Segment], path: &str) -> Result<(), Problem> {
    let missing = || {
        Problem::new(format!("the resource has no `{path}` to remove")).hint("check its spelling")
    };
    let [Segment { name, index }, rest @ ..] = segments else {
        return Ok(());
    };
    let positions = match *index {
        Some(index) if !rest.is_empty() => {
            let nested = nested_body(body, name, index).ok_or_else(missing)?;
            return remove(nested, rest, path);
        }
        Some(index) => Vec::from_iter(block_positions(body, name).get(index).copied()),
        None => body
            .iter()
            .positions(|structure| name_of(structure) == name.as_str())
            .collect(),
    };
    if positions.is_empty() {
        return Err(missing());
    }
    // Removing from the end keeps the earlier positions valid.
    for position in positions.into_iter().rev() {
        body.remove(position);
    }
    body.set_prefer_oneline(false);
    Ok(())
}

/// Sets the argument at the path `segments` to the expression in `text`, adding the blocks that the path needs. `path`
/// is the whole path as it was written, for messages. Fails if the path ends at a block and `text` is not `{}`, if an
/// index would leave a gap among the blocks, or if `text` is not an expression.
pub(super) fn set(
    body: &mut Body,
    segments: &[Segment],
    path: &str,
    text: &str,
) -> Result<(), Problem> {
    body.set_prefer_oneline(false);
    let [Segment { name, index }, rest @ ..] = segments else {
        // The path ended at a block, which exists by now. The only value that a block can be given is `{}`.
        if text.split_whitespace().join("") == "{}" {
            return Ok(());
        }
        let problem = Problem::new(format!("`{path}` is a block"));
        return Err(problem.hint("set its arguments, or write `{}` to add it empty"));
    };
    let Some(index) = *index else {
        body.remove_attribute(name);
        body.push(Attribute::new(name.clone(), expression(path, text)?));
        return Ok(());
    };
    let count = block_positions(body, name).len();
    if index == count {
        body.push(Block::new(name.clone()));
    }
    let Some(nested) = nested_body(body, name, index) else {
        let problem = Problem::new(format!("`{path}` skips a block"));
        return Err(problem.hint(format!("the next is `{name}.{count}`")));
    };
    set(nested, rest, path, text)
}

/// Parses the text that an edit gives for a path, which must be exactly one expression.
fn expression(path: &str, text: &str) -> Result<Expression, Problem> {
    // The text is parsed as the value of a dummy argument. A second item in the body means that the text was more than
    // an expression.
    if let Ok(body) = parse_hcl(path, &format!("value = {}\n", text.trim()))
        && body.len() == 1
        && let Some(attribute) = body.into_attributes().next()
    {
        return Ok(attribute.value);
    }
    let problem = Problem::new(format!("the value of `{path}` is not an HCL expression"));
    Err(problem.hint("a text needs its quotes: '\"like this\"'"))
}

/// The text of the expression that the argument at the path `segments` has, or `None` if there is no such argument.
pub(super) fn expression_at(body: &mut Body, segments: &[Segment]) -> Option<String> {
    let [Segment { name, index }, rest @ ..] = segments else {
        return None;
    };
    match index {
        Some(index) => expression_at(nested_body(body, name, *index)?, rest),
        None => Some(body.get_attribute(name)?.value.to_string()),
    }
}
