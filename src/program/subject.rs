//! The program that `explore`, `init` and `from-log` are pointed at.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::files::Program;
use crate::model::{EngineKind, Language};

pub struct Subject {
    pub folder: PathBuf,
    pub program: Arc<Program>,
    pub engine: EngineKind,
}

impl Subject {
    /// The folder's own language decides the engine, unless one is named.
    pub fn open(folder: &Path, engine: Option<EngineKind>) -> Result<Self> {
        let is_project = ["Pulumi.yaml", "Pulumi.yml"].iter().any(|name| folder.join(name).is_file());
        let engine = engine.unwrap_or(if is_project { EngineKind::Pulumi } else { EngineKind::Terraform });
        let program = match engine.language() {
            Language::Terraform => Program::hcl_folder(folder)?,
            Language::Pulumi => Program::pulumi_folder(folder)?,
        };
        Ok(Self { folder: std::path::absolute(folder)?, program: program.into(), engine })
    }

    /// The key that the program goes under in a suite.
    pub fn key(&self) -> &'static str {
        self.engine.language().engine().name()
    }
}
