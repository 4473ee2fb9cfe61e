//! Whether a finding that was seen on the sandbox also shows in a real account.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::check::Finding;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[strum(to_string = "confirmed")]
    Confirmed,
    #[strum(to_string = "not confirmed")]
    NotConfirmed,
    #[strum(to_string = "undecided")]
    Undecided,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OnAws {
    pub signature: String,
    pub case: String,
    pub outcome: Outcome,
    /// Why the rerun was inconclusive. `None` unless the outcome is `Undecided`.
    pub reason: Option<String>,
}

/// A finding, and the case that reproduces it.
pub struct Wanted {
    pub finding: Finding,
    pub file: PathBuf,
    pub case: String,
    pub engine: String,
}
