//! Takes the secrets out of a history, once its case has ended and all that will be known of them is known.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::call::CloudResponse;
use super::case::Reproduction;
use super::event::{Event, History};
use super::observation::{Attributes, Presence};
use super::secrets::Secrets;
use super::step::{Expect, Outcome};
use crate::model::ObjectId;
use crate::support::{leaves, shortened};

const LONGEST_SHOWN: usize = 400;

pub(super) fn scrub(history: &mut History, secrets: &Secrets) {
    if secrets.are_about() {
        unvouched(history, secrets).into_iter().for_each(|value| drop(secrets.mask(value)));
        // Sources may hold a secret in pieces, which could not be found.
        history.case.reproduction = Reproduction::default();
    }
    match_expected_errors(history);
    let scrubber = Scrubber(secrets);

    history.entries.iter_mut().for_each(|entry| scrubber.event(&mut entry.event));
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
                outcome.had_expected_error = patterns.get(&entry.step).map(|it| outcome.has_error(it))
            }
            _ => {}
        }
    }
}

/// Only a state says which values are secret. So what a command sent and never saved, because it failed or was
/// cut short, is taken for secret, unless it is the name of an object.
fn unvouched<'a>(history: &'a History, secrets: &Secrets) -> Vec<&'a str> {
    let (mut saved, mut unreadable, mut keys) = (HashSet::new(), HashSet::new(), HashSet::new());
    for entry in &history.entries {
        match &entry.event {
            Event::StepEnded(outcome) if outcome.succeeded() => saved.extend(entry.step),
            Event::StateUnreadable { .. } => unreadable.extend(entry.step),
            Event::CloudRead(readings) => {
                keys.extend(readings.iter().flat_map(|it| &it.object.key).map(String::as_str))
            }
            _ => {}
        }
    }
    let unsaved = history
        .entries
        .iter()
        .filter(|it| it.step.is_some_and(|step| !saved.contains(&step) || unreadable.contains(&step)));
    let calls = unsaved.filter_map(|entry| entry.event.as_call()).filter(|call| !call.backend);
    let sent = calls.flat_map(|call| leaves(&call.params));
    sent.filter(|value| !keys.contains(value) && !secrets.is_in_state(value) && !Secrets::is_stand_in(value))
        .collect()
}

struct Scrubber<'a>(&'a Secrets);

impl Scrubber<'_> {
    fn text(&self, text: &mut String) {
        *text = self.0.scrub(text);
    }

    fn object(&self, object: &mut ObjectId) {
        object.key.iter_mut().for_each(|part| self.text(part));
    }

    /// A value is shortened only now, since a secret that had been cut in two would not be found.
    fn attributes(&self, values: &mut Attributes) {
        for value in values.values_mut() {
            let mut shown: Value = serde_json::from_str(&value.shown).unwrap_or_default();
            self.0.scrub_value(&mut shown);
            value.shown = shortened(&shown.to_string(), LONGEST_SHOWN);
        }
    }

    fn outcome(&self, outcome: &mut Outcome) {
        let messages = outcome.errors.iter_mut().map(|error| &mut error.message);
        messages.chain(&mut outcome.panic).chain(&mut outcome.command).for_each(|text| self.text(text));
        for difference in outcome.plan.iter_mut().flatten().flat_map(|change| &mut change.differences) {
            difference.path.iter_mut().skip(1).for_each(|key| self.text(key));
            self.0.scrub_value(&mut difference.before);
            self.0.scrub_value(&mut difference.after);
        }
    }

    /// Every event is named, so that a new one cannot be forgotten.
    fn event(&self, event: &mut Event) {
        match event {
            Event::StepStarted(info) => {
                info.expect_place.iter_mut().for_each(|place| self.text(&mut place.text));
                if let Expect::Error(pattern) = &mut info.expect {
                    self.text(pattern);
                }
            }
            Event::CallEnded(call) => {
                self.0.scrub_value(&mut call.params);
                call.told.iter_mut().chain(&mut call.flaw).for_each(|text| self.text(text));
                match &mut call.cloud {
                    CloudResponse::NotSent => {}
                    CloudResponse::Done { answer, .. } => self.0.scrub_value(answer),
                    CloudResponse::Refused { message: reason, .. }
                    | CloudResponse::Unsupported { reason }
                    | CloudResponse::Forbidden { reason }
                    | CloudResponse::Unknown { reason } => self.text(reason),
                }
            }
            Event::StepEnded(outcome) => self.outcome(outcome),
            Event::StateRead(snapshot) | Event::StateRefreshed(snapshot) => {
                for entry in &mut snapshot.entries {
                    entry.id.iter_mut().for_each(|id| self.text(id));
                    entry.mentions.iter_mut().for_each(|object| self.object(object));
                    for claim in &mut entry.claims {
                        self.object(&mut claim.object);
                        self.attributes(&mut claim.values);
                    }
                }
            }
            Event::CloudRead(readings) => {
                for reading in readings {
                    self.object(&mut reading.object);
                    match &mut reading.presence {
                        Presence::Present(values) => self.attributes(values),
                        Presence::Unknown(error) => self.text(error),
                        Presence::Absent => {}
                    }
                }
            }
            Event::Asserted { message, place, .. } => {
                self.text(&mut place.text);
                *message = shortened(&self.0.scrub(message), 3 * LONGEST_SHOWN);
            }
            Event::Swept { object, error } => {
                self.object(object);
                error.iter_mut().for_each(|error| self.text(error));
            }
            Event::HostRefused { host: text }
            | Event::StateUnreadable { reason: text, .. }
            | Event::Recovered { what: text }
            | Event::Noted { message: text }
            | Event::NotAdmitted { reason: text }
            | Event::HarnessFailed { reason: text } => self.text(text),
            Event::HoldExpired { .. }
            | Event::FaultChangedNothing { .. }
            | Event::PluginCalled { .. }
            | Event::TimeSkipped { .. }
            | Event::ResourceUnchecked { .. }
            | Event::LockLeft
            | Event::LagPassed
            | Event::Skipped { .. }
            | Event::CaseEnded => {}
        }
    }
}
