//! `residue`: an update leaves the cloud as a fresh apply of the same program does.

use itertools::Itertools;

use super::finding::{Blame, Violation};
use super::reason::Reason;
use super::timeline::{Step, Timeline};
use super::update::{self, Update, name_of, shown, sighting};
use crate::history::wire::{self, Sighting};
use crate::history::{CallRecord, Difference, Exit, FindingKind};
use crate::model::Action;
use crate::support::plain_text;

pub(super) fn check(timeline: &Timeline<'_>) -> Vec<Violation> {
    let updates = update::all(timeline).into_iter();
    updates
        .filter_map(|update| {
            if update.step.succeeded() {
                left_behind(&update)
            } else {
                refused(&update)
            }
        })
        .collect()
}

/// The updates that succeeded, and whose fresh applies did not.
pub(super) fn uncompared(timeline: &Timeline<'_>) -> Vec<Reason> {
    let updates = update::all(timeline)
        .into_iter()
        .filter(|update| update.step.succeeded());
    let failed = updates.filter_map(|update| {
        update
            .fresh
            .into_iter()
            .find(|it| it.runs_engine() && !it.succeeded())
    });
    failed
        .map(|step| Reason::NotCompared(step.error().into()))
        .collect()
}

/// Whether a fresh apply could show anything about the latest update. It cannot if the cloud has every new value
/// and no old one.
pub(super) fn is_possible(timeline: &Timeline<'_>) -> bool {
    let latest = timeline.steps.iter().rposition(|step| step.info.compared);
    update::all(timeline)
        .iter()
        .filter(|update| Some(update.step.id) == latest)
        .any(|update| {
            let is_in_doubt = |it: &Difference| {
                let seen = |value| best(update.reading, None, &it.path, value);
                seen(&it.before) != Sighting::None
                    || !it.after.is_null() && seen(&it.after) != Sighting::Named
                    || update.resends(it).is_some()
            };
            refusal(update).is_some()
                || update.step.succeeded() && update.differences.iter().any(is_in_doubt)
        })
}

/// How plainly the answers of a reading have a value. `call` narrows them to those of one operation.
fn best(
    reading: Option<&Step<'_>>,
    call: Option<&str>,
    path: &[String],
    value: &serde_json::Value,
) -> Sighting {
    let reads = reading
        .iter()
        .flat_map(|step| &step.calls)
        .filter(|it| call.is_none_or(|call| it.call == call));
    reads
        .filter_map(|it| Some(sighting(path, value, it.answer()?)))
        .max()
        .unwrap_or(Sighting::None)
}

fn left_behind(update: &Update<'_, '_>) -> Option<Violation> {
    let fresh = *update.fresh.iter().find(|step| step.is(Action::Compare))?;
    let reads = fresh
        .calls
        .iter()
        .map(|it| it.call.as_str())
        .unique()
        .collect_vec();
    let describe = |it @ Difference {
                        path,
                        before,
                        after,
                        ..
                    }: &Difference| {
        let name = name_of(path);
        let only_in = |one, other, value| {
            reads.iter().find(|call| {
                best(other, Some(call), path, value) == Sighting::None
                    && best(one, Some(call), path, value) != Sighting::None
            })
        };
        if let Some(read) = only_in(update.reading, Some(fresh), before) {
            return Some(format!(
                "{read} still gives {name} as {}, and after a fresh apply it does not",
                shown(before)
            ));
        }
        if let Some(read) = only_in(Some(fresh), update.reading, after) {
            return Some(format!(
                "{read} does not give {name} as {}, and after a fresh apply it does",
                shown(after)
            ));
        }
        let (write, mut anew) = (update.resends(it)?, update.fresh_writes());
        anew.retain(|other| other.call == write.call);
        (!anew.is_empty()
            && anew
                .iter()
                .all(|other| sighting(path, before, &other.params) == Sighting::None))
        .then(|| {
            format!(
                "{} still has {name} as {}, and in a fresh apply it does not",
                write.call,
                shown(before)
            )
        })
    };
    let found = update
        .differences
        .iter()
        .filter_map(|it| Some((it, describe(it)?, update.blame(it))))
        .collect_vec();
    let (_, text, ruling) = found
        .iter()
        .min_by_key(|(.., (blame, _))| (*blame != Blame::Provider, *blame != Blame::Sandbox))?
        .clone();
    let particulars = found
        .iter()
        .filter(|(.., (blame, _))| *blame == ruling.0)
        .map(|(it, ..)| it.path[0].clone())
        .collect();
    let violation = Violation::new(
        FindingKind::Residue,
        update.step,
        format!("after the update, {text}"),
    );
    Some(Violation {
        particulars,
        ruling: Some(ruling),
        ..violation.on(Some(update.address))
    })
}

/// The write that the cloud refused, if that failed the update.
fn refusal<'a>(update: &Update<'_, 'a>) -> Option<&'a CallRecord> {
    let has_failed =
        update.step.exited(Exit::Failed) && update.step.errors_of(update.address).next().is_some();
    update
        .writes()
        .pop()
        .filter(|write| has_failed && !write.succeeded())
}

fn refused(update: &Update<'_, '_>) -> Option<Violation> {
    let write = refusal(update)?;
    update
        .fresh
        .iter()
        .find(|step| step.is(Action::Apply) && step.succeeded())?;
    let message = format!(
        "the update fails, and a fresh apply of the same program succeeds: {}",
        update.step.error()
    );
    let violation =
        Violation::new(FindingKind::Residue, update.step, message).on(Some(update.address));
    let unknown = || match update.step.is_emulated {
        true => format!(
            "only the real cloud can say whether it refuses this {}",
            write.call
        ),
        false => format!(
            "the server refuses this {}, which may be a rule that the program has to follow",
            write.call
        ),
    };
    let ruling = misnamed(update, write).map_or_else(
        || (Blame::Unknown, unknown()),
        |reason| (Blame::Provider, reason),
    );
    let particulars = vec!["(fails)".into(), write.operation().into()];
    Some(Violation {
        particulars,
        ruling: Some(ruling),
        ..violation.caused_by(Some(write))
    })
}

/// A write that fails since it calls the object by a name that it did not have at the time.
fn misnamed(update: &Update<'_, '_>, write: &CallRecord) -> Option<String> {
    let earlier = update
        .writes()
        .into_iter()
        .filter(|it| it.id < write.id && it.succeeded())
        .collect_vec();
    let entry = update
        .step
        .before
        .entry(&update.step.info.stack, update.address)?;
    let mut names = update
        .differences
        .iter()
        .filter(|it| entry.id.as_deref().is_some_and(|id| it.before == id));
    let Difference {
        path,
        before,
        after,
        ..
    } = names
        .next()
        .filter(|_| write.was_given(crate::vocabulary::ErrorClass::NotFound))?;
    let has = |call: &CallRecord, value| wire::holds(&plain_text(value), &call.params);
    let (used, when) = match earlier.iter().any(|it| has(it, after)) {
        true => (before, "after it had changed that"),
        false => (after, "before anything had given it that"),
    };
    let other = if used == before { after } else { before };
    (has(write, used) && !has(write, other)).then(|| {
        format!(
            "{} called the object by the {} {} {when}",
            write.call,
            name_of(path),
            shown(used)
        )
    })
}
