//! Sums up a log as the failures of each operation. Every collection here has a limit, so any log fits in memory.
//!
//! A *lifecycle*, or *stage*, is create, update, refresh or destroy. `by_call` has one `Attempts`, called `tried`, for
//! each stage and operation. An attempt's *request* is the id of the engine's RPC to the provider, which all the calls
//! for one resource's change share. A call is *pending* until the log shows its response. A failure is *reported* if
//! the user was shown an error for it.
//!
//! An *unknown* is a note to the user on something that the log does not say. A *vague* note becomes an unknown only if
//! the rest of the log does not answer it.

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
use super::symptoms::Symptoms;
use super::unexplained::Unexplained;
use super::versions::Versions;
use crate::api::{Api, Operation, is_not_found};

pub(super) const MOST_REMEMBERED: usize = 1000;
const MOST_UNKNOWNS: usize = 6;

/// A request for which the log has shown no response yet.
pub(super) struct PendingCall {
    pub key: (Lifecycle, String),
    pub line: usize,
    /// Earlier attempts at the call failed, and the log does not show them.
    pub has_unseen_failures: bool,
    /// The words of the request's values, which are redacted from its error.
    values: Vec<String>,
}

/// A note that is worth giving only if the log shows nothing better.
struct VagueNote {
    line: usize,
    /// The call or the failure that the note is about, if it is about one.
    subject: Option<String>,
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
    pub(super) symptoms: Symptoms,
    /// The line of an error that IAM's lag would explain, where no fault on a call can.
    pub(super) late_iam: Option<usize>,
    /// The vague notes, by their text.
    vague: IndexMap<String, VagueNote>,
    /// Remembers which operation each of the SDK's names stands for.
    operations: IndexMap<(String, String), Option<Operation>>,
    /// The change that each resource type last began. The latest comes last.
    lifecycles: IndexMap<String, Lifecycle>,
    /// The last write that succeeded within each of the engine's requests.
    last_writes: IndexMap<Option<String>, Operation>,
    last_sent: Attempt,
    has_log: bool,
}

impl LogSummary {
    /// Reads a whole log or issue, and collects its calls, failures, versions, symptoms and quoted program.
    pub fn read(input: impl Read, models: &dyn Api) -> io::Result<Self> {
        let mut summary = Self::default();
        let mut versions = Versions::default();
        let mut reader = Reader::default();
        let mut line = 1;
        let note_record = |record: &Record| {
            line = record.line.max(1);
            summary.has_log = summary.has_log || record.is_stamped();
            for event in reader.events(&record.text) {
                summary.note(event, line, models);
            }
        };
        let mut quoted = Quoted::default();
        let mut symptoms = Symptoms::default();
        let note_line = |line: &str, indented: &str| {
            versions.note(line);
            quoted.note(indented);
            if !quoted.is_in_block() {
                symptoms.note(line, lines::is_stamped(line));
            }
        };
        lines::read(input, note_line, note_record)?;
        if let Some(event) = reader.finish() {
            summary.note(event, line, models);
        }
        summary.settle_vague();
        Ok(Self {
            versions,
            quoted,
            symptoms,
            ..summary
        })
    }

    /// Turns the vague notes into unknowns, except those that the rest of the log has made needless.
    ///
    /// A title, or a sentence of a comment, often gives a part of an error that is quoted whole further on.
    fn settle_vague(&mut self) {
        let known_subjects = self.failures_and_failed_calls();
        let knows_nothing_else = known_subjects.is_empty()
            && self.unknowns.is_empty()
            && self.vague.values().all(|note| note.subject.is_none());
        for (what, note) in std::mem::take(&mut self.vague) {
            let is_needed = match &note.subject {
                Some(subject) => !known_subjects.contains(subject),
                None => knows_nothing_else,
            };
            if is_needed {
                self.note_unknown(what, note.line);
            }
        }
    }

