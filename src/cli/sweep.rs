//! `sweep`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::args::AccountArgs;
use super::exit::Exit;
use super::output::say;
use super::values::run_tag;
use crate::backend::{Aws, Journal, Sweep, state_folder};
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
    let api = Installation::open().await?.models;
    let aws = Aws::connect(args.accounts.allow_account.clone(), api).await?;
    let mut tally = Tally::default();
    if let Some(tag) = &args.tag {
        sweep_tag(&aws, tag, &args, &mut tally).await?;
    }
    for path in journals(&args)? {
        sweep_journal(&aws, &path, &args, &mut tally).await?;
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
    let sweep = Sweep::of_tag(aws, tag, regions).await?;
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
    aws: &Arc<Aws>,
    path: &Path,
    args: &SweepArgs,
    tally: &mut Tally,
) -> Result<()> {
    let (sweep, journal) = match inspect(aws, path).await {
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
async fn inspect(aws: &Arc<Aws>, path: &Path) -> Result<Option<(Sweep, Journal)>> {
    let reason = match Journal::open(path)? {
        None => "its run is still going".to_owned(),
        Some(journal) if journal.account() != aws.account => {
            format!("it is for account {}", journal.account())
        }
        Some(journal) => return Ok(Some((Sweep::of_journal(aws, &journal).await, journal))),
    };
    say(format!("passed over {}: {reason}", path.display()));
    Ok(None)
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
