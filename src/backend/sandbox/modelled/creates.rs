//! Makes the store's new objects, with the ids, ARNs and names ("handles") that a cloud would give them.
//!
//! A `Write` is one call while the store carries it out. Its `emulated` is the emulator's response, if the emulator
//! served the call and the store only keeps a copy. A *kind* is the normalised noun for a type of object, and a kind's
//! *address* is the set of members that its reads and deletes require. A call *names its own* object if it has a handle
//! of its own kind, and not only of a parent. `assume` records a guess at AWS's behaviour, for the audit.

use rand::RngExt;
use serde_json::Value;

use super::invent;
use super::names::{Handle, handle, own_handle, stem};
use super::object::{Emulated, Object};
use super::request::Request;
use super::shapes::item_or_self;
use super::tags;
use super::writes::{Write, is_body};
use crate::api::ApiOperation;
use crate::api::aws::{Kind, Typed};
use crate::backend::json::{items, members};
use crate::backend::sandbox::failure::{Failure, Handled};
use crate::backend::sandbox::seeded::random;
use crate::support::leaves;
use crate::vocabulary::{is_name_in_use, not_found_word};

/// Words of the errors that may mean that a name is in use, and may mean something else.
const MAYBE_TAKEN: [&str; 2] = ["Conflict", "InUse"];

impl Write<'_> {
    /// Carries out a create. `namesake` is an object that exists already with the same keys.
    pub(super) fn create(&mut self, namesake: Option<usize>) -> Handled {
        let mut object = self.new_object();
        if let Some(namesake) = namesake {
            self.settle_collision(namesake, &mut object)?;
        }
        Ok(self.add(object))
    }

    /// Decides what happens when a new object has the keys of an older one: the create is refused, the new object
    /// replaces the older one, or both exist.
    fn settle_collision(&mut self, older: usize, new: &mut Object) -> Handled<()> {
        let replaces = self.is_keyed_by_caller();
        // The keys name only a parent, so the two objects are siblings and do not collide.
        if !replaces && !self.request.names_own() {
            return Ok(());
        }
        // The store may refuse only a create that the emulator has not already accepted.
        if self.emulated.is_none() {
            self.refuse_name_in_use(new)?;
            let rule = if replaces {
                "replaces an object of the same name"
            } else {
                "makes a second object of the same name"
            };
            self.assume(rule);
        }
        if replaces {
            let older = &mut self.store.objects[older];
            older.is_deleted = true;
            new.parent = older.parent;
        }
        Ok(())
    }

    /// Whether the caller chooses every value by which an object of this kind is found.
    fn is_keyed_by_caller(&self) -> bool {
        let layout = &self.request.layout;
        let kind = self.request.kind();
        let Some(address) = layout.address(kind) else {
            return false;
        };
        address
            .iter()
            .all(|member| layout.is_settable(kind, member))
    }

    /// Refuses the create, if its operation declares an error that means or may mean that a name is in use.
    fn refuse_name_in_use(&mut self, new: &Object) -> Handled<()> {
        let request = self.request;
        let name = new.handle(Handle::Name);
        let message = format!("{} {name} already exists", request.meaning.noun);
        if let Some(code) = name_in_use_code(request) {
            let error = request.operation.error(code, Some(&message), None);
            return Err(Failure::Refused(error));
        }
        if let Some(error) = request.declared(&MAYBE_TAKEN, &message) {
            self.assume("refuses a name that is in use");
            return Err(Failure::Refused(error));
        }
        Ok(())
    }

    /// Builds an object from the write's parameters and any response of the emulator, and chooses its id and ARN. The
    /// object is not added to the store.
    pub(super) fn new_object(&self) -> Object {
        let request = self.request;
        let mut object = Object {
            parent: self.store.parent(request),
            tags: tags::within(&request.call.params),
            ..self.store.blank(request)
        };
        for (name, value) in request.sent() {
            // Some services name the tags after their object, as in `ReportPlanTags`.
            if name.strip_suffix(tags::TAGS) == Some(request.kind()) && !value.is_string() {
                object.tags.extend(tags::read(value));
                object.members.insert(tags::TAGS.into(), value.clone());
            }
            if self.emulated.is_none() || !is_body(value) {
                object.members.insert(name, value.clone());
            }
        }
        if let Some(response) = self.emulated {
            let sent = object.members.keys().map(|name| tags::unify_name(name));
            object.emulated = Some(Emulated {
                sent: sent.collect(),
                unread: object.members.keys().cloned().collect(),
                ..Emulated::default()
            });
            absorb(&mut object, response);
        }

        object.name = given_handle(&object, &[Handle::Name, Handle::Identifier]);
        object.id = self.choose_id(&object);
        object.has_chosen_id = leaves(&request.call.params).contains(&object.id.as_str());
        object.arn = self.choose_arn(&object);
        object
    }

    /// Chooses a new object's id. In order of preference: an id from the request or the emulator, a made-up id that
    /// fits the response's shape, the object's name, or a random id.
    fn choose_id(&self, object: &Object) -> String {
        if let Some(id) = given_handle(object, &[Handle::Id]) {
            return id;
        }
        // A create may respond with an ARN alone, and leave its caller to take the id from the ARN's end.
        if self.is_found_by_id()
            && let Some(arn) = given_handle(object, &[Handle::Arn])
            && let Some((_, id)) = arn.rsplit_once('/')
        {
            return id.into();
        }
        if let Some(shape) = self.shape_to_invent(Handle::Id) {
            return invent::id(shape);
        }
        match &object.name {
            Some(name) => name.clone(),
            None => format!("{:016x}", random().random::<u64>()),
        }
    }

    /// Whether the reads and deletes of the call's kind name an object by its id.
    fn is_found_by_id(&self) -> bool {
        let kind = self.request.kind();
        let mut address = self.request.layout.address(kind).into_iter().flatten();
        address.any(|member| own_handle(member, kind) == Some(Handle::Id))
    }

    /// A new object's ARN: the one that it was given, or else one that is made up.
    fn choose_arn(&self, object: &Object) -> String {
        if let Some(arn) = given_handle(object, &[Handle::Arn]) {
            return arn;
        }
        let above = self.store.above(self.request);
        let shape = self.shape_to_invent(Handle::Arn);
        invent::arn(self.request, &self.store.account, object, above, shape)
    }

    /// The shape that a made-up id or ARN must fit, taken from the write's response or a structure directly in it.
    /// `None` if the response has no such member, or the emulator has already given the response.
    fn shape_to_invent(&self, wanted: Handle) -> Option<Typed<'_>> {
        if self.emulated.is_some() {
            return None;
        }
        let output = self.request.output();
        let nested = output
            .fields()
            .flat_map(|(_, field)| item_or_self(field).fields());
        for (name, field) in output.fields().chain(nested) {
            if field.kind() == Kind::String
                && own_handle(&stem(name), self.request.kind()) == Some(wanted)
            {
                return Some(field);
            }
        }
        None
    }

    /// Puts a new object into the store, and returns the write's response.
    pub(super) fn add(&mut self, object: Object) -> Value {
        let index = self.store.objects.len();
        self.store.objects.push(object);
        let response = self.respond(index);

        // The response may have made up further handles, which later responses must repeat.
        let object = &mut self.store.objects[index];
        let mut described = object.clone();
        absorb(&mut described, &response);
        for (name, value) in described.members {
            if handle(&name).is_some() {
                object.members.insert(name, value);
            }
        }
        response
    }
}

