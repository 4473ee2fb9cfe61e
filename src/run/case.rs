//! Runs one case: its setup, its steps, settling and teardown.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::command::Commands;
use super::context::CaseContext;
use super::job::Job;
use super::observer::Observer;
use super::settle::Settler;
use super::shared::Shared;
use super::step::StepRunner;
use super::tools::{JobTools, StackTools};
use super::{keep, learn, secrecy, trace};
use crate::backend::ServerLease;
use crate::check::{self, Verdict};
use crate::history::{Event, Phase};
use crate::model::Verb;
use crate::record::Recorder;
use crate::suite::SETUP_STACK;

pub(super) async fn run(
    run: &Shared,
    job: &Job,
    tools: &JobTools,
    servers: Vec<ServerLease>,
    recorder: &Arc<Recorder>,
) {
    let record = |result: Result<()>| {
        if let Err(error) = result {
            recorder.record(
                None,
                Event::HarnessFailed {
                    reason: format!("{error:#}"),
                },
            );
        }
    };
    secrecy::study_sources(job, run, tools, &recorder.secrets).await;
    match &CaseContext::open(run, job, servers, recorder).await {
        Ok(case) => {
            recorder
                .secrets
                .note_name(&format!("{} {}", case.prefix, case.traffic.account.id));
            *case.traffic.arguments.lock() = job.mode.trace.is_some().then(Vec::new);
            let commands = &Commands {
                case,
                observer: Observer::new(case, tools),
                tools,
            };
            record(run_steps(case, commands).await);
            recorder.read(|history| secrecy::note_refusals(job, history));
            let is_kept =
                run.options.keep_on_failure && recorder.read(check::judge).verdict == Verdict::Fail;
            if is_kept {
                record(keep::keep(case));
            } else if !job.mode.skips_teardown {
                record(Settler { case, commands }.clean_up().await);
            }
            finish_trace(case).await;
            case.traffic.account.upstream.finish().await;
            record(
                case.traffic
                    .account
                    .upstream
                    .failure()
                    .map_or(Ok(()), |reason| Err(anyhow!(reason))),
            );
        }
        Err(error) => record(Err(anyhow!("{error:#}"))),
    }
    recorder.record(None, Event::CaseEnded);
}

async fn run_steps(case: &CaseContext<'_>, commands: &Commands<'_>) -> Result<()> {
    if let Some((_, setup)) = case.job.setup() {
        let tools = StackTools::new(case.job, &case.run.options, setup);
        commands
            .configure(SETUP_STACK, tools, &Default::default())
            .await?;
        if !commands
            .run_unfaulted(Phase::Setup, SETUP_STACK, Verb::default())
            .await?
            .succeeded()
        {
            return Ok(());
        }
    }
    case.traffic.account.lag.start();
    for step in &case.job.case.steps {
        StepRunner { case, commands }.run(step).await?;
        if case.traffic.recorder.read(check::is_abandoned) {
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

/// This comes after destroy, so that a learnt read can be seen to say that its object is gone.
async fn finish_trace(case: &CaseContext<'_>) {
    let (Some(shared), traffic) = (&case.job.mode.trace, &case.traffic) else {
        return;
    };
    let mut trace = std::mem::take(&mut *shared.lock());
    (trace.prefix, trace.account) = (case.prefix.clone(), traffic.account.id.clone());
    trace.region.clone_from(&case.job.case.region);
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
    }
    *shared.lock() = trace;
}
