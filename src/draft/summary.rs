//! Sums up a log as the failures of each operation. Every collection here has a limit, so any log fits in memory.

use std::hash::Hash;
use std::io::{self, Read};

use indexmap::IndexMap;

use super::attempts::{Attempts, Failure};
use super::diagnostic::Diagnostic;
use super::event::{Attempt, LogEvent, Reader};
use super::lifecycle::Lifecycle;
use super::lines::{self, Record};
use super::quoted::Quoted;
use super::redact;
use super::versions::Versions;
use super::wordings::Wording;
use crate::api::{Api, ApiError, Operation, is_not_found};

pub(super) const MOST_REMEMBERED: usize = 1000;
const MOST_UNKNOWNS: usize = 6;

pub(super) struct PendingCall {
    pub key: (Lifecycle, String),
    pub line: usize,
    /// Earlier attempts at it failed, and the log does not show them.
    pub has_unseen_failures: bool,
    values: Vec<String>,
}

#[derive(Default)]
pub struct LogSummary {
    pub(super) versions: Versions,
    pub(super) region: Option<String>,
    pub(super) calls: u64,
    pub(super) by_call: IndexMap<(Lifecycle, String), Attempts>,
    /// The calls that have no response yet, by the engine's request and the call's name.
    pub(super) pending_calls: IndexMap<(Option<String>, String), PendingCall>,
    /// What the log leaves open, each with the first line that raises it.
    pub(super) unknowns: IndexMap<String, usize>,
    pub(super) quoted: Quoted,
    /// The line of an error that IAM's lag would explain, where no fault on a call can.
    pub(super) late_iam: Option<usize>,
    /// What is worth saying only if the log shows nothing better, with the call or the error code that it is about.
    vague: IndexMap<String, (usize, Option<String>)>,
    operations: IndexMap<(String, String), Option<Operation>>,
    /// The change that each resource type last began. The latest comes last.
    lifecycles: IndexMap<String, Lifecycle>,
    /// The last write that succeeded within each of the engine's requests.
    last_writes: IndexMap<Option<String>, Operation>,
    last_sent: Attempt,
    has_log: bool,
}

impl LogSummary {
    pub fn read(input: impl Read, models: &dyn Api) -> io::Result<Self> {
        let (mut summary, mut versions, mut reader) =
            (Self::default(), Versions::default(), Reader::default());
        let mut line = 1;
        let note_record = |record: &Record| {
            line = record.line.max(1);
            summary.has_log = summary.has_log || record.is_stamped();
            for event in reader.events(&record.text) {
                summary.note(event, line, models);
            }
        };
        let mut quoted = Quoted::default();
        let note_line = |line: &str, whole: &str| {
            versions.note(line);
            quoted.note(whole);
        };
        lines::read(input, note_line, note_record)?;
        reader
            .finish()
            .into_iter()
            .for_each(|event| summary.note(event, line, models));
        summary.settle_vague();
        Ok(Self {
            versions,
            quoted,
            ..summary
        })
    }

    /// A title, or a sentence of a comment, often gives a part of an error that is quoted whole further on.
    fn settle_vague(&mut self) {
        let failed = self
            .by_call
            .values()
            .filter(|tried| !tried.streaks.is_empty());
        let about = |tried: &Attempts| {
            tried
                .streaks
                .iter()
                .map(|(failure, _)| failure.in_words())
                .chain([tried.operation.call()])
                .collect::<Vec<_>>()
        };
        let known: Vec<_> = failed.flat_map(about).collect();
        let is_bare = known.is_empty()
            && self.unknowns.is_empty()
            && self.vague.values().all(|(_, it)| it.is_none());
        for (what, (line, subject)) in std::mem::take(&mut self.vague) {
            if subject.map_or(is_bare, |subject| !known.contains(&subject)) {
                self.note_unknown(what, line);
            }
        }
    }

    fn note_vague(&mut self, what: String, line: usize, subject: Option<String>) {
        if self.vague.len() < MOST_REMEMBERED {
            self.vague.entry(what).or_insert((line, subject));
        }
    }

    fn note_unnamed(&mut self, failure: &Failure, line: usize) {
        let what = format!(
            "which call {}: the error does not name it",
            failure.in_words()
        );
        self.note_vague(what, line, Some(failure.in_words()));
    }

