//! Finds the release at which a case's findings changed.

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

/// A finding that the bad end has and the good end lacks. Another may have come or gone in another release.
pub struct Symptom {
    /// The index of its case.
    pub case: usize,
    pub finding: Finding,
    pub others: usize,
}

impl Symptom {
    pub fn between(good: &[CaseResult], bad: &[CaseResult]) -> Result<Self> {
        let can_compare = |at: &usize| {
            good[*at].is_conclusive() && bad[*at].judgement.verdict != Verdict::Inconclusive
        };
        let cases = (0..good.len().min(bad.len())).filter(can_compare);
        let findings = cases.flat_map(|at| {
            bad[at]
                .judgement
                .findings
                .iter()
                .map(move |finding| (at, finding))
        });
        let mut all = findings.filter(|(at, finding)| !has(&good[*at], finding));
        if let Some((case, finding)) = all.next() {
            return Ok(Self {
                case,
                finding: finding.clone(),
                others: all.count(),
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

    /// `None` if the case cannot tell.
    pub fn shows_in(&self, case: &CaseResult) -> Option<bool> {
        let shows = case.judgement.verdict != Verdict::Inconclusive && has(case, &self.finding);
        (shows || case.is_conclusive()).then_some(shows)
    }
}

fn has(case: &CaseResult, finding: &Finding) -> bool {
    case.judgement
        .findings
        .iter()
        .any(|other| other.signature.covers(&finding.signature))
}

/// `versions` run from the older end to the newer. `is_like_newer` gives `None` for one to skip.
pub async fn search(
    versions: &[Version],
    mut is_like_newer: impl AsyncFnMut(&Version) -> Result<Option<bool>>,
) -> Result<Boundary> {
    let (mut last, mut first, mut skipped) = (0, versions.len() - 1, Vec::new());
    while let Some(next) = (last + 1..first)
        .filter(|at| !skipped.contains(at))
        .min_by_key(|at| (2 * at).abs_diff(last + first))
    {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_boundary_is_found_past_releases_that_cannot_be_judged_and_is_a_range_beside_one() {
        let version = |minor: u32| format!("1.{minor}.0").parse::<Version>().unwrap();
        let all: Vec<_> = (0..20).map(version).collect();
        let with_gap = async |gap| {
            search(&all, async |it| {
                Ok((*it != version(gap)).then(|| *it >= version(13)))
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
