//! Chooses the cases of a saved run to run again.

use std::path::Path;

use anyhow::{Result, bail};

use super::report::not_a_run;
use crate::check::Verdict;
use crate::model::{EngineKind, Source};
use crate::results::{CaseResult, Results};
use crate::run::Options;
use crate::support::Problem;

/// The cases of the run saved in `folder` that failed or were inconclusive.
pub(super) fn failed_in(folder: &Path, options: &Options) -> Result<Vec<CaseResult>> {
    let mut saved = crate::saved::run(folder).map_err(not_a_run)?;
    saved.apply_baseline();
    let Results {
        mut cases, explore, ..
    } = saved;
    if explore.is_some() {
        let problem = Problem::new(format!("{} holds an exploration", folder.display()));
        bail!(problem.hint("run the suites in its folder `repro`"));
    }
    cases.retain(|case| {
        matches!(
            case.judgement.verdict,
            Verdict::Fail | Verdict::Inconclusive
        )
    });
    if cases.is_empty() {
        bail!(Problem::new(format!(
            "no case failed in {}",
            folder.display()
        )));
    }
    refuse_other_flags(cases.iter(), options)?;
    Ok(cases)
}

/// Refuses to rerun a case without a flag that it ran with. With another build, cloud or variable, the case might
/// pass and so look fixed.
pub(super) fn refuse_other_flags<'a>(
    cases: impl Iterator<Item = &'a CaseResult>,
    options: &Options,
) -> Result<()> {
    let lacking = lacking_flags(options);
    for case in cases {
        if let Some(flag) = lacking.iter().find(|flag| case.flags.contains(flag)) {
            let problem = Problem::new(format!(
                "{} ran with {flag}, and this run would not",
                case.name
            ));
            bail!(problem.hint(format!("give it again, as in: {}", case.rerun)));
        }
    }
    Ok(())
}

/// Lists the flags that can change a case's result and that this run was not given. They are spelt as in the `flags` of
/// a saved case.
fn lacking_flags(options: &Options) -> Vec<String> {
    let given = [
        ("--provider", !options.providers.is_empty()),
        ("--cloud", options.cloud.name() != "local"),
        ("--var", !options.vars.is_empty()),
        ("--var-file", !options.vars.is_empty()),
        ("--isolated", options.isolated),
        ("--strict", options.strict),
        ("--real-time", options.real_time),
    ];
    let mut lacking = Vec::new();
    for (flag, is_given) in given {
        if !is_given {
            lacking.push(flag.to_owned());
        }
    }
    for (name, kind) in EngineKind::NAMES {
        let has_build = options
            .engines
            .iter()
            .any(|(engine, source)| *engine == kind && *source != Source::Default);
        if !has_build {
            lacking.push(format!("--engine {name}="));
        }
    }
    lacking
}
