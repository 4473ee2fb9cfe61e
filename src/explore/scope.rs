//! One program of an exploration: its folder under `--out`, and how its cases and jobs are made.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use humantime::format_duration;
use serde_json::{Map, Value, json};

use super::explorer::{Explorer, merged};
use super::gather::{Found, PROGRAMS};
use super::plan::PlannedTrial;
use super::saved_plan::Plan;
use crate::program::{Subject, Swap};
use crate::run::{Harness, Job, Mode};
use crate::suite::{self, Built, Suite};
use crate::support::{Problem, yaml};

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub explorer: &'a Explorer<'a>,
    pub harness: &'a Arc<Harness>,
    pub found: &'a Found,
}

impl<'a> Scope<'a> {
    pub fn subject(&self) -> &'a Subject {
        &self.found.subject
    }

    /// The path of one of the program's files, from `--out`.
    pub fn file_in_out(&self, name: &str) -> PathBuf {
        if self.explorer.programs.is_single {
            return name.into();
        }
        Path::new(PROGRAMS).join(&self.found.name).join(name)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.explorer.out.path().join(self.file_in_out(name))
    }

    /// The program's name in the ledger. One that is explored alone goes by the name of its folder.
    pub fn program_name(&self) -> String {
        if !self.explorer.programs.is_single {
            return self.found.name.clone();
        }
        self.subject()
            .program
            .root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Among many programs, a name starts with that of its program.
    pub fn named(&self, name: &str) -> String {
        if self.explorer.programs.is_single {
            name.into()
        } else {
            format!("{}/{name}", self.found.name)
        }
    }

    /// What is worth saying of one program would drown a run of many.
    pub fn say(&self, text: String) {
        if self.explorer.programs.is_single {
            self.explorer.say(text);
        }
    }

    pub fn region(&self) -> Option<&str> {
        self.explorer.region.or(self.found.region)
    }

    /// The keys of the step that updates the program, if there is an update.
    pub fn update_step(&self) -> Option<Value> {
        let Explorer {
            update,
            update_vars,
            ..
        } = self.explorer;
        let program = update.map(|update| (update.key(), json!({ "dir": update.folder })));
        let vars = (!update_vars.is_empty()).then(|| ("vars", update_vars.clone().into()));
        Some(program.into_iter().chain(vars).collect::<Value>()).filter(|keys| *keys != json!({}))
    }

    /// The `providers` of an upgrade's first step, if the program uses the provider that there is an old build of.
    pub fn old_providers(&self) -> Option<Value> {
        let (name, build) = self.explorer.from.as_ref()?;
        self.subject()
            .program
            .providers()
            .keys()
            .any(|it| it.is_named(name))
            .then(|| json!({ name: build }))
    }

    pub fn subjects(&self) -> impl Iterator<Item = &'a Subject> {
        [self.subject()].into_iter().chain(self.explorer.update)
    }

    /// Whether either program marks a variable as sensitive.
    pub fn is_sensitive(&self, name: &str) -> bool {
        self.subjects()
            .any(|subject| subject.program.is_sensitive(name))
    }

    /// The made-up values for the sensitive inputs of both programs.
    pub fn swap(&self) -> Swap {
        let programs: Vec<_> = self.subjects().map(|subject| &subject.program).collect();
        Swap::new(
            &programs,
            &[
                &self.harness.shared.options.vars,
                &self.explorer.update_vars,
            ],
        )
    }

    /// Gives each sensitive variable of an update a made-up value, in a case that is to be written to a file.
    pub fn mask_update(&self, case: &mut Value) {
        let steps = case
            .get_mut("steps")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for vars in steps.filter_map(|step| step.get_mut("apply")?.get_mut("vars")?.as_object_mut())
        {
            for (name, value) in vars.iter_mut().filter(|(name, _)| self.is_sensitive(name)) {
                *value = self
                    .swap()
                    .wholly_made_up(name, value)
                    .unwrap_or_else(|| "a-changed-secret".into());
            }
        }
    }

    /// A whole case, from the keys that are its own.
    pub fn case(&self, name: &str, program: Value, own: &Value) -> Map<String, Value> {
        let (engine, key) = (self.subject().engine.name(), self.subject().key());
        merged(&[
            &json!({ "name": name, "engines": [engine], "region": self.region(), key: program }),
            own,
        ])
    }

    /// A case that runs the text of a part of the program, or with none the program in its own folder.
    pub fn case_of(&self, name: &str, part: Option<&str>, keys: &Value) -> Value {
        self.case(
            name,
            part.map_or_else(|| json!({ "dir": self.subject().folder }), Into::into),
            keys,
        )
        .into()
    }

    pub fn build(&self, file: &str, types: &Map<String, Value>, cases: &[Value]) -> Result<Built> {
        Ok(suite::build(
            &self.file(file),
            &types.clone().into(),
            cases,
            self.harness.shared.sources(),
            self.explorer.targets,
        )?)
    }

    /// Also writes the suite to `--out`, for the `rerun` commands.
    pub fn build_and_write(
        &self,
        file: &str,
        types: &Map<String, Value>,
        cases: &[Value],
    ) -> Result<Built> {
        // A program that is written inline starts from its suite's folder.
        self.file(file)
            .parent()
            .map(std::fs::create_dir_all)
            .transpose()?;
        let (built, mut masked) = (self.build(file, types, cases)?, cases.to_vec());
        masked.iter_mut().for_each(|case| self.mask_update(case));
        let changed = cases
            .iter()
            .zip(&masked)
            .filter(|(case, masked)| case != masked);
        let text = changed.fold(built.text.clone(), |text, (case, masked)| {
            text.replace(&yaml::flow(case), &yaml::flow(masked))
        });
        self.explorer
            .out
            .write(self.file_in_out(file), text.as_bytes())?;
        Ok(built)
    }

    /// Writes trials to a `file`, and gives each its job, or else what is wrong with it.
    pub fn trial_jobs(
        &self,
        plan: &Plan,
        file: &str,
        trials: &[PlannedTrial],
    ) -> Result<Vec<Result<Job, Problem>>> {
        let case = |one: &PlannedTrial| {
            let mut case = self.case_of(
                &one.name,
                one.part.as_ref().map(|it| it.text.as_str()),
                &one.keys,
            );
            case["timeout"] = format_duration(plan.timeout).to_string().into();
            case
        };
        let built =
            self.build_and_write(file, &plan.learnt, &Vec::from_iter(trials.iter().map(case)))?;
        let mut jobs = self.jobs(&built.suite.into()).into_iter();
        let job = |(one, accepted): (&PlannedTrial, Result<(), Problem>)| {
            let mut job = accepted
                .and_then(|()| jobs.next().ok_or_else(|| Problem::new("it has no case")))?;
            (job.mode.trial, job.mode.watchdog) = (Some(one.trial.clone()), plan.watchdog);
            job.mode.failed_rehearsal = !one.trial.usual.is_empty();
            job.mode.addresses = one
                .part
                .as_ref()
                .map(|it| it.addresses.clone())
                .unwrap_or_default();
            Ok(job)
        };
        Ok(trials.iter().zip(built.accepted).map(job).collect())
    }

    /// The budget bounds each of them.
    pub fn jobs(&self, suite: &Arc<Suite>) -> Vec<Job> {
        let deadline = self.explorer.deadline;
        let mode = Mode {
            catalog: Some(suite.catalog.clone()),
            deadline,
            cutoff: deadline,
            whole: Some(self.subject().program.clone()),
            program: Some(self.program_name()),
            ..Mode::default()
        };
        let job = |case| Job {
            suite: suite.clone(),
            case,
            engine: self.subject().engine,
            mode: mode.clone(),
        };
        suite.cases.iter().cloned().map(job).collect()
    }
}
