//! Tells which trials are alike, so that a sample of them may stand for the rest.
//!
//! Trials are *alike* if something other than the resource's own code decides how they end. The SDK retries a throttle
//! in the same way for every call of a service, and the engine loses an object in the same way for every type when it
//! is killed. No other trial is ever implied.

use serde::{Deserialize, Serialize};

use super::fault::TrialFault;
use crate::check::Blame;
use crate::results::CaseResult;

/// What the trials that are alike have in common.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Likeness {
    /// The fault hits a call of this service, whose SDK retries.
    Retried { fault: String, service: String },
    /// The engine is killed at the write that makes a resource's object.
    Killed { provider: String },
}

impl Likeness {
    /// What the trial of a fault has in common with others. `retrying_service` is the call's service if its SDK marks
    /// its retries as such. Returns `None` for a trial that must always run. A kill is implied only at the first write of
    /// a create, since after any other the provider's own code must cope with an object that is half made or gone.
    pub fn of(
        fault: &TrialFault,
        is_first_of_create: bool,
        provider: &str,
        retrying_service: Option<&str>,
    ) -> Option<Self> {
        match fault {
            TrialFault::Throttled | TrialFault::RequestLost => Some(Self::Retried {
                fault: fault.to_string(),
                service: retrying_service?.into(),
            }),
            TrialFault::Killed if is_first_of_create => Some(Self::Killed {
                provider: provider.into(),
            }),
            _ => None,
        }
    }

    /// How many trials must end alike before the others are implied. The kills of every service share one sample.
    pub fn sample_size(&self) -> usize {
        match self {
            Self::Retried { .. } => 2,
            Self::Killed { .. } => 3,
        }
    }

    /// Whether a trial ended as it does when the resource's own code has no say.
    pub fn explains(&self, result: &CaseResult) -> bool {
        let findings = &result.judgement.findings;
        match self {
            Self::Retried { .. } => findings.is_empty() && result.outline.is_fault_absorbed,
            Self::Killed { .. } => findings.iter().all(|found| found.blame == Blame::Engine),
        }
    }
}
