//! The command line that runs one job again.

use itertools::Itertools;

use super::job::Job;
use super::options::{Cloud, Options};
use super::tools::candidates;
use crate::model::{EngineKind, Source};
use crate::support::path_argument;

/// The arguments of `stackquake run` that run this job alone.
pub(super) fn arguments(job: &Job, options: &Options) -> Vec<String> {
    let mut words = vec![path_argument(&job.suite.path)];
    let name = &job.case.name;
    // A value that starts with `-` would be taken for a flag if it were a word of its own.
    if name.starts_with('-') {
        words.push(format!("--filter={name}"));
    } else {
        words.extend(["--filter".into(), name.clone()]);
    }
    if name_may_match_others(job) {
        words.push("--exact".into());
    }
    words.extend(engine_arguments(job, options));
    words.extend(provider_arguments(job, options));
    words.extend(variable_arguments(job, options));
    match &options.cloud {
        Cloud::Local => {}
        Cloud::Url(url) => words.extend(["--cloud".into(), url.clone()]),
        Cloud::Aws => {
            words.extend(["--cloud".into(), "aws".into()]);
            words.extend([
                "--allow-account".into(),
                options.permissions.accounts.join(","),
            ]);
        }
    }
    for server in job.case.servers() {
        if server.is_running() && !server.address.is_loopback() {
            words.extend(["--allow-host".into(), server.address.bare_host().into()]);
        }
    }
    // A target of `--targets` is written into the suite that this command runs, where it may need trust.
    let targets = job.case.targets();
    let needs_trust = targets
        .iter()
        .any(|target| target.why_untrusted().is_some());
    let switches = [
        ("--trust-program", options.trusts_program || needs_trust),
        ("--isolated", options.isolated),
        ("--strict", options.strict),
        ("--no-learning", options.no_learning),
        ("--real-time", options.real_time),
    ];
    for (flag, is_on) in switches {
        if is_on {
            words.push(flag.into());
        }
    }
    words
}

/// Whether the case's name, used as a filter, may select another case of its suite too.
fn name_may_match_others(job: &Job) -> bool {
    // Looking through all the cases of a large suite, for each of them, would be slow.
    if job.suite.cases.len() > 100 {
        return true;
    }
    job.suite.cases.iter().any(|other| {
        let id = format!("{}::{}::{}", job.suite.name, other.name, job.engine);
        other.name != job.case.name && id.contains(&job.case.name)
    })
}

/// Gives `--engine` if the run had it, or if the case runs under several engines.
fn engine_arguments(job: &Job, options: &Options) -> Vec<String> {
    let given = options.engines.iter().find(|(kind, _)| *kind == job.engine);
    let engine_count = match &job.case.engines {
        Some(engines) => engines.len(),
        None => job.case.program.0.len(),
    };
    match given {
        Some((_, source)) => vec!["--engine".into(), with_build(job.engine.name(), source)],
        None if engine_count > 1 => vec!["--engine".into(), job.engine.to_string()],
        None => Vec::new(),
    }
}

/// Gives `--provider` for each build under test that the job uses.
fn provider_arguments(job: &Job, options: &Options) -> Vec<String> {
    let used = candidates(job, options);
    let mut words = Vec::new();
    for (name, source) in job.candidates(options).unique_by(|(name, _)| *name) {
        if used.contains(name) {
            words.extend(["--provider".into(), with_build(name, source)]);
        }
    }
    words
}

/// Gives `--var-file`, and `--var` for each variable that the job uses. Values are left out, since they may be secret.
fn variable_arguments(job: &Job, options: &Options) -> Vec<String> {
    let mut words = Vec::new();
    for file in &options.var_files {
        words.extend(["--var-file".into(), path_argument(file)]);
    }
    for name in options.vars.keys() {
        if uses_variable(job, name) && !options.vars_from_files.contains(name) {
            words.extend(["--var".into(), format!("{name}=...")]);
        }
    }
    words
}

/// Whether one of the job's programs uses a variable. Under Pulumi, a package's setting such as `aws:region` always
/// counts as used.
pub(super) fn uses_variable(job: &Job, name: &str) -> bool {
    let configures_package = job.engine == EngineKind::Pulumi && name.contains(':');
    let mut variables = job.case.programs().flat_map(|program| program.variables());
    configures_package || variables.any(|variable| variable == name)
}

/// Writes `NAME=BUILD`, or only the name if no particular build was asked for.
fn with_build(name: &str, source: &Source) -> String {
    match source.written() {
        Some(build) => format!("{name}={build}"),
        None => name.to_owned(),
    }
}