    /// Each failure in words and each failed call's name, as the subjects of vague notes have them.
    fn failures_and_failed_calls(&self) -> Vec<String> {
        let mut subjects = Vec::new();
        for tried in self.by_call.values() {
            for (failure, _) in &tried.streaks {
                subjects.push(failure.in_words());
            }
            if tried.has_failed() {
                subjects.push(tried.operation.call());
            }
        }
        subjects
    }

    /// Keeps a note that `settle_vague` later either drops or turns into an unknown.
    fn note_vague(&mut self, what: String, line: usize, subject: Option<String>) {
        if self.vague.len() < MOST_REMEMBERED {
            self.vague
                .entry(what)
                .or_insert(VagueNote { line, subject });
        }
    }

    /// Notes that the log shows a failure but does not say which call had it.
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
            && self.symptoms.found.is_empty()
    }

    /// Whether the report shows an error, of a call or of any other kind.
    pub(super) fn has_errors(&self) -> bool {
        !self.unknowns.is_empty() || self.by_call.values().any(Attempts::has_failed)
    }

    /// Updates the summary with one event of the log.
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
            LogEvent::Interrupted => self.interrupt_pending_writes(),
            LogEvent::Unexplained(Unexplained { what, is_vague }) => {
                if is_vague {
                    self.note_vague(what, line, None);
                } else {
                    self.note_unknown(what, line);
                }
            }
            LogEvent::LateIam => self.late_iam = self.late_iam.or(Some(line)),
        }
    }

    /// Records every write that has no response yet as interrupted, and forgets all pending calls.
    fn interrupt_pending_writes(&mut self) {
        for ((request, _), pending) in std::mem::take(&mut self.pending_calls) {
            if let Some(tried) = self.by_call.get_mut(&pending.key)
                && !tried.operation.is_read()
            {
                tried.record_failure(Failure::Interrupted, &request, pending.line);
            }
        }
    }

    /// Adds a guess to the unknowns, even past `MOST_UNKNOWNS`, so that the draft admits its guesses.
    fn note_guess(&mut self, what: String, line: usize) {
        if self.unknowns.len() < MOST_UNKNOWNS + MOST_REMEMBERED {
            self.unknowns.entry(what).or_insert(line);
        }
    }

    fn note_unknown(&mut self, what: String, line: usize) {
        if self.unknowns.len() < MOST_UNKNOWNS {
            self.unknowns.entry(what).or_insert(line);
        }
    }

    /// The operation for an SDK's service and operation names, cached. `None` if the models lack it.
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

    /// The stage that a resource was in when it made an attempt. Any RPC but an apply counts as a refresh. Otherwise
    /// the stage is the change that the engine last announced for the resource's type, or for any type if that is
    /// unknown. Failing that, it is guessed from the verb of the write, or of the write before a read.
    fn lifecycle(&self, attempt: &Attempt, operation: &Operation) -> Lifecycle {
        if attempt
            .rpc
            .as_ref()
            .is_some_and(|rpc| rpc != "ApplyResourceChange")
        {
            return Lifecycle::Refresh;
        }
        let announced = match &attempt.resource_type {
            Some(name) => self.lifecycles.get(name),
            None => self.lifecycles.last().map(|(_, lifecycle)| lifecycle),
        };
        if let Some(lifecycle) = announced {
            return *lifecycle;
        }
        if !operation.is_read() {
            return lifecycle_of_write(operation);
        }
        // A read belongs to the write that it follows.
        match self.last_writes.get(&attempt.request) {
            Some(write) => lifecycle_of_write(write),
            None => Lifecycle::Refresh,
        }
    }

    /// Returns the entry of `by_call` that an attempt counts towards, and adds the entry if it is new. Returns `None`
    /// if the attempt configures the provider, has no name, has an operation that the models lack, or if the map is
    /// full.
    fn attempts_at(
        &mut self,
        attempt: &Attempt,
        line: usize,
        models: &dyn Api,
    ) -> Option<&mut Attempts> {
        if attempt
            .rpc
            .as_ref()
            .is_some_and(|rpc| rpc.starts_with("Configure"))
        {
            return None;
        }
        let name = attempt.name.as_ref()?;
        let Some(operation) = self.operation(name, models) else {
            self.note_unknown("a call that this release's API models lack".into(), line);
            return None;
        };
        if let Some(twin) = twin_of(&name.0, &operation, models) {
            self.note_unknown(format!("whether its {} is {twin}", operation.call()), line);
        }
        let lifecycle = self.lifecycle(attempt, &operation);
        let key = (lifecycle, operation.call());
        // Make room by forgetting the operations that never failed.
        if self.by_call.len() == MOST_REMEMBERED && !self.by_call.contains_key(&key) {
            self.by_call.retain(|_, tried| tried.has_failed());
        }
        if self.by_call.len() >= MOST_REMEMBERED {
            return None;
        }
        let entry = self.by_call.entry(key);
        Some(entry.or_insert_with(|| Attempts::new(operation, lifecycle)))
    }

    /// Takes in a request. A retry of a call that is still pending shows that the earlier attempt got no response. The
    /// request becomes pending, with `values`, the words of its parameters, for redacting its error. Also notes the
    /// region and how many such calls overlap.
    fn sent(&mut self, mut attempt: Attempt, values: Vec<String>, line: usize, models: &dyn Api) {
        // A record that was cut off before its names is taken to be the same call as the one before it.
        if attempt.name.is_none() && attempt.resource_type == self.last_sent.resource_type {
            attempt.name = self.last_sent.name.clone();
            attempt.number = Some(1);
            attempt.request.get_or_insert_with(|| line.to_string());
        }
        self.last_sent = attempt.clone();
        if let Some(region) = &attempt.region
            && is_region(region)
        {
            self.region = Some(region.clone());
        }
        let Some(tried) = self.attempts_at(&attempt, line, models) else {
            return;
        };
        let call = tried.operation.call();
        let key = (tried.lifecycle, call.clone());
        let has_failed = tried.has_failed();
        self.calls += 1;

        let pending_key = (attempt.request.clone(), call.clone());
        let may_be_retry = attempt.request.is_some() && attempt.number != Some(1);
        let line_of_lost_attempt = match self.pending_calls.get(&pending_key) {
            Some(pending) if may_be_retry => Some(pending.line),
            _ => None,
        };
        let has_unseen_failures =
            attempt.number > Some(1) && line_of_lost_attempt.is_none() && !has_failed;
        if has_unseen_failures {
            let what = format!("how the earlier attempts at {call} failed: it starts with a retry");
            self.note_vague(what, line, Some(call.clone()));
        }
        let pending = PendingCall {
            key: key.clone(),
            line,
            has_unseen_failures,
            values,
        };
        remember(&mut self.pending_calls, pending_key, pending);

        let in_flight = self.count_in_flight(&call);
        if let Some(tried) = self.by_call.get_mut(&key) {
            tried.overlap = tried.overlap.max(in_flight);
            if let Some(line) = line_of_lost_attempt {
                tried.record_failure(Failure::NoResponse, &attempt.request, line);
            }
            if tried.earlier_successes == 0 || !tried.has_failed() {
                tried.resource_type = attempt.resource_type.clone();
            }
        }
        // A different call for the same resource shows that the provider has stopped retrying the one that failed.
        for (other_key, other) in &mut self.by_call {
            if *other_key != key && other.has_failed() && other.request == attempt.request {
                other.has_moved_on = true;
            }
        }
    }

    fn count_in_flight(&self, call: &str) -> usize {
        let keys = self.pending_calls.keys();
        keys.filter(|(_, pending)| pending == call).count()
    }

    /// Takes in the end of an attempt, which succeeded if there is no `failure`. The call stops being pending, and its
    /// success or failure is recorded. A failure of a call with no name only gets a vague note. A read's "not found" is
    /// ignored, unless the object was just created.
    fn ended(
        &mut self,
        attempt: &Attempt,
        failure: Option<Failure>,
        line: usize,
        models: &dyn Api,
    ) {
        if attempt.name.is_none()
            && let Some(failure) = &failure
        {
            self.note_unnamed(failure, line);
            return;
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

        let Some(mut failure) = failure else {
            tried.record_success(&attempt.request);
            if !operation.is_read() {
                remember(&mut self.last_writes, attempt.request.clone(), operation);
            }
            return;
        };
        let after = if operation.is_read() {
            last_write
        } else {
            None
        };
        if let Failure::Refused(error) = &mut failure {
            // Providers often read objects that may not exist. That is a failure only for one that was just created.
            let must_exist = after
                .as_ref()
                .is_some_and(|write| creates_object_of(write, &operation));
            if is_not_found(error) && operation.is_read() && !must_exist {
                return;
            }
            let values = pending.map(|pending| pending.values).unwrap_or_default();
            error.message = redact::message(&error.message, &values);
        }
        if !tried.has_failed() {
            tried.after = after;
            tried.resource_type = attempt.resource_type.clone();
        }
        tried.record_failure(failure, &attempt.request, line);
    }

    /// Takes in an error that the user was shown. If the log has a matching failure, that failure is marked as
    /// reported. Otherwise the error is recorded as a failure of the operation that it names or suggests. An error that
    /// does not say what went wrong, or whose operation cannot be guessed, only gets a vague note.
    fn reported(&mut self, diagnostic: Diagnostic, line: usize, models: &dyn Api) {
        let wording = &diagnostic.wording;
        let named = wording
            .name
            .as_ref()
            .and_then(|name| self.operation(name, models));
        let Some(failure) = &wording.failure else {
            let call = named.map_or("a call".into(), |operation| operation.call());
            let what =
                format!("how {call} failed: the error is cut off, or gives no answer of AWS's");
            self.note_vague(what, line, Some(call));
            return;
        };
        let mut latest_first = self.by_call.values_mut().rev();
        if let Some(tried) =
            latest_first.find(|tried| is_subject_of_error(tried, named.as_ref(), failure))
        {
            tried.was_reported = true;
            if tried.resource_type.is_none() {
                tried.resource_type = diagnostic.resource_type;
            }
            return;
        }

        let is_guessed = named.is_none();
        let Some(operation) = named.or_else(|| self.likeliest_operation(&diagnostic, models))
        else {
            self.note_unnamed(failure, line);
            return;
        };
        let call = operation.call();
        if is_guessed {
            let what =
                format!("that it was {call} which failed: that is a guess from the error's words");
            self.note_guess(what, line);
        }
        if let Some(doubt) = wording.doubt {
            self.note_guess(doubt.into(), line);
        }
        let attempt = Attempt {
            name: Some((operation.service().to_owned(), operation.name().to_owned())),
            resource_type: diagnostic.resource_type.clone(),
            ..Attempt::default()
        };
        if let Some(tried) = self.attempts_at(&attempt, line, models)
            && !tried.has_failed()
        {
            record_reported_failure(tried, failure, &diagnostic, line);
        }
    }

    /// Guesses the operation of an error that names none. The action in "not authorized to perform" is preferred,
    /// unless the error's other words point to another service.
    fn likeliest_operation(
        &mut self,
        diagnostic: &Diagnostic,
        models: &dyn Api,
    ) -> Option<Operation> {
        // `right` is the IAM action that the error says was denied, such as `iam:PassRole`.
        let right = diagnostic.wording.right.as_ref();
        let denied = right.and_then(|right| self.operation(right, models));
        match (denied, guess_from_words(diagnostic, models)) {
            (Some(denied), Some(guess)) if denied.service() != guess.service() => Some(guess),
            (denied, guess) => denied.or(guess),
        }
    }
}

