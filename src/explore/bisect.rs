//! Finds the release at which a case's findings changed.
//!
//! The two *ends* are the releases that the search starts from. The *bad* end has a finding that the *good* end lacks,
//! and either may be the newer one.

use anyhow::{Result, bail};

use crate::check::{Finding, Verdict};
use crate::model::Version;
use crate::results::CaseResult;
use crate::support::Problem;

/// The last release that behaves like the older end, and the first like the newer, with those between that
/// could not be judged.
#[derive(Debug, PartialEq)]
pub struct Boundary {
    pub last: Version,
    pub first: Version,
    pub skipped: Vec<Version>,
}

/// A finding that the bad end has and the good end lacks. Bisection follows only one such finding, since the others may
/// have appeared in other releases.
pub struct Symptom {
    /// The index of its case.
    pub case: usize,
    pub finding: Finding,
    /// How many more such findings there are.
    pub others: usize,
}

impl Symptom {
    /// Picks the first finding that a case has in `bad` and lacks in `good`. The two slices hold the same cases in the
    /// same order. Fails if there is no such finding. A case is passed over if it is inconclusive at either end.
    pub fn between(good: &[CaseResult], bad: &[CaseResult]) -> Result<Self> {
        let mut new_findings = Vec::new();
        for (index, (good_case, bad_case)) in good.iter().zip(bad).enumerate() {
            if !good_case.is_conclusive() || bad_case.judgement.verdict == Verdict::Inconclusive {
                continue;
            }
            for finding in &bad_case.judgement.findings {
                if !has_finding(good_case, finding) {
                    new_findings.push((index, finding));
                }
            }
        }
        if let Some(&(case, finding)) = new_findings.first() {
            return Ok(Self {
                case,
                finding: finding.clone(),
                others: new_findings.len() - 1,
            });
        }
        if let Some(case) = good.iter().chain(bad).find(|case| !case.is_conclusive()) {
            bail!(
                "{} is inconclusive at one end: {}",
                case.name,
                case.judgement.reason_text()
            );
        }
        let problem = Problem::new("the bad version has no finding that the good one lacks");
        bail!(problem.hint("are the two the right way round?"))
    }

    /// Whether a case has the finding. Returns `None` if the case cannot tell.
    pub fn shows_in(&self, case: &CaseResult) -> Option<bool> {
        if case.judgement.verdict != Verdict::Inconclusive && has_finding(case, &self.finding) {
            Some(true)
        } else if case.is_conclusive() {
            Some(false)
        } else {
            None
        }
    }
}

/// Whether a case has this finding, or a worse form of it.
fn has_finding(case: &CaseResult, finding: &Finding) -> bool {
    case.judgement
        .findings
        .iter()
        .any(|other| other.signature.covers(&finding.signature))
}

/// Finds by binary search the two releases between which the behaviour changed. `versions` run from the older end to
/// the newer, and `is_like_newer` gives `None` for a version that is to be skipped.
pub async fn search(
    versions: &[Version],
    mut is_like_newer: impl AsyncFnMut(&Version) -> Result<Option<bool>>,
) -> Result<Boundary> {
    let mut last = 0;
    let mut first = versions.len() - 1;
    let mut skipped = Vec::new();
    while let Some(next) = nearest_to_middle(last, first, &skipped) {
        match is_like_newer(&versions[next]).await? {
            Some(true) => first = next,
            Some(false) => last = next,
            None => skipped.push(next),
        }
    }
    let skipped = versions[last + 1..first].to_vec();
    Ok(Boundary {
        last: versions[last].clone(),
        first: versions[first].clone(),
        skipped,
    })
}

/// Of the indices between `low` and `high` that are not skipped, the one nearest to the middle.
fn nearest_to_middle(low: usize, high: usize, skipped: &[usize]) -> Option<usize> {
    (low + 1..high)
        .filter(|index| !skipped.contains(index))
        .min_by_key(|index| (2 * index).abs_diff(low + high))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_boundary_is_found_past_releases_that_cannot_be_judged_and_is_a_range_beside_one() {
        let version = |minor: u32| format!("1.{minor}.0").parse::<Version>().unwrap();
        let all: Vec<_> = (0..20).map(version).collect();
        let with_gap = async |gap| {
            search(&all, async |release| {
                Ok((*release != version(gap)).then(|| *release >= version(13)))
            })
            .await
            .unwrap()
        };
        assert_eq!(
            with_gap(9).await,
            Boundary {
                last: version(12),
                first: version(13),
                skipped: vec![]
            }
        );
        assert_eq!(
            with_gap(13).await,
            Boundary {
                last: version(12),
                first: version(14),
                skipped: vec![version(13)]
            }
        );
    }
}
