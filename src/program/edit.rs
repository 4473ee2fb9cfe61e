//! Changes a resource's arguments in the syntax tree of a program's copy.
//!
//! An *edit* is a `ResourceEdit`: what to remove from one resource, what to set in it, and which blocks to add beside
//! it. A *path* such as `rule.0.status` names an argument or a nested block.

use std::path::{Path, PathBuf};

use hcl_edit::structure::{Block, BlockLabel, Body};
use itertools::Itertools;

use super::edit_paths::{expression_at, remove, segments, set};
use super::files::Program;
use super::hcl::{is_access_setting, parse_hcl};
use super::resource_edit::{AWS_PROVIDER, LATER_BLOCK, ResourceEdit};
use crate::model::Language;
use crate::model::address::{Address, Instance};
use crate::support::Problem;

impl Program {
    /// Returns a copy of the program in which one resource has been edited. Fails if no `.tf` file declares the
    /// resource, or if a path or an expression of the edit is not valid for it.
    pub fn edited(&self, edit: &ResourceEdit) -> Result<Self, Problem> {
        if self.language == Language::Pulumi {
            return self.with_input_edit(edit);
        }
        if edit.resource == AWS_PROVIDER {
            return self.with_provider_edit(edit);
        }
        // All instances of a resource share one block, so the instance keys are dropped.
        let address = resource_address(&edit.resource)?.block();
        let folder = self.module_folder(&address)?;
        let mut added = edit.add.clone();
        if !edit.unknown.is_empty() {
            added = format!("{added}\n{LATER_BLOCK}");
        }
        let new_address = edit.move_to.as_deref().map(resource_address).transpose()?;
        if let Some(to) = &new_address {
            let from = address.clone().without_modules();
            added = format!("{added}\nmoved {{\n  from = {from}\n  to = {to}\n}}\n");
        }
        let change = |block: &mut Block| {
            if let Some(to) = &new_address {
                let labels = [&to.type_name, &to.resource.name];
                block.labels = labels.map(|label| BlockLabel::from(label.as_str())).into();
            }
            apply(edit, &mut block.body)
        };
        let edited =
            self.with_block_changed(folder, &|block| declares(block, &address), &change, &added)?;
        edited.ok_or_else(|| {
            Problem::new(format!("no .tf file of the program declares `{address}`")).hint(
                "name a resource, as in `module.app.aws_iam_role.it`; JSON files cannot be edited",
            )
        })
    }

    /// Returns a copy of the program in which `change` has been made to the chosen block of the module in `folder`, and
    /// the blocks of `added` follow in the same file. Returns `None` if no `.tf` file has such a block.
    fn with_block_changed(
        &self,
        folder: &Path,
        is_chosen: &dyn Fn(&Block) -> bool,
        change: &dyn Fn(&mut Block) -> Result<(), Problem>,
        added: &str,
    ) -> Result<Option<Self>, Problem> {
        let files = self
            .bodies()
            .filter(|(path, _)| path.parent() == Some(folder))
            .collect_vec();
        let added = parse_hcl("add", added).map_err(|problem| Problem::new(problem.message))?;
        let mut added = added.into_blocks().collect_vec();
        for old in files.iter().flat_map(|(_, body)| body.blocks()) {
            added.retain(|new| !is_same_block(old, new));
        }
        let declaring_file = files
            .into_iter()
            .find(|(_, body)| body.blocks().any(is_chosen));
        let Some((path, mut body)) = declaring_file else {
            return Ok(None);
        };
        for block in body.blocks_mut() {
            if is_chosen(block) {
                change(block)?;
            }
        }
        let text = format!("{body}\n{}", Body::from_iter(added));
        let mut program = self.clone();
        program.note_words(folder, &text);
        program.files.insert(path.clone(), Some(text));
        Ok(Some(program))
    }

    /// Returns a copy of the program in which the AWS provider's block with no alias has been edited. The block is added
    /// if the program has none. Fails if the edit touches a setting that says where calls go, or as whom.
    fn with_provider_edit(&self, edit: &ResourceEdit) -> Result<Self, Problem> {
        if !edit.unknown.is_empty() || edit.move_to.is_some() {
            return Err(
                Problem::new("a provider's block takes only `set`, `remove` and `add`")
                    .hint("name a resource"),
            );
        }
        for path in edit.set.keys() {
            if path.split('.').next().is_some_and(is_access_setting) {
                let problem = Problem::new(format!(
                    "`{path}` would take the provider's calls out of the harness's hands"
                ));
                return Err(problem.hint("stackquake supplies the credentials and the endpoints"));
            }
        }
        let mut program = self.clone();
        if program.aws_blocks.insert(None) {
            let file = self.root.join("stackquake_edited_provider.tf");
            program
                .files
                .insert(file, Some("provider \"aws\" {}\n".into()));
        }
        let is_default_block = |block: &Block| {
            block.has_ident("provider")
                && block.has_exact_labels(&["aws"])
                && !block.body.has_attribute("alias")
        };
        let change = |block: &mut Block| apply(edit, &mut block.body);
        let edited =
            program.with_block_changed(&self.root, &is_default_block, &change, &edit.add)?;
        edited.ok_or_else(|| {
            Problem::new("the provider's block is not in a .tf file")
                .hint("JSON files cannot be edited")
        })
    }

