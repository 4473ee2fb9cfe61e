//! Changes a resource's arguments in the syntax tree of a program's copy.
//!
//! An *edit* is a `ResourceEdit`: what to remove from one resource, what to set in it, and which blocks to add beside
//! it. A *path* such as `rule.0.status` names an argument or a nested block. Each name in a path, with the index after
//! it, is a *segment*.

use std::path::{Path, PathBuf};

use hcl_edit::Ident;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block, Body};
use indexmap::IndexMap;
use itertools::Itertools;

use super::files::Program;
use super::hcl::{name_of, parse_hcl};
use crate::model::address::{Address, Instance};
use crate::support::Problem;

/// The changes to one resource.
///
/// A path names an argument and the blocks around it, with an index after each block's name:
/// `rule.0.expiration.0.days`.
#[derive(Default)]
pub struct ResourceEdit {
    pub resource: String,
    /// Arguments, single blocks, or all the blocks of one name. These are removed before anything is set.
    pub remove: Vec<String>,
    /// Each path with an HCL expression. A missing block in the path is added if its index is the next unused one.
    pub set: IndexMap<String, String>,
    /// Top-level blocks for the resource's module. A block that the module already has is left as it is.
    pub add: String,
}

impl Program {
    /// Returns a copy of the program in which one resource has been edited. Fails if no `.tf` file declares the
    /// resource, or if a path or an expression of the edit is not valid for it.
    pub fn edited(&self, edit: &ResourceEdit) -> Result<Self, Problem> {
        let Some(address) = Address::parse(&edit.resource) else {
            let problem = Problem::new(format!("`{}` is not a resource's address", edit.resource));
            return Err(problem.hint("name a resource, as in `module.app.aws_iam_role.it`"));
        };
        // All instances of a resource share one block, so the instance keys are dropped.
        let address = address.block();
        let folder = self.module_folder(&address)?;
        let files = self
            .bodies()
            .filter(|(path, _)| path.parent() == Some(folder))
            .collect_vec();
        let mut added = blocks_to_add(edit)?;
        for old in files.iter().flat_map(|(_, body)| body.blocks()) {
            added.retain(|new| !is_same_block(old, new));
        }

        let declaring_file = files
            .into_iter()
            .find(|(_, body)| body.blocks().any(|block| declares(block, &address)));
        let Some((path, mut body)) = declaring_file else {
            let problem = Problem::new(format!("no .tf file of the program declares `{address}`"));
            return Err(problem.hint(
                "name a resource, as in `module.app.aws_iam_role.it`; JSON files cannot be edited",
            ));
        };
        for block in body.blocks_mut() {
            if declares(block, &address) {
                apply(edit, &mut block.body)?;
            }
        }
        let text = format!("{body}\n{}", Body::from_iter(added));
        let mut program = self.clone();
        program.note_words(folder, &text);
        program.files.insert(path.clone(), Some(text));
        Ok(program)
    }

    /// Follows the module calls in an address to the folder of the module that declares the resource.
    fn module_folder(&self, address: &Address) -> Result<&Path, Problem> {
        let mut folder = &self.root;
        for Instance { name, .. } in &address.modules {
            let Some(called) = self.calls.get(&(folder.clone(), name.clone())) else {
                return Err(Problem::new(format!(
                    "the program calls no module `{name}`"
                )));
            };
            folder = called;
        }
        Ok(folder)
    }

    /// Returns a copy of the program in which a resource has `ignore_changes = all`.
    pub fn ignoring_changes(&self, resource: &str) -> Result<Self, Problem> {
        let set = [("lifecycle.0.ignore_changes".into(), "all".into())].into();
        self.edited(&ResourceEdit {
            resource: resource.into(),
            set,
            ..ResourceEdit::default()
        })
    }

    /// The syntax tree of each file that is in HCL.
    pub(super) fn bodies(&self) -> impl Iterator<Item = (&PathBuf, Body)> {
        self.files.iter().filter_map(|(path, text)| {
            Some((path, hcl_edit::parser::parse_body(text.as_ref()?).ok()?))
        })
    }
}

fn blocks_to_add(edit: &ResourceEdit) -> Result<Vec<Block>, Problem> {
    let body = parse_hcl("add", &edit.add).map_err(|problem| Problem::new(problem.message))?;
    Ok(body.into_blocks().collect())
}

/// Whether a block declares the resource at this address, in whatever module.
fn declares(block: &Block, address: &Address) -> bool {
    let labels = [address.type_name.as_str(), address.resource.name.as_str()];
    !address.is_data && block.has_ident("resource") && block.has_exact_labels(&labels)
}

