//! Looks for a read that finds an object before its delete, and not after.
//!
//! `life` is the calls from the object's create up to its delete. `Templates` turns a call's parameters into
//! placeholders, and gathers the *parts* of the object's key. A part is *identifying* if it tells the object from
//! others, *issued* if AWS chose it, and *asked* if the read has it among its parameters. A `Finder` picks the object
//! out of a response, and a *leftover* is what it still picks after the delete. A *probe* is a read that was repeated
//! just after the delete. A *distance* of 0 means that two operations are named for the same kind of object.

use itertools::Itertools;
use serde_json::Value;

use super::kinds::{distance, kind_of};
use super::log::{LoggedCall, latest_reads, share_endpoint};
use super::params::{Templates, is_from_request};
use crate::api::{Call, Reply, is_denied};
use crate::backend::Account;
use crate::learn::entry;
use crate::learn::finder::{Finder, Sighting};
use crate::learn::key::KeyPart;

pub(super) struct LearntRead<'a> {
    /// The entry's `read`.
    pub fetch: Value,
    /// The templates, whose key now has the parts that the read needs too.
    pub templates: Templates<'a>,
    /// What the read found before the delete.
    pub object: Value,
}

/// A read that was made while the object was there, and whose parameters can be worked out from the create.
struct Candidate<'a> {
    call: &'a Call,
    output: &'a Value,
    templates: Templates<'a>,
    params: Value,
    /// How far the kind that the read is named for is from that of the create or the delete.
    distance: Option<usize>,
}

/// Orders candidates by these fields in turn. The lowest is tried first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_of_other_kind: bool,
    is_of_unrelated_kind: bool,
    /// A key that the request alone gives can be looked up before the create.
    issued_parts: usize,
    parts: usize,
    unasked_parts: usize,
    distance: Option<usize>,
}

/// The responses to a candidate once its object was deleted.
struct AfterDelete<'a> {
    /// The response just after the delete, if the read was made then.
    at_once: Option<&'a Reply>,
    /// The response at the end of the case.
    at_last: &'a Reply,
}

/// Finds the likeliest read that shows an object before its delete and not after, or `None` if no read does. `life`
/// holds the calls from the object's create up to its delete. `None` also if a candidate read cannot be sent.
pub(super) async fn find<'a>(
    life: &'a [LoggedCall],
    delete: &LoggedCall,
    templates: &Templates<'a>,
    account: &Account,
) -> Option<LearntRead<'a>> {
    for candidate in candidates(life, delete, templates) {
        let read = candidate.call;
        let name = read.operation.call();
        let at_once = delete
            .probes
            .iter()
            .find(|(probe, _)| probe.operation.call() == name && probe.params == read.params);
        let at_last = account.call(&name, &read.region, &read.params).await.ok()?;
        let after_delete = AfterDelete {
            at_once: at_once.map(|(_, response)| response),
            at_last: &at_last,
        };
        if let Some(learnt) = candidate.confirmed(&after_delete) {
            return Some(learnt);
        }
    }
    None
}

/// The reads that may be about the object, the likeliest first.
fn candidates<'a>(
    life: &'a [LoggedCall],
    delete: &LoggedCall,
    templates: &Templates<'a>,
) -> Vec<Candidate<'a>> {
    let written_kinds = [life[0].kind(), delete.kind()];
    let reads = latest_reads(life)
        .filter(|(read, _)| share_endpoint(read, &delete.call))
        .unique_by(|(read, output)| (read.operation.call(), &read.params, *output));
    let mut candidates = Vec::new();
    for (call, output) in reads {
        let kind = kind_of(&*call.operation);
        if kind.contains("tag") {
            continue;
        }
        let mut templates = templates.clone();
        let Some(params) = templates.of(call) else {
            continue;
        };
        let distances = written_kinds
            .iter()
            .filter_map(|written| distance(written, &kind));
        candidates.push(Candidate {
            call,
            output,
            templates,
            params,
            distance: distances.min(),
        });
    }
    candidates.sort_by_cached_key(Candidate::rank);
    candidates
}

