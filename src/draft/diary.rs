//! What a log comes to: for each operation, the trouble that it met. Every collection here has a limit.

use std::hash::Hash;
use std::io::{self, Read};

use indexmap::IndexMap;

use super::complaint::Complaint;
use super::lines::{self, Record};
use super::redact;
use super::sign::{Attempt, Lifecycle, Reader, Sign};
use super::story::{Story, Trouble};
use super::versions::Versions;
use crate::api::aws::{Models, Operation};
use crate::api::{ApiError, is_not_found};
use crate::backend::{is_creating, is_removing};

pub(super) const MOST_REMEMBERED: usize = 1000;
const MOST_DOUBTS: usize = 6;
const WHY_PANIC: &str = "what made the provider panic: if it was an odd answer, `do: edit` can give that";
const WHY_GONE: &str = "how an object came to be gone before a refresh: delete it with a `cloud` step";

pub(super) struct Flight {
    pub story: (Lifecycle, String),
    pub line: usize,
    values: Vec<String>,
}

#[derive(Default)]
pub struct Diary {
    pub(super) versions: Versions,
    pub(super) region: Option<String>,
    pub(super) calls: u64,
    pub(super) stories: IndexMap<(Lifecycle, String), Story>,
    /// By request and call.
    pub(super) flights: IndexMap<(Option<String>, String), Flight>,
    /// What could not be made use of, each with its first line.
    pub(super) doubts: IndexMap<String, usize>,
    operations: IndexMap<(String, String), Option<Operation>>,
    /// By resource type, the latest last.
    lifecycles: IndexMap<String, Lifecycle>,
    /// By request.
    last_writes: IndexMap<Option<String>, Operation>,
    last_sent: Attempt,
}

impl Diary {
    pub fn read(input: impl Read, models: &Models) -> io::Result<Self> {
        let (mut diary, mut versions, mut reader) = (Self::default(), Versions::default(), Reader::default());
        let note_record = |record: &Record| {
            for sign in reader.signs(&record.text) {
                diary.note(sign, record.line.max(1), models);
            }
        };
        lines::read(input, |line| versions.note(line), note_record)?;
        Ok(Self { versions, ..diary })
    }

    pub fn is_empty(&self) -> bool {
        self.stories.is_empty() && self.doubts.is_empty()
    }

    fn note(&mut self, sign: Sign, line: usize, models: &Models) {
        match sign {
            Sign::Sent(attempt, values) => self.sent(attempt, values, line, models),
            Sign::Answered(attempt, error) => self.ended(&attempt, error.map(Trouble::Refused), line, models),
            Sign::Unanswered(attempt) => self.ended(&attempt, Some(Trouble::Unanswered), line, models),
            Sign::Complained(complaint) => self.complained(complaint, line, models),
            Sign::Began(resource_type, lifecycle) => remember(&mut self.lifecycles, resource_type, lifecycle),
            Sign::Interrupted => {
                for ((request, _), flight) in std::mem::take(&mut self.flights) {
                    if let Some(story) =
                        self.stories.get_mut(&flight.story).filter(|it| !it.operation.is_read())
                    {
                        story.meet(Trouble::Interrupted, &request, flight.line);
                    }
                }
            }
            Sign::Panicked => self.doubt(WHY_PANIC.into(), line),
            Sign::Drifted => self.doubt(WHY_GONE.into(), line),
        }
    }

    fn doubt(&mut self, what: String, line: usize) {
        if self.doubts.len() < MOST_DOUBTS {
            self.doubts.entry(what).or_insert(line);
        }
    }

    fn operation(&mut self, name: &(String, String), models: &Models) -> Option<Operation> {
        if !self.operations.contains_key(name) {
            remember(&mut self.operations, name.clone(), models.by_sdk_name(&name.0, &name.1));
        }
        self.operations[name].clone()
    }

