//! The to-do list that a report opens with, as text.

use std::path::Path;

use itertools::Itertools;

use super::terminal::{finding, rerun, visible};
use crate::check::Standing;
use crate::results::{OnAws, Pattern, Results, Untried, Why};
use crate::support::{counted, one_line, shortened};

const MOST_LISTED: usize = 20;
const LONGEST_EXAMPLE: usize = 240;
const REFUTED: &str = "Not seen again with --isolated, so not counted";
const KNOWN: &str = "Known";

/// The patterns under their headings, then what is fixed and what was left out. `out` is the run's folder.
pub fn text(results: &Results, out: &Path) -> String {
    let mut lines = Vec::new();
    let patterns = results.patterns();
    for (heading, own) in &patterns
        .iter()
        .chunk_by(|it| if it.known { KNOWN } else { &it.section })
    {
        lines.push(format!("\n{heading}"));
        let own = own.flat_map(|it| pattern(results, it, out)).collect_vec();
        lines.extend(
            own.iter()
                .flat_map(|text| text.lines())
                .map(|line| format!("  {line}")),
        );
    }
    let explored = results.explore.iter();
    let refuted = explored
        .clone()
        .flat_map(|own| &own.findings)
        .filter(|found| found.confirmed == Some(false));
    let fixed = explored
        .flat_map(|own| &own.fixed)
        .map(|old| &old.finding.signature)
        .chain(results.baseline.iter().flat_map(|it| &it.fixed));
    let lists = [
        (
            REFUTED,
            refuted
                .map(|found| found.finding.signature.to_string())
                .collect(),
        ),
        (
            "Fixed since the baseline",
            fixed.map(ToString::to_string).collect(),
        ),
        ("On AWS", on_aws(&results.on_aws)),
    ];
    for (heading, own) in lists {
        lines.extend((!own.is_empty()).then(|| format!("\n{heading}")));
        lines.extend(own.iter().take(MOST_LISTED).map(|line| format!("  {line}")));
        let more = own.len().saturating_sub(MOST_LISTED);
        lines.extend((more > 0).then(|| format!("  and {more} more, in results.json")));
    }
    if results.explore.is_some() {
        lines.extend(not_tried(&results.ledger().untried()));
    }
    visible(&lines).join("\n")
}

/// What `explore --list` can already tell will not be tried.
pub fn untried_in_plan(results: &Results) -> String {
    let mut groups = results.ledger().untried();
    groups.retain(|group| group.why != Why::NotSelected);
    visible(&not_tried(&groups)).join("\n")
}

fn not_tried(groups: &[Untried]) -> Vec<String> {
    let heading = (!groups.is_empty()).then(|| "\nNot tried".to_owned());
    heading
        .into_iter()
        .chain(groups.iter().flat_map(untried))
        .collect()
}

fn untried(group: &Untried) -> Vec<String> {
    let excuse = group
        .excuse
        .map(|excuse| format!(" ({excuse})"))
        .unwrap_or_default();
    let mut lines = vec![format!(
        "  {}: {}{excuse}",
        counted(group.count, &group.unit.to_string()),
        group.text
    )];
    for example in &group.examples {
        lines.push(format!(
            "    {}",
            shortened(&one_line(example), LONGEST_EXAMPLE)
        ));
    }
    lines
}

pub fn on_aws(marks: &[OnAws]) -> Vec<String> {
    let line = |OnAws {
                    signature,
                    case,
                    outcome,
                    reason,
                }: &OnAws| {
        format!(
            "{outcome}: {signature} ({case}){}",
            reason.iter().map(|why| format!(": {why}")).join("")
        )
    };
    marks.iter().map(line).collect()
}

/// An exploration shows its cases nowhere else, so each of its patterns comes with one example.
fn pattern(results: &Results, pattern: &Pattern<'_>, out: &Path) -> Vec<String> {
    let example = pattern.examples[0];
    let mut lines = vec![format!(
        "{} (blame: {}{})",
        pattern.title,
        pattern.blame,
        super::terminal::standing(example.finding)
    )];
    let (shown, more) = pattern.types.split_at(pattern.types.len().min(MOST_LISTED));
    let more = if more.is_empty() {
        String::new()
    } else {
        format!(" and {} more", more.len())
    };
    lines.extend((!shown.is_empty()).then(|| format!("  in {}{more}", shown.join(", "))));
    let Some(found) = results
        .discovery(example.signature)
        .filter(|_| !pattern.known)
    else {
        return lines;
    };
    let mut text = finding(example.finding);
    text[0] = super::words::said(&example.finding.engine, &example.finding.message);
    text.truncate(if pattern.standing <= Standing::Unproven {
        usize::MAX
    } else {
        1
    });
    // A finding of a program's own fault-free run has no suite in `repro/`, and is shown again by that run.
    let command = found
        .repro
        .as_ref()
        .map_or(example.case.rerun.clone(), |file| {
            rerun(example.case, &out.join(file))
        });
    text.push(format!("rerun: {command}"));
    lines.extend(
        text.iter()
            .flat_map(|text| text.lines())
            .map(|line| format!("  {line}")),
    );
    lines
}
