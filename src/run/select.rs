//! Chooses the jobs of a run from suites and filters.
//!
//! A *share* is a shard. To *refuse* an input is to return a problem that stops the run before any case starts.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use wildmatch::WildMatch;

use super::job::{Job, Mode};
use super::options::Options;
use super::tools::{candidates, refuse_uncontained};
use super::trust::refuse_untrusted;
use crate::history::Expect;
use crate::model::{EngineKind, Partition};
use crate::suite::{Case, Suite};
use crate::support::{Problem, nearest};

#[derive(Default)]
pub struct Selection {
    /// A case must match one of these, if there are any; likewise for tags.
    pub filters: Vec<String>,
    pub exact: bool,
    pub tags: Vec<String>,
    pub engines: Vec<EngineKind>,
    pub partition: Option<Partition>,
    /// If this is set, no other jobs are selected.
    pub only: Option<HashSet<JobKey>>,
}

/// What a job is known by from one run to another.
#[derive(PartialEq, Eq, Hash)]
pub struct JobKey {
    /// The canonical path of the suite. It is empty if the file is gone.
    suite: PathBuf,
    case: String,
    engine: String,
}

impl JobKey {
    pub fn new(suite: impl AsRef<Path>, case: &str, engine: &str) -> Self {
        Self {
            suite: suite.as_ref().canonicalize().unwrap_or_default(),
            case: case.to_owned(),
            engine: engine.to_owned(),
        }
    }
}

impl Selection {
    /// The jobs that are selected. Fails if there are none, or if the options do not fit them.
    pub fn jobs(&self, suites: &[Arc<Suite>], options: &Options) -> Result<Vec<Job>, Problem> {
        let (jobs, _) = self.shard(suites, options)?;
        Ok(jobs)
    }

    /// The jobs that are selected, with the partition as it divided them.
    pub fn shard(
        &self,
        suites: &[Arc<Suite>],
        options: &Options,
    ) -> Result<(Vec<Job>, Option<Partition>), Problem> {
        let mut jobs = Vec::new();
        for suite in suites {
            for case in &suite.cases {
                for engine in self.engines_of(case) {
                    let mut job = Job {
                        suite: suite.clone(),
                        case: case.clone(),
                        engine,
                        mode: Mode::default(),
                    };
                    if self.takes(&job) {
                        job.mode.obstacle = obstacle_to_test(&job, options);
                        jobs.push(job);
                    }
                }
            }
        }
        if jobs.is_empty() {
            let near_miss = self.near_miss(suites);
            return Err(Problem::new("no case is selected")
                .hint("`stackquake list` shows the cases, with their engines and tags")
                .maybe_hint(near_miss.map(|near| format!("did you mean `{near}`?"))));
        }
        // Every share of a run gets the same flags, whether or not its own cases use them.
        refuse_unused(options, &jobs)?;
        for job in &jobs {
            refuse_missing(options, job)?;
        }
        let mut partition = self.partition;
        if let Some(partition) = &mut partition {
            let costs = jobs.iter().map(|job| (job.id(), expected_cost(job)));
            let mut is_own = partition.divide(&costs.collect_vec()).into_iter();
            jobs.retain(|_| is_own.next() == Some(true));
        }
        if jobs.is_empty() {
            return Err(Problem::new("no case is in this share").hint("use fewer shares"));
        }
        Ok((jobs, partition))
    }

    /// The name of a case, or else a tag, that the user may have mistyped. Returns `None` if no name or tag is close to
    /// one that was given without being the same.
    fn near_miss(&self, suites: &[Arc<Suite>]) -> Option<String> {
        let cases = suites.iter().flat_map(|suite| &suite.cases);
        let names = cases.clone().map(|case| &case.name);
        let near_name = self
            .filters
            .iter()
            .find_map(|filter| nearest(filter, names.clone()));
        if let Some(name) = near_name
            && !self.filters.contains(&name)
        {
            return Some(name);
        }
        let tags = cases.flat_map(|case| &case.tags);
        let near_tag = self.tags.iter().find_map(|tag| nearest(tag, tags.clone()));
        near_tag.filter(|tag| !self.tags.contains(tag))
    }

    /// The engines to run a case under. A case that names engines runs under those, or under the ones of them that
    /// `--engine` asks for. Any other case runs under each engine that is asked for and that it has a program for. With
    /// no `--engine`, it runs under the usual engine of each of its programs.
    fn engines_of(&self, case: &Case) -> Vec<EngineKind> {
        if let Some(named) = &case.engines {
            let mut engines = named.clone();
            if !self.engines.is_empty() {
                engines.retain(|engine| self.engines.contains(engine));
            }
            return engines;
        }
        let mut engines = if !self.engines.is_empty() {
            self.engines.clone()
        } else if self.only.is_some() {
            // `only` lists jobs with their engines, so every engine is offered and `takes` picks among them.
            EngineKind::NAMES.map(|(_, engine)| engine).to_vec()
        } else {
            let programs = case.program.0.iter();
            return programs.map(|program| program.language.engine()).collect();
        };
        engines.retain(|engine| case.program.of(*engine).is_some());
        engines
    }

