//! What was not tried, and why not.

use serde::{Deserialize, Serialize};

use crate::check::Reason;
use crate::history::{SkipReason, TrialKind};

/// What the ledger counts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Unit {
    /// A case of a suite. An exploration has the other units in its place.
    Case,
    Program,
    Resource,
    Trial,
    /// Something for which no trial could be planned, such as a resource's arguments or a whole kind of trial.
    Omission,
}

/// Why something was not tried. Users store these names in baseline files.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Why {
    OverBudget,
    Interrupted,
    HarnessFailed,
    Unreadable,
    BadInput,
    NeedsTrust,
    Requires,
    SandboxGap,
    GuardRefuses,
    ProgramFails,
    ProviderFails,
    NoCalls,
    Unseen,
    NothingToHit,
    Refused,
    NewlyRefused,
    NotCompared,
    TooSlow,
    NotConfirmed,
    BaselineInconclusive,
    Unplannable,
    Implied,
    SameBlock,
    NotSampled,
    NotSelected,
    /// A saved run of an earlier release has its reasons only as text.
    Unrecorded,
}

impl Why {
    /// The reason in words, to follow a count such as "12 trials".
    pub fn text(self) -> &'static str {
        match self {
            Self::OverBudget => "the budget had run out",
            Self::Interrupted => "the run was interrupted",
            Self::HarnessFailed => "the harness failed",
            Self::Unreadable => "the source cannot be read",
            Self::BadInput => "a value or a build is missing, or is not allowed",
            Self::NeedsTrust => "only --trust-program would allow it",
            Self::Requires => "the run lacks a flag that is required",
            Self::SandboxGap => "the sandbox cannot run it",
            Self::GuardRefuses => "the guard would refuse a call",
            Self::ProgramFails => {
                "the program is at fault, or asks for what this sandbox does not have"
            }
            Self::ProviderFails => "the provider fails with no fault",
            Self::NoCalls => "no call goes to AWS or to a target",
            Self::Unseen => "no check can see the resource in the cloud",
            Self::NothingToHit => "the fault had nothing to act on",
            Self::Refused => "the provider or the cloud refuses the change",
            Self::NewlyRefused => "the change is refused, though the build of --against takes it",
            Self::NotCompared => "the update could not be compared with a fresh apply",
            Self::TooSlow => "the provider was still waiting when its time was up",
            Self::NotConfirmed => "the finding did not show again with --isolated",
            Self::BaselineInconclusive => "the build of --against is inconclusive",
            Self::Unplannable => "no trial can be made of it",
            Self::Implied => "implied by a sample of the same fault, and not run",
            Self::SameBlock => "the first instance of the block stands for the others",
            Self::NotSampled => "only shared code reaches the type, and it is not in the sample",
            Self::NotSelected => "no trial was planned and selected",
            Self::Unrecorded => "the saved run gives its reason as text",
        }
    }

    /// Whether this reason would recur in another run, unlike an exhausted budget or an interrupt. Only a gap with such
    /// a reason can be accepted in a baseline file, or be excused because both builds have it.
    pub fn is_lasting(self) -> bool {
        !matches!(
            self,
            Self::OverBudget | Self::Interrupted | Self::HarnessFailed
        )
    }

    /// The most serious of a case's reasons, which is the earliest in this enum. `None` if nothing is in doubt.
    pub fn of_reasons(reasons: &[Reason]) -> Option<Self> {
        reasons.iter().filter_map(Self::of_reason).min()
    }

    /// Classifies one reason from a case's judgement. Returns `None` for a reason that leaves the case conclusive.
    fn of_reason(reason: &Reason) -> Option<Self> {
        Some(match reason {
            Reason::LooksFixed { .. } => return None,
            Reason::Skipped {
                why: SkipReason::OverBudget,
                ..
            } => Self::OverBudget,
            Reason::Skipped {
                why: SkipReason::Requires(_),
                ..
            } => Self::Requires,
            Reason::Stopped => Self::Interrupted,
            Reason::HarnessFailed(_) | Reason::ProcessDied(_) | Reason::UnreadablePlan => {
                Self::HarnessFailed
            }
            Reason::Confined { .. } => Self::NeedsTrust,
            Reason::NotAdmitted(_) | Reason::Guarded(_) => Self::GuardRefuses,
            Reason::SandboxGap(_)
            | Reason::FailedInSandbox { .. }
            | Reason::UnreadableObject { .. }
            | Reason::UnconfirmedDrift(_) => Self::SandboxGap,
            Reason::SetupFailed(_)
            | Reason::FirstCommandFailed { .. }
            | Reason::NeverApplied(_) => Self::ProgramFails,
            Reason::OutOfBandFailed(_) => Self::Refused,
            Reason::HoldExpired { .. }
            | Reason::NeverFired { .. }
            | Reason::ChangedNothing(_)
            | Reason::IdleLag { .. }
            | Reason::EntangledDrift(_) => Self::NothingToHit,
            Reason::Unchecked(_) | Reason::Unseen { .. } => Self::Unseen,
            Reason::NotCompared(_) => Self::NotCompared,
            Reason::CutShort(_) => Self::TooSlow,
            Reason::NotConfirmed => Self::NotConfirmed,
            Reason::BaselineInconclusive(_) => Self::BaselineInconclusive,
        })
    }
}

/// Something that an exploration did not try, and that has no case of its own among the results.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gap {
    pub unit: Unit,
    pub name: String,
    pub why: Why,
    /// The particulars, such as the error with which a change was refused.
    pub detail: String,
    /// The program and the resource that the gap belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The kind of a trial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<TrialKind>,
}

impl Gap {
    pub fn new(unit: Unit, name: impl Into<String>, why: Why) -> Self {
        Self {
            unit,
            name: name.into(),
            why,
            detail: why.text().into(),
            program: None,
            resource: None,
            kind: None,
        }
    }

    /// The gap with these particulars in the place of its reason's general text.
    pub fn because(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    /// Whether the gap makes the run inconclusive, unless it is excused. A gap caused by the budget never does so
    /// alone: `Doubt::Shortfall` checks instead that each resource type had a trial of each kind.
    pub fn is_inconclusive(&self) -> bool {
        match self.why {
            Why::OverBudget => false,
            Why::NewlyRefused | Why::Interrupted | Why::HarnessFailed => true,
            _ => self.unit == Unit::Program,
        }
    }

    /// The gap as a line of `not_tried`.
    pub fn line(&self) -> String {
        format!("{}: {}", self.name, self.detail)
    }

    /// Reads a line of `not_tried`, which is all that releases up to 29776aa stored.
    pub fn from_line(line: &str) -> Self {
        let (name, detail) = line.split_once(": ").unwrap_or((line, ""));
        if detail == Why::OverBudget.text() {
            return Self::new(Unit::Trial, name, Why::OverBudget);
        }
        Self::new(Unit::Omission, name, Why::Unrecorded).because(detail)
    }
}
