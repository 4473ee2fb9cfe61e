//! Makes the store's new objects, with the handles that a cloud would give them.

use serde_json::Value;

use super::invent;
use super::names::{Handle, handle, own_handle, stem};
use super::object::{Emulated, Object};
use super::tags::{self, TAGS};
use super::writes::{Write, is_body};
use crate::api::aws::{Kind, Typed};
use crate::api::{ApiOperation, Direction};
use crate::backend::json::members;
use crate::backend::sandbox::failure::{Failure, Handled};
use crate::support::leaves;

/// Errors by which a model says that a name can be used only once, and errors that may mean that.
const TAKEN: [&str; 3] = ["AlreadyExist", "Exists", "Duplicate"];
const MAYBE_TAKEN: [&str; 2] = ["Conflict", "InUse"];

impl Write<'_> {
    pub(super) fn create(&mut self, same: Option<usize>) -> Handled {
        let request = self.request;
        let mut object = self.new_object();
        let has_own_key = request.names_own();
        let is_keyed_by_caller = request
            .layout
            .address(request.kind())
            .is_some_and(|address| {
                address
                    .iter()
                    .all(|member| request.layout.is_settable(request.kind(), member))
            });
        if let Some(at) = same.filter(|_| has_own_key || is_keyed_by_caller) {
            let message = format!(
                "{} {} already exists",
                request.meaning.noun,
                object.handle(Handle::Name)
            );
            let (stated, likely) = (
                request.declared(&TAKEN, &message),
                request.declared(&MAYBE_TAKEN, &message),
            );
            let rule = match (stated, likely) {
                _ if self.emulated.is_some() => None,
                (Some(error), _) => return Err(Failure::Refused(error)),
                (None, Some(error)) => {
                    self.assumed = Some(format!(
                        "{} refuses a name that is in use",
                        request.operation.name()
                    ));
                    return Err(Failure::Refused(error));
                }
                (None, None) if is_keyed_by_caller => Some("replaces an object of the same name"),
                (None, None) => Some("makes a second object of the same name"),
            };
            self.assumed = rule.map(|rule| format!("{} {rule}", request.operation.name()));
            if is_keyed_by_caller {
                (self.store.objects[at].is_deleted, object.parent) =
                    (true, self.store.objects[at].parent);
            }
        }
        Ok(self.add(object))
    }

    pub(super) fn new_object(&self) -> Object {
        let (request, store) = (self.request, &*self.store);
        let mut object = Object {
            parent: store.parent(request),
            tags: tags::within(&request.call.params),
            ..store.blank(request)
        };
        object.members.extend(
            request
                .sent()
                .filter(|(_, value)| self.emulated.is_none() || !is_body(value))
                .map(|(name, value)| (name, value.clone())),
        );
        if let Some(answer) = self.emulated {
            let sent = object.members.keys().map(|name| {
                if tags::is_tags(name) {
                    TAGS.into()
                } else {
                    name.clone()
                }
            });
            object.emulated = Some(Emulated {
                sent: sent.collect(),
                ..Emulated::default()
            });
            absorb(&mut object, answer);
        }
        let given = |wanted: &[Handle]| {
            let wrapped = object
                .members
                .iter()
                .filter(|(name, _)| object.is_wrapper(name))
                .flat_map(|(_, value)| members(value));
            let mut all = object
                .members
                .iter()
                .map(|(name, value)| (name.clone(), value))
                .chain(wrapped.map(|(name, value)| (stem(name), value)));
            all.find_map(|(name, value)| {
                own_handle(&name, &object.kind)
                    .filter(|by| wanted.contains(by))
                    .and(value.as_str())
                    .map(str::to_owned)
            })
        };
        let (name, id, arn) = (
            given(&[Handle::Name, Handle::Identifier]),
            given(&[Handle::Id]),
            given(&[Handle::Arn]),
        );
        let made_up = || {
            self.shape_of(Handle::Id)
                .filter(|_| self.emulated.is_none())
                .map(invent::id)
        };
        object.id = id
            .or_else(made_up)
            .or(name.clone())
            .unwrap_or_else(|| format!("{:016x}", rand::random::<u64>()));
        object.name = name;
        object.has_chosen_id = leaves(&request.call.params).contains(&object.id.as_str());
        let (parent, shape) = (
            store.above(request),
            self.emulated
                .map_or_else(|| self.shape_of(Handle::Arn), |_| None),
        );
        object.arn =
            arn.unwrap_or_else(|| invent::arn(request, &store.account, &object, parent, shape));
        object
    }

    /// The shape of the kind's own id or ARN, as the write's answer has it, directly or in a structure.
    fn shape_of(&self, wanted: Handle) -> Option<Typed<'_>> {
        let output = self.request.operation.shape(Direction::Output);
        let inner = output.fields().flat_map(|(_, field)| {
            if field.kind() == Kind::List {
                field.item()
            } else {
                field
            }
            .fields()
        });
        let is_it = |(name, field): &(&str, Typed<'_>)| {
            field.kind() == Kind::String
                && own_handle(&stem(name), self.request.kind()) == Some(wanted)
        };
        output
            .fields()
            .chain(inner)
            .find(is_it)
            .map(|(_, field)| field)
    }

    pub(super) fn add(&mut self, object: Object) -> Value {
        let at = self.store.objects.len();
        self.store.objects.push(object);
        let answer = self.answer(at);
        let is_made_up = |name: &str| handle(name).is_some();
        let object = &mut self.store.objects[at];
        let mut described = object.clone();
        absorb(&mut described, &answer);
        object.members.extend(
            described
                .members
                .into_iter()
                .filter(|(name, _)| is_made_up(name)),
        );
        answer
    }
}

/// Keeps what a write's answer says of its object, which the answer may wrap in a structure or a list.
fn absorb(object: &mut Object, answer: &Value) {
    for (name, value) in members(answer) {
        let (name, only) = (
            stem(name),
            value
                .as_array()
                .and_then(|items| items.first())
                .unwrap_or(value),
        );
        if only.is_object()
            && !tags::is_tags(&name)
            && (object.is_wrapper(&name) || members(answer).count() == 1)
        {
            absorb(object, only);
        } else {
            object.members.entry(name).or_insert_with(|| value.clone());
        }
    }
}
