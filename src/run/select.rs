//! From suites and filters to jobs: one case under one engine.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use wildmatch::WildMatch;

use super::options::{Cloud, Options};
use super::tools::all_wanted;
use super::trace::Trace;
use crate::catalog::Catalog;
use crate::history::SkipReason;
use crate::history::Trial;
use crate::model::{EngineKind, Partition};
use crate::program::Program;
use crate::suite::{Case, Suite};
use crate::support::{Problem, nearest};

#[derive(Clone)]
pub struct Job {
    pub suite: Arc<Suite>,
    pub case: Arc<Case>,
    pub engine: EngineKind,
    pub mode: Mode,
}

/// How a job is run, where that is not as the suite and the options have it.
#[derive(Clone, Default)]
pub struct Mode {
    pub isolated: bool,
    pub trial: Option<Trial>,
    /// It is skipped if its turn comes later than this.
    pub deadline: Option<Instant>,
    /// Filled as it runs.
    pub trace: Option<Arc<Mutex<Trace>>>,
    /// The suite's, with the types that have been learnt.
    pub catalog: Option<Catalog>,
    /// It leaves nothing under `--out`.
    pub is_private: bool,
    pub repeat: Option<u16>,
}

impl Job {
    pub(super) fn catalog(&self) -> Catalog {
        self.mode.catalog.as_ref().unwrap_or(&self.suite.catalog).clone()
    }

    /// Whether `--provider` decides which build of this provider it runs with.
    pub fn takes_candidate(&self, options: &Options, name: &str) -> bool {
        all_wanted(self, options)
            .iter()
            .any(|wanted| wanted.candidates.iter().any(|candidate| candidate == name))
    }

    pub fn id(&self) -> String {
        format!("{}::{}::{}", self.suite.name, self.case.name, self.engine)
    }

    pub fn program(&self) -> &Arc<Program> {
        self.case.program.of(self.engine).expect("a job's engine has a program")
    }

    /// The setup program and its engine: the job's own, if it has one for that.
    pub(super) fn setup(&self) -> Option<(EngineKind, &Arc<Program>)> {
        let setup = self.case.setup.as_ref()?;
        let other = || setup.0.first().map(|program| (program.language.engine(), program));
        setup.of(self.engine).map(|program| (self.engine, program)).or_else(other)
    }

    /// What the case requires and the run lacks.
    pub(super) fn skip_reason(&self, options: &Options) -> Option<SkipReason> {
        if self.mode.deadline.is_some_and(|deadline| deadline < Instant::now()) {
            return Some(SkipReason::OverBudget);
        }
        let requires = &self.case.requires;
        let has_provider = |name: &&String| {
            options.providers.keys().any(|given| given.rsplit('/').next() == name.rsplit('/').next())
        };
        let has_var = |name: &&String| options.vars.contains_key(*name);
        let providers = requires.providers.iter().filter(|name| !has_provider(name));
        let vars = requires.vars.iter().filter(|name| !has_var(name));
        let either = requires.either.iter().filter(|name| !has_provider(name) && !has_var(name));
        let lacking: Vec<_> = providers
            .map(|name| format!("--provider {name}=..."))
            .chain(vars.map(|name| format!("--var {name}=...")))
            .chain(either.map(|name| format!("`{name}`, from --provider or --var")))
            .chain(
                requires
                    .cloud
                    .filter(|cloud| (*cloud == "aws") != matches!(options.cloud, Cloud::Aws(_)))
                    .map(|cloud| format!("--cloud {cloud}")),
            )
            .collect();
        (!lacking.is_empty())
            .then(|| SkipReason::Requires(format!("the case requires {}", lacking.join(" and "))))
    }
}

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
                let job =
                    |engine| Job { suite: suite.clone(), case: case.clone(), engine, mode: Mode::default() };
                jobs.extend(self.engines_of(case).into_iter().map(job).filter(|job| self.takes(job)));
            }
        }
        if !jobs.is_empty() {
            // Every share of a run gets the same flags, whether or not its own cases use them.
            refuse_unused(options, &jobs)?;
            jobs.retain(|job| self.partition.is_none_or(|partition| partition.holds(&job.id())));
            if jobs.is_empty() {
                return Err(Problem::new("no case is in this share").hint("use fewer shares"));
            }
            return Ok(jobs);
        }
        let cases = || suites.iter().flat_map(|suite| &suite.cases);
        let name = self.filters.iter().find_map(|filter| nearest(filter, cases().map(|case| &case.name)));
        let tag = self.tags.iter().find_map(|tag| nearest(tag, cases().flat_map(|case| &case.tags)));
        let slip =
            name.filter(|name| !self.filters.contains(name)).or(tag.filter(|tag| !self.tags.contains(tag)));
        Err(Problem::new("no case is selected")
            .hint("`stackquake list` shows the cases, with their engines and tags")
            .maybe_hint(slip.map(|near| format!("did you mean `{near}`?"))))
    }

    /// A case that names no engine runs under any that is asked for and that it has a program for.
    fn engines_of(&self, case: &Case) -> Vec<EngineKind> {
        match (&case.engines, &self.engines[..]) {
            (None, []) if self.only.is_some() => EngineKind::NAMES
                .map(|(_, engine)| engine)
                .into_iter()
                .filter(|engine| case.program.of(*engine).is_some())
                .collect(),
            (None, []) => case.program.0.iter().map(|program| program.language.engine()).collect(),
            (None, asked) => {
                asked.iter().copied().filter(|engine| case.program.of(*engine).is_some()).collect()
            }
            (Some(own), asked) => {
                own.iter().copied().filter(|own| asked.is_empty() || asked.contains(own)).collect()
            }
        }
    }

    pub fn takes_all(&self) -> bool {
        self.filters.is_empty() && self.tags.is_empty() && self.engines.is_empty() && self.partition.is_none()
    }

    pub fn takes(&self, job: &Job) -> bool {
        let id = job.id();
        let names = [job.case.name.clone(), format!("{}::{}", job.suite.name, job.case.name), id.clone()];
        let matches = |filter: &String| {
            if self.exact {
                names.contains(filter)
            } else if filter.contains(['*', '?']) {
                names.iter().any(|name| WildMatch::new(filter).matches(name))
            } else {
                id.contains(filter)
            }
        };
        let key = || {
            (job.suite.path.canonicalize().unwrap_or_default(), job.case.name.clone(), job.engine.to_string())
        };
        self.only.as_ref().is_none_or(|only| only.contains(&key()))
            && (self.filters.is_empty() || self.filters.iter().any(matches))
            && (self.tags.is_empty() || self.tags.iter().any(|tag| job.case.tags.contains(tag)))
    }
}

