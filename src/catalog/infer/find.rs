//! The ways in which an object may be found in the answer to a read.

use itertools::Itertools;
use serde_json::Value;

use super::part::KeyPart;
use super::path::{Path, exact, flattened, last_name, nodes, through_lists};
use crate::model::canonical;

/// A status with one of these in it is that of an object that lingers after its delete.
const ENDED: [&str; 11] = [
    "delet",
    "terminat",
    "shutting",
    "inactive",
    "remov",
    "disassociat",
    "detach",
    "cancel",
    "deregist",
    "deprecat",
    "revok",
];

#[derive(Clone)]
pub struct Finder {
    /// The parts that the read asks for, and those by which the object is told from others in the answer.
    pub parts: Vec<KeyPart>,
    /// Whether there are any of the second kind.
    pub filters: bool,
    /// The structure that describes the object, or all those that may.
    base: String,
    conditions: Vec<String>,
}

impl Finder {
    /// `asked` are the parts in the read's parameters, and `others` the rest that might single the object out.
    pub fn candidates(
        params: &Value,
        answer: &Value,
        asked: &[KeyPart],
        others: &[KeyPart],
        id: &Value,
    ) -> Vec<Self> {
        let all = nodes(answer);
        let around = |anchor: &KeyPart| {
            // Several members may hold the value by chance. The key is the one that is named as in the request.
            let in_request = nodes(params)
                .into_iter()
                .find(|(_, value)| **value == anchor.value)
                .map(|(path, _)| path)
                .unwrap_or_default();
            let is_as_asked =
                |path: &Path<'_>| in_request.len() > 2 && path.ends_with(&in_request[1..]);
            let (path, _) = all
                .iter()
                .filter(|(_, value)| **value == anchor.value)
                .min_by_key(|(path, _)| !is_as_asked(path))?;
            let item = &path[..through_lists(path)];
            let holder = if item.is_empty() {
                &path[..path.len() - 1]
            } else {
                item
            };
            let condition = |part: &KeyPart| {
                let is_inside =
                    |path: &Path<'_>| path.starts_with(holder) && through_lists(path) == item.len();
                let (path, _) = all
                    .iter()
                    .find(|(path, value)| **value == part.value && is_inside(path))?;
                Some((
                    part.clone(),
                    format!(
                        "{} == '{}'",
                        exact(&path[holder.len()..]),
                        part.placeholder()
                    ),
                ))
            };
            let (found, mut conditions): (Vec<_>, Vec<_>) =
                others.iter().filter_map(condition).unzip();
            let filters = !found.is_empty();
            conditions.extend(
                condition(anchor)
                    .map(|(_, it)| it)
                    .filter(|_| !item.is_empty() && !filters),
            );
            Some(Self {
                parts: [asked, &found].concat(),
                filters,
                base: flattened(holder),
                conditions,
            })
        };
        let anchors = others
            .iter()
            .chain(asked.iter().rev())
            .sorted_by_key(|part| *id != part.value);
        let whole = Self {
            parts: asked.to_vec(),
            filters: false,
            base: "@".into(),
            conditions: Vec::new(),
        };
        let found = anchors
            .filter_map(around)
            .sorted_by_key(|finder| !finder.filters);
        found.chain([whole]).unique_by(Self::at).collect()
    }

    /// The entry's `at`.
    pub fn at(&self) -> String {
        let list = if self.base.ends_with("[]") {
            self.base.clone()
        } else {
            format!("[{}]", self.base)
        };
        if self.conditions.is_empty() {
            self.base.clone()
        } else {
            format!("{list} | [?{}] | [0]", self.conditions.join(" && "))
        }
    }

    /// Narrows it so that it no longer finds what was left after a delete: an object whose status says that it has
    /// ended, or a structure that has lost a member.
    pub fn narrowed(&self, before: &Value, after: &[Value]) -> Vec<Self> {
        let with = |added: Vec<String>| Self {
            conditions: [self.conditions.clone(), added].concat(),
            ..self.clone()
        };
        let near = |value| {
            nodes(value)
                .into_iter()
                .filter(|(path, _)| path.len() <= 2 && through_lists(path) == 0)
        };
        let has_ended = |(path, value): (Path<'_>, &Value)| {
            let (name, word) = (exact(&path), value.as_str()?);
            let is_status = ["status", "state"]
                .iter()
                .any(|it| name.to_lowercase().contains(it))
                && word.chars().all(|c| c.is_alphabetic() || "-_".contains(c));
            (is_status && ENDED.iter().any(|it| word.to_lowercase().contains(it)))
                .then(|| format!("{name} != '{word}'"))
        };
        let ended = after
            .iter()
            .flat_map(near)
            .filter_map(has_ended)
            .unique()
            .collect_vec();
        let is_lost = |(path, value): &(Path<'_>, &Value)| {
            let is_left = |object| {
                near(object).any(|(other, value)| other == *path && !canonical(value).is_null())
            };
            !canonical(value).is_null()
                && !value.is_boolean()
                && !last_name(path).ends_with("Token")
                && !after.iter().any(is_left)
        };
        let lost = near(before)
            .find(is_lost)
            .map(|(path, _)| vec![exact(&path)]);
        Some(ended)
            .filter(|it| !it.is_empty())
            .into_iter()
            .chain(lost)
            .map(with)
            .collect()
    }
}
