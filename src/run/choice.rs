//! What chooses a build, and which engines are too old.

use super::job::Job;
use super::options::Options;
use crate::model::{EngineKind, Source, Version};
use crate::toolchain::ToolError;

/// Where the choice of a build came from.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Chooser {
    Case,
    Flag,
    Suite,
    LockFile,
    Constraint,
    Default,
}

impl Chooser {
    /// Adds a hint to an error about a build, if the program's lock file or constraint chose that build. The hint says
    /// that `flag` overrides the choice.
    pub fn explain(self, error: ToolError, flag: &str) -> ToolError {
        let what = match self {
            Self::LockFile => "lock file",
            Self::Constraint => "version constraint",
            Self::Case | Self::Flag | Self::Suite | Self::Default => return error,
        };
        error.with_more_hint(&format!(
            "the program's {what} asks for it, and {flag} overrules that"
        ))
    }
}

/// Chooses an engine's build from the first of: `--engine`, the program's constraint, the pinned version.
pub(super) fn engine_source(kind: EngineKind, job: &Job, options: &Options) -> (Source, Chooser) {
    for (engine, source) in &options.engines {
        if *engine == kind && *source != Source::Default {
            return (source.clone(), Chooser::Flag);
        }
    }
    let program = job.mode.whole.as_ref().or(job.case.program.of(kind));
    match program.and_then(|program| program.engine_constraint()) {
        Some(constraint) => (Source::Matching(constraint), Chooser::Constraint),
        None => (Source::Default, Chooser::Default),
    }
}

/// Refuses a version of an engine that is older than the oldest one supported.
pub(super) fn refuse_old(kind: EngineKind, version: Option<&Version>) -> Result<(), ToolError> {
    if let Some(version) = version
        && let Some(oldest) = kind.oldest()
        && *version < oldest
    {
        return Err(ToolError::bad_input(
            format!("{kind} {version} is too old"),
            format!("use {oldest} or later"),
        ));
    }
    Ok(())
}
