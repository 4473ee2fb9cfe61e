//! Adds to the emulator's response to a read the values that earlier writes sent, and that the emulator dropped or
//! ignored. A status that the emulator never moves on from is settled.
//!
//! A *description* is a structure in the response that describes one object, and a *wrapper* is a member that holds
//! one. A *handle* is an object's id, ARN or name. A *stem* is a name in lower case and singular. `Emulated` records
//! three sets of an object's members: those that a write has *sent*, those that are *overridden* because a write which
//! the emulator lacks has changed them, and those that the emulator has *returned* before. A `View` builds values for a
//! response from the stored object.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::fit::{fit, is_sound};
use super::layout::Verb;
use super::names::{Handle, ends_with_any, own_handle, stem};
use super::object::{Emulated, Object};
use super::request::Request;
use super::shapes::is_scalar;
use super::store::Store;
use super::tags::{self, TAGS, Tags};
use super::view::View;
use super::{invent, read_back};
use crate::api::ApiOperation;
use crate::api::aws::{Kind, Typed};
use crate::backend::json::{items, members};
use crate::model::canonical;
use crate::support::{leaves, squashed};

/// The statuses of an object that becomes ready with no further call.
const UNDER_WAY: [&str; 10] = [
    "creating",
    "createinprogress",
    "creationinprogress",
    "inprogress",
    "initializing",
    "modifying",
    "provisioning",
    "starting",
    "updating",
    "updateinprogress",
];
/// The endings of the members that the cloud changes by itself, whatever a write has sent under the same name.
const NOT_SET_BY_WRITES: [&str; 7] = [
    "etag",
    "revision",
    "revisionid",
    "token",
    "version",
    "versionid",
    "versionnumber",
];

/// Completes the description of each of the emulator's objects in a response, and notes which members it did return.
pub(super) fn complete(store: &mut Store, request: &Request<'_>, response: &mut Value) {
    let described = described_objects(store, request, response);
    // If the read asks for just one object, the response itself describes it, even without naming it.
    let is_about_one = described.len() == 1 && !request.keys.is_empty();
    for index in described {
        let object = &store.objects[index];
        let Some(emulated) = &object.emulated else {
            continue;
        };
        let mut completion = Completion {
            view: View::new(store, request, object),
            emulated,
            is_about_one,
            returned: Vec::new(),
            compared: Vec::new(),
        };
        completion.search(request.output(), response, is_about_one, 0);

        let Completion {
            returned, compared, ..
        } = completion;
        if let Some(emulated) = &mut store.objects[index].emulated {
            for member in returned {
                emulated.returned.insert((request.form(), member));
            }
            for (member, in_its_place) in compared {
                emulated.unread.remove(&member);
                if let Some(value) = in_its_place {
                    emulated.ignored.insert(member, value);
                }
            }
        }
    }
}

/// The objects that a read's response should describe in full.
fn described_objects(store: &Store, request: &Request<'_>, response: &Value) -> Vec<usize> {
    if request.meaning.verb == Verb::ListTags {
        return Vec::from_iter(store.parent(request));
    }
    if !request.keys.is_empty() {
        return store.subjects(request);
    }
    // AWS itself leaves members out of a plain listing.
    if request.operation.name().starts_with("List") {
        return Vec::new();
    }
    // A read with no keys matches every object of its kind, but describes only those that its response names.
    let texts = leaves(response).into_iter();
    let named: BTreeSet<_> = texts
        .flat_map(|text| store.objects.maybe_named(text))
        .collect();
    let mut described = store.matching_among(named, request);
    described.retain(|&index| !store.objects[index].is_deleted);
    described
}

/// The completing of one object's description.
struct Completion<'a> {
    view: View<'a>,
    emulated: &'a Emulated,
    /// The read asks for this object alone.
    is_about_one: bool,
    /// The members that the emulator did return.
    returned: Vec<String>,
    /// The members that were compared with their latest write. Each that the emulator ignored comes with the value
    /// that the emulator gave in its place.
    compared: Vec<(String, Option<Value>)>,
}

impl<'a> Completion<'a> {
    /// Looks for the structures that describe the object, and completes them. `is_description` says that this value is
    /// one, even if it does not name the object.
    fn search(&mut self, typed: Typed<'_>, value: &mut Value, is_description: bool, depth: usize) {
        if let Value::Array(items) = value {
            for item in items {
                self.search(typed.item(), item, false, depth);
            }
            return;
        }
        if !value.is_object() || typed.kind() != Kind::Structure || depth >= 3 {
            return;
        }
        let object = self.view.object;
        let names_object = has_handle_of(value, object);
        let is_description = is_description || names_object;
        for (name, field) in typed.fields() {
            if is_scalar(field) {
                continue;
            }
            let is_wrapper = object.is_wrapper(&stem(name));
            // Inside a structure that names the object, only a wrapper is about the same object.
            if (is_wrapper || !names_object)
                && let Some(inner) = value.get_mut(name)
            {
                self.search(field, inner, is_wrapper && is_description, depth + 1);
            }
        }
        if is_description {
            for (name, field) in typed.fields() {
                if tags::is_tags(&stem(name)) {
                    self.complete_tags(name, field, value);
                } else {
                    self.complete_member(name, field, typed.requires(name), value);
                }
            }
        }
    }

