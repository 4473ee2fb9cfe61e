//! Plans the trials of a resource's whole life: other arguments, other responses, drift, import and upgrade.
//!
//! They come from the provider's schema, the API's model and the fault-free runs. Nothing here knows a resource type.
//!
//! The *focus* is the resource that the trials are planned for.

mod answers;
mod arguments;
mod config;
mod documents;
mod drifts;
mod edits;
mod focus;
mod inventions;
mod samples;
mod sites;
mod states;

pub(super) use self::focus::Focus;
use super::plan::PlannedTrial;
use crate::history::TrialKind;
use crate::model::Language;

/// Plans one resource's `answer`, `import`, `upgrade`, `drift`, `change` and `value` trials. Also returns a line for
/// each thing that they leave out. For a real account, the trials that make values up are not planned.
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
    // With `ignore_changes`, a plan may rightly leave a changed value alone.
    if !focus.job.program().has_word("ignore_changes") {
        trials.extend(drifts::values(focus));
    }
    if varies_arguments(focus) {
        match arguments::trials(focus).await {
            Ok((of_arguments, omission)) => {
                trials.extend(of_arguments);
                left_out.extend(omission);
            }
            Err(error) => left_out.push(format!("its arguments: {error:#}")),
        }
    }
    (trials, left_out)
}

/// Whether the program's arguments can be edited, and the user asked for a kind of trial that does so.
fn varies_arguments(focus: &Focus<'_>) -> bool {
    if focus.job.program().language != Language::Terraform {
        return false;
    }
    let kinds = focus.scope.explorer.kinds;
    kinds.contains(&TrialKind::Change)
        || kinds.contains(&TrialKind::Value)
        || (kinds.contains(&TrialKind::Upgrade) && focus.scope.old_providers().is_some())
}
