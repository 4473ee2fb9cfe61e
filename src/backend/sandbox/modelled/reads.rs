//! Responds to reads: one object, a part of one, a list, or an object's tags.
//!
//! A *kind* is the normalised noun for a type of object. A call's *keys* are the parameters that say which objects it
//! means, and a *handle* is an id, an ARN or a name. The call's *subjects* are the live objects of its own kind that
//! fit the keys, and its *parent* is a live object of another kind that it names. A *part* is something that no call
//! creates on its own, such as a bucket's policy. The `layout` says which operations the service has for each kind.
//! `never_created` reports that the sandbox cannot serve the read.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::fit::with_required;
use super::invent;
use super::layout::Verb;
use super::listing::{Listing, passes_filters};
use super::names::{core, means, stem};
use super::object::Object;
use super::request::Request;
use super::shapes::{item_or_self, wrap_if_list};
use super::store::Store;
use super::tags;
use super::view::View;
use crate::api::ApiOperation;
use crate::api::aws::{Kind, Typed};
use crate::backend::sandbox::failure::{Failure, Handled};
use crate::backend::sandbox::seeded::uuid;

impl Store {
    /// Serves a read from the store: with a list, or with a description of the newest matching object.
    pub(super) fn read(&self, request: &Request<'_>) -> Handled {
        let subjects = self.subjects(request);
        if subjects.is_empty() && self.names_deleted(request) {
            return read_under_deleted(request);
        }
        let parent = self.parent(request).map(|index| &self.objects[index]);
        let newest_subject = subjects.last().map(|&index| &self.objects[index]);

        if let Some(listing) = Listing::of(request) {
            // If a write sent this list as a member of an object, describe that object and do not list stored objects.
            let holder = newest_subject.or(parent);
            if !holder.is_some_and(|holder| holds_list(holder, listing.name)) {
                return self.read_list(request, &listing, &subjects, parent);
            }
        }
        match newest_subject {
            Some(subject) => Ok(self.describe(request, subject)),
            None => self.read_unstored(request, parent),
        }
    }

    /// The whole response to a read of one object.
    fn describe(&self, request: &Request<'_>, object: &Object) -> Value {
        View::new(self, request, object).structure(request.output(), 0)
    }

    /// Serves a listing: one page of the matching objects that pass the call's filters.
    fn read_list(
        &self,
        request: &Request<'_>,
        listing: &Listing<'_>,
        subjects: &[usize],
        parent: Option<&Object>,
    ) -> Handled {
        let mut listed: Vec<_> = subjects.iter().map(|&index| &self.objects[index]).collect();
        if listed.is_empty()
            && let Some(parent) = parent
            && lists_the_parent(request, parent)
        {
            listed.push(parent);
        }
        listed.retain(|object| passes_filters(object, request));

        if !listed.is_empty() {
            let views = listed
                .into_iter()
                .map(|object| View::new(self, request, object));
            return Ok(listing.page(request, &views.collect_vec()));
        }
        if parent.is_none() && !is_kind_written(request) && request.keys.is_empty() {
            return Err(never_created());
        }
        read_empty_list(request, listing)
    }

    /// Responds to a read that matches no object of its own kind. The read may still be about a part of its parent, a
    /// setting of the account, or a token.
    fn read_unstored(&self, request: &Request<'_>, parent: Option<&Object>) -> Handled {
        let layout = &request.layout;
        // A kind that has a create, or a delete and a not-found error, may be missing. Any other kind always has a
        // value.
        let can_be_absent = layout.has(Verb::Create, request.kind())
            || (layout.has(Verb::Delete, request.kind()) && request.own_not_found().is_some());
        if let Some(parent) = parent {
            if !can_be_absent || has_part(parent, request) {
                return Ok(self.describe(request, parent));
            }
        } else if is_kind_written(request) {
            // The call may read a setting of the account that has never been put.
            if !can_be_absent && !request.keys.iter().any(|key| self.names_an_object(key)) {
                return Ok(self.describe(request, &self.blank(request)));
            }
        } else if !request.keys.iter().any(|key| key.is_handle) {
            return self.token_or_status(request).ok_or_else(never_created);
        }
        match self.provided(request) {
            Some(object) => Ok(self.describe(request, &object)),
            None => Err(request.not_found()),
        }
    }

    /// The object that a read names, if it exists though no call creates it: the work that a write has reported, or an
    /// object whose ARN says that it is AWS's own.
    fn provided(&self, request: &Request<'_>) -> Option<Object> {
        let key = request.keys.iter().rfind(|key| key.is_handle)?;
        let handle = key.values[0];
        let is_work = !is_kind_written(request) && self.reported.contains(handle);
        if !is_work && handle.split(':').nth(4) != Some("aws") {
            return None;
        }
        let keys = request.keys.iter();
        Some(Object {
            id: handle.into(),
            arn: handle.into(),
            members: keys
                .map(|key| (key.member.clone(), key.values[0].into()))
                .collect(),
            ..self.blank(request)
        })
    }

