//! Takes the secrets out of a history, once its case has ended and all that will be known of them is known.

use std::collections::HashMap;

use serde_json::Value;

use super::call::{CallRecord, CloudResponse};
use super::case::Reproduction;
use super::censor::Censor;
use super::event::{Event, History};
use super::grade::Flaw;
use super::migrate::classify_stored_text;
use super::observation::{Attributes, Presence};
use super::search::TextKind;
use super::secrets::Secrets;
use super::step::{Expect, Outcome};
use crate::model::ObjectId;
use crate::support::shortened;

const LONGEST_SHOWN: usize = 400;

/// `logs` are what each command printed, with the name of its file.
pub fn scrub(history: &mut History, logs: &mut [(String, String)], secrets: &Secrets) {
    match_expected_errors(history);
    secrets.conclude(history, |history, censor| {
        let Some(censor) = censor else { return };
        let scrubber = Scrubber(censor);
        for known in &mut history.case.known {
            scrubber.suite_line(&mut known.place.text);
        }
        history
            .case
            .about
            .iter_mut()
            .for_each(|about| scrubber.own_words(about));
        if let Some(trial) = &mut history.case.trial {
            for invention in &mut trial.invented {
                scrubber.value(&mut invention.value);
            }
            for reason in &mut trial.usual_flaws {
                scrubber.own_words(reason);
            }
        }
        for entry in &mut history.entries {
            scrubber.event(&mut entry.event);
        }
        for (_, log) in logs {
            *log = censor.log(log);
        }
        // A history must be judged now as it will be when it is loaded again.
        *history = classify_stored_text(std::mem::take(history));
    });
    let Reproduction { program, suite } = &history.case.reproduction;
    if !program
        .iter()
        .chain(suite)
        .all(|source| secrets.may_quote(source))
    {
        history.case.reproduction = Reproduction::default();
    }
    for entry in &mut history.entries {
        shorten(&mut entry.event);
    }
}

/// A pattern may name a part of a value that is about to be masked.
fn match_expected_errors(history: &mut History) {
    let mut patterns = HashMap::new();
    for entry in &mut history.entries {
        match &mut entry.event {
            Event::StepStarted(info) if let Expect::Error(pattern) = &info.expect => {
                drop(patterns.insert(entry.step, pattern.clone()))
            }
            Event::StepEnded(outcome) => {
                outcome.had_expected_error =
                    patterns.get(&entry.step).map(|it| outcome.has_error(it))
            }
            _ => {}
        }
    }
}

/// Values are shortened only after the search, which would not find a secret that had been cut in two.
fn shorten(event: &mut Event) {
    let shorten_all = |values: &mut Attributes| {
        for value in values.values_mut() {
            value.shown = shortened(&value.shown, LONGEST_SHOWN);
        }
    };
    match event {
        Event::StateRead(snapshot) | Event::StateRefreshed(snapshot) => {
            for claim in snapshot
                .entries
                .iter_mut()
                .flat_map(|entry| &mut entry.claims)
            {
                shorten_all(&mut claim.values);
            }
        }
        Event::CloudRead(readings) => {
            for reading in readings {
                if let Presence::Present(values) = &mut reading.presence {
                    shorten_all(values);
                }
            }
        }
        Event::Asserted { message, .. } => *message = shortened(message, 3 * LONGEST_SHOWN),
        _ => {}
    }
}

struct Scrubber<'a>(&'a Censor<'a>);

