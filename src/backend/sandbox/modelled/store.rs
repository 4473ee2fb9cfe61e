//! The objects of one account, and which of them a call names.

use super::layout::Verb;
use super::names::{handle, means, own_handle};
use super::object::Object;
use super::request::{Key, Request};
use crate::api::Direction;
use crate::support::leaves;
use std::collections::HashSet;

/// A deleted object stays, so that the store can still say that it is gone.
#[derive(Default)]
pub struct Store {
    pub(super) account: String,
    pub(super) objects: Vec<Object>,
    /// The name of every member that a write has held, at any depth.
    pub(super) sent: HashSet<String>,
}

/// What one key of a call says of an object.
#[derive(Clone, Copy, PartialEq)]
enum Agreement {
    Fits,
    Silent,
    Differs,
}

impl Store {
    pub fn new(account: &str) -> Self {
        Self {
            account: account.into(),
            ..Self::default()
        }
    }

    /// One line for each object that the store owns, and that has gone neither by itself nor with a parent.
    pub fn holdings(&self) -> impl Iterator<Item = String> {
        let is_there = |object: &&Object| {
            object.emulated.is_none()
                && std::iter::successors(Some(*object), |it| Some(&self.objects[it.parent?]))
                    .all(|it| !it.is_deleted)
        };
        self.objects.iter().filter(is_there).map(|it| {
            format!(
                "{} {} {} {}",
                it.service,
                it.region,
                it.kind,
                it.name.as_ref().unwrap_or(&it.id)
            )
        })
    }

    /// Whether a line of the emulator's holdings is for an object that was deleted here, since the emulator cannot.
    pub fn hides(&self, line: &str) -> bool {
        let is_it = |object: &&Object| {
            line.split(' ')
                .any(|word| !word.is_empty() && (word == object.arn || word == object.id))
        };
        self.objects
            .iter()
            .rfind(is_it)
            .is_some_and(|object| object.is_deleted && object.emulated.is_none())
    }

