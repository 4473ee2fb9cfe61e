//! Standard output.

use std::io::Write;

/// Prints a line, and ignores a failure. A closed pipe is no reason to stop a run halfway.
pub(super) fn say(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Names the objects that a run has left in a real account.
pub(super) fn say_left(objects: &[String]) {
    for object in objects {
        say(format!("left in the account: {object}"));
    }
}
