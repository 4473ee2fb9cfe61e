//! Finds where in the provider's source a finding arises, by running its case once more.
//!
//! The second run holds the finding's *lead*, which is a call that the judge has chosen, and has the provider print its
//! stacks. That run is never in a real account, and leaves nothing under `--out`.

use std::sync::Arc;

use super::harness::Harness;
use super::job::Job;
use super::options::Cloud;
use super::rehearsal;
use crate::check::Finding;
use crate::model::{Goroutines, Site};
use crate::proxy::StackProbe;
use crate::results::CaseResult;

impl Harness {
    /// Finds the site of each of the provider's bugs in a job's result that no `known` entry excuses.
    pub async fn locate_bugs(self: &Arc<Self>, job: &Job, result: &mut CaseResult) {
        for finding in &mut result.judgement.findings {
            if finding.is_providers_bug() && !finding.known {
                finding.site = self.site_of(job, finding).await;
            }
        }
    }

    /// The site of a finding that this job gave. Returns `None` if the finding has no lead, if the job cannot safely run
    /// again, or if the second run does not show the site.
    pub async fn site_of(self: &Arc<Self>, job: &Job, finding: &Finding) -> Option<Site> {
        if finding.site.is_some() || self.is_stopping() || rehearsal::has_provisioner(job) {
            return finding.site.clone();
        }
        let lead = finding.lead.as_ref()?;
        let type_name = finding.setting.type_name.as_deref()?;
        let local = self.local();
        let probe = Arc::new(StackProbe::new(lead.clone()));
        let mut job = job.clone();
        job.mode.is_private = true;
        job.mode.stack_probe = Some(probe.clone());
        // The sandbox gives each case an account of its own, but a server or the user's emulator is used again.
        job.mode.skips_teardown =
            matches!(local.shared.options.cloud, Cloud::Local) && job.case.targets().is_empty();
        local.run(job).await;
        lead.site(&Goroutines::read(&probe.stacks()), type_name)
    }
}
