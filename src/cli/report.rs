//! `report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::args::OutputArgs;
use super::ending::{announce_page, conclude, show};
use super::exit::Exit;
use crate::report::{self, Layout, page};
use crate::support::{OwnedFolder, Problem};

#[derive(Args)]
pub(super) struct ReportArgs {
    /// A run's --out folder, or one for each shard
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Write the merged run to this folder [default: draw a single run's report.html again, in its own]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

/// Judges saved runs again, merges them, and writes their reports.
pub(super) fn run(
    ReportArgs {
        folders,
        out,
        output,
    }: &ReportArgs,
) -> Result<Exit> {
    output.check()?;
    let out = match out {
        Some(path) => Some(report::claim(path, Layout::Merged)?),
        None => None,
    };
    let mut results = report::merge(folders, out.as_deref()).map_err(not_a_run)?;
    let own_folder = match (&folders[..], &out) {
        ([folder], None) => Some(report::claim(folder, Layout::Page)?),
        _ => None,
    };
    output.apply_baseline(&mut results);
    show(&results);
    let suites = out.as_deref().map_or(&*folders[0], OwnedFolder::path);
    let exit = conclude(&results, None, out.as_deref(), suites, output)?;
    if let Some(folder) = own_folder {
        page::save(&results, &folder)?;
        announce_page(&folder);
    }
    Ok(exit)
}

/// Turns a failure to read a saved run into bad input.
pub(super) fn not_a_run(error: anyhow::Error) -> Problem {
    error.downcast().unwrap_or_else(|error| {
        Problem::new(format!("{error:#}")).hint("give a folder that `run --out` wrote")
    })
}
