//! The trials that change a resource's arguments: `change`, `value`, and the updates of `upgrade`.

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

/// With more arguments than this in one trial, the cloud would nearly always refuse one of them.
const LARGEST_BATCH: usize = 12;
const LARGEST_UPGRADE: usize = 6;

type Member<'m> = (&'m Mutation, Variation);

/// The trials, and a line for what they leave out.
pub(super) async fn trials(focus: &Focus<'_>) -> Result<(Vec<PlannedTrial>, Option<String>)> {
    let Focus {
        scope,
        runs,
        resource,
        ..
    } = *focus;
    let Some(base) = runs.0.arguments.get(&resource.address).map(config::of) else {
        return Ok((
            Vec::new(),
            Some("its arguments, which only the fast path shows".into()),
        ));
    };
    let validator = scope
        .harness
        .validator(focus.job, &resource.type_name)
        .await?;
    let (schema, literals) = (validator.schema.clone(), &scope.explorer.programs.literals);
    let sampler = Sampler {
        validator,
        resource,
        literals,
        writes: focus.related_writes(),
    };
    let mut walk = Walk {
        sampler,
        handles: focus.handles_of_others(),
        mutations: Vec::new(),
    };
    let is_whole = walk.run(&base).await?;

    let has_dynamic_blocks = focus.job.program().has_word("dynamic");
    let editor = Editor {
        runs,
        focus: resource,
        schema: &schema,
        base: &base,
        has_dynamic_blocks,
    };
    let mut members: Vec<Member<'_>> = Vec::new();
    for mutation in &walk.mutations {
        let Some(mut variation) = editor.variation(mutation) else {
            continue;
        };
        variation.invented = inventions::of_mutation(mutation, &base, &walk.sampler);
        for invention in &mut variation.invented {
            invention.value = runs.on_any_run(&invention.value);
        }
        members.push((mutation, variation));
    }
    let mut validator = walk.sampler.validator;
    let mut trials = Vec::new();
    for group in walk.mutations.iter().map(|it| it.group).unique() {
        let own = members
            .iter()
            .filter(|(mutation, _)| mutation.group == group)
            .cloned();
        for (index, batch) in pack(own.collect(), &base, &mut validator)
            .await?
            .into_iter()
            .enumerate()
        {
            if let Some(old) = scope
                .old_providers()
                .filter(|_| group == Group::Set && index == 0)
            {
                // Any update will do, so these are the ones that a cloud is least likely to refuse.
                let plain = batch.iter().sorted_by_key(|(it, _)| {
                    (
                        config::at(&base, &it.path).is_null(),
                        !it.after.is_object() || it.path.len() > 1,
                    )
                });
                let variations = plain
                    .take(LARGEST_UPGRADE)
                    .map(|(_, it)| it.clone())
                    .collect();
                trials.push(focus.batch(
                    TrialKind::Upgrade,
                    "update",
                    1,
                    Script::Upgrade(old),
                    variations,
                ));
            }
            let variations = batch
                .into_iter()
                .map(|(_, variation)| variation)
                .collect_vec();
            let (kind, script) = if group.is_update() {
                (TrialKind::Change, Script::Update)
            } else {
                (TrialKind::Value, Script::Create)
            };
            trials.push(focus.batch(
                kind,
                &group.to_string(),
                rank(group) + 2 * index as u32,
                script,
                variations,
            ));
        }
    }
    // The engine took these very arguments, so their refusal means that the validator is wrong about every edit too.
    let is_misjudged = trials.is_empty() && !validator.errors(&base).await?.is_empty();
    validator.close();
    ensure!(
        !is_misjudged,
        "the provider refuses the program's own values when it is asked without the engine"
    );
    Ok((
        trials,
        (!is_whole).then(|| format!("all but the first {MOST_SITES} of its arguments and blocks")),
    ))
}

fn rank(group: Group) -> u32 {
    match group {
        Group::Set | Group::Remove => 1,
        Group::NullElement | Group::EmptyElement => 2,
        Group::Empty | Group::Alter => 4,
        Group::Unknown | Group::UnknownElement => 6,
    }
}

/// Puts each mutation into the first batch in which the provider takes it. One that it refuses alone is dropped.
async fn pack<'m>(
    members: Vec<Member<'m>>,
    base: &Value,
    validator: &mut Validator,
) -> Result<Vec<Vec<Member<'m>>>> {
    let mut is_valid = async |mutations: &[&Mutation]| {
        let [after, before] = config::around(base, mutations);
        anyhow::Ok(
            validator.errors(&after).await?.is_empty()
                && validator.errors(&before).await?.is_empty(),
        )
    };
    let mut batches: Vec<Vec<Member<'m>>> = Vec::new();
    for member in members {
        if !is_valid(&[member.0]).await? {
            continue;
        }
        let mut place = None;
        for (index, batch) in batches
            .iter()
            .enumerate()
            .filter(|(_, it)| it.len() < LARGEST_BATCH)
        {
            let all = batch
                .iter()
                .map(|(it, _)| *it)
                .chain([member.0])
                .collect_vec();
            if batch.iter().all(|(it, _)| !it.overlaps(member.0)) && is_valid(&all).await? {
                place = Some(index);
                break;
            }
        }
        match place {
            Some(index) => batches[index].push(member),
            None => batches.push(vec![member]),
        }
    }
    Ok(batches)
}
