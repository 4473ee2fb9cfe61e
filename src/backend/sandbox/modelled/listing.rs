//! Lists of objects: where a response has one, which objects pass its filters, and how it is cut into pages.
//!
//! A *holder* is a structure that has the list as a member. A *stem* is a name in lower case and singular, and a *kind*
//! is the stem of the noun for a type of object. `core` strips endings such as `summary` from a stem. A `View` is a
//! stored object as one response shows it.

use serde_json::{Map, Value};
use wildmatch::WildMatch;

use super::fit::with_required;
use super::layout::LINK;
use super::names::{Handle, contains_any, core, ends_with_any, means, own_handle, stem};
use super::object::Object;
use super::request::{PAGE_SIZES, PAGE_TOKENS, Request};
use super::view::View;
use crate::api::ApiOperation;
use crate::api::aws::{Kind, Typed};
use crate::backend::json::{items, members};
use crate::support::{leaves, plain_text};

/// A list with one of these words in its name reports failures, and is not the list of results.
const ASIDES: [&str; 5] = ["fail", "error", "unprocessed", "notfound", "missing"];

/// The list of objects in a response.
pub(super) struct Listing<'a> {
    /// The structure that holds the list, if that is not the response itself.
    holder: Option<(&'a str, Typed<'a>)>,
    pub name: &'a str,
    list: Typed<'a>,
}

impl<'a> Listing<'a> {
    /// Finds the list of objects at the top of the call's response. For an operation such as `List…`, also looks one
    /// structure down. `None` if there is no such list.
    pub fn of(request: &Request<'a>) -> Option<Self> {
        let output = request.output();
        if let Some((name, list)) = list_in(output, request) {
            return Some(Self {
                holder: None,
                name,
                list,
            });
        }
        if !is_named_as_listing(request) {
            return None;
        }
        for (holder_name, holder) in output.fields() {
            if holder.kind() == Kind::Structure
                && let Some((name, list)) = list_in(holder, request)
            {
                return Some(Self {
                    holder: Some((holder_name, holder)),
                    name,
                    list,
                });
            }
        }
        None
    }

    /// Builds the response with the page of `objects` that the call asks for. A page's token is the number of objects
    /// before that page.
    pub fn page(&self, request: &Request<'_>, objects: &[View<'_>]) -> Value {
        let holder = self.holder.map_or(request.output(), |(_, holder)| holder);
        let token_member = next_token_member(holder);
        let start = number_sent(request, &PAGE_TOKENS).unwrap_or(0);
        // A response with no member for the next token cannot be paged, so it gets every object.
        let size = match number_sent(request, &PAGE_SIZES) {
            Some(size) if size > 0 && token_member.is_some() => size,
            _ => usize::MAX,
        };

        let mut listed = Vec::new();
        for view in objects.iter().skip(start).take(size) {
            listed.extend(view.item(self.name, self.list.item(), 0));
        }
        let mut page = Map::new();
        page.insert(self.name.into(), listed.into());
        let end = start.saturating_add(size);
        if let Some(name) = token_member
            && end < objects.len()
        {
            page.insert(name.into(), end.to_string().into());
        }

        let page = with_required(holder, page);
        match self.holder {
            Some((name, _)) => {
                with_required(request.output(), Map::from_iter([(name.into(), page)]))
            }
            None => page,
        }
    }
}

/// Whether the operation's name alone says that it gives a list.
fn is_named_as_listing(request: &Request<'_>) -> bool {
    let name = request.operation.name();
    name.starts_with("List")
        || name.starts_with("Search")
        || name.starts_with("BatchGet")
        || name.ends_with("Versions")
}

/// Finds the member of a structure that lists the call's objects. If no list is named after their kind, an operation
/// such as `List…` or `Search…` gets the first list.
fn list_in<'a>(structure: Typed<'a>, request: &Request<'_>) -> Option<(&'a str, Typed<'a>)> {
    let mut first_list = None;
    for (name, field) in structure.fields() {
        if field.kind() != Kind::List || contains_any(&stem(name), &ASIDES) {
            continue;
        }
        if lists_own_kind(structure, name, field, request) {
            return Some((name, field));
        }
        if first_list.is_none() && is_named_as_listing(request) {
            first_list = Some((name, field));
        }
    }
    first_list
}

