//! What an exploration costs and finds: with cheap trials, with `--full`, and with another build.
//!
//! A *known bug* is a kind of finding on a resource that the corpus labels as real. It counts as found if a finding of
//! that kind on that resource blames the provider.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use crate::measure::{Cost, Memory, measure};
use crate::{Bench, other_build, this_build};

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus");
/// The outputs stay here until the next benchmark, so that a difference between two runs can be looked into.
const OUTPUTS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/exploration");
const PROVIDER: &str = "--provider=aws=5.46.0";
/// The names of the corpus's programs that are explored, one to a line. `docs/performance.md` says how they were drawn.
const PROGRAMS: &str = include_str!("explored.txt");
/// The kinds of trial that every release has, and that need no second provider.
const KINDS: &str = "fault,drift,race,change,value,answer,import";

/// A kind of finding, and the address of a resource.
type Bug = (String, String);

struct Explored {
    cost: Cost,
    memory: Memory,
    cases: Vec<Value>,
}

pub fn report(_: &Bench<'_>) -> Result<()> {
    let programs = PROGRAMS.lines().collect_vec();
    let known = known_bugs(&programs)?;
    println!(
        "  {} programs, with {} known bugs",
        programs.len(),
        known.len()
    );
    if Path::new(OUTPUTS).exists() {
        std::fs::remove_dir_all(OUTPUTS)?;
    }
    for build in [Some(this_build()), other_build()].into_iter().flatten() {
        warm_up(build, programs[0])?;
    }
    let run = |name: &str, build: Command, flags: &[&str]| {
        let explored = explore(build, &programs, &Path::new(OUTPUTS).join(name), flags)?;
        println!("  {name:5}   {}", explored.describe(&known));
        anyhow::Ok(explored)
    };

    let cheap = run("cheap", this_build(), &[])?;
    if let Some(build) = other_build() {
        let other = run("other", build, &[])?;
        let share = cheap.cost.cpu / other.cost.cpu;
        println!("  the cheap run takes {share:.2} of the other build's CPU");
    }
    let full = run("full", this_build(), &["--full"])?;
    let (in_full, in_cheap) = (full.distinct_findings(), cheap.distinct_findings());
    let lacking = in_full.difference(&in_cheap).collect_vec();
    let (lacking_count, full_count) = (lacking.len(), in_full.len());
    println!("  the cheap run lacks {lacking_count} of the full run's {full_count} findings");
    for (blame, signature) in lacking {
        println!("    {signature} (blame: {blame})");
    }
    Ok(())
}

/// Fills a build's cache, so that its downloads are not measured. The build lists a program's trials, and runs none.
fn warm_up(mut build: Command, program: &str) -> Result<()> {
    build.arg("explore").arg(programs_folder().join(program));
    build.args([PROVIDER, "--list", "--out"]);
    let out = tempfile::tempdir()?;
    build.arg(out.path()).output()?;
    Ok(())
}

fn programs_folder() -> PathBuf {
    Path::new(CORPUS).join("programs/aws")
}

fn known_bugs(programs: &[&str]) -> Result<BTreeSet<Bug>> {
    let mut bugs = BTreeSet::new();
    for line in read_to_string(Path::new(CORPUS).join("labels.jsonl"))?.lines() {
        let label: Value = serde_json::from_str(line)?;
        let case = text_of(&label["case"]);
        let is_drawn = programs
            .iter()
            .any(|program| case.contains(&format!("::{program}/")));
        if is_drawn && label["source"] == "aws" && label["label"] == "real" {
            bugs.insert(bug_of(&label));
        }
    }
    Ok(bugs)
}

fn explore(mut build: Command, programs: &[&str], out: &Path, flags: &[&str]) -> Result<Explored> {
    build.arg("explore").arg(programs_folder());
    build.args(programs.iter().map(|name| format!("--programs={name}")));
    build.args([PROVIDER, "--no-confirm", "--trials", KINDS]);
    build.arg("--out").arg(out).args(flags);

    let mut memory = Memory::default();
    let cost = measure(|| {
        memory = Memory::peak_during(|| {
            let output = build.stdin(Stdio::null()).output()?;
            // Findings give 1, and gaps give 3.
            let has_run = matches!(output.status.code(), Some(0 | 1 | 3));
            ensure!(has_run, "{}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        })?;
        Ok(())
    })?;
    let results: Value = serde_json::from_str(&read_to_string(out.join("results.json"))?)?;
    let cases = results["cases"].as_array().context("there are no cases")?;
    Ok(Explored {
        cost,
        memory,
        cases: cases.clone(),
    })
}

impl Explored {
    fn findings(&self) -> impl Iterator<Item = &Value> {
        let lists = self.cases.iter().map(|case| case["findings"].as_array());
        lists.flatten().flatten()
    }

    /// The blame and the signature of each finding.
    fn distinct_findings(&self) -> BTreeSet<(String, String)> {
        self.findings()
            .map(|finding| (text_of(&finding["blame"]), text_of(&finding["signature"])))
            .collect()
    }

    fn describe(&self, known: &BTreeSet<Bug>) -> String {
        let trials = self.cases.iter().filter(|case| !case["trial"].is_null());
        let blamed = self.findings().filter(|found| found["blame"] == "provider");
        let bugs: BTreeSet<_> = blamed.map(bug_of).collect();
        let found = bugs.intersection(known).count();
        format!(
            "{}   {} trials   {} findings   {found} known bugs, {:.2} a CPU minute   {}",
            self.cost,
            trials.count(),
            self.distinct_findings().len(),
            found as f64 / (self.cost.cpu / 60.0),
            self.memory
        )
    }
}

/// Labels and findings name these two fields alike.
fn bug_of(finding: &Value) -> Bug {
    (text_of(&finding["kind"]), text_of(&finding["resource"]))
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
