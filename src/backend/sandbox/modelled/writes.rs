//! Applies writes to the store: those that the store serves, and those that the emulator has served, of which the store
//! keeps a copy.
//!
//! A *kind* is the normalised noun for a type of object, and a *handle* is an id, an ARN or a name. A write's *subject*
//! is the newest live object of its own kind that fits its keys, and its *parent* is a live object of another kind that
//! it names. A *part* is something that no call creates on its own, such as a bucket's policy. *Work* is a job that a
//! write starts and a caller polls. `self.emulated` is set if the emulator served this write, and an object's
//! `emulated` is set if the emulator has that object. Objects are referred to by their index in the store.

use indexmap::IndexMap;
use serde_json::Value;

use super::layout::Verb;
use super::names::{Handle, handle, own_handle, stem};
use super::object::Object;
use super::request::Request;
use super::shapes::{item_or_self, wrap_if_list};
use super::store::Store;
use super::tags::{self, TAGS};
use super::updates::{updated, updated_member};
use super::view::View;
use crate::api::aws::Kind;
use crate::api::{ApiOperation, Direction};
use crate::backend::sandbox::failure::{Failure, Handled};
use crate::backend::sandbox::seeded::uuid;
use crate::support::{leaves, squashed};

/// A longer value is a body, which the store need not keep for an object that the emulator has.
const LONGEST_FOLLOWED: usize = 64 << 10;

/// One write, while the store carries it out.
pub(super) struct Write<'a> {
    pub store: &'a mut Store,
    pub request: &'a Request<'a>,
    /// The emulator's response, if the emulator has done the write and the store only follows it.
    pub emulated: Option<&'a Value>,
    /// The rule that the outcome rests on, if the model does not state it.
    pub assumed: Option<String>,
}