/// The stage of a resource's life that a write most likely belongs to, going by the write's verb.
fn lifecycle_of_write(write: &Operation) -> Lifecycle {
    if write.is_removing() {
        return Lifecycle::Destroy;
    }
    // Most verbs that start with an A, such as Add, Attach and Associate, make a link.
    if write.is_creating() || write.name().starts_with('A') {
        return Lifecycle::Create;
    }
    Lifecycle::Update
}

/// Whether a write creates the kind of object that a read asks for. The read's noun may end in `s` or `es`.
fn creates_object_of(write: &Operation, read: &Operation) -> bool {
    let (_, created) = write.verb_and_noun();
    let (_, wanted) = read.verb_and_noun();
    write.is_creating() && wanted.starts_with(created) && wanted.len() <= created.len() + 2
}

/// Whether an error that the user was shown is about these attempts. `named` is the operation that the error names.
fn is_subject_of_error(tried: &Attempts, named: Option<&Operation>, failure: &Failure) -> bool {
    let may_be_same_call = match named {
        Some(named) => named.call() == tried.operation.call(),
        None => !tried.is_only_reported,
    };
    may_be_same_call && tried.streaks.iter().any(|(own, _)| own.is_like(failure))
}

/// Guesses an operation from an error's phrases, innermost first, or else from its verb and its resource's type.
fn guess_from_words(diagnostic: &Diagnostic, models: &dyn Api) -> Option<Operation> {
    for (verb, words) in diagnostic.phrases.iter().rev() {
        if let Some(operation) = models.guess(verb, words) {
            return Some(operation);
        }
    }
    let (verb, _) = diagnostic.phrases.first()?;
    let resource_type = diagnostic.resource_type.as_ref()?;
    models.guess(verb, resource_type.strip_prefix("aws_")?)
}

