//! Works out a catalog entry from the calls with which a provider made, read and deleted one object.
//! A type is left unchecked unless every piece fits, since a wrong entry would raise false alarms.

use serde_json::{Map, Value, json};

use super::trace::{Trace, TracedCall};
use crate::api::is_not_found;
use crate::backend::{Account, is_removing};
use crate::catalog::Catalog;
use crate::model::{Action, Resource};
use crate::proxy::CapturedCall;
use crate::support::{Query, leaves};

/// A part of the object's key.
struct Part {
    /// The attribute of the resource that holds it.
    name: String,
    value: String,
    /// Where it is in `{ request, answer }` of the create.
    path: String,
}

pub(super) async fn entries(trace: &Trace, catalog: &Catalog, account: &Account) -> Map<String, Value> {
    let mut learned = Map::new();
    for resource in
        trace.resources.iter().filter(|resource| resource.managed && !catalog.covers(&resource.type_name))
    {
        if !learned.contains_key(&resource.type_name) {
            learned.extend(
                entry(trace, resource, catalog, account)
                    .await
                    .map(|entry| (resource.type_name.clone(), entry)),
            );
        }
    }
    learned
}

async fn entry(trace: &Trace, resource: &Resource, catalog: &Catalog, account: &Account) -> Option<Value> {
    let is_own = |call: &&TracedCall| call.resource.as_ref() == Some(&resource.address);
    let own = |action| {
        trace.calls.iter().filter(is_own).filter(move |call| call.action == action).map(|call| &*call.seen)
    };
    let create = own(Action::Apply).find(|seen| seen.changed_cloud())?;
    let delete =
        own(Action::Destroy).rfind(|seen| seen.changed_cloud() && is_removing(&seen.call.operation))?;
    let (name, type_of) = (create.call.operation.call(), |address: &String| {
        trace.resources.iter().find(|it| it.address == *address).map(|it| &it.type_name)
    });
    // Where other types make the same call, its objects are not all this type's.
    let is_shared = trace.calls.iter().any(|call| {
        call.seen.call.operation.call() == name
            && call.resource.as_ref().and_then(type_of) != Some(&resource.type_name)
    });
    if is_shared || catalog.is_created_by(&name) {
        return None;
    }
    let made = json!({ "request": create.call.params, "answer": create.output() });
    let parts = parts(&delete.call.params, &made, resource);
    let is_fixed = |text: &str| {
        !text.contains(&trace.prefix)
            && !text.contains(&trace.account)
            && !trace.resources.iter().any(|it| it.attributes["id"] == text)
            && !leaves(&made["answer"]).contains(&text)
    };
    let templated = |seen: &CapturedCall| {
        let mut params = seen.call.params.clone();
        seen.call
            .operation
            .token()
            .map(|token| params.as_object_mut().map(|members| members.shift_remove(token)));
        leaves(&params)
            .iter()
            .all(|text| is_fixed(text) || parts.iter().any(|part| part.value == *text))
            .then(|| template(&params, &parts))
    };
    let delete = json!({ "call": delete.call.operation.call(), "params": templated(delete).filter(|_| !parts.is_empty())? });
    // Reads that come with a later apply's refresh belong to no work.
    let later = trace
        .calls
        .iter()
        .filter(|call| call.seen.id > create.id && call.action != Action::Destroy || call.resource.is_none());
    for read in later.map(|call| &*call.seen).filter(|seen| {
        seen.call.operation.is_read() && seen.call.operation.service() == create.call.operation.service()
    }) {
        let (Some(answer), Some(params)) = (read.output(), templated(read)) else { continue };
        let (asked, given) = (leaves(&read.call.params), leaves(answer));
        let is_about_it =
            parts.iter().all(|part| asked.contains(&&*part.value) || given.contains(&&*part.value));
        let noun = |seen: &CapturedCall| {
            seen.call
                .operation
                .verb_and_noun()
                .1
                .trim_end_matches(['s', 'y'])
                .trim_end_matches("ie")
                .to_owned()
        };
        let unasked = parts.iter().rfind(|part| !asked.contains(&&*part.value));
        if !is_about_it
            || unasked.is_none()
                && !noun(read).contains(&noun(create))
                && !noun(create).ends_with(&noun(read))
        {
            continue;
        }
        if let Some(mut fetch) = absence(read, answer, unasked.or(parts.last())?, account).await {
            (fetch["call"], fetch["params"]) = (read.call.operation.call().into(), params);
            let key = |of: fn(&Part) -> &String| {
                parts.iter().map(|part| (&part.name, of(part).as_str())).collect::<Value>()
            };
            let named = parts.iter().all(|part| part.path.starts_with("request"))
                || create.call.params.as_object()?.iter().any(|(name, value)| {
                    name.to_lowercase().ends_with("name") && resource.attributes["name"] == *value
                });
            return Some(json!({
                "named": named,
                "created": { "call": name, "key": key(|part| &part.path) },
                "read": fetch,
                "delete": delete,
                "resources": { &resource.type_name: { "key": key(|part| &part.name) } },
            }));
        }
    }
    None
}

