//! Runs a case with made-up values in the place of its sensitive inputs, and tells it which secrets remain.
//!
//! A *refusal* here is an error of a command that no fault can have caused, and so may be due to a made-up value. To
//! *play* a job is to run it once. A program is *published* if its source is public, so that it holds no secret.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::job::Job;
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
use crate::target::Credential;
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
    /// Runs the job through `play`, with made-up values for its sensitive inputs where that is possible.
    ///
    /// A made-up value may be refused where the real one is not, and that must not decide a verdict. So if a command
    /// fails with no fault behind it, a control is run with the real inputs, and is not saved. If the control has the
    /// same errors, the first result stands. Otherwise the job is run once more with the real inputs, for its result.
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
        let mut swapped = job.clone();
        swapped.mode.swap = swap.clone();
        let (result, refusals) = play_for_refusals(swapped, &play).await;
        let is_in_doubt = match result.judgement.verdict {
            Verdict::Inconclusive => !refusals.is_empty(),
            // A trial's values have already been tried by the runs with no fault.
            Verdict::Fail => !refusals.is_empty() && job.mode.trial.is_none(),
            _ => false,
        };
        if !is_in_doubt || is_stopping() {
            return result;
        }
        let mut control = job.clone();
        control.mode.is_private = true;
        // The control gets a trace of its own, so that it does not add to that of the first run.
        if control.mode.trace.is_some() {
            control.mode.trace = Some(Arc::default());
        }
        let (_, real_refusals) = play_for_refusals(control, &play).await;
        if is_stopping() || real_refusals == refusals {
            return result;
        }
        self.needed
            .lock()
            .extend(swap.texts().iter().map(|(real, _)| real.clone()));
        // The last run fills the job's trace anew.
        if let Some(trace) = &job.mode.trace {
            *trace.lock() = Default::default();
        }
        play(job).await
    }

    /// Makes up the values for a job's sensitive inputs. Returns `None` if the job has no such input, or must run with
    /// the real values: they may reach a real system, an assertion may depend on them, a step spells one out, or a
    /// made-up value for one was refused earlier.
    fn swap_for(&self, job: &Job, run: &Shared) -> Option<Arc<Swap>> {
        let programs = job.case.programs().collect_vec();
        let has_sensitive_variable = programs
            .iter()
            .any(|program| !program.sensitive_variables.is_empty());
        if !has_sensitive_variable || !is_self_contained(job, run) {
            return None;
        }
        let swap = Swap::new(&programs, &given(job, run));
        if swap.texts().is_empty() || compares_values(job) {
            return None;
        }
        let needed = self.needed.lock();
        for (real, _) in swap.texts() {
            if needed.contains(real) || steps_mention(job, real) {
                return None;
            }
        }
        Some(Arc::new(swap))
    }
}

/// Plays a job, and also returns the failures in it that no fault can have caused.
async fn play_for_refusals<F: Future<Output = CaseResult>>(
    mut job: Job,
    play: &impl Fn(Job) -> F,
) -> (CaseResult, BTreeSet<String>) {
    job.mode.refusals = Arc::default();
    let shared = job.mode.refusals.clone();
    let result = play(job).await;
    let refusals = std::mem::take(&mut *shared.lock());
    (result, refusals)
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

/// Whether the job's inputs can reach only the sandbox or a server that the harness has started. Only then may they be
/// replaced with made-up values.
fn is_self_contained(job: &Job, run: &Shared) -> bool {
    // A dry run for a real account must make the very calls that the guard will see.
    let is_dry_run = job.mode.backend.is_some();
    if is_in_real_account(job, run) || is_dry_run || rehearsal::has_provisioner(job) {
        return false;
    }
    for program in job.case.programs() {
        for provider in program.providers().keys() {
            let name = provider.pulumi_package().unwrap_or(&provider.name);
            if !SELF_CONTAINED.contains(&name) && program.target_of(provider).is_none() {
                return false;
            }
        }
    }
    true
}

/// Whether an assertion expects a certain value, which the suite's author may have worked out from a secret.
fn compares_values(job: &Job) -> bool {
    for step in job.case.all_steps() {
        let StepKind::Assert(assertion) = &step.kind else {
            continue;
        };
        if matches!(assertion.subject, Subject::Calls { .. }) {
            continue;
        }
        for (comparison, _) in &assertion.comparisons {
            if !matches!(comparison, Comparison::Exists(_)) {
                return true;
            }
        }
    }
    false
}

/// Whether a step has the secret itself in a filter, a parameter or an id.
fn steps_mention(job: &Job, secret: &str) -> bool {
    let Some(source) = &job.case.source else {
        return false;
    };
    let case = source.json();
    let Some(steps) = case["steps"].as_array() else {
        return false;
    };
    // A step that is only a word, such as `apply`, has no values.
    steps
        .iter()
        .any(|step| step.is_object() && mentions(step, secret))
}

/// Whether the secret is anywhere in a value, except in the variables and programs, where it would be swapped.
fn mentions(value: &Value, secret: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| mentions(item, secret)),
        Value::Object(members) => members.iter().any(|(key, member)| {
            !["vars", "terraform", "pulumi"].contains(&key.as_str()) && mentions(member, secret)
        }),
        other => leaves(other).iter().any(|text| text.contains(secret)),
    }
}

