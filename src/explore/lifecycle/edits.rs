//! Writes a mutation as the edits of a suite.
//!
//! A *mutation* is a change to one argument or block of a resource. Its path alternates names and indices, as in
//! `rule.0.status`. Its *context* is the blocks that must be added first. `base` has the resource's arguments as the
//! program gives them.

use itertools::Itertools;
use serde_json::Value;

use super::config::{self, Group, Mutation};
use super::focus::Focus;
use super::samples::items;
use crate::explore::batch::{Edit, Variation};
use crate::explore::flatten::{ACCOUNT, ACCOUNT_BLOCK, expression};
use crate::plugin::tfplugin::{Block, NestedBlock};
use crate::program::Unknown;

pub(super) struct Editor<'a> {
    pub focus: &'a Focus<'a>,
    pub schema: &'a Block,
    pub base: &'a Value,
}

impl Editor<'_> {
    /// Writes a mutation as the three edits of a variation: its context, its first value, and the value under test.
    /// Returns `None` if an edit would hold a secret, or would set an argument that is secret or is not in the schema.
    pub fn variation(&self, mutation: &Mutation) -> Option<Variation> {
        let Mutation { path, .. } = mutation;
        let mut variation = self.without_values(path)?;
        if let Some(key) = &mutation.key {
            variation.label = format!("{}.{key}", variation.label);
        }
        for (path, block) in &mutation.context {
            self.write(&mut variation.context, path, block)?;
        }
        let mut is_set = !config::at(self.base, path).is_null();
        if let Some(value) = &mutation.before {
            self.replace(&mut variation.before, path, value, is_set)?;
            is_set = true;
        }
        if mutation.group.is_unknown() {
            variation
                .after
                .unknown
                .insert(path.join("."), unknown_part(mutation));
        } else {
            self.replace(&mut variation.after, path, &mutation.after, is_set)?;
        }
        Some(variation)
    }

    /// Starts the variation of a path, with its label and with the edit that makes the path's indices right.
    pub fn without_values(&self, path: &[String]) -> Option<Variation> {
        let mut variation = Variation {
            label: path.iter().step_by(2).join("."),
            ..Variation::default()
        };
        if self.is_in_unknown_order(path) {
            // All of the blocks are written anew, so that their order is known.
            let top = &path[..1];
            self.replace(
                &mut variation.context,
                top,
                config::at(self.base, top),
                true,
            )?;
        }
        Some(variation)
    }

    /// Like `write`, but the path may also end in the name of a list of blocks, all of which are then written anew.
    /// `is_set` says whether the program has any such block.
    fn replace(&self, edit: &mut Edit, path: &[String], value: &Value, is_set: bool) -> Option<()> {
        if self.nested_at(path).is_none() {
            return self.write(edit, path, value);
        }
        if is_set {
            edit.remove.push(path.join("."));
        }
        self.write_blocks(edit, path, value)
    }

    /// Whether an index in the path may mean another block in the program's text than it does to the provider. That is
    /// so if the path goes through a set of several blocks, or through any existing block of a program that uses
    /// `dynamic`.
    fn is_in_unknown_order(&self, path: &[String]) -> bool {
        for index_position in (1..path.len()).step_by(2) {
            let blocks = &path[..index_position];
            let count = items(config::at(self.base, blocks)).len();
            if count > 0 && self.focus.job.program().has_word("dynamic") {
                return true;
            }
            if count > 1
                && self
                    .nested_at(blocks)
                    .is_some_and(|nested| nested.nesting == NestedBlock::SET)
            {
                return true;
            }
        }
        false
    }

    /// The rules of the blocks whose name ends this path. `None` if the path ends in an argument's name or in an index.
    fn nested_at(&self, path: &[String]) -> Option<&NestedBlock> {
        let (name, above) = path.split_last()?;
        if !above.len().is_multiple_of(2) {
            return None;
        }
        let (nested, _) = config::nested(self.schema_at(above)?, name)?;
        Some(nested)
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
        let text = self.expression(value)?;
        if text.contains(ACCOUNT) {
            edit.add.push(ACCOUNT_BLOCK.into());
        }
        edit.set.insert(path.join("."), text);
        Some(())
    }

    /// Writes a value in HCL, or as JSON for a Pulumi program. Returns `None` if the value holds a secret, or if it is for
    /// Pulumi and would need a reference or a variable.
    fn expression(&self, value: &Value) -> Option<String> {
        let Focus { runs, resource, .. } = *self.focus;
        let in_hcl = expression(runs, resource, value)?;
        if self.focus.is_terraform() {
            return Some(in_hcl);
        }
        let json = value.to_string();
        let mut varying = self.focus.handles_of_others();
        varying.extend([runs.0.prefix.as_str(), runs.0.account.as_str()]);
        (!varying.iter().any(|text| json.contains(text))).then_some(json)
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

fn unknown_part(mutation: &Mutation) -> Unknown {
    match mutation.group {
        Group::UnknownElement if mutation.after.is_array() => Unknown::ListItems,
        Group::UnknownElement => Unknown::MapValues,
        _ => Unknown::Whole,
    }
}
