//! All that stackquake guesses from the names in an API: singulars, what a verb does, and what an error code means.

mod errors;
mod names;
mod settings;
mod verbs;

pub use self::errors::{ErrorClass, is_name_in_use, not_found_word};
pub use self::names::{is_free_text, is_request_id, stem};
pub use self::settings::{address_rank, is_credential};
pub use self::verbs::{Role, Verb, only_reads, operation_name, verb_and_noun};
