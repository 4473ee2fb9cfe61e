//! Exit codes. They are a contract.

use std::process::ExitCode;

use crate::check::Verdict;
use crate::results::{Doubt, Results};
use crate::support::{Problem, Problems};
use crate::toolchain::ToolError;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exit {
    Passed = 0,
    Failed = 1,
    BadInput = 2,
    Inconclusive = 3,
    ObjectsLeft = 4,
}

impl Exit {
    pub fn of_results(results: &Results) -> Self {
        Self::with_doubts(results, &results.doubts(&results.ledger()))
    }

    /// The exit code of `explore --list`. A listing runs no trial, so "nothing was tried" is ignored if it found any.
    pub fn of_listing(results: &Results, trials: usize) -> Self {
        let mut doubts = results.doubts(&results.ledger());
        if trials > 0 {
            doubts.retain(|doubt| !matches!(doubt, Doubt::NothingTried(_)));
        }
        Self::with_doubts(results, &doubts)
    }

    /// Chooses the first exit code that applies: objects left, a failed case, any doubt, and otherwise a pass.
    fn with_doubts(results: &Results, doubts: &[Doubt]) -> Self {
        if !results.left.is_empty() {
            Self::ObjectsLeft
        } else if results
            .cases
            .iter()
            .any(|case| case.judgement.verdict == Verdict::Fail)
        {
            Self::Failed
        } else if doubts.is_empty() {
            Self::Passed
        } else {
            Self::Inconclusive
        }
    }

    /// The exit code for an error that ended a command: bad input if the user's input caused it, or else inconclusive.
    pub fn of_error(error: &anyhow::Error) -> Self {
        let is_bad_input = error.is::<Problem>()
            || error.is::<Problems>()
            || error
                .downcast_ref::<ToolError>()
                .is_some_and(ToolError::is_bad_input);
        if is_bad_input {
            Self::BadInput
        } else {
            Self::Inconclusive
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
