//! The flags that several commands share.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::FalseyValueParser;
use clap::{Args, Parser};
use itertools::Itertools;
use serde_json::Value;

use super::values::{account, engine, provider, run_tag, size, var_files, variable};
use crate::backend::Permissions;
use crate::history::{CaseInfo, Entry};
use crate::model::{EngineKind, Partition, Source};
use crate::report::terminal;
use crate::run::{Cloud, Options, Selection};
use crate::support::Problem;

#[derive(Args)]
pub(super) struct PathArgs {
    /// Suite files or folders of them, a provider's checkout, or shipped:reported, shipped:conformance, shipped:regressions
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
    /// Only the Mth of N shares of the cases: by a hash of their names, or so that the shares take equally long
    #[arg(long, value_name = "hash:M/N|cost:M/N")]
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
    /// Set variables from a .tfvars or .tfvars.json file; --var wins over it
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// Run at most this many cases at once
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Start no more cases than fit in this much memory, as in 4G [default: 3/4 of what is free]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// Let the engine start plain provider processes, with no fast path
    #[arg(long)]
    isolated: bool,
    /// Wait out every sleep and timeout, with no virtual time
    #[arg(long)]
    real_time: bool,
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
    #[command(flatten)]
    trust: TrustArgs,
    /// Keep report.html, results.json, the histories and the logs in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub output: OutputArgs,
    /// Show each step and call as it happens
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    pub aws: AwsArgs,
}

#[derive(Parser)]
pub(super) struct TrustArgs {
    /// Let programs and suites run commands, and read and write outside their copies
    #[arg(long, env = "STACKQUAKE_TRUST_PROGRAM", value_parser = FalseyValueParser::new())]
    pub trust_program: bool,
}

#[derive(Args)]
#[command(next_help_heading = "With --cloud aws, or a server that is already running")]
pub(super) struct AwsArgs {
    #[command(flatten)]
    accounts: AccountArgs,
    /// A name, id, ARN, path, call or CloudFormation type to let through although the run did not make it; globs are allowed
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
    #[command(flatten)]
    hosts: HostArgs,
    /// How long a sweep goes on trying to delete an object
    #[arg(long, value_name = "TIME", default_value = "20m", value_parser = humantime::parse_duration)]
    pub patience: Duration,
}

#[derive(Parser)]
pub(super) struct HostArgs {
    /// A server outside loopback that may be written to
    #[arg(
        long,
        value_name = "HOST",
        value_delimiter = ',',
        env = "STACKQUAKE_ALLOW_HOST"
    )]
    allow_host: Vec<String>,
}

#[derive(Args)]
pub(super) struct OutputArgs {
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write Markdown, for a job's summary or an upstream issue
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// Write the findings as SARIF, with their places in the provider's source
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Take the findings in this file as known, and fail only on others
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Write this run's findings into the --baseline file
    #[arg(long, requires = "baseline")]
    pub accept: bool,
}

impl HostArgs {
    pub fn permissions(&self) -> Permissions {
        Permissions {
            hosts: self.allow_host.clone(),
            ..Permissions::default()
        }
    }
}

impl AccountArgs {
    pub fn permissions(&self) -> Permissions {
        Permissions {
            accounts: self.allow_account.clone(),
            patience: self.patience,
            ..self.hosts.permissions()
        }
    }
}

impl SelectArgs {
    pub fn selection(&self) -> Result<Selection, Problem> {
        refuse_repeats(
            "--engine",
            self.engine.iter().map(|(engine, _)| engine.name()),
        )?;
        Ok(Selection {
            filters: self.filter.clone(),
            exact: self.exact,
            tags: self.tag.clone(),
            engines: self.engine.iter().map(|(engine, _)| *engine).collect(),
            partition: self.partition,
            only: None,
        })
    }
}

impl CommonArgs {
    /// Sets `--cloud aws`, for a command that is always about a real account. `what` names the command in an error.
    pub fn on_aws(self, what: &str) -> Result<Self, Problem> {
        if !["local", "aws"].contains(&self.cloud.as_str()) {
            return Err(Problem::new(format!(
                "{what} is for a real account, and not for an emulator"
            ))
            .hint("leave --cloud out"));
        }
        Ok(Self {
            cloud: "aws".into(),
            ..self
        })
    }

    /// The baseline of `--against`, in words, and the options for its run.
    pub fn baseline(&self, options: &Options) -> Option<(String, Options)> {
        let (name, source) = self.against.clone()?;

        let mut baseline = Options {
            out: None,
            keep_on_failure: false,
            ..options.clone()
        };
        let shown = match source.written() {
            Some(build) => format!("{name}={build}"),
            None => name.clone(),
        };
        baseline.providers.insert(name, source);
        Some((shown, baseline))
    }

    /// Turns the flags into options. These have no `out` yet: each command claims that folder once its other input is
    /// known to be good.
    pub fn options(&self) -> Result<Options, Problem> {
        refuse_repeats(
            "--provider",
            self.provider.iter().map(|(name, _)| name.as_str()),
        )?;
        let cloud = match self.cloud.as_str() {
            "local" => Cloud::Local,
            "aws" => Cloud::Aws,
            url => Cloud::Url(url.to_owned()),
        };
        let mut vars = var_files(&self.var_file)?;
        let mut vars_from_files: BTreeSet<String> = vars.keys().cloned().collect();
        for (name, value) in &self.var {
            vars_from_files.remove(name);
            vars.insert(name.clone(), value.clone());
        }
        Ok(Options {
            providers: self.provider.iter().cloned().collect(),
            engines: self.select.engine.clone(),
            cloud,
            permissions: Permissions {
                objects: self.aws.allow_object.clone(),
                max_objects: self.aws.max_objects,
                tag: self.aws.run_tag.clone(),
                ..self.aws.accounts.permissions()
            },
            no_learning: self.no_learning,
            keep_on_failure: self.keep_on_failure,
            trusts_program: self.trust.trust_program,
            named_targets: Vec::new(),
            dry_run: false,
            vars,
            vars_from_files,
            var_files: self.var_file.clone(),
            jobs: self.jobs.map(usize::from),
            memory: self.memory,
            isolated: self.isolated,
            real_time: self.real_time,
            debugger: false,
            strict: self.strict,
            out: None,
            watcher: self.verbose.then_some(watch),
        })
    }
}

/// Prints an event as it happens, for `--verbose`.
fn watch(case: &CaseInfo, entry: &Entry) {
    if let Some(line) = terminal::live(case, entry) {
        let _ = writeln!(std::io::stderr(), "{line}");
    }
}

/// Refuses a flag that gives one name twice. Taking the last would leave the user believing that both builds had been
/// tested.
fn refuse_repeats<'a>(flag: &str, names: impl Iterator<Item = &'a str>) -> Result<(), Problem> {
    let Some(name) = names.duplicates().next() else {
        return Ok(());
    };
    Err(Problem::new(format!("{flag} gives `{name}` twice")).hint("make one run for each build"))
}
