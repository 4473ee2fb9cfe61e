//! What a step set out to do, and how it ended.

use std::collections::BTreeMap;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::change::{Change, ChangeKind};
use super::diagnostic::{Diagnostic, PanicSite};
use crate::model::{Action, FaultKind, Rule};
use crate::support::Place;

/// Time since the case started.
pub type Seconds = f64;
/// The position of a step in its history, from 0.
pub type StepId = usize;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepInfo {
    pub phase: Phase,
    pub action: Action,
    pub stack: String,
    pub place: Option<Place>,
    pub faults: Vec<FaultInfo>,
    pub expect: Expect,
    /// Where the suite wrote `expect`. `None` for a default.
    pub expect_place: Option<Place>,
    /// The step brings a new program, variables or providers.
    pub reconfigured: bool,
    /// It has a `target`, or does not refresh.
    pub targeted: bool,
    /// An out-of-band change that no plan may undo.
    pub keep: bool,
    /// The step whose saved plan this one applies.
    pub saved_plan: Option<StepId>,
    /// Resources (`type.name`) whose text calls a function such as `timestamp()`. Only older histories have any.
    pub volatile: Vec<String>,
    /// Set for a step inside a `parallel`, which is itself recorded after them all, as their join.
    #[serde(default)]
    pub branch: Option<Branch>,
    /// The timeout of a command that is let run past it, to see how the provider ends.
    #[serde(default)]
    pub soft_timeout: Option<Seconds>,
    /// The paths that the step's `edit` sets or removes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<String>,
    /// The step takes over a state with other builds of its providers.
    #[serde(default)]
    pub upgraded: bool,
    /// The step is an update that is compared with a fresh apply.
    #[serde(default)]
    pub compared: bool,
    /// The step is a part of that fresh apply.
    #[serde(default)]
    pub fresh: bool,
    /// The resources that the step is told to replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Branch {
    pub index: usize,
    /// How many of the step's faults, from the first, are the `parallel`'s own.
    pub shared_faults: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// The prerequisites' apply and destroy, which are never judged.
    Setup,
    #[default]
    Suite,
    Settle,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FaultInfo {
    pub call: String,
    #[serde(rename = "do")]
    pub kind: FaultKind,
    pub place: Place,
}

impl From<&Rule> for FaultInfo {
    fn from(rule: &Rule) -> Self {
        Self {
            call: rule.call.to_string(),
            kind: rule.name,
            place: rule.place.clone(),
        }
    }
}

impl FaultInfo {
    pub fn is_lag(&self) -> bool {
        self.kind == FaultKind::Lag
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expect {
    #[default]
    Success,
    Any,
    Failure,
    /// A regular expression that some error must match.
    Error(String),
    Empty,
    Changes,
    /// The command succeeds, or is refused with an ordinary error.
    Clean,
    /// The plan succeeds, and each of its changes is an unstable plan.
    Stable,
    /// `None` stands for no change.
    Actions(BTreeMap<String, Option<ChangeKind>>),
}

impl Expect {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failure | Self::Error(_))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub exit: Exit,
    pub errors: Vec<Diagnostic>,
    /// The panic message and stack of the engine or a provider.
    pub panic: Option<String>,
    #[serde(skip)]
    pub panic_site: Option<PanicSite>,
    /// `None` if the command made no plan, or did not finish it.
    pub plan: Option<Vec<Change>>,
    pub work: Vec<Work>,
    /// The spans in which the engine was refreshing a resource or reading a data source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refreshes: Vec<Refresh>,
    /// Why the command failed, if its calls show that the local cloud kept it from ever succeeding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dead_end: Option<String>,
    /// The file in which the engine left a state that its backend did not take.
    #[serde(default)]
    pub unsaved: Option<String>,
    /// The command could not get the state's lock.
    #[serde(default)]
    pub locked_out: bool,
    /// The command failed after it was refused a file or a program outside its case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_confined: bool,
    /// A provider went away in the middle of a call.
    #[serde(default)]
    pub provider_died: bool,
    /// Whether an error matched the step's `expect` before its secrets were masked.
    #[serde(default)]
    pub had_expected_error: Option<bool>,
    /// What a plan would do that changes no object, such as "move a to b", or what a refresh did to the state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub state_changes: Vec<String>,
    /// Under Pulumi, the URN of each address that the command met.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub urns: BTreeMap<String, String>,
    /// Under Pulumi, the command as its user would type it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Outcome {
    pub fn has_error(&self, pattern: &str) -> bool {
        let mut texts = self
            .errors
            .iter()
            .map(|error| &error.message)
            .chain(&self.panic);
        Regex::new(pattern).is_ok_and(|pattern| texts.any(|text| pattern.is_match(text)))
    }

    /// The errors that the engine gives for one resource.
    pub fn errors_of(&self, address: &str) -> impl Iterator<Item = &Diagnostic> {
        self.errors
            .iter()
            .filter(move |error| error.address.as_deref() == Some(address))
    }

    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Succeeded
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    #[default]
    Succeeded,
    Failed,
    /// The engine died of a signal.
    Killed,
    TimedOut,
}

/// The span in which the engine was changing one resource.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub address: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub kind: ChangeKind,
    pub started: Seconds,
    /// `None` if the engine never reported an end.
    pub ended: Option<Seconds>,
    pub completed: bool,
}

impl Work {
    pub fn spans(&self, time: Seconds) -> bool {
        self.started <= time && self.ended.is_none_or(|ended| time <= ended)
    }
}

/// The span in which the engine was reading one resource or data source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refresh {
    pub address: String,
    pub started: Seconds,
    /// `None` if the engine never reported an end.
    pub ended: Option<Seconds>,
}
