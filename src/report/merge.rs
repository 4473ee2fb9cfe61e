//! Saved runs as one: the shards of a partitioned run, or any others.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Results;

/// With `out`, each case's files are copied there, so that the merged run stands alone.
pub fn merge(folders: &[PathBuf], out: Option<&Path>) -> Result<Results> {
    let (mut merged, mut shares) = (Results::new(Vec::new()), BTreeSet::new());
    for folder in folders {
        let run = Results::rejudge(folder)?;
        if let Some(partition) =
            run.partition.filter(|partition| !shares.insert((partition.count, partition.share)))
        {
            bail!("share {}/{} is given twice", partition.share, partition.count);
        }
        merged.left.extend(run.left);
        merged.missing.extend(run.missing);
        for case in run.cases {
            if let Some((own, out)) = case.history.as_deref().and_then(Path::parent).zip(out) {
                copy_files(&folder.join(own), &out.join(own))?;
            }
            merged.cases.push(case);
        }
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

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        std::fs::create_dir_all(to)?;
        if from.canonicalize()? != to.canonicalize()? {
            for entry in std::fs::read_dir(from)? {
                let entry = entry?;
                std::fs::copy(entry.path(), to.join(entry.file_name()))?;
            }
        }
        std::io::Result::Ok(())
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
