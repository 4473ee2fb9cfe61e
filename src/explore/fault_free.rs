//! Runs a program, or a part of it, with no fault.

use anyhow::Result;
use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::part::focuses;
use super::plan::Part;
use super::scope::Scope;
use super::steps::{fault_free_keys, limited_to};
use super::values::FaultFreeRuns;
use crate::catalog::Ties;
use crate::results::{CaseResult, Why};
use crate::run::{Job, Trace};
use crate::support::Problems;

const SUITE: &str = "learn.yaml";
const REST_SUITE: &str = "rest.yaml";

/// How much of a program is run.
#[derive(Clone, Copy)]
pub(super) enum Extent<'a> {
    /// Only the resources at these addresses are run. With no address, the whole program is.
    Only(&'a [String]),
    Part(&'a Part),
}

impl Extent<'_> {
    pub const WHOLE: Self = Self::Only(&[]);
}

/// The two fault-free runs of the program in its own folder.
pub(super) struct Rehearsal {
    /// The job of the first run.
    pub job: Job,
    pub cases: Vec<CaseResult>,
    pub traces: Vec<Trace>,
    /// The resources that the runs were limited to. There are none if the whole program was run.
    pub only: Vec<String>,
}

impl Rehearsal {
    pub fn runs(&self) -> FaultFreeRuns<'_> {
        FaultFreeRuns(&self.traces[0], &self.traces[1])
    }
}

impl Scope<'_> {
    /// The jobs of two fault-free runs. Comparing the two shows which values vary. `learnt` has the catalog entries of
    /// learnt types. The runs of a part, and those with learnt types, are not written under `--out`. Fails if either case
    /// is not valid in a suite.
    pub fn fault_free_jobs(
        &self,
        extent: Extent<'_>,
        learnt: &Map<String, Value>,
    ) -> Result<Vec<Job>> {
        let (part, only) = match extent {
            Extent::Only(addresses) => (None, addresses),
            Extent::Part(part) => (Some(part), &[][..]),
        };
        let (file, names) = if only.is_empty() {
            (SUITE, ["no-fault", "no-fault-again"])
        } else {
            (REST_SUITE, ["rest-no-fault", "rest-no-fault-again"])
        };
        let cases = |update: Option<Value>| {
            let keys = limited_to(only, fault_free_keys(update));
            names.map(|name| self.case_of(&self.named(name), part, &keys))
        };
        // A part gets no update step, since the user's update is of the whole program.
        let built = if part.is_some() {
            self.build(file, learnt, &cases(None))?
        } else if !learnt.is_empty() {
            self.build(file, learnt, &cases(self.update_step()))?
        } else {
            // The written suite has made-up values in place of the update's sensitive variables.
            let masked = cases(self.masked_update_step(None));
            self.build_and_write(file, learnt, &cases(self.update_step()), &masked)?
        };
        let problems = built.accepted.into_iter().filter_map(Result::err);
        let problems = problems.dedup().collect_vec();
        if !problems.is_empty() {
            return Err(Problems(problems).into());
        }
        let mut jobs = self.jobs(&built.suite.into(), &Ties::new());
        for job in &mut jobs {
            job.mode.is_private = part.is_some() || !learnt.is_empty();
            if let Some(part) = part {
                job.mode.addresses = part.addresses.clone();
            }
        }
        Ok(jobs)
    }

    /// Runs the two fault-free jobs of the program, which are limited to `only`, and learns types from them.
    pub(super) async fn rehearse(&self, mut jobs: Vec<Job>, only: Vec<String>) -> Rehearsal {
        let job = jobs[0].clone();
        for job in &mut jobs {
            job.mode.learns = true;
        }
        let (cases, traces) = self.run_fault_free(jobs).await;
        Rehearsal {
            job,
            cases,
            traces,
            only,
        }
    }

    /// Runs the jobs at once, and gives the result and the calls of each.
    pub async fn run_fault_free(&self, jobs: Vec<Job>) -> (Vec<CaseResult>, Vec<Trace>) {
        let runs = jobs.into_iter().map(|job| self.harness.clone().trace(job));
        join_all(runs).await.into_iter().unzip()
    }

    /// The results that an earlier run stored for the jobs, if it stored one for each.
    pub async fn recall_all(&self, jobs: &[Job]) -> Option<Vec<CaseResult>> {
        let recalled = join_all(jobs.iter().map(|job| self.harness.recall(job))).await;
        recalled.into_iter().collect()
    }
}

/// Says why no trial can be planned from the fault-free runs: a run reached no verdict, or has neither a call nor
/// a resource that needs none. Of several reasons for no verdict, the most serious is returned. Returns `None` if the runs are usable.
pub(super) fn why_unusable(cases: &[CaseResult], traces: &[Trace]) -> Option<Why> {
    if let Some(why) = cases.iter().filter_map(CaseResult::why_untried).min() {
        return Some(why);
    }
    if traces
        .iter()
        .any(|trace| trace.calls.is_empty() && focuses(trace).is_empty())
    {
        return Some(Why::NoCalls);
    }
    None
}
