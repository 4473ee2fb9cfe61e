//! A finding as it is reported.

use serde::{Deserialize, Serialize};

use super::lead::Lead;
use super::signature::{Setting, Signature};
use crate::history::FindingKind::*;
use crate::history::{Difference, FindingKind, Seconds, StepId};
use crate::model::{ObjectId, Site};
use crate::support::Place;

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
    /// The engine under which the finding showed.
    #[serde(default)]
    pub engine: String,
    pub message: String,
    pub fault: Option<Cause>,
    /// The reason for `blame`.
    pub reason: String,
    /// The calls that show the provider's mistake. A panic or an error may show one with no call at all.
    #[serde(default)]
    pub witness: Vec<Exhibit>,
    /// For a finding of unknown blame, the question that a run on the real cloud would settle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Whether the finding would not stand if a guess about the real API were wrong.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rests_on_guess: bool,
    /// Whether an entry of `known`, or of a baseline file, excuses the finding.
    pub known: bool,
    /// In a case with a lag, whether the finding was gone once the lag had passed.
    pub healed: Option<bool>,
    /// For an orphan under Pulumi: whether the state still has its create as a pending operation.
    pub pending: Option<bool>,
    pub stack: String,
    /// The step of the history after which the finding showed.
    pub step: StepId,
    pub object: Option<ObjectId>,
    pub place: Option<Place>,
    /// Where in the provider's source the finding arises, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    /// The call by which another run can find the site.
    #[serde(skip)]
    pub lead: Option<Lead>,
    /// The values that an unstable plan would change, or that an update did not carry out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// A panic's stack.
    pub detail: Option<String>,
    pub timeline: Vec<KeyEvent>,
    pub consequences: Vec<Consequence>,
    /// Whether the baseline lacks the finding. `None` if there is no baseline, or the baseline did not try the case.
    pub new: Option<bool>,
    /// Whether there is a baseline that says nothing about this finding.
    #[serde(default)]
    pub not_compared: bool,
    /// Whether the finding is of the build that an `upgrade` trial starts from, and not of the build under test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_old_build: bool,
    #[serde(skip)]
    pub weight: Weight,
}

/// What a finding does to the verdict of its case.
///
/// Judging a history sets the weight first. Then an exploration's own rules, the `--against` build and a baseline file
/// may each change the weight, in that order.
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
    /// Whether this is a residue whose update ended in an error, and not one that the provider reported as done.
    pub fn is_failed_update(&self) -> bool {
        self.kind == FindingKind::Residue && self.signature.0.contains(" (fails)")
    }

    /// Whether the finding did harm, and the provider under test could have prevented it.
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
            witness: Vec::new(),
            question: None,
            rests_on_guess: false,
            known: false,
            healed: None,
            pending: None,
            stack: String::new(),
            step: 0,
            object: None,
            place: None,
            site: None,
            lead: None,
            differences: Vec::new(),
            detail: None,
            timeline: Vec::new(),
            consequences: Vec::new(),
            new: Some(true),
            not_compared: false,
            of_old_build: false,
            weight: Weight::Fails,
        }
    }

    /// Whether the finding would count as new if the `--against` build lacked it.
    pub fn can_be_new(&self) -> bool {
        self.blame != Blame::Sandbox && !self.of_old_build
    }

    /// Whether this finding, of a suite that was written from a trial, shows the same bug as the trial's `wanted`.
    ///
    /// A signature that covers that of `wanted` shows the same bug. But a suite is judged by slightly other rules than a
    /// trial, so the suite can show the same bug in three other forms.
    pub fn reproduces(&self, wanted: &Self) -> bool {
        if self.signature.covers(&wanted.signature) {
            return true;
        }
        // A suite's teardown is judged too, and the wanted finding may be listed as a consequence of a failure there.
        let mut consequences = self.consequences.iter();
        let leads_to_it = consequences
            .any(|effect| effect.kind == wanted.kind && effect.resource == wanted.resource);
        // A suite says `expect: success` where a trial has `gave-up`.
        let fails_as_written = self.kind == Expectation && wanted.kind == GaveUp;
        // The signature of a suite's own `expect` has a digest of its line, and a trial's has none.
        let is_same_expectation = self.place.is_some()
            && wanted.place.is_none()
            && self.kind == wanted.kind
            && self.resource == wanted.resource;
        // Nothing holds a teardown to the protocol, so there the same error may have no witness.
        let has_same_blame = self.blame == wanted.blame;
        fails_as_written
            || (leads_to_it && (has_same_blame || self.blame == Blame::Unknown))
            || (is_same_expectation && has_same_blame)
    }

    /// Whether the finding can fail a case. Only a provider's bug fails a trial.
    pub fn can_fail(&self, is_trial: bool) -> bool {
        if is_trial {
            self.is_providers_bug()
        } else {
            self.blame != Blame::Sandbox
        }
    }

    /// A key that sorts the most urgent findings first: by the part of the report, then those that need no fault, and
    /// then by the harm of their kind.
    pub fn urgency(&self) -> impl Ord + use<> {
        let harm = HARM.iter().position(|kind| *kind == self.kind);
        (
            self.standing(),
            self.fault.is_some(),
            harm.unwrap_or(HARM.len()),
        )
    }

    /// The part of a report that the finding goes in.
    pub fn standing(&self) -> Standing {
        match self.blame {
            _ if self.of_old_build => Standing::OldBuild,
            Blame::Provider if self.is_providers_bug() => Standing::Bug,
            _ if self.new == Some(true) => Standing::New,
            Blame::Provider => Standing::GaveUp,
            Blame::Unknown => Standing::Unproven,
            Blame::Program | Blame::Engine | Blame::Api => Standing::Unpreventable,
            Blame::Sandbox => Standing::OfSandbox,
        }
    }
}

/// The kinds of finding, the most harmful first.
const HARM: [FindingKind; 17] = [
    CorruptState,
    BreakingChange,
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
    #[strum(to_string = "Of unknown blame")]
    Unproven,
    #[strum(to_string = "Failed on a temporary error, but state is correct")]
    GaveUp,
    #[strum(to_string = "Crashes of the old build, which an upgrade starts from")]
    OldBuild,
    #[strum(to_string = "What no provider could prevent")]
    Unpreventable,
    #[strum(to_string = "The sandbox's own faults")]
    OfSandbox,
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
    /// The finding rests on a guess, or has no witness.
    Unknown,
}

/// One call of a witness.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exhibit {
    /// The call's id in the history.
    pub id: u64,
    pub call: String,
    /// The start of the call's parameters, as JSON.
    pub request: String,
    /// The status and any error code that the provider got.
    pub response: String,
}

/// The fault or the out-of-band call that led to a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub call: String,
    #[serde(rename = "do")]
    pub kind: String,
}

/// One line of a finding's timeline, such as a faulted call or the end of a command.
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
