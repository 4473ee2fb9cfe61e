//! The events, and the history that they make.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::call::CallRecord;
use super::case::CaseInfo;
use super::observation::{ObjectReading, Snapshot};
use super::step::{Outcome, Phase, Seconds, StepId, StepInfo, Work};
use crate::model::address::type_at;
use crate::model::{Action, EngineKind, ObjectId};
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
    /// A fault matched a call, and would have left its answer as it was.
    FaultChangedNothing {
        rule: usize,
    },
    /// An engine's call to a warm provider. An isolated run has none, so no verdict may rest on them.
    PluginCalled {
        method: String,
        type_name: Option<String>,
        started: Seconds,
        answered: bool,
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
        place: Place,
    },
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
    /// A history without this was cut short.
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
    /// Says what the case requires and the run lacks.
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Requires(String),
}

impl History {
    /// The time that a user would have waited.
    pub fn virtual_seconds(&self) -> Seconds {
        self.entries.last().map_or(0.0, |entry| entry.at)
    }

    /// The types of the resources that any command changed.
    pub fn types(&self) -> BTreeSet<String> {
        self.work().map(|work| work.type_name.clone()).collect()
    }

    /// The services of which the sandbox served a call from its API model.
    pub fn modelled(&self) -> BTreeSet<String> {
        self.served()
            .filter_map(|call| Some(call.call.split_once(':')?.0.to_owned()))
            .collect()
    }

    fn served(&self) -> impl Iterator<Item = &CallRecord> {
        let calls = self
            .entries
            .iter()
            .filter_map(|entry| entry.event.as_call());
        calls.filter(|call| call.was_served())
    }

    /// The types of the resources that made such a call.
    pub fn modelled_types(&self) -> BTreeSet<String> {
        let changed = self.types();
        let owners = self.served().flat_map(|call| &call.owners);
        owners
            .map(|address| type_at(address))
            .filter(|type_name| changed.contains(type_name))
            .collect()
    }

    /// The reasons of all the flaws in the case's responses.
    pub fn flaw_reasons(&self) -> BTreeSet<String> {
        let calls = self
            .entries
            .iter()
            .filter_map(|entry| entry.event.as_call());
        calls
            .flat_map(|call| &call.flaws)
            .map(|flaw| flaw.reason.clone())
            .collect()
    }

    fn work(&self) -> impl Iterator<Item = &Work> {
        let outcomes = self.entries.iter().filter_map(|it| {
            if let Event::StepEnded(outcome) = &it.event {
                Some(&**outcome)
            } else {
                None
            }
        });
        outcomes.flat_map(|outcome| &outcome.work)
    }

    /// What a person would do to take the suite's steps.
    pub fn steps_in_words(&self) -> Vec<String> {
        let mut steps = Vec::new();
        let typed = |entry: &Entry| match &entry.event {
            Event::StepEnded(outcome) => Some((entry.step, outcome.command.clone()?)),
            _ => None,
        };
        let mut commands: std::collections::HashMap<_, _> =
            self.entries.iter().filter_map(typed).collect();
        for Entry { event, step, .. } in &self.entries {
            match event {
                Event::StepStarted(info)
                    if info.phase == Phase::Suite && info.action != Action::Compare =>
                {
                    let faults = info
                        .faults
                        .iter()
                        .map(|fault| format!(", with `{}` on {}", fault.kind, fault.call));
                    let program = match () {
                        () if !info.edited.is_empty() => {
                            format!(" with a change to {}", info.edited.join(", "))
                        }
                        () if info.upgraded => " with the new provider".into(),
                        () if info.reconfigured => " a changed program".into(),
                        () => String::new(),
                    };
                    let (command, program) = match commands.remove(step) {
                        Some(command) if info.reconfigured => {
                            (command, " with a changed program or settings".into())
                        }
                        command => (command.unwrap_or_else(|| info.action.to_string()), program),
                    };
                    let replaced = info
                        .replaced
                        .iter()
                        .filter(|_| !command.contains("--replace"));
                    let replaced: String = replaced
                        .map(|address| format!(" -replace={address}"))
                        .collect();
                    steps.push(format!(
                        "{command}{replaced}{program}{}",
                        faults.collect::<String>()
                    ));
                }
                Event::Recovered { what } if self.case.engine == EngineKind::Pulumi.name() => {
                    steps
                        .last_mut()
                        .filter(|step| step.starts_with("recover"))
                        .into_iter()
                        .for_each(|step| *step += &format!(": {what}"));
                }
                Event::CallEnded(call)
                    if steps
                        .last()
                        .is_some_and(|step| *step == Action::Cloud.to_string()) =>
                {
                    steps.pop();
                    steps.push(format!("call {} out of band", call.call));
                }
                _ => {}
            }
        }
        steps
    }

    pub fn real_seconds(&self) -> Seconds {
        self.virtual_seconds() - skipped(self.entries.iter().map(|entry| &entry.event))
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
