//! The trouble that one operation met.

use super::sign::Lifecycle;
use crate::api::ApiError;
use crate::api::aws::Operation;

const MOST_SPELLS: usize = 6;

#[derive(Clone, Debug)]
pub(super) enum Trouble {
    Unanswered,
    Refused(ApiError),
    Interrupted,
}

/// One operation, within one kind of change.
pub(super) struct Story {
    pub operation: Operation,
    pub lifecycle: Lifecycle,
    pub resource_type: Option<String>,
    /// Where its trouble began.
    pub line: usize,
    /// The answers that came before that.
    pub before: u32,
    /// For a read: the write that it followed.
    pub after: Option<Operation>,
    /// Each trouble in turn, with how many attempts met it.
    pub spells: Vec<(Trouble, u32)>,
    /// Trouble that other resources met, or that came later.
    pub passed_over: u32,
    /// The most attempts that were in flight at once.
    pub overlap: usize,
    pub has_healed: bool,
    /// The provider made other calls afterwards, so it was not still trying.
    pub has_moved_on: bool,
    pub was_reported: bool,
    /// An error names it, and no record of a call does.
    pub is_hearsay: bool,
    /// The request whose trouble this is.
    pub request: Option<String>,
}

impl Story {
    pub fn new(operation: Operation, lifecycle: Lifecycle) -> Self {
        Self {
            operation,
            lifecycle,
            resource_type: None,
            line: 0,
            before: 0,
            after: None,
            spells: Vec::new(),
            passed_over: 0,
            overlap: 0,
            has_healed: false,
            has_moved_on: false,
            was_reported: false,
            is_hearsay: false,
            request: None,
        }
    }

    /// Only one resource's trouble is followed, up to its first success.
    pub fn meet(&mut self, trouble: Trouble, request: &Option<String>, line: usize) {
        if self.spells.is_empty() {
            (self.request, self.line) = (request.clone(), line);
        }
        let (is_full, is_own) =
            (self.spells.len() == MOST_SPELLS, self.request == *request && !self.has_healed);
        self.has_moved_on &= !is_own;
        match (self.spells.last_mut(), &trouble) {
            _ if !is_own => self.passed_over = self.passed_over.saturating_add(1),
            (Some((Trouble::Unanswered, count)), Trouble::Unanswered) => *count = count.saturating_add(1),
            (Some((Trouble::Refused(last), count)), Trouble::Refused(error)) if last.code == error.code => {
                *count = count.saturating_add(1)
            }
            _ if is_full => self.passed_over = self.passed_over.saturating_add(1),
            _ => self.spells.push((trouble, 1)),
        }
    }
}