/// The error by which the operation's model says that a name can be used only once.
///
/// `AlreadyExists` is preferred to the others, since a `Duplicate` beside it is about some member of the object.
fn name_in_use_code<'a>(request: &Request<'a>) -> Option<&'a str> {
    request
        .operation
        .error_names()
        .filter(|code| is_name_in_use(code) && not_found_word(code).is_none())
        .min_by_key(|code| !code.contains("AlreadyExist"))
}

/// The first handle of one of the wanted sorts among an object's members, or in a structure that describes it.
fn given_handle(object: &Object, wanted: &[Handle]) -> Option<String> {
    let mut candidates = Vec::new();
    for (name, value) in &object.members {
        candidates.push((name.clone(), value));
    }
    for (name, wrapper) in &object.members {
        if object.is_wrapper(name) {
            candidates.extend(members(wrapper).map(|(name, value)| (stem(name), value)));
        }
    }
    for (name, value) in candidates {
        if let Some(handle) = own_handle(&name, &object.kind)
            && wanted.contains(&handle)
            && let Some(text) = value.as_str()
        {
            return Some(text.to_owned());
        }
    }
    None
}

/// Copies the members of a write's response into the object, without overwriting any. A structure or a list that only
/// wraps the object's description is unwrapped first.
fn absorb(object: &mut Object, response: &Value) {
    let has_one_member = members(response).count() == 1;
    for (name, value) in members(response) {
        let name = stem(name);
        let content = items(value).next().unwrap_or(value);
        let describes_object = content.is_object()
            && !tags::is_tags(&name)
            && (has_one_member || object.is_wrapper(&name));
        if describes_object {
            absorb(object, content);
        } else {
            object.members.entry(name).or_insert_with(|| value.clone());
        }
    }
}
