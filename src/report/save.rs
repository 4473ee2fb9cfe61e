//! A run's `--out` folder.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use anyhow::Result;

use super::page::{self, PAGE};
use super::upstream;
use crate::results::{FILE, Results};
use crate::support::{Problem, unless_missing, write_whole};

/// The folder that has a report for each distinct finding.
const FINDINGS: &str = "findings";

/// Keeps other runs out of the folder for as long as it lives. The system lets go of it however the run ends.
pub struct Lock {
    _folder: File,
}

/// Makes the folder if need be, and refuses one that another run is writing to.
pub fn lock(folder: &Path) -> Result<Lock, Problem> {
    let opened = fs::create_dir_all(folder)
        .and_then(|()| File::open(folder))
        .map_err(|error| unwritable(folder, &error))?;
    // Some network file systems have no locks, which is no reason to refuse a run.
    if matches!(opened.try_lock(), Err(TryLockError::WouldBlock)) {
        let problem = Problem::new(format!("another run is writing to {}", folder.display()));
        return Err(problem.hint("wait for it, or give this one an --out of its own"));
    }
    Ok(Lock { _folder: opened })
}

/// Locks the folder, and takes away an earlier run's reports so that none can be taken for this one's.
pub fn prepare(folder: &Path) -> Result<Lock, Problem> {
    let lock = lock(folder)?;
    let remove = |name| unless_missing(fs::remove_file(folder.join(name))).map(drop);
    [FILE, PAGE]
        .into_iter()
        .try_for_each(remove)
        .and_then(|()| remove_findings(folder))
        .map_err(|error| unwritable(folder, &error))?;
    Ok(lock)
}

fn unwritable(folder: &Path, error: &std::io::Error) -> Problem {
    Problem::new(format!("cannot write to {}: {error}", folder.display()))
}

fn remove_findings(folder: &Path) -> std::io::Result<()> {
    let files = fs::read_dir(folder.join(FINDINGS)).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut own =
        files.filter(|file| fs::read_to_string(file).is_ok_and(|text| text.ends_with(upstream::ENDING)));
    own.try_for_each(fs::remove_file)
}

/// Writes `results.json`, `report.html`, and a report on each distinct finding that needs attention.
pub fn save_run(results: &Results, folder: &Path) -> Result<()> {
    results.write(folder)?;
    remove_findings(folder)?;
    for (index, (name, text)) in upstream::reports(results, folder).enumerate() {
        write_whole(&folder.join(FINDINGS).join(format!("{:02}-{name}.md", index + 1)), text.as_bytes())?;
    }
    page::save(results, folder)
}
