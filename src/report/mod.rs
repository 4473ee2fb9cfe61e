//! Judged cases, for people and for programs.

mod against;
pub mod junit;
pub mod markdown;
mod merge;
pub mod page;
mod results;
mod saved;
pub mod terminal;

pub use against::BASELINE;
pub use merge::merge;
pub use results::{CaseResult, Discovery, Exploration, Results};
