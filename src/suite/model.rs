//! A suite once it has been read and found sound.
//!
//! A *place* is a position in the suite's file. A step's *reach* is the options that say which resources its command
//! works on, such as `target` and `replace`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Map, Value};

use crate::api::Operation;
use crate::catalog::Catalog;
use crate::history::{Expect, Known};
use crate::model::{
    CallPattern, Constraint, EngineKind, LagRule, Language, Pending, Reach, Rule, Source, Verb,
};
use crate::program::{Program, Programs, ResourceEdit};
use crate::support::yaml::Node;
use crate::support::{Place, Problem, Query};
use crate::target::{Ports, ProviderEnvironment, ServerSpec, Settings, Targets};

/// The stack of a step that names none.
pub const MAIN_STACK: &str = "main";
/// The stack of the setup program, which no step may name.
pub const SETUP_STACK: &str = "setup";
/// As the `identity` of an import, this word stands for the identity that the resource has in state.
pub const STORED_IDENTITY: &str = "stored";

#[derive(Default)]
pub struct Suite {
    pub path: PathBuf,
    /// The file's name without its extension; its path, if another suite of the run has that name.
    pub name: String,
    pub providers: Providers,
    pub catalog: Catalog,
    /// The key `catalog` as it was written.
    pub own_types: Value,
    pub cases: Vec<Arc<Case>>,
}

impl Suite {
    /// Whether the suite stands for a package of a provider's own tests.
    pub fn is_of_checkout(&self) -> bool {
        self.cases
            .first()
            .is_some_and(|case| case.acceptance.is_some())
    }
}

pub type Providers = BTreeMap<String, ProviderChoice>;

#[derive(Clone, Debug, PartialEq)]
pub enum ProviderChoice {
    Given(Source),
    /// The provider build that `--provider` names.
    Candidate,
}

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub about: Option<String>,
    pub issue: Option<String>,
    pub tags: Vec<String>,
    /// `None` leaves the choice to `--engine`.
    pub engines: Option<Vec<EngineKind>>,
    pub providers: Providers,
    pub program: Programs,
    pub setup: Option<Programs>,
    pub region: String,
    pub vars: Map<String, Value>,
    pub requires: Requires,
    pub exclusive: Option<String>,
    pub timeout: Duration,
    pub parallelism: Option<u32>,
    pub retries: Option<u32>,
    /// If there are any, a command with no `target` works only on these resources and what they depend on.
    pub only: Vec<String>,
    pub backend: StateBackend,
    pub lag: Vec<LagRule>,
    pub steps: Vec<Step>,
    pub settle: bool,
    pub known: Vec<KnownEntry>,
    /// The case as it was written, with its aliases unfolded.
    pub source: Option<Node>,
    /// What is known of the test in a provider's checkout that the case stands for. `None` for a suite's own case.
    pub acceptance: Option<Acceptance>,
}

#[derive(Default)]
pub struct Acceptance {
    /// The name of the checkout's provider.
    pub provider: String,
    pub kept_checks: usize,
    /// How many of the test's checks are left out, since they are written in Go or have a value that is not known.
    pub dropped_checks: usize,
    /// The environment variables that the test sets for its provider.
    pub environment: Settings,
    /// Why the case has no steps, if it has none.
    pub obstacle: Option<Obstacle>,
}

#[derive(strum::Display)]
pub enum Obstacle {
    /// The test declines to run, for this reason.
    #[strum(to_string = "the test skips itself: {0}")]
    Skipped(String),
    /// The test could not be read, because of this construct.
    #[strum(to_string = "the test could not be read, because of {0}")]
    Unread(String),
}

/// Where a case keeps its state.
#[derive(Clone, Copy, Default, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum StateBackend {
    #[default]
    Local,
    S3,
}

impl Case {
    /// The case's first program, applied one resource at a time with no fault, and then planned and destroyed. The
    /// returned case takes the variables and providers of the first step that runs the engine, and has none of the
    /// case's steps or lag.
    pub fn rehearsal(&self) -> Self {
        let first = self.engine_steps().next();
        let apply = EngineStep {
            stack: MAIN_STACK.into(),
            vars: first.map(|step| step.vars.clone()).unwrap_or_default(),
            providers: first.map(|step| step.providers.clone()).unwrap_or_default(),
            ..EngineStep::default()
        };
        Self {
            name: self.name.clone(),
            providers: self.providers.clone(),
            program: self.program.clone(),
            setup: self.setup.clone(),
            region: self.region.clone(),
            vars: self.vars.clone(),
            exclusive: self.exclusive.clone(),
            timeout: self.timeout,
            parallelism: Some(1),
            settle: true,
            steps: vec![Step {
                place: None,
                kind: StepKind::Engine(apply.into()),
            }],
            ..Self::default()
        }
    }

