//! Child processes that start clean and never outlive the run.

mod confine;
#[cfg(target_os = "linux")]
mod landlock;
mod listing;
mod offline;
mod reaper;
mod scratch;
mod session;
mod unprivileged;
mod usage;

pub use self::confine::{Confinement, is_script};
pub use self::offline::{PROXY_VARIABLES, allow_only_port, keep_offline};
pub use self::reaper::{Reaper, Role};
pub use self::session::{Session, SessionId, clean_command};
pub use self::unprivileged::hide_root;
pub use self::usage::{Usage, free_bytes, idle_time};
