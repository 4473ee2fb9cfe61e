//! Plumbing that knows nothing of clouds or engines. It adds files and processes to the `judge` crate's own.

mod encoding;
mod files;
mod owned;
mod process;
mod query;
mod random;
pub mod runtime;
pub mod spool;
pub mod yaml;

pub use stackquake_judge::support::*;
pub use stackquake_tools::{client_builder, if_present};

pub use self::encoding::text_of;
pub use self::files::{holds_home, stamp_of, unless_missing, write_whole};
pub use self::owned::{MANIFEST, OwnedFolder, refuse_foreign};
pub use self::process::{
    Confinement, PROXY_VARIABLES, Reaper, Role, Session, SessionId, Usage, allow_only_port,
    clean_command, free_bytes, hide_root, idle_time, is_script, keep_offline,
};
pub use self::query::Query;
pub use self::random::{random_letters, uuid};
