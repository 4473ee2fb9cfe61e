//! One attempt at an API call, as seen on the wire.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::grade::{Flaw, Grade};
use super::step::Seconds;
use crate::model::Signal;
use crate::vocabulary::{ErrorClass, Role, operation_name};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallRecord {
    pub id: u64,
    /// `service:Operation`, or the method and URL of a request that no model names.
    pub call: String,
    pub region: String,
    pub started: Seconds,
    /// Whether the operation changes the cloud. Never so for a call to the state backend.
    pub write: bool,
    #[serde(default)]
    pub role: Role,
    /// The address of the resource that made the call. If several resources were at work and nothing tells them apart,
    /// the list has all that may have made the call, the earliest first. It is empty for a call that no resource made.
    #[serde(default)]
    pub owners: Vec<String>,
    /// Whether the engine made the call, to read, write or lock its state.
    #[serde(default)]
    pub backend: bool,
    /// The name of the operation's idempotency token, if it takes one.
    pub token: Option<String>,
    /// An id that all of an SDK's attempts at one call share.
    pub invocation: Option<String>,
    pub params: Value,
    pub cloud: CloudResponse,
    /// What the caller got, in words for a report. It is `None` if the caller got no response.
    pub told: Option<String>,
    /// What the caller got. It is `None` if the caller got no response.
    #[serde(default)]
    pub given: Option<Given>,
    pub fault: Option<Fired>,
    /// The worst grade of the response. `None` only in a history of an older release, until loading fills it in.
    #[serde(default)]
    pub grade: Option<Grade>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaws: Vec<Flaw>,
    /// Older releases stored one breach of the API's model here. Loading a history moves it to `flaws`.
    #[serde(default, skip_serializing)]
    pub flaw: Option<String>,
    /// Set if the answer came, in whole or in part, from the API's model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modelled: Option<Modelled>,
}

/// The response that a caller got, which a fault may have changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub status: u16,
    /// The code and the class of an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<ErrorClass>,
    /// The body, if it is not the cloud's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

impl Given {
    /// Makes the record of a successful response. Cloud Control reports a failed request in the body of a success, so
    /// the record takes an error class from any such code in `body`.
    pub fn success(status: u16, body: &Value) -> Self {
        let failure = body["ProgressEvent"]["ErrorCode"].as_str();
        Self {
            status,
            code: None,
            class: failure.map(|code| ErrorClass::of(status, code)),
            body: None,
        }
    }

    pub fn error(status: u16, code: &str) -> Self {
        Self {
            status,
            code: Some(code.into()),
            class: Some(ErrorClass::of(status, code)),
            body: None,
        }
    }

    /// The error that a caller gets when the cloud gave no response. Its status is 400, which no SDK retries, whereas a
    /// 500 would be retried for an hour.
    pub fn sandbox_failure() -> Self {
        Self::error(400, "SandboxFailure")
    }

    /// The status and any error code, as in `404 NoSuchEntity`.
    pub fn summary(&self) -> String {
        match &self.code {
            Some(code) => format!("{} {code}", self.status),
            None => self.status.to_string(),
        }
    }
}

/// How much of an answer the sandbox worked out from the API's model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Modelled {
    /// The emulator answered, and members that it had dropped were put back.
    Completed,
    /// The whole response was made from the API's model.
    Served,
    /// Releases up to 29776aa stored here the rule that a served response rests on. Loading adds it to the call's flaws.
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
            .is_some_and(|modelled| *modelled != Modelled::Completed)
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

    /// Whether the caller got an error of this class.
    pub fn was_given(&self, class: ErrorClass) -> bool {
        self.given
            .as_ref()
            .is_some_and(|given| given.class == Some(class))
    }

    /// Whether the caller got a response that is no error.
    pub fn was_given_success(&self) -> bool {
        self.given
            .as_ref()
            .is_some_and(|given| given.code.is_none())
    }

    /// The body that the caller got, if it got a success.
    pub fn given_body(&self) -> Option<&Value> {
        let given = self.given.as_ref().filter(|given| given.code.is_none())?;
        given.body.as_ref().or(self.answer())
    }

    /// Whether this resource made the call, or is one of the few that may have.
    pub fn may_be_of(&self, address: &str) -> bool {
        self.owners.iter().any(|owner| owner == address)
    }

    /// The resource that made the call, if that is certain.
    pub fn owner(&self) -> Option<&str> {
        match &self.owners[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// Whether the cloud gave no response of its own: the emulator lacks the call, the connection failed, or the guard
    /// refused the call.
    pub fn was_not_served(&self) -> bool {
        self.cloud.failure(&self.call).is_some()
    }

    /// Notes a flaw in the response, and lowers its grade to match.
    pub fn add_flaw(&mut self, flaw: Flaw) {
        self.grade = self.grade.max(Some(flaw.grade));
        if !self.flaws.contains(&flaw) {
            self.flaws.push(flaw);
        }
    }

    /// Marks a call as one that changes nothing, whatever its operation's name says.
    pub fn mark_as_read(&mut self) {
        self.write = false;
        self.role = Role::Read;
    }

    /// Whether an SDK marked this call and `other` as attempts at the same call.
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
    /// The guard kept the call from reaching the account.
    Forbidden {
        reason: String,
    },
    /// The cloud could not be reached or broke off: the call may have happened.
    Unknown {
        reason: String,
    },
}

impl CloudResponse {
    /// Says why the call with this name got no response of the cloud's own, if it got none.
    pub fn failure(&self, call: &str) -> Option<String> {
        match self {
            Self::Unsupported { reason } => {
                Some(format!("the emulator cannot do {call}: {reason}"))
            }
            Self::Forbidden { reason } => Some(format!("the guard refused {call}: {reason}")),
            Self::Unknown { reason } => {
                Some(format!("the sandbox did not answer {call}: {reason}"))
            }
            Self::NotSent | Self::Done { .. } | Self::Refused { .. } => None,
        }
    }
}

/// The record of a fault that hit a call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fired {
    /// An index into the step's faults.
    pub rule: usize,
    /// What was done, for the timeline: "answer dropped".
    pub effect: String,
    pub signal: Option<Signal>,
}
