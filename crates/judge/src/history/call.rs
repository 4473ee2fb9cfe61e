//! One attempt at an API call, as seen on the wire.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::step::Seconds;
use crate::model::Signal;
use crate::vocabulary::operation_name;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallRecord {
    pub id: u64,
    /// `service:Operation`, or the method and URL of a request that no model names.
    pub call: String,
    pub region: String,
    pub started: Seconds,
    /// Whether the operation changes the cloud. Never so for a call to the state backend.
    pub write: bool,
    /// The engine made it, to read, write or lock its state.
    #[serde(default)]
    pub backend: bool,
    /// The name of the operation's idempotency token, if it takes one.
    pub token: Option<String>,
    /// Shared by an SDK's retries of one call.
    pub invocation: Option<String>,
    pub params: Value,
    pub cloud: CloudResponse,
    /// The status and error code that the caller got. `None` if it got no response.
    pub told: Option<String>,
    pub fault: Option<Fired>,
    /// How an emulator's answer breaks the API's model, if it does.
    #[serde(default)]
    pub flaw: Option<String>,
    /// Set if the answer came, in whole or in part, from the API's model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modelled: Option<Modelled>,
}

/// How much of an answer the sandbox worked out from the API's model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Modelled {
    /// The emulator answered, and members that it had dropped were put back.
    Completed,
    Served,
    /// The answer rests on this rule, which the model does not state.
    Assumed(String),
}

impl CallRecord {
    pub fn succeeded(&self) -> bool {
        matches!(self.cloud, CloudResponse::Done { .. })
    }

    /// The cloud's own answer, if the call succeeded.
    pub fn answer(&self) -> Option<&Value> {
        if let CloudResponse::Done { answer, .. } = &self.cloud {
            Some(answer)
        } else {
            None
        }
    }

    /// Whether the sandbox worked the whole answer out from the API's model.
    pub fn was_served(&self) -> bool {
        self.modelled
            .as_ref()
            .is_some_and(|it| *it != Modelled::Completed)
    }

    pub fn changed_cloud(&self) -> bool {
        self.write && self.succeeded()
    }

    /// The name of the operation without its service.
    pub fn operation(&self) -> &str {
        operation_name(&self.call)
    }

    /// The signal that a fault sent during this call.
    pub fn signal(&self) -> Option<Signal> {
        self.fault.as_ref()?.signal
    }

    /// Whether the caller got an error code that means that its write was not needed.
    pub fn was_told_already_done(&self) -> bool {
        let codes = ["NotFound", "NoSuch", "Exists", "Duplicate", "NoUpdate"];
        self.told
            .as_ref()
            .is_some_and(|told| codes.iter().any(|code| told.contains(code)))
    }

    pub fn was_told_not_found(&self) -> bool {
        self.told.as_ref().is_some_and(|told| {
            ["404", "NotFound", "NoSuch", "NonExistent"]
                .iter()
                .any(|it| told.contains(it))
        })
    }

    pub fn was_told_server_error(&self) -> bool {
        self.told
            .as_ref()
            .is_some_and(|status| status.starts_with('5'))
    }

    /// Whether an SDK marked both as attempts at one call.
    pub fn shares_invocation(&self, other: &Self) -> bool {
        self.invocation.is_some() && self.invocation == other.invocation
    }
}

/// The cloud's own response to a call, which a fault may have kept from the caller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CloudResponse {
    #[default]
    NotSent,
    Done {
        status: u16,
        answer: Value,
    },
    Refused {
        status: u16,
        code: String,
        message: String,
    },
    /// The emulator failed on, or lacks, something that AWS has.
    Unsupported {
        reason: String,
    },
    /// The guard kept it from the account.
    Forbidden {
        reason: String,
    },
    /// The cloud could not be reached or broke off: the call may have happened.
    Unknown {
        reason: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fired {
    /// An index into the step's faults.
    pub rule: usize,
    /// What was done, for the timeline: "answer dropped".
    pub effect: String,
    pub signal: Option<Signal>,
}
