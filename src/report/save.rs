//! Writes a run to its `--out` folder.

use std::path::Path;

use anyhow::Result;

use super::page;
use crate::results::Results;

/// Writes `results.json` and `report.html`.
pub fn save_run(results: &Results, folder: &Path) -> Result<()> {
    results.write(folder)?;
    page::save(results, folder)
}
