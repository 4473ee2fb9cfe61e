//! Takes the secrets out of a history. This is done once the case has ended, since a late step may reveal a secret.
//!
//! A `Censor` rewrites one text or value. It *masks* each known secret with a digest. If the case may have a real
//! secret, it also *hides* each word that is not known to be public.

use std::collections::HashMap;

use serde_json::Value;

use super::call::{CallRecord, CloudResponse};
use super::case::CaseInfo;
use super::censor::Censor;
use super::change::Change;
use super::event::{Event, History};
use super::grade::Flaw;
use super::migrate::classify_stored_text;
use super::observation::{Attributes, Presence, Snapshot};
use super::reproduction::Reproduction;
use super::search::TextKind;
use super::secrets::Secrets;
use super::step::{Expect, Outcome};
use crate::model::ObjectId;
use crate::support::shortened;

/// A history shows at most this many bytes of an attribute's value.
const LONGEST_SHOWN: usize = 400;

/// Masks the secrets in a history and in its logs, and shortens long values.
///
/// `logs` are what each command printed, with the name of its file.
pub fn scrub(history: &mut History, logs: &mut [(String, String)], secrets: &Secrets) {
    match_expected_errors(history);
    secrets.conclude(history, |history, censor| {
        let Some(censor) = censor else { return };
        let scrubber = Scrubber { censor };
        scrubber.case(&mut history.case);
        for entry in &mut history.entries {
            scrubber.event(&mut entry.event);
        }
        for (_, log) in logs {
            *log = censor.log(log);
        }
        // A history must be judged now as it will be when it is loaded again.
        *history = classify_stored_text(std::mem::take(history));
    });
    if history
        .case
        .reproduction
        .sources()
        .any(|source| !secrets.may_quote(source))
    {
        history.case.reproduction = Reproduction::default();
    }
    for entry in &mut history.entries {
        shorten(&mut entry.event);
    }
}

/// Records whether each step had the error that it expects.
///
/// This must come before masking, since the step's pattern may name a part of a value that is about to be masked.
fn match_expected_errors(history: &mut History) {
    let mut patterns = HashMap::new();
    for entry in &mut history.entries {
        match &mut entry.event {
            Event::StepStarted(info) if let Expect::Error(pattern) = &info.expect => {
                patterns.insert(entry.step, pattern.clone());
            }
            Event::StepEnded(outcome) => {
                let pattern = patterns.get(&entry.step);
                outcome.had_expected_error = pattern.map(|pattern| outcome.has_error(pattern));
            }
            _ => {}
        }
    }
}

/// Shortens the long values in an event.
///
/// Values are shortened only after the search for secrets, which would not find a secret that had been cut in two.
fn shorten(event: &mut Event) {
    match event {
        Event::StateRead(snapshot) | Event::StateRefreshed(snapshot) => {
            for entry in &mut snapshot.entries {
                for claim in &mut entry.claims {
                    shorten_attributes(&mut claim.values);
                }
            }
        }
        Event::CloudRead(readings) => {
            for reading in readings {
                if let Presence::Present(values) = &mut reading.presence {
                    shorten_attributes(values);
                }
            }
        }
        Event::Asserted { message, .. } => *message = shortened(message, 3 * LONGEST_SHOWN),
        _ => {}
    }
}

fn shorten_attributes(values: &mut Attributes) {
    for value in values.values_mut() {
        value.shown = shortened(&value.shown, LONGEST_SHOWN);
    }
}

/// Rewrites the parts of a history in place. Each method is named for the kind of part that it rewrites.
struct Scrubber<'a> {
    censor: &'a Censor<'a>,
}