/// Gives an operation its first failure, which is known only from an error that the user was shown.
fn record_reported_failure(
    tried: &mut Attempts,
    failure: &Failure,
    diagnostic: &Diagnostic,
    line: usize,
) {
    let count = diagnostic.wording.attempts.unwrap_or(1);
    tried.streaks = vec![(failure.clone(), count)];
    tried.line = line;
    tried.was_reported = true;
    // An `overlap` of 0 means that the log has no request for this operation.
    tried.is_only_reported = tried.overlap == 0;
    tried.earlier_successes = 0;
    if diagnostic.resource_type.is_some() {
        tried.resource_type = diagnostic.resource_type.clone();
    }
    if tried.is_only_reported
        && let Some(lifecycle) = diagnostic.lifecycle
    {
        tried.lifecycle = lifecycle;
    }
}

/// The call of the same name in version 2 of a service, if the log may mean that one.
///
/// The older SDK logs a service by its endpoint, which a second version of its API may share. Returns `None` if the
/// logged name is not an endpoint's, or if there is no such call in a `v2` service.
fn twin_of(logged_service: &str, operation: &Operation, models: &dyn Api) -> Option<String> {
    let is_endpoint = logged_service != operation.service()
        && logged_service.bytes().all(|byte| byte.is_ascii_lowercase());
    if !is_endpoint {
        return None;
    }
    let twin = format!("{}v2:{}", operation.service(), operation.name());
    models.operation(&twin).ok()?;
    Some(twin)
}

/// Inserts the entry as the newest, and drops the oldest if the map is full.
fn remember<K: Hash + Eq, V>(map: &mut IndexMap<K, V>, key: K, value: V) {
    if map.shift_remove(&key).is_none() && map.len() == MOST_REMEMBERED {
        map.shift_remove_index(0);
    }
    map.insert(key, value);
}

/// Whether a text has the form of `us-east-1` or `us-gov-west-1`.
fn is_region(text: &str) -> bool {
    let parts: Vec<_> = text.split('-').collect();
    let [words @ .., number] = &parts[..] else {
        return false;
    };
    (2..4).contains(&words.len())
        && words.iter().all(|word| is_short_lowercase_word(word))
        && number.parse::<u8>().is_ok()
}

fn is_short_lowercase_word(text: &str) -> bool {
    text.len() < 12 && text.bytes().all(|byte| byte.is_ascii_lowercase())
}
