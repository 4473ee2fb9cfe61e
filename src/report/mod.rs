//! Judged cases, for people and for programs.

mod fence;
mod folder;
mod go_test;
pub mod junit;
pub mod markdown;
mod merge;
pub mod page;
mod plain;
pub mod sarif;
mod save;
pub mod terminal;
pub mod todo;
mod unlisted;
mod upstream;
mod words;

pub use self::folder::{Layout, claim, remove_reports};
pub use self::merge::merge;
pub use self::save::save_run;

#[cfg(test)]
mod tests;
