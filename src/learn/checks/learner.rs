//! Tests each guess at a type's entry against all that the run showed, and keeps the first guess that fits.
//!
//! A `Life` is one resource with its calls in the run: `writes` are those of its apply, and `undoing` those of its
//! destroy. A `Guess` is a read that may find the resource's object, with a *finder* that picks the object from the
//! response. A *draft* is the untested entry for a guess. A *probe* is a read that was repeated just after the
//! resource's own destroy. A *retained* object is only reset or left by a destroy. A *tie* links an argument in state
//! to the member of a response that it follows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::draft::draft;
use super::guess::{Guess, guesses};
use super::life::Life;
use super::tied_reads::tied_reads;
use crate::api::{ApiError, Reply};
use crate::backend::Account;
use crate::catalog::{self, Catalog, Fetch, ObjectType, Read, Ties, keys};
use crate::learn::entry::add_missing;
use crate::learn::trace::{Trace, TracedCall};

/// Learns catalog entries from a fault-free run, by resource type, for the types that the catalog lacks. `account` is
/// the run's account after its destroy. An entry that would hold a secret is dropped.
pub async fn entries(trace: &Trace, catalog: &Catalog, account: &Account) -> Map<String, Value> {
    let unknown_types = trace
        .resources
        .iter()
        .filter(|resource| resource.managed && !catalog.covers(&resource.type_name))
        .map(|resource| &resource.type_name);
    let mut learnt = Map::new();
    for type_name in unknown_types.unique().collect_vec() {
        let mut learner = Learner {
            lives: &Life::all(trace, type_name),
            catalog,
            account,
            final_responses: HashMap::new(),
        };
        if let Some(entry) = learner.entry().await
            && !trace.is_secret(&entry.to_string())
        {
            learnt.insert(type_name.clone(), entry);
        }
    }
    learnt
}

/// The ties of each type that the run experimented on, and whose objects the checks can read by `catalog` or by the
/// run's own learnt entries. A read that would hold a secret is dropped.
pub fn ties(trace: &Trace, catalog: &Catalog) -> Ties {
    let mut ties = Ties::new();
    let experiments = trace.experiments.iter();
    for type_name in experiments.map(|experiment| &experiment.type_name).unique() {
        let is_its_own = |entry: &&Arc<ObjectType>| {
            entry
                .holders
                .get(type_name)
                .is_some_and(|holder| holder.owns)
        };
        let known = catalog.types().find(is_its_own).cloned();
        let Some(entry) = known.or_else(|| parsed(trace.learned.get(type_name)?)) else {
            continue;
        };
        let mut reads = tied_reads(&Life::all(trace, type_name), Some(&entry));
        reads.retain(|read| !trace.is_secret(&json!(read).to_string()));
        ties.insert(type_name.clone(), reads);
    }
    ties
}

/// Learns the entry for one resource type.
struct Learner<'a> {
    /// The resources of the type. Guesses are made from the first.
    lives: &'a [Life<'a>],
    catalog: &'a Catalog,
    account: &'a Account,
    /// The response to each read now that all is destroyed, by the id of its call.
    final_responses: HashMap<u64, Reply>,
}

/// How a drafted entry would read the object of one resource.
struct Reading<'a> {
    object_type: &'a ObjectType,
    fetch: &'a Fetch,
    key: Vec<String>,
}

/// When a read stopped finding an object.
struct Disappearance {
    /// Whether it was gone just after the resource's own destroy. This is `None` if the read was not made then.
    at_once: Option<bool>,
    /// Whether it was gone once all was destroyed.
    in_the_end: bool,
    /// The errors by which the read said that it was gone.
    errors: Vec<ApiError>,
}

impl<'a> Learner<'a> {
    /// Learns the type's entry, or returns `None` if no guess fits. It first tries guesses by which the object is seen
    /// to be deleted. Then it treats the object as retained, so that only its values can be compared.
    async fn entry(&mut self) -> Option<Value> {
        let life = self.lives.first()?;
        // The second argument of `guesses` says whether the object is taken to be retained.
        if !life.undoing.is_empty()
            && let Some(entry) = self.first_that_fits(guesses(life, false)).await
        {
            return Some(entry);
        }
        let was_created = life
            .writes
            .first()
            .is_some_and(|first| first.seen.call.operation.verb_and_noun().0 == "Create");
        if was_created && life.delete().is_some() {
            // An object that is created and deleted cannot be a setting that the destroy leaves.
            return None;
        }
        self.first_that_fits(guesses(life, true)).await
    }

    /// The entry for the first guess that fits every resource of the type. Each guess is followed by its narrower
    /// forms.
    async fn first_that_fits(&mut self, guesses: Vec<Guess<'a>>) -> Option<Value> {
        for guess in guesses {
            let narrower = self.narrower_guesses(&guess).await.unwrap_or_default();
            for variant in [guess].into_iter().chain(narrower) {
                if let Some(entry) = self.fitted(&variant).await {
                    return Some(entry);
                }
            }
        }
        None
    }

    /// The response to a read now that all is destroyed. Each read is sent only once.
    async fn final_response(&mut self, read: &TracedCall) -> Option<Reply> {
        if let Some(response) = self.final_responses.get(&read.seen.id) {
            return Some(response.clone());
        }
        let name = read.name();
        let region = &read.seen.call.region;
        let response = self.account.call(&name, region, read.params()).await.ok()?;
        self.final_responses.insert(read.seen.id, response.clone());
        Some(response)
    }