    /// The indexes of the objects of the call's service and region, the oldest first.
    fn near<'s>(&'s self, request: &'s Request<'_>) -> impl DoubleEndedIterator<Item = usize> + 's {
        let is_near = |object: &Object| {
            object.service == request.service() && object.region == request.call.region
        };
        (0..self.objects.len()).filter(move |at| is_near(&self.objects[*at]))
    }

    /// The objects of the call's own kind that its keys allow, deleted ones included.
    pub(super) fn matching(&self, request: &Request<'_>) -> Vec<usize> {
        let fits = |object: &Object| {
            // An update that names its object by id may be giving it a new name.
            let is_identified = |key: &Key<'_>| object.is_identified_by(key.values[0]);
            request.meaning.verb == Verb::Update && request.keys.iter().any(is_identified)
                || request
                    .keys
                    .iter()
                    .all(|key| self.agreement(object, key) != Agreement::Differs)
        };
        self.near(request)
            .filter(|at| self.objects[*at].kind == request.kind() && fits(&self.objects[*at]))
            .collect()
    }

    pub(super) fn subjects(&self, request: &Request<'_>) -> Vec<usize> {
        self.matching(request)
            .into_iter()
            .filter(|at| !self.objects[*at].is_deleted)
            .collect()
    }

    /// Whether the call is about an object that existed, and no longer does.
    pub(super) fn has_deleted(&self, request: &Request<'_>) -> bool {
        self.subjects(request).is_empty() && !self.matching(request).is_empty()
    }

    fn agreement(&self, object: &Object, key: &Key<'_>) -> Agreement {
        let stored = object
            .candidates(&key.member, true)
            .first()
            .map(|(_, value)| leaves(value))
            .unwrap_or_default();
        let may_be_own = stored.is_empty() || own_handle(&key.member, &object.kind).is_some();
        let fits = |value: &&str| {
            let is_same = |other: &str| other == *value || self.are_one_object(other, value);
            stored.iter().any(|other| is_same(other))
                || may_be_own && object.answers_to(value)
                || stored.is_empty()
                    && own_handle(&key.member, &object.kind).is_none()
                    && object.strings().any(is_same)
        };
        match () {
            () if key.values.iter().any(fits) => Agreement::Fits,
            () if stored.is_empty()
                && (!key.is_handle
                    || key.values == [&self.account]
                    || key.member.ends_with("version")) =>
            {
                Agreement::Silent
            }
            () => Agreement::Differs,
        }
    }

    /// One call may name an object by its id, and the next by its ARN.
    fn are_one_object(&self, one: &str, other: &str) -> bool {
        let pair =
            |object: &Object, one, other| object.is_identified_by(one) && object.answers_to(other);
        self.objects
            .iter()
            .any(|object| pair(object, one, other) || pair(object, other, one))
    }

    /// The objects of other kinds that the call names. One that exists comes before one that has been deleted,
    /// and a child before its parent.
    pub(super) fn named(&self, request: &Request<'_>) -> Vec<usize> {
        let is_about_tags = request.is_about_tags();
        let names = |object: &Object, key: &Key<'_>, value: &str| {
            let word = handle(&key.member).map_or(key.member.as_str(), |(word, _)| word);
            let is_of_kind = match word {
                "" => is_about_tags || request.kind().starts_with(&object.kind),
                word => {
                    word == "resource" || means(word, &object.kind) || word.ends_with(&object.kind)
                }
            };
            let is_returned = || {
                object
                    .members
                    .get(&key.member)
                    .is_some_and(|own| own == value)
                    && key.member.ends_with("url")
            };
            object.is_identified_by(value)
                || is_of_kind && object.answers_to(value)
                || is_returned()
        };
        let mut found = Vec::new();
        for key in &request.keys {
            let others = self
                .near(request)
                .filter(|at| is_about_tags || self.objects[*at].kind != request.kind());
            let named = others.filter(|at| {
                key.values
                    .iter()
                    .any(|value| names(&self.objects[*at], key, value))
            });
            let rank = |at: &usize| {
                (
                    !self.objects[*at].is_deleted,
                    self.objects[*at].is_identified_by(key.values[0]),
                )
            };
            found.extend(named.max_by_key(rank));
        }
        found.sort_by_key(|at| (self.objects[*at].is_deleted, std::cmp::Reverse(*at)));
        found
    }

    /// The object that the call's own would live under.
    pub(super) fn parent(&self, request: &Request<'_>) -> Option<usize> {
        self.named(request)
            .first()
            .copied()
            .filter(|at| !self.objects[*at].is_deleted)
    }

    pub(super) fn names_deleted(&self, request: &Request<'_>) -> bool {
        self.named(request)
            .iter()
            .any(|at| self.objects[*at].is_deleted)
    }

    /// Whether the call names an object that exists, in a service where no delete can have taken it along unseen.
    pub(super) fn is_sure_of(&self, request: &Request<'_>) -> bool {
        self.parent(request).is_some_and(|at| {
            self.near(request)
                .all(|other| other > at || !self.objects[other].is_deleted)
        })
    }

    /// The object whose ARN a new object's ARN would start with: its parent, or else one that its create requires.
    pub(super) fn above(&self, request: &Request<'_>) -> Option<&Object> {
        let input = request.operation.shape(Direction::Input);
        let required = || {
            input
                .shape
                .required
                .iter()
                .filter_map(|name| request.call.params[name].as_str())
        };
        let is_required = |at: &usize| {
            !self.objects[*at].is_deleted
                && required().any(|value| self.objects[*at].is_identified_by(value))
        };
        self.parent(request)
            .or_else(|| self.near(request).rfind(is_required))
            .map(|at| &self.objects[at])
    }

    /// Whether the call is about an object that the emulator does not have.
    pub(super) fn owns(&self, request: &Request<'_>) -> bool {
        let is_own = |at: &usize| self.objects[*at].emulated.is_none();
        let is_keyless_create = request.meaning.verb == Verb::Create && request.keys.is_empty();
        match self.matching(request).last().filter(|_| !is_keyless_create) {
            Some(subject) => is_own(subject),
            None => self.named(request).iter().any(is_own),
        }
    }
}
