//! Runs a case with made-up values in the place of its sensitive inputs, and tells it which secrets remain.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::job::{Job, Mode};
use super::options::Options;
use super::rehearsal;
use super::shared::Shared;
use super::tools::JobTools;
use crate::check::Verdict;
use crate::history::{Event, History, Secrets};
use crate::model::Language;
use crate::program::{Program, SecretArguments, Swap, secret_texts};
use crate::results::CaseResult;
use crate::suite::{Comparison, StepKind, Subject, shipped};
use crate::support::leaves;
use crate::vocabulary::is_name_in_use;

/// Providers that reach nothing but the case's own cloud, or nothing at all. Any other may need a real credential.
const SELF_CONTAINED: [&str; 12] = [
    "aws",
    "awscc",
    "aws-native",
    "archive",
    "cloudinit",
    "local",
    "null",
    "random",
    "template",
    "time",
    "tls",
    "terraform",
];

/// Chooses between made-up and real inputs for each job of a run.
#[derive(Default)]
pub(super) struct Swapper {
    /// The secrets whose made-up values were refused. They are not swapped again.
    needed: Mutex<HashSet<String>>,
}

impl Swapper {
    /// A made-up value may be refused where the real one is not, and that must not decide a verdict. So if a command
    /// fails with no fault behind it, the job is run again with its real inputs. If that run ends in the same way,
    /// nothing of it is kept.
    pub async fn run<F: Future<Output = CaseResult>>(
        &self,
        job: Job,
        run: &Shared,
        is_stopping: impl Fn() -> bool,
        play: impl Fn(Job) -> F,
    ) -> CaseResult {
        let Some(swap) = self.swap_for(&job, run) else {
            return play(job).await;
        };
        let swapped = Mode {
            swap: swap.clone(),
            refusals: Arc::default(),
            ..job.mode.clone()
        };
        let refusals = swapped.refusals.clone();
        let result = play(Job {
            mode: swapped,
            ..job.clone()
        })
        .await;
        let refusals = std::mem::take(&mut *refusals.lock());
        let is_in_doubt = match result.judgement.verdict {
            Verdict::Inconclusive => !refusals.is_empty(),
            // A trial's values have already been tried by the runs with no fault.
            Verdict::Fail => !refusals.is_empty() && job.mode.trial.is_none(),
            _ => false,
        };
        if !is_in_doubt || is_stopping() {
            return result;
        }
        let trace = job.mode.trace.as_ref().map(|_| Arc::default());
        let control = Mode {
            is_private: true,
            trace,
            refusals: Arc::default(),
            ..job.mode.clone()
        };
        let real_refusals = control.refusals.clone();
        play(Job {
            mode: control,
            ..job.clone()
        })
        .await;
        if is_stopping() || *real_refusals.lock() == refusals {
            return result;
        }
        self.needed
            .lock()
            .extend(swap.texts().iter().map(|(real, _)| real.clone()));
        if let Some(trace) = &job.mode.trace {
            *trace.lock() = Default::default();
        }
        play(job).await
    }

    fn swap_for(&self, job: &Job, run: &Shared) -> Option<Arc<Swap>> {
        let programs = job.case.programs().collect_vec();
        if programs
            .iter()
            .all(|program| program.sensitive_variables.is_empty())
            || !is_self_contained(job, run)
        {
            return None;
        }
        let swap = Swap::new(&programs, &given(job, run));
        let needed = self.needed.lock();
        let mut secrets = swap.texts().iter().map(|(real, _)| real);
        let must_be_real = secrets.any(|real| needed.contains(real) || steps_mention(job, real));
        (!must_be_real && !compares_values(job) && !swap.texts().is_empty()).then(|| swap.into())
    }
}

/// The values that the job's programs get from the command line, from the case and from its steps.
fn given<'a>(job: &'a Job, run: &'a Shared) -> Vec<&'a Map<String, Value>> {
    let of_steps = job.case.engine_steps().map(|step| &step.vars);
    [&run.options.vars, &job.case.vars]
        .into_iter()
        .chain(of_steps)
        .collect()
}

fn is_in_real_account(job: &Job, run: &Shared) -> bool {
    run.options.cloud.is_real() && !job.case.is_only_on_servers()
}

/// Whether all that the job's inputs can reach is the sandbox, or a server that the harness has started.
fn is_self_contained(job: &Job, run: &Shared) -> bool {
    let stays_inside = |program: &Arc<Program>| {
        program.providers().keys().all(|provider| {
            let name = provider.pulumi_package().unwrap_or(&provider.name);
            SELF_CONTAINED.contains(&name) || program.target_of(provider).is_some()
        })
    };
    // A rehearsal for a real account must make the very calls that the guard will see.
    let is_rehearsal = job.mode.backend.is_some();
    !is_in_real_account(job, run)
        && !is_rehearsal
        && !rehearsal::has_provisioner(job)
        && job.case.programs().all(stays_inside)
}

/// Whether an assertion expects a certain value, which the suite's author may have worked out from a secret.
fn compares_values(job: &Job) -> bool {
    job.case.all_steps().any(|step| {
        let StepKind::Assert(assertion) = &step.kind else {
            return false;
        };
        let mut comparisons = assertion.comparisons.iter();
        !matches!(assertion.subject, Subject::Calls { .. })
            && comparisons.any(|(comparison, _)| !matches!(comparison, Comparison::Exists(_)))
    })
}

