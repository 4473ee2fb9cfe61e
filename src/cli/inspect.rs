//! The commands that run no case.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::args::ListArgs;
use super::output::say;
use crate::backend::{Backend, CaseSettings, EmulatorPool, Sandbox, serve_account};
use crate::catalog;
use crate::run::{Installation, Options};
use crate::support::{Reaper, counted};

pub(super) async fn validate(paths: &[PathBuf]) -> Result<()> {
    let suites = Installation::open().await?.load(paths)?;
    let cases = suites.iter().map(|suite| suite.cases.len()).sum();
    say(format!(
        "valid: {} in {}",
        counted(cases, "case"),
        counted(suites.len(), "suite")
    ));
    Ok(())
}

/// Prints the id and the tags of each selected job.
pub(super) async fn list(args: &ListArgs) -> Result<()> {
    let selection = args.select.selection()?;
    let suites = Installation::open().await?.load(&args.suites.paths)?;
    let jobs = selection.jobs(&suites, &Options::default())?;
    let width = jobs
        .iter()
        .map(|job| job.id().chars().count())
        .max()
        .unwrap_or_default();
    for job in jobs {
        let tags = if job.case.tags.is_empty() {
            String::new()
        } else {
            format!("[{}]", job.case.tags.join(", "))
        };
        say(format!("{:width$}  {tags}", job.id()).trim_end());
    }
    Ok(())
}

/// Serves one account of the sandbox until standard input closes. First prints the port and the account's id.
pub(super) async fn serve_sandbox() -> Result<()> {
    let Installation {
        toolchain,
        ref models,
        ..
    } = Installation::open().await?;
    let emulators = EmulatorPool::local(toolchain.into(), Arc::new(Reaper::start()?), 1);
    emulators.prepare().await?;
    let sandbox = Arc::new(Sandbox {
        api: models.clone(),
        emulators,
    });
    let account = sandbox.clone().isolate(CaseSettings {
        catalog: catalog::built_in()?,
        ..CaseSettings::default()
    })?;
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    say(format!(
        "{} {}",
        listener.local_addr()?.port(),
        account.id.as_str()
    ));
    let mut input = tokio::io::stdin();
    let mut nowhere = tokio::io::sink();
    tokio::select! {
        served = serve_account(listener, account) => served,
        _ = tokio::io::copy(&mut input, &mut nowhere) => Ok(()),
    }
}
