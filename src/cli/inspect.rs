//! `validate` and `list`.

use std::path::PathBuf;

use anyhow::Result;

use super::args::SelectArgs;
use super::say;
use crate::report::terminal::counted;
use crate::run::{Options, Workbench};

pub(super) async fn validate(paths: &[PathBuf]) -> Result<()> {
    let suites = Workbench::open().await?.load(paths)?;
    let cases = suites.iter().map(|suite| suite.cases.len()).sum();
    say(format!("valid: {} in {}", counted(cases, "case"), counted(suites.len(), "suite")));
    Ok(())
}

pub(super) async fn list(args: &SelectArgs) -> Result<()> {
    let jobs =
        args.selection()?.jobs(&Workbench::open().await?.load(&args.suites.paths)?, &Options::default())?;
    let width = jobs.iter().map(|job| job.id().chars().count()).max().unwrap_or_default();
    for job in jobs {
        let tags =
            if job.case.tags.is_empty() { String::new() } else { format!("[{}]", job.case.tags.join(", ")) };
        say(format!("{:width$}  {tags}", job.id()).trim_end());
    }
    Ok(())
}
