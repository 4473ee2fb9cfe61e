//! What one case did with each argument of its resources: which it set, compared with the cloud, changed and drifted.
//!
//! An argument goes by its *path*, which has the names of the blocks around it and no indexes, as in `rule.status`.

use super::timeline::{Step, Timeline};
use super::update::{name_of, without_indexes};
use crate::history::{ArgumentUse, ArgumentUses, ChangeKind, Claim, Event, History};
use crate::model::Action;
use crate::model::address::type_at;

impl ArgumentUses {
    pub fn of(history: &History) -> Self {
        let timeline = Timeline::new(history);
        let mut uses = Self::default();
        for step in timeline.judged() {
            if step.is(Action::Apply) && step.succeeded() {
                uses.note_set(step);
                uses.note_changed(&timeline, step);
            }
            if step.observed {
                uses.note_compared(step);
            }
            if step.is(Action::Cloud) && step.changed_cloud() {
                uses.note_drifted(history, step);
            }
        }
        uses
    }

    fn at(&mut self, type_name: &str, path: &str) -> &mut ArgumentUse {
        let of_type = self.0.entry(type_name.to_owned()).or_default();
        of_type.entry(path.to_owned()).or_default()
    }

    fn note_set(&mut self, apply: &Step<'_>) {
        for event in &apply.events {
            if let Event::PluginCalled {
                type_name: Some(type_name),
                arguments,
                ..
            } = event
            {
                for path in arguments {
                    self.at(type_name, path).set = true;
                }
            }
        }
    }

    /// Notes the values that an apply with a new program changed. A compared update has them in the plan before it.
    fn note_changed(&mut self, timeline: &Timeline<'_>, apply: &Step<'_>) {
        let planner = match timeline.command_before(apply) {
            Some(plan) if apply.info.compared => plan,
            _ => apply,
        };
        if !planner.info.reconfigured || apply.is_first {
            return;
        }
        for change in planner.plan().unwrap_or_default() {
            if !matches!(change.kind, ChangeKind::Update | ChangeKind::Replace) {
                continue;
            }
            let type_name = type_at(&change.address);
            for difference in change
                .differences
                .iter()
                .filter(|difference| !difference.is_unknown)
            {
                self.at(&type_name, &name_of(&difference.path)).changed = true;
            }
        }
    }

    fn note_compared(&mut self, step: &Step<'_>) {
        for resource in step.after.entries() {
            for claim in &resource.entry.claims {
                for name in compared_names(step, claim) {
                    self.at(&resource.entry.type_name, as_argument(name))
                        .compared = true;
                }
            }
        }
    }

    fn note_drifted(&mut self, history: &History, drift: &Step<'_>) {
        if let Some(trial) = &history.case.trial
            && let Some(resource) = &trial.resource
            && let Some(path) = &trial.drifted_argument
        {
            self.at(&type_at(resource), &without_indexes(path)).drifted = true;
        }
        for resource in drift.before.entries() {
            for claim in &resource.entry.claims {
                let before = drift
                    .before
                    .presence(&claim.object)
                    .and_then(|presence| presence.values());
                let after = drift
                    .after
                    .presence(&claim.object)
                    .and_then(|presence| presence.values());
                let Some((before, after)) = before.zip(after) else {
                    continue;
                };
                for name in claim.values.keys() {
                    if before.get(name) != after.get(name) {
                        self.at(&resource.entry.type_name, as_argument(name))
                            .drifted = true;
                    }
                }
            }
        }
    }
}

/// The attributes of a claim that were held against the cloud after a step. A tied argument counts only if state and
/// cloud agreed on it, since no mismatch could be reported otherwise.
fn compared_names<'a>(step: &Step<'_>, claim: &'a Claim) -> Vec<&'a String> {
    let Some(in_cloud) = step
        .after
        .presence(&claim.object)
        .and_then(|presence| presence.values())
    else {
        return Vec::new();
    };
    let mut names = Vec::from_iter(&claim.key_attributes);
    for (name, in_state) in &claim.values {
        if in_cloud
            .get(name)
            .is_some_and(|value| value == in_state || !claim.ties.contains_key(name))
        {
            names.push(name);
        }
    }
    names
}

/// The argument that an attribute stands for. `tags` is compared by way of `tags_all`, which adds the default tags.
fn as_argument(attribute: &str) -> &str {
    if attribute == "tags_all" {
        "tags"
    } else {
        attribute
    }
}
