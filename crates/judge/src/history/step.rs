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

/// A time moved by some seconds. The result is in whole microseconds, so that it is read from a file as it was written.
pub fn shifted(time: Seconds, by: Seconds) -> Seconds {
    ((time + by) * 1e6).round() / 1e6
}

/// What a step set out to do, as it is recorded when the step starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepInfo {
    /// The part of the case that the step belongs to.
    pub phase: Phase,
    /// The kind of the step, such as an apply or an assertion.
    pub action: Action,
    /// The name of the stack that the step works on.
    pub stack: String,
    /// Where the suite wrote the step. `None` for a step that the harness added.
    pub place: Option<Place>,
    /// The fault rules that are on during the step, followed by the case's lag rules.
    pub faults: Vec<FaultInfo>,
    /// How the step is expected to end.
    pub expect: Expect,
    /// Where the suite wrote `expect`. `None` if the step has the default expectation.
    pub expect_place: Option<Place>,
    /// The step brings a new program, variables or providers.
    pub reconfigured: bool,
    /// The step has a `target` or skips the refresh, so its command may not look at every resource.
    pub targeted: bool,
    /// The step is an out-of-band change that no plan may undo.
    pub keep: bool,
    /// The earlier step whose saved plan this step applies.
    pub saved_plan: Option<StepId>,
    /// The resources (`type.name`) whose text calls a function such as `timestamp()`. Only older histories have any.
    pub volatile: Vec<String>,
    /// The step's position inside a `parallel`. The `parallel` itself is recorded after all its branches, as their join.
    #[serde(default)]
    pub branch: Option<Branch>,
    /// The timeout of the step's command, if the command may run past it to show how the provider ends.
    #[serde(default)]
    pub soft_timeout: Option<Seconds>,
    /// The paths that the step's `edit` sets or removes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<String>,
    /// What the step's `edit` does, in words and with its values. There is one text for each change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<String>,
    /// The paths whose values the step's `edit` makes unknown until apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made_unknown: Vec<String>,
    /// The step takes over a state with other builds of its providers.
    #[serde(default)]
    pub upgraded: bool,
    /// The step is an update that is compared with a fresh apply.
    #[serde(default)]
    pub compared: bool,
    /// The step is a part of the fresh apply with which an update is compared.
    #[serde(default)]
    pub fresh: bool,
    /// The resources that the step is told to replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<String>,
    /// The resource whose object a `disappear` step deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disappeared: Option<String>,
}

/// The position of a step inside a `parallel`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Branch {
    /// The number of the branch that the step is in.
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

/// What a history keeps of a fault rule or a lag rule.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FaultInfo {
    /// The pattern of the calls that the rule is aimed at.
    pub call: String,
    /// The kind of fault that the rule injects.
    #[serde(rename = "do")]
    pub kind: FaultKind,
    /// The fault's own values in words, such as the code of an error. It is empty for a fault that has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub values: String,
    /// Where the suite wrote the rule.
    pub place: Place,
}

impl From<&Rule> for FaultInfo {
    fn from(rule: &Rule) -> Self {
        Self {
            call: rule.call.to_string(),
            kind: rule.name,
            values: rule.fault.values_in_words(),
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
    /// The command fails, with an error that matches this regular expression.
    Error(String),
    Empty,
    Changes,
    /// The command succeeds, or is refused with an ordinary error.
    Clean,
    /// The plan succeeds. Each change in the plan is reported as an `unstable-plan`.
    Stable,
    /// The plan has these changes, by address. `None` stands for no change.
    Actions(BTreeMap<String, Option<ChangeKind>>),
}

impl Expect {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failure | Self::Error(_))
    }
}

/// How a step ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// How the step's command ended.
    pub exit: Exit,
    /// The errors that the command reported.
    pub errors: Vec<Diagnostic>,
    /// The panic message and stack of the engine or a provider.
    pub panic: Option<String>,
    /// Where the panic happened. The site is not stored, and is worked out again from `panic`.
    #[serde(skip)]
    pub panic_site: Option<PanicSite>,
    /// The changes in the command's plan. `None` if the command made no plan, or did not finish it.
    pub plan: Option<Vec<Change>>,
    /// The spans in which the engine was changing a resource.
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
    /// The engine ran this very command in another trial. Here its calls were sent again, and got the same responses.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_replayed: bool,
}

impl Outcome {
    /// Moves every time in the outcome on by this much.
    pub fn delay(&mut self, by: Seconds) {
        for work in &mut self.work {
            work.started = shifted(work.started, by);
            work.ended = work.ended.map(|ended| shifted(ended, by));
        }
        for refresh in &mut self.refreshes {
            refresh.started = shifted(refresh.started, by);
            refresh.ended = refresh.ended.map(|ended| shifted(ended, by));
        }
    }

    /// Whether an error or the panic matches a regular expression. A pattern that is not valid matches nothing.
    pub fn has_error(&self, pattern: &str) -> bool {
        let Ok(pattern) = Regex::new(pattern) else {
            return false;
        };
        let messages = self.errors.iter().map(|error| &error.message);
        messages
            .chain(&self.panic)
            // A pattern may have been copied from the engine's own output, which starts each error like this.
            .any(|text| pattern.is_match(text) || pattern.is_match(&format!("Error: {text}")))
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
    /// The address of the resource.
    pub address: String,
    /// The type of the resource.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The change that the engine was making.
    pub kind: ChangeKind,
    /// When the engine began the change.
    pub started: Seconds,
    /// When the change ended. `None` if the engine never reported an end.
    pub ended: Option<Seconds>,
    /// The engine reported that the change succeeded.
    pub completed: bool,
}

impl Work {
    /// Whether the engine was making the change at this time.
    pub fn spans(&self, time: Seconds) -> bool {
        self.started <= time && self.ended.is_none_or(|ended| time <= ended)
    }
}

/// The span in which the engine was reading one resource or data source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refresh {
    /// The address of the resource or data source.
    pub address: String,
    /// When the engine began the read.
    pub started: Seconds,
    /// When the read ended. `None` if the engine never reported an end.
    pub ended: Option<Seconds>,
}
