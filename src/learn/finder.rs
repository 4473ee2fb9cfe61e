//! The ways in which an object may be found in the response to a read.
//!
//! A `Finder` is one such way, written as a JMESPath expression. A `KeyPart` is one value of the object's key. A part
//! is *asked* if the read has it among its parameters, and *unasked* otherwise. An *anchor* is a part whose place in
//! the response shows which structure describes the object. A *leftover* is what a finder still picks after the
//! object's delete.

use itertools::Itertools;
use serde_json::Value;

use super::key::KeyPart;
use super::path::{
    Node, Segment, exact, flattened, innermost_item, is_in_list, last_name, nodes, object_around,
    shallow_nodes,
};
use crate::model::canonical;
use crate::support::Query;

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

/// How deep in an object a sign of its delete is looked for.
const DEEPEST_SIGN: usize = 2;

/// One way to pick an object out of a response. It becomes the `at` of an entry's read.
#[derive(Clone)]
pub struct Finder {
    /// The parts that the read asks for, and then those by which the object is told from others in the response.
    pub parts: Vec<KeyPart>,
    /// Whether the finder goes by any part that the read does not ask for.
    pub filters: bool,
    /// The expression for the structure that describes the object, or for all those that may.
    base: String,
    conditions: Vec<String>,
}

/// A read that succeeded while the object was there, with the parts of the object's key.
pub struct Sighting<'a> {
    pub params: &'a Value,
    pub response: &'a Value,
    /// The parts that are in the read's parameters.
    pub asked: &'a [KeyPart],
    /// The other parts, which might single the object out in the response.
    pub unasked: &'a [KeyPart],
}