    /// Whether the emulator has returned this member before, to the same operation with the same parameter names. If
    /// so, the emulator does store the member, and its absence now may mean that it was cleared.
    fn was_returned(&self, path: &str) -> bool {
        let read = (self.view.request.form(), path.to_owned());
        self.emulated.returned.contains(&read)
    }

    /// Puts the stored tags into a description, if the emulator has dropped some tags or has outdated ones.
    fn complete_tags(&mut self, name: &str, field: Typed<'_>, description: &mut Value) {
        let stored = &self.view.object.tags;
        let is_overridden = self.emulated.overridden.contains(TAGS);
        let mut tags = match description.get(name) {
            Some(given) if !is_empty(given) && !is_overridden => tags::read(given),
            _ => Tags::new(),
        };
        let has_all = stored.keys().all(|key| tags.contains_key(key));
        if has_all && !tags.is_empty() {
            self.returned.push(TAGS.into());
        }
        let is_dropped = !has_all && !self.was_returned(TAGS) && self.emulated.sent.contains(TAGS);
        if is_dropped || is_overridden {
            tags.extend(stored.clone());
            if let Some(written) = tags::write(field, &tags) {
                description[name] = written;
            }
        }
    }

    /// Puts one stored member into a description, if the emulator has dropped the member or has an outdated value. A
    /// missing member that a provider needs is made up.
    fn complete_member(
        &mut self,
        name: &str,
        field: Typed<'_>,
        is_required: bool,
        description: &mut Value,
    ) {
        let member = stem(name);
        let sent = self.sent_for(&member, field);
        let sent_name = sent.map_or(member.as_str(), |(sent_name, _)| sent_name);
        let is_overridden = self.emulated.overridden.contains(sent_name);
        let fitted = sent.and_then(|(_, value)| fit(field, value));

        let is_given = description.get(name).is_some_and(|given| !is_empty(given));
        // The emulator's value stands unless it ignored the write, and only what is missing inside it is filled in.
        if is_given && !is_overridden {
            self.settle_status(name, field, &mut description[name]);
            if let Some(fitted) = &fitted {
                self.complete_inside(&member, field, fitted, &mut description[name]);
            }
            self.restore_ignored(&member, field, &mut description[name]);
            self.returned.push(member);
            return;
        }
        if !is_given {
            // The emulator does store this member, so it may have cleared the member on purpose.
            if self.was_returned(&member) && !is_overridden {
                return;
            }
            // A key of the read may mean something else in its response.
            if !is_required && self.is_key_of_other_object(&member) {
                return;
            }
            // A response may group in one structure the members that a write sent separately.
            if sent.is_none() && self.groups_overridden_member(field) {
                if let Some(group) = self.view.group(&member, field, 0) {
                    description[name] = group;
                }
                return;
            }
        }

        if let Some(fitted) = fitted
            && (is_overridden || !is_empty(&fitted))
        {
            description[name] = fitted;
        } else if description.get(name).is_none()
            && let Some(value) = self.indispensable(name, field, is_required)
        {
            description[name] = value;
        }
    }

    /// Gives the object a settled status, if the emulator says for a second time that the object is on its way to one.
    fn settle_status(&mut self, name: &str, field: Typed<'_>, given: &mut Value) {
        let Some(status) = given.as_str().map(squashed) else {
            return;
        };
        if !self.view.is_own_status(&stem(name)) || !UNDER_WAY.contains(&status.as_str()) {
            return;
        }
        let sighting = format!("{name}={status}");
        if self.was_returned(&sighting) {
            *given = invent::status(self.view.request, self.view.object, name, field).into();
        }
        self.returned.push(sighting);
    }

    /// Gives a member the value that was written, if the emulator ignored that write. The sign is that the first read
    /// after the write shows another value. Once the emulator's value has changed again, that value stands.
    fn restore_ignored(&mut self, member: &str, field: Typed<'_>, given: &mut Value) {
        // A write says which revision its caller has seen, and does not set it.
        if !self.is_about_one || ends_with_any(member, &NOT_SET_BY_WRITES) {
            return;
        }
        let Some(written) = read_back::written(self.view.object, member) else {
            return;
        };
        let is_first_read = self.emulated.unread.contains(member);
        if !is_first_read && self.emulated.ignored.get(member) != Some(given) {
            return;
        }
        if read_back::first_difference(field, written, given).is_none() {
            self.compared.push((member.into(), None));
            return;
        }
        self.compared.push((member.into(), Some(given.clone())));
        overwrite(field, written, given);
    }

    /// The likeliest value that a call has sent for a member, with the name under which the object holds it.
    fn sent_for(&self, member: &str, field: Typed<'_>) -> Option<(&'a str, &'a Value)> {
        for (name, value) in self.view.object.candidates(member, is_scalar(field)) {
            if !self.emulated.sent.contains(name) || (value.is_object() && is_scalar(field)) {
                continue;
            }
            if name == member || is_sound(member, value) {
                return Some((name, value));
            }
        }
        None
    }

