//! The program that `explore`, `init` and `from-log` are pointed at.
//!
//! Here a *subject* is such a program with its folder and its engine, and not the subject of a contract.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::fetcher::Fetcher;
use super::files::Program;
use super::pulumi::project_file;
use super::terraform::is_source;
use crate::model::{EngineKind, Language};
use crate::target::Target;

#[derive(Clone)]
pub struct Subject {
    pub folder: PathBuf,
    pub program: Arc<Program>,
    pub engine: EngineKind,
}

impl Subject {
    /// Reads the program in a folder. The folder's own language decides the engine, unless one is named.
    pub fn open(
        folder: &Path,
        engine: Option<EngineKind>,
        fetcher: &dyn Fetcher,
        targets: &[Arc<Target>],
    ) -> Result<Self> {
        let engine = match engine {
            Some(named) => named,
            None if is_pulumi_project(folder) => EngineKind::Pulumi,
            None => EngineKind::Terraform,
        };
        let program = match engine.language() {
            Language::Terraform => Program::hcl_folder(folder, fetcher)?,
            Language::Pulumi => Program::pulumi_folder(folder)?,
        };
        Ok(Self {
            folder: std::path::absolute(folder)?,
            program: program.pointed_at(targets)?.into(),
            engine,
        })
    }

    /// Whether a folder holds a program in either language.
    pub fn is_in(folder: &Path) -> bool {
        let mut files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        is_pulumi_project(folder)
            || files.any(|file| is_source(&file.file_name().to_string_lossy()))
    }

    /// The key that the program goes under in a suite.
    pub fn key(&self) -> &'static str {
        self.engine.language().engine().name()
    }
}

fn is_pulumi_project(folder: &Path) -> bool {
    project_file(folder).is_some()
}
