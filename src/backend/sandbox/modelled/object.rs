//! One object of the store: what was sent for it, and the handles by which calls name it.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::names::{Handle, core, likeness, means, stem};
use crate::backend::json::{items, members};
use crate::support::leaves;

#[derive(Clone, Default)]
pub(super) struct Object {
    pub service: String,
    pub region: String,
    pub kind: String,
    pub id: String,
    pub arn: String,
    pub name: Option<String>,
    /// The caller chose its id, so an object of another kind may have the same.
    pub has_chosen_id: bool,
    /// What calls have sent for it, and what answers have said of it, by the stems of their names.
    pub members: IndexMap<String, Value>,
    pub tags: IndexMap<String, String>,
    pub created: String,
    /// The index of the object that it lives under.
    pub parent: Option<usize>,
    pub is_stopped: bool,
    pub is_deleted: bool,
    /// `None` for an object that the store owns.
    pub emulated: Option<Emulated>,
}

/// What is known of an object that the emulator owns.
#[derive(Clone, Default)]
pub(super) struct Emulated {
    /// The members that a call has set, and that its reads should therefore return.
    pub sent: HashSet<String>,
    /// The members that were set by a call that the emulator lacks, so that its own values are out of date.
    pub overridden: HashSet<String>,
    /// Each read with each member that it has returned. The emulator keeps those, so it may also clear them.
    pub returned: HashSet<(String, String)>,
}

impl Object {
    pub fn handle(&self, handle: Handle) -> &str {
        match handle {
            Handle::Id | Handle::Identifier => &self.id,
            Handle::Arn => &self.arn,
            Handle::Name => self.name.as_ref().unwrap_or(&self.id),
        }
    }

    /// Whether a value is its ARN, or an id that no other object can have.
    pub fn is_identified_by(&self, value: &str) -> bool {
        value == self.arn || value == self.id && !self.has_chosen_id
    }

    /// Providers build ARNs themselves, and not as the store does, so only the last part of one counts.
    pub fn answers_to(&self, value: &str) -> bool {
        let last = value
            .rsplit(['/', ':'])
            .next()
            .filter(|_| value.starts_with("arn:") || value.starts_with("https:"));
        let is_own = |text: &str| text == self.id || self.name.as_deref() == Some(text);
        value == self.arn || is_own(value) || last.is_some_and(is_own)
    }

    /// The strings that it holds at its top level.
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        self.members
            .values()
            .filter(|value| !value.is_object())
            .flat_map(leaves)
    }

    /// The values that may be what an answer calls `wanted`, with the members that hold them, the likeliest first.
    /// What a request wraps in a structure, an answer may have at its top.
    pub fn candidates(&self, wanted: &str, is_scalar: bool) -> Vec<(&str, &Value)> {
        let rank = |name: &str| likeness(name, wanted, &self.kind, is_scalar);
        let mut found = Vec::new();
        for (name, value) in &self.members {
            found.extend(rank(name).map(|rank| (rank, name.as_str(), value)));
            if is_scalar
                && !self.is_wrapper(name)
                && ["name", "id", "arn", "type", "description"].contains(&wanted)
            {
                continue;
            }
            let inner =
                members(value).filter_map(|(inner, value)| Some((rank(&stem(inner))?, value)));
            found.extend(
                inner
                    .filter(|(rank, _)| *rank < 2)
                    .map(|(rank, value)| (rank + 4, name.as_str(), value)),
            );
        }
        found.sort_by_key(|(rank, ..)| *rank);
        found
            .into_iter()
            .map(|(_, name, value)| (name, value))
            .collect()
    }

    /// Carries out a list of changes, each of which inserts an item into one of its lists or deletes one. It says
    /// whether the value was such a list.
    pub fn apply_changes(&mut self, value: &Value) -> bool {
        let change = |change: &Value| {
            let inserts = ["DELETE", "INSERT"]
                .iter()
                .position(|action| change["Action"] == *action)?
                == 1;
            let (name, item) = members(change)
                .filter(|(name, _)| *name != "Action")
                .exactly_one()
                .ok()?;
            Some((inserts, stem(name), item.clone()))
        };
        let Some(changes) = value
            .as_array()
            .filter(|it| !it.is_empty())
            .and_then(|it| it.iter().map(change).collect::<Option<Vec<_>>>())
        else {
            return false;
        };
        for (inserts, name, item) in changes {
            let list = self.members.entry(name).or_default();
            *list = items(list)
                .filter(|other| **other != item)
                .cloned()
                .chain(inserts.then(|| item.clone()))
                .collect();
        }
        true
    }

    /// Whether a structure of this name describes the object itself.
    pub fn is_wrapper(&self, member: &str) -> bool {
        const GENERAL: [&str; 12] = [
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
        let (word, kind) = (core(member), core(&self.kind));
        let qualifier = GENERAL
            .iter()
            .find_map(|ending| member.strip_suffix(ending));
        means(&word, &kind)
            || word.ends_with(&kind)
            || member == "latestrevision"
            || qualifier.is_some_and(|word| means(word, &kind))
    }
}
