//! Looks for the value of a resource's attribute in a request or an answer, which name things in their own way.

use serde_json::Value;

use crate::model::canonical;
use crate::support::{members, plain_text};
use crate::vocabulary::stem;

/// A shorter text could be in a message by chance.
const SHORTEST_DISTINCTIVE: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sighting {
    None,
    /// The value is there, and it is unusual enough to be the attribute's, but it has another name.
    Elsewhere,
    /// The value is there under the attribute's own name.
    Named,
}

/// `path` is the attribute and the keys within it.
pub(super) fn look_for(path: &[String], value: &Value, message: &Value) -> Sighting {
    let stems: Vec<_> = path
        .iter()
        .filter(|key| key.parse::<usize>().is_err())
        .map(|key| stem(key))
        .collect();
    let (wanted, is_distinctive) = (
        canonical(value),
        plain_text(value).len() >= SHORTEST_DISTINCTIVE,
    );
    let mut best = Sighting::None;
    each_scalar(message, &[], &mut |names, scalar| {
        if canonical(scalar) == wanted {
            let is_named = names.last() == stems.last()
                && stems
                    .iter()
                    .all(|stem| names.iter().any(|name| name.contains(stem)));
            best = best.max(if is_named {
                Sighting::Named
            } else if is_distinctive {
                Sighting::Elsewhere
            } else {
                Sighting::None
            });
        }
    });
    best
}

/// Whether a message has the name of the attribute, or of the key within it, as a member or as a value.
pub(super) fn mentions(path: &[String], message: &Value) -> bool {
    let (own, mut found) = (
        path.iter()
            .rfind(|key| key.parse::<usize>().is_err())
            .map(|key| stem(key)),
        false,
    );
    each_scalar(message, &[], &mut |names, scalar| {
        found |= names
            .iter()
            .chain([&stem(&plain_text(scalar))])
            .any(|name| Some(name) == own.as_ref())
    });
    found
}

/// Whether a message has a member of this name, even an empty one.
pub(super) fn names(name: &str, message: &Value) -> bool {
    members(message)
        .iter()
        .any(|(path, _)| path.last().is_some_and(|own| stem(own) == stem(name)))
}

/// Each value in a message, under its own name.
pub(super) fn scalars(message: &Value) -> Vec<(Vec<String>, Value)> {
    let mut all = Vec::new();
    each_scalar(message, &[], &mut |names, scalar| {
        all.push((Vec::from_iter(names.last().cloned()), scalar.clone()))
    });
    all
}

/// Whether a message has this value, under any name. A patch may have it as the last segment of its path.
pub(super) fn holds(text: &str, message: &Value) -> bool {
    let (mut found, segment) = (false, format!("/{}", text.replace('/', "~1")));
    each_scalar(message, &[], &mut |names, scalar| {
        let is_path = names.last().is_some_and(|name| name == "path");
        found |= plain_text(scalar).eq_ignore_ascii_case(text)
            || is_path && plain_text(scalar).ends_with(&segment)
    });
    found
}

/// An API writes a map either as it is or as a list of pairs. The value of a pair is named by its key.
fn each_scalar(value: &Value, names: &[String], visit: &mut dyn FnMut(&[String], &Value)) {
    match value {
        Value::Array(items) => items
            .iter()
            .for_each(|item| each_scalar(item, names, visit)),
        Value::Object(members) => {
            let key = members
                .iter()
                .find(|(name, _)| stem(name).ends_with("key"))
                .and_then(|(_, key)| key.as_str());
            for (name, member) in members {
                let name = key
                    .filter(|_| stem(name).ends_with("value"))
                    .unwrap_or(name);
                each_scalar(member, &[names, &[stem(name)]].concat(), visit);
            }
        }
        scalar => visit(names, scalar),
    }
}
