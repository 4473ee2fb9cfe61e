//! Judged cases as `results.json` stores them, and their comparison with a baseline.

mod against;
mod run;
mod saved;

pub use self::against::BASELINE;
pub use self::run::{CaseResult, Discovery, Exploration, PAGE, Results};
