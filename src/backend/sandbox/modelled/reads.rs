//! Answers reads: one object, a part of one, or a page of a list.

use itertools::Itertools;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::answer::View;
use super::corrections::{self, Section};
use super::fit::with_required;
use super::invent;
use super::layout::Verb;
use super::names::{Handle, core, means, own_handle, stem};
use super::object::Object;
use super::request::{PAGE_SIZES, PAGE_TOKENS, Request};
use super::store::Store;
use super::tags;
use crate::api::aws::{Kind, Typed};
use crate::api::{ApiError, ApiOperation};
use crate::backend::json::{items, members};
use crate::backend::sandbox::failure::{Failure, Handled};
use crate::support::{leaves, plain_text, uuid};

/// Lists with these in their names stand beside the one that was asked for.
const ASIDES: [&str; 5] = ["fail", "error", "unprocessed", "notfound", "missing"];

impl Store {
    pub(super) fn read(&self, request: &Request<'_>) -> Handled {
        if let Some(answer) = corrections::find(
            Section::Answers,
            request.service(),
            request.operation.name(),
        ) {
            return Ok(answer.clone());
        }
        let (subjects, parent) = (self.subjects(request), self.parent(request));
        if subjects.is_empty() && self.names_deleted(request) {
            return self.nothing(request, true);
        }
        let view = |at: usize| View {
            store: self,
            request,
            object: &self.objects[at],
        };
        let (layout, kind) = (&request.layout, request.kind());
        let is_written = layout.has(Verb::Create, kind) || layout.has(Verb::Put, kind);
        // A list that one call sent whole is a member like any other.
        let holds_list = |at: usize, name: &str| {
            self.objects[at]
                .candidates(&stem(name), false)
                .iter()
                .any(|(_, it)| it.is_array())
        };
        let holder = subjects.last().copied().or(parent);
        if let Some(list) =
            collection(request).filter(|list| !holder.is_some_and(|at| holds_list(at, list.name)))
        {
            let is_parents_own = |at: &usize| {
                !is_written
                    && (kind.ends_with("version")
                        || means(&core(kind), &self.objects[*at].kind)
                        || self.objects[*at].kind.starts_with(kind))
            };
            let listed = if subjects.is_empty() {
                Vec::from_iter(parent.filter(is_parents_own))
            } else {
                subjects
            };
            let listed: Vec<_> = listed
                .into_iter()
                .filter(|at| passes_filters(&self.objects[*at], request))
                .map(view)
                .collect();
            return match (&listed[..], parent) {
                ([], None) if !is_written && request.keys.is_empty() => Err(unknown()),
                ([], _) => self.nothing(request, false),
                _ => Ok(list.page(request, &listed)),
            };
        }
        if let Some(subject) = subjects.last() {
            return Ok(view(*subject).structure(request.output(), 0));
        }
        let can_be_absent = layout.has(Verb::Create, kind)
            || layout.has(Verb::Delete, kind) && request.own_not_found().is_some();
        let has_part = |at: &usize| {
            let part = core(kind.strip_prefix(&self.objects[*at].kind).unwrap_or(kind));
            !layout.has(Verb::Create, kind)
                && self.objects[*at]
                    .members
                    .keys()
                    .any(|name| core(name) == part)
        };
        match parent {
            Some(at) if !can_be_absent || has_part(&at) => {
                Ok(view(at).structure(request.output(), 0))
            }
            // A setting of the account that has never been put.
            None if is_written
                && !can_be_absent
                && request
                    .keys
                    .iter()
                    .all(|key| !key.is_handle || key.values == [&self.account]) =>
            {
                Ok(View {
                    store: self,
                    request,
                    object: &self.blank(request),
                }
                .structure(request.output(), 0))
            }
            None if !is_written && !request.keys.iter().any(|key| key.is_handle) => {
                self.token_or_status(request).ok_or_else(unknown)
            }
            _ => Err(request.not_found()),
        }
    }

