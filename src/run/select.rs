//! Chooses the jobs of a run from suites and filters.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use wildmatch::WildMatch;

use super::job::{Job, Mode};
use super::options::Options;
use super::tools::candidates;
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
    /// Only these, each by its suite's canonical path, its name and its engine.
    pub only: Option<HashSet<(PathBuf, String, String)>>,
}

impl Selection {
    pub fn jobs(&self, suites: &[Arc<Suite>], options: &Options) -> Result<Vec<Job>, Problem> {
        let mut jobs = Vec::new();
        for suite in suites {
            for case in &suite.cases {
                let job = |engine| Job {
                    suite: suite.clone(),
                    case: case.clone(),
                    engine,
                    mode: Mode::default(),
                };
                jobs.extend(
                    self.engines_of(case)
                        .into_iter()
                        .map(job)
                        .filter(|job| self.takes(job)),
                );
            }
        }
        if !jobs.is_empty() {
            // Every share of a run gets the same flags, whether or not its own cases use them.
            refuse_unused(options, &jobs)?;
            jobs.iter()
                .try_for_each(|job| refuse_missing(options, job))?;
            jobs.retain(|job| {
                self.partition
                    .is_none_or(|partition| partition.holds(&job.id()))
            });
            if jobs.is_empty() {
                return Err(Problem::new("no case is in this share").hint("use fewer shares"));
            }
            return Ok(jobs);
        }
        let cases = || suites.iter().flat_map(|suite| &suite.cases);
        let name = self
            .filters
            .iter()
            .find_map(|filter| nearest(filter, cases().map(|case| &case.name)));
        let tag = self
            .tags
            .iter()
            .find_map(|tag| nearest(tag, cases().flat_map(|case| &case.tags)));
        let near_miss = name
            .filter(|name| !self.filters.contains(name))
            .or(tag.filter(|tag| !self.tags.contains(tag)));
        Err(Problem::new("no case is selected")
            .hint("`stackquake list` shows the cases, with their engines and tags")
            .maybe_hint(near_miss.map(|near| format!("did you mean `{near}`?"))))
    }

    /// A case that names no engine runs under any that is asked for and that it has a program for.
    fn engines_of(&self, case: &Case) -> Vec<EngineKind> {
        let runnable = |engines: &[EngineKind]| {
            engines
                .iter()
                .copied()
                .filter(|it| case.program.of(*it).is_some())
                .collect()
        };
        match (&case.engines, &self.engines[..]) {
            (None, []) if self.only.is_some() => {
                runnable(&EngineKind::NAMES.map(|(_, engine)| engine))
            }
            (None, []) => case
                .program
                .0
                .iter()
                .map(|program| program.language.engine())
                .collect(),
            (None, asked) => runnable(asked),
            (Some(named), []) => named.clone(),
            (Some(named), asked) => named
                .iter()
                .copied()
                .filter(|it| asked.contains(it))
                .collect(),
        }
    }

    pub fn takes_all(&self) -> bool {
        self.filters.is_empty()
            && self.tags.is_empty()
            && self.engines.is_empty()
            && self.partition.is_none()
    }

    pub fn takes(&self, job: &Job) -> bool {
        let id = job.id();
        let names = [
            job.case.name.clone(),
            format!("{}::{}", job.suite.name, job.case.name),
            id.clone(),
        ];
        let matches = |filter: &String| {
            if self.exact {
                names.contains(filter)
            } else if filter.contains(['*', '?']) {
                names
                    .iter()
                    .any(|name| WildMatch::new(filter).matches(name))
            } else {
                id.contains(filter)
            }
        };
        let key = || {
            (
                job.suite.path.canonicalize().unwrap_or_default(),
                job.case.name.clone(),
                job.engine.to_string(),
            )
        };
        self.only.as_ref().is_none_or(|only| only.contains(&key()))
            && (self.filters.is_empty() || self.filters.iter().any(matches))
            && (self.tags.is_empty() || self.tags.iter().any(|tag| job.case.tags.contains(tag)))
    }
}

/// A build or a value that nothing uses would let a run pass without having tested it.
pub fn refuse_unused(options: &Options, jobs: &[Job]) -> Result<(), Problem> {
    let runnable = jobs.iter().filter(|job| job.skip_reason(options).is_none());
    let used: Vec<_> = runnable.flat_map(|job| candidates(job, options)).collect();
    let programs = || jobs.iter().flat_map(|job| job.case.programs());
    if let Some(name) = options.providers.keys().find(|name| !used.contains(name)) {
        let problem = Problem::new(format!(
            "no selected case uses the provider given by `--provider {name}=...`"
        ));
        let addresses = programs().flat_map(|program| program.providers().keys());
        let names: Vec<_> = addresses
            .map(|address| &address.name)
            .sorted()
            .dedup()
            .collect();
        let hint = "a case that names its own version keeps it; select one that names none, or `candidate`";
        return Err(if names.contains(&name) {
            problem.hint(hint)
        } else {
            problem.suggest(name, &names)
        });
    }
    let required = jobs.iter().flat_map(|job| {
        job.case
            .requires
            .vars
            .iter()
            .chain(&job.case.requires.either)
    });
    let declared = programs().flat_map(|program| program.variables());
    let names: Vec<_> = declared
        .chain(required.map(String::as_str))
        .sorted()
        .dedup()
        .collect();
    let unused = options.vars.keys().find(|name| {
        !names.contains(&name.as_str())
            && !name.contains(':')
            && !options.vars_from_files.contains(*name)
    });
    let Some(name) = unused else { return Ok(()) };
    Err(Problem::new(format!("no selected case has a variable `{name}`")).suggest(name, &names))
}

/// Names the variables that a Terraform program declares with no default, and that nothing gives a value.
pub fn refuse_missing(options: &Options, job: &Job) -> Result<(), Problem> {
    let (case, program) = (&job.case, job.program());
    // A setup's outputs are not known yet, and a step may be there to show what a missing value does.
    let is_deliberate = case.engine_steps().any(|step| {
        step.expect
            .of(job.engine)
            .is_some_and(|(it, _)| it.is_failure() || it == Expect::Any)
    });
    if job.engine == EngineKind::Pulumi
        || case.setup.is_some()
        || is_deliberate
        || job.skip_reason(options).is_some()
    {
        return Ok(());
    }
    let given = || {
        [&options.vars, &case.vars]
            .into_iter()
            .chain(case.engine_steps().map(|step| &step.vars))
    };
    let is_missing = |name: &&str| {
        program.declared_variables.contains(*name)
            && !["prefix", "stack"].contains(name)
            && given().all(|vars| !vars.contains_key(*name))
    };
    let missing = program
        .unset_variables()
        .map(|(name, _)| name)
        .filter(is_missing)
        .collect_vec();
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