    fn lifecycle(&self, attempt: &Attempt, operation: &Operation) -> Lifecycle {
        let announced = match &attempt.resource_type {
            Some(name) => self.lifecycles.get(name),
            None => self.lifecycles.last().map(|(_, lifecycle)| lifecycle),
        };
        let write =
            self.last_writes.get(&attempt.request).filter(|_| operation.is_read()).unwrap_or(operation);
        match (attempt.rpc.as_deref(), announced) {
            (Some(rpc), _) if rpc != "ApplyResourceChange" => Lifecycle::Refresh,
            (_, Some(lifecycle)) => *lifecycle,
            _ if write.is_read() => Lifecycle::Refresh,
            _ if is_removing(write) => Lifecycle::Destroy,
            _ if is_creating(write) || write.name().starts_with("A") => Lifecycle::Create,
            _ => Lifecycle::Update,
        }
    }

    fn story(&mut self, attempt: &Attempt, line: usize, models: &Models) -> Option<&mut Story> {
        let is_configuring = attempt.rpc.as_ref().is_some_and(|rpc| rpc.starts_with("Configure"));
        let name = attempt.name.as_ref().filter(|_| !is_configuring)?;
        let Some(operation) = self.operation(name, models) else {
            self.doubt("a call that this release's API models lack".into(), line);
            return None;
        };
        let key = (self.lifecycle(attempt, &operation), operation.call());
        if self.stories.len() == MOST_REMEMBERED && !self.stories.contains_key(&key) {
            self.stories.retain(|_, story| !story.spells.is_empty());
        }
        let (lifecycle, has_room) = (key.0, self.stories.len() < MOST_REMEMBERED);
        has_room.then(|| self.stories.entry(key).or_insert_with(|| Story::new(operation, lifecycle)))
    }

    fn sent(&mut self, mut attempt: Attempt, values: Vec<String>, line: usize, models: &Models) {
        // A record that was cut off before its names is taken for a twin of the one before it.
        if attempt.name.is_none() && attempt.resource_type == self.last_sent.resource_type {
            (attempt.name, attempt.is_first) = (self.last_sent.name.clone(), true);
            attempt.request.get_or_insert_with(|| line.to_string());
        }
        self.last_sent = attempt.clone();
        self.region = attempt.region.clone().filter(|region| is_region(region)).or(self.region.take());
        let Some(story) = self.story(&attempt, line, models) else { return };
        let key = (story.lifecycle, story.operation.call());
        self.calls += 1;
        let flight = (attempt.request.clone(), key.1.clone());
        let is_retry = attempt.request.is_some() && !attempt.is_first;
        let earlier = self.flights.get(&flight).filter(|_| is_retry).map(|flight| flight.line);
        remember(&mut self.flights, flight, Flight { story: key.clone(), line, values });
        let overlap = self.flights.keys().filter(|(_, call)| *call == key.1).count();
        for (own, story) in self.stories.iter_mut() {
            if *own == key {
                story.overlap = story.overlap.max(overlap);
                earlier.into_iter().for_each(|line| story.meet(Trouble::Unanswered, &attempt.request, line));
                if story.before == 0 || story.spells.is_empty() {
                    story.resource_type = attempt.resource_type.clone();
                }
            } else if !story.spells.is_empty() && story.request == attempt.request {
                story.has_moved_on = true;
            }
        }
    }

