//! Chooses the cases of a saved run to run again.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::report::not_a_run;
use crate::check::Verdict;
use crate::model::{EngineKind, Source};
use crate::results::{CaseResult, Results};
use crate::run::Options;
use crate::support::Problem;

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

/// With another build, cloud or variable, a case might pass and so look fixed.
pub(super) fn refuse_other_flags<'a>(
    cases: impl Iterator<Item = &'a CaseResult>,
    options: &Options,
) -> Result<()> {
    let engine = |name| {
        let mut engines = options.engines.iter();
        engines.any(|(engine, source)| engine.name() == name && !matches!(source, Source::Default))
    };
    let given = [
        ("--provider", !options.providers.is_empty()),
        ("--cloud", options.cloud.name() != "local"),
        ("--var", !options.vars.is_empty()),
        ("--var-file", !options.vars.is_empty()),
        ("--isolated", options.isolated),
        ("--strict", options.strict),
        ("--real-time", options.real_time),
    ];
    let given = given.map(|(flag, is_given)| (flag.to_owned(), is_given));
    let engines = EngineKind::NAMES.map(|(name, _)| (format!("--engine {name}="), engine(name)));
    let lacking = given
        .iter()
        .chain(&engines)
        .filter(|(_, is_given)| !is_given)
        .map(|(flag, _)| flag);
    if let Some((case, flag)) = cases
        .cartesian_product(lacking)
        .find(|(it, flag)| it.flags.contains(flag))
    {
        let problem = Problem::new(format!(
            "{} ran with {flag}, and this run would not",
            case.name
        ));
        bail!(problem.hint(format!("give it again, as in: {}", case.rerun)));
    }
    Ok(())
}