    /// Some services hand out a token before each write, and then say how that write went.
    fn token_or_status(&self, request: &Request<'_>) -> Option<Value> {
        let (name, field) = request
            .output()
            .fields()
            .exactly_one()
            .ok()
            .filter(|(_, field)| field.kind() == Kind::String)?;
        let value = match stem(name) {
            member if member.ends_with("tokenstatus") => {
                invent::status(request, &self.blank(request), name, field)
            }
            member if member.ends_with("token") => uuid(),
            _ => return None,
        };
        Some(json!({ name: value }))
    }

    /// A list with nothing in it, unless the call names an object and has an error for a missing one of its very kind.
    fn nothing(&self, request: &Request<'_>, names_deleted: bool) -> Handled {
        let Some(list) = collection(request) else {
            return Err(request.not_found());
        };
        let names_own = request.names_own();
        let is_about_own = |error: &ApiError| {
            names_own
                && !error.code.contains("ResourceNotFound")
                && !request.operation.name().starts_with("List")
        };
        match request
            .own_not_found()
            .filter(|error| names_deleted || is_about_own(error))
        {
            Some(error) => Err(Failure::Refused(error)),
            None => Ok(list.page(request, &[])),
        }
    }

    pub(super) fn list_tags(&self, request: &Request<'_>) -> Handled {
        let object = match self.named(request).first().map(|at| &self.objects[*at]) {
            Some(object) if object.is_deleted => return Err(request.not_found()),
            object => object.cloned().unwrap_or_default(),
        };
        let output = request.output();
        let plain = |(name, field): (&str, Typed<'_>)| {
            Some((name.to_owned(), tags::write(field, &object.tags)?))
        };
        // Some services give the tags in a structure, beside the name of their object.
        let wrapped = |(name, field): (&str, Typed<'_>)| {
            let inner = if field.kind() == Kind::List {
                field.item()
            } else {
                field
            };
            inner
                .fields()
                .find(|(name, _)| tags::is_tags(&stem(name)))?;
            let mut value = View {
                store: self,
                request,
                object: &object,
            }
            .structure(inner, 1);
            value.as_object_mut()?.extend(
                inner
                    .field("ResourceId")
                    .and(request.keys.first())
                    .map(|key| ("ResourceId".into(), key.values[0].into())),
            );
            Some((
                name.to_owned(),
                if field.kind() == Kind::List {
                    json!([value])
                } else {
                    value
                },
            ))
        };
        let written = output
            .fields()
            .find_map(plain)
            .or_else(|| output.fields().find_map(wrapped));
        Ok(with_required(
            output,
            [written.ok_or_else(unknown)?].into_iter().collect(),
        ))
    }
}

fn unknown() -> Failure {
    Failure::Gap("it reads something that no call creates".into())
}

/// The list of objects in an answer.
struct Collection<'a> {
    /// The structure that holds the list, if that is not the answer itself.
    holder: Option<(&'a str, Typed<'a>)>,
    name: &'a str,
    list: Typed<'a>,
}

fn collection<'a>(request: &Request<'a>) -> Option<Collection<'a>> {
    let operation = request.operation.name();
    let is_listing = ["List", "Search", "BatchGet"]
        .iter()
        .any(|verb| operation.starts_with(verb))
        || operation.ends_with("Versions");
    let (kind, output) = (core(request.kind()), request.output());
    let in_structure = |holder: Option<(&'a str, Typed<'a>)>, typed: Typed<'a>| {
        let is_own = |name: &str, list: Typed<'_>| {
            let (word, item) = (core(&stem(name)), core(&stem(&list.item().member.shape)));
            let is_alike = |word: &str| means(word, &kind) || word.ends_with(&kind);
            (is_listing || operation.ends_with('s'))
                && (is_alike(&word) || is_alike(&item) || word == "item")
                || word == kind
                    && !typed.fields().any(|(name, _)| {
                        own_handle(&stem(name), &kind).is_some_and(|by| by != Handle::Identifier)
                    })
        };
        let lists = typed.fields().filter(|(name, list)| {
            list.kind() == Kind::List && !ASIDES.iter().any(|word| stem(name).contains(word))
        });
        let (name, list) = lists
            .filter(|(name, list)| is_listing || is_own(name, *list))
            .min_by_key(|(name, list)| !is_own(name, *list))?;
        Some(Collection { holder, name, list })
    };
    let holders = output
        .fields()
        .filter(|(_, field)| is_listing && field.kind() == Kind::Structure);
    in_structure(None, output).or_else(|| {
        holders
            .filter_map(|holder| in_structure(Some(holder), holder.1))
            .next()
    })
}

