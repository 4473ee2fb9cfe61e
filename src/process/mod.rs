//! Child processes that start clean and never outlive the run.

mod reaper;
mod session;

pub use reaper::Reaper;
pub use session::{Session, SessionId, clean_command};
