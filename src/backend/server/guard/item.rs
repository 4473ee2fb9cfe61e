//! What names an object in a request, a response or a listing, whatever the API.

use indexmap::IndexMap;
use serde_json::Value;

use crate::support::{plain_text, squashed};
use crate::vocabulary::stem;

/// The members that name an object, with those that the server usually picks first.
const IDS: [&str; 2] = ["id", "uuid"];
const NAMES: [&str; 5] = ["name", "key", "slug", "username", "login"];
/// The members in which a body may have the object, or its names.
const WRAPPERS: [&str; 3] = ["metadata", "data", "result"];
/// The members in which a listing may have its items, besides one that is named after them.
const LISTS: [&str; 10] = [
    "content", "data", "element", "entry", "item", "list", "object", "record", "result", "value",
];
/// The members in which an object may have its own URL.
const LINKS: [&str; 4] = ["url", "self", "selflink", "href"];
/// No two objects have the same id of this length, even if they are of different kinds.
const SHORTEST_UNIQUE_ID: usize = 16;

/// The texts and the numbers at the top of an object, by their members' names in lower case and without punctuation.
#[derive(Clone, Default)]
pub struct Item(IndexMap<String, String>);

impl Item {
    pub fn of(body: &Value) -> Self {
        let mut item = Self::default();
        item.add_members(body);
        if item.names().next().is_some() {
            return item;
        }
        let members = body.as_object().into_iter().flatten();
        let is_alone = members.clone().count() == 1;
        for (name, inner) in members {
            if is_alone || WRAPPERS.contains(&name.as_str()) {
                item.add_members(inner);
            }
        }
        item
    }

    /// Adds an object's texts and numbers. A client may send an empty text or a zero for an id that it does not have.
    fn add_members(&mut self, object: &Value) {
        for (name, value) in object.as_object().into_iter().flatten() {
            if (value.is_string() || value.is_u64()) && value != "" && value != 0 {
                self.0.insert(squashed(name), plain_text(value));
            }
        }
    }

    pub fn get(&self, member: &str) -> Option<&str> {
        self.0.get(member).map(String::as_str)
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(member, value)| (&**member, &**value))
    }

    /// The members that name the object, with its ids first.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        let members = IDS.into_iter().chain(NAMES);
        members.filter_map(|member| Some((member, self.get(member)?)))
    }

    /// The member by which a listing is likeliest to know the object. A `key` beside another name is often a secret.
    pub fn name(&self) -> Option<(&str, &str)> {
        let others = self.names().filter(|(member, _)| *member != "key");
        others.last().or_else(|| self.names().last())
    }

    pub fn has_fresh_name(&self, prefix: &str) -> bool {
        self.names().any(|(_, name)| name.contains(prefix))
    }

    /// The object's id. If no member is called that, it is the first whose name ends in `id` and whose value is unique.
    pub fn id(&self) -> Option<(&str, &str)> {
        let plain = self.names().find(|(member, _)| IDS.contains(member));
        plain.or_else(|| {
            let mut members = self.members();
            members
                .find(|(member, value)| member.ends_with("id") && value.len() >= SHORTEST_UNIQUE_ID)
        })
    }

    /// The texts by which an address might name the object.
    pub fn handles(&self) -> impl Iterator<Item = &str> {
        self.id()
            .into_iter()
            .chain(self.names())
            .map(|(_, value)| value)
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        LINKS.into_iter().filter_map(|member| self.get(member))
    }

    /// The member that holds the case's prefix, which is a name if there is such a one.
    pub fn mark(&self, prefix: &str) -> Option<(&str, &str)> {
        let mut members = self.names().chain(self.members());
        members.find(|(_, value)| value.contains(prefix))
    }

    /// Whether the case's prefix is in one of the object's names, or in the member in which its create had it. In any other
    /// member, it may be somebody else's reference to one of the case's objects.
    pub fn is_marked(&self, member: &str, prefix: &str) -> bool {
        let names = self.names().map(|(_, value)| value);
        names
            .chain(self.get(member))
            .any(|value| value.contains(prefix))
    }

    /// Whether a read that gave `other` is proved to be of this object, which the case with this prefix has made.
    pub fn is_same(&self, other: &Self, prefix: &str) -> bool {
        let is_shared = |&(member, value): &(&str, &str)| other.get(member) == Some(value);
        let has_same_mark = self.mark(prefix).as_ref().is_some_and(is_shared);
        let Some(id) = self.id().filter(|(member, _)| other.get(member).is_some()) else {
            return has_same_mark && self.name().as_ref().is_some_and(is_shared)
                || self
                    .names()
                    .filter(is_shared)
                    .any(|(_, name)| name.contains(prefix));
        };
        // Objects of different kinds may have the same number.
        let has_same_name = self.names().filter(is_shared).any(|name| name != id);
        is_shared(&id) && (is_unique(id.1) || has_same_name || has_same_mark)
    }
}

