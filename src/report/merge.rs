//! Saved runs as one: the shards of a partitioned run, or any others.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Results;

/// With `out`, each case's files are copied there, so that the merged run stands alone.
pub fn merge(folders: &[PathBuf], out: Option<&Path>) -> Result<Results> {
    let (mut merged, mut shares, mut baselines) = (Results::new(Vec::new()), BTreeSet::new(), Vec::new());
    for folder in folders {
        let run = Results::rejudge(folder)?;
        if let Some(partition) =
            run.partition.filter(|partition| !shares.insert((partition.count, partition.share)))
        {
            bail!("share {}/{} is given twice", partition.share, partition.count);
        }
        if let Some(own) = run.explore {
            let all = merged.explore.get_or_insert_default();
            all.is_cut_short |= own.is_cut_short;
            all.not_tried.extend(own.not_tried);
            all.fixed.extend(own.fixed);
            for found in own.findings {
                match all.findings.iter_mut().find(|other| other.finding.is_like(&found.finding)) {
                    Some(same) => same.trials.extend(found.trials),
                    None => all.findings.push(found),
                }
            }
            copy_tree(&folder.join("repro"), out.map(|out| out.join("repro")))?;
        }
        if run.against.is_some() {
            merged.against = run.against;
            baselines.push(folder.join(super::BASELINE));
        }
        merged.left.extend(run.left);
        merged.missing.extend(run.missing);
        for case in run.cases {
            if let Some((own, out)) = case.history.as_deref().and_then(Path::parent).zip(out) {
                copy_tree(&folder.join(own), Some(out.join(own)))?;
            }
            merged.cases.push(case);
        }
    }
    if let Some(out) = out.map(|out| out.join(super::BASELINE)).filter(|_| !baselines.is_empty()) {
        merge(&baselines, Some(&out))?.save(&out)?;
    }
    // One shard alone is a run of its own, and is not said to lack the others unless it is being merged.
    if folders.len() > 1 || out.is_some() {
        let counts: BTreeSet<_> = shares.iter().map(|(count, _)| *count).collect();
        let all = counts.into_iter().flat_map(|count| (1..=count).map(move |share| (count, share)));
        merged.missing.extend(
            all.filter(|share| !shares.contains(share)).map(|(count, share)| format!("hash:{share}/{count}")),
        );
    }
    Ok(merged)
}

fn copy_tree(from: &Path, to: Option<PathBuf>) -> Result<()> {
    let Some(to) = to.filter(|to| to.canonicalize().ok() != from.canonicalize().ok()) else { return Ok(()) };
    for entry in walkdir::WalkDir::new(from).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let copy = to.join(entry.path().strip_prefix(from)?);
        let copied = std::fs::create_dir_all(copy.parent().unwrap_or(&to))
            .and_then(|()| std::fs::copy(entry.path(), &copy));
        copied.with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(())
}