impl<'a> Candidate<'a> {
    fn rank(&self) -> Rank {
        let parts = &self.templates.parts;
        let identifying = self.templates.identifying_parts();
        Rank {
            is_of_other_kind: self.distance != Some(0),
            is_of_unrelated_kind: self.distance.is_none(),
            issued_parts: parts.iter().filter(|part| !is_from_request(part)).count(),
            parts: parts.len(),
            unasked_parts: identifying.filter(|part| !self.asks_for(part)).count(),
            distance: self.distance,
        }
    }

    fn asks_for(&self, part: &KeyPart) -> bool {
        self.params.to_string().contains(&part.placeholder())
    }

    /// Turns the candidate into a learnt read, with the first finder that picks the object before its delete and
    /// nothing afterwards. `None` if no finder does.
    fn confirmed(self, after_delete: &AfterDelete<'_>) -> Option<LearntRead<'a>> {
        for finder in self.exact_finders() {
            let Some(object) = self.object_in(self.output, &finder) else {
                continue;
            };
            let leftovers = after_delete
                .responses()
                .filter_map(|response| self.object_in(response.output()?, &finder))
                .collect_vec();
            let mut variants = finder.narrowed(&object, &leftovers);
            // Only a status that says so is trusted to show that a leftover has ended.
            variants.retain(|narrower| narrower.expression().contains(" != "));
            // Try the finder itself before its narrower forms.
            variants.insert(0, finder);
            for variant in variants {
                if self.shows_delete(&variant, after_delete) {
                    return Some(LearntRead {
                        fetch: self.fetch(&variant, after_delete),
                        templates: self.templates,
                        object,
                    });
                }
            }
        }
        None
    }

    /// The finders that cannot pick another object by mistake. Each identifying part of the key must be in the read's
    /// parameters or in the finder's filter. A part from the create's request is exempt if the read asks for an id that
    /// AWS issued.
    fn exact_finders(&self) -> Vec<Finder> {
        // The last identifying part is taken for the object's own id, since parents tend to come first.
        let Some(id) = self.templates.identifying_parts().next_back() else {
            return Vec::new();
        };
        let identifying = self.templates.identifying_parts();
        let (asked, unasked): (Vec<_>, Vec<_>) = identifying
            .unique_by(|part| &part.value)
            .cloned()
            .partition(|part| self.asks_for(part));
        let sighting = Sighting {
            params: &self.call.params,
            response: self.output,
            asked: &asked,
            unasked: &unasked,
        };
        let asks_for_issued_id = asked.iter().any(|part| !is_from_request(part));
        let mut finders = sighting.finders(&id.value.as_str().into());
        for part in &unasked {
            if !(asks_for_issued_id && is_from_request(part)) {
                finders.retain(|finder| finder.expression().contains(&part.placeholder()));
            }
        }
        finders
    }

    fn object_in(&self, response: &Value, finder: &Finder) -> Option<Value> {
        finder.pick(&self.templates.parts, response)
    }

    /// Whether a finder finds the object before its delete, and not after.
    fn shows_delete(&self, finder: &Finder, after_delete: &AfterDelete<'_>) -> bool {
        // An object also disappears when its parent is deleted. So the read must have missed the object just after this
        // delete, or be named for the same kind of object.
        let went_at_once = after_delete
            .at_once
            .is_some_and(|response| self.is_gone(response, finder));
        self.object_in(self.output, finder).is_some()
            && self.is_gone(after_delete.at_last, finder)
            && (went_at_once || self.distance == Some(0))
    }

    /// Whether a response shows the object as absent: the finder picks nothing, or the read fails with a client error
    /// other than a denial.
    fn is_gone(&self, response: &Reply, finder: &Finder) -> bool {
        match response.output() {
            Some(output) => self.object_in(output, finder).is_none(),
            None => response
                .error()
                .is_some_and(|error| error.status < 500 && !is_denied(error)),
        }
    }

    /// The entry's `read`.
    fn fetch(&self, finder: &Finder, after_delete: &AfterDelete<'_>) -> Value {
        let mut fetch = entry::request(self.call, self.params.clone());
        fetch["at"] = finder.expression().into();
        let errors = after_delete.responses().filter_map(Reply::error);
        entry::add_missing(&mut fetch, &errors.cloned().collect_vec());
        fetch
    }
}

impl AfterDelete<'_> {
    fn responses(&self) -> impl Iterator<Item = &Reply> {
        self.at_once.into_iter().chain([self.at_last])
    }
}
