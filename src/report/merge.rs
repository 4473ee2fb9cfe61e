//! Saved runs as one: the shards of a partitioned run, or any others.
//!
//! A *share* is a shard's number, as the 2 in `--partition hash:2/3`, and the *count* is the number of shards. *Repros*
//! are an exploration's reproduction suites. A run with `--against` keeps the old build's run in its `BASELINE` folder.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::folder::{Layout, claim};
use super::save::save_run;
use crate::model::Partition;
use crate::results::{BASELINE, CaseResult, REPROS, Results};
use crate::support::{OwnedFolder, Problem};

/// Reads saved runs as one. With `out`, each case's files are copied there, so that the merged run stands alone, and
/// the runs on the `--against` build are merged and saved there too. Fails if `out` is one of several `folders`, or if
/// a shard is given twice.
pub fn merge(folders: &[PathBuf], out: Option<&OwnedFolder>) -> Result<Results> {
    let has_several = folders.len() > 1;
    let is_in_place = out.is_some_and(|out| is_among(out.path(), folders));
    if has_several && is_in_place {
        bail!("the merged run would overwrite one of its parts");
    }
    // A run that is drawn again in its own folder already has its files there.
    let copy_to = if is_in_place { None } else { out };
    if let Some(out) = copy_to {
        out.remove(REPROS)?;
    }
    let mut merger = Merger {
        merged: Results::new(Vec::new()),
        copy_to,
        numbers_repros: has_several && out.is_some(),
        shares: BTreeSet::new(),
        baselines: Vec::new(),
        case_folders: HashSet::new(),
    };
    for (index, folder) in folders.iter().enumerate() {
        merger.add_run(folder, index + 1)?;
    }
    if let Some(out) = out
        && !merger.baselines.is_empty()
    {
        let out = claim(&out.path().join(BASELINE), Layout::Merged)?;
        save_run(&merge(&merger.baselines, Some(&out))?, &out)?;
    }
    // One shard alone is a run of its own, and is not said to lack the others unless it is being merged.
    if has_several || out.is_some() {
        merger.note_missing_shares();
    }
    Ok(merger.merged)
}

fn is_among(path: &Path, folders: &[PathBuf]) -> bool {
    let real_path = path.canonicalize().ok();
    folders
        .iter()
        .any(|folder| folder.canonicalize().ok() == real_path)
}

/// A merge in progress.
struct Merger<'a> {
    merged: Results,
    /// Where the runs' files are copied, if they are copied.
    copy_to: Option<&'a OwnedFolder>,
    /// Whether each run's reproductions get a folder of their own. Each run numbers its suites from 1, so they would
    /// clash otherwise.
    numbers_repros: bool,
    /// The shards that have been added.
    shares: BTreeSet<Partition>,
    /// The folders of the runs on the `--against` build.
    baselines: Vec<PathBuf>,
    /// The names of the cases' folders that have been copied.
    case_folders: HashSet<PathBuf>,
}

impl Merger<'_> {
    /// Adds the run that is saved in `folder`. Runs are numbered from 1.
    fn add_run(&mut self, folder: &Path, number: usize) -> Result<()> {
        let run = crate::saved::run(folder)?;
        if let Some(partition) = run.partition {
            self.add_share(partition)?;
        }
        if let Some(mut exploration) = run.explore {
            let mut repros = PathBuf::from(REPROS);
            if self.numbers_repros {
                repros.push(number.to_string());
            }
            for finding in &mut exploration.findings {
                if let Some(file) = &mut finding.repro
                    && let Ok(name) = file.strip_prefix(REPROS)
                {
                    *file = repros.join(name);
                }
            }
            self.merged
                .explore
                .get_or_insert_default()
                .absorb(exploration);
            if let Some(out) = self.copy_to {
                out.copy_tree(&folder.join(REPROS), &repros)?;
            }
        }
        if run.against.is_some() {
            self.merged.against = run.against;
            self.baselines.push(folder.join(BASELINE));
        }
        if run.baseline.is_some() {
            self.merged.baseline = run.baseline;
        }
        self.merged.shared_cases.extend(run.shared_cases);
        self.merged.left.extend(run.left);
        self.merged.on_aws.extend(run.on_aws);
        self.merged.missing.extend(run.missing);
        for mut case in run.cases {
            self.copy_case_files(&mut case, folder, number)?;
            self.merged.cases.push(case);
        }
        Ok(())
    }

    /// Copies a case's history and logs from the folder of its run, and points the case at the copy. Does nothing if
    /// this merge copies no files, or if the case has no history.
    fn copy_case_files(
        &mut self,
        case: &mut CaseResult,
        run_folder: &Path,
        run_number: usize,
    ) -> Result<()> {
        let Some(out) = self.copy_to else {
            return Ok(());
        };
        let Some(case_folder) = case.history.as_deref().and_then(Path::parent) else {
            return Ok(());
        };
        // Two runs may have the same case, as with different builds, so a later copy gets its run's number.
        let is_first = self.case_folders.insert(case_folder.to_owned());
        let copy = if is_first {
            case_folder.to_owned()
        } else {
            case_folder.with_added_extension(format!("run{run_number}"))
        };
        out.remove(&copy)?;
        out.copy_tree(&run_folder.join(case_folder), &copy)?;
        case.history = Some(copy.join("history.jsonl"));
        Ok(())
    }

    /// Fails if the shard has been added already, or if it divided other cases than an earlier shard did.
    fn add_share(&mut self, partition: Partition) -> Result<()> {
        let is_of_other_cases = |other: &Partition| {
            (other.kind, other.count) == (partition.kind, partition.count)
                && other.whole != partition.whole
        };
        if let Some(other) = self.shares.iter().find(|other| is_of_other_cases(other)) {
            let problem = Problem::new(format!(
                "the shards {other} and {partition} did not divide the same cases, so some may be in neither"
            ));
            bail!(
                problem.hint("run every shard on the same files, with the same flags and release")
            );
        }
        if !self.shares.insert(partition) {
            bail!(
                "share {}/{} is given twice",
                partition.share,
                partition.count
            );
        }
        Ok(())
    }

    /// Records as missing each shard of a partition that was not added, if any other shard of that partition was.
    fn note_missing_shares(&mut self) {
        let one_of_each = self
            .shares
            .iter()
            .dedup_by(|left, right| (left.kind, left.count) == (right.kind, right.count));
        for &added in one_of_each {
            for share in 1..=added.count {
                let sibling = Partition { share, ..added };
                if !self.shares.contains(&sibling) {
                    self.merged.missing.push(sibling.to_string());
                }
            }
        }
    }
}
