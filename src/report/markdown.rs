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

/// Whether a text is a report as `save` wrote it. Releases up to 29776aa wrote no seal.
pub fn is_own(text: &str) -> bool {
    let is_unchanged = text
        .rsplit_once(SEAL)
        .is_none_or(|(report, _)| sealed(report) == text);
    text.starts_with("# stackquake\n\n```") && is_unchanged
}

pub fn save(results: &Results, folder: &Path, path: &Path) -> Result<()> {
    write_whole(path, sealed(&text(results, folder)).as_bytes())
}

fn sealed(report: &str) -> String {
    format!(
        "{report}{SEAL}{} -->\n",
        hex::encode(&Sha256::digest(report)[..8])
    )
}

fn text(results: &Results, folder: &Path) -> String {
    let mut text = format!(
        "# stackquake\n\n{}",
        fenced("text", &terminal::summary(results, None))
    );
    if results
        .cases
        .iter()
        .any(|case| !["aws", CaseInfo::SERVER].contains(&case.cloud.as_str()))
    {
        text += "This ran on an emulator, and not on AWS.\n\n";
    }
    // Each part has its heading, and is either text to fence or a report that is Markdown already.
    let mut parts = vec![(Some("To do"), todo::text(results, folder))];
    parts.extend(
        upstream::reports(results, folder)
            .take(MOST_REPORTS)
            .map(|(_, report)| (None, report)),
    );
    let headings = [
        (Verdict::Fail, "Failed"),
        (Verdict::Inconclusive, "Inconclusive"),
        (Verdict::Pass, "Fixed"),
        (Verdict::Known, "Known"),
        (Verdict::Skipped, "Skipped"),
    ];
    for (verdict, heading) in headings {
        let own = results
            .listed_cases()
            .filter(|case| case.judgement.verdict == verdict);
        let own = own.filter(|case| verdict != Verdict::Pass || !case.fixed.is_empty());
        parts.extend(own.map(|case| (Some(heading), terminal::case(case, false))));
    }
    parts.retain(|(_, part)| !part.is_empty());
    for (index, (heading, part)) in parts.iter().enumerate() {
        let room = LONGEST.saturating_sub(text.len());
        match heading {
            Some(heading) => {
                if index == 0 || parts[index - 1].0 != Some(*heading) {
                    text += &format!("## {heading}\n\n");
                }
                text += &fenced("text", &part[..part.floor_char_boundary(room)]);
            }
            None if part.len() < room => text += &format!("{part}\n"),
            None => {}
        }
        if part.len() >= room {
            return text + "The rest is in `report.html`.\n";
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::CaseInfo;
    use crate::results::CaseResult;

    #[test]
    fn a_message_cannot_leave_its_fence_and_a_long_run_still_fits_an_issue() {
        let case = CaseResult::unrecorded(CaseInfo::default(), "```\n# @someone".into());
        let one = text(&Results::new(vec![case.clone()]), Path::new(""));
        assert!(
            one.contains("## Inconclusive\n\n````text\n") && one.ends_with("\n````\n\n"),
            "{one}"
        );
        let many = text(&Results::new(vec![case; 2000]), Path::new(""));
        assert!(many.len() < 65_536 && many.ends_with("The rest is in `report.html`.\n"));
    }
}
