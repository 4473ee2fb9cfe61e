//! What a case's edits came to, from which `explore` decides what to try next.

use itertools::Itertools;

use super::timeline::Timeline;
use crate::history::{ChangeKind, History, Phase};
use crate::model::Action;

#[derive(Clone, Default)]
pub struct Outline {
    /// The error with which a step that may be refused was.
    pub refusal: Option<String>,
    /// The attributes for which a resource was to be replaced.
    pub replaced_for: Vec<String>,
    /// The writes of the updates, as `service:Operation`.
    pub writes: Vec<String>,
}

impl Outline {
    pub fn of(history: &History) -> Self {
        let timeline = Timeline::new(history);
        let steps =
            || timeline.steps.iter().filter(|step| step.info.phase == Phase::Suite && !step.info.fresh);
        let changes = steps().filter(|step| step.info.reconfigured).filter_map(|step| step.plan()).flatten();
        let replaced = changes.filter(|change| change.kind == ChangeKind::Replace);
        let writes = steps().filter(|step| step.is(Action::Apply)).flat_map(|step| {
            let updates = step.work().iter().filter(|work| work.kind == ChangeKind::Update);
            step.calls
                .iter()
                .filter(move |it| it.changed_cloud() && updates.clone().any(|work| work.spans(it.started)))
        });
        Self {
            refusal: steps().find(|step| step.was_refused()).map(|step| step.error().to_owned()),
            replaced_for: replaced.flat_map(|change| change.attributes.clone()).collect(),
            writes: writes.map(|call| call.call.clone()).unique().collect(),
        }
    }
}
