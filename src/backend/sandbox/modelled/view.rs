//! Builds a response from a stored object, by filling in the response's shape.
//!
//! A `View` is one stored object as the response to one call shows it. A *stem* is a name in lower case and singular:
//! `name` is a member as the model spells it, and `member` is its stem. A *kind* is the stem of the noun for a type of
//! object, and a *handle* is an id, an ARN or a name. A member is *settable* if a create or a put of that kind takes
//! it.
//!
//! A *wrapper* is a nested structure that describes the object itself, and an *envelope* is a response that holds only
//! one such structure. A *group* is a structure that gathers members which the request sent separately. A *receipt* is
//! the top two levels of a write's response. `depth` counts the structures around a member, and is 0 in the response.

use serde_json::{Map, Value, json};

use super::corrections::{self, Section};
use super::fit::{fit, is_sound, with_required};
use super::invent::{self, MAX_DEPTH};
use super::layout::Verb;
use super::names::{Handle, contains_any, core, ends_with_any, handle, means, own_handle, stem};
use super::object::{COMMON_MEMBERS, Object};
use super::request::{PAGE_TOKENS, Request};
use super::shapes::is_scalar;
use super::store::Store;
use super::tags;
use crate::api::aws::{Kind, Typed};
use crate::backend::json::members;
use crate::support::squashed;

const STATUS_ENDINGS: [&str; 5] = ["status", "state", "statuscode", "lifecycle", "phase"];
/// A status with one of these words before it is that of the object as a whole.
const WHOLE_STATUSES: [&str; 7] = [
    "current",
    "creation",
    "deployment",
    "lifecycle",
    "operation",
    "provisioning",
    "resource",
];
/// A time with one of these words in its name has not come yet.
const LATER_TIMES: [&str; 7] = ["delet", "expir", "end", "until", "next", "terminat", "stop"];
const REGIONS: [&str; 3] = ["region", "awsregion", "homeregion"];
/// The members that hold the id of the account that owns an object.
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

/// The endings of the members that say where an object is reached, each with what comes before the host.
const ADDRESS_ENDINGS: [(&str, &str); 3] = [("endpoint", ""), ("dnsname", ""), ("url", "https://")];

/// One object, as the response to one call shows it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub store: &'a Store,
    pub request: &'a Request<'a>,
    pub object: &'a Object,
}

impl<'a> View<'a> {
    pub fn new(store: &'a Store, request: &'a Request<'a>, object: &'a Object) -> Self {
        Self {
            store,
            request,
            object,
        }
    }

    /// A structure that describes the object. A response itself is at depth 0.
    pub fn structure(self, typed: Typed<'_>, depth: usize) -> Value {
        let in_envelope = depth == 0 && self.is_envelope(typed);
        let mut members = Map::new();
        for (name, field) in typed.fields() {
            let value = match self.member(name, field, depth, in_envelope) {
                Some(value) => value,
                None if typed.requires(name) => self.required(name, field, depth),
                None => continue,
            };
            members.insert(name.to_owned(), value);
            // A union may have only one member set.
            if typed.shape.union {
                break;
            }
        }
        members.into()
    }

    /// Whether a response only wraps the object's description: it holds one structure, and no handle of the object.
    fn is_envelope(self, response: Typed<'_>) -> bool {
        let structures = response
            .fields()
            .filter(|(name, field)| field.kind() == Kind::Structure && !tags::is_tags(&stem(name)));
        let has_handle = response.fields().any(|(name, field)| {
            is_scalar(field) && own_handle(&stem(name), &self.object.kind).is_some()
        });
        structures.count() == 1 && !has_handle
    }

    /// The object as one item of a list. An item that is no structure is a stored member, or one of the handles.
    pub fn item(self, list_name: &str, item: Typed<'_>, depth: usize) -> Option<Value> {
        if item.kind() == Kind::Structure {
            return Some(self.structure(item, depth + 1));
        }
        let member = stem(list_name);
        if let Some(stored) = self.stored(&member, item) {
            return Some(stored);
        }
        let shape_name = stem(&item.member.shape);
        let wanted = match handle(&member).or(handle(&shape_name)) {
            Some((_, wanted)) => wanted,
            None => Handle::Name,
        };
        fit(item, &self.object.handle(wanted).into())
    }

