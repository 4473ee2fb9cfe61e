//! Finds what runs have left, and deletes what their journals or their tag prove that they made.

mod entry;
mod find;
mod plan;
mod survey;
mod words;

pub(super) use self::entry::{Entry, Scope};
pub(super) use self::find::objects;
pub use self::plan::Sweep;
pub(super) use self::plan::at_end_of_run;
pub(super) use self::words::unswept;
