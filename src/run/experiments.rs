//! Makes the experiments of a fault-free run, from which ties are learnt. They are made once the program has been
//! refreshed, and before it is destroyed.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::context::CaseContext;
use crate::learn::Experiment;
use crate::model::provider_of;
use crate::plugin::Refresher;
use crate::proxy::PluginRead;
use crate::suite::MAIN_STACK;

/// The most resources of one type that are experimented on. They differ only in the arguments that they set.
const MOST_OF_ONE_TYPE: usize = 3;

/// Experiments on the resources that the engine last refreshed on the fast path, and adds the results to the job's
/// trace. A provider that cannot be started for this costs only its ties.
pub(super) async fn run(case: &CaseContext<'_>) {
    let mut requests = case.traffic.plugin_reads.lock().take().unwrap_or_default();
    let Some(trace) = &case.job.mode.trace else {
        return;
    };
    // The engine refreshes in no fixed order, and two runs of one program should learn from the same resources.
    requests.sort_by_key(|request| {
        (
            request.type_name.clone(),
            std::cmp::Reverse(request.read.body().len()),
        )
    });
    let mut chosen = Vec::new();
    for of_type in requests.chunk_by(|left, right| left.type_name == right.type_name) {
        chosen.extend(of_type.iter().take(MOST_OF_ONE_TYPE));
    }
    // No time is skipped meanwhile, since the providers are not waiting for any.
    let _working = case.traffic.clock().working();
    let by_provider = chosen
        .into_iter()
        .into_group_map_by(|request| provider_of(&request.type_name));
    for (provider, requests) in by_provider {
        match on_provider(case, provider, &requests).await {
            Ok(experiments) => trace.lock().experiments.extend(experiments),
            Err(error) => tracing::debug!(provider, "no experiment was made: {error:#}"),
        }
    }
}

async fn on_provider(
    case: &CaseContext<'_>,
    provider: &str,
    requests: &[&PluginRead],
) -> Result<Vec<Experiment>> {
    let has_cloud = provider == "aws"
        || case
            .job
            .case
            .targets()
            .iter()
            .any(|target| target.provider.name == provider && target.server.is_proxied());
    if !has_cloud {
        return Ok(Vec::new());
    }
    let builds = case.stack(MAIN_STACK, |stack| stack.config.providers.clone())?;
    let own = builds
        .into_iter()
        .find(|(address, _)| address.name == provider);
    let (_, binary) = own.context("no provider has the name that the type starts with")?;
    let launch = case.job.launch(binary);
    let mut refresher = Refresher::open(&case.run.pool, launch, &case.traffic, requests[0]).await?;
    let mut experiments = Vec::new();
    for request in requests {
        experiments.extend(Experiment::run(&mut refresher, request).await);
    }
    refresher.close().await;
    Ok(experiments)
}
