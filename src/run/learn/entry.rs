//! Guesses at a type's entry, and holds each guess to all that the run showed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::key::exchange;
use super::life::Life;
use super::values::{agree, tied};
use crate::api::{Reply, is_not_found};
use crate::backend::Account;
use crate::catalog::infer::{Finder, KeyPart, in_exchange};
use crate::catalog::{self, Catalog, Fetch, ObjectType, Read, keys};
use crate::run::trace::{Trace, TracedCall};
use crate::support::Query;

pub async fn entries(trace: &Trace, catalog: &Catalog, account: &Account) -> Map<String, Value> {
    let unknown = trace
        .resources
        .iter()
        .filter(|it| it.managed && !catalog.covers(&it.type_name));
    let mut learnt = Map::new();
    for type_name in unknown.map(|it| &it.type_name).unique().collect_vec() {
        let mut learner = Learner {
            lives: &Life::all(trace, type_name),
            catalog,
            account,
            last_replies: HashMap::new(),
        };
        let entry = learner
            .entry()
            .await
            .filter(|entry| !trace.is_secret(&entry.to_string()));
        learnt.extend(entry.map(|entry| (type_name.clone(), entry)));
    }
    learnt
}

struct Learner<'a> {
    /// Guesses are made from the first.
    lives: &'a [Life<'a>],
    catalog: &'a Catalog,
    account: &'a Account,
    /// How each read is answered now that all is destroyed, by the id of its call.
    last_replies: HashMap<u64, Reply>,
}

/// One way to read a resource's object.
#[derive(Clone)]
struct Guess<'a> {
    read: &'a TracedCall,
    finder: Finder,
    /// The read is about the object itself, going by its name or by what it lists.
    is_own: bool,
    /// The destroy only resets the object, or leaves it.
    is_retained: bool,
}

impl<'a> Learner<'a> {
    /// An entry by which the object is seen to go is better than one by which only its values are compared.
    async fn entry(&mut self) -> Option<Value> {
        let life = self.lives.first()?;
        let was_made = life
            .writes
            .first()
            .is_some_and(|first| first.seen.call.operation.verb_and_noun().0 == "Create");
        let can_be_setting = life.delete().is_none() || !was_made;
        for is_retained in [false, true].into_iter().filter(|it| {
            if *it {
                can_be_setting
            } else {
                !life.undoing.is_empty()
            }
        }) {
            for guess in guesses(life, is_retained) {
                for guess in self.variants(guess).await {
                    if let Some(entry) = self.fitted(&guess).await {
                        return Some(entry);
                    }
                }
            }
        }
        None
    }

    /// The replies to a read just after the resource's own destroy, if it was made then, and after that of all.
    async fn afterwards(
        &mut self,
        life: &Life<'_>,
        read: &TracedCall,
    ) -> Option<(Option<Reply>, Reply)> {
        if !self.last_replies.contains_key(&read.seen.id) {
            let reply = self
                .account
                .call(&read.name(), &read.seen.call.region, read.params())
                .await
                .ok()?;
            self.last_replies.insert(read.seen.id, reply);
        }
        Some((
            life.probed(read).cloned(),
            self.last_replies.get(&read.seen.id)?.clone(),
        ))
    }

