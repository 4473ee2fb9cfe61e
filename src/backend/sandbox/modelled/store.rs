//! The objects of one account, and which of them a call names.
//!
//! A *kind* is the normalised noun for a type of object, and the call's *own* kind is the one in its operation's name.
//! A `Key` is one parameter that says which objects the call is about, and a *handle* is an id, an ARN or a name. An
//! object *is identified by* its ARN or an id that the cloud chose, which no other object can have. It *answers to* any
//! of its handles. An object's `emulated` is `None` if only the store has the object. Objects are referred to by index,
//! and a newer object has a higher index.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::layout::Verb;
use super::names::{means, own_handle, without_handle};
use super::object::Object;
use super::objects::Objects;
use super::request::{Key, Request};
use crate::api::Direction;
use crate::backend::sandbox::seeded::now;
use crate::support::leaves;

/// The word by which a call asks for an object's newest version.
const LATEST: &str = "$LATEST";

/// The objects of one account. A deleted object stays, so that the store can still say that it is gone.
#[derive(Default)]
pub struct Store {
    pub(super) account: String,
    pub(super) objects: Objects,
    /// The name of every member that a write has held, at any depth.
    pub(super) sent: HashSet<String>,
    /// The texts of the emulator's responses to writes that made no object, such as the id of a job.
    pub(super) reported: HashSet<String>,
}

impl Store {
    pub fn new(account: &str) -> Self {
        Self {
            account: account.into(),
            ..Self::default()
        }
    }

    /// One line for each object that exists only in the store, unless the object or an ancestor has been deleted.
    pub fn holdings(&self) -> impl Iterator<Item = String> {
        self.objects
            .iter()
            .filter(|object| object.emulated.is_none() && !self.is_gone(object))
            .map(holding_line)
    }

