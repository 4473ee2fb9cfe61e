//! The parameters whose values change with every write to an object.

use crate::support::squashed;

const REVISIONS: [&str; 7] = [
    "token",
    "etag",
    "ifmatch",
    "revisionid",
    "checksum",
    "currentversion",
    "expectedversion",
];

/// Whether a parameter of this name changes with every write, and so is no part of a key.
pub fn is_revision(member: &str) -> bool {
    let member = squashed(member);
    REVISIONS.iter().any(|ending| member.ends_with(ending))
}