pub fn is_unique(id: &str) -> bool {
    id.len() >= SHORTEST_UNIQUE_ID
}

/// The items in a response, if it is a listing. `path` is what was read.
pub fn listed(response: &Value, path: &str) -> Option<Vec<Item>> {
    let kind = stem(path.trim_end_matches('/').rsplit('/').next()?);
    let items = match response {
        Value::Array(items) => items,
        // An object that has a name is one object, whatever lists it has.
        Value::Object(members) if Item::of(response).names().next().is_none() => {
            let mut lists = members.iter().filter(|(name, _)| {
                let name = stem(name);
                name == kind || LISTS.contains(&name.as_str())
            });
            lists.find_map(|(_, list)| list.as_array())?
        }
        _ => return None,
    };
    if !items.iter().all(Value::is_object) {
        return None;
    }
    Some(items.iter().map(Item::of).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_same(made: Value, read: Value) -> bool {
        Item::of(&made).is_same(&Item::of(&read), "sq-1")
    }

    #[test]
    fn a_number_alone_does_not_prove_whose_an_object_is() {
        let team = json!({ "id": 5, "name": "developers" });
        assert!(is_same(team.clone(), team.clone()));
        assert!(!is_same(team, json!({ "id": 5, "name": "alice" })));
    }

    #[test]
    fn a_fixed_name_alone_does_not_prove_it_and_a_fresh_one_does() {
        assert!(!is_same(json!({ "name": "web" }), json!({ "name": "web" })));
        assert!(is_same(
            json!({ "name": "sq-1" }),
            json!({ "data": { "name": "sq-1" } })
        ));
    }

    #[test]
    fn a_key_is_a_name_only_if_there_is_no_other() {
        let named = Item::of(&json!({ "name": "web", "key": "a secret" }));
        assert_eq!(named.name(), Some(("name", "web")));
        assert_eq!(
            Item::of(&json!({ "key": "web" })).name(),
            Some(("key", "web"))
        );
    }

    #[test]
    fn an_object_that_only_refers_to_the_cases_is_not_marked() {
        let theirs = Item::of(&json!({ "name": "ops", "default_policy": "sq-1" }));
        assert!(!theirs.is_marked("name", "sq-1"));
        assert!(Item::of(&json!({ "Description": "sq-1" })).is_marked("description", "sq-1"));
    }

    #[test]
    fn a_listing_is_told_from_an_object_that_has_a_list() {
        for listing in [
            json!([]),
            json!({ "items": [{ "id": 1 }] }),
            json!({ "teams": [], "total": 0 }),
        ] {
            assert!(listed(&listing, "/api/teams").is_some(), "{listing}");
        }
        for object in [
            json!({ "name": "a", "items": [] }),
            json!({ "warnings": [] }),
            json!(["a"]),
        ] {
            assert!(listed(&object, "/api/teams").is_none(), "{object}");
        }
    }
}
