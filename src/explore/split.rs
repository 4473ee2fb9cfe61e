//! Decides into which smaller batches a batch is split.
//!
//! A batch is *cleared* if it ran to its end, was conclusive and found nothing.

use super::batch::Variation;
use super::tried::is_cleared;
use crate::check::Verdict;
use crate::results::CaseResult;
use crate::support::squashed;

/// If a result names no more variations than this, each of them is tried alone.
const MOST_TRIED_ALONE: usize = 3;

/// Divides a batch's variations into the smaller batches to run next, given the batch's result. Variations that forced
/// a replacement are separated from the rest, and if the batch was cleared only the rest run again. Returns no batch if
/// there are fewer than two variations, if the trial was skipped, or if it was cleared and either none or all of the
/// variations forced a replacement.
pub(super) fn parts_of(variations: &[Variation], result: &CaseResult) -> Vec<Vec<Variation>> {
    if variations.len() < 2 || result.judgement.verdict == Verdict::Skipped {
        return Vec::new();
    }
    // A replacement hides what an update would do with the other arguments.
    let forces_replacement = |variation: &Variation| {
        let mut causes = result.outline.replaced_for.iter();
        causes.any(|name| name == variation.attribute())
    };
    let (replacing, rest): (Vec<_>, Vec<_>) =
        variations.iter().cloned().partition(forces_replacement);
    let is_mixed = !replacing.is_empty() && !rest.is_empty();
    if is_cleared(result) {
        if is_mixed { vec![rest] } else { Vec::new() }
    } else if is_mixed {
        vec![replacing, rest]
    } else {
        split_by_mention(variations, result)
    }
}

/// Separates the variations that the result's findings or refusal name from the other variations. If only a few are
/// named, each gets a batch of its own. Otherwise, if none or all are named, the variations are halved.
fn split_by_mention(variations: &[Variation], result: &CaseResult) -> Vec<Vec<Variation>> {
    let complaint = complaint(result);
    let is_named = |variation: &Variation| {
        let innermost = variation.label.rsplit('.').next().unwrap_or_default();
        complaint.contains(&squashed(variation.attribute()))
            || complaint.contains(&squashed(innermost))
    };
    let (named, rest): (Vec<_>, Vec<_>) = variations.iter().cloned().partition(is_named);
    if (1..=MOST_TRIED_ALONE).contains(&named.len()) {
        let mut parts: Vec<_> = named.into_iter().map(|variation| vec![variation]).collect();
        if !rest.is_empty() {
            parts.push(rest);
        }
        return parts;
    }
    if !named.is_empty() && !rest.is_empty() {
        return vec![named, rest];
    }
    let halves = variations.chunks(variations.len().div_ceil(2));
    halves.map(<[_]>::to_vec).collect()
}

/// Joins a result's findings and refusal into one text of only lower-case letters and digits, in which an argument's
/// name can be found however it was spelt.
fn complaint(result: &CaseResult) -> String {
    let mut texts = Vec::new();
    for finding in &result.judgement.findings {
        // The start of a signature has the resource type, whose words could be mistaken for an argument's name.
        if let Some((_, particulars)) = finding.signature.0.split_once(' ') {
            texts.push(particulars);
        }
        texts.push(&finding.reason);
    }
    texts.extend(result.outline.refusal.as_deref());
    squashed(&texts.join(" "))
}
