//! Before a job goes to a real account, it is played on the local sandbox: to learn how its writes are undone, to see
//! that a sweep can undo them, and to meet the guard's refusals while they cost nothing.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::job::{Job, Mode};
use super::learn::Cache;
use super::rehearsal::{self, Play};
use super::shared::Shared;

use crate::backend::{Backend, Forecast, Permissions, Rehearsal, Study};
use crate::catalog::{self, Catalog};

pub(super) struct Stage {
    sandbox: Arc<dyn Backend>,
    permissions: Permissions,
    learns: bool,
    lessons: Mutex<HashMap<Cache, Arc<OnceCell<Outlook>>>>,
}

#[derive(Clone, Default)]
pub struct Outlook {
    pub(super) undo: Catalog,
    pub forecast: Forecast,
    /// Why the forecast may be incomplete.
    pub doubt: Option<String>,
}

impl Stage {
    pub fn new(sandbox: Arc<dyn Backend>, permissions: Permissions, learns: bool) -> Self {
        Self {
            sandbox,
            permissions,
            learns,
            lessons: Mutex::default(),
        }
    }

    pub async fn outlook(&self, job: &Job, local: &Shared, play: Play<'_>) -> Outlook {
        let undo = catalog::for_undoing(&job.suite.catalog).unwrap_or_default();
        if rehearsal::has_provisioner(job) {
            return Outlook {
                undo,
                doubt: Some("it has a provisioner, so it was not rehearsed".into()),
                ..Outlook::default()
            };
        }
        let plain = rehearsal::of(job);
        let is_unknown = |name: &String| {
            name.starts_with("aws_")
                && !name.contains("cloudcontrolapi")
                && !catalog::built_in().is_ok_and(|it| it.covers(name))
        };
        let mut lesson = Outlook {
            undo,
            ..Outlook::default()
        };
        if self.learns
            && plain
                .case
                .programs()
                .flat_map(|program| &program.resource_types)
                .any(is_unknown)
            && let Some(cache) = rehearsal::cache(
                &plain,
                local,
                &format!("undo {:?}", self.permissions.objects),
            )
            .await
        {
            let cell = self
                .lessons
                .lock()
                .entry(cache.clone())
                .or_default()
                .clone();
            lesson = cell
                .get_or_init(|| self.recalled(&plain, lesson.undo.clone(), &cache, play))
                .await
                .clone();
        }
        let mut outlook = self.guarded(job, &lesson.undo, false, play).await;
        // The case's later steps may make what its first program does not.
        if self.learns && !outlook.forecast.refused.is_empty() {
            let more = self.lesson(job, lesson.undo.clone(), play).await;
            if more.undo.types().count() > lesson.undo.types().count() {
                (outlook, lesson) = (self.guarded(job, &more.undo, false, play).await, more);
            }
        }

        outlook.forecast.refused.extend(lesson.forecast.refused);
        outlook
    }

    /// A lesson that went well is kept, so that the same program on the same builds is studied only once.
    async fn recalled(
        &self,
        job: &Job,
        mut undo: Catalog,
        cache: &Cache,
        play: Play<'_>,
    ) -> Outlook {
        if let Some(entries) = cache.load() {
            entries
                .iter()
                .for_each(|(name, entry)| _ = catalog::restore(&mut undo, name, entry));
            return Outlook {
                undo,
                ..Outlook::default()
            };
        }
        let (known, lesson) = (undo.types().count(), self.lesson(job, undo, play).await);
        let learnt: Map<String, Value> = lesson
            .undo
            .types()
            .skip(known)
            .map(|it| (it.name.clone(), it.source.clone()))
            .collect();
        if lesson.doubt.is_none() && lesson.forecast.refused.is_empty() && !learnt.is_empty() {
            cache.save(&learnt);
        }
        lesson
    }

    /// Adds what one run of the job teaches, and then has a sweep alone take away all that another run has made.
    async fn lesson(&self, job: &Job, mut undo: Catalog, play: Play<'_>) -> Outlook {
        let (study, known) = (Study::new(self.sandbox.clone()), undo.types().count());
        let (_, trace) = play(on(job, study.clone(), Mode::default())).await;
        let entries = study.entries();
        for (name, entry) in entries
            .iter()
            .filter(|(_, entry)| !trace.is_secret(&entry.to_string()))
        {
            tracing::debug!(name, %entry, "learnt how to undo");
            // An entry that cannot be read leaves its call refused.
            if undo.get(name).is_none() {
                let _ = catalog::restore(&mut undo, name, entry);
            }
        }
        if undo.types().count() == known {
            return Outlook {
                undo,
                ..Outlook::default()
            };
        }
        self.guarded(job, &undo, true, play).await
    }

    async fn guarded(
        &self,
        job: &Job,
        undo: &Catalog,
        skips_teardown: bool,
        play: Play<'_>,
    ) -> Outlook {
        let rehearsal = Rehearsal::new(self.sandbox.clone(), &self.permissions);
        let (result, trace) = play(on(
            job,
            rehearsal.clone(),
            Mode {
                undo: undo.clone(),
                skips_teardown,
                ..Mode::default()
            },
        ))
        .await;
        let Forecast {
            made,
            refused,
            actions,
        } = rehearsal.forecast();
        let scrubbed = |line: String| {
            trace
                .secrets
                .as_ref()
                .map_or(line.clone(), |secrets| secrets.scrub(&line).to_string())
                .replace(&trace.prefix, "PREFIX")
        };
        let forecast = Forecast {
            made: made.into_iter().map(scrubbed).collect(),
            refused: refused.into_iter().map(scrubbed).collect(),
            actions,
        };
        let doubt = (!result.is_conclusive()).then(|| {
            format!(
                "its rehearsal was inconclusive: {}",
                result.judgement.reason_text()
            )
        });
        Outlook {
            undo: undo.clone(),
            forecast,
            doubt,
        }
    }
}

/// The job as it is played on one of the stage's clouds.
fn on(job: &Job, backend: Arc<dyn Backend>, mode: Mode) -> Job {
    let Mode {
        catalog,
        trial,
        against,
        ..
    } = job.mode.clone();
    Job {
        mode: Mode {
            backend: Some(backend),
            is_private: true,
            catalog,
            trial,
            against,
            ..mode
        },
        ..job.clone()
    }
}
