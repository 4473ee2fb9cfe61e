//! Child processes that start clean and never outlive the run.

mod reaper;
mod session;
mod usage;

pub use reaper::{Reaper, Role};
pub use session::{Session, SessionId, clean_command};
pub use usage::{Usage, free_bytes, idle_time};