    /// Variants of a guess that ignore what its read still finds after the delete, such as an object with the status
    /// `deleted`. `None` if the read finds nothing then, or if the object is not deleted.
    async fn narrower_guesses(&mut self, guess: &Guess<'a>) -> Option<Vec<Guess<'a>>> {
        let life = &self.lives[0];
        let final_response = self.final_response(guess.read).await?;
        if guess.is_retained || life.delete().is_none() {
            return None;
        }
        let before = guess.object_in(guess.read.seen.output()?)?;
        let responses = life.probed(guess.read).into_iter().chain([&final_response]);
        let leftovers = responses
            .filter_map(|response| guess.object_in(response.output()?))
            .collect_vec();
        if leftovers.is_empty() {
            return None;
        }
        let mut narrower = Vec::new();
        for finder in guess.finder.narrowed(&before, &leftovers) {
            narrower.push(Guess {
                finder,
                ..guess.clone()
            });
        }
        Some(narrower)
    }

    /// The entry for a guess, if the guess finds a different object for each resource. Each object must also be gone
    /// after its delete, unless it is retained. `None` also if the draft is invalid, the run lacks the entry's read for
    /// some resource, a read fails unexpectedly, or a retained object has no value to compare.
    async fn fitted(&mut self, guess: &Guess<'a>) -> Option<Value> {
        let mut entry = draft(guess, &self.lives[0], self.catalog)?;
        let object_type = parsed(&entry)?;
        let mut objects_seen = HashSet::new();
        let mut errors = Vec::new();
        for life in self.lives {
            let reading = Reading::of(&object_type, life)?;
            let read = reading.call_in(life)?;
            reading.object_in(read.seen.output()?)?;

            let final_response = self.final_response(read).await?;
            let disappearance = reading.disappearance(life.probed(read), &final_response)?;
            if !guess.is_retained && !disappearance.is_due_to_delete(guess, life) {
                return None;
            }
            errors.extend(disappearance.errors);
            // The entry can still read the object, but cannot say which call creates it.
            if !reading.is_created_as_drafted(life) {
                entry.as_object_mut()?.shift_remove("created");
            }
            let is_own_object = objects_seen.insert((reading.key, read.seen.call.region.clone()));
            if !is_own_object {
                return None;
            }
        }
        add_missing(&mut entry["read"], &errors);
        if guess.is_retained && tied_reads(self.lives, Some(&object_type)).is_empty() {
            // A retained object can be checked only by its values.
            return None;
        }
        Some(entry)
    }
}

impl<'a> Reading<'a> {
    /// How the entry would read this resource's object. `None` unless the resource's state gives exactly one key.
    fn of(object_type: &'a ObjectType, life: &Life<'_>) -> Option<Self> {
        let Read::Call(fetch) = &object_type.read else {
            return None;
        };
        // A draft has one holder, which is the resource type that is being learnt.
        let holder = object_type.holders.values().next()?;
        let keys = keys(&holder.key, &life.resource.attributes);
        Some(Self {
            object_type,
            fetch,
            key: keys.into_iter().exactly_one().ok()?,
        })
    }

    /// The latest call of the run that is the very read which the entry would make.
    fn call_in<'l>(&self, life: &Life<'l>) -> Option<&'l TracedCall> {
        let request = &self.fetch.request;
        let params = self.object_type.params(request, &self.key);
        life.reads().find(|read| {
            read.name() == request.call && read.seen.call.params_without_token() == params
        })
    }

    fn object_in(&self, response: &Value) -> Option<Value> {
        let parts = &self.object_type.parts;
        let object = self.fetch.pick(response, parts, &self.key);
        if object.is_null() { None } else { Some(object) }
    }

    /// Whether the object was gone in `probed`, the response just after the resource's destroy, and in `last`, the
    /// response after the whole destroy. `None` if either read failed for another reason.
    fn disappearance(&self, probed: Option<&Reply>, last: &Reply) -> Option<Disappearance> {
        let mut errors = Vec::new();
        let at_once = match probed {
            Some(response) => Some(self.is_gone(response, &mut errors)?),
            None => None,
        };
        let in_the_end = self.is_gone(last, &mut errors)?;
        Some(Disappearance {
            at_once,
            in_the_end,
            errors,
        })
    }

    /// Whether a response says that the object is gone. An error that says so is added to `errors`. Returns `None` for
    /// a read that fails in some other way, since that would leave every case inconclusive.
    fn is_gone(&self, response: &Reply, errors: &mut Vec<ApiError>) -> Option<bool> {
        if let Some(output) = response.output() {
            return Some(self.object_in(output).is_none());
        }
        let error = response.error().filter(|error| error.status < 500)?;
        errors.push(error.clone());
        Some(true)
    }

    /// Whether the resource made the entry's `created` call, and that call gives this key.
    fn is_created_as_drafted(&self, life: &Life<'_>) -> bool {
        self.object_type.created.iter().all(|creation| {
            life.writes.iter().any(|write| {
                write.name() == creation.call
                    && keys(&creation.key, &write.exchange()).contains(&self.key)
            })
        })
    }
}

impl Disappearance {
    /// Whether the resource's own destroy took the object away. Deleting a parent also removes its parts, so only a
    /// read between the two deletes proves that. Without such proof, the read's name has to show it.
    fn is_due_to_delete(&self, guess: &Guess<'_>, life: &Life<'_>) -> bool {
        if !self.in_the_end {
            return false;
        }
        // `at_once` says whether the probe found the object gone, and is `None` if there was no probe.
        match self.at_once {
            Some(true) => true,
            Some(false) => guess.is_about_object && guess.is_named_as_delete(life),
            None => guess.is_about_object && life.delete().is_some(),
        }
    }
}

/// Parses a drafted entry as the catalog would. `None` if the entry is invalid.
fn parsed(entry: &Value) -> Option<Arc<ObjectType>> {
    let mut catalog = Catalog::default();
    catalog::restore(&mut catalog, "guess", entry).ok()?;
    catalog.get("guess").cloned()
}
