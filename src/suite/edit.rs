//! Reads a step's `edit`, and makes the program that it leads to.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::model::{Language, schema};
use crate::program::{Program, Programs, ResourceEdit};
use crate::support::Problem;
use crate::support::yaml::Node;

/// Reads a step's `edit` and applies it to `current`, which must be one Terraform program. Returns the edited program,
/// and the paths that were set or removed.
pub(super) fn read(node: &Node, current: &Programs) -> Result<(Programs, Vec<String>), Problem> {
    let [program] = &current.0[..] else {
        return Err(needs_terraform(node));
    };
    if program.language != Language::Terraform {
        return Err(needs_terraform(node));
    }
    let mut program = Program::clone(program);
    let mut paths = Vec::new();
    for node in node.one_or_many() {
        let edit = resource_edit(node)?;
        program = program
            .edited(&edit)
            .map_err(|problem| problem.at(node.place()))?;
        paths.extend(edit.remove.into_iter().chain(edit.set.into_keys()));
    }
    Ok((Programs(vec![Arc::new(program)]), paths))
}

fn needs_terraform(node: &Node) -> Problem {
    node.problem("only a Terraform program can be edited")
        .hint("give the step a whole new program, or `vars`")
}

/// Reads the edit of one resource, which must set or remove something.
fn resource_edit(node: &Node) -> Result<ResourceEdit, Problem> {
    let fields = schema::fields(node, "an edit", "edit")?;
    let set = fields.read("set", Node::entries)?.unwrap_or_default();
    let edit = ResourceEdit {
        resource: fields.need("resource")?.string()?,
        remove: fields.read("remove", Node::strings)?.unwrap_or_default(),
        set: expressions(set)?,
        add: fields.read("add", Node::string)?.unwrap_or_default(),
    };
    if edit.remove.is_empty() && edit.set.is_empty() {
        return Err(node
            .problem("this edit changes no argument")
            .hint("add `set` or `remove`"));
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
