//! Tells stackquake's own files by their content, in a saved run that has no manifest.
//!
//! Releases up to 29776aa wrote none. A file whose content does not prove it to be stackquake's stays the user's.
//!
//! The *manifest* is the list of the files that stackquake wrote in a folder. A file is *own* if stackquake wrote it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use super::page::PAGE;
use super::upstream;
use crate::results::{FILE, REPROS};

/// Keeps only those of `files` that stackquake wrote. Their paths start from `folder`.
pub(super) fn own_among(folder: &Path, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let results = serde_json::from_str(&text_of(&folder.join(FILE))).unwrap_or_default();
    files.retain(|file| is_own(folder, file, &results));
    files
}

/// Whether a file's content proves it to be stackquake's. `results` is the folder's `results.json`.
fn is_own(folder: &Path, file: &Path, results: &Value) -> bool {
    let path = folder.join(file);
    if path.is_symlink() {
        return false;
    }
    // A reproduction is stackquake's if `results.json` names it and holds the same text.
    if file.starts_with(REPROS) {
        let mut findings = results["explore"]["findings"]
            .as_array()
            .into_iter()
            .flatten();
        let finding =
            findings.find(|finding| finding["repro"].as_str().map(Path::new) == Some(file));
        return finding.is_some_and(|finding| finding["reproduction"]["suite"] == text_of(&path));
    }
    match &*file.file_name().unwrap_or_default().to_string_lossy() {
        FILE => results["stackquake"].is_string() && results["cases"].is_array(),
        PAGE => text_of(&path).contains("<title>stackquake</title>\n<style>"),
        "history.jsonl" => crate::saved::history(&path).is_ok(),
        "plan.json" => text_of(&path).starts_with(r#"{"format":1,"plan":{"digest":"#),
        "learn.yaml" | "trials.yaml" => is_generated_suite(&text_of(&path)),
        "main.tf" => {
            file.ends_with("program/main.tf")
                && text_of(&path).contains("tf-acc-test-${var.prefix}")
        }
        // An edited report may still have its last line. The page is written after all the reports, so a report that
        // is newer than the page has been edited.
        name if name.ends_with(".md") => {
            name.starts_with(|first: char| first.is_ascii_digit())
                && text_of(&path).ends_with(upstream::ENDING)
                && is_own(folder, Path::new(PAGE), results)
                && modified(&path) <= modified(&folder.join(PAGE))
        }
        name if name.ends_with(".log") => {
            name.starts_with(|first: char| first.is_ascii_digit())
                && crate::saved::history(&path.with_file_name("history.jsonl")).is_ok()
        }
        _ => false,
    }
}

/// Whether `explore` wrote this suite. It writes each key and each case on a line of its own, and each case names
/// its engine.
fn is_generated_suite(text: &str) -> bool {
    let Some((head, cases)) = text.split_once("\ncases:\n") else {
        return false;
    };
    head.starts_with("format: 1\n")
        && head.contains("\ncatalog: {")
        && cases
            .lines()
            .all(|case| case.starts_with("  - {") && case.contains("engines"))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
}

fn text_of(path: &Path) -> String {
    if path.is_file() {
        std::fs::read_to_string(path).unwrap_or_default()
    } else {
        String::new()
    }
}
