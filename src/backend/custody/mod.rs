//! What protects a place that holds somebody's data, whether it is an AWS account or a server that is already running.
//!
//! Each such place has a guard of its own, which knows its API. The guards share what is here: the user's permissions,
//! the journal of a run's writes, and the sweep that deletes what the journal lists.

mod entry;
mod journal;
mod permissions;
mod run;
mod survey;
mod sweep;
mod swept;
mod words;

pub(super) use self::entry::{Entry, Scope};
pub(super) use self::journal::{Collection, Intent, Record, Role, now};
pub use self::journal::{Journal, ServerNote, state_folder};
pub use self::permissions::Permissions;
pub use self::run::Custody;
pub use self::sweep::Sweep;
pub(super) use self::swept::{Obstacle, SweptCloud};
