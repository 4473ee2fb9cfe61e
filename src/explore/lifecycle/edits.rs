//! Writes a mutation as the edits of a suite.
//!
//! A *mutation* is a change to one argument or block of a resource. Its path alternates names and indices, as in
//! `rule.0.status`. Its *context* is the blocks that must be added first. `base` has the resource's arguments as the
//! program gives them.

use itertools::Itertools;
use serde_json::Value;

use super::config::{self, Group, Mutation};
use super::samples::items;
use crate::explore::batch::{Edit, Variation};
use crate::explore::flatten::{ACCOUNT, ACCOUNT_BLOCK, expression};
use crate::explore::values::FaultFreeRuns;
use crate::model::Resource;
use crate::plugin::tfplugin::{Block, NestedBlock};

/// A resource with no cloud behind it, whose id is unknown until it is applied.
const LATER_BLOCK: &str = "resource \"terraform_data\" \"later\" {}\n";
/// Put before an expression, this makes the expression's value unknown until the apply.
const LATER: &str = "terraform_data.later.id == \"\" ? null :";

pub(super) struct Editor<'a> {
    pub runs: FaultFreeRuns<'a>,
    pub focus: &'a Resource,
    pub schema: &'a Block,
    pub base: &'a Value,
    /// The program has `dynamic` blocks, so its text may not show the blocks that the provider gets.
    pub has_dynamic_blocks: bool,
}

impl Editor<'_> {
    /// Writes a mutation as the three edits of a variation: its context, its first value, and the value under test.
    /// Returns `None` if an edit would hold a secret, or would set an argument that is secret or is not in the schema.
    pub fn variation(&self, mutation: &Mutation) -> Option<Variation> {
        // The label has the path's names without its indices, and then the key inside a JSON text, if there is one.
        let mut names = mutation.path.iter().step_by(2).chain(&mutation.key);
        let mut variation = Variation {
            label: names.join("."),
            ..Variation::default()
        };
        if self.is_in_unknown_order(&mutation.path) {
            // All of the blocks are written anew, so that their order is known.
            let top = &mutation.path[..1];
            variation.context.remove.push(top[0].clone());
            self.write_blocks(&mut variation.context, top, config::at(self.base, top))?;
        }
        for (path, block) in &mutation.context {
            self.write(&mut variation.context, path, block)?;
        }
        if let Some(value) = &mutation.before {
            self.write(&mut variation.before, &mutation.path, value)?;
        }
        self.write(&mut variation.after, &mutation.path, &mutation.after)?;
        make_unknown(&mut variation.after, mutation);
        Some(variation)
    }

    /// Whether an index in the path may mean another block in the program's text than it does to the provider. That is
    /// so if the path goes through a set of several blocks, or through any existing block of a program that uses
    /// `dynamic`.
    fn is_in_unknown_order(&self, path: &[String]) -> bool {
        for index_position in (1..path.len()).step_by(2) {
            let blocks = &path[..index_position];
            let count = items(config::at(self.base, blocks)).len();
            if count > 0 && self.has_dynamic_blocks {
                return true;
            }
            if count > 1 && self.is_set_of_blocks(blocks) {
                return true;
            }
        }
        false
    }

    /// Whether the blocks whose name ends this path form a set, which has no order.
    fn is_set_of_blocks(&self, path: &[String]) -> bool {
        let Some((name, above)) = path.split_last() else {
            return false;
        };
        self.schema_at(above)
            .and_then(|schema| config::nested(schema, name))
            .is_some_and(|(nested, _)| nested.nesting == NestedBlock::SET)
    }

    /// The schema of the nested block at this path, or `None` if there is no such block. An empty path gives the
    /// resource's schema.
    fn schema_at(&self, block: &[String]) -> Option<&Block> {
        let mut schema = self.schema;
        for name in block.iter().step_by(2) {
            let (_, inner) = config::nested(schema, name)?;
            schema = inner;
        }
        Some(schema)
    }

    /// Adds to `edit` what it takes to give a path this value. Returns `None` if the value cannot be written. A null
    /// value is written as a removal.
    fn write(&self, edit: &mut Edit, path: &[String], value: &Value) -> Option<()> {
        if value.is_null() {
            edit.remove.push(path.join("."));
            return Some(());
        }
        // An argument's path ends in a name, and a block's path ends in an index.
        if path.len() % 2 == 1 {
            self.write_argument(edit, path, value)
        } else {
            self.write_block(edit, path, value)
        }
    }

    /// Adds to `edit` the setting of one argument. Returns `None` if the argument is not in the schema or is secret, or
    /// if the value holds a secret.
    fn write_argument(&self, edit: &mut Edit, path: &[String], value: &Value) -> Option<()> {
        let (name, above) = path.split_last()?;
        let mut attributes = self.schema_at(above)?.attributes.iter();
        if !attributes.any(|attribute| attribute.name == *name && !attribute.is_secret()) {
            return None;
        }
        let text = expression(self.runs, self.focus, value)?;
        if text.contains(ACCOUNT) {
            edit.add.push(ACCOUNT_BLOCK.into());
        }
        edit.set.insert(path.join("."), text);
        Some(())
    }

    /// Adds to `edit` the setting of each argument and nested block of `block`. Returns `None` if one cannot be
    /// written.
    fn write_block(&self, edit: &mut Edit, path: &[String], block: &Value) -> Option<()> {
        let schema = self.schema_at(path)?;
        let members = block.as_object()?;
        if members.is_empty() {
            edit.set.insert(path.join("."), "{}".into());
        }
        for (name, member) in members {
            let path = config::child(path, name);
            if config::nested(schema, name).is_some() {
                self.write_blocks(edit, &path, member)?;
            } else {
                self.write(edit, &path, member)?;
            }
        }
        Some(())
    }

    /// Writes each block of a list. `path` ends in the blocks' name.
    fn write_blocks(&self, edit: &mut Edit, path: &[String], blocks: &Value) -> Option<()> {
        for (index, block) in items(blocks).into_iter().enumerate() {
            self.write(edit, &config::child(path, index), block)?;
        }
        Some(())
    }
}

/// If the mutation asks for unknown values, rewrites the edit's expressions so that they are unknown until the apply.
fn make_unknown(edit: &mut Edit, mutation: &Mutation) {
    for text in edit.set.values_mut() {
        *text = match mutation.group {
            Group::Unknown => format!("{LATER} {text}"),
            Group::UnknownElement if mutation.after.is_array() => {
                format!("[for it in {text} : {LATER} it]")
            }
            Group::UnknownElement => format!("{{ for key, it in {text} : key => {LATER} it }}"),
            _ => return,
        };
        edit.add.push(LATER_BLOCK.into());
    }
}
