//! Saves a run's reports under `--out`.

use anyhow::Result;

use super::folder::FINDINGS;
use super::{page, upstream};
use crate::results::Results;
use crate::support::OwnedFolder;

/// Writes `results.json`, `report.html`, and a report on each distinct finding that needs attention.
pub fn save_run(results: &Results, folder: &OwnedFolder) -> Result<()> {
    crate::saved::write_results(results, folder)?;
    folder.remove(FINDINGS)?;
    for (index, (name, text)) in upstream::reports(results, folder.path())
        .into_iter()
        .enumerate()
    {
        folder.write(
            format!("{FINDINGS}/{:02}-{name}.md", index + 1),
            text.as_bytes(),
        )?;
    }
    page::save(results, folder)
}