    /// The value of one member of a structure that describes the object. `None` leaves the member out.
    fn member(
        self,
        name: &str,
        field: Typed<'_>,
        depth: usize,
        in_envelope: bool,
    ) -> Option<Value> {
        let member = stem(name);
        // Page tokens, numbers outside the body (such as a status code) and event streams are no part of the object.
        let is_http_number = field.member.location.is_some() && field.kind() == Kind::Integer;
        if PAGE_TOKENS.contains(&member.as_str()) || is_http_number || field.shape.eventstream {
            return None;
        }
        if tags::is_tags(&member)
            && let Some(tags) = tags::write(field, &self.object.tags)
        {
            return Some(tags);
        }
        let is_wrapper = field.kind() == Kind::Structure
            && !field.shape.document
            && depth < 3
            && (in_envelope || self.object.is_wrapper(&member));
        if is_wrapper {
            return self.wrapper(&member, field, depth, in_envelope);
        }
        if let Some(stored) = self.stored(&member, field) {
            return Some(stored);
        }

        match field.kind() {
            Kind::Structure | Kind::List if depth < MAX_DEPTH => self
                .nested_objects(name, field, depth)
                .or_else(|| self.group(&member, field, 0)),
            Kind::Structure | Kind::List | Kind::Map => None,
            _ => fit(field, &self.made_up(name, field, depth)?),
        }
    }

    /// A nested structure that describes the object itself, merged with any structure that was sent under its name.
    /// `None` if it would be empty, unless it is the content of an envelope.
    fn wrapper(
        self,
        member: &str,
        field: Typed<'_>,
        depth: usize,
        in_envelope: bool,
    ) -> Option<Value> {
        let mut described = self.structure(field, depth + 1);
        let Some(sent) = self.sent_structure(member, field) else {
            // A variant that the caller did not choose, such as `JsonClassifier` beside `CsvClassifier`, is left out.
            let is_other_variant = depth > 0 && self.is_settable(member);
            if !in_envelope && (is_other_variant || described == json!({})) {
                return None;
            }
            return Some(described);
        };
        if field.shape.union {
            return Some(sent);
        }
        // Values that were sent in this structure win, except the placeholders that `fit` added for required members.
        for (name, value) in members(&sent) {
            let is_real = field
                .field(name)
                .is_some_and(|inner| !may_be_stand_in(inner, value));
            if is_real || described.get(name).is_none() {
                described[name] = value.clone();
            }
        }
        Some(described)
    }

    /// The likeliest structure that a call has sent for this member, fitted to the member's shape.
    fn sent_structure(self, member: &str, field: Typed<'_>) -> Option<Value> {
        self.object
            .candidates(member, false)
            .into_iter()
            .filter(|(_, value)| value.is_object())
            .find_map(|(_, value)| fit(field, value))
    }

    /// The likeliest value that the object holds for this member, fitted to the member's shape.
    fn stored(self, member: &str, field: Typed<'_>) -> Option<Value> {
        let row = corrections::find_in(Section::Names, &self.object.service, || {
            format!("{}.{member}", self.object.kind)
        });
        let renamed = row.and_then(Value::as_str).map(stem);
        let wanted = renamed.as_deref().unwrap_or(member);
        for (name, value) in self.object.candidates(wanted, is_scalar(field)) {
            if name != member {
                // If a request can set both names, they are different members, and one must not stand in for the other.
                let is_other_member =
                    renamed.is_none() && self.is_settable(name) && self.is_settable(member);
                if is_other_member || !is_sound(member, value) {
                    continue;
                }
            }
            if let Some(fitted) = fit(field, value) {
                return Some(fitted);
            }
        }
        None
    }

