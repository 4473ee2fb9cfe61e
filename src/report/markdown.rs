//! Results as Markdown, for a job's summary or an upstream issue. What a provider or a cloud said stays in code fences.

use std::path::Path;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::fence::fenced;
use super::{terminal, todo, upstream};
use crate::check::Verdict;
use crate::history::CaseInfo;
use crate::results::Results;
use crate::support::write_whole;

/// GitHub takes 65,536 characters in an issue.
const LONGEST: usize = 60_000;
/// The reports on the other findings are under `--out`.
const MOST_REPORTS: usize = 10;

/// Starts the last line, which has a digest of the rest. People edit such a report before they send it.
const SEAL: &str = "<!-- stackquake ";

/// Whether a text is a report that `save` wrote, and that nobody has edited. Releases up to 29776aa wrote no digest
/// line, so their reports are recognised by their heading alone.
pub fn is_own(text: &str) -> bool {
    let is_unchanged = text
        .rsplit_once(SEAL)
        .is_none_or(|(report, _)| sealed(report) == text);
    text.starts_with("# stackquake\n\n```") && is_unchanged
}

pub fn save(results: &Results, folder: &Path, path: &Path) -> Result<()> {
    write_whole(path, sealed(&text(results, folder)).as_bytes())
}

/// Appends a comment with the report's digest, so that `is_own` can detect later edits.
fn sealed(report: &str) -> String {
    format!(
        "{report}{SEAL}{} -->\n",
        hex::encode(&Sha256::digest(report)[..8])
    )
}

/// One piece of the report, after the summary.
struct Part {
    /// Parts with a heading are plain text, and get a fence. A part with none is Markdown already.
    heading: Option<&'static str>,
    text: String,
}

/// Renders the summary, and then as many parts as fit in `LONGEST` bytes. The first part that does not fit ends the
/// report, with a pointer to `report.html`.
fn text(results: &Results, folder: &Path) -> String {
    // `None` leaves out how long the run took.
    let summary = fenced("text", &terminal::summary(results, None));
    let mut text = format!("# stackquake\n\n{summary}");
    let ran_on_emulator = results
        .cases
        .iter()
        .any(|case| case.cloud != "aws" && case.cloud != CaseInfo::SERVER);
    if ran_on_emulator {
        text += "This ran on an emulator, and not on AWS.\n\n";
    }
    let mut previous_heading = None;
    for part in parts(results, folder) {
        let room = LONGEST.saturating_sub(text.len());
        let fits = part.text.len() < room;
        if let Some(heading) = part.heading {
            if previous_heading != Some(heading) {
                text += &format!("## {heading}\n\n");
            }
            // Fenced text can be cut anywhere, but Markdown is given whole or not at all.
            text += &fenced("text", &part.text[..part.text.floor_char_boundary(room)]);
        } else if fits {
            text += &part.text;
            text.push('\n');
        }
        if !fits {
            return text + "The rest is in `report.html`.\n";
        }
        previous_heading = part.heading;
    }
    text
}

/// The to-do list, the reports on the first findings, and then the cases by verdict, without colour. A passing case is
/// included only if it no longer has a finding of the baseline. Empty parts are dropped.
fn parts(results: &Results, folder: &Path) -> Vec<Part> {
    let mut parts = vec![Part {
        heading: Some("To do"),
        text: todo::text(results, folder),
    }];
    for report in upstream::reports(results, folder)
        .into_iter()
        .take(MOST_REPORTS)
    {
        parts.push(Part {
            heading: None,
            text: report.text,
        });
    }
    let headings = [
        (Verdict::Fail, "Failed"),
        (Verdict::Inconclusive, "Inconclusive"),
        (Verdict::Pass, "Fixed"),
        (Verdict::Known, "Known"),
        (Verdict::Skipped, "Skipped"),
    ];
    for (verdict, heading) in headings {
        for case in results.listed_cases() {
            let is_plain_pass = verdict == Verdict::Pass && case.fixed.is_empty();
            if case.judgement.verdict == verdict && !is_plain_pass {
                parts.push(Part {
                    heading: Some(heading),
                    text: terminal::case(case, false),
                });
            }
        }
    }
    parts.retain(|part| !part.text.is_empty());
    parts
}
