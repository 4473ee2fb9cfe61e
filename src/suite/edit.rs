//! Reads a step's `edit`, and makes the program that it leads to.

use std::sync::Arc;

use crate::model::{Language, schema};
use crate::program::{Program, Programs, ResourceEdit};
use crate::support::Problem;
use crate::support::yaml::Node;

/// The edited program, and the paths that were set or removed.
pub(super) fn read(node: &Node, current: &Programs) -> Result<(Programs, Vec<String>), Problem> {
    let [program] = &current.0[..] else {
        return Err(needs_terraform(node));
    };
    if program.language != Language::Terraform {
        return Err(needs_terraform(node));
    }
    let (mut program, mut paths) = (Program::clone(program), Vec::new());
    for node in node.one_or_many() {
        let edit = one(node)?;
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

fn one(node: &Node) -> Result<ResourceEdit, Problem> {
    let fields = schema::fields(node, "an edit", "edit")?;
    let expression = |(path, value): &(Node, Node)| {
        let text = if value.is_null() {
            Ok("null".into())
        } else {
            value.string()
        };
        Ok((
            path.string()?,
            text.map_err(|problem| problem.hint("write HCL in quotes, as in '{ team = \"a\" }'"))?,
        ))
    };
    let set = fields.read("set", Node::entries)?.unwrap_or_default();
    let edit = ResourceEdit {
        resource: fields.need("resource")?.string()?,
        remove: fields.read("remove", Node::strings)?.unwrap_or_default(),
        set: set.iter().map(expression).collect::<Result<_, Problem>>()?,
        add: fields.read("add", Node::string)?.unwrap_or_default(),
    };
    if edit.remove.is_empty() && edit.set.is_empty() {
        return Err(node
            .problem("this edit changes no argument")
            .hint("add `set` or `remove`"));
    }
    Ok(edit)
}
