//! Gives the resources of a part of a program the addresses that they have in the whole.

use anyhow::Result;
use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::Value;

use super::event::History;
use super::migrate::classify_stored_text;

impl History {
    /// Each pair is an old address and its new one. Messages change too, since the engine's own hold addresses.
    pub fn rename(&mut self, addresses: &[(String, String)]) -> Result<()> {
        if addresses.iter().all(|(old, new)| old == new) {
            return Ok(());
        }
        let pattern = Regex::new(&format!(
            r"\b(?:{})[\w-]*",
            addresses
                .iter()
                .map(|(old, _)| regex::escape(old))
                .join("|")
        ))?;
        let renamed = |found: &Captures<'_>| {
            addresses
                .iter()
                .find(|(old, _)| *old == found[0])
                .map_or(&found[0], |(_, new)| new)
                .to_owned()
        };
        let mut entries = serde_json::to_value(&self.entries)?;
        each_text(&mut entries, &|text| {
            *text = pattern.replace_all(text, &renamed).into()
        });
        self.entries = serde_json::from_value(entries)?;
        *self = classify_stored_text(std::mem::take(self));
        Ok(())
    }
}

fn each_text(value: &mut Value, change: &dyn Fn(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, change)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| each_text(member, change)),
        _ => {}
    }
}
