//! A rule that a check found broken. It becomes a finding, unless it is the consequence of another.

use itertools::Itertools;
use serde_json::Value;

use super::signature::Detail;
use super::timeline::{StackEntry, Step};
use crate::history::wire::is_index;
use crate::history::{CallRecord, Change, Difference, ErrorFacts, FindingKind, StepId};
use crate::model::{ObjectId, pooled};
use crate::support::Place;

#[derive(Clone, Debug, Default)]
pub struct Violation {
    pub kind: FindingKind,
    /// The step after which the violation showed.
    pub step: StepId,
    pub stack: String,
    pub resource: Option<String>,
    pub object: Option<ObjectId>,
    pub message: String,
    /// The id of the call that caused the violation, where the check knows one.
    pub call: Option<u64>,
    /// What the suite wrote, for an `expect` or an `assert` that does not hold.
    pub place: Option<Place>,
    /// The stack of a panic.
    pub detail: Option<String>,
    /// What the engine's error says, if `message` quotes one.
    pub error: ErrorFacts,
    /// Why the program is to blame, where the check knows that it is.
    pub program_blame: Option<String>,
    /// The words that end the signature. They say what went wrong, and are the same on every run.
    pub particulars: Vec<String>,
    /// The planned change that an unstable plan has, or that an update did not carry out.
    pub change: Option<Change>,
    /// The flat keys of the attributes that a failed assertion is about, where those are known.
    pub asserted_keys: Vec<String>,
    /// Whether the program has never applied cleanly, so that this failure may be a mistake in the program.
    pub never_applied: bool,
}

impl Violation {
    pub fn new(kind: FindingKind, step: &Step<'_>, message: String) -> Self {
        Self {
            kind,
            step: step.id,
            stack: step.info.stack.clone(),
            message,
            ..Self::default()
        }
    }

    /// Names the resource, which is in the step's own stack.
    pub fn on(self, address: Option<&str>) -> Self {
        Self {
            resource: address.map(str::to_owned),
            ..self
        }
    }

    /// Names the resource and its stack, if the resource is known.
    pub fn of_entry(mut self, resource: Option<StackEntry<'_>>) -> Self {
        if let Some(resource) = resource {
            self.stack = resource.stack.to_owned();
            self.resource = Some(resource.entry.address.clone());
        }
        self
    }

    pub fn caused_by(self, call: Option<&CallRecord>) -> Self {
        Self {
            call: call.map(|call| call.id),
            ..self
        }
    }

    pub fn about(self, object: &ObjectId) -> Self {
        Self {
            object: Some(object.clone()),
            ..self
        }
    }

    /// Adds a word of the form `name=value` to the signature.
    pub(super) fn with(mut self, detail: Detail, value: &str) -> Self {
        self.particulars.push(detail.word(value));
        self
    }

    /// Adds a word to the signature for each place within a block at which values differ, and for each place at which
    /// a plan has an empty or a null element. Those tell apart two bugs in one top-level attribute.
    pub(super) fn at_places_of(mut self, differences: &[Difference]) -> Self {
        let known = differences
            .iter()
            .filter(|difference| !difference.is_unknown);
        for (place, at_place) in known.into_group_map_by(|difference| place_of(&difference.path)) {
            let pool = |side: fn(&Difference) -> &Value| {
                pooled(
                    &at_place
                        .iter()
                        .map(|difference| side(difference).clone())
                        .collect(),
                )
            };
            // A set's elements are in no fixed order, so a value that has only moved is no difference of its own.
            let has_changed =
                pool(|difference| &difference.before) != pool(|difference| &difference.after);
            if has_changed && place.contains('.') {
                self = self.with(Detail::At, &place);
            } else if let Some(oddity) =
                at_place.iter().find_map(|difference| oddity_of(difference))
            {
                self = self.with(Detail::At, &format!("{place}:{oddity}"));
            }
        }
        self
    }

    pub fn shares_resource(&self, other: &Self) -> bool {
        self.resource.is_some() && self.resource == other.resource && self.stack == other.stack
    }

    /// The values that the violation is about.
    pub fn differences(&self) -> &[Difference] {
        self.change
            .as_ref()
            .map_or(&[], |change| &change.differences)
    }
}

/// The names of the blocks on a path and of the argument in the last of them. A block's name is followed by an index,
/// so the keys of a map or of a JSON text, which are the user's own words, are left out.
fn place_of(path: &[String]) -> String {
    let mut names = Vec::new();
    for segment in path.chunks(2) {
        names.push(segment[0].as_str());
        if !segment.get(1).is_some_and(|key| is_index(key)) {
            break;
        }
    }
    names.retain(|name| !is_index(name));
    names.join(".")
}

/// Names the odd value that a plan adds, if it adds one that the state lacks.
fn oddity_of(difference: &Difference) -> Option<&'static str> {
    if difference.path.len() < 2 {
        return None;
    }
    match (&difference.before, &difference.after) {
        (Value::Null, Value::Null) => Some("null"),
        // In a set, an empty text comes first, and so takes the position of another element.
        (_, Value::String(text)) if text.is_empty() => Some("empty"),
        (Value::Null, Value::Object(_)) => Some("empty-block"),
        _ => None,
    }
}
