//! Findings, as the checks raise them and as they are reported.

use serde::{Deserialize, Serialize};

use super::signature::{Detail, Setting, Signature};
use super::timeline::{StackEntry, Step};
use crate::history::FindingKind::*;
use crate::history::{CallRecord, Change, ErrorFacts, FindingKind, Seconds, StepId};
use crate::model::ObjectId;
use crate::support::Place;

/// A rule that a check found broken. It becomes a finding, unless it is the consequence of another.
#[derive(Clone, Debug, Default)]
pub(super) struct Violation {
    pub kind: FindingKind,
    /// The step after which it showed.
    pub step: StepId,
    pub stack: String,
    pub resource: Option<String>,
    pub object: Option<ObjectId>,
    pub message: String,
    /// The call that caused it, where the check knows one.
    pub call: Option<u64>,
    /// What the suite wrote, for an `expect` or an `assert` that does not hold.
    pub place: Option<Place>,
    pub detail: Option<String>,
    /// What the engine's error says, if `message` quotes one.
    pub error: ErrorFacts,
    /// Why the program is to blame, where the check knows that it is.
    pub program_blame: Option<String>,
    /// Who is to blame and why, where the check has itself weighed the evidence.
    pub ruling: Option<(Blame, String)>,
    /// What went wrong, in words that are the same on every run, such as the names of attributes.
    pub particulars: Vec<String>,
    /// The planned change, for an unstable plan.
    pub change: Option<Change>,
    /// The program has never applied cleanly, so this failure may be its own.
    pub never_applied: bool,
}

impl Violation {
    pub fn new(kind: FindingKind, step: &Step<'_>, message: String) -> Self {
        Self {
            kind,
            step: step.id,
            stack: step.info.stack.clone(),
            message,
            ..Self::default()
        }
    }

    pub fn on(self, address: Option<&str>) -> Self {
        Self {
            resource: address.map(str::to_owned),
            ..self
        }
    }

    pub fn of_entry(self, held: Option<StackEntry<'_>>) -> Self {
        match held {
            Some(held) => Self {
                stack: held.stack.to_owned(),
                ..self.on(Some(&held.entry.address))
            },
            None => self,
        }
    }

    pub fn caused_by(self, call: Option<&CallRecord>) -> Self {
        Self {
            call: call.map(|call| call.id),
            ..self
        }
    }

    pub fn about(self, object: &ObjectId) -> Self {
        Self {
            object: Some(object.clone()),
            ..self
        }
    }

    /// Adds a word to its signature.
    pub fn with(mut self, detail: Detail, value: &str) -> Self {
        self.particulars.push(detail.word(value));
        self
    }

    pub fn shares_resource(&self, other: &Self) -> bool {
        self.resource.is_some() && self.resource == other.resource && self.stack == other.stack
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub blame: Blame,
    #[serde(default)]
    pub signature: Signature,
    #[serde(skip)]
    pub setting: Setting,
    pub resource: Option<String>,
    /// Under Pulumi, the resource's URN.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub urn: Option<String>,
    /// The engine that it showed under.
    #[serde(default)]
    pub engine: String,
    pub message: String,
    pub fault: Option<Cause>,
    /// The reason for `blame`, with its evidence.
    pub reason: String,
    /// Whether an entry of `known`, or of a baseline file, excuses it.
    pub known: bool,
    /// In a case with a lag: whether it was gone once that had passed.
    pub healed: Option<bool>,
    /// For an orphan under Pulumi: whether the state still has its create as a pending operation.
    pub pending: Option<bool>,
    pub stack: String,
    /// The step of the history after which it showed.
    pub step: StepId,
    pub object: Option<ObjectId>,
    pub place: Option<Place>,
    /// A panic's stack.
    pub detail: Option<String>,
    pub timeline: Vec<KeyEvent>,
    pub consequences: Vec<Consequence>,
    /// Whether the baseline lacks it. `None` if there is no baseline, or it did not try the case.
    pub new: Option<bool>,
    /// There is a baseline, and it says nothing about this finding.
    #[serde(default)]
    pub not_compared: bool,
    /// The build that an `upgrade` trial starts from did this, so it says nothing about the build under test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_old_build: bool,
    #[serde(skip)]
    pub weight: Weight,
}

/// What a finding does to the verdict of its case.
///
/// Judging a history sets it first. Then an exploration's own rules, the `--against` build and a baseline file may each
/// change it, in that order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Weight {
    #[default]
    Ignored,
    /// The case is `known` rather than a pass.
    Excused,
    /// The case is inconclusive: nothing shows whose fault the finding is, or whether it is new.
    Undecided,
    Fails,
}

