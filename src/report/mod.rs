//! Judged cases, for people and for programs.

pub mod junit;
mod results;
pub mod terminal;

pub use results::{CaseResult, Results};