impl Scrubber<'_> {
    fn text(&self, text: &mut String) {
        *text = self.0.text(text);
    }

    fn value(&self, value: &mut Value) {
        *value = self.0.value(value);
    }

    fn prose(&self, text: &mut String) {
        *text = self.0.prose(text);
    }

    /// A text that the harness put together from names is only searched.
    fn own_words(&self, text: &mut String) {
        *text = self.0.masked(text, TextKind::Prose);
    }

    /// A line of the suite is only searched, since a signature rests on the rest of its text.
    fn suite_line(&self, text: &mut String) {
        *text = self.0.masked(text, TextKind::Value);
    }

    fn object(&self, object: &mut ObjectId) {
        object.key.iter_mut().for_each(|part| self.text(part));
    }

    fn attributes(&self, values: &mut Attributes) {
        for value in values.values_mut() {
            let shown: Value = serde_json::from_str(&value.shown).unwrap_or_default();
            value.shown = self.0.value(&shown).to_string();
        }
    }

    /// A flaw names no value, unless it quotes why the sandbox failed.
    fn flaws(&self, flaws: &mut [Flaw]) {
        for flaw in flaws {
            match flaw.reason.split_once(": ") {
                Some((lead, quoted)) => {
                    flaw.reason = format!(
                        "{}: {}",
                        self.0.masked(lead, TextKind::Prose),
                        self.0.prose(quoted)
                    )
                }
                None => self.own_words(&mut flaw.reason),
            }
        }
    }

    fn call(&self, call: &mut CallRecord) {
        // Only the call to a server, or one that no model names, has a path in its name.
        if call.call.contains('/') {
            self.own_words(&mut call.call);
        }
        self.value(&mut call.params);
        call.told.iter_mut().for_each(|told| self.own_words(told));
        for owner in &mut call.owners {
            self.own_words(owner);
        }
        if let Some(given) = &mut call.given {
            given.code.iter_mut().for_each(|code| self.own_words(code));
            given.body.iter_mut().for_each(|body| self.value(body));
        }
        self.flaws(&mut call.flaws);
        match &mut call.cloud {
            CloudResponse::NotSent => {}
            CloudResponse::Done { answer, .. } => self.value(answer),
            CloudResponse::Refused {
                message: reason, ..
            }
            | CloudResponse::Unsupported { reason }
            | CloudResponse::Forbidden { reason }
            | CloudResponse::Unknown { reason } => self.prose(reason),
        }
    }

    fn outcome(&self, outcome: &mut Outcome) {
        for error in &mut outcome.errors {
            self.prose(&mut error.message);
            error
                .address
                .iter_mut()
                .for_each(|address| self.own_words(address));
        }
        outcome.panic.iter_mut().for_each(|panic| self.prose(panic));
        for text in outcome.command.iter_mut().chain(&mut outcome.state_changes) {
            self.own_words(text);
        }
        // A Pulumi program can put any value into a resource's name.
        for work in &mut outcome.work {
            self.own_words(&mut work.address);
        }
        for refresh in &mut outcome.refreshes {
            self.own_words(&mut refresh.address);
        }
        outcome
            .dead_end
            .iter_mut()
            .for_each(|reason| self.own_words(reason));
        for (mut address, mut urn) in std::mem::take(&mut outcome.urns) {
            self.own_words(&mut address);
            self.own_words(&mut urn);
            outcome.urns.insert(address, urn);
        }
        for change in outcome.plan.iter_mut().flatten() {
            self.own_words(&mut change.address);
            change
                .follows
                .iter_mut()
                .for_each(|address| self.own_words(address));
            for difference in &mut change.differences {
                for key in difference.path.iter_mut().skip(1) {
                    *key = self.0.member_name(key);
                }
                self.value(&mut difference.before);
                self.value(&mut difference.after);
            }
        }
    }

    /// Every event is named, so that a new one cannot be forgotten.
    fn event(&self, event: &mut Event) {
        match event {
            Event::StepStarted(info) => {
                info.expect_place
                    .iter_mut()
                    .for_each(|place| self.suite_line(&mut place.text));
                if let Expect::Error(pattern) = &mut info.expect {
                    self.own_words(pattern);
                }
            }
            Event::CallEnded(call) => self.call(call),
            Event::StepEnded(outcome) => self.outcome(outcome),
            Event::StateRead(snapshot) | Event::StateRefreshed(snapshot) => {
                for pending in snapshot.pending.iter_mut().flatten() {
                    self.own_words(&mut pending.address);
                }
                for entry in &mut snapshot.entries {
                    self.own_words(&mut entry.address);
                    entry.id.iter_mut().for_each(|id| self.text(id));
                    entry
                        .mentions
                        .iter_mut()
                        .for_each(|object| self.object(object));
                    for claim in &mut entry.claims {
                        self.object(&mut claim.object);
                        self.attributes(&mut claim.values);
                    }
                }
            }
            Event::CloudRead(readings) => {
                for reading in readings {
                    self.object(&mut reading.object);
                    self.flaws(&mut reading.flaws);
                    match &mut reading.presence {
                        Presence::Present(values) => self.attributes(values),
                        Presence::Unknown(error) => self.prose(error),
                        Presence::Absent => {}
                    }
                }
            }
            Event::Asserted { message, place, .. } => {
                self.suite_line(&mut place.text);
                self.prose(message);
            }
            Event::Swept { object, error } => {
                self.object(object);
                error.iter_mut().for_each(|error| self.prose(error));
            }
            Event::StateUnreadable { reason, .. } | Event::HarnessFailed { reason } => {
                self.prose(reason)
            }
            Event::HostRefused { host: text }
            | Event::ResourceUnchecked { address: text }
            | Event::Recovered { what: text }
            | Event::Noted { message: text }
            | Event::NotAdmitted { reason: text } => self.own_words(text),
            Event::HoldExpired { .. }
            | Event::FaultChangedNothing { .. }
            | Event::PluginCalled { .. }
            | Event::TimeSkipped { .. }
            | Event::LockLeft
            | Event::LagPassed
            | Event::Skipped { .. }
            | Event::CaseEnded => {}
        }
    }
}
