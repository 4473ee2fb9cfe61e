//! Opens a saved run.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::against::BASELINE;
use super::run::{CaseResult, Exploration, FILE, FORMAT, Results};
use crate::history::{CaseInfo, History, SkipReason};
use crate::model::Partition;

#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(Deserialize)]
struct Saved {
    partition: Option<Partition>,
    #[serde(default)]
    left: Vec<String>,
    #[serde(default)]
    missing: Vec<String>,
    explore: Option<Exploration>,
    against: Option<String>,
    cases: Vec<SavedCase>,
}

#[derive(Deserialize)]
struct SavedCase {
    suite: String,
    #[serde(default)]
    file: String,
    name: String,
    engine: String,
    history: Option<PathBuf>,
}

impl Results {
    /// Judges a saved run's histories again.
    pub fn rejudge(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let damaged = || format!("{} is damaged", path.display());
        let Header { format } = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(format <= FORMAT, "{} has format {format}, which needs a newer stackquake", path.display());
        let Saved { partition, left, missing, explore, against, cases } =
            serde_json::from_slice(&bytes).with_context(damaged)?;
        let judge = |SavedCase { suite, file, name, engine, history }| {
            let Some(history) = history else {
                let case = CaseInfo { suite, file, name, engine, ..CaseInfo::default() };
                return Ok(CaseResult::unrecorded(case, "the run kept no history of it".into()));
            };
            // A merge copies the folder that this path names, so it must stay inside the run.
            ensure!(history.components().all(|part| matches!(part, Component::Normal(_))), damaged());
            Ok(CaseResult::judge(&History::load(&folder.join(&history))?, Some(history)))
        };
        let cases = cases.into_iter().map(judge).collect::<Result<_>>()?;
        let judged = match explore {
            Some(exploration) => Self::explored(cases, classify_stored_text(exploration)),
            None => Self::new(cases),
        };
        let mut results = Self { partition, left, missing, ..judged };
        if let Some(name) = against {
            results.compare(&name, &Self::rejudge(&folder.join(BASELINE))?);
        }
        Ok(results)
    }
}

/// Gives a loaded exploration the typed fact that its file holds only as text.
fn classify_stored_text(exploration: Exploration) -> Exploration {
    let ending = SkipReason::OverBudget.to_string();
    let is_over_budget = exploration.not_tried.iter().any(|line| line.ends_with(&ending));
    Exploration { is_over_budget, ..exploration }
}
