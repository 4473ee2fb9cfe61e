//! The command line.

use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand};
use serde_json::Value;

use super::bisect::BisectArgs;
use super::explore::ExploreArgs;
use super::sweep::SweepArgs;
use super::tools::ToolsArgs;
use crate::cloud::live::Permit;
use crate::engine::EngineKind;
use crate::problem::Problem;
use crate::report::BASELINE;
use crate::run::{Cloud, Options, Partition, Selection};
use crate::suite::provider_choice;
use crate::toolchain::Source;

const EXIT_CODES: &str = "Exit codes: 0 every case passed or is known; 1 a case failed; 2 bad input, or nothing \
    selected; 3 inconclusive, or the harness failed; 4 objects were left in a real account.";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_CODES)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run suites
    #[command(after_help = EXIT_CODES)]
    Run(Box<RunArgs>),
    /// Find a provider's bugs in a program, with no suite written
    #[command(after_help = EXIT_CODES)]
    Explore(Box<ExploreArgs>),
    /// Find the release that broke or fixed a case
    Bisect(Box<BisectArgs>),
    /// Check suites without running them
    Validate(PathArgs),
    /// List the cases that `run` would run
    List(ListArgs),
    /// Print the JSON Schema of a suite
    Schema,
    /// Judge saved runs again from their histories, and merge them
    Report(ReportArgs),
    /// Find what runs have left in an AWS account, and delete it
    Sweep(SweepArgs),
    /// Serve one account of the local sandbox on loopback, until standard input closes
    #[command(hide = true)]
    ServeSandbox,
    /// List, fetch or prune the cached engines, providers and emulator
    Tools(ToolsArgs),
}

#[derive(Args)]
pub(super) struct PathArgs {
    /// Suite files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub(super) struct ListArgs {
    #[command(flatten)]
    pub suites: PathArgs,
    #[command(flatten)]
    pub select: SelectArgs,
}

#[derive(Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub suites: PathArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Args)]
pub(super) struct SelectArgs {
    /// Only cases whose SUITE::CASE::ENGINE holds this text, or matches this glob
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Take each filter as a case's whole name
    #[arg(long, requires = "filter")]
    exact: bool,
    /// Only cases with this tag
    #[arg(long, value_delimiter = ',')]
    tag: Vec<String>,
    /// Only this engine: terraform, opentofu or pulumi, optionally at a version or from a binary of your own
    #[arg(long, value_name = "NAME[=VERSION|PATH]", value_parser = engine, value_delimiter = ',')]
    pub engine: Vec<(EngineKind, Source)>,
    /// Only the Mth of N shares of the cases
    #[arg(long, value_name = "hash:M/N")]
    pub partition: Option<Partition>,
}

/// What every command that runs cases takes.
#[derive(Args)]
pub(super) struct CommonArgs {
    #[command(flatten)]
    pub select: SelectArgs,
    /// The provider to test, for cases that name no version of their own
    #[arg(long, value_name = "NAME=VERSION|PATH", value_parser = provider)]
    provider: Vec<(String, Source)>,
    /// The sandbox: `local` starts one, `aws` is a real account, and a URL names an emulator that is running
    #[arg(long, value_name = "local|aws|URL", default_value = "local")]
    cloud: String,
    /// Set a variable of the programs; a list or a map is written as JSON
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    var: Vec<(String, Value)>,
    /// Run at most this many cases at once
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Start no more cases than fit in this much memory, as in 4G [default: 3/4 of what is free]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// Let the engine start plain provider processes, with no fast path
    #[arg(long)]
    isolated: bool,
    /// Count skipped cases and unchecked resources as inconclusive
    #[arg(long)]
    strict: bool,
    /// Leave types that the catalog lacks unchecked, rather than learn them from a rehearsal
    #[arg(long)]
    no_learning: bool,
    /// Also run this build, and fail only on findings that it lacks
    #[arg(long, value_name = "NAME=VERSION|PATH", value_parser = provider)]
    pub against: Option<(String, Source)>,
    /// Destroy nothing of a case that fails, and keep its folder
    #[arg(long)]
    keep_on_failure: bool,
    /// Keep results.json, the histories and the logs in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    #[command(flatten)]
    pub aws: AwsArgs,
}

#[derive(Args)]
#[command(next_help_heading = "With --cloud aws")]
pub(super) struct AwsArgs {
    #[command(flatten)]
    accounts: AccountArgs,
    /// A name, id, ARN or call that may be changed although the run did not make it; globs are allowed
    #[arg(long, value_name = "NAME")]
    allow_object: Vec<String>,
    /// Refuse to create more objects than this
    #[arg(long, value_name = "N", default_value_t = 1000)]
    max_objects: usize,
    /// The value of the tag by which `sweep --tag` finds the run's objects [default: made up]
    #[arg(long, value_name = "TEXT", value_parser = run_tag)]
    run_tag: Option<String>,
}

