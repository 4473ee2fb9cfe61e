//! The credentials of a server that is already running.
//!
//! A target names each by an environment variable, as `{{ env.NAME }}`. A provider gets a *stand-in* for it, which is
//! good for nothing but this run's proxy. A credential that a target spells out is given a variable's name as the target
//! is read, so that no copy of the target holds it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::LazyLock;

use parking_lot::Mutex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::yaml::Node;
use crate::support::{random_letters, template};
use crate::vocabulary::is_credential;

/// The credential of every server that this run starts. It is good for nothing once the run has ended.
pub(super) static TOKEN: LazyLock<String> = LazyLock::new(|| random_letters(32));

/// The credentials that targets have spelt out, by the names of the variables that stand for them.
static SPELT_OUT: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// The words that may come before the credential in a header's value.
const SCHEMES: [&str; 4] = ["basic", "bearer", "token", "apikey"];

/// A shorter credential may be an ordinary word, such as a user's name, so a text that equals it need not be it.
pub const SHORTEST_DISTINCTIVE: usize = 12;

#[derive(Clone, PartialEq)]
pub struct Credential {
    pub variable: String,
}

impl Credential {
    /// The credential itself. `None` if its variable is unset or empty.
    pub fn real(&self) -> Option<String> {
        if let Some(value) = SPELT_OUT.lock().get(&self.variable) {
            return Some(value.clone());
        }
        let value = std::env::var(&self.variable).ok()?;
        // A credential that was read from a file often ends with a newline.
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// Gives the credential a value for this process, unless its variable is set.
    pub fn supply(&self, value: &str) {
        if self.real().is_none() {
            SPELT_OUT.lock().insert(self.variable.clone(), value.into());
        }
    }

    pub fn stand_in(&self) -> String {
        let digest = Sha256::digest(format!("{} {}", *TOKEN, self.variable));
        hex::encode(&digest[..16])
    }

    pub fn placeholder(&self) -> String {
        format!("{{{{ env.{} }}}}", self.variable)
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.variable)
    }
}

/// Forgets the credentials that targets have spelt out. A connection that has been made keeps its own.
pub fn forget_spelt_out() {
    SPELT_OUT.lock().clear();
}

/// The names that follow `family` in the placeholders of a value, such as `NAME` in `{{ env.NAME }}`.
pub(super) fn names_in(value: &Value, family: &str) -> BTreeSet<String> {
    let names = RefCell::new(BTreeSet::new());
    // The value is filled in only to visit its placeholders.
    let _ = template::fill(value, &|placeholder| {
        if let Some(name) = placeholder.strip_prefix(family) {
            names.borrow_mut().insert(name.to_owned());
        }
        Some(Value::Null)
    });
    names.into_inner()
}

/// A target's entry in which each credential that is spelt out has become a placeholder.
pub(super) fn withheld(target: &str, entry: &Node) -> Node {
    let mut entry = entry.clone();
    // The headers go first, since the provider may get the same credential under a name that does not give it away.
    for part in ["headers", "provider"] {
        let Ok(entries) = entry.entries() else { break };
        let mut entries = entries.to_vec();
        for (_, value) in entries.iter_mut().filter(|(key, _)| key.key() == part) {
            *value = withheld_under(target, part, value);
        }
        entry = entry.with_entries(entries);
    }
    entry
}

/// Does the work of `withheld` for the value of the key `name`, at any depth.
fn withheld_under(target: &str, name: &str, node: &Node) -> Node {
    if let Ok(items) = node.list() {
        let items = items.iter().map(|item| withheld_under(target, name, item));
        return node.with_items(items.collect());
    }
    if node.is_map() {
        let entries = node.entries().unwrap_or_default().iter();
        return node.with_entries(
            entries.map(|(key, value)| (key.clone(), withheld_under(target, key.key(), value))),
        );
    }
    let text = node.key();
    let (scheme, secret) = scheme_and_secret(text);
    let is_known = secret.len() >= SHORTEST_DISTINCTIVE
        && SPELT_OUT.lock().values().any(|known| known == secret);
    let is_text = !text.is_empty() && !text.contains("{{") && !node.json().is_boolean();
    if !is_text || !(is_credential(name) || is_known) {
        return node.clone();
    }
    node.with_text(format!("{scheme}{}", keep(target, secret).placeholder()))
}

/// Splits a value such as `Bearer abc` after its scheme. The scheme is empty if the value has none.
pub fn scheme_and_secret(value: &str) -> (&str, &str) {
    match value.split_once(' ') {
        Some((scheme, _)) if SCHEMES.contains(&scheme.to_lowercase().as_str()) => {
            value.split_at(scheme.len() + 1)
        }
        _ => ("", value),
    }
}

/// Remembers a credential that a target spells out, under the first of that target's variables that is free or has it.
fn keep(target: &str, secret: &str) -> Credential {
    let first = format!(
        "STACKQUAKE_{}_CREDENTIAL",
        target.to_uppercase().replace('-', "_")
    );
    let mut spelt_out = SPELT_OUT.lock();
    let mut variable = first.clone();
    for number in 2.. {
        if spelt_out.entry(variable.clone()).or_insert(secret.into()) == secret {
            break;
        }
        variable = format!("{first}_{number}");
    }
    Credential { variable }
}
