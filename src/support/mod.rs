//! Plumbing that knows nothing of clouds or engines.

mod encoding;
mod files;
mod https;
mod owned;
mod place;
mod problem;
mod process;
mod query;
pub mod runtime;
pub mod spool;
mod suggest;
pub mod template;
mod text;
pub mod yaml;

pub use self::encoding::text_of;
pub use self::files::{holds_home, if_present, replace_file, stamp_of, unless_missing, write_whole};
pub use self::https::client_builder;
pub use self::owned::{MANIFEST, OwnedFolder, refuse_foreign};
pub use self::place::Place;
pub use self::problem::{Problem, Problems, excerpt, place_in};
pub use self::process::{
    Confinement, Reaper, Role, Session, SessionId, Usage, clean_command, free_bytes, idle_time, is_script,
};
pub use self::query::Query;
pub use self::suggest::nearest;
pub use self::text::{
    counted, has_word, kebab, leaves, members, one_line, pattern, plain_text, random_letters, shell_word,
    shortened, spoken, squashed, stem, uuid,
};
