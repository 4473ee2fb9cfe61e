//! Writes a mutation as the edits of a suite.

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
    /// `None` if it would take a secret to write.
    pub fn variation(&self, mutation: &Mutation) -> Option<Variation> {
        let names = mutation.path.iter().step_by(2).chain(&mutation.key);
        let mut variation = Variation {
            label: names.into_iter().join("."),
            ..Variation::default()
        };
        let Variation {
            context,
            before,
            after,
            ..
        } = &mut variation;
        let top = &mutation.path[..1];
        if self.is_in_unknown_order(&mutation.path) {
            context.remove.push(top[0].clone());
            for (index, block) in items(config::at(self.base, top)).into_iter().enumerate() {
                self.write(context, &config::child(top, index), block)?;
            }
        }
        for (path, block) in &mutation.context {
            self.write(context, path, block)?;
        }
        if let Some(value) = &mutation.before {
            self.write(before, &mutation.path, value)?;
        }
        self.write(after, &mutation.path, &mutation.after)?;
        for text in after.set.values_mut() {
            *text = match mutation.group {
                Group::Unknown => format!("{LATER} {text}"),
                Group::UnknownElement if mutation.after.is_array() => {
                    format!("[for it in {text} : {LATER} it]")
                }
                Group::UnknownElement => format!("{{ for key, it in {text} : key => {LATER} it }}"),
                _ => continue,
            };
            after.add.push(LATER_BLOCK.into());
        }
        Some(variation)
    }

    /// Whether an index on the way may mean another block in the program's text. They are then all written anew.
    fn is_in_unknown_order(&self, path: &[String]) -> bool {
        (1..path.len()).step_by(2).any(|end| {
            let count = items(config::at(self.base, &path[..end])).len();
            let is_set = self
                .schema_at(&path[..end - 1])
                .and_then(|it| config::nested(it, &path[end - 1]));
            count > 0 && self.has_dynamic_blocks
                || count > 1 && is_set.is_some_and(|(it, _)| it.nesting == NestedBlock::SET)
        })
    }

    fn schema_at(&self, block: &[String]) -> Option<&Block> {
        block
            .iter()
            .step_by(2)
            .try_fold(self.schema, |schema, name| {
                Some(config::nested(schema, name)?.1)
            })
    }

    fn write(&self, edit: &mut Edit, path: &[String], value: &Value) -> Option<()> {
        if value.is_null() {
            edit.remove.push(path.join("."));
        } else if path.len() % 2 == 1 {
            let (name, above) = path.split_last()?;
            self.schema_at(above)?
                .attributes
                .iter()
                .find(|it| it.name == *name && !it.is_secret())?;
            let text = expression(self.runs, self.focus, value)?;
            edit.add
                .extend(text.contains(ACCOUNT).then(|| ACCOUNT_BLOCK.into()));
            edit.set.insert(path.join("."), text);
        } else {
            let (schema, members) = (self.schema_at(path)?, value.as_object()?);
            edit.set
                .extend(members.is_empty().then(|| (path.join("."), "{}".into())));
            for (name, member) in members {
                let path = config::child(path, name);
                match config::nested(schema, name) {
                    Some(_) => {
                        items(member)
                            .into_iter()
                            .enumerate()
                            .try_for_each(|(index, it)| {
                                self.write(edit, &config::child(&path, index), it)
                            })?
                    }
                    None => self.write(edit, &path, member)?,
                }
            }
        }
        Some(())
    }
}
