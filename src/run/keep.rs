//! `--keep-on-failure`: a failed case is left as it stands, for debugging.

use std::fs;

use anyhow::{Context, Result};

use super::context::CaseContext;
use crate::backend::state_folder;
use crate::history::Event;

/// Leaves the case's objects in the cloud, and copies its folder. The folder holds state, and so secrets: the copy
/// goes to a private place, and never under `--out`.
pub(super) fn keep(case: &CaseContext<'_>) -> Result<()> {
    case.traffic.account.upstream.keep_objects();
    let kept = state_folder("kept")?.join(&case.prefix);
    for entry in walkdir::WalkDir::new(case.folder.path())
        .into_iter()
        .flatten()
    {
        let copy = kept.join(entry.path().strip_prefix(case.folder.path())?);
        let unwritable = || format!("cannot write {}", copy.display());
        if entry.file_type().is_dir() {
            fs::create_dir_all(&copy).with_context(unwritable)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), &copy).with_context(unwritable)?;
        }
    }
    let message = format!(
        "nothing was destroyed; the programs and states are in {}",
        kept.display()
    );
    case.traffic.recorder.record(None, Event::Noted { message });
    Ok(())
}
