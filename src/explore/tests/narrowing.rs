//! Which batches are split.

use crate::check::Reason;
use crate::explore::batch::Variation;
use crate::explore::split::parts_of;
use crate::results::CaseResult;
use stackquake_judge::testing::applied;

/// The sizes of the parts into which a batch of four is split, if it has no finding and these reasons for doubt.
fn sizes(reasons: Vec<Reason>) -> Vec<usize> {
    let variations = ["port", "size", "tier", "zone"].map(|label| Variation {
        label: label.into(),
        ..Variation::default()
    });
    let mut result = CaseResult::judge(&applied().history(), None);
    result.judgement.reasons = reasons;
    result.judgement.decide_verdict();
    parts_of(&variations, &result)
        .iter()
        .map(Vec::len)
        .collect()
}

#[test]
fn a_batch_that_could_not_be_compared_is_split() {
    assert_eq!(
        sizes(vec![Reason::NotCompared("the name is taken".into())]),
        [2, 2]
    );
}

#[test]
fn a_clean_batch_is_not_split() {
    assert_eq!(sizes(Vec::new()), [0; 0]);
}