    pub fn is_empty(&self) -> bool {
        !self.has_log
            && self.by_call.is_empty()
            && self.unknowns.is_empty()
            && self.quoted.language().is_none()
    }

    fn note(&mut self, event: LogEvent, line: usize, models: &dyn Api) {
        match event {
            LogEvent::Sent(attempt, values) => self.sent(attempt, values, line, models),
            LogEvent::Responded(attempt, error) => {
                self.ended(&attempt, error.map(Failure::Refused), line, models)
            }
            LogEvent::NoResponse(attempt) => {
                self.ended(&attempt, Some(Failure::NoResponse), line, models)
            }
            LogEvent::Reported(diagnostic) => self.reported(diagnostic, line, models),
            LogEvent::ChangeBegan(resource_type, lifecycle) => {
                remember(&mut self.lifecycles, resource_type, lifecycle)
            }
            LogEvent::Interrupted => {
                for ((request, _), pending) in std::mem::take(&mut self.pending_calls) {
                    if let Some(tried) = self
                        .by_call
                        .get_mut(&pending.key)
                        .filter(|it| !it.operation.is_read())
                    {
                        tried.record_failure(Failure::Interrupted, &request, pending.line);
                    }
                }
            }
            LogEvent::Unexplained(what, false) => self.note_unknown(what, line),
            LogEvent::Unexplained(what, true) => self.note_vague(what, line, None),
            LogEvent::LateIam => self.late_iam = self.late_iam.or(Some(line)),
        }
    }

    fn note_unknown(&mut self, what: String, line: usize) {
        if self.unknowns.len() < MOST_UNKNOWNS {
            self.unknowns.entry(what).or_insert(line);
        }
    }

    fn operation(&mut self, name: &(String, String), models: &dyn Api) -> Option<Operation> {
        if !self.operations.contains_key(name) {
            remember(
                &mut self.operations,
                name.clone(),
                models.by_sdk_name(&name.0, &name.1),
            );
        }
        self.operations[name].clone()
    }

    fn lifecycle(&self, attempt: &Attempt, operation: &Operation) -> Lifecycle {
        let announced = match &attempt.resource_type {
            Some(name) => self.lifecycles.get(name),
            None => self.lifecycles.last().map(|(_, lifecycle)| lifecycle),
        };
        let write = self
            .last_writes
            .get(&attempt.request)
            .filter(|_| operation.is_read())
            .unwrap_or(operation);
        match (attempt.rpc.as_deref(), announced) {
            (Some(rpc), _) if rpc != "ApplyResourceChange" => Lifecycle::Refresh,
            (_, Some(lifecycle)) => *lifecycle,
            _ if write.is_read() => Lifecycle::Refresh,
            _ if write.is_removing() => Lifecycle::Destroy,
            _ if write.is_creating() || write.name().starts_with("A") => Lifecycle::Create,
            _ => Lifecycle::Update,
        }
    }

    fn attempts_at(
        &mut self,
        attempt: &Attempt,
        line: usize,
        models: &dyn Api,
    ) -> Option<&mut Attempts> {
        let is_configuring = attempt
            .rpc
            .as_ref()
            .is_some_and(|rpc| rpc.starts_with("Configure"));
        let name = attempt.name.as_ref().filter(|_| !is_configuring)?;
        let Some(operation) = self.operation(name, models) else {
            self.note_unknown("a call that this release's API models lack".into(), line);
            return None;
        };
        if let Some(twin) = twin_of(&name.0, &operation, models) {
            self.note_unknown(format!("whether its {} is {twin}", operation.call()), line);
        }
        let key = (self.lifecycle(attempt, &operation), operation.call());
        if self.by_call.len() == MOST_REMEMBERED && !self.by_call.contains_key(&key) {
            self.by_call.retain(|_, tried| !tried.streaks.is_empty());
        }
        let (lifecycle, has_room) = (key.0, self.by_call.len() < MOST_REMEMBERED);
        has_room.then(|| {
            self.by_call
                .entry(key)
                .or_insert_with(|| Attempts::new(operation, lifecycle))
        })
    }

