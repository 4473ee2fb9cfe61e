//! Why a tool could not be had, and what to do about it.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};

use stackquake_judge::support::Problem;

pub(super) type Result<T, E = ToolError> = std::result::Result<T, E>;

/// A failure to get a tool. Causes are kept as text, so that one failure can be handed to every case that needs the tool.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ToolError {
    /// A name, version or path that leads to no tool.
    #[error("{problem}\n  hint: {hint}")]
    BadInput { problem: String, hint: String },
    #[error(
        "could not reach {what}: {cause}\n  hint: check the network, HTTPS_PROXY and SSL_CERT_FILE; \
         `stackquake tools fetch` fills the cache for use offline"
    )]
    Network { what: String, cause: String },
    #[error(
        "{file} has SHA-256 {actual}, but {expected} was published\n  hint: nothing was installed; \
         try again, and suspect a proxy or mirror if it repeats"
    )]
    Checksum {
        file: String,
        expected: String,
        actual: String,
    },
    #[error(
        "could not install {what}: {cause}\n  hint: check the network and the free space, and try again; \
         the install starts afresh"
    )]
    Install { what: String, cause: String },
    #[error(
        "could not use {}: {cause}\n  hint: check its permissions and free space, or set STACKQUAKE_CACHE \
         to another folder",
        path.display()
    )]
    Disk { path: PathBuf, cause: String },
}

impl ToolError {
    /// Whether the user asked for something that does not exist, as opposed to the network or disk failing.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::BadInput { .. })
    }

    pub fn bad_input(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::BadInput {
            problem: problem.into(),
            hint: hint.into(),
        }
    }

    /// Appends `more` to the hint of a bad-input error. Any other error is returned unchanged.
    pub fn with_more_hint(self, more: &str) -> Self {
        match self {
            Self::BadInput { problem, hint } => Self::bad_input(problem, format!("{hint}; {more}")),
            other => other,
        }
    }

    pub(super) fn network(what: impl ToString, cause: &dyn Error) -> Self {
        Self::Network {
            what: what.to_string(),
            cause: chain(cause),
        }
    }

    pub(super) fn install(what: impl ToString, cause: &dyn Error) -> Self {
        Self::Install {
            what: what.to_string(),
            cause: chain(cause),
        }
    }
}

/// Joins the messages of an error and all its sources, without repeats. HTTP clients put the useful message in the
/// innermost source.
fn chain(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for source in std::iter::successors(error.source(), |&error| error.source()) {
        let source = source.to_string();
        if !text.contains(&source) {
            text = format!("{text}: {source}");
        }
    }
    text
}

/// Converts an I/O error into a `ToolError::Disk` that names the path where it happened.
pub(super) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| ToolError::Disk {
            path: path.to_owned(),
            cause: error.to_string(),
        })
    }
}

impl From<Problem> for ToolError {
    fn from(problem: Problem) -> Self {
        Self::bad_input(problem.message, problem.hint.unwrap_or_default())
    }
}
