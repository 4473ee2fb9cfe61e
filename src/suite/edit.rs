//! Reads a step's `edit`, and makes the program that it leads to.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::model::{schema, urn};
use crate::program::{Program, Programs, ResourceEdit};
use crate::support::Problem;
use crate::support::yaml::Node;

/// Reads a step's `edit` and applies it to each program in `current`. Returns the edited programs, and the edits.
pub(super) fn read(
    node: &Node,
    current: &Programs,
) -> Result<(Programs, Vec<ResourceEdit>), Problem> {
    let mut programs: Vec<Program> = current
        .0
        .iter()
        .map(|program| Program::clone(program))
        .collect();
    let mut edits = Vec::new();
    for node in node.one_or_many() {
        let edit = resource_edit(node)?;
        for program in &mut programs {
            *program = program
                .edited(&edit)
                .map_err(|problem| problem.at(node.place()))?;
        }
        edits.push(edit);
    }
    Ok((
        Programs(programs.into_iter().map(Arc::new).collect()),
        edits,
    ))
}

/// Reads the edit of one resource, which must change something.
fn resource_edit(node: &Node) -> Result<ResourceEdit, Problem> {
    let fields = schema::fields(node, "an edit", "edit")?;
    let set = fields.read("set", Node::entries)?.unwrap_or_default();
    let mut unknown = IndexMap::new();
    for (path, extent) in fields.read("unknown", Node::entries)?.unwrap_or_default() {
        unknown.insert(path.string()?, extent.variant("part of a value")?);
    }
    let edit = ResourceEdit {
        resource: urn::address(fields.need("resource")?.text()?),
        remove: fields.read("remove", Node::strings)?.unwrap_or_default(),
        set: expressions(set)?,
        unknown,
        move_to: fields.read("move_to", Node::string)?,
        add: fields.read("add", Node::string)?.unwrap_or_default(),
    };
    if edit.paths().is_empty() && edit.move_to.is_none() && edit.add.is_empty() {
        return Err(node
            .problem("this edit changes no argument")
            .hint("add `set`, `remove`, `unknown`, `move_to` or `add`"));
    }
    Ok(edit)
}

/// Reads the entries of `set`, each of which is a path with an HCL expression.
fn expressions(entries: &[(Node, Node)]) -> Result<IndexMap<String, String>, Problem> {
    let mut expressions = IndexMap::new();
    for (path, value) in entries {
        let path = path.string()?;
        let text = if value.is_null() {
            "null".to_owned()
        } else {
            let hint = "write HCL in quotes, as in '{ team = \"a\" }'";
            value.string().map_err(|problem| problem.hint(hint))?
        };
        expressions.insert(path, text);
    }
    Ok(expressions)
}