    fn sent(&mut self, mut attempt: Attempt, values: Vec<String>, line: usize, models: &dyn Api) {
        // A record that was cut off before its names is taken to be the same call as the one before it.
        if attempt.name.is_none() && attempt.resource_type == self.last_sent.resource_type {
            (attempt.name, attempt.number) = (self.last_sent.name.clone(), Some(1));
            attempt.request.get_or_insert_with(|| line.to_string());
        }
        self.last_sent = attempt.clone();
        self.region = attempt
            .region
            .clone()
            .filter(|region| is_region(region))
            .or(self.region.take());
        let Some(tried) = self.attempts_at(&attempt, line, models) else {
            return;
        };
        let key = (tried.lifecycle, tried.operation.call());
        let has_failed = !tried.streaks.is_empty();
        self.calls += 1;
        let pending = (attempt.request.clone(), key.1.clone());
        let is_retry = attempt.request.is_some() && attempt.number != Some(1);
        let earlier = self
            .pending_calls
            .get(&pending)
            .filter(|_| is_retry)
            .map(|pending| pending.line);
        let has_unseen_failures = attempt.number > Some(1) && earlier.is_none() && !has_failed;
        if has_unseen_failures {
            let what = format!(
                "how the earlier attempts at {} failed: it starts with a retry",
                key.1
            );
            self.note_vague(what, line, Some(key.1.clone()));
        }
        let call = PendingCall {
            key: key.clone(),
            line,
            has_unseen_failures,
            values,
        };
        remember(&mut self.pending_calls, pending, call);
        let overlap = self
            .pending_calls
            .keys()
            .filter(|(_, call)| *call == key.1)
            .count();
        for (own, tried) in self.by_call.iter_mut() {
            if *own == key {
                tried.overlap = tried.overlap.max(overlap);
                if let Some(line) = earlier {
                    tried.record_failure(Failure::NoResponse, &attempt.request, line);
                }
                if tried.earlier_successes == 0 || tried.streaks.is_empty() {
                    tried.resource_type = attempt.resource_type.clone();
                }
            } else if !tried.streaks.is_empty() && tried.request == attempt.request {
                tried.has_moved_on = true;
            }
        }
    }

    fn ended(
        &mut self,
        attempt: &Attempt,
        failure: Option<Failure>,
        line: usize,
        models: &dyn Api,
    ) {
        if let (None, Some(failure)) = (&attempt.name, &failure) {
            return self.note_unnamed(failure, line);
        }
        let last_write = self.last_writes.get(&attempt.request).cloned();
        let Some(tried) = self.attempts_at(attempt, line, models) else {
            return;
        };
        let operation = tried.operation.clone();
        let pending = self
            .pending_calls
            .shift_remove(&(attempt.request.clone(), operation.call()));
        let Some(tried) = self.attempts_at(attempt, line, models) else {
            return;
        };
        let after = last_write.filter(|_| operation.is_read());
        // Providers often read objects that may not exist. That is a failure only for one that was just created.
        let must_exist = |write: &Operation| {
            let (read, created) = (operation.verb_and_noun().1, write.verb_and_noun().1);
            write.is_creating() && read.starts_with(created) && read.len() <= created.len() + 2
        };
        let is_usual = |error: &ApiError| {
            is_not_found(error) && operation.is_read() && !after.as_ref().is_some_and(must_exist)
        };
        match failure {
            Some(Failure::Refused(error)) if is_usual(&error) => {}
            Some(mut failure) => {
                if let Failure::Refused(error) = &mut failure {
                    let values = pending.map(|pending| pending.values).unwrap_or_default();
                    error.message = redact::message(&error.message, &values);
                }
                if tried.streaks.is_empty() {
                    (tried.after, tried.resource_type) = (after, attempt.resource_type.clone());
                }
                tried.record_failure(failure, &attempt.request, line);
            }
            None => {
                tried.earlier_successes += u32::from(tried.streaks.is_empty());
                tried.has_recovered |=
                    !tried.streaks.is_empty() && tried.request == attempt.request;
                if !operation.is_read() {
                    remember(&mut self.last_writes, attempt.request.clone(), operation);
                }
            }
        }
    }

