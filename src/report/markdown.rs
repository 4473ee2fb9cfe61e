//! Results as Markdown, for a job's summary or an upstream issue. What a provider or a cloud said stays in code fences.

use std::path::Path;

use anyhow::Result;

use super::terminal;
use crate::check::Verdict;
use crate::results::Results;
use crate::support::write_whole;

/// GitHub takes 65,536 characters in an issue.
const LONGEST: usize = 60_000;

pub fn save(results: &Results, folder: &Path, path: &Path) -> Result<()> {
    write_whole(path, text(results, folder).as_bytes())
}

fn text(results: &Results, folder: &Path) -> String {
    let mut text = format!("## stackquake\n\n{}", fenced(&terminal::summary(results, None)));
    if results.cases.iter().any(|case| case.cloud != "aws") {
        text += "This ran on an emulator, and not on AWS.\n\n";
    }
    let mut parts: Vec<_> =
        results.explore.iter().map(|own| ("Findings", terminal::exploration(own, folder))).collect();
    let headings = [
        (Verdict::Fail, "Failed"),
        (Verdict::Inconclusive, "Inconclusive"),
        (Verdict::Pass, "Fixed"),
        (Verdict::Known, "Known"),
        (Verdict::Skipped, "Skipped"),
    ];
    for (verdict, heading) in headings {
        let own = results.listed_cases().filter(|case| case.judgement.verdict == verdict);
        let own = own.filter(|case| verdict != Verdict::Pass || !case.fixed.is_empty());
        parts.extend(own.map(|case| (heading, terminal::case(case, false))));
    }
    parts.retain(|(_, part)| !part.is_empty());
    for (index, (heading, part)) in parts.iter().enumerate() {
        let room = LONGEST.saturating_sub(text.len());
        if index == 0 || parts[index - 1].0 != *heading {
            text += &format!("### {heading}\n\n");
        }
        text += &fenced(part[..part.floor_char_boundary(room)].trim_start_matches('\n'));
        if part.len() >= room {
            return text + "The rest is in `report.html`.\n";
        }
    }
    text
}

fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}\n\n")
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
        assert!(one.contains("### Inconclusive\n\n````text\n") && one.ends_with("\n````\n\n"), "{one}");
        let many = text(&Results::new(vec![case; 2000]), Path::new(""));
        assert!(many.len() < 65_536 && many.ends_with("The rest is in `report.html`.\n"));
    }
}
