//! How an object whose key AWS chooses is found when the response to its create is lost: by its name, by the run's
//! tag, or by the other objects that it was made with.
//!
//! A `Mark` is a string of the create's request, by which a listing might single the object out. A `Listing` is a read
//! that needs only marks, and has the object's key in its response. A `KeyPart` is one value of that key. A *kind* is
//! the noun in an operation's name, and a *root* is a word in lower case without the ending by which its plural
//! differs.

use itertools::Itertools;
use serde_json::{Value, json};

use super::kinds::root;
use super::listing::{Listing, Mark};
use super::log::LoggedCall;
use super::params::is_from_request;
use crate::backend::tag;
use crate::learn::entry;
use crate::learn::key::KeyPart;
use crate::learn::path::{exact, last_name, nodes};
use crate::support::leaves;

/// A parameter with one of these endings names the new object, whatever comes before the ending.
const NAMING: [&str; 6] = [
    "family",
    "alias",
    "title",
    "domain",
    "callerreference",
    "creationtoken",
];

/// A listing, with the conditions that single the object out among its items.
struct Filtered<'a> {
    listing: &'a Listing<'a>,
    conditions: Vec<String>,
}

/// Adds `found`, `named` and `tagging` to an entry, so that its object can be found if the create's response is lost.
/// `log` ends with the create, and `object` is what the entry's read gave.
pub(super) fn add(
    entry: &mut Value,
    log: &[LoggedCall],
    parts: &[KeyPart],
    object: Option<&Value>,
) {
    let Some((create, earlier)) = log.split_last() else {
        return;
    };
    // The request alone gives the whole key, so the object can be read directly and needs no search.
    if parts.iter().all(is_from_request) {
        return;
    }
    let marks = marks_of(create);
    let mut listings = Vec::new();
    for (call, output) in create.reads() {
        listings.extend(Listing::of(call, output, parts, &marks));
    }

    let by_name = by_name(&listings, &marks);
    let is_named = by_name.is_some();
    entry["named"] = is_named.into();
    if let Some(filtered) = by_name.or_else(|| by_other_objects(&listings, &marks, earlier)) {
        let mut found = filtered.listing.found(&filtered.conditions);
        // A listing that is the entry's own read reports an absent object with the same error codes.
        if entry["read"]["call"] == filtered.listing.call.operation.call()
            && let Some(missing) = entry["read"].get("missing")
        {
            found["missing"] = missing.clone();
        }
        entry["created"]["found"] = found;
    }
    // The tag is the fallback for an object with no name. A listing by tag can give only keys of one part.
    if !is_named
        && let [part] = parts
        && let Some(tagging) = tagging(create, part, &listings, object)
    {
        entry["tagging"] = tagging;
    }
}

/// A [`Mark`] for each non-empty string in the top three levels of a create's request.
fn marks_of(create: &LoggedCall) -> Vec<Mark> {
    let kind = create.kind();
    let mut marks = Vec::new();
    for (path, value) in nodes(&create.call.params) {
        let text = value.as_str().unwrap_or_default();
        if text.is_empty() || path.len() > 3 {
            continue;
        }
        let member = root(last_name(&path));
        marks.push(Mark {
            placeholder: format!("{{{{ request.{} }}}}", exact(&path)),
            is_name: path.len() <= 2 && names_new_object(&member, &kind),
            member,
            value: text.into(),
        });
    }
    marks
}

/// Whether a create's parameter `member` is the name of the new object, which is of this `kind`. Both words are given
/// as [`root`] spells them.
fn names_new_object(member: &str, kind: &str) -> bool {
    // A `RoleName` may as well be the name of another object.
    for ending in ["name", "identifier"] {
        if let Some(word) = member.strip_suffix(ending) {
            return kind.contains(word) || word == "display" || word == "friendly";
        }
    }
    NAMING.iter().any(|ending| member.ends_with(&root(ending)))
}

/// The first listing that can select the object by its name, with the condition that does so.
fn by_name<'a>(listings: &'a [Listing<'a>], marks: &[Mark]) -> Option<Filtered<'a>> {
    for listing in listings {
        for name in marks.iter().filter(|mark| mark.is_name) {
            if let Some(condition) = listing.condition(name) {
                return Some(Filtered {
                    listing,
                    conditions: vec![condition],
                });
            }
        }
    }
    None
}

/// The listing that best selects the object by the earlier objects that its create refers to, such as its VPC. The
/// listing that uses the most of the create's values wins. `None` if no listing can select by any such object.
fn by_other_objects<'a>(
    listings: &'a [Listing<'a>],
    marks: &[Mark],
    earlier: &[LoggedCall],
) -> Option<Filtered<'a>> {
    let others = marks
        .iter()
        .filter(|mark| names_earlier_object(mark, earlier))
        .collect_vec();
    let mut usable = Vec::new();
    for listing in listings {
        let conditions = others
            .iter()
            .filter_map(|mark| listing.condition(mark))
            .collect_vec();
        if !conditions.is_empty() {
            usable.push(Filtered {
                listing,
                conditions,
            });
        }
    }
    usable
        .into_iter()
        .max_by_key(|filtered| filtered.conditions.len() + filtered.listing.asked_marks())
}

/// Whether a mark identifies another object, which an earlier write was about.
fn names_earlier_object(mark: &Mark, earlier: &[LoggedCall]) -> bool {
    let is_identifier = ["id", "arn", "name", "url"]
        .iter()
        .any(|ending| mark.member.ends_with(ending));
    // The object's own name is not another object's, and a short text could match an earlier write by chance.
    if mark.is_name || !is_identifier || mark.value.len() <= 5 {
        return false;
    }
    earlier.iter().any(|logged| {
        logged.is_write() && leaves(&logged.exchange()).contains(&mark.value.as_str())
    })
}

/// The entry's `tagging`, if the create took the run's tag, a listing gives all such objects, and a read shows the tag.
fn tagging(
    create: &LoggedCall,
    part: &KeyPart,
    listings: &[Listing<'_>],
    object: Option<&Value>,
) -> Option<Value> {
    let add = create.tag.as_ref()?;
    let listing = listings.iter().find(|listing| listing.gives_all())?;
    let mut tagging = json!({ "add": add, "list": listing.all_keys() });
    if object.is_some_and(shows_tag) {
        return Some(tagging);
    }
    // The entry's own read does not show the tag, so look for a read that takes only the key and does.
    let (read, _) = create
        .reads()
        .into_iter()
        .find(|(read, output)| shows_tag(output) && leaves(&read.params) == [&part.value])?;
    let params = read.params.to_string();
    let template = params.replace(&part.value, &part.placeholder());
    tagging["read"] = entry::request(read, serde_json::from_str(&template).unwrap_or_default());
    Some(tagging)
}

fn shows_tag(response: &Value) -> bool {
    tag::of(response).is_some()
}
