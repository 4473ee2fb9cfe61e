//! Saved runs as one: the shards of a partitioned run, or any others.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::folder::{Layout, claim};
use super::save::save_run;
use crate::results::{BASELINE, REPROS, Results};
use crate::support::OwnedFolder;

/// With `out`, each case's files are copied there, so that the merged run stands alone.
pub fn merge(folders: &[PathBuf], out: Option<&OwnedFolder>) -> Result<Results> {
    let is_out = |folder: &PathBuf| {
        out.is_some_and(|out| out.path().canonicalize().ok() == folder.canonicalize().ok())
    };
    if folders.len() > 1 && folders.iter().any(is_out) {
        bail!("the merged run would overwrite one of its parts");
    }
    // A run that is drawn again in its own folder already has its files there.
    let copies = if folders.iter().any(is_out) {
        None
    } else {
        out
    };
    copies.map(|out| out.remove(REPROS)).transpose()?;
    let (mut merged, mut shares, mut baselines) =
        (Results::new(Vec::new()), BTreeSet::new(), Vec::new());
    let mut taken = HashSet::new();
    for (index, folder) in folders.iter().enumerate() {
        let run = crate::saved::run(folder)?;
        if let Some(partition) = run
            .partition
            .filter(|partition| !shares.insert((partition.count, partition.share)))
        {
            bail!(
                "share {}/{} is given twice",
                partition.share,
                partition.count
            );
        }

        if let Some(mut own) = run.explore {
            // Each run numbers its suites from 1, so each gets a folder of its own.
            let number = (folders.len() > 1 && out.is_some()).then(|| (index + 1).to_string());
            let repro = Path::new(REPROS).join(number.unwrap_or_default());
            for file in own
                .findings
                .iter_mut()
                .filter_map(|found| found.repro.as_mut())
            {
                *file = file
                    .strip_prefix(REPROS)
                    .map_or(file.clone(), |name| repro.join(name));
            }
            merged.explore.get_or_insert_default().absorb(own);
            copies
                .map(|out| out.copy_tree(&folder.join(REPROS), &repro))
                .transpose()?;
        }
        if run.against.is_some() {
            merged.against = run.against;
            baselines.push(folder.join(BASELINE));
        }
        merged.baseline = run.baseline.or(merged.baseline);
        merged.shared_cases.extend(run.shared_cases);
        merged.left.extend(run.left);
        merged.on_aws.extend(run.on_aws);
        merged.missing.extend(run.missing);
        for mut case in run.cases {
            if let Some((own, out)) = case.history.as_deref().and_then(Path::parent).zip(copies) {
                // Runs of one case with different builds have one name.
                let is_first = taken.insert(own.to_owned());
                let copy = own.with_added_extension(if is_first {
                    String::new()
                } else {
                    format!("run{}", index + 1)
                });
                out.remove(&copy)?;
                out.copy_tree(&folder.join(own), &copy)?;
                case.history = Some(copy.join("history.jsonl"));
            }
            merged.cases.push(case);
        }
    }
    if let Some(out) = out
        && !baselines.is_empty()
    {
        let out = claim(&out.path().join(BASELINE), Layout::Merged)?;
        save_run(&merge(&baselines, Some(&out))?, &out)?;
    }
    // One shard alone is a run of its own, and is not said to lack the others unless it is being merged.
    if folders.len() > 1 || out.is_some() {
        let counts: BTreeSet<_> = shares.iter().map(|(count, _)| *count).collect();
        let all = counts
            .into_iter()
            .flat_map(|count| (1..=count).map(move |share| (count, share)));
        let missing = all.filter(|share| !shares.contains(share));
        merged
            .missing
            .extend(missing.map(|(count, share)| format!("hash:{share}/{count}")));
    }
    Ok(merged)
}
