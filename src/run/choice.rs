//! What chooses a build, and which engines are too old.

use super::job::Job;
use super::options::Options;
use crate::model::{EngineKind, Source, Version};
use crate::toolchain::ToolError;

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
    /// Says that it was the program which asked for a build that cannot be used, and how to overrule it.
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

pub(super) fn engine_source(kind: EngineKind, job: &Job, options: &Options) -> (Source, Chooser) {
    let given = options
        .engines
        .iter()
        .find(|(engine, source)| *engine == kind && *source != Source::Default);
    let constraint = || {
        job.mode
            .whole
            .as_ref()
            .or(job.case.program.of(kind))?
            .engine_constraint()
    };
    match given {
        Some((_, source)) => (source.clone(), Chooser::Flag),
        None => constraint().map_or((Source::Default, Chooser::Default), |it| {
            (Source::Matching(it), Chooser::Constraint)
        }),
    }
}

pub(super) fn refuse_old(kind: EngineKind, version: Option<&Version>) -> Result<(), ToolError> {
    match version
        .zip(kind.oldest())
        .filter(|(version, oldest)| *version < oldest)
    {
        Some((version, oldest)) => Err(ToolError::bad_input(
            format!("{kind} {version} is too old"),
            format!("use {oldest} or later"),
        )),
        None => Ok(()),
    }
}