#[derive(Args)]
pub(super) struct AccountArgs {
    /// An account that may be written to
    #[arg(long, value_name = "ID", value_delimiter = ',', env = "STACKQUAKE_ALLOW_ACCOUNT", value_parser = account)]
    pub allow_account: Vec<String>,
}

#[derive(Args)]
pub(super) struct ReportArgs {
    /// A run's --out folder, or one for each shard
    #[arg(required = true, value_name = "DIR")]
    pub folders: Vec<PathBuf>,
    /// Write the merged run to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

impl SelectArgs {
    pub fn selection(&self) -> Result<Selection, Problem> {
        refuse_repeats("--engine", self.engine.iter().map(|(engine, _)| engine.name()))?;
        Ok(Selection {
            filters: self.filter.clone(),
            exact: self.exact,
            tags: self.tag.clone(),
            engines: self.engine.iter().map(|(engine, _)| *engine).collect(),
            partition: self.partition,
        })
    }
}

impl CommonArgs {
    /// The baseline of `--against`, in words, and the options for its run.
    pub fn baseline(&self, options: &Options) -> Option<(String, Options)> {
        let (name, source) = self.against.clone()?;
        let mut own = Options {
            out: options.out.as_ref().map(|out| out.join(BASELINE)),
            keep_on_failure: false,
            ..options.clone()
        };
        let shown = match &source {
            Source::Path(path) => format!("{name}={}", path.display()),
            Source::Version(version) => format!("{name}={version}"),
            _ => name.clone(),
        };
        own.providers.insert(name, source);
        Some((shown, own))
    }

    pub fn options(&self) -> Result<Options, Problem> {
        refuse_repeats("--provider", self.provider.iter().map(|(name, _)| name.as_str()))?;
        let cloud = match self.cloud.as_str() {
            "local" => Cloud::Local,
            "aws" => Cloud::Aws(Permit {
                accounts: self.aws.accounts.allow_account.clone(),
                objects: self.aws.allow_object.clone(),
                max_objects: self.aws.max_objects,
                tag: self.aws.run_tag.clone(),
            }),
            url => Cloud::Url(url.to_owned()),
        };
        Ok(Options {
            providers: self.provider.iter().cloned().collect(),
            engines: self.select.engine.clone(),
            cloud,
            no_learning: self.no_learning,
            keep_on_failure: self.keep_on_failure,
            vars: self.var.iter().cloned().collect(),
            jobs: self.jobs.map(usize::from),
            memory: self.memory,
            isolated: self.isolated,
            strict: self.strict,
            out: self.out.clone(),
        })
    }
}

/// Taking the last would leave the user believing that both had been tested.
fn refuse_repeats<'a>(flag: &str, names: impl Iterator<Item = &'a str>) -> Result<(), Problem> {
    let mut seen = std::collections::HashSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => {
            Err(Problem::new(format!("{flag} gives `{name}` twice")).hint("make one run for each build"))
        }
        None => Ok(()),
    }
}

fn provider(text: &str) -> Result<(String, Source), Problem> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Problem::new("write NAME=VERSION or NAME=PATH, as in aws=6.46.0"))?;
    Ok((name.to_owned(), provider_choice(value, Path::new("."))?))
}

fn engine(text: &str) -> Result<(EngineKind, Source), Problem> {
    let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
    let name = if name == "tofu" { "opentofu" } else { name };
    let (_, engine) = EngineKind::NAMES.into_iter().find(|(known, _)| *known == name).ok_or_else(|| {
        let problem = Problem::new(format!("unknown engine `{name}`"));
        match name.contains('/') {
            true => problem.hint(format!("name the engine too, as in terraform={name}")),
            false => problem.suggest(name, &EngineKind::NAMES.map(|(name, _)| name)),
        }
    })?;
    Ok((engine, value.map_or(Ok(Source::Default), |value| provider_choice(value, Path::new(".")))?))
}

fn account(text: &str) -> Result<String, &'static str> {
    let id = text.trim().replace('-', "");
    (id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some(id)
        .ok_or("an account's id has twelve digits")
}

pub(super) fn run_tag(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    (is_plain && (1..=128).contains(&text.len()))
        .then(|| text.to_owned())
        .ok_or("use up to 128 letters, digits, `-`, `_` and `.`")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let scaled = |(unit, shift): (char, u8)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * (1u64 << shift) as f64)
    };
    let bytes = [('M', 20), ('G', 30), ('T', 40)].into_iter().find_map(scaled).filter(|bytes| *bytes >= 1.0);
    bytes.map(|bytes| bytes as u64).ok_or("give a unit, as in 1500M or 4G")
}

pub(super) fn variable(text: &str) -> Result<(String, Value), Problem> {
    let (name, value) = text.split_once('=').ok_or_else(|| Problem::new("write NAME=VALUE"))?;
    let structured =
        serde_json::from_str(value).ok().filter(|value: &Value| value.is_array() || value.is_object());
    Ok((name.to_owned(), structured.unwrap_or_else(|| value.into())))
}
