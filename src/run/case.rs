//! Runs one case: its setup, its steps, settling and teardown.
//!
//! A job's *trace* is an in-memory record of its calls, resources and arguments, from which trials are planned and
//! types are learnt.

use std::sync::Arc;

use anyhow::Result;

use super::command::Commands;
use super::context::CaseContext;
use super::job::Job;
use super::observer::Observer;
use super::settle::Settler;
use super::shared::Shared;
use super::step::StepRunner;
use super::tools::{JobTools, StackTools, unproxied_providers};
use super::{experiments, keep, secrecy, trace};
use crate::backend::ServerLease;
use crate::check::{self, Verdict};
use crate::history::{Event, Phase};
use crate::learn;
use crate::model::Verb;
use crate::record::Recorder;
use crate::suite::{SETUP_STACK, StepKind};
use crate::support::counted;

#[derive(PartialEq)]
pub(super) enum Ending {
    Ended,
    /// A replayed command went otherwise than its precedent, so the history is worthless and the case must run again.
    Spoilt,
}

/// Runs the case to its end. A failure of the harness is recorded in the history, and is not returned.
pub(super) async fn run(
    run: &Shared,
    job: &Job,
    tools: &JobTools,
    servers: Vec<ServerLease>,
    recorder: &Arc<Recorder>,
) -> Ending {
    secrecy::note_secrets_in_sources(job, run, tools, &recorder.secrets).await;
    match CaseContext::open(run, job, servers, recorder).await {
        Ok(case) => {
            let running = run_and_tear_down(&case, tools, recorder);
            if case.is_spoilt.run_until_cancelled(running).await.is_none() {
                return Ending::Spoilt;
            }
        }
        Err(error) => record_failure(recorder, Err(error)),
    }
    recorder.record(None, Event::CaseEnded);
    Ending::Ended
}

/// Runs the case's steps, and then destroys and sweeps what they made, unless the objects are to be kept. Errors are
/// recorded in the history as failures of the harness.
async fn run_and_tear_down(case: &CaseContext<'_>, tools: &JobTools, recorder: &Recorder) {
    let account = &case.traffic.account;
    // The prefix and the account's id are public, and must not be taken for secrets.
    let names = format!("{} {}", case.prefix, account.id);
    recorder.secrets.note_name(&names);
    // `Some` makes the traffic keep the arguments that the engine gives to providers.
    if case.job.mode.trace.is_some() {
        *case.traffic.arguments.lock() = Some(Vec::new());
    }
    if case.job.mode.learns {
        *case.traffic.plugin_reads.lock() = Some(Vec::new());
    }
    let commands = &Commands {
        case,
        observer: Observer::new(case, tools),
        tools,
    };
    record_failure(recorder, run_steps(case, commands).await);
    // A case with a stack probe fails on purpose, so its failure says nothing of its inputs and is not worth keeping.
    let is_probed = case.job.mode.stack_probe.is_some();
    if !is_probed {
        recorder.read(|history| secrecy::note_refusals(case.job, history));
    }
    experiments::run(case).await;

    let keeps_failure = case.run.options.keep_on_failure && !is_probed;
    if keeps_failure && recorder.read(check::judge).verdict == Verdict::Fail {
        record_failure(recorder, keep::keep(case));
    } else if !case.job.mode.skips_teardown {
        record_failure(recorder, Settler { case, commands }.clean_up().await);
    }
    finish_trace(case).await;
    account.upstream.finish().await;
    if let Some(reason) = account.upstream.failure() {
        recorder.record(None, Event::HarnessFailed { reason });
    }
}

/// If `result` is an error, records it as a failure of the harness.
fn record_failure(recorder: &Recorder, result: Result<()>) {
    if let Err(error) = result {
        let reason = format!("{error:#}");
        recorder.record(None, Event::HarnessFailed { reason });
    }
}

/// Applies the setup program, runs the suite's steps, and settles the case. Stops early, with no settling, if the setup
/// fails or if the history shows that the case cannot go on.
async fn run_steps(case: &CaseContext<'_>, commands: &Commands<'_>) -> Result<()> {
    if let Some((_, setup)) = case.job.setup() {
        // The setup's stack gets no variables of its own, only those that every new stack starts with.
        let tools = StackTools::new(case.job, &case.run.options, setup);
        commands
            .configure(SETUP_STACK, tools, &Default::default())
            .await?;
        let applied = commands
            .run_unfaulted(Phase::Setup, SETUP_STACK, Verb::default())
            .await?;
        if !applied.succeeded() {
            return Ok(());
        }
    }
    case.traffic.account.lag.start();
    let acceptance = case.job.case.acceptance.as_ref();
    if let Some(dropped) = acceptance
        .map(|test| test.dropped_checks)
        .filter(|count| *count > 0)
    {
        let message = format!(
            "{} of the test could not be made",
            counted(dropped, "check")
        );
        case.traffic.recorder.record(None, Event::Noted { message });
    }
    for step in &case.job.case.steps {
        // As in the testing library, a provider's test goes no further than the step that fails it.
        let is_command = matches!(step.kind, StepKind::Engine(_));
        if acceptance.is_some()
            && is_command
            && case.traffic.recorder.read(check::has_broken_expectation)
        {
            return Ok(());
        }
        StepRunner { case, commands }.run(step).await?;
        let probe = case.job.mode.stack_probe.as_ref();
        if probe.is_some_and(|probe| probe.has_fired())
            || case.traffic.recorder.read(check::is_abandoned)
        {
            return Ok(());
        }
    }
    case.end_lag();
    if case.job.case.settle {
        Settler { case, commands }.settle().await
    } else {
        Ok(())
    }
}

/// Fills in the job's trace, if it keeps one, with the case's calls, arguments and learnt catalog entries. This runs
/// after the destroy, so that learning can check that a read reports its object as gone.
async fn finish_trace(case: &CaseContext<'_>) {
    let Some(shared) = &case.job.mode.trace else {
        return;
    };
    let traffic = &case.traffic;
    let mut trace = std::mem::take(&mut *shared.lock());
    trace.prefix.clone_from(&case.prefix);
    trace.account.clone_from(&traffic.account.id);
    trace.region.clone_from(&case.job.case.region);
    let whole = case.job.mode.whole.as_ref();
    trace.unproxied = unproxied_providers(whole.unwrap_or(case.job.program()));
    trace.secrets = Some(traffic.secrets.clone());
    traffic
        .recorder
        .read(|history| trace::add_calls(&mut trace, history, &traffic.seen()));
    let arguments = traffic.arguments.lock().take().unwrap_or_default();
    traffic
        .recorder
        .read(|history| trace::add_arguments(&mut trace, history, arguments));
    if case.job.mode.learns {
        trace.probes = traffic.take_probes();
        trace.learned = learn::entries(&trace, &case.job.catalog(), &traffic.account).await;
        trace.ties = learn::ties(&trace, &case.job.catalog());
    }
    *shared.lock() = trace;
}
