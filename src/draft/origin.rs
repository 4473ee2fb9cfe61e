//! The program that a draft runs: one in a folder, or the one that the report quotes.

use std::path::Path;

use serde_json::{Value, json};

use super::assemble::{Runnable, assemble};
use super::secrets::{Disguise, Marks};
use super::summary::LogSummary;
use crate::model::Language;
use crate::program::{Program, Subject};

/// The folder that a draft names if the report quotes no program.
const MISSING: &str = "program";

pub struct Origin {
    pub(super) subject: Subject,
    /// The program as the suite gives it: a folder, or its text.
    pub(super) source: Value,
    /// The texts of the program before and after a change that the report shows.
    pub(super) update: Option<[String; 2]>,
    /// The address of the quoted resource that the report is about.
    pub(super) affected: Option<String>,
    /// The draft names a folder into which the user has yet to put the program.
    pub lacks_program: bool,
    pub(super) unknowns: Vec<String>,
    /// Replaces the program's secrets with made-up values, since an error that the draft repeats may quote a secret.
    pub(super) disguise: Disguise,
}

impl Origin {
    /// `folder` is the path to the program from the suite.
    pub fn folder(subject: Subject, folder: &Path) -> Self {
        Self {
            subject,
            source: json!({ "dir": folder }),
            update: None,
            affected: None,
            lacks_program: false,
            unknowns: Vec::new(),
            disguise: Disguise::default(),
        }
    }

    /// Takes the program that the report itself quotes, with made-up values for its secrets. `marks` says which
    /// arguments are secret. If the report quotes no program that can run, the draft names the folder `program`, and a
    /// note asks for the program.
    pub fn quoted(summary: &LogSummary, marks: &Marks<'_>) -> anyhow::Result<Self> {
        // The program is read in an empty folder, so that it picks up no local files.
        let empty = tempfile::tempdir()?;
        let assembled = assemble(&summary.quoted, &summary.symptoms, empty.path());
        let mut unknowns = assembled.unknowns;
        let mut disguise = Disguise::default();
        // A secret that only one version of the program gives away may be in the others too, so all are read first.
        let versions = assembled.update.iter().flatten();
        for version in versions.chain(&assembled.runnable) {
            disguise.program(&version.program, &version.text, marks);
        }
        let mut disguised =
            |version: &Runnable| disguise.program(&version.program, &version.text, marks);
        let update = assembled
            .update
            .map(|versions| versions.each_ref().map(&mut disguised));
        let (program, source) = match assembled.runnable {
            Some(runnable) => {
                let text = disguised(&runnable);
                (runnable.program, text.into())
            }
            None => {
                unknowns.push(format!(
                    "what the program is: ask for it, and put it in the folder `{MISSING}`"
                ));
                let language = summary
                    .quoted
                    .language()
                    .unwrap_or(summary.versions.language());
                (
                    Program::new(language, empty.path())?,
                    json!({ "dir": MISSING }),
                )
            }
        };
        let subject = Subject {
            folder: MISSING.into(),
            engine: program.language.engine(),
            program: program.into(),
        };
        Ok(Self {
            subject,
            lacks_program: !source.is_string(),
            source,
            update,
            affected: assembled.affected,
            unknowns,
            disguise,
        })
    }

    /// The text of the Terraform program that the report quotes, if the draft has one.
    pub fn quoted_hcl(&self) -> Option<&str> {
        if self.subject.program.language != Language::Terraform {
            return None;
        }
        self.source.as_str()
    }
}