impl Write<'_> {
    /// Carries out the write, and returns its response. Fails with a not-found error if the object or its parent is
    /// missing, with a name-in-use error for a create, or with a gap if the store has no rule for the verb.
    pub fn run(&mut self) -> Handled {
        let request = self.request;
        let verb = request.meaning.verb;
        let subject = self.store.subjects(request).pop();
        let is_part = self.is_about_part();
        if self.emulated.is_some() && !matches!(verb, Verb::Tag | Verb::Untag) {
            self.forget_mentioned();
            self.trust_emulator_again(subject);
        }
        let written = match (verb, subject) {
            (Verb::Other, Some(index))
                if self.store.objects[index].emulated.is_none() && request.names_own() =>
            {
                self.assume("changes nothing");
                index
            }
            (Verb::Other | Verb::Read | Verb::ListTags, _) => {
                let reason = "it is no create, read, update or delete";
                return Err(Failure::Gap(reason.into()));
            }
            (Verb::Create | Verb::Put, None)
                if self.emulated.is_none() && self.store.names_deleted(request) =>
            {
                return Err(request.not_found());
            }
            (Verb::Tag | Verb::Untag, _) => self.change_tags()?,
            (Verb::Create, _) => return self.create(subject),
            (Verb::Put | Verb::Update, None) if is_part => return self.put(),
            (Verb::Put | Verb::Update, Some(index)) => {
                self.update(index);
                index
            }
            (Verb::Start | Verb::Stop, Some(index)) => {
                self.store.objects[index].is_stopped = verb == Verb::Stop;
                index
            }
            (Verb::Delete, Some(index)) => return Ok(self.delete_subjects(index)),
            // A part that was never put is deleted all the same.
            (Verb::Delete, None) if is_part => {
                self.clear_part().ok_or_else(|| request.not_found())?
            }
            (_, None) => return Err(request.not_found()),
        };
        Ok(self.respond(written))
    }

    /// Records that the outcome rests on a rule which the API model does not state. `rule` follows the operation's name
    /// in a sentence, as "changes nothing" does.
    pub(super) fn assume(&mut self, rule: &str) {
        self.assumed = Some(format!("{} {rule}", self.request.operation.name()));
    }

    /// Whether no operation creates the call's kind, which is then a part of another object or a setting of the
    /// account.
    fn is_about_part(&self) -> bool {
        !self.request.layout.has(Verb::Create, self.request.kind())
    }

    /// Sets a part of another object, or a setting of the account, for the first time.
    fn put(&mut self) -> Handled {
        let request = self.request;
        let parent = self.store.parent(request);
        // A write whose kind has no read of its own can only be an update of the object that it names.
        if let Some(parent) = parent
            && !request.layout.has(Verb::Read, request.kind())
        {
            self.merge(parent, |_| true);
            return Ok(self.respond(parent));
        }
        // There is no live subject, so any match is a deleted part, and an update does not bring that back.
        if request.meaning.verb == Verb::Update && !self.store.matching(request).is_empty() {
            return Err(request.not_found());
        }
        if let Some(parent) = parent {
            self.merge_into_parent(parent);
        }
        let object = self.new_object();
        Ok(self.add(object))
    }

    /// Merges the call's parameters into an existing object. For a part, the parent is updated too.
    fn update(&mut self, index: usize) {
        let request = self.request;
        if self.is_about_part() {
            if let Some(parent) = self.store.objects[index].parent {
                self.merge_into_parent(parent);
            }
            // A put replaces the whole part, so of what a caller can set only the keys stay.
            if request.operation.name().starts_with("Put") {
                self.store.objects[index].members.retain(|name, _| {
                    let is_key = request.keys.iter().any(|key| key.member == *name);
                    is_key || !request.layout.is_settable(request.kind(), name)
                });
            }
        }
        self.merge(index, |_| true);
    }

    /// Copies the members of a part to its parent, since a part may be something that its parent was created with.
    fn merge_into_parent(&mut self, parent: usize) {
        let parent_kind = self.store.objects[parent].kind.clone();
        // Only a part that is named after its parent counts, as `BucketPolicy` is after `Bucket`.
        if !self.request.kind().starts_with(&parent_kind) {
            return;
        }
        let layout = &self.request.layout;
        self.merge(parent, |name| {
            layout.is_settable(&parent_kind, name)
                && handle(name).is_none()
                && name != "description"
        });
    }

    /// Stores in an object those of the call's parameters whose names `takes` accepts. `NewName` is stored as the name.
    fn merge(&mut self, index: usize, takes: impl Fn(&str) -> bool) {
        let request = self.request;
        let is_emulated = self.emulated.is_some();
        let object = &mut self.store.objects[index];
        let input = request.operation.shape(Direction::Input);
        for (sent_name, value) in request.sent() {
            let name = sent_name.strip_prefix("new").unwrap_or(&sent_name);
            let name = updated_member(&request.layout, &object.kind, name);
            let is_key = request
                .keys
                .iter()
                .any(|key| key.member == name && object.answers_to(key.values[0]));
            if is_key || !takes(name) || (is_emulated && is_body(value)) {
                continue;
            }
            // A list of `INSERT` and `DELETE` actions edits the object's lists.
            if object.apply_changes(value) {
                continue;
            }
            let field = input.fields().find(|(name, _)| stem(name) == sent_name);
            let value = match (field, object.members.get(name)) {
                (Some((_, field)), Some(held)) => {
                    updated(request.operation.name(), field, held, value)
                }
                _ => value.clone(),
            };
            set_member(object, name, &value, is_emulated);
        }
    }

    /// Deletes what the call is about, and returns a response that describes the newest such object as it was.
    fn delete_subjects(&mut self, newest: usize) -> Value {
        let response = self.respond(newest);
        // A call with no key at all may mean any one of the objects, so only a list of keys deletes several.
        if self.request.keys.iter().any(|key| key.values.len() > 1) {
            for subject in self.store.subjects(self.request) {
                self.delete(subject);
            }
        } else {
            self.delete(newest);
        }
        response
    }

    /// Deletes an object, and all that lives under it.
    fn delete(&mut self, index: usize) {
        let objects = &mut self.store.objects;
        objects[index].is_deleted = true;
        if self.emulated.is_none() {
            // The emulator did not see this delete and still has the object, so the store must serve it from now on.
            objects[index].emulated = None;
        }
        // A child always comes after its parent, so one pass reaches every descendant.
        for child in index + 1..objects.len() {
            if let Some(parent) = objects[child].parent
                && parent >= index
                && objects[parent].is_deleted
            {
                objects[child].is_deleted = true;
            }
        }
        self.clear_part();
    }

    /// Removes from the call's parent the member that holds the deleted part. Returns the parent, if there is one.
    fn clear_part(&mut self) -> Option<usize> {
        let index = self.store.parent(self.request)?;
        let parent = &mut self.store.objects[index];
        let kind = self.request.kind();
        let part = kind.strip_prefix(&parent.kind).unwrap_or(kind);
        parent
            .members
            .retain(|name, _| name != part && name != kind);
        Some(index)
    }

    /// Stops expecting reads to return any member that the operation has in its name. A write such as
    /// `DeleteRolePermissionsBoundary` may have cleared that member.
    fn forget_mentioned(&mut self) {
        let operation = squashed(self.request.operation.name());
        for index in self.store.named(self.request) {
            if let Some(emulated) = &mut self.store.objects[index].emulated {
                emulated.sent.retain(|member| !operation.contains(member));
            }
        }
    }

    /// Trusts the emulator's values again for the objects that this write names, since the write may change them in ways
    /// that the store does not know. A create changes nothing in its parent. An update of the `subject` says which
    /// members it sets, so a value that the emulator is known to have ignored stays ignored.
    fn trust_emulator_again(&mut self, subject: Option<usize>) {
        let verb = self.request.meaning.verb;
        if verb == Verb::Create {
            return;
        }
        let is_update = matches!(verb, Verb::Put | Verb::Update);
        for index in self.store.named(self.request).into_iter().chain(subject) {
            if let Some(emulated) = &mut self.store.objects[index].emulated {
                emulated.unread.clear();
                if !is_update {
                    emulated.ignored.clear();
                }
            }
        }
    }

    /// Adds or removes tags, and returns the index of their object.
    fn change_tags(&mut self) -> Handled<usize> {
        let request = self.request;
        let Some(index) = self.object_to_tag() else {
            return Err(request.not_found());
        };
        let object = &mut self.store.objects[index];
        if object.is_deleted {
            return Err(request.not_found());
        }
        if request.meaning.verb == Verb::Untag {
            for key in tags::removed(&request.call.params) {
                object.tags.shift_remove(&key);
            }
        } else {
            object.tags.extend(tags::within(&request.call.params));
        }
        if self.emulated.is_none()
            && let Some(emulated) = &mut object.emulated
        {
            emulated.sent.insert(TAGS.into());
            emulated.overridden.insert(TAGS.into());
        }
        Ok(index)
    }

    /// The index of the object whose tags the call changes. If the store serves the call and lacks the object, it adds
    /// a blank object to hold the tags. `None` if the emulator served the call for an unknown object, or the call has
    /// no key.
    fn object_to_tag(&mut self) -> Option<usize> {
        let request = self.request;
        if let Some(&index) = self.store.named(request).first() {
            return Some(index);
        }
        if self.emulated.is_some() {
            // The store cannot tell whose tags changed, so it stops restoring tags for the service's objects.
            for index in 0..self.store.objects.len() {
                let object = &mut self.store.objects[index];
                if object.service == request.service()
                    && let Some(emulated) = &mut object.emulated
                {
                    emulated.sent.remove(TAGS);
                }
            }
            return None;
        }
        let name = request.keys.first()?.values[0];
        self.store.objects.push(Object {
            id: name.into(),
            arn: name.into(),
            ..self.store.blank(request)
        });
        Some(self.store.objects.len() - 1)
    }

    /// The write's response, which describes the object at this index. It is null if the emulator has given one.
    pub(super) fn respond(&mut self, index: usize) -> Value {
        if self.emulated.is_some() {
            return Value::Null;
        }
        let request = self.request;
        let view = View::new(self.store, request, &self.store.objects[index]);
        let mut response = view.structure(request.output(), 0);

        // A response may name or describe the work that the write has started, for the caller to poll.
        for (name, field) in request.output().fields() {
            let member = stem(name);
            let described = item_or_self(field);
            if let Some((kind, _)) = handle(&member)
                && let Some(id) = response[name].as_str()
            {
                if self.names_new_work(kind, id) {
                    self.add_work(kind, id.into(), index);
                }
            } else if described.kind() == Kind::Structure && self.is_kind_of_work(&member) {
                let work = self.add_work(&member, uuid(), index);
                let view = View::new(self.store, request, &self.store.objects[work]);
                response[name] = wrap_if_list(field, view.structure(described, 1));
            }
        }
        response
    }

    /// Whether an id in a response names no object yet, and is of a kind that can be read but not deleted.
    fn names_new_work(&self, kind: &str, id: &str) -> bool {
        let layout = &self.request.layout;
        let is_known = self
            .store
            .objects
            .iter()
            .any(|object| object.answers_to(id));
        !is_known && layout.has(Verb::Read, kind) && !layout.has(Verb::Delete, kind)
    }

    /// Whether a kind other than the call's own is read and never made by a call, as a job or an operation is.
    fn is_kind_of_work(&self, kind: &str) -> bool {
        let layout = &self.request.layout;
        kind != self.request.kind()
            && layout.has(Verb::Read, kind)
            && !layout.has(Verb::Create, kind)
            && !layout.has(Verb::Put, kind)
    }

    /// Stores a job or an operation that a write started on the object `subject`, so that a caller can poll it. Returns
    /// its index. The job succeeds at once.
    fn add_work(&mut self, kind: &str, id: String, subject: usize) -> usize {
        let request = self.request;
        let mut members = IndexMap::new();
        for key in &request.keys {
            members.insert(key.member.clone(), key.values[0].into());
        }
        let subject_id = self.store.objects[subject].id.as_str();
        members.insert(format!("{}id", request.kind()), subject_id.into());
        members.insert("requestid".into(), id.as_str().into());
        self.store.objects.push(Object {
            kind: kind.into(),
            arn: id.clone(),
            id,
            members,
            ..self.store.blank(request)
        });
        self.store.objects.len() - 1
    }
}

/// Gives an object's member a value. `is_emulated` says that the emulator has been given the value too.
fn set_member(object: &mut Object, name: &str, value: &Value, is_emulated: bool) {
    if tags::is_tags(name) {
        object.tags.extend(tags::read(value));
    }
    if own_handle(name, &object.kind) == Some(Handle::Name) {
        object.name = value.as_str().map(str::to_owned);
    }
    if let Some(emulated) = &mut object.emulated {
        emulated.sent.insert(name.into());
        emulated.ignored.remove(name);
        if is_emulated {
            emulated.unread.insert(name.into());
            emulated.overridden.remove(name);
        } else {
            emulated.overridden.insert(name.into());
        }
    }
    object.members.insert(name.into(), value.clone());
}

/// Whether a value holds a text so long that it must be a body, such as a file's content.
pub(super) fn is_body(value: &Value) -> bool {
    leaves(value)
        .iter()
        .any(|text| text.len() > LONGEST_FOLLOWED)
}
