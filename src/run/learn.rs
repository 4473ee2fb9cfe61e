//! Works out a catalog entry from the calls with which a provider made, read and deleted one object.
//! A type is left unchecked unless every piece fits, since a wrong entry would raise false alarms.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::trace::{Trace, TracedCall};
use crate::api::is_not_found;
use crate::backend::Account;
use crate::catalog::Catalog;
use crate::model::{Action, Resource};
use crate::support::{Query, leaves};

/// A part of the object's key.
struct KeyPart {
    /// The attribute of the resource that holds it.
    name: String,
    value: String,
    /// Where it is in `{ request, answer }` of the create.
    path: String,
}

pub(super) async fn entries(trace: &Trace, catalog: &Catalog, account: &Account) -> Map<String, Value> {
    let mut learned = Map::new();
    for resource in trace.resources.iter().filter(|it| it.managed && !catalog.covers(&it.type_name)) {
        if !learned.contains_key(&resource.type_name) {
            let entry = entry(trace, resource, catalog, account).await;
            learned.extend(entry.map(|entry| (resource.type_name.clone(), entry)));
        }
    }
    learned
}

async fn entry(trace: &Trace, resource: &Resource, catalog: &Catalog, account: &Account) -> Option<Value> {
    let own = trace.calls.iter().filter(|call| call.resource.as_ref() == Some(&resource.address));
    let writes = |action| own.clone().filter(move |call| call.action == action && call.seen.changed_cloud());
    let create = writes(Action::Apply).next()?;
    let delete = writes(Action::Destroy).rfind(|call| call.seen.call.operation.is_removing())?;
    // Where other types make the same call, its objects are not all this type's.
    let type_of = |call: &TracedCall| trace.type_of(call.resource.as_ref()?);
    let mut creates = trace.calls.iter().filter(|call| call.name() == create.name());
    if creates.any(|it| type_of(it) != Some(&resource.type_name)) || catalog.is_created_by(&create.name()) {
        return None;
    }
    let made = json!({ "request": create.params(), "answer": create.seen.output() });
    let parts = parts(delete.params(), &made, resource);
    let is_constant = |text: &str| {
        let is_id = trace.resources.iter().any(|it| it.attributes["id"] == text);
        let is_of_run = text.contains(&trace.prefix) || text.contains(&trace.account);
        // What both the create and the delete name is part of the key, even if the state spells it otherwise.
        !is_id && !is_of_run && !leaves(&made).contains(&text)
    };
    let templated = |call: &TracedCall| {
        let params = call.seen.call.params_without_token();
        let is_known = |text: &str| is_constant(text) || parts.iter().any(|part| part.value == text);
        leaves(&params).into_iter().all(is_known).then(|| template(&params, &parts))
    };
    let delete = json!({ "call": delete.name(), "params": templated(delete).filter(|_| !parts.is_empty())? });
    // The reads of a later apply's refresh have no resource.
    let is_later = |it: &&TracedCall| it.seen.id > create.seen.id && it.action != Action::Destroy;
    for read in trace.calls.iter().filter(|call| is_later(call) || call.resource.is_none()) {
        let Some((part, params)) = identifying_part(read, create, &parts).zip(templated(read)) else {
            continue;
        };
        let Some(mut fetch) = absence(read, part, account).await else { continue };
        (fetch["call"], fetch["params"]) = (read.name().into(), params);
        let key =
            |of: fn(&KeyPart) -> &str| Value::from_iter(parts.iter().map(|part| (&part.name, of(part))));
        let mut names = create
            .params()
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| name.to_lowercase().ends_with("name"));
        let named = parts.iter().all(|part| part.path.starts_with("request"))
            || names.any(|(_, value)| resource.attributes["name"] == *value);
        return Some(json!({
            "named": named,
            "created": { "call": create.name(), "key": key(|part| &part.path) },
            "read": fetch,
            "delete": delete,
            "resources": { &resource.type_name: { "key": key(|part| &part.name) } },
        }));
    }
    None
}

/// If a call reads the object that `create` made, the part of the key by which to find it in the output.
fn identifying_part<'a>(read: &TracedCall, create: &TracedCall, parts: &'a [KeyPart]) -> Option<&'a KeyPart> {
    let (asked, given) = (leaves(read.params()), leaves(read.seen.output()?));
    let [read, create] = [read, create].map(|call| &call.seen.call.operation);
    let has_key = parts.iter().all(|part| asked.contains(&&*part.value) || given.contains(&&*part.value));
    let unasked = parts.iter().rfind(|part| !asked.contains(&&*part.value));
    let [read_noun, made_noun] = [read, create].map(|operation| operation.noun_stem());
    let is_same_noun = read_noun.contains(made_noun) || made_noun.ends_with(read_noun);
    let is_about_it = read.is_read() && read.service() == create.service() && has_key;
    unasked.or(parts.last().filter(|_| is_same_noun)).filter(|_| is_about_it)
}

