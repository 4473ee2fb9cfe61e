//! Projects an object onto the shape of an answer.

use serde_json::{Map, Value, json};

use super::corrections::{self, Section};
use super::fit::{fit, is_scalar, is_sound, with_required};
use super::invent::{self, MAX_DEPTH};
use super::layout::Verb;
use super::names::{Handle, core, handle, means, own_handle, stem};
use super::object::Object;
use super::request::{PAGE_TOKENS, Request};
use super::store::Store;
use super::tags;
use crate::api::aws::{Kind, Typed};

const STATUS_ENDINGS: [&str; 5] = ["status", "state", "statuscode", "lifecycle", "phase"];
/// A status with one of these before it is that of the object as a whole.
const WHOLE_STATUSES: [&str; 7] = [
    "current",
    "creation",
    "deployment",
    "lifecycle",
    "operation",
    "provisioning",
    "resource",
];
/// A time with one of these in its name has not come yet.
const LATER_TIMES: [&str; 7] = ["delet", "expir", "end", "until", "next", "terminat", "stop"];
const OWNERS: [&str; 8] = [
    "accountid",
    "awsaccountid",
    "owner",
    "ownerid",
    "owneraccount",
    "owneraccountid",
    "resourceowner",
    "catalogid",
];
/// The members by which a caller says which state of an object it has seen.
const REVISIONS: [&str; 8] = [
    "etag",
    "locktoken",
    "updatetoken",
    "changetoken",
    "revisionid",
    "version",
    "revision",
    "versionnumber",
];

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub store: &'a Store,
    pub request: &'a Request<'a>,
    pub object: &'a Object,
}

