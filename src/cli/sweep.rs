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

#[derive(Default)]
struct Tally {
    deleted: usize,
    left: usize,
}

pub(super) async fn run(args: SweepArgs) -> Result<Exit> {
    let aws = Aws::connect(
        args.accounts.allow_account.clone(),
        Installation::open().await?.models,
    )
    .await?;
    let mut tally = Tally::default();
    if let Some(tag) = &args.tag {
        let regions = if args.region.is_empty() {
            std::slice::from_ref(&aws.region)
        } else {
            &args.region
        };
        tally
            .carry_out(Sweep::of_tag(&aws, tag, regions).await?, None, &args)
            .await;
        say(format!(
            "note: this looked only in {}; a bucket or any other object in another region needs --region",
            regions.join(", ")
        ));
        say(
            "note: the tag finds only the catalog's types that take one, and nothing made through Cloud Control; look for the rest by their names, which hold `sq-`",
        );
    }
    for path in journals(&args)? {
        // One journal that cannot be read must not keep the others from being swept.
        match inspect(&aws, &path).await {
            Ok(Some((sweep, journal))) => {
                match (
                    tally.carry_out(sweep, Some(&journal), &args).await,
                    args.yes,
                ) {
                    (true, true) => journal.remove()?,
                    (false, true) => say(format!(
                        "when that has been dealt with, delete {}",
                        path.display()
                    )),
                    _ => {}
                }
            }
            Ok(None) => {}
            Err(error) => {
                say(format!("left: whatever this journal holds: {error:#}"));
                tally.left += 1;
            }
        }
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

/// Finds what a journal's run has left, unless the journal must be skipped. It stays locked until it is dropped.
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
    /// Says whether nothing is left.
    async fn carry_out(
        &mut self,
        sweep: Sweep,
        journal: Option<&Journal>,
        args: &SweepArgs,
    ) -> bool {
        let (deleted, proved, left) = match args.yes {
            true => {
                let (deleted, left) = sweep.delete(journal, args.accounts.patience).await;
                (deleted, Vec::new(), left)
            }
            false => (Vec::new(), sweep.proved(), sweep.doubts),
        };
        for (word, lines) in [
            ("deleted", &deleted),
            ("would delete", &proved),
            ("left", &left),
        ] {
            lines.iter().for_each(|line| say(format!("{word}: {line}")));
        }
        self.deleted += deleted.len();
        self.left += proved.len() + left.len();
        proved.is_empty() && left.is_empty()
    }
}
