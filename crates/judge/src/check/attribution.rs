//! Says which resource made a call. Calls carry no address, so this goes by timing and other evidence.

use itertools::Itertools;

use crate::history::{Seconds, Work};

/// The addresses of the resources that may have made a call. The one that started work last comes last.
pub struct Attribution<'a>(Vec<&'a str>);

impl<'a> Attribution<'a> {
    /// The resource, if there is exactly one.
    pub fn certain(&self) -> Option<&'a str> {
        self.0.iter().copied().exactly_one().ok()
    }

    /// The best guess, for a caller that ran the engine on one resource at a time.
    pub fn latest(&self) -> Option<&'a str> {
        self.0.last().copied()
    }
}

/// The first piece of evidence that fits exactly one candidate decides. If none does, it is one of them all.
pub fn attribute_call<'a>(
    mut candidates: Vec<&'a str>,
    evidence: &[&dyn Fn(&str) -> bool],
) -> Attribution<'a> {
    candidates = candidates.into_iter().rev().unique().collect();
    candidates.reverse();
    let only = evidence
        .iter()
        .find_map(|fits| candidates.iter().filter(|it| fits(it)).exactly_one().ok());
    Attribution(only.copied().map_or(candidates, |address| vec![address]))
}

/// The usual candidates: the resources that the engine was changing when a call started.
pub fn at_work(work: &[Work], started: Seconds) -> Vec<&str> {
    work.iter()
        .filter(|work| work.spans(started))
        .map(|work| work.address.as_str())
        .collect()
}
