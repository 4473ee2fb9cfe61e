//! `sweep`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;
use itertools::Itertools;

use super::args::AccountArgs;
use super::exit::Exit;
use super::output::say;
use super::values::run_tag;
use crate::backend::{
    Aws, Journal, Sweep, state_folder, sweep_of_account, sweep_of_server, sweep_of_tag,
};
use crate::run::Installation;
use crate::support::counted;

#[derive(Args)]
pub(super) struct SweepArgs {
    /// The journals to go by [default: all of this user's]
    #[arg(value_name = "JOURNAL", conflicts_with = "tag")]
    journals: Vec<PathBuf>,
    #[command(flatten)]
    accounts: AccountArgs,
    /// Go by a run's tag instead, for a machine that was lost with its journal
    #[arg(long, value_name = "TEXT", value_parser = run_tag)]
    tag: Option<String>,
    /// The regions to look for the tag in [default: the configured one]
    #[arg(long, value_delimiter = ',', requires = "tag")]
    region: Vec<String>,
    /// Delete. Without this, only say what would be deleted
    #[arg(long)]
    yes: bool,
}

/// Counts objects over all the sweeps of one command.
#[derive(Default)]
struct Tally {
    deleted: usize,
    left: usize,
}

/// Runs `sweep`: finds leftover objects by tag or by journal, and deletes them if `--yes` is given.
pub(super) async fn run(args: SweepArgs) -> Result<Exit> {
    let mut tally = Tally::default();
    let mut aws = None;
    // With no account named, only the journals of servers are swept.
    if !args.accounts.allow_account.is_empty() || args.tag.is_some() {
        let api = Installation::open().await?.models;
        let account = aws.insert(Aws::connect(args.accounts.allow_account.clone(), api).await?);
        if let Some(tag) = &args.tag {
            sweep_tag(account, tag, &args, &mut tally).await?;
        }
    }
    for path in journals(&args)? {
        sweep_journal(aws.as_ref(), &path, &args, &mut tally).await?;
    }
    let advice = if args.yes || tally.left == 0 {
        ""
    } else {
        "; this was a dry run, and --yes deletes"
    };
    say(format!(
        "{} deleted, {} left{advice}",
        counted(tally.deleted, "object"),
        tally.left
    ));
    Ok(if tally.left == 0 {
        Exit::Passed
    } else {
        Exit::ObjectsLeft
    })
}

/// Sweeps the objects that have a run's tag.
async fn sweep_tag(aws: &Arc<Aws>, tag: &str, args: &SweepArgs, tally: &mut Tally) -> Result<()> {
    let regions = if args.region.is_empty() {
        std::slice::from_ref(&aws.region)
    } else {
        &args.region
    };
    let sweep = sweep_of_tag(aws, tag, regions).await?;
    tally.carry_out(sweep, None, args).await;
    say(format!(
        "note: this looked only in {}; a bucket or any other object in another region needs --region",
        regions.join(", ")
    ));
    say(
        "note: the tag finds only the catalog's types that take one, and nothing made through Cloud Control; \
         look for the rest by their names, which hold `sq-`",
    );
    Ok(())
}

/// Sweeps what one journal lists, and removes the journal once nothing of it is left.
async fn sweep_journal(
    aws: Option<&Arc<Aws>>,
    path: &Path,
    args: &SweepArgs,
    tally: &mut Tally,
) -> Result<()> {
    let (sweep, journal) = match inspect(aws, path, args).await {
        Ok(Some(found)) => found,
        Ok(None) => return Ok(()),
        // One journal that cannot be read must not keep the others from being swept.
        Err(error) => {
            say(format!("left: whatever this journal holds: {error:#}"));
            tally.left += 1;
            return Ok(());
        }
    };
    let is_clean = tally.carry_out(sweep, Some(&journal), args).await;
    if !args.yes {
        return Ok(());
    }
    if is_clean {
        journal.remove()?;
    } else {
        say(format!(
            "when that has been dealt with, delete {}",
            path.display()
        ));
    }
    Ok(())
}

/// Opens a journal, and finds the objects that its run has left. Returns `None`, and prints why, if the run is still
/// going or used another account. The returned journal stays locked until it is dropped.
async fn inspect(
    aws: Option<&Arc<Aws>>,
    path: &Path,
    args: &SweepArgs,
) -> Result<Option<(Sweep, Journal)>> {
    let pass_over = |reason: &str| say(format!("passed over {}: {reason}", path.display()));
    let Some(journal) = Journal::open(path)? else {
        pass_over("its run is still going");
        return Ok(None);
    };
    let account = journal.account();
    let sweep = match (journal.server(), aws) {
        (Some(server), _) => {
            sweep_of_server(server, &journal, &args.accounts.permissions()).await?
        }
        (None, Some(aws)) if account == aws.account => sweep_of_account(aws, &journal).await,
        (None, Some(_)) => {
            pass_over(&format!("it is for account {account}"));
            return Ok(None);
        }
        (None, None) => bail!("{} needs --allow-account {account}", path.display()),
    };
    Ok(Some((sweep, journal)))
}

/// The journals that were named. With none and no `--tag`, these are all of the user's.
fn journals(args: &SweepArgs) -> Result<Vec<PathBuf>> {
    if args.tag.is_some() || !args.journals.is_empty() {
        return Ok(args.journals.clone());
    }
    let all = std::fs::read_dir(state_folder("journals")?)?
        .flatten()
        .map(|entry| entry.path());
    Ok(all
        .filter(|path| path.extension().is_some_and(|ending| ending == "jsonl"))
        .sorted()
        .collect())
}

impl Tally {
    /// Deletes what the sweep has found, or without `--yes` only lists it. Returns whether nothing is left.
    async fn carry_out(
        &mut self,
        sweep: Sweep,
        journal: Option<&Journal>,
        args: &SweepArgs,
    ) -> bool {
        let left_before = self.left;
        if args.yes {
            let (deleted, left) = sweep.delete(journal, args.accounts.patience).await;
            say_each("deleted", &deleted);
            say_each("left", &left);
            self.deleted += deleted.len();
            self.left += left.len();
        } else {
            let proved = sweep.proved();
            say_each("would delete", &proved);
            say_each("left", &sweep.doubts);
            self.left += proved.len() + sweep.doubts.len();
        }
        self.left == left_before
    }
}

fn say_each(label: &str, objects: &[String]) {
    for object in objects {
        say(format!("{label}: {object}"));
    }
}
