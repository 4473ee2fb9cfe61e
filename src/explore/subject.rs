//! The program under test, and suites written around it. Trials are ordinary cases, read as any suite's are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::api::Api;
use crate::model::{EngineKind, Language};
use crate::program::Program;
use crate::run::{Job, Mode};
use crate::suite::Suite;
use crate::support::{Problem, Problems, write_whole, yaml};

pub struct Subject {
    pub folder: PathBuf,
    pub program: Arc<Program>,
    pub engine: EngineKind,
    pub region: Option<String>,
    /// A second program to update it to, and variables to change.
    pub update: Option<PathBuf>,
    pub update_vars: Map<String, Value>,
}

impl Subject {
    /// The folder's own language decides, unless an engine is named.
    pub fn open(folder: &Path, engine: Option<EngineKind>) -> Result<Self> {
        let is_project = ["Pulumi.yaml", "Pulumi.yml"].iter().any(|name| folder.join(name).is_file());
        let engine = engine.unwrap_or(if is_project { EngineKind::Pulumi } else { EngineKind::Terraform });
        let (folder, program) = (std::path::absolute(folder)?, read(folder, engine)?.into());
        Ok(Self { folder, program, engine, region: None, update: None, update_vars: Map::new() })
    }

    /// The key that its program goes under in a suite.
    pub fn key(&self) -> &'static str {
        self.engine.language().engine().name()
    }

    /// The keys of the step that updates it, if there is an update.
    pub(super) fn update(&self) -> Option<Value> {
        let program = self.update.as_ref().map(|folder| (self.key(), json!({ "dir": folder })));
        let vars = (!self.update_vars.is_empty()).then(|| ("vars", self.update_vars.clone().into()));
        Some(program.into_iter().chain(vars).collect::<Value>()).filter(|keys| *keys != json!({}))
    }

    /// A whole case, from the keys that it has of its own.
    pub fn case(&self, name: &str, program: Value, own: &Value) -> Value {
        let mut case = json!({ "name": name, "engines": [self.engine.name()], "region": self.region, self.key(): program });
        case.as_object_mut().into_iter().for_each(|keys| {
            keys.extend(own.as_object().cloned().unwrap_or_default());
            keys.retain(|_, value| !value.is_null());
        });
        case
    }

    pub(super) fn jobs(&self, suite: &Arc<Suite>) -> Vec<Job> {
        let mode = Mode { catalog: Some(suite.catalog.clone()), ..Mode::default() };
        suite
            .cases
            .iter()
            .map(|case| Job {
                suite: suite.clone(),
                case: case.clone(),
                engine: self.engine,
                mode: mode.clone(),
            })
            .collect()
    }
}

pub(super) fn read(folder: &Path, engine: EngineKind) -> Result<Program, Problem> {
    match engine.language() {
        Language::Terraform => Program::hcl_folder(folder),
        Language::Pulumi => Program::pulumi_folder(folder),
    }
}

/// Writes a suite with one case on each line after the third, and reads it back.
pub(super) fn load(
    file: &Path,
    catalog: &Map<String, Value>,
    cases: &[Value],
    models: &dyn Api,
) -> Result<Result<Arc<Suite>, Problems>> {
    let lines: String = cases.iter().map(|case| format!("  - {}\n", yaml::flow(case))).collect();
    let text = format!("format: 1\ncatalog: {}\ncases:\n{lines}", yaml::flow(&catalog.clone().into()));
    write_whole(file, text.as_bytes())?;
    match crate::suite::load(&[file.to_owned()], models) {
        Ok(mut suites) => Ok(Ok(suites.pop().context("the suite is empty")?)),
        Err(problems) => Ok(Err(problems)),
    }
}

/// The line of the first case in such a suite.
pub(super) const FIRST_LINE: usize = 4;
