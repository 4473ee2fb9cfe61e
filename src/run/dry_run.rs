//! Before a job goes to a real account, it is played on the local sandbox: to learn how its writes are undone, to see
//! that a sweep can undo them, and to meet the guard's refusals while they cost nothing.
//!
//! To *play* a job is to run it and get its result and its trace of calls. `undo` is a catalog whose entries say how to
//! delete what each write makes. `Rehearsal` is the sandbox with the guard in front of it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::job::{Job, Mode};
use super::rehearsal::{self, Play};
use super::shared::Shared;
use super::trace::Trace;
use crate::backend::{Backend, Forecast, Permissions, Rehearsal};
use crate::catalog::{self, Catalog};
use crate::learn::{Cache, UndoLearner};

pub(super) struct DryRunner {
    sandbox: Arc<dyn Backend>,
    permissions: Permissions,
    learns: bool,
    /// What has been learnt of undoing each program's writes. Jobs with the same program and builds share it.
    learnt_undo: Mutex<HashMap<Cache, Arc<OnceCell<DryRunResult>>>>,
}

#[derive(Clone, Default)]
pub struct DryRunResult {
    /// The entries by which the job's writes can be undone.
    pub(super) undo: Catalog,
    pub forecast: Forecast,
    /// Why the forecast may be incomplete.
    pub doubt: Option<String>,
}

impl DryRunResult {
    /// A result with ways to undo writes, but with no forecast.
    fn with_undo(undo: Catalog) -> Self {
        Self {
            undo,
            ..Self::default()
        }
    }
}

/// How the objects of a dry run are taken away.
#[derive(PartialEq)]
enum CleanUp {
    DestroyAndSweep,
    SweepOnly,
}

impl DryRunner {
    pub fn new(sandbox: Arc<dyn Backend>, permissions: Permissions, learns: bool) -> Self {
        Self {
            sandbox,
            permissions,
            learns,
            learnt_undo: Mutex::default(),
        }
    }

    /// Learns how to undo the job's writes, and then runs the job on the sandbox behind the guard, to see which objects
    /// it makes and which calls the guard refuses. A job with a provisioner is not run, and its result says so. `local`
    /// is the run on the sandbox.
    pub async fn run(&self, job: &Job, local: &Shared, play: Play<'_>) -> DryRunResult {
        let undo = catalog::for_undoing(&job.suite.catalog).unwrap_or_default();
        if rehearsal::has_provisioner(job) {
            return DryRunResult {
                doubt: Some("it has a provisioner, so it had no dry run".into()),
                ..DryRunResult::with_undo(undo)
            };
        }
        let mut learnt = self.learn_from_rehearsal(job, undo, local, play).await;
        let mut result = self
            .play_guarded(job, &learnt.undo, CleanUp::DestroyAndSweep, play)
            .await;
        // The case's later steps may make what its first program does not.
        if self.learns && !result.forecast.refused.is_empty() {
            let more = self.learn_undo(job, learnt.undo.clone(), play).await;
            if more.undo.types().count() > learnt.undo.types().count() {
                result = self
                    .play_guarded(job, &more.undo, CleanUp::DestroyAndSweep, play)
                    .await;
                learnt = more;
            }
        }
        result.forecast.refused.extend(learnt.forecast.refused);
        result
    }

    /// Adds to `undo` what the job's rehearsal teaches, if its programs have a type that is not built in. `undo` is
    /// returned unchanged if learning is off, or if the rehearsal's tools cannot be installed. Jobs with the same
    /// rehearsal share one result.
    async fn learn_from_rehearsal(
        &self,
        job: &Job,
        undo: Catalog,
        local: &Shared,
        play: Play<'_>,
    ) -> DryRunResult {
        let rehearsal = rehearsal::of(job);
        if !self.learns || !has_type_to_learn(&rehearsal) {
            return DryRunResult::with_undo(undo);
        }
        // This text is part of the cache's key, since what the guard permits affects what is learnt.
        let subject = format!("undo {:?}", self.permissions.objects);
        let Some(cache) = rehearsal::cache(&rehearsal, local, &subject).await else {
            return DryRunResult::with_undo(undo);
        };
        let cell = self
            .learnt_undo
            .lock()
            .entry(cache.clone())
            .or_default()
            .clone();
        let learnt = cell.get_or_init(|| self.recall_or_learn_undo(&rehearsal, undo, &cache, play));
        learnt.await.clone()
    }

