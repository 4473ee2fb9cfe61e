//! Works out catalog entries from the calls with which a provider made, read and deleted its objects.
//!
//! There are two learners, since their keys come from different places. [`checks`] learns an entry for each resource
//! type, whose key comes from state. [`undo`] learns an entry for each call that makes an object, whose key comes from
//! that call, because a sweep has no state. [`status`] learns what a waiter wants of the sandbox, and [`experiment`]
//! finds out which member of a response each argument follows. The other modules hold the code that those use.

mod cache;
mod checks;
mod entry;
mod experiment;
mod finder;
mod key;
mod marks;
mod path;
mod status;
mod trace;
mod undo;

pub use self::cache::Cache;
pub use self::checks::{entries, ties};
pub use self::experiment::Experiment;
pub use self::status::awaited_status;
pub use self::trace::{Failure, Trace, TracedCall};
pub use self::undo::UndoLearner;
