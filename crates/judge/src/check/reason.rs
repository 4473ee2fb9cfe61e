//! Why a case is inconclusive or skipped, or fails other than by a finding. Results store each as its text.

use serde::{Serialize, Serializer};

use crate::history::{FindingKind, SkipReason};
use crate::model::{Action, ObjectId};

#[derive(Clone, Debug, PartialEq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "{why}")]
    Skipped { why: SkipReason, strict: bool },
    /// An entry of `known` found too few findings. Unlike a doubt, this fails the case.
    #[strum(
        to_string = "the known {kind} ({place}) no longer shows: the bug looks fixed, so remove the entry"
    )]
    LooksFixed { kind: FindingKind, place: String },
    #[strum(to_string = "{0}")]
    SandboxGap(String),
    #[strum(to_string = "{action} failed, and {gap}")]
    FailedInSandbox { action: Action, gap: String },
    #[strum(to_string = "{0}")]
    HarnessFailed(String),
    #[strum(to_string = "nothing was written, since the guard would refuse {0}")]
    NotAdmitted(String),
    /// The guard refused a call while the case ran.
    #[strum(to_string = "{0}")]
    Guarded(String),
    #[strum(
        to_string = "{action} was kept inside the program's copy, and only --trust-program lets it out: {error}"
    )]
    Confined { action: Action, error: String },
    #[strum(to_string = "the run stopped before the case had ended")]
    Stopped,
    #[strum(to_string = "the setup program failed: {0}")]
    SetupFailed(String),
    #[strum(
        to_string = "the first {action} failed with no fault, and no `expect` says that it should: {error}"
    )]
    FirstCommandFailed { action: Action, error: String },
    #[strum(to_string = "nothing shows that the program can work, and {0}")]
    NeverApplied(String),
    #[strum(to_string = "the out-of-band call failed: {0}")]
    OutOfBandFailed(String),
    #[strum(
        to_string = "a process died during {0}, and no fault killed it; is the machine out of memory?"
    )]
    ProcessDied(Action),
    #[strum(to_string = "a plan succeeded, and its changes could not be read")]
    UnreadablePlan,
    #[strum(to_string = "{object} could not be read: {error}")]
    UnreadableObject { object: ObjectId, error: String },
    #[strum(to_string = "the fault {fault} {what}")]
    HoldExpired { fault: String, what: &'static str },
    #[strum(to_string = "the fault {fault} never fired; the {caller} made {calls}")]
    NeverFired {
        fault: String,
        caller: String,
        calls: String,
    },
    #[strum(to_string = "the fault {0} matched a call, and changed nothing in its answer")]
    ChangedNothing(String),
    #[strum(to_string = "the lag on {calls} ({place}) changed no answer")]
    IdleLag { calls: String, place: String },
    #[strum(
        to_string = "{0}, and the checks saw it change nothing that is in state; if it is no drift, say `keep: true`"
    )]
    UnconfirmedDrift(String),
    #[strum(
        to_string = "nothing shows whether {0} was undone, since another change accounts for the apply; put an `apply` between them"
    )]
    EntangledDrift(String),
    #[strum(
        to_string = "the update could not be compared, since the fresh apply did not get through: {0}"
    )]
    NotCompared(String),
    #[strum(to_string = "the provider was still waiting when {0} was cut short")]
    CutShort(String),
    #[strum(to_string = "with --strict, every resource must be checked, and these are not: {0}")]
    Unchecked(String),
    /// A fault or a drift touched a resource that no check can see, and the verdict needs a read of the cloud.
    #[strum(
        to_string = "no check can see {resource} in the cloud, so nothing shows what {cause} did to it"
    )]
    Unseen { resource: String, cause: String },
    #[strum(to_string = "its finding did not show again with --isolated")]
    NotConfirmed,
    #[strum(to_string = "the baseline is inconclusive: {0}")]
    BaselineInconclusive(String),
}

impl Reason {
    /// Whether the reason makes a case inconclusive. Only `LooksFixed` does not.
    pub fn is_doubt(&self) -> bool {
        !matches!(self, Self::LooksFixed { .. })
    }

    /// Whether the reason is a limit of the sandbox or a refusal by the guard. Some errors reach the history only as
    /// text, so those are searched for the words that the harness uses.
    pub fn is_about_sandbox(&self) -> bool {
        if let Self::SetupFailed(error) | Self::UnreadableObject { error, .. } = self {
            return ["the emulator", "the sandbox", "the guard "]
                .iter()
                .any(|words| error.contains(words));
        }
        matches!(
            self,
            Self::NotAdmitted(_)
                | Self::Guarded(_)
                | Self::SandboxGap(_)
                | Self::FailedInSandbox { .. }
        )
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
