//! An executable that is ready to run.

use std::path::PathBuf;

use stackquake_judge::model::Version;

#[derive(Clone, Debug)]
pub struct Binary {
    /// The absolute path of the executable.
    pub path: PathBuf,
    /// `None` for a provider given by path.
    pub version: Option<Version>,
    pub sha256: String,
}
