//! What a trial does. Its steps, its state paths and its record in the history all follow from this.
//!
//! *State paths* are the attributes, written `address.name`, whose values the steps take from state. A fault is
//! *misleading* if it tells the provider that an existing object is gone.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::batch::{Batch, ImportBy, Read, Script};
use super::convention::Convention;
use super::fault::{Phase, TrialFault};
use crate::history::{Invention, Trial, TrialKind};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) enum Scenario {
    /// One call of the program meets a fault.
    Fault(Injection),
    /// An object is deleted out of band.
    Drift(Drift),
    /// One value of an object is changed out of band.
    ValueDrift(ValueDrift),
    /// Two copies of the program race on this call, which is its first write.
    Race { call: String },
    /// Several arguments, or several members of a response, are varied at once.
    Batch(Batch),
    /// The program is updated to the next one of a provider's own test, which has this text.
    Update { to: String },
    /// A read that has pages starts with an empty one.
    EmptyPage {
        read: Read,
        /// The read names the very object that it wants, so nothing shows that the API would page its response.
        is_speculative: bool,
    },
    /// The resource at `address` is imported into a fresh state.
    Import {
        address: String,
        by: ImportBy,
        /// The imported resource is destroyed at once, and not planned.
        then_destroy: bool,
    },
    /// The resource at `address` uses a feature that the types of a provider share.
    Convention {
        address: String,
        convention: Convention,
    },
    /// Old builds of the providers create the objects, and the builds under test take over their state.
    Upgrade {
        old_providers: Value,
        refreshes: bool,
    },
    /// The program only has to apply, with no fault.
    #[default]
    MustApply,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Injection {
    pub phase: Phase,
    pub call: String,
    pub fault: TrialFault,
    pub aim: Aim,
    /// The keys of the step that updates the program, if the fault is in that step.
    pub update: Option<Value>,
    /// A limit on the provider's retries.
    pub retries: Option<u32>,
    /// The resources that make the same call, any of which a misleading fault may hit.
    pub alike: Vec<String>,
}

/// What singles one call out from the others of its operation.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Aim {
    /// The parameters that the call must have. Null matches any.
    pub filter: Value,
    /// The write after which the rule starts to match.
    pub after: Option<String>,
    /// The call's number among those that match, unless it is the first.
    pub nth: Option<usize>,
    /// The one resource that the engine is told to work on, if any.
    pub target: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Drift {
    /// The calls that clear the way for the deletion, in order.
    pub earlier: Vec<OutOfBandCall>,
    pub deletion: OutOfBandCall,
    /// The attributes that the calls take from state, as `address.name`.
    pub state_paths: Vec<String>,
    /// `earlier` leaves out an earlier write of the fault-free destroy that shares a parameter value with the deletion.
    pub skips_dependents: bool,
    /// The engine then destroys the program without a refresh, so it does not know that the object is gone.
    pub then_destroy: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ValueDrift {
    pub update: OutOfBandCall,
    pub change: ValueChange,
    /// The path of the argument that has the value.
    pub argument: String,
    /// For a reference, the block of another resource for it to be changed to, and the address beside which it is added.
    pub twin: Option<(String, String)>,
    /// The new value, if nothing shows that the real API accepts it.
    pub invented: Option<Invention>,
    /// The attributes that the call may take from state, as `address.name`.
    pub state_paths: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum ValueChange {
    Changed,
    Cleared,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct OutOfBandCall {
    pub call: String,
    /// The call's region, if that is not the case's own.
    pub region: Option<String>,
    pub params: Value,
}

impl Scenario {
    pub fn kind(&self) -> TrialKind {
        match self {
            Self::Fault(_) | Self::MustApply => TrialKind::Fault,
            Self::Drift(_) | Self::ValueDrift(_) => TrialKind::Drift,
            Self::Race { .. } => TrialKind::Race,
            Self::Batch(batch) => batch.kind,
            Self::Update { .. } => TrialKind::Change,
            Self::EmptyPage { .. } => TrialKind::Answer,
            Self::Convention { .. } => TrialKind::Convention,
            Self::Import { .. } => TrialKind::Import,
            Self::Upgrade { .. } => TrialKind::Upgrade,
        }
    }

    /// The attributes that the steps take from state, as `address.name`.
    pub fn state_paths(&self) -> &[String] {
        match self {
            Self::Drift(drift) => &drift.state_paths,
            Self::ValueDrift(drift) => &drift.state_paths,
            _ => &[],
        }
    }

    /// Whether the scenario is a fault during the user's own update of the program.
    pub fn is_fault_in_update(&self) -> bool {
        matches!(self, Self::Fault(injection) if injection.phase == Phase::Update)
    }

    pub fn batch(&self) -> Option<&Batch> {
        match self {
            Self::Batch(batch) => Some(batch),
            _ => None,
        }
    }

    /// The fields of the history's record that depend on the scenario alone.
    pub fn record(&self) -> Trial {
        let described = |call: &str, fault: &str| Trial {
            phase: self.phase(),
            call: call.into(),
            fault: fault.replace('-', " "),
            ..Trial::default()
        };
        match self {
            Self::Fault(injection) => Trial {
                transient: injection.fault.is_transient(),
                misled: injection.fault.misleads(),
                alike: injection.alike.clone(),
                ..described(&injection.call, &injection.fault.to_string())
            },
            Self::Drift(drift) => Trial {
                skips_dependents: drift.skips_dependents,
                ..described(&drift.deletion.call, "out of band")
            },
            Self::ValueDrift(drift) => Trial {
                is_made_up: true,
                drifted_argument: Some(drift.argument.clone()),
                invented: Vec::from_iter(drift.invented.clone()),
                ..described(&drift.update.call, &drift.change.to_string())
            },
            Self::Race { call } => described(call, "raced"),
            Self::Batch(batch) => {
                let description = match (&batch.failing, &batch.script) {
                    (Some(write), _) => described(write, "denied"),
                    (None, Script::Response { read, .. }) => described(&read.call, &batch.action),
                    (None, _) => described("", &batch.action),
                };
                Trial {
                    speculative: batch.is_speculative(),
                    invented: batch.inventions(),
                    ..description
                }
            }
            Self::Update { .. } => described("", "update from a test"),
            Self::EmptyPage {
                read,
                is_speculative,
            } => Trial {
                speculative: *is_speculative,
                ..described(&read.call, "empty page")
            },
            Self::Convention { convention, .. } => described("", &convention.to_string()),
            Self::Import {
                then_destroy: true, ..
            } => described("", "then destroy"),
            Self::Import { by, .. } => match by {
                ImportBy::Attribute(_) => described("", "by id"),
                ImportBy::Identity(_) => described("", "by identity"),
            },
            Self::Upgrade {
                refreshes: true, ..
            } => described("", "plan"),
            Self::Upgrade { .. } => described("", "plan with no refresh"),
            Self::MustApply => described("", "no fault"),
        }
    }

    /// The phase of a fault's trial is the command that the fault is in. Any other trial's phase is its kind.
    fn phase(&self) -> String {
        match self {
            Self::Fault(injection) => injection.phase.to_string(),
            Self::MustApply => Phase::Create.to_string(),
            _ => self.kind().to_string(),
        }
    }
}
