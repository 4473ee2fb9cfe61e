//! Changes a resource's arguments in the syntax tree of a program's copy.

use std::path::PathBuf;

use hcl_edit::Ident;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block, Body, Structure};
use indexmap::IndexMap;
use itertools::Itertools;

use super::files::Program;
use super::hcl::parse_hcl;
use crate::model::address::{Address, Instance};
use crate::support::Problem;

/// A path is the names on the way to an argument, with an index after each block's: `rule.0.expiration.0.days`.
#[derive(Default)]
pub struct ResourceEdit {
    pub resource: String,
    /// Arguments, single blocks, or all the blocks of one name. They go before anything is set.
    pub remove: Vec<String>,
    /// Each path with an HCL expression. A block that is on the way is made if it is the next of its name.
    pub set: IndexMap<String, String>,
    /// Top-level blocks for the resource's module. One that the module already has is left as it is.
    pub add: String,
}

impl Program {
    pub fn edited(&self, edit: &ResourceEdit) -> Result<Self, Problem> {
        let not_an_address = || {
            Problem::new(format!("`{}` is not a resource's address", edit.resource))
                .hint("name a resource, as in `module.app.aws_iam_role.it`")
        };
        let address = Address::parse(&edit.resource)
            .ok_or_else(not_an_address)?
            .block();
        let mut folder = &self.root;
        for Instance { name, .. } in &address.modules {
            let called = self.calls.get(&(folder.clone(), name.clone()));
            folder = called
                .ok_or_else(|| Problem::new(format!("the program calls no module `{name}`")))?;
        }
        let labels = [address.type_name.as_str(), address.resource.name.as_str()];
        let is_it = |block: &Block| {
            !address.is_data && block.has_ident("resource") && block.has_exact_labels(&labels)
        };
        let mut files = self
            .bodies()
            .filter(|(path, _)| path.parent() == Some(folder))
            .collect_vec();
        let mut added = parse_hcl("add", &edit.add)
            .map_err(|problem| Problem::new(problem.message))?
            .into_blocks()
            .collect_vec();
        added.retain(|new| {
            !files
                .iter()
                .flat_map(|(_, body)| body.blocks())
                .any(|old| is_same_block(old, new))
        });

        let Some((path, body)) = files.iter_mut().find(|(_, body)| body.blocks().any(is_it)) else {
            let problem = Problem::new(format!("no .tf file of the program declares `{address}`"));
            return Err(problem.hint(
                "name a resource, as in `module.app.aws_iam_role.it`; JSON files cannot be edited",
            ));
        };
        for block in body.blocks_mut().filter(|block| is_it(block)) {
            edit.remove
                .iter()
                .try_for_each(|path| remove(&mut block.body, &steps(path)?, path))?;
            edit.set
                .iter()
                .try_for_each(|(path, text)| set(&mut block.body, &steps(path)?, path, text))?;
        }
        let text = format!("{body}\n{}", Body::from_iter(added));
        let mut program = self.clone();
        program.note_words(folder, &text);
        program.files.insert((*path).clone(), Some(text));
        Ok(program)
    }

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

fn is_same_block(one: &Block, other: &Block) -> bool {
    let labels = other
        .labels
        .iter()
        .map(|label| label.as_str())
        .collect_vec();
    !labels.is_empty() && one.has_ident(&other.ident) && one.has_exact_labels(&labels)
}

/// A name, with its index if it is a block's.
type Step = (Ident, Option<usize>);

fn steps(path: &str) -> Result<Vec<Step>, Problem> {
    let step = |pair: &[&str]| {
        Some((
            Ident::try_new(pair[0]).ok()?,
            pair.get(1).map(|index| index.parse()).transpose().ok()?,
        ))
    };
    path.split('.').collect_vec().chunks(2).map(step).collect::<Option<_>>().ok_or_else(|| {
        Problem::new(format!("`{path}` is not the path of an argument or a block"))
            .hint("put an index after each block, as in `rule.0.status`; a map or a list is set whole")
    })
}

fn positions(body: &Body, name: &str) -> Vec<usize> {
    body.iter()
        .positions(|it| it.as_block().is_some_and(|block| block.has_ident(name)))
        .collect()
}

fn inner(body: &mut Body, at: usize) -> Option<&mut Body> {
    Some(&mut body.get_mut(at)?.as_block_mut()?.body)
}

fn remove(body: &mut Body, steps: &[Step], path: &str) -> Result<(), Problem> {
    let missing = || {
        Problem::new(format!("the resource has no `{path}` to remove")).hint("check its spelling")
    };
    let [(name, index), rest @ ..] = steps else {
        return Ok(());
    };
    let doomed = match index {
        Some(index) => vec![*positions(body, name).get(*index).ok_or_else(missing)?],
        None => {
            let is_named = |structure: &Structure| super::hcl::name_of(structure) == name.as_str();
            body.iter().positions(is_named).collect()
        }
    };
    match doomed[..] {
        [] => return Err(missing()),
        [at] if !rest.is_empty() => {
            return remove(inner(body, at).ok_or_else(missing)?, rest, path);
        }
        _ => doomed
            .into_iter()
            .rev()
            .for_each(|at| drop(body.remove(at))),
    }
    body.set_prefer_oneline(false);
    Ok(())
}

fn set(body: &mut Body, steps: &[Step], path: &str, text: &str) -> Result<(), Problem> {
    body.set_prefer_oneline(false);
    match steps {
        [] if text.split_whitespace().join("") == "{}" => Ok(()),
        [] => Err(Problem::new(format!("`{path}` is a block"))
            .hint("set its arguments, or write `{}` to add it empty")),
        [(name, None), ..] => {
            body.remove_attribute(name);
            body.push(Attribute::new(name.clone(), expression(path, text)?));
            Ok(())
        }
        [(name, Some(index)), rest @ ..] => {
            let count = positions(body, name).len();
            if *index == count {
                body.push(Block::new(name.clone()));
            }
            let block = positions(body, name)
                .get(*index)
                .and_then(|at| inner(body, *at));
            let missing = || {
                Problem::new(format!("`{path}` skips a block"))
                    .hint(format!("the next is `{name}.{count}`"))
            };
            set(block.ok_or_else(missing)?, rest, path, text)
        }
    }
}

fn expression(path: &str, text: &str) -> Result<Expression, Problem> {
    let body = parse_hcl(path, &format!("value = {}\n", text.trim()))
        .ok()
        .filter(|body| body.len() == 1);
    body.and_then(|body| Some(body.into_attributes().next()?.value))
        .ok_or_else(|| {
            Problem::new(format!("the value of `{path}` is not an HCL expression"))
                .hint("a text needs its quotes: '\"like this\"'")
        })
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
            remove: remove.iter().map(|it| it.to_string()).collect(),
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
            .map(|it| one_line(&it.as_text(Some(&[&edit.resource])).unwrap()))
            .map_err(|it| it.message)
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
