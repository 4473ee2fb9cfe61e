//! The errors of encoding and name look-up, and those that the cloud returns.

use std::path::PathBuf;

use crate::vocabulary::{ErrorClass, not_found_word};

pub fn has_not_found_word(code: &str) -> bool {
    not_found_word(code).is_some()
}

/// The harness could not read a model, or could not read or write a message.
#[derive(Debug, thiserror::Error)]
pub enum CodecError {
    #[error("cannot read the API model at {}: {reason}", path.display())]
    Model { path: PathBuf, reason: String },
    #[error("cannot encode {call}: {reason}")]
    Encode { call: String, reason: String },
    #[error("cannot decode the answer to {call}: {reason}")]
    Decode { call: String, reason: String },
    #[error("cannot sign the request: {0}")]
    Sign(String),
}

/// A service, operation or member that the models do not have.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct NameError {
    pub message: String,
    pub hint: Option<String>,
}

/// A value that does not fit its shape. `path` leads to the value, or to the structure that lacks it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ParamError {
    pub path: Vec<String>,
    pub message: String,
    pub hint: Option<String>,
}

/// An error response from a service. `code` is spelled as it is on the wire.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{status} {code}: {message}")]
pub struct ApiError {
    pub status: u16,
    pub code: String,
    pub message: String,
}

impl ApiError {
    pub fn class(&self) -> ErrorClass {
        ErrorClass::of(self.status, &self.code)
    }
}

pub fn did_you_mean(name: impl std::fmt::Display) -> String {
    format!("did you mean `{name}`?")
}
