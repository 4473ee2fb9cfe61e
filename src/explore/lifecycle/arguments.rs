//! The trials that change a resource's arguments: `change`, `value`, and the updates of `upgrade`.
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
use super::inventions;
use super::samples::Sampler;
use super::sites::{MOST_SITES, Walk};
use crate::explore::batch::{Script, Variation};
use crate::explore::plan::PlannedTrial;
use crate::history::TrialKind;
use crate::plugin::Validator;

/// The most arguments that one trial varies. With more, the cloud would nearly always refuse one of them.
const LARGEST_BATCH: usize = 12;
const LARGEST_UPGRADE: usize = 6;

/// A mutation, with the edits that make it in a suite.
#[derive(Clone)]
struct Member<'m> {
    mutation: &'m Mutation,
    variation: Variation,
}

/// Plans the trials that add, change, remove or empty the resource's arguments, in batches that the provider's
/// validation accepts. Also returns a line that names any arguments that get no trial. Fails if the provider cannot be
/// asked, or if it accepts no mutation and rejects even the program's own arguments.
pub(super) async fn trials(focus: &Focus<'_>) -> Result<(Vec<PlannedTrial>, Option<String>)> {
    let Focus {
        scope,
        runs,
        resource,
        ..
    } = *focus;
    let Some(base) = runs.0.arguments.get(&resource.address).map(config::of) else {
        let left_out = "its arguments, which only the fast path shows";
        return Ok((Vec::new(), Some(left_out.into())));
    };
    let validator = scope
        .harness
        .validator(focus.job, &resource.type_name)
        .await?;
    let schema = validator.schema.clone();
    let sampler = Sampler {
        validator,
        resource,
        literals: &scope.explorer.programs.literals,
        writes: focus.related_writes(),
    };
    let mut walk = Walk {
        sampler,
        handles: focus.handles_of_others(),
        mutations: Vec::new(),
    };
    let walked_whole_schema = walk.run(&base).await?;

    let editor = Editor {
        runs,
        focus: resource,
        schema: &schema,
        base: &base,
        has_dynamic_blocks: focus.job.program().has_word("dynamic"),
    };
    let members = writable_members(&walk.mutations, &editor, &walk.sampler);
    let mut validator = walk.sampler.validator;
    let groups = walk.mutations.iter().map(|mutation| mutation.group);
    let mut trials = Vec::new();
    for group in groups.unique() {
        let mut in_group = members.clone();
        in_group.retain(|member| member.mutation.group == group);
        let batches = pack(in_group, &base, &mut validator).await?;
        // An upgrade needs only one update, so it borrows the first batch that sets arguments.
        if group == Group::Set
            && let Some(first) = batches.first()
        {
            trials.extend(upgrade_trial(focus, first, &base));
        }
        for (index, batch) in batches.into_iter().enumerate() {
            trials.push(batch_trial(focus, group, index, batch));
        }
    }

    // The fault-free run applied `base`. If the validator rejects even that, its rejections of the edits cannot be
    // trusted.
    let is_misjudged = trials.is_empty() && !validator.errors(&base).await?.is_empty();
    validator.close();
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
            invention.value = editor.runs.on_any_run(&invention.value);
        }
        members.push(Member {
            mutation,
            variation,
        });
    }
    members
}

/// Plans an update that follows an upgrade of the provider. Returns `None` if no old provider is named. The update
/// makes up to `LARGEST_UPGRADE` of the mutations in `batch`.
fn upgrade_trial(focus: &Focus<'_>, batch: &[Member<'_>], base: &Value) -> Option<PlannedTrial> {
    let old_providers = focus.scope.old_providers()?;
    // Any update will do, so the mutations that a cloud is least likely to refuse go first.
    let safest_first = batch.iter().sorted_by_key(|Member { mutation, .. }| {
        let is_addition = config::at(base, &mutation.path).is_null();
        let is_top_level_map = mutation.after.is_object() && mutation.path.len() <= 1;
        (is_addition, !is_top_level_map)
    });
    let variations = safest_first
        .take(LARGEST_UPGRADE)
        .map(|member| member.variation.clone())
        .collect();
    let script = Script::Upgrade(old_providers);
    Some(focus.batch(TrialKind::Upgrade, "update", 1, script, variations))
}

/// Plans the trial of one batch. `index` is the batch's place among those of its group.
fn batch_trial(
    focus: &Focus<'_>,
    group: Group,
    index: usize,
    batch: Vec<Member<'_>>,
) -> PlannedTrial {
    let (kind, script) = if group.is_update() {
        (TrialKind::Change, Script::Update)
    } else {
        (TrialKind::Value, Script::Create)
    };
    // Each further batch of a group runs later, so that a short budget is spread over the groups.
    let rank = rank(group) + 2 * index as u32;
    let variations = batch.into_iter().map(|member| member.variation).collect();
    focus.batch(kind, &group.to_string(), rank, script, variations)
}

/// The rank of a group's first batch. A trial of lower rank runs earlier.
fn rank(group: Group) -> u32 {
    match group {
        Group::Set | Group::Remove => 1,
        Group::NullElement | Group::EmptyElement => 2,
        Group::Empty | Group::Alter => 4,
        Group::Unknown | Group::UnknownElement => 6,
    }
}

/// Puts each mutation into the first batch in which the provider accepts it. A mutation that the provider refuses
/// even alone is dropped.
async fn pack<'m>(
    members: Vec<Member<'m>>,
    base: &Value,
    validator: &mut Validator,
) -> Result<Vec<Vec<Member<'m>>>> {
    let mut batches: Vec<Vec<Member<'m>>> = Vec::new();
    for member in members {
        if !is_valid(&[member.mutation], base, validator).await? {
            continue;
        }
        match first_batch_with_room(&batches, member.mutation, base, validator).await? {
            Some(index) => batches[index].push(member),
            None => batches.push(vec![member]),
        }
    }
    Ok(batches)
}

/// Finds the first batch that is not full, does not touch the mutation's path, and stays valid with the mutation.
/// Returns the batch's index, or `None` if no batch qualifies.
async fn first_batch_with_room(
    batches: &[Vec<Member<'_>>],
    mutation: &Mutation,
    base: &Value,
    validator: &mut Validator,
) -> Result<Option<usize>> {
    for (index, batch) in batches.iter().enumerate() {
        let mut together = batch.iter().map(|member| member.mutation).collect_vec();
        if batch.len() >= LARGEST_BATCH || together.iter().any(|other| other.overlaps(mutation)) {
            continue;
        }
        together.push(mutation);
        if is_valid(&together, base, validator).await? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Whether the provider accepts the arguments both before and after the mutations.
async fn is_valid(
    mutations: &[&Mutation],
    base: &Value,
    validator: &mut Validator,
) -> Result<bool> {
    let before = config::before(base, mutations);
    let after = config::after(&before, mutations);
    Ok(validator.errors(&after).await?.is_empty() && validator.errors(&before).await?.is_empty())
}