impl Sighting<'_> {
    /// The ways to find the object, the likeliest first. The last takes the whole response for the object. `id` is the
    /// value that most likely identifies the object. Finders that filter by an unasked part come first, and among
    /// equals the one that is anchored on `id`.
    pub fn finders(&self, id: &Value) -> Vec<Finder> {
        let mut anchors = Vec::from_iter(self.unasked);
        anchors.extend(self.asked.iter().rev());
        anchors.sort_by_key(|part| *id != part.value);

        let in_response = nodes(self.response);
        let mut finders = Vec::new();
        for anchor in anchors {
            finders.extend(self.finder_around(anchor, &in_response));
        }
        finders.sort_by_key(|finder| !finder.filters);
        finders.push(Finder {
            parts: self.asked.to_vec(),
            filters: false,
            base: "@".into(),
            conditions: Vec::new(),
        });
        finders.into_iter().unique_by(Finder::expression).collect()
    }

    /// The finder that takes the structure around one part of the key for the object. `None` if the response does not
    /// hold that part's value.
    fn finder_around(&self, anchor: &KeyPart, in_response: &[Node<'_>]) -> Option<Finder> {
        // Several members may hold the value by chance. The key is the one that is named as in the request.
        let in_request = nodes(self.params)
            .into_iter()
            .find(|(_, value)| **value == anchor.value)
            .map(|(path, _)| path)
            .unwrap_or_default();
        let is_named_as_asked =
            |path: &[Segment<'_>]| in_request.len() > 2 && path.ends_with(&in_request[1..]);
        let (anchor_path, _) = in_response
            .iter()
            .filter(|(_, value)| **value == anchor.value)
            .min_by_key(|(path, _)| !is_named_as_asked(path))?;

        let object = object_around(anchor_path);
        let mut finder = Finder {
            parts: self.asked.to_vec(),
            filters: false,
            base: flattened(object),
            conditions: Vec::new(),
        };
        for part in self.unasked {
            if let Some(condition) = condition_on(part, object, in_response) {
                finder.parts.push(part.clone());
                finder.conditions.push(condition);
                finder.filters = true;
            }
        }
        // An item of a list needs some condition to single it out, so use the anchor if no unasked part gave one.
        if is_in_list(object) && !finder.filters {
            let condition = condition_on(anchor, object, in_response);
            finder.conditions.extend(condition);
        }
        Some(finder)
    }
}

/// The JMESPath condition that selects a structure by this part of the key, such as `Id == '{{ id }}'`. `None` unless
/// the structure at the path `object` holds the part's value outside any nested list.
fn condition_on(
    part: &KeyPart,
    object: &[Segment<'_>],
    in_response: &[Node<'_>],
) -> Option<String> {
    let (path, _) = in_response.iter().find(|(path, value)| {
        **value == part.value
            && path.starts_with(object)
            && innermost_item(path).len() == innermost_item(object).len()
    })?;
    let member = exact(&path[object.len()..]);
    Some(format!("{member} == '{}'", part.placeholder()))
}

impl Finder {
    /// The JMESPath expression, with a placeholder for each part of the key.
    pub fn expression(&self) -> String {
        let base = &self.base;
        if self.conditions.is_empty() {
            return base.clone();
        }
        let conditions = self.conditions.join(" && ");
        // A JMESPath filter works only on a list, so a single structure is first wrapped in one.
        if base.ends_with("[]") {
            format!("{base} | [?{conditions}] | [0]")
        } else {
            format!("[{base}] | [?{conditions}] | [0]")
        }
    }

    /// The object with this key in a response, if it is there.
    pub fn pick(&self, key: &[KeyPart], response: &Value) -> Option<Value> {
        let mut expression = self.expression();
        for part in key {
            expression = expression.replace(&part.placeholder(), &part.value.replace('\'', "\\'"));
        }
        let object = Query::compile(&expression).ok()?.pick(response);
        if object.is_null() { None } else { Some(object) }
    }

    /// Narrower finders, which ignore the `leftovers` that this finder still picked after a delete. One excludes a
    /// status such as `deleted`. Another requires a member that the object had `before` and that no leftover has.
    pub fn narrowed(&self, before: &Value, leftovers: &[Value]) -> Vec<Self> {
        let mut finders = Vec::new();
        let not_ended = conditions_on_status(leftovers);
        if !not_ended.is_empty() {
            finders.push(self.with_conditions(not_ended));
        }
        if let Some(member) = lost_member(before, leftovers) {
            finders.push(self.with_conditions(vec![member]));
        }
        finders
    }

    fn with_conditions(&self, added: Vec<String>) -> Self {
        let mut finder = self.clone();
        finder.conditions.extend(added);
        finder
    }
}

/// A condition such as `State != 'deleted'` for each status by which a leftover says that it has been deleted.
fn conditions_on_status(leftovers: &[Value]) -> Vec<String> {
    let mut conditions = Vec::new();
    for leftover in leftovers {
        for (path, value) in shallow_nodes(leftover, DEEPEST_SIGN) {
            let member = exact(&path);
            if let Some(word) = value.as_str()
                && is_ended_status(&member, word)
            {
                conditions.push(format!("{member} != '{word}'"));
            }
        }
    }
    conditions.into_iter().unique().collect()
}

/// Whether `member` is named as a status or a state, and its value `word` is one word such as `DELETING`.
fn is_ended_status(member: &str, word: &str) -> bool {
    let member = member.to_lowercase();
    let is_status = member.contains("status") || member.contains("state");
    let is_one_word = word
        .chars()
        .all(|letter| letter.is_alphabetic() || "-_".contains(letter));
    let word = word.to_lowercase();
    is_status && is_one_word && ENDED.iter().any(|ended| word.contains(ended))
}

/// The expression for the first member that the object had before its delete, and that no leftover has. Empty values,
/// booleans and tokens do not count.
fn lost_member(before: &Value, leftovers: &[Value]) -> Option<String> {
    for (path, value) in shallow_nodes(before, DEEPEST_SIGN) {
        if canonical(value).is_null() || value.is_boolean() || last_name(&path).ends_with("Token") {
            continue;
        }
        if !leftovers.iter().any(|leftover| has_member(leftover, &path)) {
            return Some(exact(&path));
        }
    }
    None
}

fn has_member(object: &Value, wanted: &[Segment<'_>]) -> bool {
    shallow_nodes(object, DEEPEST_SIGN)
        .iter()
        .any(|(path, value)| path == wanted && !canonical(value).is_null())
}