impl Finding {
    /// Whether it did harm, and a provider could have prevented it.
    pub fn is_providers_bug(&self) -> bool {
        self.blame == Blame::Provider && self.kind != FindingKind::GaveUp && !self.of_old_build
    }

    /// The finding of a case whose first command fails with this error, though it works on the `--against` build.
    pub fn of_lost_program(engine: &str, error: &str) -> Self {
        Self {
            kind: Expectation,
            blame: Blame::Unknown,
            signature: Signature("-/expectation/create/-/- (fails)".into()),
            setting: Setting {
                phase: "create",
                ..Setting::default()
            },
            resource: None,
            urn: None,
            engine: engine.into(),
            message: format!("the program runs only on the build of --against: {error}"),
            fault: None,
            reason: "the two builds differ, and no call shows which of them is right".into(),
            known: false,
            healed: None,
            pending: None,
            stack: String::new(),
            step: 0,
            object: None,
            place: None,
            detail: None,
            timeline: Vec::new(),
            consequences: Vec::new(),
            new: Some(true),
            not_compared: false,
            of_old_build: false,
            weight: Weight::Fails,
        }
    }

    /// Whether it would count as new if the `--against` build lacked it.
    pub fn can_be_new(&self) -> bool {
        self.blame != Blame::Sandbox && !self.of_old_build
    }

    /// Whether a reproduction that gives this finding has shown the one that it was written for.
    pub fn reproduces(&self, wanted: &Self) -> bool {
        // A suite also answers for its teardown, and a failure there may then be named as the cause of the wanted one.
        let follows = self.blame == wanted.blame
            && self
                .consequences
                .iter()
                .any(|so| (so.kind, &so.resource) == (wanted.kind, &wanted.resource));
        // A suite says `expect: success` where a trial has `gave-up`.
        let fails_as_written = self.kind == Expectation && wanted.kind == GaveUp;
        // A suite's own `expect` is known by its line, which a trial's is not.
        let is_same_expectation = self.place.is_some()
            && wanted.place.is_none()
            && (self.kind, &self.resource, self.blame)
                == (wanted.kind, &wanted.resource, wanted.blame);
        follows
            || fails_as_written
            || is_same_expectation
            || self.signature.covers(&wanted.signature)
    }

    /// Whether it can fail a case. Only a provider's bug fails a trial.
    pub fn can_fail(&self, is_trial: bool) -> bool {
        if is_trial {
            self.is_providers_bug()
        } else {
            self.blame != Blame::Sandbox
        }
    }

    /// Sorts findings by how much they need a maintainer, the most first.
    pub fn urgency(&self) -> (Standing, usize) {
        let standing = match self.blame {
            _ if self.of_old_build => Standing::OldBuild,
            Blame::Provider if self.is_providers_bug() => Standing::Bug,
            _ if self.new == Some(true) => Standing::New,
            Blame::Provider => Standing::GaveUp,
            Blame::Unknown => Standing::Unproven,
            Blame::Sandbox | Blame::Program | Blame::Engine | Blame::Api => Standing::Unpreventable,
        };
        (
            standing,
            HARM.iter().take_while(|kind| **kind != self.kind).count(),
        )
    }
}

/// The kinds of finding, the most harmful first.
const HARM: [FindingKind; 16] = [
    CorruptState,
    Crash,
    LostUpdate,
    Residue,
    Orphan,
    Alias,
    WriteOnRead,
    MissedDrift,
    Stuck,
    Ghost,
    Mismatch,
    Leak,
    Hang,
    UnstablePlan,
    Expectation,
    GaveUp,
];

/// The part of a report that a finding goes in. Its text is that part's heading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Standing {
    #[strum(to_string = "The provider's bugs")]
    Bug,
    #[strum(to_string = "Other findings that are new")]
    New,
    #[strum(to_string = "With no evidence of whose fault it is")]
    Unproven,
    #[strum(to_string = "Gave up on a passing fault, with state still true")]
    GaveUp,
    #[strum(to_string = "Crashes of the old build, which an upgrade starts from")]
    OldBuild,
    #[strum(to_string = "What no provider could prevent")]
    Unpreventable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Blame {
    Sandbox,
    Program,
    Engine,
    Api,
    Provider,
    /// Nothing on the wire shows whose fault it is.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub call: String,
    #[serde(rename = "do")]
    pub kind: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyEvent {
    pub at: Seconds,
    pub text: String,
    /// The part of the suite that caused the event: "fault, suite.yaml:14".
    pub mark: Option<String>,
    /// Whether this is the end of a command that ran with faults off.
    #[serde(skip)]
    pub is_settling: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Consequence {
    pub kind: FindingKind,
    pub resource: Option<String>,
    pub message: String,
}
