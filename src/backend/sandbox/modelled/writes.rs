//! Carries out writes in the store: its own, and those that the emulator has done, which it follows.

use serde_json::{Value, json};

use super::answer::View;
use super::layout::Verb;
use super::names::{Handle, handle, own_handle, stem};
use super::object::Object;
use super::request::Request;
use super::store::Store;
use super::tags::{self, TAGS};
use crate::api::ApiOperation;
use crate::api::aws::Kind;
use crate::backend::sandbox::failure::{Failure, Handled, now};
use crate::support::{leaves, squashed, uuid};

/// A longer value is a body, which the store need not keep for an object that the emulator has.
const LONGEST_FOLLOWED: usize = 64 << 10;

/// One write. `emulated` is the emulator's answer, if the emulator has done it.
pub(super) struct Write<'a> {
    pub store: &'a mut Store,
    pub request: &'a Request<'a>,
    pub emulated: Option<&'a Value>,
    /// The rule that the outcome rests on, if the model does not state it.
    pub assumed: Option<String>,
}

impl Store {
    pub(super) fn blank(&self, request: &Request<'_>) -> Object {
        let (service, region, kind) = (
            request.service().into(),
            request.call.region.clone(),
            request.kind().into(),
        );
        Object {
            service,
            region,
            kind,
            created: now(),
            ..Object::default()
        }
    }
}