    /// Adds to `undo` the catalog entries that an earlier run has cached, or else learns them. New entries are cached
    /// if their dry run was conclusive and had no refusal, so that the same program and builds need learning only once.
    async fn recall_or_learn_undo(
        &self,
        job: &Job,
        mut undo: Catalog,
        cache: &Cache,
        play: Play<'_>,
    ) -> DryRunResult {
        if let Some(entries) = cache.load::<Map<String, Value>>() {
            for (name, entry) in &entries {
                // An entry that cannot be read leaves its call refused.
                let _ = catalog::restore(&mut undo, name, entry);
            }
            return DryRunResult::with_undo(undo);
        }
        let known_before = undo.types().count();
        let learnt = self.learn_undo(job, undo, play).await;
        let mut new_entries = Map::new();
        for object_type in learnt.undo.types().skip(known_before) {
            new_entries.insert(object_type.name.clone(), object_type.source.clone());
        }
        let went_well = learnt.doubt.is_none() && learnt.forecast.refused.is_empty();
        if went_well && !new_entries.is_empty() {
            cache.save(&new_entries);
        }
        learnt
    }

    /// Runs the job once, and adds to `undo` the catalog entries learnt from that run. Any new entries are tested by a
    /// second run with no destroy, in which the sweep alone must delete every object.
    async fn learn_undo(&self, job: &Job, mut undo: Catalog, play: Play<'_>) -> DryRunResult {
        let learner = UndoLearner::new(self.sandbox.clone());
        let known_before = undo.types().count();
        let (_, trace) = play(on_backend(job, learner.clone())).await;
        for (name, entry) in &learner.entries() {
            // Entries may be cached on disk, so one that holds a secret is dropped.
            if trace.is_secret(&entry.to_string()) {
                continue;
            }
            tracing::debug!(name, %entry, "learnt how to undo");
            if undo.get(name).is_none() {
                // An entry that cannot be read leaves its call refused.
                let _ = catalog::restore(&mut undo, name, entry);
            }
        }
        if undo.types().count() == known_before {
            return DryRunResult::with_undo(undo);
        }
        self.play_guarded(job, &undo, CleanUp::SweepOnly, play)
            .await
    }

    /// Runs the job on the sandbox, behind the guard that a real account has. Returns the objects that it made and the
    /// calls that were refused, with secrets removed.
    async fn play_guarded(
        &self,
        job: &Job,
        undo: &Catalog,
        clean_up: CleanUp,
        play: Play<'_>,
    ) -> DryRunResult {
        let guarded = Rehearsal::new(self.sandbox.clone(), &self.permissions);
        let mut job = on_backend(job, guarded.clone());
        job.mode.undo = undo.clone();
        job.mode.skips_teardown = clean_up == CleanUp::SweepOnly;
        let (result, trace) = play(job).await;

        let mut forecast = guarded.forecast();
        forecast.made = forecast
            .made
            .iter()
            .map(|line| scrubbed(line, &trace))
            .collect();
        forecast.refused = forecast
            .refused
            .iter()
            .map(|line| scrubbed(line, &trace))
            .collect();
        let doubt = if result.is_conclusive() {
            None
        } else {
            let reason = result.judgement.reason_text();
            Some(format!("its dry run was inconclusive: {reason}"))
        };
        DryRunResult {
            undo: undo.clone(),
            forecast,
            doubt,
        }
    }
}

/// Whether one of the job's programs has an AWS type that the built-in catalog lacks, and that can be learnt.
fn has_type_to_learn(job: &Job) -> bool {
    let mut types = job
        .case
        .programs()
        .flat_map(|program| &program.resource_types);
    types.any(|name| {
        name.starts_with("aws_")
            && !name.contains("cloudcontrolapi")
            && !catalog::built_in().is_ok_and(|catalog| catalog.covers(name))
    })
}

/// Takes a dry run's secrets and its random prefix out of a line of its forecast.
fn scrubbed(line: &str, trace: &Trace) -> String {
    let line = match &trace.secrets {
        Some(secrets) => secrets.scrub(line),
        None => line.to_owned(),
    };
    line.replace(&trace.prefix, "PREFIX")
}

/// The job as a dry run plays it: on `backend`, with no budget, and leaving nothing under `--out`.
fn on_backend(job: &Job, backend: Arc<dyn Backend>) -> Job {
    let mode = Mode {
        backend: Some(backend),
        is_private: true,
        catalog: job.mode.catalog.clone(),
        trial: job.mode.trial.clone(),
        against: job.mode.against.clone(),
        ..Mode::default()
    };
    Job {
        mode,
        ..job.clone()
    }
}
