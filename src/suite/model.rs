//! A suite once it has been read and found sound.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::aws::Operation;
use crate::cloud::Catalog;
use crate::engine::{EngineKind, Program};
use crate::history::{Action, Expect, Known, Place};
use crate::proxy::{CallPattern, Rule};
use crate::query::Query;
use crate::toolchain::Source;
use crate::version::Constraint;

/// The stack of a step that names none.
pub const MAIN_STACK: &str = "main";
/// The stack of the setup program, which no step may name.
pub const SETUP_STACK: &str = "setup";

pub struct Suite {
    pub path: PathBuf,
    /// The file's name without its extension; its path, if another suite of the run has that name.
    pub name: String,
    pub providers: Providers,
    pub catalog: Catalog,
    pub cases: Vec<Arc<Case>>,
}

pub type Providers = BTreeMap<String, ProviderChoice>;

#[derive(Clone, Debug, PartialEq)]
pub enum ProviderChoice {
    Given(Source),
    /// The one from `--provider`.
    Candidate,
}

pub struct Case {
    pub name: String,
    pub about: Option<String>,
    pub issue: Option<String>,
    pub tags: Vec<String>,
    /// `None` leaves the choice to `--engine`.
    pub engines: Option<Vec<EngineKind>>,
    pub providers: Providers,
    pub program: Arc<Program>,
    pub setup: Option<Arc<Program>>,
    pub region: String,
    pub vars: Map<String, Value>,
    pub requires: Requires,
    pub exclusive: Option<String>,
    pub timeout: Duration,
    pub steps: Vec<Step>,
    pub settle: bool,
    pub known: Vec<KnownEntry>,
}

impl Case {
    pub fn engine_steps(&self) -> impl Iterator<Item = &EngineStep> {
        self.steps.iter().filter_map(|step| match &step.kind {
            StepKind::Engine(step) => Some(&**step),
            _ => None,
        })
    }

    /// Every program that the case runs, its setup included.
    pub fn programs(&self) -> impl Iterator<Item = &Arc<Program>> {
        let updates = self.engine_steps().filter_map(|step| step.program.as_ref());
        [&self.program].into_iter().chain(&self.setup).chain(updates)
    }
}

#[derive(Default)]
pub struct Requires {
    pub providers: Vec<String>,
    pub vars: Vec<String>,
    /// Names that either a provider or a variable satisfies.
    pub either: Vec<String>,
    pub cloud: Option<&'static str>,
}

pub struct KnownEntry {
    pub known: Known,
    pub engines: Option<Vec<EngineKind>>,
    /// Any one must allow the AWS provider's version.
    pub versions: Option<Vec<Constraint>>,
}

pub struct Step {
    pub place: Option<Place>,
    pub kind: StepKind,
}

pub enum StepKind {
    Engine(Box<EngineStep>),
    Cloud(Box<CloudStep>),
    Assert(Box<Assertion>),
    Recover { stack: String },
    Wait(Duration),
}

#[derive(Default)]
pub struct EngineStep {
    pub verb: Verb,
    pub stack: String,
    pub faults: Vec<Rule>,
    pub expect: Expectations,
    pub timeout: Option<Duration>,
    pub targets: Vec<String>,
    pub vars: Map<String, Value>,
    pub program: Option<Arc<Program>>,
    pub providers: Providers,
}

#[derive(Clone, Debug)]
pub enum Verb {
    Apply { plan: Option<String> },
    Plan { save: Option<String> },
    Refresh,
    Destroy,
    Import { address: String, id: String },
}

impl Default for Verb {
    fn default() -> Self {
        Self::Apply { plan: None }
    }
}

impl Verb {
    pub fn action(&self) -> Action {
        match self {
            Self::Apply { .. } => Action::Apply,
            Self::Plan { .. } => Action::Plan,
            Self::Refresh => Action::Refresh,
            Self::Destroy => Action::Destroy,
            Self::Import { .. } => Action::Import,
        }
    }
}

/// What a step expects of each engine; `None` stands for the rest.
#[derive(Default)]
pub struct Expectations(pub Vec<(Option<EngineKind>, Expect, Place)>);

impl Expectations {
    pub fn of(&self, engine: EngineKind) -> Option<(Expect, Place)> {
        let find = |wanted| self.0.iter().find(|(engine, ..)| *engine == wanted);
        find(Some(engine)).or_else(|| find(None)).map(|(_, expect, place)| (expect.clone(), place.clone()))
    }
}

pub struct CloudStep {
    pub operation: Operation,
    pub params: Value,
    pub region: Option<String>,
    pub keep: bool,
    pub expect: Expectations,
}

pub struct Assertion {
    pub subject: Subject,
    pub path: Option<Query>,
    pub comparisons: Vec<(Comparison, Place)>,
}

pub enum Subject {
    State { stack: String, address: String },
    Output { stack: String, name: String },
    Cloud { operation: Operation, params: Value, region: Option<String> },
    Calls { pattern: CallPattern, filter: Value, last_step_only: bool },
}

pub enum Comparison {
    Equals(Value),
    NotEquals(Value),
    Matches(String),
    Exists(bool),
    AtLeast(f64),
    AtMost(f64),
}
