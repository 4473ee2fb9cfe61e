//! Opens and writes the files that users keep: histories, runs and baselines. Their formats are in the `judge` crate.

pub mod baseline;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};

use crate::history::History;
use crate::results::{BASELINE, FILE, Results};
use crate::support::OwnedFolder;

pub fn history(path: &Path) -> Result<History> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
    History::from_lines(&name, BufReader::new(file))
}

/// Opens the run in a folder, and judges its histories again. Its baseline file is loaded, and not yet applied.
pub fn run(folder: &Path) -> Result<Results> {
    let path = folder.join(FILE);
    let name = path.display().to_string();
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read {name}"))?;
    let mut results = Results::from_stored(&name, &bytes, &|file| history(&folder.join(file)))?;
    if let Some(old_build) = results.against.take() {
        results.compare(&old_build, &run(&folder.join(BASELINE))?);
    }
    Ok(results)
}

pub fn write_results(results: &Results, folder: &OwnedFolder) -> Result<()> {
    folder.write(FILE, &serde_json::to_vec_pretty(&results.stored())?)
}