    /// Whether a caller can give the object this member.
    fn is_settable(self, member: &str) -> bool {
        self.request.layout.is_settable(&self.object.kind, member)
    }

    /// Fills a member that describes whole objects: with a list of just this object, or with the object's children of
    /// that name. `None` if neither fits.
    fn nested_objects(self, name: &str, field: Typed<'_>, depth: usize) -> Option<Value> {
        let member = stem(name);
        let word = core(&member);
        let is_list = field.kind() == Kind::List;
        if is_list
            && depth == 0
            && (means(&word, &self.object.kind) || self.is_only_place_for_handle(field.item()))
        {
            return Some(json!([self.item(name, field.item(), depth)?]));
        }

        let mut children = Vec::new();
        for object in self.store.objects.iter() {
            if self.is_child_called(object, &word) {
                children.push(Self { object, ..self });
            }
        }
        // A member that is not a list describes only the oldest child.
        let first = children.first()?;
        // From depth 3 on, `member` no longer treats a structure as a wrapper.
        let child_depth = depth + 3;
        if is_list {
            let items = children
                .iter()
                .filter_map(|child| child.item(name, field.item(), child_depth));
            return Some(items.collect());
        }
        let stored = first.stored(&member, field);
        Some(stored.unwrap_or_else(|| first.structure(field, child_depth)))
    }

    /// Whether the call reads an object that lives under another, and has room for one of that object's handles only in
    /// the items of a list. Such a list must describe the object, whatever the list is called.
    fn is_only_place_for_handle(self, item: Typed<'_>) -> bool {
        let reads_object =
            self.request.meaning.verb == Verb::Read && self.request.kind() == self.object.kind;
        if !reads_object || self.object.parent.is_none() {
            return false;
        }
        item.fields().any(|(name, _)| {
            let member = stem(name);
            self.request.output().field(name).is_none()
                && handle(&member).is_some()
                && self.object.members.contains_key(&member)
        })
    }

    /// Whether `other` lives under the object, and `word` names its kind, with or without the object's kind before it.
    fn is_child_called(self, other: &Object, word: &str) -> bool {
        let Some(parent) = other.parent else {
            return false;
        };
        if other.is_deleted || self.store.objects[parent].arn != self.object.arn {
            return false;
        }
        let short_kind = other
            .kind
            .strip_prefix(&self.object.kind)
            .unwrap_or(&other.kind);
        [core(short_kind), core(&other.kind)]
            .iter()
            .any(|kind| kind == word || kind.strip_suffix("association") == Some(word))
    }

    /// Builds a nested structure from members that the request sent at its top level, or from the object's status.
    /// `None` if nothing fits, or if a caller could have set the structure itself.
    pub fn group(self, group: &str, field: Typed<'_>, depth: usize) -> Option<Value> {
        // A structure such as `PendingModifiedValues` holds changes that have not been applied, and the store has none.
        if field.kind() != Kind::Structure
            || group.starts_with("pending")
            || self.is_settable(group)
        {
            return None;
        }
        let mut members = Map::new();
        for (name, inner) in field.fields() {
            let Some(value) = self.member_of_group(group, name, inner, depth) else {
                continue;
            };
            members.insert(name.to_owned(), value);
            if field.shape.union {
                break;
            }
        }
        if members.is_empty() {
            return None;
        }
        Some(with_required(field, members))
    }

    /// The value of one member in the structure that `group` builds. `None` leaves the member out.
    fn member_of_group(
        self,
        group: &str,
        name: &str,
        field: Typed<'_>,
        depth: usize,
    ) -> Option<Value> {
        let member = stem(name);
        let is_code = is_status(&member) || ends_with_any(&member, &["code", "value"]);
        if is_code && field.kind() == Kind::String && self.is_own_status(group) {
            return Some(self.status(name, field));
        }
        // A request's `EndpointPort` may be a response's `Port` within `Endpoint`.
        let qualified = format!("{}{member}", core(group));
        if let Some(value) = self.object.members.get(&qualified) {
            return fit(field, value);
        }
        if COMMON_MEMBERS.contains(&member.as_str()) || member == "status" {
            return None;
        }
        if let Some(value) = self.object.members.get(&member) {
            return fit(field, value);
        }
        if depth == 0 {
            return self.group(&member, field, 1);
        }
        None
    }

