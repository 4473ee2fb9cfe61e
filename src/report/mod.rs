//! Judged cases, for people and for programs.

mod against;
pub mod junit;
mod merge;
mod results;
pub mod terminal;

pub use against::BASELINE;
pub use merge::merge;
pub use results::{CaseResult, Discovery, Exploration, Results};
