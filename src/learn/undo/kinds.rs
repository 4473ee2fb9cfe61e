//! Compares the kinds of object that operations and members are named for.

use crate::api::ApiOperation;
use crate::backend::noun_of;
use crate::support::squashed;

/// The start that a word shares with its plural, such as `polic` for `Policy` and `Policies`.
///
/// This is shorter than the word's `vocabulary::stem`, so that `Policy` is also found inside `PoliciesForUser`. What
/// is learnt depends on these very spellings, and decides which creates the guard lets through to a real account.
pub(super) fn root(word: &str) -> String {
    squashed(word)
        .trim_end_matches(['s', 'y'])
        .trim_end_matches("ie")
        .to_owned()
}

/// The kind of object that an operation is named for, as a [`root`].
pub(super) fn kind_of(operation: &dyn ApiOperation) -> String {
    root(noun_of(operation))
}

/// The difference in length between two kinds of object, if one name contains the other, as `metricalarm` contains
/// `alarm`. `None` means that the kinds are unrelated.
pub(super) fn distance(kind: &str, other: &str) -> Option<usize> {
    if kind.is_empty() || other.is_empty() {
        return None;
    }
    if !kind.contains(other) && !other.contains(kind) {
        return None;
    }
    Some(kind.len().abs_diff(other.len()))
}