    /// The guess, and then its narrower forms if something was left after a delete.
    async fn variants(&mut self, guess: Guess<'a>) -> Vec<Guess<'a>> {
        let life = &self.lives[0];
        let replies = self
            .afterwards(life, guess.read)
            .await
            .filter(|_| !guess.is_retained && life.delete().is_some());
        let narrowed = || {
            let ((probed, last), before) = (replies?, guess.found(guess.read.seen.output()?)?);
            let left = probed
                .iter()
                .chain([&last])
                .filter_map(|reply| guess.found(reply.output()?))
                .collect_vec();
            (!left.is_empty()).then(|| guess.finder.narrowed(&before, &left))
        };
        let narrowed = narrowed().into_iter().flatten().map(|finder| Guess {
            finder,
            ..guess.clone()
        });
        [guess.clone()].into_iter().chain(narrowed).collect()
    }

    /// The entry for a guess, if it finds each resource's own object while that is there, and not afterwards.
    async fn fitted(&mut self, guess: &Guess<'a>) -> Option<Value> {
        let (lives, parts) = (self.lives, &guess.finder.parts);
        let mut entry = self.written(guess)?;
        let kind = parsed(&entry)?;
        let (Read::Call(fetch), holder) = (&kind.read, kind.holders.values().next()?) else {
            return None;
        };
        let reset = self
            .afterwards(&lives[0], guess.read)
            .await?
            .1
            .output()
            .and_then(|answer| guess.found(answer));
        let mut values = tied(
            &lives[0],
            &guess.found(guess.read.seen.output()?)?,
            reset.as_ref(),
            parts,
        );
        let (mut taken, mut errors) = (HashSet::new(), Vec::new());
        for life in lives {
            let key = keys(&holder.key, &life.resource.attributes)
                .into_iter()
                .exactly_one()
                .ok()?;
            let params = kind.params(&fetch.request, &key);
            let read = life.reads().find(|it| {
                it.name() == fetch.request.call && it.seen.call.params_without_token() == params
            })?;
            let object = pick(fetch, &kind, read.seen.output()?, &key)?;
            values.retain(|name, path| {
                query(path)
                    .is_some_and(|it| agree(&life.resource.attributes[name], &it.pick(&object)))
            });
            let (probed, last) = self.afterwards(life, read).await?;
            // A read that fails in some other way would leave every case inconclusive.
            let mut is_gone = |reply: &Reply| match reply.output() {
                Some(output) => Some(pick(fetch, &kind, output, &key).is_none()),
                None => reply
                    .error()
                    .filter(|error| error.status < 500)
                    .map(|error| errors.push(error.clone()))
                    .map(|()| true),
            };
            let (went_at_once, went) = (
                probed.as_ref().map_or(Some(false), &mut is_gone)?,
                is_gone(&last)?,
            );
            // A part goes with its parent too. So only a reading in between can show that a read is about the part.
            let went_with_delete = went_at_once
                || guess.is_own
                    && life.delete().is_some()
                    && (probed.is_none() || guess.is_whole(life));
            let is_made_so = kind.created.iter().all(|made| {
                life.writes.iter().any(|it| {
                    it.name() == made.call && keys(&made.key, &exchange(it)).contains(&key)
                })
            });
            if !is_made_so {
                entry.as_object_mut()?.shift_remove("created");
            }
            if !(guess.is_retained || went && went_with_delete)
                || !taken.insert((key, read.seen.call.region.clone()))
            {
                return None;
            }
        }
        if !errors.iter().all(is_not_found) {
            entry["read"]["missing"] = errors
                .iter()
                .map(|error| error.code.as_str())
                .unique()
                .collect();
        }
        if !values.is_empty() {
            entry["values"] = values.into();
        }
        Some(entry).filter(|entry| !guess.is_retained || entry.get("values").is_some())
    }

    /// The entry without its `values` and `missing`.
    fn written(&self, guess: &Guess<'a>) -> Option<Value> {
        let (life, parts) = (&self.lives[0], &guess.finder.parts);
        let key = |of: &dyn Fn(&KeyPart) -> Option<String>| {
            parts
                .iter()
                .map(|part| Some((&part.name, of(part)?)))
                .collect::<Option<Value>>()
        };
        let mut entry = json!({});
        let delete = life
            .delete()
            .filter(|_| !guess.is_retained && !parts.is_empty());
        let params = delete.and_then(|delete| life.template(delete, parts));

        let creates = life.writes.iter().filter(|it| {
            it.name() == life.writes[0].name() || it.seen.call.operation.is_creating()
        });
        let mut creates = creates
            .filter(|it| delete.is_some() && !self.is_shared(it) && !it.name().contains("Tag"));
        if let Some((create, key)) =
            creates.find_map(|it| Some((it, key(&|part| in_exchange(&exchange(it), &part.value))?)))
        {
            let identifiers = create.seen.call.operation.identifiers(create.params());
            let mut names = identifiers
                .iter()
                .filter(|(name, _)| name.to_lowercase().ends_with("name"));
            let is_chosen = key
                .as_object()?
                .values()
                .all(|path| path.as_str().is_some_and(|path| path.contains("request.")));
            entry["named"] = (is_chosen
                || names.any(|(_, value)| life.resource.attributes["name"] == *value))
            .into();
            entry["created"] = json!({ "call": create.name(), "key": key });
        }
        entry["read"] = json!({ "at": guess.finder.at(), "call": guess.read.name(), "params": life.template(guess.read, parts)? });
        if let Some((delete, params)) = delete.zip(params) {
            entry["delete"] = json!({ "call": delete.name(), "params": params });
        }
        // An account has one such setting in a region.
        let key = if parts.is_empty() {
            json!({ "of": "'the account'" })
        } else {
            key(&|part| Some(part.source.clone()))?
        };
        let holder = if guess.is_retained {
            json!({ "key": key, "retained": true })
        } else {
            json!({ "key": key })
        };
        entry["resources"] = json!({ &life.resource.type_name: holder });
        Some(entry)
    }

    /// Where other types make the same call, its objects are not all this type's.
    fn is_shared(&self, create: &TracedCall) -> bool {
        let Life {
            trace, resource, ..
        } = self.lives[0];
        let mut same = trace
            .calls
            .iter()
            .filter(|call| call.name() == create.name());
        self.catalog.is_created_by(&create.name())
            || same.any(|call| {
                call.resource.as_ref().and_then(|it| trace.type_of(it)) != Some(&resource.type_name)
            })
    }
}

impl Guess<'_> {
    /// The object in an answer, for the resource that the guess was made from.
    fn found(&self, answer: &Value) -> Option<Value> {
        let at = self.finder.parts.iter().fold(self.finder.at(), |at, part| {
            at.replace(&part.placeholder(), &part.value.replace('\'', "\\'"))
        });
        Some(query(&at.into())?.pick(answer)).filter(|found| !found.is_null())
    }

