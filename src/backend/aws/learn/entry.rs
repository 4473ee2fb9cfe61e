//! Pairs each create with its delete, and with a read that tells the two apart.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::found;
use super::log::{Seen, distance};
use super::params::Templates;
use crate::api::{Call, Direction, Reply, is_denied, is_not_found};
use crate::backend::account::Account;
use crate::backend::aws::rules::{Effect, effect, kind_of};
use crate::catalog::infer::{Finder, KeyPart};
use crate::support::{Query, leaves};

pub(super) async fn all(log: &[Seen], account: &Account) -> Map<String, Value> {
    let mut entries = Map::new();
    for (at, create) in log
        .iter()
        .enumerate()
        .filter(|(_, seen)| may_make(&seen.call))
    {
        let (operation, call) = (&create.call.operation, create.call.operation.call());
        if entries
            .values()
            .any(|entry: &Value| entry["created"]["call"] == call)
        {
            continue;
        }
        for end in deletes(log, at) {
            let Some(entry) = entry(log, at, end, account).await else {
                continue;
            };
            let noun = log[end].call.operation.verb_and_noun().1;
            let name = format!(
                "{} {}",
                operation.service(),
                if noun.is_empty() {
                    kind_of(&**operation)
                } else {
                    noun.into()
                }
            );
            let name = if entries.contains_key(&name) {
                format!("{name} of {}", operation.name())
            } else {
                name
            };
            entries.insert(name, entry);
            break;
        }
    }
    entries
}

fn may_make(call: &Call) -> bool {
    let operation = &*call.operation;
    !operation.is_read()
        && operation.service() != "cloudcontrol"
        && !kind_of(operation).starts_with("tag")
        && !kind_of(operation).ends_with("tagging")
        && matches!(
            effect(operation),
            Effect::Makes | Effect::Adds | Effect::Unknown
        )
}

/// The places of the later calls that may undo a create, the likeliest first.
fn deletes(log: &[Seen], at: usize) -> Vec<usize> {
    let (create, made) = (&log[at], kind_of(&*log[at].call.operation));
    let is_issued = |text: &&str| {
        leaves(&create.output).contains(text)
            && log[..=at]
                .iter()
                .all(|it| !leaves(&it.call.params).contains(text))
    };
    let rank = |end: usize| {
        let (call, kind) = (&log[end].call, kind_of(&*log[end].call.operation));
        let is_removal = matches!(effect(&*call.operation), Effect::Deletes | Effect::Detaches)
            && call.signing_name == create.call.signing_name
            && call.region == create.call.region;
        let joins = matches!(
            create.call.operation.verb_and_noun().0,
            "Associate" | "Attach"
        );
        // The delete of a parent, or of a part with a longer name, has a create of its own.
        let has_other = kind != made
            && log
                .iter()
                .any(|it| may_make(&it.call) && kind_of(&*it.call.operation) == kind);
        let is_detaching = effect(&*call.operation) == Effect::Detaches;
        let far = distance(&kind, &made)
            .or_else(|| leaves(&call.params).iter().any(is_issued).then_some(100))?;
        (is_removal && !has_other && (is_detaching || !joins)).then_some((
            far,
            is_detaching != joins,
            end,
        ))
    };
    (at + 1..log.len())
        .filter_map(rank)
        .sorted()
        .map(|(.., end)| end)
        .collect()
}

async fn entry(log: &[Seen], at: usize, end: usize, account: &Account) -> Option<Value> {
    let (life, delete) = (&log[at..end], &log[end]);
    let (create, mut templates) = (&life[0], Templates::new(life, &account.id));
    let params = templates.of(&delete.call)?;
    // What the delete says of the object must all have come from this create, and not from another of the same call.
    let is_known = |text: &&str| templates.parts.iter().any(|part| part.value == *text);
    let is_anothers = |text: &&str| {
        !is_known(text)
            && log[..end].iter().any(|it| {
                it.call.operation.call() == create.call.operation.call()
                    && leaves(&it.output).contains(text)
                    && !leaves(&create.exchange()).contains(text)
            })
    };
    if templates.identifying.is_empty()
        || leaves(&delete.call.params).iter().any(is_anothers)
        || has_secret(&create.call, &templates.parts)
    {
        return None;
    }
    let mut entry = json!({ "delete": { "call": delete.call.operation.call(), "params": params }, "resources": {} });
    if let Some(prepare) = preparation(life, &templates) {
        entry["prepare"] = json!([prepare]);
    }
    if let Some(read) = templates.revision {
        entry["revision"] = json!({ "call": read.operation.call(), "params": templates.of(read)? });
    }
    let read = reading(life, delete, &templates, account).await;
    if let Some((read, own, _)) = &read {
        (entry["read"], templates) = (read.clone(), own.clone());
    }
    let key: Map<_, _> = templates
        .parts
        .iter()
        .map(|part| (part.name.clone(), part.source.clone().into()))
        .collect();
    entry["created"] = json!({ "call": create.call.operation.call(), "key": key });
    found::add(
        &mut entry,
        &log[..=at],
        &templates,
        read.as_ref().map(|(.., object)| object),
    );
    Some(entry)
}

fn has_secret(create: &Call, parts: &[KeyPart]) -> bool {
    let mut params = create.params.clone();
    create
        .operation
        .redact(Direction::Input, &mut params, &|_| String::new());
    parts.iter().any(|part| {
        part.source.starts_with("request")
            && leaves(&create.params).contains(&part.value.as_str())
            && !leaves(&params).contains(&part.value.as_str())
            && !part.name.contains("name")
            && !part.name.contains("id")
    })
}

