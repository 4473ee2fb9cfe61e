//! Standard output.

use std::io::Write;

/// A closed pipe is no reason to stop a run halfway.
pub(super) fn say(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}
