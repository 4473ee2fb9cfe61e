//! Judged cases, for people and for programs.

mod fence;
pub mod junit;
pub mod markdown;
mod merge;
pub mod page;
mod save;
pub mod terminal;
pub mod todo;
mod upstream;
mod words;

pub use self::merge::merge;
pub use self::save::{Lock, lock, prepare, save_run};