    /// Returns a copy of a Pulumi program with one more edit for the adapter to make to a resource's inputs. Fails if
    /// the edit needs HCL.
    fn with_input_edit(&self, edit: &ResourceEdit) -> Result<Self, Problem> {
        if !edit.add.is_empty() || edit.move_to.is_some() || edit.resource == AWS_PROVIDER {
            let problem =
                Problem::new("in a Pulumi program, only a resource's own inputs can be edited");
            return Err(problem.hint("give the step a whole new program, or `vars`"));
        }
        for path in edit.paths() {
            segments(path)?;
        }
        for (path, text) in &edit.set {
            if serde_json::from_str::<serde_json::Value>(text).is_err() {
                let problem = Problem::new(format!("the value of `{path}` is not JSON"));
                return Err(problem.hint(
                    "a Pulumi program's inputs are set to constants, and a text needs its quotes",
                ));
            }
        }
        let mut program = self.clone();
        program.input_edits.push(edit.clone());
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

fn resource_address(text: &str) -> Result<Address, Problem> {
    Address::parse(text).ok_or_else(|| {
        Problem::new(format!("`{text}` is not a resource's address"))
            .hint("name a resource, as in `module.app.aws_iam_role.it`")
    })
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

/// Makes an edit's removals, then its settings, and then hides its unknown values, in the body of a block.
fn apply(edit: &ResourceEdit, body: &mut Body) -> Result<(), Problem> {
    for path in &edit.remove {
        remove(body, &segments(path)?, path)?;
    }
    for (path, text) in &edit.set {
        set(body, &segments(path)?, path, text)?;
    }
    for (path, extent) in &edit.unknown {
        let segments = segments(path)?;
        let Some(known) = expression_at(body, &segments) else {
            let problem = Problem::new(format!(
                "the resource has no argument `{path}` to make unknown"
            ));
            return Err(problem.hint("give it a value with `set`"));
        };
        set(body, &segments, path, &extent.hiding(&known))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::program::{Offline, Unknown};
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
            ..ResourceEdit::default()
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
    fn an_unknown_argument_keeps_its_own_expression() {
        let unknown = ResourceEdit {
            unknown: [("rule.1.days".into(), Unknown::Whole)].into(),
            ..edit("t.b", &[], &[])
        };
        let edited = text(&unknown).unwrap();
        assert!(
            edited.contains(r#"days = terraform_data.later.id == "" ? null : (2 )"#),
            "{edited}"
        );
        assert!(
            edited.contains(r#"resource "terraform_data" "later""#),
            "{edited}"
        );
    }

    #[test]
    fn a_moved_resource_gets_its_new_labels_and_a_block_that_leads_there() {
        let moved = ResourceEdit {
            move_to: Some("u.c".into()),
            ..edit("t.a", &[], &[])
        };
        let program = Program::inline_hcl(BUCKET, Path::new("."), &Offline).unwrap();
        let edited = one_line(&program.edited(&moved).unwrap().as_text(None).unwrap());
        assert!(
            edited.contains(r#"resource "u" "c" { name = "a" }"#),
            "{edited}"
        );
        assert!(edited.contains("moved { from = t.a to = u.c }"), "{edited}");
    }

    #[test]
    fn the_providers_block_is_added_if_need_be_and_its_endpoints_cannot_be_set() {
        let tags = edit(AWS_PROVIDER, &[], &[("default_tags.0.tags", "{ a = 1 }")]);
        assert_eq!(
            text(&tags).unwrap(),
            r#"provider "aws" { default_tags { tags = { a = 1 } } }"#
        );
        let endpoint = edit(
            AWS_PROVIDER,
            &[],
            &[("endpoints.0.iam", "\"http://elsewhere\"")],
        );
        assert!(
            text(&endpoint)
                .unwrap_err()
                .contains("out of the harness's hands")
        );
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
