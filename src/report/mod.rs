//! Judged cases, for people and for programs.

pub mod junit;
mod merge;
mod results;
pub mod terminal;

pub use merge::merge;
pub use results::{CaseResult, Results};