/// The write just before the delete, if it only switches the object off or empties it.
fn preparation(life: &[Seen], templates: &Templates<'_>) -> Option<Value> {
    let own = templates.identity().next_back()?;
    let last = life[1..].iter().rfind(|it| {
        !it.call.operation.is_read() && leaves(&it.call.params).contains(&own.value.as_str())
    })?;
    let mut tried = templates.clone();
    let params = tried.of(&last.call)?;
    let is_about_it = distance(
        &kind_of(&*last.call.operation),
        &kind_of(&*life[0].call.operation),
    )
    .is_some();
    let needs_no_more = tried.parts.len() == templates.parts.len()
        && tried.revision.is_some() == templates.revision.is_some();
    (effect(&*last.call.operation) == Effect::Changes && is_about_it && needs_no_more)
        .then(|| json!({ "call": last.call.operation.call(), "params": params }))
}

/// A `read` that finds the object before its delete and not after, with the key that it needs and what it found.
async fn reading<'a>(
    life: &'a [Seen],
    delete: &Seen,
    templates: &Templates<'a>,
    account: &Account,
) -> Option<(Value, Templates<'a>, Value)> {
    let kinds = [&life[0].call, &delete.call].map(|call| kind_of(&*call.operation));
    let reads = life.iter().rev().flat_map(Seen::reads).filter(|(read, _)| {
        read.signing_name == delete.call.signing_name && read.region == delete.call.region
    });
    let candidate = |(read, output): (&'a Call, &'a Value)| {
        let (mut own, kind) = (templates.clone(), kind_of(&*read.operation));
        let params = own.of(read).filter(|_| !kind.contains("tag"))?;
        let far = kinds.iter().filter_map(|it| distance(it, &kind)).min();
        // A key that the request alone gives can be looked up before the create.
        let issued = own
            .parts
            .iter()
            .filter(|part| !part.source.starts_with("request"))
            .count();
        let unasked = own
            .identity()
            .filter(|part| !params.to_string().contains(&part.placeholder()))
            .count();
        Some((
            (
                far != Some(0),
                far.is_none(),
                issued,
                own.parts.len(),
                unasked,
                far,
            ),
            read,
            output,
            own,
            params,
        ))
    };
    let candidates = reads
        .unique_by(|(read, output)| (read.operation.call(), &read.params, *output))
        .filter_map(candidate)
        .sorted_by_key(|(rank, ..)| *rank)
        .collect_vec();
    for ((.., far), read, output, own, params) in candidates {
        let at_once = delete.probes.iter().find(|(it, _)| {
            it.operation.call() == read.operation.call() && it.params == read.params
        });
        let at_last = account
            .call(&read.operation.call(), &read.region, &read.params)
            .await
            .ok()?;
        let replies = at_once
            .map(|(_, reply)| reply)
            .into_iter()
            .chain([&at_last])
            .collect_vec();
        let (asked, others): (Vec<_>, Vec<_>) = own
            .identity()
            .unique_by(|it| &it.value)
            .cloned()
            .partition(|part| params.to_string().contains(&part.placeholder()));
        let id = own.identity().next_back()?.value.as_str().into();
        // A read that neither asks for a part of the key nor filters by it may find another's object.
        let is_exact = |finder: &Finder| {
            others.iter().all(|part| {
                finder.at().contains(&part.placeholder())
                    || part.source.starts_with("request")
                        && asked.iter().any(|it| !it.source.starts_with("request"))
            })
        };
        for finder in Finder::candidates(&read.params, output, &asked, &others, &id)
            .into_iter()
            .filter(is_exact)
        {
            let Some(before) = picked(&finder, &own.parts, output) else {
                continue;
            };
            let left = replies
                .iter()
                .filter_map(|reply| picked(&finder, &own.parts, reply.output()?))
                .collect_vec();
            let ended = finder
                .narrowed(&before, &left)
                .into_iter()
                .filter(|it| it.at().contains(" != "));
            for finder in [finder.clone()].into_iter().chain(ended) {
                let is_gone = |reply: &Reply| {
                    reply.output().map_or_else(
                        || {
                            reply
                                .error()
                                .is_some_and(|error| error.status < 500 && !is_denied(error))
                        },
                        |it| picked(&finder, &own.parts, it).is_none(),
                    )
                };
                // Whatever is inside another object goes with that too, so only the first reply shows which this is about.
                if is_gone(&at_last)
                    && (at_once.is_some_and(|(_, reply)| is_gone(reply)) || far == Some(0))
                    && picked(&finder, &own.parts, output).is_some()
                {
                    let mut fetch = json!({ "call": read.operation.call(), "params": params, "at": finder.at() });
                    let errors = replies
                        .iter()
                        .filter_map(|reply| reply.error())
                        .collect_vec();
                    if !errors.iter().all(|error| is_not_found(error)) {
                        fetch["missing"] = errors
                            .iter()
                            .map(|error| error.code.as_str())
                            .unique()
                            .collect();
                    }
                    return Some((fetch, own, before));
                }
            }
        }
    }
    None
}

fn picked(finder: &Finder, parts: &[KeyPart], output: &Value) -> Option<Value> {
    let at = parts.iter().fold(finder.at(), |at, part| {
        at.replace(&part.placeholder(), &part.value.replace('\'', "\\'"))
    });
    Some(Query::compile(&at).ok()?.pick(output)).filter(|found| !found.is_null())
}
