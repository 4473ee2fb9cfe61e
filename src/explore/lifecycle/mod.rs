//! Plans the trials of a resource's whole life: other arguments, other responses, drift, import and upgrade.
//!
//! They come from the provider's schema, the API's model and the fault-free runs. Nothing here knows a resource type.
//!
//! The *focus* is the resource that the trials are planned for.

mod answers;
mod arguments;
mod combinations;
mod config;
mod conventions;
mod documents;
mod drifts;
mod edits;
mod fillings;
mod focus;
mod inventions;
mod odd_values;
mod packing;
mod references;
mod repeats;
mod samples;
mod sites;
mod states;

use anyhow::Result;

pub(super) use self::focus::Focus;
use super::plan::PlannedTrial;
use crate::history::TrialKind;

/// Plans one resource's `answer`, `import`, `upgrade`, `drift`, `change`, `value` and `convention` trials. Also returns
/// a line for each thing that they leave out. For a real account, the trials that make values up are not planned.
pub(super) async fn trials(focus: &Focus<'_>) -> (Vec<PlannedTrial>, Vec<String>) {
    let mut trials = answers::trials(focus);
    trials.extend(states::imports(focus));
    trials.extend(drifts::unrefreshed_destroy(focus));
    if let Some(old_providers) = focus.scope.old_providers() {
        trials.extend(states::upgrades(focus, &old_providers));
    }

    // The other trials make values up. In a real account that could cost money, or make an object that cannot be deleted.
    let mut left_out = Vec::new();
    if focus.scope.harness.shared.options.cloud.is_real() {
        return (trials, left_out);
    }
    if let Some(why) = focus.scope.why_no_made_up_values(&focus.resource.type_name) {
        left_out.push(format!("the trials that make values up: {why}"));
        return (trials, left_out);
    }
    // With `ignore_changes`, a plan may rightly leave a changed value alone.
    if !focus.job.program().has_word("ignore_changes") {
        trials.extend(drifts::values(focus));
    }
    match trials_from_schema(focus).await {
        Ok((from_schema, omission)) => {
            trials.extend(from_schema);
            left_out.extend(omission);
        }
        Err(error) => left_out.push(format!("its arguments: {error:#}")),
    }
    (trials, left_out)
}

/// Plans those trials that edit the resource's arguments and that the user asked for. Also returns a line that names any
/// arguments that get no trial. Fails if the provider cannot be asked which arguments it accepts.
async fn trials_from_schema(focus: &Focus<'_>) -> Result<(Vec<PlannedTrial>, Option<String>)> {
    let wants = |kind| focus.scope.explorer.kinds.contains(&kind);
    let wants_conventions = wants(TrialKind::Convention) && focus.is_terraform();
    let wants_mutations = wants(TrialKind::Change)
        || wants(TrialKind::Value)
        || wants(TrialKind::Import)
        || (wants(TrialKind::Upgrade) && focus.scope.old_providers().is_some());
    if !wants_conventions && !wants_mutations {
        return Ok((Vec::new(), None));
    }
    let Some(base) = focus
        .runs
        .0
        .arguments
        .get(&focus.resource.address)
        .map(config::of)
    else {
        return Ok((
            Vec::new(),
            Some("its arguments, which only the fast path shows".into()),
        ));
    };
    let mut validator = focus
        .scope
        .harness
        .validator(focus.job, &focus.resource.type_name)
        .await?;
    let mut trials = Vec::new();
    let mut omission = None;
    if wants_conventions {
        trials = conventions::trials(focus, &base, &mut validator).await?;
    }
    if wants_mutations {
        let of_arguments;
        (of_arguments, omission) = arguments::trials(focus, &base, &mut validator).await?;
        trials.extend(of_arguments);
    }
    validator.close();
    Ok((trials, omission))
}
