//! What the user asked of an exploration.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Map, Value};

use super::gathered::Gathered;
use super::plan::PlannedTrial;
use crate::check::Signature;
use crate::history::TrialKind;
use crate::program::Subject;
use crate::run::{Against, Job, Selection};
use crate::support::OwnedFolder;
use crate::target::Target;

/// What the user is shown while an exploration runs.
pub enum Progress {
    Message(String),
    /// This many more programs or trials are to be run.
    Planned(usize),
    Done,
    /// A trial has found a bug of the provider's that no earlier one had. It is not confirmed yet.
    Found(Signature),
}

pub struct Explorer<'a> {
    pub programs: &'a Gathered,
    pub region: Option<&'a str>,
    /// A second program to update the only one to.
    pub update: Option<&'a Subject>,
    pub update_vars: Map<String, Value>,
    pub selection: &'a Selection,
    pub kinds: &'a [TrialKind],
    pub targets: &'a [Arc<Target>],
    /// The provider that `upgrade` trials start with: its name, and its version or path.
    pub from: Option<(String, String)>,
    pub against: Option<Arc<Against>>,
    /// A digest of stackquake's own binary. Another build may plan other trials, or have a sandbox that behaves
    /// differently.
    pub own_build: String,
    /// The key of any stored digest whose inputs may hold a secret.
    pub private_key: String,
    pub started: Instant,
    /// When the budget ends.
    pub deadline: Option<Instant>,
    /// Whether each finding is run again with `--isolated`.
    pub confirms: bool,
    /// Every trial is run, with every command, and keeps its whole history.
    pub is_full: bool,
    pub out: &'a OwnedFolder,
    pub show: &'a dyn Fn(Progress),
}

impl Explorer<'_> {
    pub(super) fn say(&self, text: String) {
        (self.show)(Progress::Message(text));
    }

    /// Whether a trial is of a kind and of a resource type that the user asked for.
    pub(super) fn wants(&self, trial: &PlannedTrial) -> bool {
        let type_name = trial.resource_type();
        self.kinds.contains(&trial.kind())
            && type_name.is_none_or(|name| self.programs.has_type(&name))
    }

    /// Whether a trial's job passes `--filter`, and is in this shard.
    pub(super) fn selects(&self, job: &Job) -> bool {
        // With many programs, `--partition` has already divided the programs. The trials of one program always go by
        // hash, since each shard plans them itself, and two shards' lists need not agree.
        let is_in_shard = match self.selection.partition {
            Some(shard) if self.programs.is_single => shard.holds_hash_of(&job.id()),
            _ => true,
        };
        is_in_shard && self.selection.takes(job)
    }

    /// The time at which the fraction `share` of the remaining budget will have passed, or `None` if there is no
    /// budget.
    pub(super) fn after_share(&self, share: f64) -> Option<Instant> {
        let now = Instant::now();
        let end = self.deadline?;
        let left = end.saturating_duration_since(now);
        Some(end.min(now + left.mul_f64(share)))
    }
}