/// Replaces the sensitive variables in `case`, the JSON of a suite's case, with the made-up values that the job runs
/// with. Made-up values for variables from the command line are added to the case's `vars`.
pub(super) fn write_made_up_inputs(job: &Job, options: &Options, case: &mut Map<String, Value>) {
    let swap = &job.mode.swap;
    let mut vars = match case.get("vars") {
        Some(Value::Object(vars)) => vars.clone(),
        _ => Map::new(),
    };
    swap.apply(&mut vars);
    for (name, real) in &options.vars {
        if let Some(made_up) = swap.wholly_made_up(name, real) {
            vars.insert(name.clone(), made_up);
        }
    }
    if !vars.is_empty() {
        case.insert("vars".into(), vars.into());
    }
    let Some(Value::Array(steps)) = case.get_mut("steps") else {
        return;
    };
    for step in steps.iter_mut().filter_map(Value::as_object_mut) {
        for settings in step.values_mut() {
            if let Some(Value::Object(vars)) = settings.get_mut("vars") {
                swap.apply(vars);
            }
        }
    }
}

/// Stores in `job.mode.refusals` the errors in the history that no fault can have caused. The `Swapper` reads them to
/// tell whether a made-up value was refused.
pub(super) fn note_refusals(job: &Job, history: &History) {
    let mut refusals = BTreeSet::new();
    // `has_succeeded` says that a command has changed some resource with success. `disturbed` has the steps in which a
    // fault fired.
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
                if entry.step.is_some_and(|step| disturbed.contains(&step)) {
                    continue;
                }
                for error in &outcome.errors {
                    // A name that is taken says nothing about whether a made-up value is valid.
                    if is_name_in_use(&error.message) {
                        continue;
                    }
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

/// Registers with `secrets`, before a case starts, its sensitive inputs and what its programs' sources show about other
/// secrets, so that these can be removed from the history.
pub(super) async fn note_secrets_in_sources(
    job: &Job,
    run: &Shared,
    tools: &JobTools,
    secrets: &Secrets,
) {
    let swap = &job.mode.swap;
    for (real, made_up) in swap.texts() {
        secrets.note_swap(real, made_up);
    }
    let holds_data = is_in_real_account(job, run) || job.case.has_running_server();
    if is_published(job, run) && run.options.vars.is_empty() && !holds_data {
        secrets.note_published();
    }
    for server in job.case.servers() {
        for real in server.credentials.iter().filter_map(Credential::real) {
            if server.is_proxied() {
                secrets.note_withheld(&real);
            } else {
                secrets.note_input(&real);
            }
        }
    }
    secrets.note_name(&job.case.region);
    let mut given: Vec<_> = given(job, run).into_iter().cloned().collect();
    for vars in &mut given {
        swap.apply(vars);
    }
    let programs = job
        .case
        .programs()
        .unique_by(|program| Arc::as_ptr(program));
    let programs = programs.map(|program| swap.program(program)).collect_vec();
    for program in &programs {
        for vars in &given {
            note_inputs(program, vars, secrets);
        }
        for text in program.secret_inputs().iter().flat_map(secret_texts) {
            secrets.note_input(&text);
        }
    }
    for program in &programs {
        let (schemas, is_complete) = secret_arguments(program, job, run, tools).await;
        let mut facts = program.source_facts(&given, &schemas);
        // Without every schema, it is not known which arguments are secret, so the worst is assumed.
        if !is_complete && program.may_make_secrets() {
            facts.may_make_secrets = true;
            facts.may_spell_secret = true;
        }
        secrets.note_sources(facts);
    }
}

/// Whether the job's programs are public, as those of a shipped suite are.
fn is_published(job: &Job, run: &Shared) -> bool {
    let whole = job.mode.whole.as_ref();
    job.case.programs().all(|program| program.is_published)
        || whole.is_some_and(|program| program.is_published)
        || shipped::is_shipped(&job.suite.path, run.toolchain.root())
}

/// Notes the values that `vars` gives to the program's sensitive variables.
pub(super) fn note_inputs(program: &Program, vars: &Map<String, Value>, secrets: &Secrets) {
    for (_, value) in vars.iter().filter(|(name, _)| program.is_sensitive(name)) {
        for text in secret_texts(value) {
            secrets.note_input(&text);
        }
    }
}

/// Asks the providers' schemas which arguments of the program's blocks are secret. Also returns whether every schema
/// could be read. The result is empty for a Pulumi program.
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