/// The values that the delete names, that the create knew, and that the state holds.
fn parts(deleting: &Value, made: &Value, resource: &Resource) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    for value in leaves(deleting).into_iter().filter(|text| !text.is_empty()) {
        let mut holders = resource
            .attributes
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, own)| *own == value)
            .map(|(name, _)| name);
        let name = holders
            .clone()
            .find(|name| *name != "id" && parts.iter().all(|part| part.name != **name))
            .or_else(|| holders.next());
        if let (Some(name), Some(path)) =
            (name.filter(|_| parts.iter().all(|part| part.value != value)), path_to(made, value))
        {
            parts.push(Part {
                name: name.clone(),
                value: value.to_owned(),
                path: path.concat().trim_start_matches('.').to_owned(),
            });
        }
    }
    parts
}

/// The shortest way to a text, as steps of a JMESPath expression.
fn path_to(value: &Value, text: &str) -> Option<Vec<String>> {
    let steps: Vec<_> = match value {
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric()))
            .map(|(name, member)| (format!(".{name}"), member))
            .collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (format!("[{index}]"), item)).collect()
        }
        other => return (other == text).then(Vec::new),
    };
    let paths =
        steps.into_iter().filter_map(|(step, inner)| Some([vec![step], path_to(inner, text)?].concat()));
    paths.min_by_key(|path| (path[0] == ".answer", path.len()))
}

fn template(value: &Value, parts: &[Part]) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| template(item, parts)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name, template(member, parts))).collect()
        }
        other => parts
            .iter()
            .find(|part| *other == part.value)
            .map_or_else(|| other.clone(), |part| format!("{{{{ {} }}}}", part.name).into()),
    }
}

/// The `at` and `missing` by which a read that found the object then, does not find it now.
async fn absence(read: &CapturedCall, then: &Value, part: &Part, account: &Account) -> Option<Value> {
    let path = path_to(then, &part.value).unwrap_or_default();
    let mut at = match path.iter().rposition(|step| step.starts_with('[')) {
        Some(last) => {
            let list: String =
                path[..last].iter().map(|step| if step.starts_with('[') { "[]" } else { step }).collect();
            let member = Some(path[last + 1..].concat())
                .filter(|member| !member.is_empty())
                .map_or("@".into(), |member| member[1..].to_owned());
            format!("{}[] | [?{member} == '{{{{ {} }}}}'] | [0]", &list[1..], part.name)
        }
        None => {
            let has_content = |(_, member): &(&String, &Value)| !leaves(member).is_empty();
            let first = then.as_object()?.iter().find(has_content).map(|(name, _)| name.as_str());
            path.first().map(|step| &step[1..]).or(first)?.to_owned()
        }
    };
    let pick = |at: &str, answer: &Value| {
        Query::compile(&at.replace(&format!("{{{{ {} }}}}", part.name), &part.value))
            .map(|at| at.pick(answer))
            .unwrap_or_default()
    };
    let before = Some(pick(&at, then)).filter(|found| !found.is_null())?;
    let now = account.call(&read.call.operation.call(), &read.call.region, &read.call.params).await.ok()?;
    if let Some(error) = now.error().filter(|error| error.status < 500 && !is_not_found(error)) {
        return Some(json!({ "at": at, "missing": error.code }));
    }
    let after = if now.error().is_some_and(is_not_found) { Value::Null } else { pick(&at, now.output()?) };
    if !after.is_null() {
        // Some objects linger, with a status that says so.
        let is_status = |(name, value): &(&String, &Value)| {
            ["status", "state"].iter().any(|word| name.to_lowercase().ends_with(word))
                && before[name] != **value
        };
        let (name, value) = after.as_object()?.iter().find(is_status)?;
        at += &format!(" | [@][?{name} != '{}'] | [0]", value.as_str()?);
    }
    Some(json!({ "at": at }))
}

#[cfg(test)]
mod tests;