    /// Responds to a read of nothing but a token, or a token's status.
    ///
    /// Some services hand out a token before each write, and then say how that write went.
    fn token_or_status(&self, request: &Request<'_>) -> Option<Value> {
        let (name, field) = request.output().fields().exactly_one().ok()?;
        if field.kind() != Kind::String {
            return None;
        }
        let member = stem(name);
        if member.ends_with("tokenstatus") {
            let status = invent::status(request, &self.blank(request), name, field);
            return Some(json!({ name: status }));
        }
        if member.ends_with("token") {
            return Some(json!({ name: uuid() }));
        }
        None
    }

    /// Serves a read of an object's tags. An unknown object has no tags, and a deleted object is not found.
    pub(super) fn list_tags(&self, request: &Request<'_>) -> Handled {
        // `named` puts the likeliest object first: a live one before a deleted one, and a child before its parent.
        let object = match self.named(request).first() {
            Some(&index) => self.objects[index].clone(),
            None => Object::default(),
        };
        if object.is_deleted {
            return Err(request.not_found());
        }
        let output = request.output();
        // Use the first member whose shape can hold tags. Failing that, look for tags one structure down.
        for (name, field) in output.fields() {
            if let Some(tags) = tags::write(field, &object.tags) {
                return Ok(with_required(output, Map::from_iter([(name.into(), tags)])));
            }
        }
        for (name, field) in output.fields() {
            if let Some(tags) = self.wrapped_tags(request, &object, field) {
                return Ok(with_required(output, Map::from_iter([(name.into(), tags)])));
            }
        }
        Err(never_created())
    }

    /// An object's tags in a structure, beside the name of the object, which is how some services give them.
    fn wrapped_tags(
        &self,
        request: &Request<'_>,
        object: &Object,
        field: Typed<'_>,
    ) -> Option<Value> {
        let wrapper = item_or_self(field);
        if !wrapper.fields().any(|(name, _)| tags::is_tags(&stem(name))) {
            return None;
        }
        let mut value = View::new(self, request, object).structure(wrapper, 1);
        if wrapper.field("ResourceId").is_some()
            && let Some(key) = request.keys.first()
        {
            value["ResourceId"] = key.values[0].into();
        }
        Some(wrap_if_list(field, value))
    }
}

/// Whether some operation creates or puts objects of the call's own kind.
fn is_kind_written(request: &Request<'_>) -> bool {
    request.layout.has(Verb::Create, request.kind())
        || request.layout.has(Verb::Put, request.kind())
}

/// Whether an object has a list among its members that may be the one of this name.
fn holds_list(object: &Object, name: &str) -> bool {
    let candidates = object.candidates(&stem(name), false);
    candidates.iter().any(|(_, value)| value.is_array())
}

/// Whether a list of a kind that nothing writes is a list of the parent itself, as a list of its versions is.
fn lists_the_parent(request: &Request<'_>, parent: &Object) -> bool {
    if is_kind_written(request) {
        return false;
    }
    let kind = request.kind();
    kind.ends_with("version") || means(&core(kind), &parent.kind) || parent.kind.starts_with(kind)
}

/// Whether what the call reads is one of the parent's members, and no object that is created by itself.
fn has_part(parent: &Object, request: &Request<'_>) -> bool {
    let kind = request.kind();
    if request.layout.has(Verb::Create, kind) {
        return false;
    }
    let part = core(kind.strip_prefix(&parent.kind).unwrap_or(kind));
    parent.members.keys().any(|name| core(name) == part)
}

/// Responds to a read that names a deleted object. A listing that has no error for that gives an empty list.
fn read_under_deleted(request: &Request<'_>) -> Handled {
    if request.own_not_found().is_none()
        && let Some(listing) = Listing::of(request)
    {
        return Ok(listing.page(request, &[]));
    }
    Err(request.not_found())
}

/// Responds to a listing that matched nothing, usually with an empty list. A call other than `List…` that names an
/// object gets a not-found error, if the operation has one more specific than `ResourceNotFound`.
fn read_empty_list(request: &Request<'_>, listing: &Listing<'_>) -> Handled {
    if request.names_own()
        && !request.operation.name().starts_with("List")
        && let Some(error) = request.own_not_found()
        && !error.code.contains("ResourceNotFound")
    {
        return Err(Failure::Refused(error));
    }
    Ok(listing.page(request, &[]))
}

fn never_created() -> Failure {
    Failure::Gap("it reads something that no call creates".into())
}