    /// Whether a member is one of the read's keys, and no handle of the object itself.
    fn is_key_of_other_object(&self, member: &str) -> bool {
        let is_key = self
            .view
            .request
            .keys
            .iter()
            .any(|key| key.member == member);
        is_key && own_handle(member, &self.view.object.kind).is_none()
    }

    /// Whether a shape is a structure with a member whose value in the emulator is out of date.
    fn groups_overridden_member(&self, field: Typed<'_>) -> bool {
        field.kind() == Kind::Structure
            && field
                .fields()
                .any(|(name, _)| self.emulated.overridden.contains(&stem(name)))
    }

    /// Makes up a value for a missing member, if it is required or is the object's ARN or status. `None` for any other
    /// member, and for one that is sent outside the response's body.
    fn indispensable(&self, name: &str, field: Typed<'_>, is_required: bool) -> Option<Value> {
        if field.member.location.is_some() {
            return None;
        }
        // A provider cannot do without an object's ARN and its status.
        let member = stem(name);
        let is_arn = own_handle(&member, &self.view.object.kind) == Some(Handle::Arn);
        if field.kind() == Kind::String
            && (is_arn || self.view.is_own_status(&member))
            && let Some(value) = self.view.made_up(name, field, 0)
        {
            return Some(value);
        }
        if is_required {
            return Some(self.view.required(name, field, 0));
        }
        None
    }

    /// Copies into `given` the nested values of `sent` that the emulator left out. `path` is the member's dotted path.
    fn complete_inside(&mut self, path: &str, typed: Typed<'_>, sent: &Value, given: &mut Value) {
        match (sent, given) {
            (Value::Array(sent_items), Value::Array(given_items)) => {
                for given_item in given_items {
                    let alike = sent_items
                        .iter()
                        .filter(|sent_item| is_same_item(sent_item, given_item));
                    if let [sent_item] = alike.collect_vec()[..] {
                        self.complete_inside(path, typed.item(), sent_item, given_item);
                    }
                }
            }
            (Value::Object(sent), Value::Object(given))
                if typed.kind() == Kind::Structure && !typed.shape.union =>
            {
                self.complete_structure(path, typed, sent, given);
            }
            _ => {}
        }
    }

    /// Copies into `given` each member of `sent` that it lacks, unless the emulator has returned that member before.
    /// Members that both have are completed recursively.
    fn complete_structure(
        &mut self,
        path: &str,
        typed: Typed<'_>,
        sent: &Map<String, Value>,
        given: &mut Map<String, Value>,
    ) {
        for (name, field) in typed.fields() {
            let Some(sent_value) = sent.get(name) else {
                continue;
            };
            let inner_path = format!("{path}.{name}");
            if let Some(given_value) = given.get_mut(name)
                && !given_value.is_null()
            {
                self.complete_inside(&inner_path, field, sent_value, given_value);
                self.returned.push(inner_path);
            } else if !is_empty(sent_value) && !self.was_returned(&inner_path) {
                given.insert(name.into(), sent_value.clone());
            }
        }
    }
}

/// Puts the written value in the place of each part of `given` that differs from it.
fn overwrite(typed: Typed<'_>, written: &Value, given: &mut Value) {
    if read_back::first_difference(typed, written, given).is_none() {
        return;
    }
    if typed.kind() == Kind::Structure && !typed.shape.union && given.is_object() {
        for (name, field) in typed.fields() {
            if read_back::first_difference(field, &written[name], &given[name]).is_some() {
                overwrite(field, &written[name], &mut given[name]);
            }
        }
    } else if let Some(mut fitted) = fit(typed, written) {
        keep_known_items(typed, &mut fitted, given);
        *given = fitted;
    }
}

/// Lets each item of a written list keep the members that the emulator added to it, such as its status.
fn keep_known_items(typed: Typed<'_>, written: &mut Value, given: &Value) {
    for item in written.as_array_mut().into_iter().flatten() {
        if let Some(known) = items(given).find(|known| is_same_item(item, known)) {
            let mut known = known.clone();
            overwrite(typed.item(), item, &mut known);
            *item = known;
        }
    }
}

/// Whether a value says no more than a missing one would.
fn is_empty(value: &Value) -> bool {
    canonical(value).is_null()
}

/// Whether a structure names the object in one of its members.
fn has_handle_of(structure: &Value, object: &Object) -> bool {
    members(structure).any(|(name, value)| {
        own_handle(&stem(name), &object.kind).is_some()
            && value.as_str().is_some_and(|text| object.answers_to(text))
    })
}

/// Whether an item of a response's list is one that was sent: the two have a text in common, and differ in none.
fn is_same_item(sent: &Value, given: &Value) -> bool {
    let mut has_common_text = false;
    for (name, value) in members(sent) {
        if let Some(sent_text) = value.as_str()
            && let Some(given_text) = given[name].as_str()
        {
            if sent_text != given_text {
                return false;
            }
            has_common_text = true;
        }
    }
    has_common_text
}
