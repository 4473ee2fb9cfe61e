//! Gives the resources of a part of a program the addresses that they have in the whole.

use anyhow::Result;
use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::Value;

use super::event::History;
use super::migrate::classify_stored_text;

impl History {
    /// Replaces addresses in every text of the entries. Each pair is an old address and its new one.
    ///
    /// Messages are changed too, since the engine's own messages hold addresses.
    pub fn rename(&mut self, addresses: &[(String, String)]) -> Result<()> {
        if addresses.iter().all(|(old, new)| old == new) {
            return Ok(());
        }
        let any_old = addresses
            .iter()
            .map(|(old, _)| regex::escape(old))
            .join("|");
        // The pattern takes in the rest of a name, so that `role.a` is not renamed inside `role.ab`.
        let pattern = Regex::new(&format!(r"\b(?:{any_old})[\w-]*"))?;
        let mut entries = serde_json::to_value(&self.entries)?;
        change_each_text(&mut entries, &|text| {
            let renamed = pattern.replace_all(text, |found: &Captures<'_>| {
                new_address(&found[0], addresses)
            });
            *text = renamed.into_owned();
        });
        self.entries = serde_json::from_value(entries)?;
        *self = classify_stored_text(std::mem::take(self));
        Ok(())
    }
}

/// The address that `addresses` pairs with this one, or else the address unchanged.
fn new_address(address: &str, addresses: &[(String, String)]) -> String {
    match addresses.iter().find(|(old, _)| old == address) {
        Some((_, new)) => new.clone(),
        None => address.to_owned(),
    }
}

/// Calls `change` on every string in a JSON value, at any depth. The names of members are left as they are.
fn change_each_text(value: &mut Value, change: &dyn Fn(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => {
            for item in items {
                change_each_text(item, change);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                change_each_text(member, change);
            }
        }
        _ => {}
    }
}
