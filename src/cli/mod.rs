//! Arguments and exit codes.

mod args;
mod bisect;
mod checkout;
mod commands;
mod confirm;
mod draft;
mod dry_run;
mod ending;
mod exit;
mod explore;
mod init;
mod inspect;
mod libtest;
mod output;
mod progress;
mod report;
mod rerun;
mod run;
mod session;
mod sweep;
mod tools;
mod tryout;
mod values;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use self::commands::{Cli, Command};
use self::exit::Exit;
pub use self::libtest::test_main;
use self::output::say;
use crate::engine::adapter;
use crate::model::schema::SCHEMA;
use crate::support::runtime;

/// Runs the `stackquake` command with the process's arguments.
pub fn main() -> ExitCode {
    if let Some(exit) = adapter::intercept() {
        return exit;
    }
    let cli = Cli::parse();
    match run_command(cli.command) {
        Ok(exit) => exit.into(),
        Err(error) => {
            let label = console::style("error:").for_stderr().red().bold();
            let _ = writeln!(std::io::stderr(), "{label} {error:#}");
            Exit::of_error(&error).into()
        }
    }
}

fn run_command(command: Command) -> Result<Exit> {
    let runtime = runtime::build()?;
    let exit = runtime.block_on(dispatch(command));
    // An interrupted install may still be unpacking, and is safe to abandon.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    exit
}

async fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Run(args) => return run::run(*args).await,
        Command::Explore(args) => return explore::run(*args).await,
        Command::Bisect(args) => return bisect::run(*args).await,
        Command::Confirm(args) => return confirm::run(*args).await,
        Command::Report(args) => return report::run(&args),
        Command::FromLog(args) => draft::from_log(args).await?,
        Command::Init(args) => return init::run(args).await,
        Command::Sweep(args) => return sweep::run(args).await,
        Command::ServeSandbox => inspect::serve_sandbox().await?,
        Command::Validate(args) => inspect::validate(&args.paths).await?,
        Command::List(args) => inspect::list(&args).await?,
        Command::Schema => say(format!("{:#}", *SCHEMA)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stackquake", &mut script);
            say(String::from_utf8_lossy(&script).trim_end());
        }
        Command::Tools(args) => tools::run(args).await?,
    }
    Ok(Exit::Passed)
}
