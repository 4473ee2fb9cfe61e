//! Puts back into the emulator's answer to a read what the emulator was sent and has dropped.

use itertools::Itertools;
use serde_json::Value;

use super::answer::View;
use super::fit::{fit, is_scalar, is_sound};
use super::layout::Verb;
use super::names::{Handle, own_handle, stem};
use super::request::Request;
use super::store::Store;
use super::tags::{self, TAGS};
use crate::api::ApiOperation;
use crate::api::aws::{Kind, Typed};
use crate::backend::json::members;
use crate::model::canonical;

pub(super) fn complete(store: &mut Store, request: &Request<'_>, answer: &mut Value) {
    let objects = match request.meaning.verb {
        Verb::ListTags => Vec::from_iter(store.parent(request)),
        // AWS itself leaves members out of a plain listing.
        _ if request.keys.is_empty() && request.operation.name().starts_with("List") => Vec::new(),
        _ => store.subjects(request),
    };
    for at in objects.iter().copied() {
        let is_alone = objects.len() == 1 && !request.keys.is_empty();
        let mut completion = Completion {
            view: View {
                store,
                request,
                object: &store.objects[at],
            },
            returned: Vec::new(),
        };
        completion.search(request.output(), answer, is_alone, 0);
        let returned = completion
            .returned
            .into_iter()
            .map(|member| (request.form(), member));
        if let Some(emulated) = &mut store.objects[at].emulated {
            emulated.returned.extend(returned);
        }
    }
}

struct Completion<'a> {
    view: View<'a>,
    /// The members that the emulator did return.
    returned: Vec<String>,
}

impl Completion<'_> {
    /// Looks for the structures that describe the object. `is_it` says that this one must.
    fn search(&mut self, typed: Typed<'_>, value: &mut Value, is_it: bool, depth: usize) {
        let object = self.view.object;
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.search(typed.item(), item, false, depth)),
            Value::Object(members) if typed.kind() == Kind::Structure && depth < 3 => {
                let names_it = |(name, value): (&String, &Value)| {
                    own_handle(&stem(name), &object.kind).is_some()
                        && value.as_str().is_some_and(|text| object.answers_to(text))
                };
                let is_named = members.iter().any(names_it);
                for (name, field) in typed.fields().filter(|(_, field)| !is_scalar(*field)) {
                    let is_wrapper = object.is_wrapper(&stem(name));
                    if let Some(inner) = members.get_mut(name).filter(|_| is_wrapper || !is_named) {
                        self.search(field, inner, is_wrapper && (is_it || is_named), depth + 1);
                    }
                }
                if is_it || is_named {
                    typed.fields().for_each(|(name, field)| {
                        self.member(name, field, typed.requires(name), value)
                    });
                }
            }
            _ => {}
        }
    }

    /// Puts back what is missing inside a member that the emulator did return. `path` is the way to it.
    fn inner(&mut self, path: &str, typed: Typed<'_>, sent: &Value, own: &mut Value) {
        match (sent, own) {
            (Value::Array(sent), Value::Array(items)) => {
                for item in items {
                    // An item is the one that was sent if they have a text in common, and differ in none.
                    let is_same = |other: &&Value| {
                        let common = members(other)
                            .filter_map(|(name, value)| {
                                Some(value.as_str()? == item[name].as_str()?)
                            })
                            .collect_vec();
                        !common.is_empty() && !common.contains(&false)
                    };
                    if let Ok(same) = sent.iter().filter(is_same).exactly_one() {
                        self.inner(path, typed.item(), same, item);
                    }
                }
            }
            (Value::Object(sent), Value::Object(own))
                if typed.kind() == Kind::Structure && !typed.shape.union =>
            {
                for (name, field, value) in typed
                    .fields()
                    .filter_map(|(name, field)| Some((name, field, sent.get(name)?)))
                {
                    let key = (self.view.request.form(), format!("{path}.{name}"));
                    if let Some(inner) = own.get_mut(name).filter(|it| !it.is_null()) {
                        self.inner(&key.1, field, value, inner);
                        self.returned.push(key.1);
                    } else if !canonical(value).is_null()
                        && self
                            .view
                            .object
                            .emulated
                            .as_ref()
                            .is_some_and(|it| !it.returned.contains(&key))
                    {
                        own.insert(name.into(), value.clone());
                    }
                }
            }
            _ => {}
        }
    }

    fn member(&mut self, name: &str, field: Typed<'_>, is_required: bool, structure: &mut Value) {
        let (view, member) = (self.view, stem(name));
        let Some(emulated) = &view.object.emulated else {
            return;
        };
        let own = structure
            .get(name)
            .filter(|value| !canonical(value).is_null());
        let is_tags = tags::is_tags(&member);
        let member = if is_tags { TAGS.to_owned() } else { member };
        let was_returned = emulated
            .returned
            .contains(&(view.request.form(), member.clone()));
        let candidates = view.object.candidates(&member, is_scalar(field));
        let sent = candidates.into_iter().find(|(name, value)| {
            emulated.sent.contains(*name)
                && (!value.is_object() || !is_scalar(field))
                && (*name == member || is_sound(&member, value))
        });
        let is_overridden = emulated.overridden.contains(
            sent.filter(|_| !is_tags)
                .map_or(member.as_str(), |(name, _)| name),
        );
        let value = match own {
            _ if is_tags => {
                let mut all = own
                    .filter(|_| !is_overridden)
                    .map(tags::read)
                    .unwrap_or_default();
                let is_whole = view.object.tags.keys().all(|key| all.contains_key(key));
                self.returned
                    .extend((is_whole && !all.is_empty()).then_some(member));
                let is_dropped = !is_whole && !was_returned && emulated.sent.contains(TAGS);
                all.extend(view.object.tags.clone());
                tags::write(field, &all).filter(|_| is_dropped || is_overridden)
            }
            Some(_) if !is_overridden => {
                if let Some(sent) = sent.and_then(|(_, value)| fit(field, value)) {
                    self.inner(&member, field, &sent, &mut structure[name]);
                }
                return self.returned.push(member);
            }
            None if was_returned && !is_overridden => None,
            // A key of the read may mean something else in its answer.
            None if own_handle(&member, &view.object.kind).is_none()
                && !is_required
                && view.request.keys.iter().any(|key| key.member == member) =>
            {
                None
            }
            None if field.kind() == Kind::Structure
                && sent.is_none()
                && field
                    .fields()
                    .any(|(inner, _)| emulated.overridden.contains(&stem(inner))) =>
            {
                view.group(&member, field, 0)
            }
            _ => {
                // A provider cannot do without an object's ARN and its status.
                let is_vital = own_handle(&member, &view.object.kind) == Some(Handle::Arn)
                    || view.is_own_status(&member) && field.kind() == Kind::String;
                let restored = sent
                    .and_then(|(_, value)| fit(field, value))
                    .filter(|value| is_overridden || !canonical(value).is_null());
                let is_absent = structure.get(name).is_none() && field.member.location.is_none();
                restored
                    .or_else(|| {
                        (is_vital && is_absent && field.kind() == Kind::String)
                            .then(|| view.made_up(name, field, 0))
                            .flatten()
                    })
                    .or_else(|| (is_required && is_absent).then(|| view.required(name, field, 0)))
            }
        };
        if let Some(value) = value {
            structure[name] = value;
        }
    }
}
