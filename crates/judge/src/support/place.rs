//! A position in a file that the user wrote.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A stretch of one line of a suite, with the line's text so that a saved run can still show it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    /// The number of the line, from 1.
    pub line: usize,
    /// Where the stretch starts in its line, in characters from 1.
    pub column: usize,
    pub width: usize,
    pub text: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
