//! Judged cases, for people and for programs.

pub mod junit;
pub mod markdown;
mod merge;
pub mod page;
mod save;
pub mod terminal;

pub use self::merge::merge;
pub use self::save::save_run;