impl Write<'_> {
    pub fn run(&mut self) -> Handled {
        let (request, verb) = (self.request, self.request.meaning.verb);
        let subject = self.store.subjects(request).pop();
        let is_created = request.layout.has(Verb::Create, request.kind());
        if self.emulated.is_some() && !matches!(verb, Verb::Tag | Verb::Untag) {
            self.forget_mentioned();
        }
        let written = match (verb, subject) {
            (Verb::Other, Some(at))
                if self.store.objects[at].emulated.is_none() && request.names_own() =>
            {
                self.assumed = Some(format!("{} changes nothing", request.operation.name()));
                at
            }
            (Verb::Other | Verb::Read | Verb::ListTags, _) => {
                return Err(Failure::Gap(
                    "it is no create, read, update or delete".into(),
                ));
            }
            (Verb::Create | Verb::Put, None)
                if self.emulated.is_none() && self.store.names_deleted(request) =>
            {
                return Err(request.not_found());
            }
            (Verb::Tag | Verb::Untag, _) => self.tag()?,
            (Verb::Create, _) => return self.create(subject),
            (Verb::Put | Verb::Update, None) if !is_created => return self.put(),
            (Verb::Put | Verb::Update, Some(at)) => self.update(at),
            (Verb::Start | Verb::Stop, Some(at)) => {
                self.store.objects[at].is_stopped = verb == Verb::Stop;
                at
            }
            (Verb::Delete, Some(at)) => {
                let answer = self.answer(at);
                // A call with no key at all may mean any one of them.
                let all = if request.keys.iter().any(|key| key.values.len() > 1) {
                    self.store.subjects(request)
                } else {
                    vec![at]
                };
                all.into_iter().for_each(|at| self.delete(at));
                return Ok(answer);
            }
            // A part that was never put is deleted all the same.
            (Verb::Delete, None) if !is_created => {
                self.clear_part().ok_or_else(|| request.not_found())?
            }
            (_, None) => return Err(request.not_found()),
        };
        Ok(self.answer(written))
    }

    /// Sets a part of another object, or a setting of the account, for the first time.
    fn put(&mut self) -> Handled {
        let request = self.request;
        let is_read = request.layout.has(Verb::Read, request.kind());
        let parent = self.store.parent(request);
        // With no read of its own, it can only be an update of what it names.
        if let Some(at) = parent.filter(|_| !is_read) {
            self.merge(at, |_| true);
            return Ok(self.answer(at));
        }
        if request.meaning.verb == Verb::Update && self.store.matching(request).last().is_some() {
            return Err(request.not_found());
        }
        self.merge_into(parent);
        let object = self.new_object();
        Ok(self.add(object))
    }

    fn update(&mut self, at: usize) -> usize {
        let is_part = !self.request.layout.has(Verb::Create, self.request.kind());
        if is_part {
            self.merge_into(self.store.objects[at].parent);
        }
        if is_part && self.request.operation.name().starts_with("Put") {
            let (object, layout) = (&mut self.store.objects[at], &self.request.layout);
            object.members.retain(|name, _| {
                !layout.is_settable(self.request.kind(), name)
                    || self.request.keys.iter().any(|key| key.member == *name)
            });
        }
        self.merge(at, |_| true);
        at
    }

    /// A part may be something that its parent was created with.
    fn merge_into(&mut self, parent: Option<usize>) {
        let Some(at) = parent else { return };
        let (kind, layout) = (self.store.objects[at].kind.clone(), &self.request.layout);
        if self.request.kind().starts_with(&kind) {
            self.merge(at, |name| {
                layout.is_settable(&kind, name) && handle(name).is_none() && name != "description"
            });
        }
    }

    fn merge(&mut self, at: usize, takes: impl Fn(&str) -> bool) {
        let (request, object) = (self.request, &mut self.store.objects[at]);
        for (name, value) in request.sent() {
            let name = name.strip_prefix("new").map_or(name.clone(), str::to_owned);
            let is_key = request
                .keys
                .iter()
                .any(|key| key.member == name && object.answers_to(key.values[0]));
            if is_key || !takes(&name) || self.emulated.is_some() && is_body(value) {
                continue;
            }
            if object.apply_changes(value) {
                continue;
            }
            if tags::is_tags(&name) {
                object.tags.extend(tags::read(value));
            }
            if own_handle(&name, &object.kind) == Some(Handle::Name) {
                object.name = value.as_str().map(Into::into);
            }
            if let Some(emulated) = &mut object.emulated {
                emulated.sent.insert(name.clone());
                emulated.overridden.remove(&name);
                emulated
                    .overridden
                    .extend(self.emulated.is_none().then(|| name.clone()));
            }
            object.members.insert(name, value.clone());
        }
    }

    /// Deleting an object deletes what lives under it.
    fn delete(&mut self, at: usize) {
        let objects = &mut self.store.objects;
        objects[at].is_deleted = true;
        if self.emulated.is_none() {
            objects[at].emulated = None;
        }
        for child in at + 1..objects.len() {
            if objects[child].parent == Some(at) && !objects[child].is_deleted
                || objects[child]
                    .parent
                    .is_some_and(|it| it > at && objects[it].is_deleted)
            {
                objects[child].is_deleted = true;
            }
        }
        self.clear_part();
    }

    fn clear_part(&mut self) -> Option<usize> {
        let (at, kind) = (self.store.parent(self.request)?, self.request.kind());
        let object = &mut self.store.objects[at];
        let part = kind.strip_prefix(&object.kind).unwrap_or(kind);
        object
            .members
            .retain(|name, _| name != part && name != kind);
        Some(at)
    }

    /// A write that has a member in its name, such as `DeleteRolePermissionsBoundary`, may have cleared it.
    fn forget_mentioned(&mut self) {
        let name = squashed(self.request.operation.name());
        for at in self.store.named(self.request) {
            let emulated = self.store.objects[at].emulated.iter_mut();
            emulated.for_each(|emulated| emulated.sent.retain(|member| !name.contains(member)));
        }
    }

    fn tag(&mut self) -> Handled<usize> {
        let (request, mut named) = (self.request, self.store.named(self.request));
        if named.is_empty() && self.emulated.is_some() {
            // The store cannot tell whose tags have changed, so it no longer vouches for any.
            let all = self
                .store
                .objects
                .iter_mut()
                .filter(|object| object.service == request.service());
            all.filter_map(|object| object.emulated.as_mut())
                .for_each(|emulated| _ = emulated.sent.remove(TAGS));
        } else if let (None, Some(key)) = (named.first(), request.keys.first()) {
            named.push(self.store.objects.len());
            self.store.objects.push(Object {
                id: key.values[0].into(),
                arn: key.values[0].into(),
                ..self.store.blank(request)
            });
        }
        let at = named
            .first()
            .copied()
            .filter(|at| !self.store.objects[*at].is_deleted)
            .ok_or_else(|| request.not_found())?;
        let object = &mut self.store.objects[at];
        match request.meaning.verb {
            Verb::Untag => tags::removed(&request.call.params)
                .iter()
                .for_each(|key| drop(object.tags.shift_remove(key))),
            _ => object.tags.extend(tags::within(&request.call.params)),
        }
        if let Some(emulated) = object.emulated.as_mut().filter(|_| self.emulated.is_none()) {
            emulated.sent.insert(TAGS.into());
            emulated.overridden.insert(TAGS.into());
        }
        Ok(at)
    }

    pub(super) fn answer(&mut self, at: usize) -> Value {
        if self.emulated.is_some() {
            return Value::Null;
        }
        let request = self.request;
        let mut answer = View {
            store: self.store,
            request,
            object: &self.store.objects[at],
        }
        .structure(request.output(), 0);
        // An answer may name or describe the work that it has started, for the caller to poll.
        let layout = &request.layout;
        let is_work = |kind: &str| {
            layout.has(Verb::Read, kind)
                && ![Verb::Create, Verb::Put, Verb::Delete]
                    .iter()
                    .any(|verb| layout.has(*verb, kind))
        };
        for (name, field) in request.output().fields() {
            let (member, is_list) = (stem(name), field.kind() == Kind::List);
            let described = if is_list { field.item() } else { field };
            if let Some((kind, id)) = handle(&member)
                .map(|(kind, _)| kind)
                .zip(answer[name].as_str())
            {
                let is_new = !self
                    .store
                    .objects
                    .iter()
                    .any(|object| object.answers_to(id));
                if is_new && layout.has(Verb::Read, kind) && !layout.has(Verb::Delete, kind) {
                    self.add_work(kind, id.into(), at);
                }
            } else if described.kind() == Kind::Structure
                && member != request.kind()
                && is_work(&member)
            {
                self.add_work(&member, uuid(), at);
                let work = View {
                    store: self.store,
                    request,
                    object: &self.store.objects[self.store.objects.len() - 1],
                }
                .structure(described, 1);
                answer[name] = if is_list { json!([work]) } else { work };
            }
        }
        answer
    }

    /// Keeps a piece of work on the object `at`. It has succeeded as soon as it has started.
    fn add_work(&mut self, kind: &str, id: String, at: usize) {
        let subject = (
            format!("{}id", self.request.kind()),
            self.store.objects[at].id.as_str().into(),
        );
        let keys = self
            .request
            .keys
            .iter()
            .map(|key| (key.member.clone(), key.values[0].into()));
        let members = keys
            .chain([subject, ("requestid".into(), id.as_str().into())])
            .collect();
        self.store.objects.push(Object {
            kind: kind.into(),
            arn: id.clone(),
            id,
            members,
            ..self.store.blank(self.request)
        });
    }
}

pub(super) fn is_body(value: &Value) -> bool {
    leaves(value)
        .iter()
        .any(|text| text.len() > LONGEST_FOLLOWED)
}