    /// Whether the read and the delete are named for one thing, which may then take its time to go.
    fn is_whole(&self, life: &Life<'_>) -> bool {
        life.delete().is_some_and(|delete| {
            delete.seen.call.operation.noun_stem() == self.read.seen.call.operation.noun_stem()
        })
    }
}

/// The ways to read the resource's object, the likeliest first.
fn guesses<'a>(life: &Life<'a>, is_retained: bool) -> Vec<Guess<'a>> {
    let operations = life
        .writes
        .first()
        .copied()
        .into_iter()
        .chain(life.delete())
        .map(|call| &call.seen.call.operation)
        .collect_vec();
    // Lower is closer, and `None` is another service's read or one of tags alone.
    let distance = |read: &TracedCall| {
        let (operation, is_own) = (&read.seen.call.operation, read.resource.is_some());
        let noun = operation.noun_stem();
        let nouns = operations
            .iter()
            .filter(|it| it.service() == operation.service())
            .map(|it| it.noun_stem())
            .collect_vec();
        match () {
            () if nouns.contains(&noun) && noun != "tag" => Some(0),
            () if operation.name().contains("Tag") && !life.resource.type_name.contains("tag")
                || nouns.is_empty() && !is_own =>
            {
                None
            }
            () if nouns
                .iter()
                .any(|own| noun.contains(own) || own.ends_with(&noun)) =>
            {
                Some(1)
            }
            () => Some(2),
        }
    };
    let is_own = |read: &&TracedCall| {
        life.reads().any(|it| {
            it.resource.is_some() && it.name() == read.name() && it.params() == read.params()
        })
    };
    let names_it = |read: &&TracedCall| {
        life.id()
            .as_str()
            .is_some_and(|id| read.params().to_string().contains(id))
    };
    let reads = life
        .reads()
        .unique_by(|it| (it.name(), it.params().to_string()));
    let reads = reads.filter_map(|read| {
        Some((
            distance(read).filter(|far| *far < 2 || is_own(&read) || names_it(&read))?,
            read,
        ))
    });
    let mut all = Vec::new();
    for (far, read) in reads.sorted_by_key(|(far, read)| (*far, read.seen.id)) {
        let mut parts = Vec::new();
        life.add_parts(&read.seen.call.params_without_token(), &mut parts);
        let asked = parts.len();
        let undoing = life
            .delete()
            .or(life.undoing.last().copied())
            .filter(|_| !is_retained);
        life.add_parts(
            &undoing.map_or_else(
                || json!({ "id": life.id() }),
                |it| it.seen.call.params_without_token(),
            ),
            &mut parts,
        );
        let finders = read.seen.output().map(|answer| {
            Finder::candidates(
                read.params(),
                answer,
                &parts[..asked],
                &parts[asked..],
                life.id(),
            )
        });
        all.extend(finders.into_iter().flatten().map(|finder| Guess {
            read,
            is_own: far < 2 || finder.filters,
            finder,
            is_retained,
        }));
    }
    all
}

fn parsed(entry: &Value) -> Option<Arc<ObjectType>> {
    let mut catalog = Catalog::default();
    catalog::restore(&mut catalog, "guess", entry).ok()?;
    catalog.get("guess").cloned()
}

fn pick(fetch: &Fetch, kind: &ObjectType, answer: &Value, key: &[String]) -> Option<Value> {
    Some(fetch.pick(answer, &kind.parts, key)).filter(|found| !found.is_null())
}

fn query(text: &Value) -> Option<Query> {
    Query::compile(text.as_str()?).ok()
}
