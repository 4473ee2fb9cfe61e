//! Checks that a run with `--debugger` has a provider that can wait for one.

use super::debug_log::note;
use super::job::Job;
use super::options::Options;
use crate::model::Source;
use crate::support::Problem;

/// Refuses a run with `--debugger` in which no process would wait for one. Without that flag, tells a user who has
/// started a provider for debugging that the run does not use it.
pub(super) fn check_debugger(options: &Options, jobs: &[Job]) -> Result<(), Problem> {
    if !options.debugger {
        if std::env::var_os("TF_REATTACH_PROVIDERS").is_some_and(|value| !value.is_empty()) {
            note(
                "TF_REATTACH_PROVIDERS is not used, since a provider that you start would reach the real cloud \
                 with your credentials; use `run --debugger`",
            );
        }
        return Ok(());
    }
    let mut own_builds = Vec::new();
    for (name, source) in &options.providers {
        if matches!(source, Source::Path(_)) {
            own_builds.push(name);
        }
    }
    if own_builds.is_empty() {
        let problem = Problem::new("--debugger needs a build of your own");
        return Err(problem.hint(
            "build the provider with `go build -gcflags='all=-N -l'`, and give --provider NAME=PATH",
        ));
    }
    for job in jobs {
        let program = job.program();
        for address in program.providers().keys() {
            if !own_builds.iter().any(|name| address.is_named(name)) {
                continue;
            }
            let reason = match address.pulumi_package() {
                Some(_) => Some("Pulumi starts its own plugins"),
                None => program.needs_own_process(address),
            };
            if let Some(reason) = reason {
                let message = format!("{address} cannot be debugged in {}: {reason}", job.id());
                return Err(Problem::new(message).hint("choose another case with --filter"));
            }
        }
    }
    Ok(())
}