/// A build or a value that nothing uses would let a run pass without having tested it.
pub fn refuse_unused(options: &Options, jobs: &[Job]) -> Result<(), Problem> {
    let runnable = jobs.iter().filter(|job| job.skip_reason(options).is_none());
    let used: Vec<_> =
        runnable.flat_map(|job| all_wanted(job, options)).flat_map(|wanted| wanted.candidates).collect();
    let programs = || jobs.iter().flat_map(|job| job.case.programs());
    if let Some(name) = options.providers.keys().find(|name| !used.contains(name)) {
        let problem =
            Problem::new(format!("no selected case uses the provider given by `--provider {name}=...`"));
        let mut names: Vec<_> =
            programs().flat_map(|program| program.providers().keys()).map(|address| &address.name).collect();
        names.sort();
        names.dedup();
        return Err(match names.contains(&name) {
            true => problem.hint(
                "a case that names its own version keeps it; select one that names none, or `candidate`",
            ),
            false => problem.suggest(name, &names),
        });
    }
    let required = jobs.iter().flat_map(|job| job.case.requires.vars.iter().chain(&job.case.requires.either));
    let mut names: Vec<_> =
        programs().flat_map(|program| program.variables()).chain(required.map(String::as_str)).collect();
    names.sort_unstable();
    names.dedup();
    match options.vars.keys().find(|name| !names.contains(&name.as_str()) && !name.contains(':')) {
        Some(name) => {
            Err(Problem::new(format!("no selected case has a variable `{name}`")).suggest(name, &names))
        }
        None => Ok(()),
    }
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
        let selection = Selection { engines: vec![EngineKind::OpenTofu], ..Selection::default() };
        assert_eq!(ids(&selection), ["s::one::opentofu", "s::one-more::opentofu"]);
    }

    #[test]
    fn filters_and_tags_narrow() {
        let filter =
            |text: &str, exact| ids(&Selection { filters: vec![text.into()], exact, ..Selection::default() });
        assert_eq!(
            (filter("one", false).len(), filter("one", true).len(), filter("t*", false).len()),
            (3, 1, 1)
        );
        assert_eq!(ids(&Selection { tags: vec!["t".into()], ..Selection::default() }), ["s::one::terraform"]);
    }

    #[test]
    fn partitions_together_hold_each_job_once() {
        let share =
            |m| ids(&Selection { partition: format!("hash:{m}/3").parse().ok(), ..Selection::default() });
        let (mut together, mut all) = ([share(1), share(2), share(3)].concat(), ids(&Selection::default()));
        together.sort();
        all.sort();
        assert_eq!(together, all);
    }
}
