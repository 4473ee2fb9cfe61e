//! One program of an exploration: its folder under `--out`, and how its cases and jobs are made.
//!
//! A `Scope` stands for that program. A `Subject` is a program with its folder and engine. The *update* is the second
//! program, or the new variables, that the user gave to be applied after the first apply. *Keys* are the YAML keys of a
//! case or a step, held as JSON. A *masked* case has made-up values in place of the update's secrets, so that it can be
//! written to a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use humantime::format_duration;
use serde_json::{Map, Value, json};

use super::explorer::Explorer;
use super::gathered::{Found, PROGRAMS};
use super::plan::{Part, PlannedTrial};
use super::saved_plan::Plan;
use super::step_parts::{StepOptions, merged};
use crate::catalog::Ties;
use crate::model::provider_of;
use crate::program::{Program, Subject, Swap};
use crate::run::{FILE_WRITERS, Harness, Job, Mode};
use crate::suite::{self, Built, Suite};
use crate::support::{Confinement, Problem, yaml};

/// The file that has a program's planned trials.
pub(super) const TRIALS_SUITE: &str = "trials.yaml";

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

    /// The program's name in the ledger. A program that is explored alone goes by the name of its folder.
    pub fn program_name(&self) -> String {
        if !self.explorer.programs.is_single {
            return self.found.name.clone();
        }
        let folder = self.subject().program.root.file_name().unwrap_or_default();
        folder.to_string_lossy().into_owned()
    }

    /// The full name of one of the program's cases or resources. Among many programs, it starts with the program's name.
    pub fn named(&self, name: &str) -> String {
        if self.explorer.programs.is_single {
            name.into()
        } else {
            format!("{}/{name}", self.found.name)
        }
    }

    /// Shows a message if this is the only program. With many programs, there would be too many such messages.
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
        self.update_keys(None, self.explorer.update_vars.clone())
    }

    /// The keys of the update's step for a case that is written to a file, with a made-up value for each sensitive
    /// variable. If `program` is given, it stands for the update's own folder.
    pub fn masked_update_step(&self, program: Option<Value>) -> Option<Value> {
        let mut vars = self.explorer.update_vars.clone();
        for (name, value) in &mut vars {
            if self.is_sensitive(name) {
                let made_up = self.swap().wholly_made_up(name, value);
                *value = made_up.unwrap_or_else(|| "a-changed-secret".into());
            }
        }
        self.update_keys(program, vars)
    }

    /// The keys of the step that updates the program: the new program, if there is one, and `vars`. `program` replaces
    /// the update's own folder if given. Returns `None` if the step would change nothing.
    fn update_keys(&self, program: Option<Value>, vars: Map<String, Value>) -> Option<Value> {
        let mut keys = Map::new();
        if let Some(update) = self.explorer.update {
            let program = program.unwrap_or_else(|| json!({ "dir": update.folder }));
            keys.insert(update.key().into(), program);
        }
        if !vars.is_empty() {
            keys.insert("vars".into(), vars.into());
        }
        if keys.is_empty() {
            return None;
        }
        Some(keys.into())
    }

    /// The `providers` key for the first step of an upgrade trial, which names the old build. Returns `None` if the
    /// user named no build to upgrade from, or if the program does not use that provider.
    pub fn old_providers(&self) -> Option<Value> {
        let (name, build) = self.explorer.from.as_ref()?;
        let providers = self.subject().program.providers();
        if !providers.keys().any(|provider| provider.is_named(name)) {
            return None;
        }
        Some(json!({ name: build }))
    }

    /// The program, and the one that it is updated to, if any.
    pub fn subjects(&self) -> impl Iterator<Item = &'a Subject> {
        [self.subject()].into_iter().chain(self.explorer.update)
    }

    pub fn programs(&self) -> Vec<&'a Arc<Program>> {
        self.subjects().map(|subject| &subject.program).collect()
    }

    /// Whether the program's cases run in real time, and not on the virtual clock.
    pub fn is_real_time(&self) -> bool {
        self.harness.shared.timekeeper.is_none()
    }

    /// Why a resource of this type must not get values that a trial has made up. `None` if it may.
    pub fn why_no_made_up_values(&self, type_name: &str) -> Option<&'static str> {
        let options = &self.harness.shared.options;
        let program = &self.subject().program;
        let mut servers = program.targets.iter().map(|target| &target.server);
        if servers.any(|server| server.is_guarded() && !server.address.is_loopback()) {
            return Some(
                "they could cost money on a server outside loopback that is not `disposable`",
            );
        }
        let writes_files = FILE_WRITERS.contains(&provider_of(type_name));
        if writes_files && (options.trusts_program || !Confinement::is_enforced()) {
            return Some(
                "a made-up path could name one of your files, since nothing confines the provider",
            );
        }
        None
    }

    /// Whether either program marks a variable as sensitive.
    pub fn is_sensitive(&self, name: &str) -> bool {
        self.subjects()
            .any(|subject| subject.program.is_sensitive(name))
    }

    /// The made-up values for the sensitive inputs of both programs.
    pub fn swap(&self) -> Swap {
        let vars = &self.harness.shared.options.vars;
        Swap::new(&self.programs(), &[vars, &self.explorer.update_vars])
    }

    /// A whole case, from the keys that its scenario decides.
    pub fn case(&self, name: &str, program: Value, keys: &Value) -> Map<String, Value> {
        let subject = self.subject();
        let head = json!({
            "name": name,
            "engines": [subject.engine.name()],
            "region": self.region(),
            subject.key(): program,
        });
        merged(&[&head, keys])
    }

    /// A case that runs the text of a part of the program, or with no part the program in its own folder.
    pub fn case_of(&self, name: &str, part: Option<&Part>, keys: &Value) -> Value {
        let program = match part {
            Some(part) => part.text.as_str().into(),
            None => json!({ "dir": self.subject().folder }),
        };
        self.case(name, program, keys).into()
    }

    /// Makes a suite of the cases, with `types` as its catalog.
    pub fn build(&self, file: &str, types: &Map<String, Value>, cases: &[Value]) -> Result<Built> {
        Ok(suite::build(
            &self.file(file),
            &types.clone().into(),
            cases,
            self.harness.shared.sources(),
            self.explorer.targets,
        )?)
    }

    /// Makes a suite of the cases, and writes it to `--out` for the `rerun` commands. `masked` are the same cases with no
    /// secret, and take their places in the file.
    pub fn build_and_write(
        &self,
        file: &str,
        types: &Map<String, Value>,
        cases: &[Value],
        masked: &[Value],
    ) -> Result<Built> {
        // An inline program's paths are relative to its suite's folder, so that folder must exist before the suite is
        // built.
        if let Some(folder) = self.file(file).parent() {
            std::fs::create_dir_all(folder)?;
        }
        let built = self.build(file, types, cases)?;
        let mut text = built.text.clone();
        for (case, masked) in cases.iter().zip(masked) {
            if case != masked {
                text = text.replace(&yaml::flow(case), &yaml::flow(masked));
            }
        }
        let path = self.file_in_out(file);
        self.explorer.out.write(path, text.as_bytes())?;
        Ok(built)
    }

    /// Writes the trials as a suite to `file` in the program's folder under `--out`. Returns, in the order of `trials`,
    /// each trial's job, or the problem for which its case was rejected.
    pub fn trial_jobs(
        &self,
        plan: &Plan,
        file: &str,
        trials: &[PlannedTrial],
    ) -> Result<Vec<Result<Job, Problem>>> {
        let masking = StepOptions {
            update: self.masked_update_step(None),
            ..StepOptions::default()
        };
        let cases = self.trial_cases(plan, trials, &StepOptions::default());
        let masked = self.trial_cases(plan, trials, &masking);
        let built = self.build_and_write(file, &plan.learnt, &cases, &masked)?;

        // The suite has only the accepted cases, so a rejected trial takes no job from this list.
        let mut accepted_jobs = self.jobs(&built.suite.into(), &plan.ties).into_iter();
        let mut jobs = Vec::new();
        for (planned, accepted) in trials.iter().zip(built.accepted) {
            if let Err(problem) = accepted {
                jobs.push(Err(problem));
                continue;
            }
            let mut job = accepted_jobs.next().context("a trial has no case")?;
            job.mode.trial = Some(planned.record());
            job.mode.watchdog = plan.watchdog;
            job.mode.failed_rehearsal = !planned.control.findings.is_empty();
            if let Some(part) = &planned.part {
                job.mode.addresses = part.addresses.clone();
            }
            jobs.push(Ok(job));
        }
        Ok(jobs)
    }

    /// Writes one trial to a `file` of its own, and gives its job.
    pub fn trial_job(&self, plan: &Plan, file: &str, planned: &PlannedTrial) -> Result<Job> {
        let mut jobs = self.trial_jobs(plan, file, std::slice::from_ref(planned))?;
        Ok(jobs.remove(0)?)
    }

    /// Builds a suite's case for each trial, with the plan's timeout.
    fn trial_cases(
        &self,
        plan: &Plan,
        trials: &[PlannedTrial],
        options: &StepOptions,
    ) -> Vec<Value> {
        let mut cases = Vec::new();
        for planned in trials {
            let keys = plan.case_keys(planned, options);
            let mut case = self.case_of(&planned.name, planned.part.as_ref(), &keys);
            case["timeout"] = format_duration(plan.timeout).to_string().into();
            cases.push(case);
        }
        cases
    }

    /// A job for each case of a suite, bounded by the budget. The jobs compare the arguments that are in `ties`.
    pub fn jobs(&self, suite: &Arc<Suite>, ties: &Ties) -> Vec<Job> {
        let deadline = self.explorer.deadline;
        let mode = Mode {
            catalog: Some(suite.catalog.clone().with_ties(ties)),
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