    pub fn takes_all(&self) -> bool {
        self.filters.is_empty()
            && self.tags.is_empty()
            && self.engines.is_empty()
            && self.partition.is_none()
    }

    /// Whether the job passes the filters and the tags. Engines and the partition are not looked at.
    pub fn takes(&self, job: &Job) -> bool {
        if let Some(only) = &self.only {
            let key = JobKey::new(&job.suite.path, &job.case.name, job.engine.name());
            if !only.contains(&key) {
                return false;
            }
        }
        let passes_filters = self.filters.is_empty()
            || self
                .filters
                .iter()
                .any(|filter| self.matches(filter, &job.suite.name, &job.case.name, job.engine));
        let passes_tags =
            self.tags.is_empty() || self.tags.iter().any(|tag| job.case.tags.contains(tag));
        passes_filters && passes_tags
    }

    /// Whether a case with these names would pass the filters under some engine.
    pub fn may_take(&self, suite: &str, case: &str) -> bool {
        let engines = EngineKind::NAMES.map(|(_, engine)| engine);
        let mut pairs = self.filters.iter().cartesian_product(engines);
        self.filters.is_empty()
            || pairs.any(|(filter, engine)| self.matches(filter, suite, case, engine))
    }

    /// The id of each Go test that passes the filters has one of these in it. The list is empty if that cannot be told.
    pub fn test_name_parts(&self) -> Vec<String> {
        let start_of = |filter: &String| {
            let is_in_name = |character: &char| character.is_alphanumeric() || *character == '_';
            let name = filter.split("::").find(|part| part.starts_with("Test"))?;
            Some(name.chars().take_while(is_in_name).collect())
        };
        let starts: Option<_> = self.filters.iter().map(start_of).collect();
        starts.unwrap_or_default()
    }

    /// Whether one filter matches a job: as a whole name, as a glob, or as a part of its id.
    fn matches(&self, filter: &str, suite: &str, case: &str, engine: EngineKind) -> bool {
        let id = format!("{suite}::{case}::{engine}");
        let names = [case, &format!("{suite}::{case}"), &id];
        if self.exact {
            names.contains(&filter)
        } else if filter.contains(['*', '?']) {
            let glob = WildMatch::new(filter);
            names.iter().any(|name| glob.matches(name))
        } else {
            id.contains(filter)
        }
    }
}

/// How long a job is expected to take, in no particular unit. It depends only on the suite, so every shard agrees on it.
fn expected_cost(job: &Job) -> u64 {
    /// The commands that settle a case, which are a plan and a destroy.
    const SETTLING_COMMANDS: usize = 2;
    let commands = job.case.engine_steps().count() + SETTLING_COMMANDS;
    commands as u64 * job.program().command_cost()
}

/// Why a provider's test cannot run. What would be an error in a suite only skips such a test, since the user did not
/// write it, and the checkout's other tests can still run.
fn obstacle_to_test(job: &Job, options: &Options) -> Option<String> {
    if let Some(obstacle) = &job.case.acceptance.as_ref()?.obstacle {
        return Some(obstacle.to_string());
    }
    let refusal = refuse_untrusted(job, options).and_then(|()| refuse_uncontained(job, options));
    Some(refusal.err()?.message.replace(&job.id(), "the test"))
}

/// Refuses a build or a variable that no job uses, since the run would pass without having tested it.
pub fn refuse_unused(options: &Options, jobs: &[Job]) -> Result<(), Problem> {
    refuse_unused_provider(options, jobs)?;
    refuse_unused_variable(options, jobs)
}

/// Refuses a `--provider` whose build no runnable job would use.
fn refuse_unused_provider(options: &Options, jobs: &[Job]) -> Result<(), Problem> {
    let runnable = jobs.iter().filter(|job| job.skip_reason(options).is_none());
    let mut used: Vec<_> = runnable.flat_map(|job| candidates(job, options)).collect();
    // A checkout must be given a build, even if all its selected tests are skipped.
    let tests = jobs.iter().filter_map(|job| job.case.acceptance.as_ref());
    used.extend(tests.map(|test| test.provider.clone()));
    let Some(unused) = options.providers.keys().find(|name| !used.contains(name)) else {
        return Ok(());
    };
    let mut names = BTreeSet::new();
    for program in jobs.iter().flat_map(|job| job.case.programs()) {
        names.extend(program.providers().keys().map(|address| &address.name));
    }
    let problem = Problem::new(format!(
        "no selected case uses the provider given by `--provider {unused}=...`"
    ));
    if names.contains(unused) {
        let hint = "a case that names its own version keeps it; select one that names none, or `candidate`";
        return Err(problem.hint(hint));
    }
    Err(problem.suggest(unused, &Vec::from_iter(names)))
}

