//! Plans the trials of a resource's whole life: other arguments, other answers, drift, import and upgrade.
//!
//! They come from the provider's schema, the API's model and the fault-free runs. Nothing here knows a resource type.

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
use crate::history::TrialKind::{Change, Upgrade, Value};
use crate::model::Language;

/// The trials, and a line for each thing that they leave out.
pub(super) async fn trials(focus: &Focus<'_>) -> (Vec<PlannedTrial>, Vec<String>) {
    let (scope, program) = (focus.scope, focus.job.program());
    let (old, wants) = (scope.old_providers(), |kind| {
        scope.explorer.kinds.contains(&kind)
    });
    let mut trials = [
        answers::trials(focus),
        states::imports(focus),
        Vec::from_iter(drifts::unrefreshed_destroy(focus)),
    ]
    .concat();
    trials.extend(old.iter().flat_map(|old| states::upgrades(focus, old)));
    // A made-up value could cost money in a real account, or make an object that cannot be deleted.
    if scope.harness.shared.options.cloud.is_real() {
        return (trials, Vec::new());
    }
    if !program.has_word("ignore_changes") {
        trials.extend(drifts::values(focus));
    }
    if program.language != Language::Terraform
        || !(wants(Change) || wants(Value) || wants(Upgrade) && old.is_some())
    {
        return (trials, Vec::new());
    }
    let (own, left_out) = arguments::trials(focus)
        .await
        .unwrap_or_else(|error| (Vec::new(), Some(format!("its arguments: {error:#}"))));
    trials.extend(own);
    (trials, left_out.into_iter().collect())
}