    fn reported(&mut self, diagnostic: Diagnostic, line: usize, models: &dyn Api) {
        let Diagnostic {
            wording:
                Wording {
                    name,
                    right,
                    failure,
                    attempts,
                    doubt,
                    ..
                },
            phrases,
            lifecycle,
            resource_type,
        } = diagnostic;
        let named = name.as_ref().and_then(|name| self.operation(name, models));
        let Some(failure) = failure else {
            let call = named.map_or("a call".into(), |operation| operation.call());
            let what =
                format!("how {call} failed: the error is cut off, or gives no answer of AWS's");
            return self.note_vague(what, line, Some(call));
        };
        let is_match = |tried: &&mut Attempts| {
            named.as_ref().map_or(!tried.is_only_reported, |named| {
                named.call() == tried.operation.call()
            }) && tried.streaks.iter().any(|(own, _)| own.is_like(&failure))
        };
        if let Some(tried) = self.by_call.values_mut().rev().find(is_match) {
            tried.was_reported = true;
            tried.resource_type = tried.resource_type.take().or(resource_type);
            return;
        }
        let guess = || {
            let by_type = || {
                models.guess(
                    &phrases.first()?.0,
                    resource_type.as_ref()?.strip_prefix("aws_")?,
                )
            };
            phrases
                .iter()
                .rev()
                .find_map(|(verb, words)| models.guess(verb, words))
                .or_else(by_type)
        };
        let is_guessed = named.is_none();
        let right = right.and_then(|right| self.operation(&right, models));
        let likeliest = || match (right, guess()) {
            (Some(right), Some(guess)) if right.service() != guess.service() => Some(guess),
            (right, guess) => right.or(guess),
        };
        let Some(operation) = named.or_else(likeliest) else {
            return self.note_unnamed(&failure, line);
        };
        let call = operation.call();
        let name = call
            .split_once(':')
            .map(|(service, name)| (service.to_owned(), name.to_owned()));
        let guessed = is_guessed.then(|| {
            format!("that it was {call} which failed: that is a guess from the error's words")
        });
        // A guess is said however much else is, and there are no more of them than there are calls.
        for what in guessed.into_iter().chain(doubt.map(Into::into)) {
            if self.unknowns.len() < MOST_UNKNOWNS + MOST_REMEMBERED {
                self.unknowns.entry(what).or_insert(line);
            }
        }
        let attempt = Attempt {
            name,
            resource_type: resource_type.clone(),
            ..Attempt::default()
        };
        let Some(tried) = self.attempts_at(&attempt, line, models) else {
            return;
        };
        if tried.streaks.is_empty() {
            (tried.streaks, tried.line) = (vec![(failure, attempts.unwrap_or(1))], line);
            (
                tried.was_reported,
                tried.is_only_reported,
                tried.earlier_successes,
            ) = (true, tried.overlap == 0, 0);
            tried.resource_type = resource_type.or(tried.resource_type.take());
            tried.lifecycle = lifecycle
                .filter(|_| tried.is_only_reported)
                .unwrap_or(tried.lifecycle);
        }
    }
}

/// The older SDK logs a service by its endpoint, which a second version of its API may share.
fn twin_of(logged: &str, operation: &Operation, models: &dyn Api) -> Option<String> {
    let is_endpoint =
        logged != operation.service() && logged.bytes().all(|c| c.is_ascii_lowercase());
    let twin = is_endpoint.then(|| format!("{}v2:{}", operation.service(), operation.name()));
    twin.filter(|twin| models.operation(twin).is_ok())
}

/// Inserts the entry as the newest, and drops the oldest if the map is full.
fn remember<K: Hash + Eq, V>(map: &mut IndexMap<K, V>, key: K, value: V) {
    if map.shift_remove(&key).is_none() && map.len() == MOST_REMEMBERED {
        map.shift_remove_index(0);
    }
    map.insert(key, value);
}

fn is_region(text: &str) -> bool {
    let parts: Vec<_> = text.split('-').collect();
    let is_word =
        |part: &&str| part.len() < 12 && part.bytes().all(|byte| byte.is_ascii_lowercase());
    matches!(&parts[..], [words @ .., number] if (2..4).contains(&words.len()) && words.iter().all(is_word) && number.parse::<u8>().is_ok())
}