/// The values that the delete names, that the create knew, and that the state holds.
fn parts(deleting: &Value, made: &Value, resource: &Resource) -> Vec<KeyPart> {
    let mut parts: Vec<KeyPart> = Vec::new();
    for value in leaves(deleting).into_iter().filter(|text| !text.is_empty()).unique() {
        let is_free = |name: &&String| *name != "id" && parts.iter().all(|part| part.name != **name);
        let name = resource.attributes_with(value).find(is_free).or(resource.attributes_with(value).next());
        let Some((name, path)) = name.cloned().zip(path_to(made, value)) else { continue };
        parts.push(KeyPart { name, value: value.into(), path: path.concat().trim_start_matches('.').into() });
    }
    parts
}

/// The shortest way to a text, as steps of a JMESPath expression.
fn path_to(value: &Value, text: &str) -> Option<Vec<String>> {
    let is_plain = |(name, _): &(&String, &Value)| name.chars().all(|c| c.is_ascii_alphanumeric());
    let steps: Vec<_> = match value {
        Value::Object(all) => all.iter().filter(is_plain).map(|(key, it)| (format!(".{key}"), it)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| (format!("[{at}]"), item)).collect(),
        other => return (other == text).then(Vec::new),
    };
    let paths = steps.into_iter().filter_map(|(step, it)| Some([vec![step], path_to(it, text)?].concat()));
    paths.min_by_key(|path| (path[0] == ".answer", path.len()))
}

/// Replaces each part of the key with its placeholder.
fn template(value: &Value, parts: &[KeyPart]) -> Value {
    match (value, parts.iter().find(|part| *value == part.value)) {
        (Value::Array(items), _) => items.iter().map(|item| template(item, parts)).collect(),
        (Value::Object(members), _) => members.iter().map(|(name, it)| (name, template(it, parts))).collect(),
        (_, Some(part)) => format!("{{{{ {} }}}}", part.name).into(),
        (_, None) => value.clone(),
    }
}

/// The `at` and `missing` by which a read that found the object before its delete no longer finds it.
async fn absence(read: &TracedCall, part: &KeyPart, account: &Account) -> Option<Value> {
    let (then, placeholder) = (read.seen.output()?, format!("{{{{ {} }}}}", part.name));
    let path = path_to(then, &part.value).unwrap_or_default();
    let mut at = match path.iter().rposition(|step| step.starts_with('[')) {
        Some(last) => {
            let list =
                path[..last].iter().map(|step| if step.starts_with('[') { "[]" } else { step }).join("");
            let member = path[last + 1..].concat();
            format!("{}[] | [?{} == '{placeholder}'] | [0]", &list[1..], member.get(1..).unwrap_or("@"))
        }
        None => {
            let first = then.as_object()?.iter().find(|(_, member)| !leaves(member).is_empty());
            path.first().map(|step| &step[1..]).or(first.map(|(name, _)| name.as_str()))?.to_owned()
        }
    };
    let query = Query::compile(&at.replace(&placeholder, &part.value)).ok()?;
    let before = Some(query.pick(then)).filter(|found| !found.is_null())?;
    let now = account.call(&read.name(), &read.seen.call.region, read.params()).await.ok()?;
    if let Some(error) = now.error().filter(|error| error.status < 500 && !is_not_found(error)) {
        return Some(json!({ "at": at, "missing": error.code }));
    }
    let after = if now.error().is_some_and(is_not_found) { Value::Null } else { query.pick(now.output()?) };
    if !after.is_null() {
        // Some objects linger, with a status that says so.
        let is_status = |name: &str| ["status", "state"].iter().any(|it| name.to_lowercase().ends_with(it));
        let (name, value) =
            after.as_object()?.iter().find(|(name, it)| is_status(name) && before[name] != **it)?;
        // A status may be a structure, with a code and a word.
        let word = leaves(value).into_iter().next()?;
        let inner = path_to(value, word)?.concat();
        at += &format!(" | [@][?{name}{inner} != '{word}'] | [0]");
    }
    Some(json!({ "at": at }))
}

#[cfg(test)]
mod tests;