    /// Whether a member holds the status of the object as a whole, and not that of some feature.
    pub fn is_own_status(self, member: &str) -> bool {
        let Some(word) = STATUS_ENDINGS
            .iter()
            .find_map(|ending| member.strip_suffix(ending))
        else {
            return false;
        };
        means(word, &self.object.kind)
            || self.request.kind().contains(word)
            || WHOLE_STATUSES.contains(&word)
    }

    fn status(self, name: &str, field: Typed<'_>) -> Value {
        invent::status(self.request, self.object, name, field).into()
    }

    /// Makes up the value that a cloud would choose for a member that no call has set, such as an id, a status or a
    /// creation time. `None` leaves the member out.
    pub fn made_up(self, name: &str, field: Typed<'_>, depth: usize) -> Option<Value> {
        if field.kind() == Kind::String {
            return self.made_up_text(name, field, depth).map(Value::from);
        }
        let member = stem(name);
        if self.is_settable(&member) {
            return None;
        }
        match field.kind() {
            Kind::Timestamp if !contains_any(&member, &LATER_TIMES) => {
                Some(self.object.created.as_str().into())
            }
            Kind::Integer if self.is_revision(&member) => Some("1".into()),
            _ => None,
        }
    }

    /// Makes up a text member from its name: a handle, a status, the owner, the region, a time or a revision. `None`
    /// leaves the member out.
    fn made_up_text(self, name: &str, field: Typed<'_>, depth: usize) -> Option<String> {
        let member = stem(name);
        let is_settable = self.is_settable(&member);
        if let Some(wanted) = self.handle_held_by(&member) {
            return self
                .unsent_handle(&member, wanted, depth)
                .map(str::to_owned);
        }
        if is_status(&member)
            && (self.is_own_status(&member)
                || (invent::has_transient_states(field) && !is_settable))
        {
            return Some(invent::status(self.request, self.object, name, field));
        }
        if OWNERS.contains(&member.as_str()) || self.is_owner_of_parent(&member) {
            return Some(self.store.account.clone());
        }
        if is_settable {
            return None;
        }
        if REGIONS.contains(&member.as_str()) {
            return Some(self.object.region.clone());
        }
        let is_time = ends_with_any(&member, &["date", "time", "at"]) || member == "datecreated";
        if is_time && contains_any(&member, &["creat", "updat", "modif"]) {
            return Some(self.object.created.clone());
        }
        if self.is_revision(&member) {
            let length = field.shape.min.unwrap_or(1.0).max(1.0) as usize;
            return Some("1".repeat(length));
        }
        if let Some(address) = self.address_for(&member, field) {
            return Some(address);
        }
        self.handle_of_other(&member, field, depth)
    }

    /// Whether a member names the account that owns this object or one above it, as `MeshOwner` does.
    fn is_owner_of_parent(self, member: &str) -> bool {
        let Some(word) = member.strip_suffix("owner") else {
            return false;
        };
        let parent = self.object.parent.map(|index| &self.store.objects[index]);
        word == self.object.kind || parent.is_some_and(|parent| word == parent.kind)
    }

    /// Makes up the host or the URL at which the object itself is reached. `None` for any other member. The name is
    /// under `.invalid`, so nothing can connect to it.
    fn address_for(self, member: &str, field: Typed<'_>) -> Option<String> {
        if !field.shape.choices.is_empty() || self.request.layout.is_ever_sent(member) {
            return None;
        }
        let (word, scheme) = ADDRESS_ENDINGS
            .iter()
            .find_map(|(ending, scheme)| Some((member.strip_suffix(ending)?, scheme)))?;
        if !means(word, &self.object.kind) {
            return None;
        }
        let Object {
            service, region, ..
        } = self.object;
        let label = squashed(&self.object.id);
        Some(format!("{scheme}{label}.{service}.{region}.invalid"))
    }

