//! When a case's program is rehearsed before it runs, so that its types can be learnt.

use super::job::{Job, Mode};
use super::learn::Cache;
use super::options::Options;
use super::shared::Shared;
use super::tools::JobTools;
use crate::model::{provider_of, target_file};

const MOST_NAMED: usize = 4;

/// The types that a rehearsal could teach. There are none if the job is not to be rehearsed.
pub(super) fn unknown_types(job: &Job, options: &Options) -> Vec<String> {
    let (program, catalog) = (job.program(), job.catalog());
    let may_learn = !options.no_learning
        && job.mode.catalog.is_none()
        && !has_provisioner(job)
        && job.skip_reason(options).is_none();
    let is_unknown = |name: &&String| {
        let is_served = program.targets.iter().any(|target| target.provider.name == provider_of(name));
        may_learn
            && (name.starts_with("aws_") || is_served)
            && !name.contains("cloudcontrolapi")
            && !catalog.covers(name)
    };
    program.resource_types.iter().filter(is_unknown).cloned().collect()
}

/// A provisioner may do what must not be done twice, so its program is never rehearsed.
pub(super) fn has_provisioner(job: &Job) -> bool {
    job.case.programs().any(|program| program.has_word("provisioner"))
}

pub(super) fn announcement(job: &Job, unknown: &[String]) -> String {
    let types = if unknown.len() > MOST_NAMED {
        format!("up to {} types", unknown.len())
    } else {
        unknown.join(", ")
    };
    format!("rehearsing {}::{} to learn {types}", job.suite.name, job.case.name)
}

pub(super) fn of(job: &Job) -> Job {
    Job {
        case: job.case.rehearsal().into(),
        mode: Mode { is_private: true, learns: true, ..Mode::default() },
        ..job.clone()
    }
}

/// Where what this rehearsal teaches about a subject is kept.
pub(super) async fn cache(rehearsal: &Job, run: &Shared, subject: &str) -> Option<Cache> {
    let (tools, case) =
        (JobTools::install(rehearsal, &run.options, &run.toolchain).await.ok()?, &rehearsal.case);
    let builds: Vec<_> =
        tools.providers.iter().chain(&tools.setup_providers).map(|(_, build)| &build.sha256).collect();
    let programs: Vec<_> = case.programs().map(|program| program.digest()).collect();
    let vars = (&case.vars, case.engine_steps().next().map(|step| &step.vars), &run.options.vars);
    let inputs = (
        builds,
        &tools.engine.sha256,
        programs,
        vars,
        &case.region,
        &rehearsal.suite.own_types,
        target_file::written(&case.targets()),
        run.options.cloud.name(),
        subject,
    );
    Some(Cache::new(run.toolchain.root(), &format!("{inputs:?}")))
}
