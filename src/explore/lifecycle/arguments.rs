//! The trials that change a resource's arguments: `change`, `value`, and the updates of `import` and `upgrade`.
//!
//! The *focus* is the resource that the trials are planned for, and `base` has its arguments as the program gives them.
//! A *mutation* is a change to one argument or block. Its *group* is the kind of change, such as `Remove`, and only
//! mutations of one group share a batch. A `Member` is a mutation together with the suite's edits that make it. The
//! *validator* is a provider process that is asked whether arguments are valid. A trial of lower *rank* runs earlier.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use super::config::{self, Group, Mutation};
use super::edits::Editor;
use super::focus::Focus;
use super::packing::{Member, pack};
use super::samples::Sampler;
use super::sites::{MOST_SITES, Walk};
use super::{combinations, inventions, references, states};
use crate::explore::batch::{Script, Variation};
use crate::explore::plan::PlannedTrial;
use crate::explore::rank;
use crate::history::TrialKind;
use crate::plugin::Validator;

/// The most arguments that are updated after an import or an upgrade.
const LARGEST_LATER_UPDATE: usize = 6;

/// Plans the trials that add, change, remove or empty the resource's arguments, in batches that the provider's
/// validation accepts. Also returns a line that names any arguments that get no trial. Fails if the provider cannot be
/// asked, or if it accepts no mutation and rejects even the program's own arguments.
pub(super) async fn trials(
    focus: &Focus<'_>,
    base: &Value,
    validator: &mut Validator,
) -> Result<(Vec<PlannedTrial>, Option<String>)> {
    let schema = validator.schema.clone();
    let sampler = Sampler {
        validator,
        resource: focus.resource,
        literals: &focus.scope.explorer.programs.literals,
        writes: focus.related_writes(),
    };
    let mut walk = Walk {
        sampler,
        handles: focus.handles_of_others(),
        mutations: Vec::new(),
    };
    let walked_whole_schema = walk.run(base).await?;

    let editor = Editor {
        focus,
        schema: &schema,
        base,
    };
    let members = writable_members(&walk.mutations, &editor, &walk.sampler);
    let validator = walk.sampler.validator;
    let groups = walk.mutations.iter().map(|mutation| mutation.group);
    let mut trials = Vec::new();
    for group in groups.unique() {
        let mut in_group = members.clone();
        in_group.retain(|member| member.mutation.group == group);
        let batches = pack(in_group, base, validator).await?;
        // An import or an upgrade needs only one update, so each borrows the first batch that sets arguments.
        if group == Group::Set
            && let Some(first) = batches.first()
        {
            trials.extend(states::updates(focus, safest_of(first, base)));
        }
        for (index, batch) in batches.into_iter().enumerate() {
            trials.push(batch_trial(focus, group, index, batch));
        }
    }
    trials.extend(combinations::trials(focus, &members, base, validator).await?);
    trials.extend(references::changes(&editor));

    // The fault-free run applied `base`. If the validator rejects even that, its rejections of the edits cannot be
    // trusted.
    let is_misjudged = trials.is_empty() && !validator.errors(base).await?.is_empty();
    ensure!(
        !is_misjudged,
        "the provider refuses the program's own values when it is asked without the engine"
    );
    if walked_whole_schema {
        return Ok((trials, None));
    }
    let left_out = format!("all but the first {MOST_SITES} of its arguments and blocks");
    Ok((trials, Some(left_out)))
}

/// Pairs each mutation with its edits, and leaves out the mutations that cannot be written in a suite.
fn writable_members<'m>(
    mutations: &'m [Mutation],
    editor: &Editor<'_>,
    sampler: &Sampler<'_>,
) -> Vec<Member<'m>> {
    let mut members = Vec::new();
    for mutation in mutations {
        let Some(mut variation) = editor.variation(mutation) else {
            continue;
        };
        variation.invented = inventions::of_mutation(mutation, editor.base, sampler);
        // The trial will run with another prefix and account, so those become placeholders.
        for invention in &mut variation.invented {
            invention.value = editor.focus.runs.on_any_run(&invention.value);
        }
        members.push(Member {
            mutation,
            variation,
        });
    }
    members
}

/// Up to `LARGEST_LATER_UPDATE` of a batch's variations, which are those that a cloud is least likely to refuse.
fn safest_of(batch: &[Member<'_>], base: &Value) -> Vec<Variation> {
    let safest_first = batch.iter().sorted_by_key(|Member { mutation, .. }| {
        let is_addition = config::at(base, &mutation.path).is_null();
        let is_top_level_map = mutation.after.is_object() && mutation.path.len() <= 1;
        (is_addition, !is_top_level_map)
    });
    safest_first
        .take(LARGEST_LATER_UPDATE)
        .map(|member| member.variation.clone())
        .collect()
}

/// Plans the trial of one batch. `index` is the batch's place among those of its group.
fn batch_trial(
    focus: &Focus<'_>,
    group: Group,
    index: usize,
    batch: Vec<Member<'_>>,
) -> PlannedTrial {
    let (kind, script) = match group {
        Group::Set
        | Group::Remove
        | Group::Alter
        | Group::AddSecond
        | Group::RemoveFirst
        | Group::Reorder => (TrialKind::Change, Script::Update),
        Group::Empty | Group::EmptyElement | Group::NullElement => {
            (TrialKind::Value, Script::Create)
        }
        Group::Unknown | Group::UnknownElement => {
            (TrialKind::Value, Script::Unknown { is_applied: true })
        }
        Group::UnknownAlone | Group::UnknownAdded => {
            (TrialKind::Value, Script::Unknown { is_applied: false })
        }
    };
    let variations = batch.into_iter().map(|member| member.variation).collect();
    focus.batch(
        kind,
        &group.to_string(),
        rank(group, index),
        script,
        variations,
    )
}

/// The rank of a group's batch. Each further batch runs later, so that a short budget is spread over the groups.
fn rank(group: Group, index: usize) -> u32 {
    let delay = 2 * index as u32;
    match group {
        Group::EmptyElement | Group::Empty => rank::FRUITFUL + delay,
        Group::Set | Group::Remove => rank::GOOD + delay,
        Group::NullElement | Group::Reorder | Group::Unknown => rank::FAIR + delay,
        Group::Alter
        | Group::AddSecond
        | Group::RemoveFirst
        | Group::UnknownElement
        | Group::UnknownAdded => rank::POOR + delay,
        // These trials only plan, and cost little.
        Group::UnknownAlone => rank::FAIR,
    }
}