/// Whether a list in a structure holds objects of the call's own kind, going by its name and that of its items' shape.
fn lists_own_kind(
    structure: Typed<'_>,
    name: &str,
    list: Typed<'_>,
    request: &Request<'_>,
) -> bool {
    // The list of links to domains is called a list of domains.
    let linked = request.kind().strip_suffix(LINK).map(core);
    if linked.is_some_and(|linked| linked == core(&stem(name))) {
        return true;
    }
    let kind = core(request.kind());
    let list_word = core(&stem(name));
    let item_word = core(&stem(&list.item().member.shape));
    let asks_for_several = is_named_as_listing(request) || request.operation.name().ends_with('s');
    if asks_for_several
        && (is_word_for(&list_word, &kind) || is_word_for(&item_word, &kind) || list_word == "item")
    {
        return true;
    }
    // A structure with the id, ARN or name of an object describes that one object, whatever lists it has.
    let describes_one_object = structure.fields().any(|(name, _)| {
        matches!(
            own_handle(&stem(name), &kind),
            Some(Handle::Id | Handle::Arn | Handle::Name)
        )
    });
    list_word == kind && !describes_one_object
}

fn is_word_for(word: &str, kind: &str) -> bool {
    means(word, kind) || word.ends_with(kind)
}

/// The member in which a structure gives the token of the next page. `NextMarker` is preferred to `Marker`.
fn next_token_member(structure: Typed<'_>) -> Option<&str> {
    let tokens = structure.fields().filter(|(name, field)| {
        field.kind() == Kind::String && PAGE_TOKENS.contains(&stem(name).as_str())
    });
    let (name, _) = tokens.min_by_key(|(name, _)| !stem(name).starts_with("next"))?;
    Some(name)
}

/// The number that the call has sent under one of these stems.
fn number_sent(request: &Request<'_>, stems: &[&str]) -> Option<usize> {
    let (_, value) = request
        .sent()
        .find(|(name, _)| stems.contains(&name.as_str()))?;
    plain_text(value).parse().ok()
}

/// Whether an object passes all the filters that the call has sent.
pub(super) fn passes_filters(object: &Object, request: &Request<'_>) -> bool {
    for (name, filters) in request.sent() {
        if name == "filter" && !items(filters).all(|filter| passes_filter(object, filter)) {
            return false;
        }
    }
    true
}

/// Whether an object matches one of a filter's values, which may be globs. If the object has no member of the filter's
/// name, a filter on a status passes, and any other is compared with the object's id, ARN and texts.
fn passes_filter(object: &Object, filter: &Value) -> bool {
    let name = part_of_filter(filter, &["name", "key"])
        .map(plain_text)
        .unwrap_or_default();
    let member = stem(&name);
    let mut held = Vec::new();
    if let Some(tag) = name.strip_prefix("tag:") {
        held.extend(object.tags.get(tag).cloned());
    } else if let Some((_, value)) = object.candidates(&member, true).first() {
        held.push(plain_text(value));
    } else if ends_with_any(&member, &["state", "status"]) {
        return true;
    } else {
        held.extend(object.strings().map(str::to_owned));
        held.push(object.id.clone());
        held.push(object.arn.clone());
    }

    let globs = part_of_filter(filter, &["value"])
        .map(leaves)
        .unwrap_or_default();
    let mut globs = globs.into_iter().map(WildMatch::new);
    globs.any(|glob| held.iter().any(|value| glob.matches(value)))
}

fn part_of_filter<'a>(filter: &'a Value, stems: &[&str]) -> Option<&'a Value> {
    let (_, value) = members(filter).find(|(name, _)| stems.contains(&stem(name).as_str()))?;
    Some(value)
}
