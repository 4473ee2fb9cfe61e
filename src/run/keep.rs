//! `--keep-on-failure`: a failed case is left as it stands, for debugging.

use std::fs;

use anyhow::{Context, Result};

use super::case::CaseRun;
use crate::backend::state_folder;
use crate::check::{self, Verdict};
use crate::history::Event;

impl CaseRun<'_> {
    pub fn is_to_be_kept(&self) -> bool {
        self.harness.options.keep_on_failure
            && self.traffic.recorder.read(check::judge).verdict == Verdict::Fail
    }

    /// The folder holds state, and so secrets: it goes to a private place, and never under `--out`.
    pub fn keep(&self) -> Result<()> {
        self.traffic.account.guard().inspect(|guard| guard.keep());
        let kept = state_folder("kept")?.join(&self.prefix);
        for entry in walkdir::WalkDir::new(self.folder.path()).into_iter().flatten() {
            let copy = kept.join(entry.path().strip_prefix(self.folder.path())?);
            let copied = match entry.file_type() {
                kind if kind.is_dir() => fs::create_dir_all(&copy),
                kind if kind.is_file() => fs::copy(entry.path(), &copy).map(drop),
                _ => Ok(()),
            };
            copied.with_context(|| format!("cannot write {}", copy.display()))?;
        }
        let message = format!("nothing was destroyed; the programs and states are in {}", kept.display());
        self.traffic.recorder.record(None, Event::Noted { message });
        Ok(())
    }
}