impl Scrubber<'_> {
    fn text(&self, text: &mut String) {
        *text = self.censor.text(text);
    }

    fn value(&self, value: &mut Value) {
        *value = self.censor.value(value);
    }

    fn prose(&self, text: &mut String) {
        *text = self.censor.prose(text);
    }

    /// Masks only the known secrets, in a text that the harness put together from names. Nothing else is hidden.
    fn own_words(&self, text: &mut String) {
        *text = self.censor.masked(text, TextKind::Prose);
    }

    /// Masks only the known secrets in a line of the suite, since a signature has a hash of the rest of the line.
    fn suite_line(&self, text: &mut String) {
        *text = self.censor.masked(text, TextKind::Value);
    }

    /// Masks the secrets in a case's description, its `known` entries and its trial.
    fn case(&self, case: &mut CaseInfo) {
        for known in &mut case.known {
            self.suite_line(&mut known.place.text);
        }
        if let Some(about) = &mut case.about {
            self.own_words(about);
        }
        if let Some(trial) = &mut case.trial {
            for invention in &mut trial.invented {
                self.value(&mut invention.value);
            }
            for reason in trial
                .usual_flaws
                .iter_mut()
                .chain(&mut trial.drifted_argument)
            {
                self.own_words(reason);
            }
        }
    }

    fn object(&self, object: &mut ObjectId) {
        for part in &mut object.key {
            self.text(part);
        }
    }

    /// Masks the secrets in the shown form of each value. The digests, which the checks compare, stay as they are.
    fn attributes(&self, values: &mut Attributes) {
        for value in values.values_mut() {
            let shown: Value = serde_json::from_str(&value.shown).unwrap_or_default();
            value.shown = self.censor.value(&shown).to_string();
        }
    }

    /// Masks the secrets in the reasons of flaws. Only the part after a colon can hold values, since that part quotes
    /// why the sandbox failed.
    fn flaws(&self, flaws: &mut [Flaw]) {
        for flaw in flaws {
            if let Some((lead, quoted)) = flaw.reason.split_once(": ") {
                let lead = self.censor.masked(lead, TextKind::Prose);
                let quoted = self.censor.prose(quoted);
                flaw.reason = format!("{lead}: {quoted}");
            } else {
                self.own_words(&mut flaw.reason);
            }
        }
    }

    /// Masks the secrets in a call's request, its responses, its owners and its flaws.
    fn call(&self, call: &mut CallRecord) {
        // Only the call to a server, or one that no model names, has a path in its name.
        if call.call.contains('/') {
            self.own_words(&mut call.call);
        }
        self.value(&mut call.params);
        if let Some(told) = &mut call.told {
            self.own_words(told);
        }
        for owner in &mut call.owners {
            self.own_words(owner);
        }
        if let Some(given) = &mut call.given {
            if let Some(code) = &mut given.code {
                self.own_words(code);
            }
            if let Some(body) = &mut given.body {
                self.value(body);
            }
        }
        self.flaws(&mut call.flaws);
        match &mut call.cloud {
            CloudResponse::NotSent => {}
            CloudResponse::Done {
                answer: response, ..
            } => self.value(response),
            CloudResponse::Refused {
                message: reason, ..
            }
            | CloudResponse::Unsupported { reason }
            | CloudResponse::Forbidden { reason }
            | CloudResponse::Unknown { reason } => self.prose(reason),
        }
    }

    /// Masks the secrets in a step's errors, panic, command, addresses and plan.
    fn outcome(&self, outcome: &mut Outcome) {
        for error in &mut outcome.errors {
            self.prose(&mut error.message);
            if let Some(address) = &mut error.address {
                self.own_words(address);
            }
        }
        if let Some(panic) = &mut outcome.panic {
            self.prose(panic);
        }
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
        if let Some(reason) = &mut outcome.dead_end {
            self.own_words(reason);
        }
        for (mut address, mut urn) in std::mem::take(&mut outcome.urns) {
            self.own_words(&mut address);
            self.own_words(&mut urn);
            outcome.urns.insert(address, urn);
        }
        for change in outcome.plan.iter_mut().flatten() {
            self.change(change);
        }
    }

    /// Masks the secrets in a planned change: in its addresses, in the keys within its attributes, and in its values.
    fn change(&self, change: &mut Change) {
        self.own_words(&mut change.address);
        if let Some(address) = &mut change.follows {
            self.own_words(address);
        }
        for difference in &mut change.differences {
            for key in difference.path.iter_mut().skip(1) {
                *key = self.censor.member_name(key);
            }
            self.value(&mut difference.before);
            self.value(&mut difference.after);
        }
    }

    /// Masks the secrets in a state's addresses, ids, object keys and values.
    fn snapshot(&self, snapshot: &mut Snapshot) {
        for pending in snapshot.pending.iter_mut().flatten() {
            self.own_words(&mut pending.address);
        }
        for entry in &mut snapshot.entries {
            self.own_words(&mut entry.address);
            if let Some(id) = &mut entry.id {
                self.text(id);
            }
            for object in &mut entry.mentions {
                self.object(object);
            }
            for claim in &mut entry.claims {
                self.object(&mut claim.object);
                self.attributes(&mut claim.values);
            }
        }
    }

    /// Rewrites one event. The match names every kind of event, so that a new kind cannot be forgotten.
    fn event(&self, event: &mut Event) {
        match event {
            Event::StepStarted(info) => {
                if let Some(place) = &mut info.expect_place {
                    self.suite_line(&mut place.text);
                }
                if let Expect::Error(pattern) = &mut info.expect {
                    self.own_words(pattern);
                }
                for edit in &mut info.edits {
                    self.prose(edit);
                }
                for fault in &mut info.faults {
                    self.prose(&mut fault.values);
                }
            }
            Event::CallEnded(call) => self.call(call),
            Event::StepEnded(outcome) => self.outcome(outcome),
            Event::StateRead(snapshot) | Event::StateRefreshed(snapshot) => {
                self.snapshot(snapshot);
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
            Event::Asserted {
                message,
                keys,
                place,
                ..
            } => {
                for key in keys {
                    self.prose(key);
                }
                self.suite_line(&mut place.text);
                self.prose(message);
            }
            Event::EditNotPlanned(change) => self.change(change),
            Event::Summarised(summary) => {
                if let Some(refusal) = &mut summary.outline.refusal {
                    self.prose(refusal);
                }
            }
            Event::Swept { object, error } => {
                self.object(object);
                if let Some(error) = error {
                    self.prose(error);
                }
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
