//! Keeps what further runs have shown of a trial's findings beside its history, so that a resumed run need not make them
//! again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::digest::digest_of;
use crate::check::Finding;
use crate::model::Site;
use crate::results::CaseResult;
use crate::support::OwnedFolder;

const FILE: &str = "findings.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Shown {
    pub site: Option<Site>,
    /// The finding showed again with `--isolated`.
    pub is_confirmed: bool,
}

/// Where one finding of one trial is kept. The file is a cache, so a damaged one counts as empty.
pub(super) struct SavedFinding<'a> {
    out: &'a OwnedFolder,
    file: PathBuf,
    /// A digest of the history and the signature. A trial that has run again has another history.
    key: String,
}

impl<'a> SavedFinding<'a> {
    /// Returns `None` if the trial has no history.
    pub fn of(out: &'a OwnedFolder, trial: &CaseResult, finding: &Finding) -> Option<Self> {
        let history = trial.history.as_ref()?;
        let text = std::fs::read_to_string(out.path().join(history)).ok()?;
        Some(Self {
            out,
            file: history.with_file_name(FILE),
            key: digest_of(&format!("{} {text}", finding.signature)),
        })
    }

    pub fn load(&self) -> Shown {
        self.all().remove(&self.key).unwrap_or_default()
    }

    /// Saves what is known of the finding, unless that is what the file has already.
    pub fn save(&self, shown: &Shown) -> Result<()> {
        if *shown == self.load() {
            return Ok(());
        }
        let mut all = self.all();
        all.insert(self.key.clone(), shown.clone());
        self.out.write(&self.file, &serde_json::to_vec(&all)?)
    }

    fn all(&self) -> BTreeMap<String, Shown> {
        let bytes = std::fs::read(self.out.path().join(&self.file)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}