/// Whether two blocks declare the same thing. Blocks without labels, such as `locals`, never do.
fn is_same_block(old: &Block, new: &Block) -> bool {
    let labels = new.labels.iter().map(|label| label.as_str()).collect_vec();
    !labels.is_empty() && old.has_ident(&new.ident) && old.has_exact_labels(&labels)
}

/// Makes an edit's removals, and then its settings, in the body of a resource.
fn apply(edit: &ResourceEdit, body: &mut Body) -> Result<(), Problem> {
    for path in &edit.remove {
        remove(body, &segments(path)?, path)?;
    }
    for (path, text) in &edit.set {
        set(body, &segments(path)?, path, text)?;
    }
    Ok(())
}

/// One name in a path, with its index if it names a block.
struct Segment {
    name: Ident,
    index: Option<usize>,
}

/// Parses a path such as `rule.0.status` into its names and their indices.
fn segments(path: &str) -> Result<Vec<Segment>, Problem> {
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
fn remove(body: &mut Body, segments: &[Segment], path: &str) -> Result<(), Problem> {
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
fn set(body: &mut Body, segments: &[Segment], path: &str, text: &str) -> Result<(), Problem> {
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::program::Offline;
    use crate::support::one_line;

    const BUCKET: &str = "resource \"t\" \"a\" { name = \"a\" }\nresource \"t\" \"b\" {\n  name = \"b\" # kept\n  \
        rule { days = 1 }\n  rule { days = 2 }\n  dynamic \"grant\" {\n    for_each = []\n    content {}\n  }\n}\n";

    fn edit(resource: &str, remove: &[&str], set: &[(&str, &str)]) -> ResourceEdit {
        ResourceEdit {
            resource: resource.into(),
            remove: remove.iter().map(|path| path.to_string()).collect(),
            set: set
                .iter()
                .map(|(path, text)| (path.to_string(), text.to_string()))
                .collect(),
            add: String::new(),
        }
    }

    fn text(edit: &ResourceEdit) -> Result<String, String> {
        let program = Program::inline_hcl(BUCKET, Path::new("."), &Offline).unwrap();
        program
            .edited(edit)
            .map(|program| one_line(&program.as_text(Some(&[&edit.resource])).unwrap()))
            .map_err(|problem| problem.message)
    }

    #[test]
    fn arguments_and_blocks_are_set_and_removed_at_any_depth() {
        let nested = edit(
            "t.b",
            &["rule.0", "grant"],
            &[("rule.0.days", "3"), ("rule.1.filter.0", "{}")],
        );
        assert_eq!(
            text(&nested).unwrap(),
            r#"resource "t" "b" { name = "b" # kept rule { days = 3 } rule { filter {} } }"#
                .replace("{}", "{ }")
        );
        let short = edit("t.a", &[], &[("tags", "{ a = var.x }")]);
        assert_eq!(
            text(&short).unwrap(),
            r#"resource "t" "a" { name = "a" tags = { a = var.x } }"#
        );
    }

    #[test]
    fn what_is_not_there_and_what_is_more_than_an_expression_are_refused() {
        for (wrong, words) in [
            (edit("t.c", &["name"], &[]), "declares `t.c`"),
            (edit("module.m.t.a", &["name"], &[]), "no module `m`"),
            (edit("t.a", &["nmae"], &[]), "no `nmae`"),
            (edit("t.b", &[], &[("rule.3.days", "1")]), "skips a block"),
            (edit("t.b", &[], &[("tags.team", "1")]), "not the path"),
            (
                edit("t.a", &[], &[("name", "1\nother = 2")]),
                "not an HCL expression",
            ),
        ] {
            assert!(text(&wrong).unwrap_err().contains(words), "{words}");
        }
    }

    #[test]
    fn a_modules_resource_is_changed_where_it_is_declared_and_the_users_file_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("inner/main.tf");
        crate::support::write_whole(&file, BUCKET.as_bytes()).unwrap();
        let program = Program::inline_hcl(
            "module \"m\" { source = \"./inner\" }",
            folder.path(),
            &Offline,
        )
        .unwrap();
        let edited = program
            .edited(&edit("module.m[0].t.a", &[], &[("name", "\"new\"")]))
            .unwrap();
        assert!(edited.files[&file].as_ref().unwrap().contains("\"new\""));
        assert_eq!(std::fs::read_to_string(file).unwrap(), BUCKET);
    }
}
