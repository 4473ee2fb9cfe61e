//! The commands, with their help.

use clap::{Parser, Subcommand};
use clap_complete::Shell;

use super::args::{ListArgs, PathArgs};
use super::bisect::BisectArgs;
use super::confirm::ConfirmArgs;
use super::draft::FromLogArgs;
use super::explore::ExploreArgs;
use super::init::InitArgs;
use super::report::ReportArgs;
use super::run::RunArgs;
use super::sweep::SweepArgs;
use super::tools::ToolsArgs;

const EXIT_CODES: &str = "Exit codes: 0 every case passed or is known; 1 a case failed; 2 bad input, or nothing \
    selected; 3 inconclusive, too little was tried, or the harness failed; 4 objects were left in a real account or on a server.";

/// The end of a command's help: each line as an example of a command line.
fn examples(lines: &[&str]) -> String {
    let mut text = "Examples:".to_owned();
    for line in lines {
        text += &format!("\n  stackquake {line}");
    }
    text
}

fn with_exit_codes(lines: &[&str]) -> String {
    format!("{}\n\n{EXIT_CODES}", examples(lines))
}

#[derive(Parser)]
#[command(name = "stackquake", version, about, after_help = with_exit_codes(&[
    "run suites/reported",
    "explore ./program",
    "from-log debug.log ./program --out report.yaml",
]))]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run suites
    #[command(after_help = with_exit_codes(&[
        "run suites/reported --out results",
        "run shipped:conformance --provider aws=./terraform-provider-aws --against aws=6.46.0",
        "run suite.yaml --filter lost-answer --repeat 20",
        "run --rerun-failed results -v",
        "run suites --cloud aws --dry-run",
    ]))]
    Run(Box<RunArgs>),
    /// Find a provider's bugs in programs, with no suite written
    #[command(after_help = with_exit_codes(&[
        "explore ./program --budget 10m",
        "explore ./terraform-provider-aws --programs '*_basic' --partition hash:1/4 --budget 2h",
        "explore ./program --provider aws=./terraform-provider-aws --against aws=6.46.0",
    ]))]
    Explore(Box<ExploreArgs>),
    /// Find the release that broke or fixed a case
    #[command(after_help = examples(&["bisect suite.yaml --bad 5.21.0 --good 5.58.0"]))]
    Bisect(Box<BisectArgs>),
    /// Rerun a run's findings in an AWS account, and mark each as confirmed or not
    #[command(after_help = examples(&["confirm stackquake-out --allow-account 111122223333"]))]
    Confirm(Box<ConfirmArgs>),
    /// Draft a suite from a user's log and program
    #[command(after_help = examples(&["from-log debug.log ./program --out report.yaml", "from-log - ./program"]))]
    FromLog(FromLogArgs),
    /// Write a first suite around a program, with a target for its provider's server
    #[command(after_help = examples(&["init", "init ./program --out suites/program.yaml", "init --url http://127.0.0.1:8500"]))]
    Init(InitArgs),
    /// Check suites without running them
    #[command(after_help = examples(&["validate suites"]))]
    Validate(PathArgs),
    /// List the cases that `run` would run
    #[command(after_help = examples(&["list shipped:conformance --filter lost-answer"]))]
    List(ListArgs),
    /// Print the JSON Schema of a suite
    Schema,
    /// Judge and draw saved runs again, and merge them
    #[command(after_help = with_exit_codes(&["report results --markdown summary.md", "report shard-1 shard-2 --out merged"]))]
    Report(ReportArgs),
    /// Find what runs have left in an AWS account or on a running server, and delete it
    #[command(after_help = examples(&[
        "sweep --allow-account 111122223333",
        "sweep --allow-account 111122223333 --tag nightly-42 --yes",
        "sweep --allow-host consul.test.example --yes",
    ]))]
    Sweep(SweepArgs),
    /// Serve one account of the local sandbox on loopback, until standard input closes
    #[command(hide = true)]
    ServeSandbox,
    /// List, fetch or prune the cached engines, providers and emulator
    #[command(after_help = examples(&["tools fetch aws=5.45.0", "tools prune"]))]
    Tools(ToolsArgs),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = examples(&["completions bash"]))]
    Completions { shell: Shell },
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_example_is_a_command_line_that_is_accepted() {
        let cli = Cli::command();
        let helps = cli
            .get_subcommands()
            .chain([&cli])
            .filter_map(|command| Some(command.get_after_help()?.to_string()));
        let lines: Vec<_> = helps
            .flat_map(|help| help.lines().map(str::to_owned).collect::<Vec<_>>())
            .collect();
        let examples: Vec<_> = lines
            .iter()
            .filter(|line| line.starts_with("  stackquake"))
            .collect();
        assert!(examples.len() > 20);
        for example in examples {
            // A build that is named must be there.
            let words = example.replace("./terraform-provider-aws", "/bin/sh");
            Cli::try_parse_from(words.split_whitespace())
                .unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}
