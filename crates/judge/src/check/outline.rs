//! What a case's edits came to, from which `explore` decides what to try next.

use itertools::Itertools;

use super::timeline::Timeline;
use super::update::{self, sighting};
use crate::history::wire::Sighting;
use crate::history::{ChangeKind, Difference, History, Phase};
use crate::model::Action;

#[derive(Clone, Default)]
pub struct Outline {
    /// The error with which a step that may be refused was.
    pub refusal: Option<String>,
    /// The attributes for which a resource was to be replaced.
    pub replaced_for: Vec<String>,
    /// The writes of the updates, as `service:Operation`.
    pub writes: Vec<String>,
    /// The attributes that an update changed, and whose old or new value a read gave.
    pub read_back: Vec<String>,
}

impl Outline {
    pub fn of(history: &History) -> Self {
        let timeline = Timeline::new(history);
        let steps = || {
            timeline
                .steps
                .iter()
                .filter(|step| step.info.phase == Phase::Suite && !step.info.fresh)
        };
        let changes = steps()
            .filter(|step| step.info.reconfigured)
            .filter_map(|step| step.plan())
            .flatten();
        let replaced = changes.filter(|change| change.kind == ChangeKind::Replace);
        let writes = steps()
            .filter(|step| step.is(Action::Apply))
            .flat_map(|step| {
                let updates = step
                    .work()
                    .iter()
                    .filter(|work| work.kind == ChangeKind::Update);
                step.calls.iter().filter(move |it| {
                    it.changed_cloud() && updates.clone().any(|work| work.spans(it.started))
                })
            });
        let answers = || {
            steps()
                .flat_map(|step| &step.calls)
                .filter(|call| !call.write)
                .filter_map(|call| call.answer())
        };
        let is_read = |it: &Difference| {
            answers().any(|answer| {
                [&it.before, &it.after]
                    .iter()
                    .any(|value| sighting(&it.path, value, answer) != Sighting::None)
            })
        };
        let differences = update::all(&timeline)
            .into_iter()
            .flat_map(|update| update.differences);
        Self {
            read_back: differences
                .filter(is_read)
                .map(|it| it.path[0].clone())
                .collect(),
            refusal: steps()
                .find(|step| step.was_refused())
                .map(|step| step.error().to_owned()),
            replaced_for: replaced
                .flat_map(|change| change.attributes.clone())
                .collect(),
            writes: writes.map(|call| call.call.clone()).unique().collect(),
        }
    }
}
