//! Child processes that start clean and never outlive the run.

mod listing;
mod reaper;
mod session;
mod usage;

pub use self::reaper::{Reaper, Role};
pub use self::session::{Session, SessionId, clean_command};
pub use self::usage::{Usage, free_bytes, idle_time};