    /// Whether a member holds the object's id, ARN or name, and which. A general name such as `ResourceArn` counts too,
    /// unless a caller can set that member.
    fn handle_held_by(self, member: &str) -> Option<Handle> {
        if let Some(own) = own_handle(member, &self.object.kind) {
            return Some(own);
        }
        match handle(member) {
            Some(("resource", wanted)) if !self.is_settable(member) => Some(wanted),
            _ => None,
        }
    }

    /// The object's id, ARN or name, for a member that no call has set. Returns `None` for a name or an ARN that the
    /// caller could have sent, except near the top of a write's response.
    fn unsent_handle(self, member: &str, wanted: Handle, depth: usize) -> Option<&'a str> {
        if self.is_settable(member) {
            if matches!(wanted, Handle::Name | Handle::Arn) && !self.is_receipt(depth) {
                return None;
            }
            if wanted == Handle::Name && self.object.name.is_none() {
                return None;
            }
        }
        // A part has no ARN, so a member such as `ResourceArn` refers to the part's parent.
        if let Some(("resource", _)) = handle(member)
            && let Some(parent) = self.object.parent
            && !self.request.layout.has(Verb::Create, &self.object.kind)
        {
            return Some(self.store.objects[parent].handle(wanted));
        }
        Some(self.object.handle(wanted))
    }

    /// The handle of an object of another kind: one that this object refers to, or else one that a write has just made.
    /// `None` if the member is no handle, or neither applies.
    fn handle_of_other(self, member: &str, field: Typed<'_>, depth: usize) -> Option<String> {
        let (kind, wanted) = handle(member)?;
        if let Some(other) = self.referred(kind) {
            return Some(other.handle(wanted).to_owned());
        }
        if !self.is_receipt(depth) {
            return None;
        }
        match wanted {
            Handle::Arn if depth == 0 => Some(format!("{}/{kind}", self.object.arn)),
            Handle::Id if depth == 0 || self.is_address(member) => Some(invent::id(field)),
            _ => None,
        }
    }

    /// Whether a member at this depth is near the top of a write's response, where a caller learns what was made.
    fn is_receipt(self, depth: usize) -> bool {
        depth <= 1 && self.request.meaning.verb != Verb::Read
    }

    /// Whether a member holds the object's revision, as `ETag` and `LatestVersion` do.
    fn is_revision(self, member: &str) -> bool {
        REVISIONS
            .iter()
            .filter_map(|ending| member.strip_suffix(ending))
            .any(|word| means(word, &self.object.kind) || word == "latest")
    }

    /// Whether reads and deletes find the object by this member.
    fn is_address(self, member: &str) -> bool {
        let address = self.request.layout.address(&self.object.kind);
        address.is_some_and(|address| address.contains(member))
    }

    /// The newest object that this one refers to, of the kind that a word stands for.
    fn referred(self, word: &str) -> Option<&'a Object> {
        self.store.objects.iter().rfind(|other| {
            means(word, &other.kind) && self.object.strings().any(|text| other.answers_to(text))
        })
    }

    /// A value for a member that the shape requires, and of which nothing is known.
    pub fn required(self, name: &str, field: Typed<'_>, depth: usize) -> Value {
        if field.kind() == Kind::String {
            let member = stem(name);
            let has_choices = !field.shape.choices.is_empty();
            if has_choices && is_status(&member) {
                return self.status(name, field);
            }
            if !has_choices && let Some((_, wanted)) = handle(&member) {
                return self.object.handle(wanted).into();
            }
        }
        invent::plain(field, depth)
    }
}

fn is_status(member: &str) -> bool {
    ends_with_any(member, &STATUS_ENDINGS)
}

/// Whether a value may be one that was filled in for a required member, and not one that a call has sent.
fn may_be_stand_in(field: Typed<'_>, value: &Value) -> bool {
    field.kind() == Kind::Timestamp || *value == invent::plain(field, 0)
}
