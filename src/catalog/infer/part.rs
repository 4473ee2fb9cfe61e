//! The parts of an object's key.

use itertools::Itertools;
use serde_json::Value;

use super::path::{exact, nodes};
use crate::support::squashed;

const REVISIONS: [&str; 7] = [
    "token",
    "etag",
    "ifmatch",
    "revisionid",
    "checksum",
    "currentversion",
    "expectedversion",
];

#[derive(Clone)]
pub struct KeyPart {
    pub name: String,
    pub value: String,
    /// The expression that picks it, from a resource's attributes or from `{ request, answer }`.
    pub source: String,
}

impl KeyPart {
    pub fn placeholder(&self) -> String {
        format!("{{{{ {} }}}}", self.name)
    }
}

/// Whether a parameter of this name changes with every write, and so is no part of a key.
pub fn is_revision(member: &str) -> bool {
    REVISIONS
        .iter()
        .any(|ending| squashed(member).ends_with(ending))
}

/// The expression for a text in `{ request, answer }`, where it may be the last segment of a path or an ARN.
pub fn in_exchange(exchange: &Value, text: &str) -> Option<String> {
    let all = nodes(exchange);
    let whole = all
        .iter()
        .filter(|(_, value)| *value == text)
        .map(|(path, _)| exact(path));
    let segment = || {
        all.iter()
            .cartesian_product(['/', ':'])
            .find_map(|((path, value), separator)| {
                (value.as_str()?.rsplit_once(separator)?.1 == text)
                    .then(|| format!("split({}, '{separator}')[-1]", exact(path)))
            })
    };
    whole
        .min_by_key(|path| path.starts_with("answer"))
        .or_else(segment)
}
