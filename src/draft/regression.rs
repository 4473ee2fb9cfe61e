//! The two versions of a regression, from sentences such as "it worked with 5.30.0" and "since 5.31.0".
//!
//! The *good* version lacks the bug, and the *bad* version has it.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Version;
use crate::support::pattern;

const MOST_MENTIONS: usize = 100;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bv?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?((?:\.\d+)*)\b"));
/// A sentence or a clause ends here, so the words beyond say nothing of a version.
static BREAK: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.,;!?] |\b(?:but|and|while)\b"));
/// Words right before a version which say that it is not the provider's.
static OTHER_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:terraform|tf|opentofu|core|cli|server|cluster|engine|eks|k8s|module|chart)(?: version)?(?: from| to)?\W*$",
    )
});
/// The words between the two versions of an upgrade or a downgrade.
static STEP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(?:to|->|=>|→)(?: version| provider)?\W*$"));
static FAILS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:not|n't|no longer|stopp?ed) work|\b(?:fail|br[eo]a?k|since|introduced|start(?:ing|ed)|regression|as of|upgrad|updat(?:ing|ed) to|before|prior to)",
    )
});
static WORKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:work(?:s|ed|ing)|fine|downgrad|revert|roll(?:ed|ing)? ?back|pinn|back to|used to work|last good)|(?:not|n't) (?:happen|occur|present)|\bno (?:issue|problem|diff)",
    )
});
static NEGATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:not|n't|no longer|stopp?ed) work|\b(?:before|prior to)\W+(?:version\W+)?$")
});

/// The versions that a report's prose calls good or bad, each as its three numbers.
#[derive(Default)]
pub(super) struct Mentions {
    good: Vec<[u64; 3]>,
    bad: Vec<[u64; 3]>,
}

pub(super) struct Regression {
    pub good: Version,
    pub bad: Version,
    /// The report says only which version brought the bug, and `good` is the minor release before that one.
    pub is_guess: bool,
}

impl Mentions {
    /// Takes in a line of prose, and judges each version in it by the words of its own clause.
    pub fn note(&mut self, line: &str) {
        let found: Vec<_> = NUMBER.captures_iter(line).take(MOST_MENTIONS).collect();
        let mut previous: Option<[u64; 3]> = None;
        let mut start = 0;
        for (index, version) in found.iter().enumerate() {
            let span = version.get_match().range();
            let next = found.get(index + 1);
            let end = next.map_or(line.len(), |next| next.get_match().start());
            let between = &line[start..span.start];
            start = span.end;
            let before = BREAK.split(between).last().unwrap_or_default();
            let after = BREAK.split(&line[span.end..end]).next().unwrap_or_default();
            let is_step = index > 0 && STEP.is_match(between);
            // A fourth number makes it an IP address.
            let is_other = !version[4].is_empty()
                || OTHER_TOOL.is_match(before)
                || (is_step && previous.is_none());
            if is_other || self.good.len() + self.bad.len() > MOST_MENTIONS {
                previous = None;
                continue;
            }
            let numbers = [1, 2, 3].map(|group| {
                let digits = version.get(group).map_or("", |digits| digits.as_str());
                digits.parse().unwrap_or(0)
            });
            match previous {
                Some(previous) if is_step => {
                    self.bad.retain(|bad| *bad != previous);
                    self.good.retain(|good| *good != previous);
                    self.good.push(previous.min(numbers));
                    self.bad.push(previous.max(numbers));
                }
                _ => self.judge(numbers, before, after),
            }
            previous = Some(numbers);
        }
    }

    /// Files a version as good or bad, by the words before it or else by those after it.
    fn judge(&mut self, version: [u64; 3], before: &str, after: &str) {
        for words in [before, after] {
            if WORKS.is_match(words) && !NEGATED.is_match(words) {
                self.good.push(version);
                return;
            }
            if FAILS.is_match(words) {
                self.bad.push(version);
                return;
            }
        }
    }

    /// The regression of the provider whose version the report gives as `reported`. Versions that are more than one
    /// major release away from that one are taken for another tool's.
    pub fn regression(&self, reported: Option<&Version>) -> Option<Regression> {
        let is_of_provider = |[major, ..]: &&[u64; 3]| match reported {
            Some(reported) => *major > 1 && major.abs_diff(reported.major()) <= 1,
            None => *major > 1,
        };
        let version = |[major, minor, patch]: &[u64; 3]| Version::new(*major, *minor, *patch);
        let first_bad = self.bad.iter().filter(is_of_provider).min();
        let goods: Vec<_> = self
            .good
            .iter()
            .filter(is_of_provider)
            .map(version)
            .collect();
        let bads = reported.cloned().into_iter().chain(first_bad.map(version));
        for bad in bads {
            if let Some(good) = goods.iter().filter(|good| **good < bad).max() {
                return Some(Regression {
                    good: good.clone(),
                    bad,
                    is_guess: false,
                });
            }
        }
        let [major, minor, _] = first_bad?;
        let first_bad = version(first_bad?);
        Some(Regression {
            good: Version::new(*major, minor.checked_sub(1)?, 0),
            bad: reported.map_or(first_bad.clone(), |reported| {
                reported.clone().max(first_bad)
            }),
            is_guess: true,
        })
    }
}
