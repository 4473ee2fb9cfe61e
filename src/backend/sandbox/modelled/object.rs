//! One object of the store: what was sent for it, and the handles by which calls name it.
//!
//! A *handle* is an id, an ARN or a name. A *stem* is a name in lower case and singular, and a *kind* is the stem of
//! the noun for a type of object. A *wrapper* is a structure that describes the object itself, as `Role` does in the
//! response to `GetRole`. `core` strips endings such as `summary` from a stem.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::names::{Handle, core, likeness, means, stem};
use crate::backend::json::{items, members};
use crate::support::leaves;

/// Members that almost any structure has, so that one inside another structure says nothing about the object.
pub(super) const COMMON_MEMBERS: [&str; 5] = ["name", "id", "arn", "type", "description"];
/// Endings that say nothing about what a structure describes.
const GENERAL_ENDINGS: [&str; 12] = [
    "attribute",
    "config",
    "configuration",
    "data",
    "description",
    "detail",
    "info",
    "item",
    "metadata",
    "property",
    "result",
    "summary",
];

#[derive(Clone, Default)]
pub(super) struct Object {
    pub service: String,
    pub region: String,
    pub kind: String,
    pub id: String,
    pub arn: String,
    pub name: Option<String>,
    /// The caller chose the object's id, so an object of another kind may have the same.
    pub has_chosen_id: bool,
    /// What calls have sent for the object, and what responses have said of it, by the stems of their names.
    pub members: IndexMap<String, Value>,
    pub tags: IndexMap<String, String>,
    pub created: String,
    /// The index of the object that this one lives under.
    pub parent: Option<usize>,
    pub is_stopped: bool,
    pub is_deleted: bool,
    /// What the emulator knows of the object. `None` if the object exists only in the store.
    pub emulated: Option<Emulated>,
}

/// What is known of an object that the emulator owns.
#[derive(Clone, Default)]
pub(super) struct Emulated {
    /// The members that a call has set, and that its reads should therefore return.
    pub sent: HashSet<String>,
    /// The members that were set by a call which the emulator lacks, so that the emulator's values are out of date.
    pub overridden: HashSet<String>,
    /// Pairs of a read, as `Request::form` gives it, and a member that the emulator has returned to that read. The
    /// emulator stores those members, so a later absence may mean that it cleared them.
    pub returned: HashSet<(String, String)>,
    /// The members that the emulator has been sent, and that no read has shown since. A later write to the object
    /// empties this set, since that write may have changed them.
    pub unread: HashSet<String>,
    /// The members whose latest write the emulator ignored, each with the value that the emulator gives in its place.
    pub ignored: HashMap<String, Value>,
}

impl Object {
    pub fn handle(&self, handle: Handle) -> &str {
        match handle {
            Handle::Id | Handle::Identifier => &self.id,
            Handle::Arn => &self.arn,
            Handle::Name => self.name.as_ref().unwrap_or(&self.id),
        }
    }

    /// Whether a value is the object's ARN, or an id that no other object can have.
    pub fn is_identified_by(&self, value: &str) -> bool {
        value == self.arn || (value == self.id && !self.has_chosen_id)
    }

    /// Whether a value names the object in any way.
    ///
    /// Providers build ARNs themselves, and not as the store does, so only the last part of an ARN or a URL counts.
    pub fn answers_to(&self, value: &str) -> bool {
        value == self.arn
            || self.has_id_or_name(value)
            || last_part(value).is_some_and(|part| self.has_id_or_name(part))
    }

    pub fn handles(&self) -> impl Iterator<Item = &str> {
        let own = [self.id.as_str(), &self.arn];
        own.into_iter().chain(self.name.as_deref())
    }

    fn has_id_or_name(&self, text: &str) -> bool {
        text == self.id || self.name.as_deref() == Some(text)
    }

    /// The strings that the object holds at its top level.
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        self.members
            .values()
            .filter(|value| !value.is_object())
            .flat_map(leaves)
    }

    /// The stored values that could fill a response's member `wanted`, the likeliest first. Each comes with the name of
    /// the top-level member that holds it. Values one level down count too, since a request may nest what a response
    /// does not.
    pub fn candidates(&self, wanted: &str, is_scalar: bool) -> Vec<(&str, &Value)> {
        let mut ranked = Vec::new();
        for (name, value) in &self.members {
            if let Some(rank) = likeness(name, wanted, &self.kind, is_scalar) {
                ranked.push((rank, (name.as_str(), value)));
            }
            // A `Name` or an `Id` inside some other structure is that structure's, and not the object's.
            if is_scalar && !self.is_wrapper(name) && COMMON_MEMBERS.contains(&wanted) {
                continue;
            }
            // A value inside a structure needs a close name, and ranks after every value at the top.
            for (inner_name, inner_value) in members(value) {
                if let Some(rank) = likeness(&stem(inner_name), wanted, &self.kind, is_scalar)
                    && rank < 2
                {
                    ranked.push((rank + 4, (name.as_str(), inner_value)));
                }
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, candidate)| candidate).collect()
    }

    /// Carries out a list of changes, each of which inserts an item into one of the object's lists or deletes one.
    /// Returns whether the value was such a list.
    pub fn apply_changes(&mut self, value: &Value) -> bool {
        let parsed: Option<Vec<_>> = items(value).map(ListChange::parse).collect();
        let changes = parsed.unwrap_or_default();
        for change in &changes {
            let list = self.members.entry(change.list.clone()).or_default();
            let mut kept: Vec<_> = items(list).cloned().collect();
            kept.retain(|item| item != change.item);
            if change.inserts {
                kept.push(change.item.clone());
            }
            *list = kept.into();
        }
        !changes.is_empty()
    }

    /// Whether a structure of this name describes the object itself.
    pub fn is_wrapper(&self, member: &str) -> bool {
        let word = core(member);
        let kind = core(&self.kind);
        let mut qualifiers = GENERAL_ENDINGS
            .iter()
            .filter_map(|ending| member.strip_suffix(ending));
        means(&word, &kind)
            || word.ends_with(&kind)
            || member == "latestrevision"
            || qualifiers.any(|qualifier| means(qualifier, &kind))
    }
}

/// The last part of an ARN or a URL. `None` for any other text.
pub(super) fn last_part(text: &str) -> Option<&str> {
    if !text.starts_with("arn:") && !text.starts_with("https:") {
        return None;
    }
    text.rsplit(['/', ':']).next()
}

/// One change to a list, which a request writes as `{ "Action": "INSERT", "Predicate": ... }`.
struct ListChange<'a> {
    /// The item is inserted, and not deleted.
    inserts: bool,
    /// The stem of the list's name.
    list: String,
    item: &'a Value,
}

impl<'a> ListChange<'a> {
    fn parse(change: &'a Value) -> Option<Self> {
        let inserts = match change["Action"].as_str()? {
            "INSERT" => true,
            "DELETE" => false,
            _ => return None,
        };
        let others = members(change).filter(|(name, _)| *name != "Action");
        let (name, item) = others.exactly_one().ok()?;
        Some(Self {
            inserts,
            list: stem(name),
            item,
        })
    }
}
