//! The events, and the history that they make.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::call::CallRecord;
use super::case::CaseInfo;
use super::change::Change;
use super::observation::{ObjectReading, Snapshot};
use super::step::{Outcome, Seconds, StepId, StepInfo, shifted};
use super::summary::Summary;
use crate::model::ObjectId;
use crate::model::address::type_at;
use crate::support::Place;

#[derive(Clone, Debug, Default)]
pub struct History {
    pub case: CaseInfo,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub at: Seconds,
    pub step: Option<StepId>,
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    StepStarted(Box<StepInfo>),
    CallEnded(Box<CallRecord>),
    /// A child process asked for a host outside the sandbox.
    HostRefused {
        host: String,
    },
    /// A call was held for others that never came.
    HoldExpired {
        rule: usize,
    },
    /// A fault matched a call, and would have left its response as it was.
    FaultChangedNothing {
        rule: usize,
    },
    /// An engine's call to a provider that the fast path keeps warm. An isolated run has no such events, so no verdict
    /// may depend on them.
    PluginCalled {
        method: String,
        type_name: Option<String>,
        started: Seconds,
        answered: bool,
        /// The paths of the arguments that are set in the resource which the call creates or updates.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        arguments: Vec<String>,
    },
    /// The clock has jumped by this much since the event before, while the case only waited for timers.
    TimeSkipped {
        seconds: Seconds,
    },
    StepEnded(Box<Outcome>),
    StateRead(Snapshot),
    /// The state that a plan refreshed in memory and did not store.
    StateRefreshed(Snapshot),
    StateUnreadable {
        stack: String,
        reason: String,
    },
    CloudRead(Vec<ObjectReading>),
    /// The engine worked on a resource whose type the catalog lacks.
    ResourceUnchecked {
        address: String,
    },
    Asserted {
        held: bool,
        message: String,
        resource: Option<String>,
        /// The flat keys of the resource's attributes that the assertion is about, where those are known.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        keys: Vec<String>,
        /// The assertion compares the attribute with the same attribute of another resource.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_of_pair: bool,
        place: Place,
    },
    /// An edit gave a resource values that its plan did not have, and that a fresh apply of the edited program saved.
    EditNotPlanned(Change),
    /// The command has ended, and the state is still locked.
    LockLeft,
    /// A lock was cleared or a backup restored.
    Recovered {
        what: String,
    },
    /// Every write so far can now be seen everywhere.
    LagPassed,
    Swept {
        object: ObjectId,
        error: Option<String>,
    },
    /// Something that the reader should know and that changes no verdict.
    Noted {
        message: String,
    },
    Skipped {
        reason: SkipReason,
    },
    HarnessFailed {
        reason: String,
    },
    /// The case was not run in the real account, since the guard refused a call of its rehearsal.
    NotAdmitted {
        reason: String,
    },
    /// The case passed, and this is kept in place of its steps.
    Summarised(Box<Summary>),
    /// The case ran to its end. A history without this event was cut short.
    CaseEnded,
}

impl Event {
    pub fn as_call(&self) -> Option<&CallRecord> {
        if let Self::CallEnded(call) = self {
            Some(call)
        } else {
            None
        }
    }
}

/// Why a case was not run. It is stored as its text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
pub enum SkipReason {
    #[serde(rename = "the budget had run out")]
    #[strum(to_string = "the budget had run out")]
    OverBudget,
    /// The text says what the case requires and the run lacks.
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Requires(String),
}

impl History {
    /// The summary that stands for the history's steps, if they were not kept.
    pub fn stored_summary(&self) -> Option<&Summary> {
        self.entries.iter().find_map(|entry| match &entry.event {
            Event::Summarised(summary) => Some(&**summary),
            _ => None,
        })
    }

    /// The time that a user would have waited.
    pub fn virtual_seconds(&self) -> Seconds {
        self.entries.last().map_or(0.0, |entry| entry.at)
    }

    /// The types of the resources that any command changed.
    pub fn types(&self) -> BTreeSet<String> {
        let mut types = BTreeSet::new();
        for entry in &self.entries {
            if let Event::StepEnded(outcome) = &entry.event {
                types.extend(outcome.work.iter().map(|work| work.type_name.clone()));
            }
        }
        types
    }

    /// The services of which the sandbox served a call from its API model.
    pub fn modelled(&self) -> BTreeSet<String> {
        let mut services = BTreeSet::new();
        for call in self.modelled_calls() {
            if let Some((service, _operation)) = call.call.split_once(':') {
                services.insert(service.to_owned());
            }
        }
        services
    }

    /// The types of the changed resources that made a call which the sandbox served from an API model.
    pub fn modelled_types(&self) -> BTreeSet<String> {
        let changed = self.types();
        let owners = self.modelled_calls().flat_map(|call| &call.owners);
        owners
            .map(|address| type_at(address))
            .filter(|type_name| changed.contains(type_name))
            .collect()
    }

    /// The reasons of all the flaws in the case's responses.
    pub fn flaw_reasons(&self) -> BTreeSet<String> {
        let flaws = self.ended_calls().flat_map(|call| &call.flaws);
        flaws.map(|flaw| flaw.reason.clone()).collect()
    }

    /// The calls of the case, in the order in which they ended.
    pub(super) fn ended_calls(&self) -> impl Iterator<Item = &CallRecord> {
        self.entries
            .iter()
            .filter_map(|entry| entry.event.as_call())
    }

    fn modelled_calls(&self) -> impl Iterator<Item = &CallRecord> {
        self.ended_calls().filter(|call| call.was_served())
    }

    /// The time that the case really took, which leaves out what its clock skipped.
    pub fn real_seconds(&self) -> Seconds {
        let skipped = skipped(self.entries.iter().map(|entry| &entry.event));
        shifted(self.virtual_seconds(), -skipped)
    }
}

/// Where less time than this was skipped, reports do not mention it.
pub const NOTABLE_SKIP: Seconds = 30.0;

/// The time that these events say was skipped.
pub fn skipped<'a>(events: impl Iterator<Item = &'a Event>) -> Seconds {
    events
        .map(|event| {
            if let Event::TimeSkipped { seconds } = event {
                *seconds
            } else {
                0.0
            }
        })
        .sum()
}