impl View<'_> {
    /// A structure that describes the object. An answer itself is at depth 0.
    pub fn structure(self, typed: Typed<'_>, depth: usize) -> Value {
        let structures = typed
            .fields()
            .filter(|(name, field)| field.kind() == Kind::Structure && !tags::is_tags(&stem(name)));
        let has_handle = typed.fields().any(|(name, field)| {
            is_scalar(field) && own_handle(&stem(name), &self.object.kind).is_some()
        });
        let is_envelope = depth == 0 && structures.count() == 1 && !has_handle;
        let member = |(name, field): (&str, Typed<'_>)| {
            let value = self.member(name, field, depth, is_envelope);
            Some((
                name.to_owned(),
                value.or_else(|| {
                    typed
                        .requires(name)
                        .then(|| self.required(name, field, depth))
                })?,
            ))
        };
        let members = typed
            .fields()
            .filter_map(member)
            .take(if typed.shape.union { 1 } else { usize::MAX });
        members.collect::<Map<_, _>>().into()
    }

    /// The object as one item of a list.
    pub fn item(self, name: &str, typed: Typed<'_>, depth: usize) -> Option<Value> {
        if typed.kind() == Kind::Structure {
            return Some(self.structure(typed, depth + 1));
        }
        let member = stem(name);
        let by = handle(&member)
            .or(handle(&stem(&typed.member.shape)).map(|(_, by)| ("", by)))
            .map_or(Handle::Name, |(_, by)| by);
        self.stored(&member, typed)
            .or_else(|| fit(typed, &self.object.handle(by).into()))
    }

    fn member(
        self,
        name: &str,
        field: Typed<'_>,
        depth: usize,
        is_envelope: bool,
    ) -> Option<Value> {
        let member = stem(name);
        if PAGE_TOKENS.contains(&member.as_str())
            || field.member.location.is_some() && field.kind() == Kind::Integer
            || field.shape.eventstream
        {
            return None;
        }
        if let Some(tags) = tags::write(field, &self.object.tags).filter(|_| tags::is_tags(&member))
        {
            return Some(tags);
        }
        let is_wrapper = field.kind() == Kind::Structure
            && !field.shape.document
            && depth < 3
            && (is_envelope || self.object.is_wrapper(&member));
        if is_wrapper {
            let mut described = self.structure(field, depth + 1);
            let sent = self
                .object
                .candidates(&member, false)
                .into_iter()
                .filter(|(_, value)| value.is_object());
            let stored = sent
                .into_iter()
                .find_map(|(_, value)| fit(field, value))
                .unwrap_or_default();
            // What was sent under this very name comes first, but not the stand-ins for what it lacks.
            for (name, value) in stored.as_object().into_iter().flatten() {
                if described.get(name).is_none()
                    || field.field(name).is_some_and(|inner| {
                        *value != invent::plain(inner, 0) && inner.kind() != Kind::Timestamp
                    })
                {
                    described[name] = value.clone();
                }
            }
            let is_hollow = !is_envelope && described == json!({}) && stored.is_null();
            return (!is_hollow).then_some(if field.shape.union && stored.is_object() {
                stored
            } else {
                described
            });
        }
        if let Some(stored) = self.stored(&member, field) {
            return Some(stored);
        }

        match field.kind() {
            Kind::Structure | Kind::List if depth < MAX_DEPTH => self
                .children(name, field, depth)
                .or_else(|| self.group(&member, field, 0)),
            Kind::Structure | Kind::List | Kind::Map => None,
            _ => fit(field, &self.made_up(name, field, depth)?),
        }
    }

    pub fn stored(self, member: &str, field: Typed<'_>) -> Option<Value> {
        let row = corrections::find_in(Section::Names, &self.object.service, || {
            format!("{}.{member}", self.object.kind)
        });
        let renamed = row.and_then(Value::as_str).map(stem);
        let candidates = self
            .object
            .candidates(renamed.as_deref().unwrap_or(member), is_scalar(field));

        // Two members that one request can have side by side are two things.
        let is_settable = |name: &str| self.request.layout.is_settable(&self.object.kind, name);
        let is_other = |name: &str| renamed.is_none() && is_settable(name) && is_settable(member);
        candidates
            .into_iter()
            .filter(|(name, value)| *name == member || is_sound(member, value) && !is_other(name))
            .find_map(|(_, value)| fit(field, value))
    }

    /// Objects that live under this one, and that its answer describes too.
    fn children(self, name: &str, field: Typed<'_>, depth: usize) -> Option<Value> {
        let word = core(&stem(name));
        let output = self.request.output();
        let is_only_place = |(inner, _): (&str, Typed<'_>)| {
            output.field(inner).is_none()
                && handle(&stem(inner)).is_some()
                && self.object.members.contains_key(&stem(inner))
        };
        let describes_it = || {
            self.request.meaning.verb == Verb::Read
                && self.request.kind() == self.object.kind
                && self.object.parent.is_some()
                && field.item().fields().any(is_only_place)
        };
        if field.kind() == Kind::List
            && depth == 0
            && (means(&word, &self.object.kind) || describes_it())
        {
            return Some(json!([self.item(name, field.item(), depth)?]));
        }
        let is_child = |child: &&Object| {
            let kind = core(
                child
                    .kind
                    .strip_prefix(&self.object.kind)
                    .unwrap_or(&child.kind),
            );
            let has_name = [&kind, &core(&child.kind)]
                .into_iter()
                .any(|kind| word == *kind || kind.strip_suffix("association") == Some(&word));
            has_name
                && !child.is_deleted
                && child
                    .parent
                    .is_some_and(|at| self.store.objects[at].arn == self.object.arn)
        };
        let mut children = self
            .store
            .objects
            .iter()
            .filter(is_child)
            .map(|object| Self { object, ..self })
            .peekable();
        let first = *children.peek()?;
        match field.kind() {
            Kind::List => Some(
                children
                    .filter_map(|child| child.item(name, field.item(), depth + 3))
                    .collect(),
            ),
            _ => first
                .stored(&stem(name), field)
                .or_else(|| Some(first.structure(field, depth + 3))),
        }
    }

    /// A structure that gathers members which the request had one by one, or that holds the status.
    pub fn group(self, member: &str, field: Typed<'_>, depth: usize) -> Option<Value> {
        if field.kind() != Kind::Structure
            || member.starts_with("pending")
            || self.request.layout.is_settable(&self.object.kind, member)
        {
            return None;
        }
        let inner = |(name, inner): (&str, Typed<'_>)| {
            let own = stem(name);
            let is_code = STATUS_ENDINGS
                .iter()
                .chain(&["code", "value"])
                .any(|ending| own.ends_with(ending));
            let value = match self.object.members.get(&format!("{}{own}", core(member))) {
                _ if self.is_own_status(member) && is_code && inner.kind() == Kind::String => {
                    invent::status(self.request, self.object, name, inner).into()
                }
                Some(value) => fit(inner, value)?,
                None if ["name", "id", "arn", "type", "description", "status"]
                    .contains(&own.as_str()) =>
                {
                    return None;
                }
                None if inner.kind() == Kind::Structure
                    && depth == 0
                    && !self.object.members.contains_key(&own) =>
                {
                    self.group(&own, inner, 1)?
                }
                None => fit(inner, self.object.members.get(&own)?)?,
            };
            Some((name.to_owned(), value))
        };
        let members: Map<_, _> = field
            .fields()
            .filter_map(inner)
            .take(if field.shape.union { 1 } else { usize::MAX })
            .collect();
        (!members.is_empty()).then(|| with_required(field, members))
    }

    pub fn is_own_status(self, member: &str) -> bool {
        let word = STATUS_ENDINGS
            .iter()
            .find_map(|ending| member.strip_suffix(ending));
        word.is_some_and(|word| {
            means(word, &self.object.kind)
                || self.request.kind().contains(word)
                || WHOLE_STATUSES.contains(&word)
        })
    }

    /// What the cloud would have chosen for a member that no call has set.
    pub fn made_up(self, name: &str, field: Typed<'_>, depth: usize) -> Option<Value> {
        let (member, object) = (stem(name), self.object);
        let is_status = STATUS_ENDINGS.iter().any(|ending| member.ends_with(ending));
        let is_settable = self.request.layout.is_settable(&object.kind, &member);
        let is_receipt = depth <= 1 && self.request.meaning.verb != Verb::Read;
        let own = own_handle(&member, &object.kind).or(handle(&member)
            .filter(|(word, _)| *word == "resource" && !is_settable)
            .map(|(_, by)| by));
        Some(match (field.kind(), own, handle(&member)) {
            (Kind::String, Some(Handle::Name | Handle::Arn), _) if is_settable && !is_receipt => {
                return None;
            }
            (Kind::String, Some(Handle::Name), _) if object.name.is_none() && is_settable => {
                return None;
            }
            // A part has no ARN of its own.
            (Kind::String, Some(by), Some(("resource", _)))
                if let Some(at) = object.parent
                    && !self.request.layout.has(Verb::Create, &object.kind) =>
            {
                self.store.objects[at].handle(by).into()
            }
            (Kind::String, Some(by), _) => object.handle(by).into(),
            (Kind::String, ..)
                if is_status
                    && (self.is_own_status(&member)
                        || invent::has_passing_states(field) && !is_settable) =>
            {
                invent::status(self.request, object, name, field).into()
            }
            (Kind::String, ..) if OWNERS.contains(&member.as_str()) => {
                self.store.account.as_str().into()
            }
            _ if is_settable => return None,
            (Kind::String, ..)
                if ["region", "awsregion", "homeregion"].contains(&member.as_str()) =>
            {
                object.region.as_str().into()
            }
            (Kind::Timestamp, ..) if !LATER_TIMES.iter().any(|word| member.contains(word)) => {
                object.created.as_str().into()
            }
            (Kind::String, ..)
                if ["creat", "updat", "modif"]
                    .iter()
                    .any(|it| member.contains(it))
                    && ["date", "time", "at"].iter().any(|it| member.ends_with(it)) =>
            {
                object.created.as_str().into()
            }
            (Kind::String | Kind::Integer, ..)
                if REVISIONS.iter().any(|it| {
                    member
                        .strip_suffix(it)
                        .is_some_and(|word| means(word, &object.kind) || word == "latest")
                }) =>
            {
                "1".repeat(if field.kind() == Kind::String {
                    field.shape.min.unwrap_or(1.0).max(1.0) as usize
                } else {
                    1
                })
                .into()
            }
            (Kind::String, _, Some((word, by))) => match self.referred(word) {
                Some(other) => other.handle(by).into(),
                None if is_receipt && depth == 0 && by == Handle::Arn => {
                    format!("{}/{}", object.arn, word).into()
                }
                None if is_receipt
                    && by == Handle::Id
                    && (depth == 0 || self.is_address(&member)) =>
                {
                    invent::id(field).into()
                }
                None => return None,
            },
            _ => return None,
        })
    }

    fn is_address(self, member: &str) -> bool {
        self.request
            .layout
            .address(&self.object.kind)
            .is_some_and(|address| address.contains(member))
    }

    /// The object of another kind that this one refers to.
    fn referred(&self, word: &str) -> Option<&Object> {
        let is_it = |other: &&Object| {
            means(word, &other.kind) && self.object.strings().any(|text| other.answers_to(text))
        };
        self.store.objects.iter().rfind(is_it)
    }

    pub fn required(self, name: &str, field: Typed<'_>, depth: usize) -> Value {
        let member = stem(name);
        match (field.kind(), handle(&member)) {
            (Kind::String, _)
                if !field.shape.choices.is_empty()
                    && STATUS_ENDINGS.iter().any(|it| member.ends_with(it)) =>
            {
                invent::status(self.request, self.object, name, field).into()
            }
            (Kind::String, Some((_, by))) if field.shape.choices.is_empty() => {
                self.object.handle(by).into()
            }
            _ => invent::plain(field, depth),
        }
    }
}
