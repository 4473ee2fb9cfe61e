//! A place in a provider's source.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A line of a provider's source, and the function that holds the line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    /// The path of the file from the root of the provider's repository.
    pub file: String,
    pub line: u32,
    /// The function with its package, as in `iam.resourceGroupCreate`.
    pub function: String,
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{} ({})", self.file, self.line, self.function)
    }
}
