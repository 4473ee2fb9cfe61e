//! Keeps the sites of findings. A site comes from a run of its own, so judging a history again cannot give it back.

use std::collections::HashMap;

use serde::Deserialize;

use super::run::{CaseResult, Results};
use crate::check::Signature;
use crate::model::Site;

/// What is read back of a finding in `results.json`.
#[derive(Deserialize)]
pub(super) struct SavedFinding {
    #[serde(default)]
    signature: Signature,
    site: Option<Site>,
}

impl CaseResult {
    /// Gives the findings the sites that they were saved with.
    pub(super) fn restore_sites(&mut self, saved: &[SavedFinding]) {
        for finding in &mut self.judgement.findings {
            let same = saved.iter().find(|old| old.signature == finding.signature);
            if finding.site.is_none() {
                finding.site = same.and_then(|old| old.site.clone());
            }
        }
    }
}

impl Results {
    /// Gives the site of each of an exploration's distinct findings to every trial that has the finding.
    pub(super) fn share_sites(&mut self) {
        let mut sites = HashMap::new();
        for found in self
            .explore
            .iter()
            .flat_map(|exploration| &exploration.findings)
        {
            if let Some(site) = &found.finding.site {
                sites.insert(&found.finding.signature, site);
            }
        }
        for finding in self
            .cases
            .iter_mut()
            .flat_map(|case| &mut case.judgement.findings)
        {
            if finding.site.is_none() {
                finding.site = sites.get(&finding.signature).copied().cloned();
            }
        }
    }
}