    /// Whether an object, or any object above it, has been deleted.
    pub(super) fn is_gone<'s>(&'s self, mut object: &'s Object) -> bool {
        while !object.is_deleted {
            let Some(parent) = object.parent else {
                return false;
            };
            object = &self.objects[parent];
        }
        true
    }

    /// Whether a line from the emulator's list of objects should be left out. That is so if the store deleted the
    /// object because the emulator lacks the delete call.
    pub fn hides(&self, line: &str) -> bool {
        for object in self.objects.iter().rev() {
            let mut words = line.split(' ').filter(|word| !word.is_empty());
            if words.any(|word| word == object.arn || word == object.id) {
                return object.is_deleted && object.emulated.is_none();
            }
        }
        false
    }

    /// A new object of the call's own kind, with no members and no handles.
    pub(super) fn blank(&self, request: &Request<'_>) -> Object {
        Object {
            service: request.service().into(),
            region: request.call.region.clone(),
            kind: request.kind().into(),
            created: now(),
            ..Object::default()
        }
    }

    /// The indexes of the objects of the call's service and region, the oldest first.
    fn near<'s>(&'s self, request: &'s Request<'_>) -> impl DoubleEndedIterator<Item = usize> + 's {
        (0..self.objects.len()).filter(move |&index| is_near(&self.objects[index], request))
    }

    /// The objects of the call's own kind that its keys allow, deleted ones included.
    pub(super) fn matching(&self, request: &Request<'_>) -> Vec<usize> {
        match self.maybe_matching(request) {
            Some(candidates) => self.matching_among(candidates, request),
            None => self.matching_among(0..self.objects.len(), request),
        }
    }

    pub(super) fn matching_among(
        &self,
        candidates: impl IntoIterator<Item = usize>,
        request: &Request<'_>,
    ) -> Vec<usize> {
        let is_match = |&index: &usize| {
            let object = &self.objects[index];
            is_near(object, request) && self.matches(object, request)
        };
        candidates.into_iter().filter(is_match).collect()
    }

    /// The objects that may match the call, going by the key that narrows them down most. `None` if no key rules any
    /// object out by its value alone.
    fn maybe_matching(&self, request: &Request<'_>) -> Option<BTreeSet<usize>> {
        let binding_keys = request.keys.iter().filter(|key| self.must_match(key));
        let mentioning = |key: &Key<'_>| {
            let values = key.values.iter();
            values
                .flat_map(|value| self.objects.maybe_mentioning(value))
                .collect::<BTreeSet<_>>()
        };
        let mut candidates = binding_keys.map(mentioning).min_by_key(BTreeSet::len)?;
        if request.meaning.verb == Verb::Update {
            for key in &request.keys {
                candidates.extend(self.objects.maybe_named(key.values[0]));
            }
        }
        Some(candidates)
    }

    /// Whether an object that has none of a key's values is ruled out, even if it has no member of the key's name.
    fn must_match(&self, key: &Key<'_>) -> bool {
        self.names_an_object(key) && !key.member.ends_with("version") && key.values != [LATEST]
    }

    /// Whether an object is of the call's kind, and agrees with the call's keys.
    fn matches(&self, object: &Object, request: &Request<'_>) -> bool {
        if object.kind != request.kind() {
            return false;
        }
        // An update that names its object by id may be giving it a new name.
        if request.meaning.verb == Verb::Update
            && request
                .keys
                .iter()
                .any(|key| object.is_identified_by(key.values[0]))
        {
            return true;
        }
        request.keys.iter().all(|key| self.key_allows(key, object))
    }

    /// The objects that the call is about: those that match it, and have not been deleted.
    pub(super) fn subjects(&self, request: &Request<'_>) -> Vec<usize> {
        let mut subjects = self.matching(request);
        subjects.retain(|&index| !self.objects[index].is_deleted);
        subjects
    }

    /// Whether the call is about an object that existed, and no longer does.
    pub(super) fn has_deleted(&self, request: &Request<'_>) -> bool {
        self.subjects(request).is_empty() && !self.matching(request).is_empty()
    }

    /// Whether one key of a call either fits an object, or says nothing about it.
    fn key_allows(&self, key: &Key<'_>, object: &Object) -> bool {
        if key.values == [LATEST] {
            return true;
        }
        // The first candidate is the stored value whose name is closest to the key's. `true` asks for a scalar.
        let stored = match object.candidates(&key.member, true).first() {
            Some((_, value)) => leaves(value),
            None => Vec::new(),
        };
        let is_own_handle = own_handle(&key.member, &object.kind).is_some();
        for value in &key.values {
            if stored.iter().any(|text| self.name_one_object(text, value)) {
                return true;
            }
            if (stored.is_empty() || is_own_handle) && object.answers_to(value) {
                return true;
            }
            // The object may hold the value under a name that is unlike the key's.
            if stored.is_empty()
                && !is_own_handle
                && object
                    .strings()
                    .any(|text| self.name_one_object(text, value))
            {
                return true;
            }
        }
        // No value matched. The key is still harmless if the object has no such member, and the key names no object or
        // only a version.
        stored.is_empty() && !self.must_match(key)
    }

    /// Whether a key is the handle of something other than the account itself.
    pub(super) fn names_an_object(&self, key: &Key<'_>) -> bool {
        key.is_handle && key.values != [&self.account]
    }

    /// Whether two texts are equal, or are handles of one object. One call may name an object by its id, and the next
    /// by its ARN.
    fn name_one_object(&self, first: &str, second: &str) -> bool {
        if first == second {
            return true;
        }
        let identifies_what_answers = |identifier: &str, handle: &str| {
            let mut named = self.objects.maybe_named(identifier).into_iter();
            named.any(|index| {
                let object = &self.objects[index];
                object.is_identified_by(identifier) && object.answers_to(handle)
            })
        };
        identifies_what_answers(first, second) || identifies_what_answers(second, first)
    }

    /// The objects of other kinds that the call names. One that exists comes before one that has been deleted,
    /// and a child before its parent.
    pub(super) fn named(&self, request: &Request<'_>) -> Vec<usize> {
        let mut found: Vec<_> = request
            .keys
            .iter()
            .filter_map(|key| self.named_by(key, request))
            .collect();
        found.sort_by_key(|&index| (self.objects[index].is_deleted, Reverse(index)));
        found
    }

    /// The object of another kind that one key names. Of several, one that exists is preferred, then one that the key
    /// identifies beyond doubt, and then the newest.
    fn named_by(&self, key: &Key<'_>, request: &Request<'_>) -> Option<usize> {
        let values = key.values.iter();
        let candidates: BTreeSet<_> = values
            .flat_map(|value| self.objects.maybe_named(value))
            .collect();
        candidates
            .into_iter()
            .filter(|&index| {
                let object = &self.objects[index];
                is_near(object, request) && is_named_by(object, key, request)
            })
            .max_by_key(|&index| {
                let object = &self.objects[index];
                (!object.is_deleted, object.is_identified_by(key.values[0]))
            })
    }

    /// The index of the live object of another kind that the call names, which would be the parent of the call's
    /// object.
    pub(super) fn parent(&self, request: &Request<'_>) -> Option<usize> {
        // `named` puts live objects first, and a child before its parent.
        let first = self.named(request).first().copied();
        first.filter(|&index| !self.objects[index].is_deleted)
    }

    /// Whether the call names an object of another kind that has been deleted.
    pub(super) fn names_deleted(&self, request: &Request<'_>) -> bool {
        self.named(request)
            .iter()
            .any(|&index| self.objects[index].is_deleted)
    }

    /// Whether the call names an object that certainly exists: the object is live, and no older object of its service
    /// and region has been deleted. Such a delete might have removed this object too, unknown to the store.
    pub(super) fn is_sure_of(&self, request: &Request<'_>) -> bool {
        let Some(named) = self.parent(request) else {
            return false;
        };
        self.near(request)
            .all(|other| other > named || !self.objects[other].is_deleted)
    }

    /// The object whose ARN would be the start of a new object's ARN: the parent, or else the newest live object that a
    /// required parameter of the create identifies.
    pub(super) fn above(&self, request: &Request<'_>) -> Option<&Object> {
        if let Some(parent) = self.parent(request) {
            return Some(&self.objects[parent]);
        }
        let input = request.operation.shape(Direction::Input);
        let required = input.shape.required.iter();
        let required_values: Vec<_> = required
            .filter_map(|name| request.call.params[name].as_str())
            .collect();
        for index in self.near(request).rev() {
            let object = &self.objects[index];
            let is_required = required_values
                .iter()
                .any(|value| object.is_identified_by(value));
            if is_required && !object.is_deleted {
                return Some(object);
            }
        }
        None
    }

    /// Whether the call is about an object that the emulator does not have.
    pub(super) fn owns(&self, request: &Request<'_>) -> bool {
        // A create with no keys would match every object of its kind, though it is about none of them.
        let is_keyless_create = request.meaning.verb == Verb::Create && request.keys.is_empty();
        if !is_keyless_create && let Some(&subject) = self.matching(request).last() {
            return self.objects[subject].emulated.is_none();
        }
        self.named(request)
            .iter()
            .any(|&index| self.objects[index].emulated.is_none())
    }
}

