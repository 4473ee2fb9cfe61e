//! `crash`: an engine or a provider panicked, or a provider died.

use itertools::Itertools;

use super::timeline::{Step, Timeline};
use super::violation::Violation;
use crate::history::{FindingKind, Secrets, TrialKind};
use crate::model::address::type_at;
use crate::model::provider_of;

/// Reports a step in which a process panicked or a provider died. The signature names the function that panicked.
pub(super) fn check(timeline: &Timeline<'_>, step: &Step<'_>) -> Option<Violation> {
    if !step.crashed() {
        return None;
    }
    let outcome = step.outcome?;
    let mut crash = Violation::new(FindingKind::Crash, step, String::new()).on(unfinished(step));
    let how = match &outcome.panic {
        Some(stack) => {
            crash.detail = Some(stack.clone());
            let function = outcome
                .panic_site
                .as_ref()
                .and_then(|site| site.function.as_deref());
            crash
                .particulars
                .extend(function.map(Secrets::without_stand_ins));
            stack.lines().next().unwrap_or_default()
        }
        None => {
            crash.particulars.push("(died)".into());
            "the provider died, and printed no panic"
        }
    };
    crash.message = format!("{} crashed: {how}", step.name());
    let is_in_engine = outcome
        .panic_site
        .as_ref()
        .is_some_and(|site| site.is_in_engine);
    let builds = builds(timeline, step, crash.resource.as_deref());
    if is_of_old_build(timeline, step) && !is_in_engine {
        crash.message += &format!("; that was the old build, {builds}, and not the one under test");
        crash.particulars.push("(old-build)".into());
    } else if step.death_is_crash && !is_in_engine && !builds.is_empty() {
        crash.message += &format!("; the build was {builds}");
    }
    Some(crash)
}

/// Whether the step is one in which an `upgrade` trial only has the old build write a state.
pub(super) fn is_of_old_build(timeline: &Timeline<'_>, step: &Step<'_>) -> bool {
    let trial = timeline.history.case.trial.as_ref();
    trial.is_some_and(|trial| trial.kind() == TrialKind::Upgrade)
        && upgrades_so_far(timeline, step) == 0
}

/// Whether the step is a part of an upgrade, under the old build or the new one.
pub(super) fn is_in_upgrade(timeline: &Timeline<'_>, step: &Step<'_>) -> bool {
    is_of_old_build(timeline, step) || upgrades_so_far(timeline, step) > 0
}

/// How many steps of this step's stack, up to and including this one, changed to other builds of the providers.
fn upgrades_so_far(timeline: &Timeline<'_>, step: &Step<'_>) -> usize {
    let so_far = timeline.steps[..=step.id].iter();
    so_far
        .filter(|other| other.info.upgraded && other.info.stack == step.info.stack)
        .count()
}

/// Names the build of the resource's provider that the step ran with, as in "aws 6.46.0". If that provider is not
/// known, the text has the build of every provider, joined by "or".
fn builds(timeline: &Timeline<'_>, step: &Step<'_>, resource: Option<&str>) -> String {
    let case = &timeline.history.case;
    let type_name = resource.map(type_at);
    let own_provider = type_name
        .as_deref()
        .map(provider_of)
        .filter(|name| case.providers.contains_key(*name));
    let mut builds = Vec::new();
    for (name, first) in &case.providers {
        if own_provider.is_some_and(|own| own != name) {
            continue;
        }
        // Each upgrade so far is taken to have moved the provider on to the next of its other builds.
        let later = case.other_builds.iter().filter(|(other, _)| other == name);
        let build = later
            .take(upgrades_so_far(timeline, step))
            .last()
            .map_or(first, |(_, build)| build);
        builds.push(format!("{name} {}", build.version));
    }
    builds.join(" or ")
}

/// The one resource that the step did not finish, if there is just one.
pub(super) fn unfinished<'a>(step: &Step<'a>) -> Option<&'a str> {
    let open = step.work().iter().filter(|work| !work.completed);
    open.exactly_one().ok().map(|work| work.address.as_str())
}