impl Collection<'_> {
    /// A page's token is the number of the objects before it.
    fn page(&self, request: &Request<'_>, all: &[View<'_>]) -> Value {
        let number = |names: &[&str]| {
            request
                .sent()
                .find(|(name, _)| names.contains(&name.as_str()))
                .and_then(|(_, value)| plain_text(value).parse::<usize>().ok())
        };
        let typed = self.holder.map_or(request.output(), |(_, typed)| typed);
        let tokens = typed.fields().filter(|(name, field)| {
            PAGE_TOKENS.contains(&stem(name).as_str()) && field.kind() == Kind::String
        });
        let token = tokens
            .map(|(name, _)| name)
            .min_by_key(|name| !stem(name).starts_with("next"));
        let (start, size) = (
            number(&PAGE_TOKENS).unwrap_or(0),
            number(&PAGE_SIZES).filter(|size| *size > 0 && token.is_some()),
        );
        let listed = all.iter().skip(start).take(size.unwrap_or(usize::MAX));
        let listed: Vec<_> = listed
            .filter_map(|view| view.item(self.name, self.list.item(), 0))
            .collect();
        let next = token.zip(
            size.map(|size| start.saturating_add(size))
                .filter(|end| *end < all.len()),
        );
        let members = [(self.name.to_owned(), listed.into())]
            .into_iter()
            .chain(next.map(|(name, end)| (name.into(), end.to_string().into())));
        let page = with_required(typed, members.collect());
        match self.holder {
            Some((name, _)) => with_required(
                request.output(),
                [(name.to_owned(), page)].into_iter().collect(),
            ),
            None => page,
        }
    }
}

/// Each filter has a name and values, one of which the object must have. A name that it lacks is matched against
/// all that it holds.
fn passes_filters(object: &Object, request: &Request<'_>) -> bool {
    let filters = request
        .sent()
        .filter(|(name, _)| name == "filter")
        .flat_map(|(_, filters)| items(filters));
    filters.into_iter().all(|filter| {
        let part = |names: &[&str]| {
            members(filter)
                .find(|(name, _)| names.contains(&stem(name).as_str()))
                .map(|(_, it)| it.clone())
        };
        let (name, wanted) = (
            plain_text(&part(&["name", "key"]).unwrap_or(json!(""))),
            part(&["value"]).unwrap_or_default(),
        );
        let own: Vec<String> = match (
            name.strip_prefix("tag:"),
            object.candidates(&stem(&name), true).first(),
        ) {
            (Some(key), _) => object.tags.get(key).into_iter().cloned().collect(),
            (None, Some((_, value))) => vec![plain_text(value)],
            (None, None)
                if ["state", "status"]
                    .iter()
                    .any(|it| stem(&name).ends_with(it)) =>
            {
                return true;
            }
            (None, None) => object
                .strings()
                .chain([object.id.as_str(), &object.arn])
                .map(Into::into)
                .collect(),
        };
        leaves(&wanted)
            .iter()
            .any(|glob| own.iter().any(|value| WildMatch::new(glob).matches(value)))
    })
}