/// Whether a step has the secret itself in a filter, a parameter or an id.
fn steps_mention(job: &Job, secret: &str) -> bool {
    fn mentions(value: &Value, secret: &str) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| mentions(item, secret)),
            Value::Object(members) => members.iter().any(|(key, member)| {
                !["vars", "terraform", "pulumi"].contains(&key.as_str()) && mentions(member, secret)
            }),
            other => leaves(other).iter().any(|text| text.contains(secret)),
        }
    }
    let case = job
        .case
        .source
        .as_ref()
        .map(|node| node.json())
        .unwrap_or_default();
    // A step that is only a word, such as `apply`, has no values.
    let steps = case["steps"].as_array().into_iter().flatten();
    steps
        .filter(|step| step.is_object())
        .any(|step| mentions(step, secret))
}

/// Gives a case, as a suite has it, the made-up values that the job runs with.
pub(super) fn write_made_up_inputs(job: &Job, options: &Options, case: &mut Map<String, Value>) {
    let swap = &job.mode.swap;
    let mut vars = case
        .get("vars")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    swap.apply(&mut vars);
    for (name, real) in &options.vars {
        vars.extend(
            swap.wholly_made_up(name, real)
                .map(|made_up| (name.clone(), made_up)),
        );
    }
    if !vars.is_empty() {
        case.insert("vars".into(), vars.into());
    }
    let steps = case
        .get_mut("steps")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    for keys in steps
        .filter_map(Value::as_object_mut)
        .flat_map(Map::values_mut)
    {
        if let Some(Value::Object(vars)) = keys.get_mut("vars") {
            swap.apply(vars);
        }
    }
}

/// Keeps, for the `Swapper`, how the commands failed that no fault can have touched.
pub(super) fn note_refusals(job: &Job, history: &History) {
    let mut refusals = BTreeSet::new();
    let mut has_succeeded = false;
    let mut disturbed = HashSet::new();
    for entry in &history.entries {
        match &entry.event {
            Event::CallEnded(call) if call.fault.is_some() => disturbed.extend(entry.step),
            Event::StepEnded(outcome) if outcome.succeeded() => {
                has_succeeded |= !outcome.work.is_empty()
            }
            // Once a fault has fired, a failure may be its doing, unless the program has never been applied at all.
            Event::StepEnded(outcome) if disturbed.is_empty() || !has_succeeded => {
                let is_disturbed = entry.step.is_some_and(|step| disturbed.contains(&step));
                for error in outcome
                    .errors
                    .iter()
                    .filter(|error| !is_disturbed && !is_name_in_use(&error.message))
                {
                    // The rest of a message has names and values in it, which differ from run to run.
                    let summary = error.message.split([':', '(']).next().unwrap_or_default();
                    refusals.insert(format!("{:?} {summary}", error.address));
                }
            }
            _ => {}
        }
    }
    *job.mode.refusals.lock() = refusals;
}

/// Tells a case, before it starts, what its inputs and its programs' sources show of its secrets.
pub(super) async fn study_sources(job: &Job, run: &Shared, tools: &JobTools, secrets: &Secrets) {
    let swap = &job.mode.swap;
    for (real, made_up) in swap.texts() {
        secrets.note_swap(real, made_up);
    }
    let is_published = job.case.programs().all(|program| program.is_published)
        || job
            .mode
            .whole
            .as_ref()
            .is_some_and(|program| program.is_published)
        || shipped::is_shipped(&job.suite.path, run.toolchain.root());
    if is_published && run.options.vars.is_empty() && !is_in_real_account(job, run) {
        secrets.note_published();
    }
    secrets.note_name(&job.case.region);
    let mut given: Vec<_> = given(job, run).into_iter().cloned().collect();
    given.iter_mut().for_each(|vars| swap.apply(vars));
    let programs = job
        .case
        .programs()
        .unique_by(|program| Arc::as_ptr(program));
    let programs = programs.map(|program| swap.program(program)).collect_vec();
    for program in &programs {
        given
            .iter()
            .for_each(|vars| note_inputs(program, vars, secrets));
        for text in program.secret_inputs().iter().flat_map(secret_texts) {
            secrets.note_input(&text);
        }
    }
    for program in &programs {
        let (schemas, is_complete) = secret_arguments(program, job, run, tools).await;
        let mut facts = program.source_facts(&given, &schemas);
        if !is_complete && program.may_make_secrets() {
            facts.may_make_secrets = true;
            facts.may_spell_secret = true;
        }
        secrets.note_sources(facts);
    }
}

/// Notes the values that `vars` gives to the program's sensitive variables.
pub(super) fn note_inputs(program: &Program, vars: &Map<String, Value>, secrets: &Secrets) {
    for (_, value) in vars.iter().filter(|(name, _)| program.is_sensitive(name)) {
        for text in secret_texts(value) {
            secrets.note_input(&text);
        }
    }
}

/// What the schemas of the job's builds say of the program's blocks, and whether all of them could be read.
async fn secret_arguments(
    program: &Program,
    job: &Job,
    run: &Shared,
    tools: &JobTools,
) -> (SecretArguments, bool) {
    let mut arguments = SecretArguments::default();
    let mut is_complete = true;
    if program.language == Language::Pulumi {
        return (arguments, is_complete);
    }
    let kinds = program.block_kinds();
    for (address, binary) in tools.providers.iter().chain(&tools.setup_providers) {
        if program.providers().contains_key(address) {
            let launch = job.launch(binary.clone());
            let added = run
                .pool
                .add_secret_arguments(&launch, &address.name, &kinds, &mut arguments)
                .await;
            is_complete &= added.is_ok();
        }
    }
    (arguments, is_complete)
}