    /// Every step of the case, including those in the branches of a `parallel`.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::with_inner)
    }

    pub fn engine_steps(&self) -> impl Iterator<Item = &EngineStep> {
        self.all_steps().filter_map(|step| match &step.kind {
            StepKind::Engine(step) => Some(&**step),
            _ => None,
        })
    }

    /// Every program that the case runs, its setup included.
    pub fn programs(&self) -> impl Iterator<Item = &Arc<Program>> {
        let updates = self.engine_steps().filter_map(|step| step.program.as_ref());
        [&self.program]
            .into_iter()
            .chain(&self.setup)
            .chain(updates)
            .flat_map(|programs| &programs.0)
    }

    /// The targets that any of the case's programs uses.
    pub fn targets(&self) -> Targets {
        self.programs()
            .flat_map(|program| &program.targets)
            .unique_by(|target| &target.name)
            .cloned()
            .collect()
    }

    /// The servers of the case's targets, some of which may share one.
    pub fn servers(&self) -> Vec<Arc<ServerSpec>> {
        let servers = self
            .targets()
            .into_iter()
            .map(|target| target.server.clone());
        servers.unique_by(|server| server.name.clone()).collect()
    }

    pub fn has_running_server(&self) -> bool {
        self.servers().iter().any(|server| server.is_running())
    }

    /// Whether a fault lands on the engine's request to a provider, which only the fast path can see.
    pub fn has_plugin_fault(&self) -> bool {
        let mut rules = self.engine_steps().flat_map(|step| &step.faults);
        rules.any(Rule::is_for_plugin)
    }

    /// What points the providers of the case's targets at their servers. `ports` are those of the servers that have been
    /// started for the case.
    pub fn environment(&self, ports: &Ports) -> ProviderEnvironment {
        // A later value replaces an earlier one, so a test cannot override a target's.
        let mut variables = Settings::new();
        if let Some(test) = &self.acceptance {
            variables.clone_from(&test.environment);
        }
        for target in self.targets() {
            variables.extend(target.variables(ports));
        }
        ProviderEnvironment {
            variables,
            is_held_to_proxy: self.may_be_held_to_proxy(),
        }
    }

    /// Whether the case has a server to guard or a real cloud to be kept from, and needs no connection but to the proxy. Pulumi's processes talk to each
    /// other over TCP, and a provisioner's command may need anything.
    fn may_be_held_to_proxy(&self) -> bool {
        let servers = self.servers();
        let is_plain = |program: &Arc<Program>| {
            program.language == Language::Terraform && program.needs_trust.is_none()
        };
        servers
            .iter()
            .any(|server| server.is_guarded() || server.is_modelled)
            && servers.iter().all(|server| server.is_proxied())
            && self.programs().all(is_plain)
    }

    /// Whether the case has targets, and makes no use of AWS.
    pub fn is_only_on_servers(&self) -> bool {
        !self.targets().is_empty()
            && self.backend == StateBackend::Local
            && !self.programs().any(|program| uses_aws(program))
    }
}

/// Whether a program has a provider for AWS that is not pointed at a target's server.
fn uses_aws(program: &Program) -> bool {
    let mut providers = program.providers().keys();
    providers.any(|provider| provider.name.contains("aws") && program.target_of(provider).is_none())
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
    /// The entry applies if any of these constraints allows the AWS provider's version.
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
    Recover { stack: String, pending: Pending },
    Wait(Wait),
    Parallel(Parallel),
}

impl Step {
    /// A mistake that is shown at this step's place in the suite.
    pub(super) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.place.clone().unwrap_or_default())
    }

    /// This step, and those of its branches if it has any.
    pub fn with_inner(&self) -> impl Iterator<Item = &Self> {
        let branches = if let StepKind::Parallel(parallel) = &self.kind {
            &parallel.branches[..]
        } else {
            &[]
        };
        [self].into_iter().chain(branches.iter().flatten())
    }
}

pub enum Wait {
    For(Duration),
    /// Until every write so far can be seen everywhere. The lag is simulated, so that takes no time.
    Lag,
    /// Until another branch has made this call with success.
    Call(CallPattern),
}

pub struct Parallel {
    pub branches: Vec<Vec<Step>>,
    pub faults: Vec<Rule>,
    /// What is expected of the branches as a whole. They succeed only if all do, and their errors are pooled.
    pub expect: Expectations,
}

#[derive(Default)]
pub struct EngineStep {
    pub verb: Verb,
    pub stack: String,
    pub faults: Vec<Rule>,
    pub expect: Expectations,
    pub timeout: Option<Duration>,
    pub reach: Reach,
    pub vars: Map<String, Value>,
    pub program: Option<Programs>,
    pub skips_refresh: bool,
    /// The step's `edit`, which has made `program`.
    pub edits: Vec<ResourceEdit>,
    /// Whether the update is compared with a fresh apply.
    pub compares: bool,
    pub providers: Providers,
}

/// What a step expects of each engine; `None` stands for the rest.
#[derive(Default)]
pub struct Expectations(pub Vec<(Option<EngineKind>, Expect, Place)>);

impl Expectations {
    /// What is expected of this engine, and where the suite says so.
    pub fn of(&self, engine: EngineKind) -> Option<(Expect, Place)> {
        let entry_for = |wanted| self.0.iter().find(|(engine, ..)| *engine == wanted);
        let (_, expect, place) = entry_for(Some(engine)).or_else(|| entry_for(None))?;
        Some((expect.clone(), place.clone()))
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
    /// A flat key into a resource's state. It may name several values, of which one must meet each comparison.
    pub attribute: Option<String>,
    pub comparisons: Vec<(Comparison, Place)>,
}

pub enum Subject {
    State {
        stack: String,
        address: String,
    },
    Output {
        stack: String,
        name: String,
    },
    Cloud {
        operation: Operation,
        params: Value,
        region: Option<String>,
    },
    Calls {
        pattern: CallPattern,
        filter: Value,
        last_step_only: bool,
    },
}

pub enum Comparison {
    Equals(Value),
    NotEquals(Value),
    Matches(String),
    Exists(bool),
    AtLeast(f64),
    AtMost(f64),
    /// The value is that of another resource's attribute, or both are unset.
    SameAs {
        address: String,
        attribute: String,
    },
    /// Each flat key within the value names something that meets its comparison.
    Has(Vec<(String, Comparison)>),
}
