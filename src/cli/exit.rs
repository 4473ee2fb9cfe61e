//! Exit codes. They are a contract.

use std::process::ExitCode;

use crate::check::Verdict;
use crate::results::Results;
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
        if !results.left.is_empty() {
            Self::ObjectsLeft
        } else if results.count(Verdict::Fail) > 0 {
            Self::Failed
        } else if results.count(Verdict::Inconclusive) > 0
            || !results.missing.is_empty()
            || results.explore.as_ref().is_some_and(|explore| explore.is_cut_short)
        {
            Self::Inconclusive
        } else {
            Self::Passed
        }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        let is_bad_input = error.is::<Problem>()
            || error.is::<Problems>()
            || error.downcast_ref::<ToolError>().is_some_and(ToolError::is_bad_input);
        if is_bad_input { Self::BadInput } else { Self::Inconclusive }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