/// Refuses a `--var` that no job's program uses or case requires. Variables from `--var-file`, and settings of Pulumi
/// packages such as `aws:region`, are exempt.
fn refuse_unused_variable(options: &Options, jobs: &[Job]) -> Result<(), Problem> {
    let mut names = BTreeSet::new();
    for job in jobs {
        names.extend(job.case.programs().flat_map(|program| program.variables()));
        names.extend(job.case.requires.vars.iter().map(String::as_str));
        names.extend(job.case.requires.either.iter().map(String::as_str));
    }
    for name in options.vars.keys() {
        let configures_package = name.contains(':');
        if names.contains(name.as_str())
            || configures_package
            || options.vars_from_files.contains(name)
        {
            continue;
        }
        let problem = Problem::new(format!("no selected case has a variable `{name}`"));
        return Err(problem.suggest(name, &Vec::from_iter(names)));
    }
    Ok(())
}

/// Refuses a job whose Terraform program declares a variable that has no default, and that nothing gives a value.
/// Nothing is checked for a provider's test, or for a job that is skipped, has a setup, or has a step that is allowed to fail.
pub fn refuse_missing(options: &Options, job: &Job) -> Result<(), Problem> {
    let case = &job.case;
    let program = job.program();
    // A setup's outputs are not known yet, and a step may be there to show what a missing value does.
    let is_deliberate = case.engine_steps().any(|step| {
        step.expect
            .of(job.engine)
            .is_some_and(|(expect, _)| expect.is_failure() || expect == Expect::Any)
    });
    if job.engine == EngineKind::Pulumi
        || case.setup.is_some()
        || case.acceptance.is_some()
        || is_deliberate
        || job.skip_reason(options).is_some()
    {
        return Ok(());
    }
    let mut missing = Vec::new();
    for (name, _) in program.unset_variables() {
        let is_given = ["prefix", "stack"].contains(&name)
            || options.vars.contains_key(name)
            || case.vars.contains_key(name)
            || case.engine_steps().any(|step| step.vars.contains_key(name));
        if program.declared_variables.contains(name) && !is_given {
            missing.push(name);
        }
    }
    let Some(first) = missing.first() else {
        return Ok(());
    };
    let problem = Problem::new(format!(
        "the program of `{}` has no value for `{}`",
        case.name,
        missing.join("`, `")
    ));
    Err(problem.hint(format!("give --var {first}=VALUE, or --var-file FILE")))
}

/// Whether `--provider` decides which build of this provider the job runs with.
pub fn takes_candidate(job: &Job, options: &Options, name: &str) -> bool {
    candidates(job, options)
        .iter()
        .any(|candidate| candidate == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(selection: &Selection) -> Vec<String> {
        let suite = crate::suite::parse(
            "x-p: &p 'output \"a\" { value = 1 }'\ncases:\n\
             - { name: one, terraform: *p, tags: [t] }\n\
             - { name: one-more, terraform: *p, engines: [terraform, opentofu] }\n\
             - { name: two, terraform: *p, engines: terraform }",
        );
        selection
            .jobs(&[Arc::new(suite.unwrap())], &Options::default())
            .unwrap_or_default()
            .iter()
            .map(Job::id)
            .collect()
    }

    #[test]
    fn an_engine_narrows_cases_that_name_theirs_and_runs_those_that_do_not() {
        let selection = Selection {
            engines: vec![EngineKind::OpenTofu],
            ..Selection::default()
        };
        assert_eq!(
            ids(&selection),
            ["s::one::opentofu", "s::one-more::opentofu"]
        );
    }

    #[test]
    fn filters_and_tags_narrow() {
        let filter = |text: &str, exact| {
            ids(&Selection {
                filters: vec![text.into()],
                exact,
                ..Selection::default()
            })
        };
        assert_eq!(
            (
                filter("one", false).len(),
                filter("one", true).len(),
                filter("t*", false).len()
            ),
            (3, 1, 1)
        );
        assert_eq!(
            ids(&Selection {
                tags: vec!["t".into()],
                ..Selection::default()
            }),
            ["s::one::terraform"]
        );
    }

    #[test]
    fn partitions_together_hold_each_job_once() {
        let share = |m| {
            ids(&Selection {
                partition: format!("hash:{m}/3").parse().ok(),
                ..Selection::default()
            })
        };
        let (mut together, mut all) = (
            [share(1), share(2), share(3)].concat(),
            ids(&Selection::default()),
        );
        together.sort();
        all.sort();
        assert_eq!(together, all);
    }
}
