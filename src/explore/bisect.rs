//! Finds the release at which a case's findings changed.

use anyhow::{Result, bail};

use crate::check::{Finding, Verdict};
use crate::problem::Problem;
use crate::report::CaseResult;
use crate::version::Version;

/// The last release that behaves like the older end, and the first like the newer, with those between that
/// could not be judged.
#[derive(Debug, PartialEq)]
pub struct Boundary {
    pub last: Version,
    pub first: Version,
    pub skipped: Vec<Version>,
}

/// The findings that the bad end has and the good end lacks, each with the index of its case.
pub struct Symptom(Vec<(usize, Finding)>);

impl Symptom {
    pub fn between(good: &[CaseResult], bad: &[CaseResult]) -> Result<Self> {
        let mut own = Vec::new();
        for (index, (good, bad)) in good.iter().zip(bad).enumerate() {
            let is_new =
                |finding: &&Finding| !good.judgement.findings.iter().any(|other| other.is_like(finding));
            own.extend(
                bad.judgement
                    .findings
                    .iter()
                    .filter(|_| good.is_conclusive())
                    .filter(is_new)
                    .map(|finding| (index, finding.clone()))
                    .filter(|_| bad.judgement.verdict != Verdict::Inconclusive),
            );
        }
        if let Some(case) = good.iter().chain(bad).find(|case| own.is_empty() && !case.is_conclusive()) {
            bail!("{} is inconclusive at one end: {}", case.name, case.judgement.reasons.join("; "));
        }
        if own.is_empty() {
            bail!(
                Problem::new("the bad version has no finding that the good one lacks")
                    .hint("are the two the right way round?")
            );
        }
        Ok(Self(own))
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.0.iter().map(|(_, finding)| finding)
    }

    pub fn concerns(&self, case: usize) -> bool {
        self.0.iter().any(|(own, _)| *own == case)
    }

    /// `cases` has a result for each case that it concerns, in order. `None` if they cannot tell.
    pub fn shows_in(&self, cases: &[CaseResult]) -> Option<bool> {
        let mut indexes: Vec<_> = self.0.iter().map(|(index, _)| *index).collect();
        indexes.dedup();
        let shows = |(index, case): (&usize, &CaseResult)| {
            let mut own = self.0.iter().filter(|(own, _)| own == index);
            case.judgement.verdict != Verdict::Inconclusive
                && own.any(|(_, wanted)| case.judgement.findings.iter().any(|found| found.is_like(wanted)))
        };
        if indexes.iter().zip(cases).any(shows) {
            Some(true)
        } else {
            cases.iter().all(CaseResult::is_conclusive).then_some(false)
        }
    }
}

/// `versions` run from the older end to the newer. `is_like_newer` gives `None` for one to skip.
pub async fn search(
    versions: &[Version],
    mut is_like_newer: impl AsyncFnMut(&Version) -> Result<Option<bool>>,
) -> Result<Boundary> {
    let (mut last, mut first, mut skipped) = (0, versions.len() - 1, Vec::new());
    while let Some(next) =
        (last + 1..first).filter(|at| !skipped.contains(at)).min_by_key(|at| (2 * at).abs_diff(last + first))
    {
        match is_like_newer(&versions[next]).await? {
            Some(true) => first = next,
            Some(false) => last = next,
            None => skipped.push(next),
        }
    }
    Ok(Boundary {
        last: versions[last].clone(),
        first: versions[first].clone(),
        skipped: versions[last + 1..first].to_vec(),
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
            search(&all, async |it| Ok((*it != version(gap)).then(|| *it >= version(13)))).await.unwrap()
        };
        assert_eq!(with_gap(9).await, Boundary { last: version(12), first: version(13), skipped: vec![] });
        assert_eq!(
            with_gap(13).await,
            Boundary { last: version(12), first: version(14), skipped: vec![version(13)] }
        );
    }
}
