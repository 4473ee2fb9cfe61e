//! The faults that trials inject, and which of them suit a call.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::rank;
use crate::api::{Operation, StandardError};
use crate::run::TracedCall;

/// The delay of a late response. Few providers wait this long.
const LATENESS: &str = "1h";

/// The fault-free run's commands, in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Phase {
    Create,
    Refresh,
    Update,
    Destroy,
}

/// A fault that a trial injects. Its name is the last part of the trial's name.
#[derive(Clone, PartialEq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum TrialFault {
    #[strum(to_string = "answer-lost")]
    ResponseLost,
    #[strum(to_string = "answer-late")]
    ResponseLate,
    RequestLost,
    Stale,
    StaysStale,
    Denied,
    Throttled,
    Killed,
    Interrupted,
    ServerError,
    Conflict {
        code: String,
        message: String,
        /// The message is the cloud's own. Providers often retry only on a particular message.
        has_real_message: bool,
    },
    NotFound {
        code: String,
    },
}

impl TrialFault {
    /// Whether the fault lasts until the provider gives up, which only virtual time makes affordable.
    pub fn outlasts_provider(&self) -> bool {
        matches!(self, Self::ResponseLate | Self::StaysStale)
    }

    /// Whether the command should succeed in spite of the fault.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::ResponseLost | Self::Stale | Self::Throttled | Self::RequestLost => true,
            Self::Conflict {
                has_real_message, ..
            } => *has_real_message,
            _ => false,
        }
    }

    /// Whether the fault tells the provider that its object is gone.
    pub fn misleads(&self) -> bool {
        matches!(self, Self::NotFound { .. })
    }

    pub fn ends_process(&self) -> bool {
        matches!(self, Self::Killed | Self::Interrupted)
    }

    /// The rank of the trial that injects the fault into a command of this phase.
    pub fn rank(&self, phase: Phase) -> u32 {
        let is_making = matches!(phase, Phase::Create | Phase::Update);
        match self {
            Self::ResponseLost if is_making => rank::BEST,
            Self::Denied if is_making => rank::GOOD,
            Self::ResponseLost | Self::Stale | Self::Denied => rank::POOR,
            Self::ResponseLate | Self::Conflict { .. } => rank::POOR + 1,
            Self::StaysStale | Self::ServerError | Self::NotFound { .. } => rank::POOR + 2,
            Self::Throttled | Self::RequestLost => rank::POOR + 3,
            Self::Killed | Self::Interrupted => rank::LEAST,
        }
    }

    /// The keys of a rule that say what the fault does.
    pub fn rule_keys(&self) -> Value {
        match self {
            Self::ResponseLost => json!({ "do": "drop-response" }),
            Self::ResponseLate => json!({ "do": "delay", "by": LATENESS }),
            Self::RequestLost => json!({ "do": "drop-request" }),
            Self::Stale => json!({ "do": "stale" }),
            Self::StaysStale => json!({ "do": "stale", "times": "all" }),
            Self::Denied => json!({ "do": "deny", "times": "all" }),
            Self::Throttled => json!({ "do": "throttle" }),
            Self::Killed => json!({ "do": "kill" }),
            Self::Interrupted => json!({ "do": "kill", "signal": "interrupt" }),
            Self::ServerError => {
                json!({ "do": "error", "code": "InternalFailure", "status": 500, "times": "all" })
            }
            Self::Conflict { code, message, .. } => {
                json!({ "do": "error", "code": code, "message": message })
            }
            // This error fires only once, since some resources wait minutes for part of an object that they just found.
            Self::NotFound { code } => json!({ "do": "error", "code": code }),
        }
    }
}

/// Lists the faults that are worth injecting into a call. A successful write, a read during a refresh, and a read that
/// follows a write each get their own set. Any other call gets none. `follows_write` says that the call is a read which
/// comes after a write of the same resource in the same command.
pub(super) fn faults_for(call: &TracedCall, phase: Phase, follows_write: bool) -> Vec<TrialFault> {
    use TrialFault::*;
    let operation = &call.seen.call.operation;
    if call.seen.changed_cloud() {
        let mut faults = vec![
            ResponseLost,
            ResponseLate,
            Denied,
            Throttled,
            RequestLost,
            Killed,
            Interrupted,
        ];
        faults.extend(conflict_of(operation));
        return faults;
    }
    if operation.is_read() && phase == Phase::Refresh {
        let mut faults = vec![ServerError, Denied];
        if call.seen.output().is_some()
            && let Some(error) = operation.standard_error(StandardError::NotFound)
        {
            faults.push(NotFound { code: error.code });
        }
        return faults;
    }
    if !follows_write {
        Vec::new()
    } else if operation.may_lag() {
        vec![Stale, StaysStale, Denied]
    } else {
        vec![Denied]
    }
}

/// Makes a conflict fault for an operation, with the error that the cloud has been seen to give, or else the error that
/// the API's model declares. Returns `None` if there is neither.
fn conflict_of(operation: &Operation) -> Option<TrialFault> {
    let known = operation.known_conflict();
    let has_real_message = known.is_some();
    let error = known.or_else(|| operation.own_error(StandardError::Conflict))?;
    Some(TrialFault::Conflict {
        code: error.code,
        message: error.message,
        has_real_message,
    })
}