    fn ended(&mut self, attempt: &Attempt, trouble: Option<Trouble>, line: usize, models: &Models) {
        let last_write = self.last_writes.get(&attempt.request).cloned();
        let Some(story) = self.story(attempt, line, models) else { return };
        let operation = story.operation.clone();
        let flight = self.flights.shift_remove(&(attempt.request.clone(), operation.call()));
        let Some(story) = self.story(attempt, line, models) else { return };
        let after = last_write.filter(|_| operation.is_read());
        // Providers ask for what may not be there all the time. Only what was just made must be.
        let is_due = |write: &Operation| {
            let (read, created) = (operation.verb_and_noun().1, write.verb_and_noun().1);
            is_creating(write) && read.starts_with(created) && read.len() <= created.len() + 2
        };
        let is_usual = |error: &ApiError| {
            is_not_found(error) && operation.is_read() && !after.as_ref().is_some_and(is_due)
        };
        match trouble {
            Some(Trouble::Refused(error)) if is_usual(&error) => {}
            Some(mut trouble) => {
                if let Trouble::Refused(error) = &mut trouble {
                    let values = flight.map(|flight| flight.values).unwrap_or_default();
                    error.message = redact::message(&error.message, &values);
                }
                if story.spells.is_empty() {
                    (story.after, story.resource_type) = (after, attempt.resource_type.clone());
                }
                story.meet(trouble, &attempt.request, line);
            }
            None => {
                story.before += u32::from(story.spells.is_empty());
                story.has_healed |= !story.spells.is_empty() && story.request == attempt.request;
                if !operation.is_read() {
                    remember(&mut self.last_writes, attempt.request.clone(), operation);
                }
            }
        }
    }

    fn complained(&mut self, complaint: Complaint, line: usize, models: &Models) {
        let Complaint { name, phrase, lifecycle, resource_type, error, attempts } = complaint;
        let named = name.as_ref().and_then(|name| self.operation(name, models));
        let is_it = |story: &&mut Story| {
            let has_met = |(trouble, _): &(Trouble, u32)| match (trouble, &error) {
                (Trouble::Refused(own), Some(error)) => {
                    own.code == error.code || is_not_found(own) && is_not_found(error)
                }
                (own, error) => !matches!(own, Trouble::Refused(_)) && error.is_none(),
            };
            named.as_ref().map_or(!story.is_hearsay, |named| named.call() == story.operation.call())
                && story.spells.iter().any(has_met)
        };
        if let Some(story) = self.stories.values_mut().rev().find(is_it) {
            story.was_reported = true;
            story.resource_type = story.resource_type.take().or(resource_type);
            return;
        }
        let guess = || {
            let (verb, words) = phrase.as_ref()?;
            let by_type = || models.guess(verb, resource_type.as_ref()?.strip_prefix("aws_")?);
            models.guess(verb, words).or_else(by_type)
        };
        let is_guessed = named.is_none();
        let Some(operation) = named.or_else(guess) else {
            let code = error.map_or("no answer".into(), |error| error.code);
            return self.doubt(format!("which call got {code}: the error does not name it"), line);
        };
        let call = operation.call();
        let name = call.split_once(':').map(|(service, name)| (service.to_owned(), name.to_owned()));
        if is_guessed {
            let what = format!("that it was {call} which failed: that is a guess from the error's words");
            self.doubt(what, line);
        }
        let attempt = Attempt { name, resource_type: resource_type.clone(), ..Attempt::default() };
        let Some(story) = self.story(&attempt, line, models) else { return };
        if story.spells.is_empty() {
            (story.spells, story.line) =
                (vec![(error.map_or(Trouble::Unanswered, Trouble::Refused), attempts.unwrap_or(1))], line);
            (story.was_reported, story.is_hearsay, story.before) = (true, story.overlap == 0, 0);
            story.resource_type = resource_type.or(story.resource_type.take());
            story.lifecycle = lifecycle.filter(|_| story.is_hearsay).unwrap_or(story.lifecycle);
        }
    }
}

/// The oldest makes room.
fn remember<K: Hash + Eq, V>(map: &mut IndexMap<K, V>, key: K, value: V) {
    if map.shift_remove(&key).is_none() && map.len() == MOST_REMEMBERED {
        map.shift_remove_index(0);
    }
    map.insert(key, value);
}

fn is_region(text: &str) -> bool {
    let parts: Vec<_> = text.split('-').collect();
    let is_word = |part: &&str| part.len() < 12 && part.bytes().all(|byte| byte.is_ascii_lowercase());
    matches!(&parts[..], [words @ .., number] if (2..4).contains(&words.len()) && words.iter().all(is_word) && number.parse::<u8>().is_ok())
}
