//! Saves a run's reports under `--out`.

use anyhow::Result;

use super::folder::FINDINGS;
use super::page;
use super::upstream::{self, Report};
use crate::results::Results;
use crate::support::OwnedFolder;

/// Writes `results.json`, `report.html`, and a report on each distinct finding that needs attention.
pub fn save_run(results: &Results, folder: &OwnedFolder) -> Result<()> {
    crate::saved::write_results(results, folder)?;
    folder.remove(FINDINGS)?;
    for Report {
        name,
        text,
        programs,
    } in upstream::reports(results, folder.path())
    {
        folder.write(format!("{FINDINGS}/{name}.md"), text.as_bytes())?;
        for (file, program) in programs {
            folder.write(format!("{FINDINGS}/{name}/{file}"), program.as_bytes())?;
        }
    }
    page::save(results, folder)
}
