//! How far a response can be trusted to be one that the real API gives.

use serde::{Deserialize, Serialize};

/// Where a response came from. A greater grade is a worse one.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Grade {
    /// The response came from a real server or from AWS.
    Real,
    /// The response is a fault that the real API can give, or one that a suite's author wrote.
    Permitted,
    /// The response came from the sandbox, and passed its audit.
    Consistent,
    /// The response has a made-up body or error code, or rests on a rule that nothing vouches for.
    Guessed,
    /// The response contradicts the sandbox's own earlier writes or the API's model, or there was none to give.
    Broken,
}

/// One reason why a response is `guessed` or `broken`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flaw {
    pub grade: Grade,
    /// For a guess, this is what was assumed, as a clause that can follow "is it true that". Otherwise it says what is
    /// wrong. It names no value, so that the same flaw has the same text on every run.
    pub reason: String,
    /// The path to the member that the flaw is in. It is empty if the flaw is in the response as a whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub member: Vec<String>,
}

impl Flaw {
    pub fn guessed(assumption: impl Into<String>) -> Self {
        Self {
            grade: Grade::Guessed,
            reason: assumption.into(),
            member: Vec::new(),
        }
    }

    pub fn broken(reason: impl Into<String>) -> Self {
        Self {
            grade: Grade::Broken,
            reason: reason.into(),
            member: Vec::new(),
        }
    }

    pub fn in_member(self, member: Vec<String>) -> Self {
        Self { member, ..self }
    }
}
