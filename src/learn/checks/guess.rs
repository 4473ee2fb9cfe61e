//! Guesses which of a run's reads is about a resource's object.
//!
//! A `Life` is one resource with its calls in a fault-free run: `writes` are those of its apply, and `undoing` those of
//! its destroy. A *part* is one value of the object's key, and is *asked* if the read has it among its parameters. A
//! `Sighting` is a read with those parts, and a `Finder` is one way to pick the object out of the read's response. A
//! *retained* object is only reset or left by a destroy.

use itertools::Itertools;
use serde_json::{Value, json};

use super::life::Life;
use crate::learn::finder::{Finder, Sighting};
use crate::learn::trace::TracedCall;

/// One way to read a resource's object.
#[derive(Clone)]
pub(super) struct Guess<'a> {
    pub read: &'a TracedCall,
    pub finder: Finder,
    /// The read is about the object itself, going by its name or by what it lists.
    pub is_about_object: bool,
    /// The destroy only resets the object, or leaves it.
    pub is_retained: bool,
}

impl Guess<'_> {
    /// The object in a response, for the resource that the guess was made from.
    pub fn object_in(&self, response: &Value) -> Option<Value> {
        self.finder.pick(&self.finder.parts, response)
    }

    /// Whether the read and the delete have the same noun. Such a read is trusted even if the object lingers after its
    /// delete.
    pub fn is_named_as_delete(&self, life: &Life<'_>) -> bool {
        life.delete().is_some_and(|delete| {
            delete.seen.call.operation.noun_stem() == self.read.seen.call.operation.noun_stem()
        })
    }
}

/// How closely the noun of a read matches the noun of a resource's first write or of its delete.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Same,
    Overlapping,
    Unrelated,
}

/// The ways to read the resource's object, the likeliest first.
pub(super) fn guesses<'a>(life: &Life<'a>, is_retained: bool) -> Vec<Guess<'a>> {
    let later_params = params_with_rest_of_key(life, is_retained);
    let mut guesses = Vec::new();
    for (likeness, read) in likely_reads(life) {
        let Some(response) = read.seen.output() else {
            continue;
        };
        // Collect the read's own parts first, so that the parts which are added later are the unasked ones.
        let mut parts = Vec::new();
        life.add_parts(&read.seen.call.params_without_token(), &mut parts);
        let asked_count = parts.len();
        life.add_parts(&later_params, &mut parts);
        let (asked, unasked) = parts.split_at(asked_count);
        let sighting = Sighting {
            params: read.params(),
            response,
            asked,
            unasked,
        };
        for finder in sighting.finders(life.id()) {
            guesses.push(Guess {
                read,
                is_about_object: likeness != Likeness::Unrelated || finder.filters,
                finder,
                is_retained,
            });
        }
    }
    guesses
}

/// The parameters that may hold the parts of the key that a read does not ask for: those of the call that undid the
/// object, or else the resource's id.
fn params_with_rest_of_key(life: &Life<'_>, is_retained: bool) -> Value {
    match life.delete().or(life.undoing.last().copied()) {
        Some(undoing) if !is_retained => undoing.seen.call.params_without_token(),
        _ => json!({ "id": life.id() }),
    }
}

/// The distinct reads that may be about the resource's object, the likeliest first.
fn likely_reads<'a>(life: &Life<'a>) -> Vec<(Likeness, &'a TracedCall)> {
    let distinct = life
        .reads()
        .unique_by(|read| (read.name(), read.params().to_string()));
    let mut reads = Vec::new();
    for read in distinct {
        let Some(likeness) = likeness(life, read) else {
            continue;
        };
        // A read with an unrelated noun is kept only if something else ties it to the resource.
        if likeness != Likeness::Unrelated || is_made_by(life, read) || quotes_id(life, read) {
            reads.push((likeness, read));
        }
    }
    reads.sort_by_key(|(likeness, read)| (*likeness, read.seen.id));
    reads
}

/// Compares the noun of a read with those of the resource's first write and its delete. `None` rules the read out: it
/// reads only tags, or it goes to another service and no resource made it.
fn likeness(life: &Life<'_>, read: &TracedCall) -> Option<Likeness> {
    let operation = &read.seen.call.operation;
    let noun = operation.noun_stem();
    let mut written_nouns = Vec::new();
    for write in [life.writes.first().copied(), life.delete()]
        .iter()
        .flatten()
    {
        let write = &write.seen.call.operation;
        if write.service() == operation.service() {
            written_nouns.push(write.noun_stem());
        }
    }

    if written_nouns.contains(&noun) && noun != "tag" {
        return Some(Likeness::Same);
    }
    if operation.name().contains("Tag") && !life.resource.type_name.contains("tag") {
        return None;
    }
    if written_nouns.is_empty() && read.resource.is_none() {
        return None;
    }
    let overlaps = |written: &String| noun.contains(written) || written.ends_with(&noun);
    if written_nouns.iter().any(overlaps) {
        Some(Likeness::Overlapping)
    } else {
        Some(Likeness::Unrelated)
    }
}

/// Whether the resource itself made this read at some time.
fn is_made_by(life: &Life<'_>, read: &TracedCall) -> bool {
    life.reads().any(|other| {
        other.resource.is_some() && other.name() == read.name() && other.params() == read.params()
    })
}

/// Whether the resource's `id` appears anywhere in the read's parameters.
fn quotes_id(life: &Life<'_>, read: &TracedCall) -> bool {
    life.id()
        .as_str()
        .is_some_and(|id| read.params().to_string().contains(id))
}