/// Whether an object is of the call's service and region.
fn is_near(object: &Object, request: &Request<'_>) -> bool {
    object.service == request.service() && object.region == request.call.region
}

fn holding_line(object: &Object) -> String {
    let name = object.name.as_ref().unwrap_or(&object.id);
    format!(
        "{} {} {} {name}",
        object.service, object.region, object.kind
    )
}

/// Whether a key of a call names this object. An object of the call's own kind counts only for a call about tags.
fn is_named_by(object: &Object, key: &Key<'_>, request: &Request<'_>) -> bool {
    if object.kind == request.kind() && !request.is_about_tags() {
        return false;
    }
    // A name that the caller chose counts only if the key is named for the object's kind. The empty word is that of a
    // bare `Id` or `Name`.
    let key_fits_kind = match without_handle(&key.member) {
        "" => request.is_about_tags() || request.kind().starts_with(&object.kind),
        "resource" => true,
        word => means(word, &object.kind) || word.ends_with(&object.kind),
    };
    for &value in &key.values {
        if object.is_identified_by(value) || (key_fits_kind && object.answers_to(value)) {
            return true;
        }
        if key.member.ends_with("url")
            && object
                .members
                .get(&key.member)
                .is_some_and(|url| url == value)
        {
            return true;
        }
    }
    false
}
