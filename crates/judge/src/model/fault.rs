//! The fault rules and lag rules that a suite can write.

use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use super::edit::Edit;
use super::fault_kind::FaultKind;
use super::filter;
use crate::support::{Place, plain_text};

/// The default limit on how long a held call waits for other calls.
pub const LONGEST_HOLD: Duration = Duration::from_secs(60);

/// The engine's request that a provider create, update or delete one resource. A `kill` fault can name it as its call.
pub const PLUGIN_APPLY: &str = "plugin:ApplyResourceChange";

/// A call's name without the GraphQL or JSON-RPC operation that may end it.
pub fn without_procedure(call: &str) -> &str {
    call.split_once('#').map_or(call, |(start, _)| start)
}

/// `service:Operation`, with globs.
#[derive(Clone, Debug)]
pub struct CallPattern(WildMatch);

impl CallPattern {
    pub fn new(text: &str) -> Self {
        Self(WildMatch::new(text))
    }

    /// A pattern that ends with a path also matches each GraphQL or JSON-RPC call to that path.
    pub fn matches(&self, call: &str) -> bool {
        self.0.matches(call) || self.0.matches(without_procedure(call))
    }
}

impl std::fmt::Display for CallPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub call: CallPattern,
    /// The suite's word for the fault.
    pub name: FaultKind,
    pub fault: Fault,
    /// The suite's `where`; null matches every call.
    pub filter: Value,
    pub after: Option<CallPattern>,
    pub until: Option<CallPattern>,
    /// The limit on every wait for another call.
    pub within: Duration,
    pub nth: u32,
    pub span: Span,
    pub place: Place,
}

/// How long a fault rule keeps firing.
#[derive(Clone, Copy, Debug)]
pub enum Span {
    Times(u32),
    All,
    /// The rule stays on for this long, from the first time that it fires.
    For(Duration),
}

#[derive(Clone, Debug)]
pub enum Fault {
    DropRequest,
    DropResponse,
    Error(Refusal),
    Throttle,
    Deny,
    Hold,
    Delay(Duration),
    Stale,
    Edit(Edit),
    /// Reverses the lists at these paths of the response.
    Reorder(Vec<Vec<String>>),
    /// Writes the JSON texts at these paths of the response another way.
    Respell(Vec<Vec<String>>),
    /// Gives an empty page first, and the real response as the next.
    Page,
    Kill(Kill),
    Barrier(usize),
    Conflict(Refusal),
    /// Fails a Cloud Control request that was accepted, before or after it has done its work.
    Fail {
        refusal: Refusal,
        before: bool,
    },
    /// Keeps a Cloud Control request in progress, for a time or for the rest of the step.
    Stall(Option<Duration>),
}

impl Fault {
    /// Whether the caller gets no true response, so that it can only wait to try again.
    pub fn turns_caller_away(&self) -> bool {
        matches!(
            self,
            Self::DropRequest
                | Self::DropResponse
                | Self::Error(_)
                | Self::Throttle
                | Self::Deny
                | Self::Stale
        )
    }

    /// The values that the suite gave the fault, as in "removes Role.Tags". The text is empty if there are none.
    pub fn values_in_words(&self) -> String {
        match self {
            Self::Error(refusal) | Self::Conflict(refusal) | Self::Fail { refusal, .. } => {
                refusal.code.clone().unwrap_or_default()
            }
            Self::Delay(duration) => humantime::format_duration(*duration).to_string(),
            Self::Edit(Edit { set, remove }) => {
                let set = set
                    .iter()
                    .map(|(path, value)| format!("sets {} to {value}", path.join(".")));
                let removed = remove
                    .iter()
                    .map(|path| format!("removes {}", path.join(".")));
                set.chain(removed).join(", ")
            }
            Self::Reorder(paths) | Self::Respell(paths) => {
                paths.iter().map(|path| path.join(".")).join(", ")
            }
            _ => String::new(),
        }
    }
}

/// What the suite says of an error. The rest comes from the service's model.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: Option<String>,
    pub message: Option<String>,
    pub status: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub struct Kill {
    pub signal: Signal,
    pub victim: Victim,
    /// How many times the signal is sent. Engines take a second interrupt as an order to stop at once.
    pub count: u32,
    /// Whether the signal is sent before the cloud sees the call, rather than after it has done it.
    pub before: bool,
}

impl Kill {
    /// What the fault does to the call that it fires on.
    pub fn in_words(self) -> String {
        let held = if self.before { "request" } else { "answer" };
        let signal = match self.signal {
            Signal::Kill => "SIGKILL",
            Signal::Interrupt => "SIGINT",
            Signal::Terminate => "SIGTERM",
        };
        format!("{held} held, {signal} sent")
    }
}

/// The processes that a `kill` fault sends its signal to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Victim {
    All,
    Engine,
    Provider,
}

impl Rule {
    /// The rule with its placeholders filled in.
    pub fn filled<E>(&self, fill: impl Fn(&Value) -> Result<Value, E>) -> Result<Self, E> {
        let mut rule = Self {
            filter: fill(&self.filter)?,
            ..self.clone()
        };
        match &mut rule.fault {
            Fault::Error(refusal) | Fault::Conflict(refusal) | Fault::Fail { refusal, .. } => {
                if let Some(message) = &mut refusal.message {
                    let filled = fill(&Value::from(message.as_str()))?;
                    *message = plain_text(&filled);
                }
            }
            Fault::Edit(edit) => {
                for (_, value) in &mut edit.set {
                    *value = fill(value)?;
                }
            }
            Fault::DropRequest
            | Fault::DropResponse
            | Fault::Throttle
            | Fault::Deny
            | Fault::Hold
            | Fault::Reorder(_)
            | Fault::Respell(_)
            | Fault::Page
            | Fault::Delay(_)
            | Fault::Stale
            | Fault::Kill(_)
            | Fault::Barrier(_)
            | Fault::Stall(_) => {}
        }
        Ok(rule)
    }

    /// Whether the rule is aimed at the engine's request to a provider, and not at a call to the cloud.
    pub fn is_for_plugin(&self) -> bool {
        self.call.to_string() == PLUGIN_APPLY
    }

    pub fn matches(&self, call: &str, params: &Value) -> bool {
        self.call.matches(call) && filter::matches(&self.filter, params)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Signal {
    Kill,
    Interrupt,
    Terminate,
}

#[derive(Clone)]
pub struct LagRule {
    pub service: String,
    /// How long other services take to see a write.
    pub lasts: Duration,
    /// How long the service's own reads take to see a write.
    pub reads: Duration,
    pub flips: bool,
    pub place: Place,
}
