//! The to-do list that a report opens with, as text.
//!
//! A pattern's `standing` is the section of the report that it belongs in. Standings are ordered: the provider's bugs,
//! other new findings, unknown blame (`Unproven`), and then the rest, down to the sandbox's own faults (`OfSandbox`). A
//! *discovery* is one of an exploration's distinct findings, with its reproduction.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;

use super::terminal::{evidence, rerun, standing, visible};
use super::words::said;
use crate::check::{Finding, Standing, type_at};
use crate::results::{OnAws, Pattern, Results, Untried, Why};
use crate::support::{counted, one_line, shortened};

const MOST_LISTED: usize = 20;
const LONGEST_EXAMPLE: usize = 240;
const REFUTED: &str = "Not seen again with --isolated, so not counted";

/// The patterns under their headings, then what is fixed and what was left out. `out` is the run's folder.
pub fn text(results: &Results, out: &Path) -> String {
    let mut lines = Vec::new();
    let patterns = results.patterns();
    let mut sections = IndexMap::<_, Vec<_>>::new();
    for pattern in &patterns {
        let section = sections.entry(heading(results, pattern)).or_default();
        section.extend(indented(&pattern_lines(results, pattern, out)));
    }
    for (heading, section) in sections {
        lines.push(format!("\n{heading}"));
        lines.extend(section);
    }
    lines.extend(short_list(REFUTED, &refuted_signatures(results)));
    lines.extend(short_list(
        "Fixed since the baseline",
        &fixed_signatures(results),
    ));
    lines.extend(short_list("On AWS", &on_aws(&results.on_aws)));
    if results.explore.is_some() {
        lines.extend(not_tried(&results.ledger().untried()));
    }
    visible(&lines).join("\n")
}

/// The heading that a pattern goes under. That of an excused pattern says what excuses it.
fn heading<'a>(results: &Results, pattern: &'a Pattern<'_>) -> &'a str {
    if !pattern.known {
        &pattern.section
    } else if !pattern.examples[0].finding.known {
        "Also in the build of --against"
    } else if results.baseline.is_none() {
        "Listed under `known` in their suites"
    } else if results.explore.is_some() {
        "Accepted in the baseline file"
    } else {
        "Accepted in the baseline file, or listed under `known`"
    }
}

fn indented(texts: &[String]) -> Vec<String> {
    let lines = texts.iter().flat_map(|text| text.lines());
    lines.map(|line| format!("  {line}")).collect()
}

/// The signatures of an exploration's findings that did not show again with `--isolated`.
fn refuted_signatures(results: &Results) -> Vec<String> {
    let discoveries = results
        .explore
        .iter()
        .flat_map(|exploration| &exploration.findings);
    let refuted = discoveries.filter(|found| found.confirmed == Some(false));
    refuted
        .map(|found| found.finding.signature.to_string())
        .collect()
}

/// The findings that the `--against` build or the baseline file has, and that this run lacks.
fn fixed_signatures(results: &Results) -> Vec<String> {
    let mut signatures = Vec::new();
    if let Some(exploration) = &results.explore {
        signatures.extend(
            exploration
                .fixed
                .iter()
                .map(|old| old.finding.signature.to_string()),
        );
    }
    if let Some(baseline) = &results.baseline {
        signatures.extend(baseline.fixed.iter().map(ToString::to_string));
    }
    signatures
}

/// A heading with up to `MOST_LISTED` items and a count of the rest, or no lines if there are no items.
fn short_list(heading: &str, items: &[String]) -> Vec<String> {
    if items.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("\n{heading}")];
    for item in items.iter().take(MOST_LISTED) {
        lines.push(format!("  {item}"));
    }
    if items.len() > MOST_LISTED {
        lines.push(format!(
            "  and {} more, in results.json",
            items.len() - MOST_LISTED
        ));
    }
    lines
}

/// What `explore --list` can already tell will not be tried.
pub fn untried_in_plan(results: &Results) -> String {
    let mut groups = results.ledger().untried();
    groups.retain(|group| group.why != Why::NotSelected);
    visible(&not_tried(&groups)).join("\n")
}

fn not_tried(groups: &[Untried]) -> Vec<String> {
    if groups.is_empty() {
        return Vec::new();
    }
    let mut lines = vec!["\nNot tried".to_owned()];
    lines.extend(groups.iter().flat_map(untried));
    lines
}

/// The lines for one group of untried entries: their count and reason, and then the examples.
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

/// One line for each finding that was run again in a real account.
pub fn on_aws(reruns: &[OnAws]) -> Vec<String> {
    let mut lines = Vec::new();
    for rerun in reruns {
        let mut line = format!("{}: {} ({})", rerun.outcome, rerun.signature, rerun.case);
        if let Some(reason) = &rerun.reason {
            line += &format!(": {reason}");
        }
        lines.push(line);
    }
    lines
}

/// The lines for one pattern: its title and its resource types. A fault of the sandbox adds only its reason. Otherwise,
/// in an exploration, a pattern that is not accepted also gets an example finding and a rerun command, since the trials
/// are not printed one by one. The example has its evidence if it is the provider's bug, is new, or is of unknown
/// blame.
fn pattern_lines(results: &Results, pattern: &Pattern<'_>, out: &Path) -> Vec<String> {
    // A pattern has an example for each signature, and those that are not known come first.
    let example = pattern.examples[0];
    let mut lines = vec![format!(
        "{} (blame: {}{})",
        pattern.title,
        pattern.blame,
        standing(example.finding)
    )];
    if !pattern.types.is_empty() {
        let mut line = format!("  in {}", pattern.types.iter().take(MOST_LISTED).join(", "));
        if pattern.types.len() > MOST_LISTED {
            line += &format!(" and {} more", pattern.types.len() - MOST_LISTED);
        }
        lines.push(line);
    }
    if pattern.standing == Standing::OfSandbox
        || example.finding.rests_on_guess && !example.case.has_sound_findings()
    {
        lines.push(format!(
            "  {}",
            shortened(&one_line(&example.finding.reason), LONGEST_EXAMPLE)
        ));
        return lines;
    }
    let Some(found) = results.discovery(example.signature) else {
        return lines;
    };
    // A bug that the old build has too still wants a fix, unless the user has accepted it.
    if pattern.known && (example.finding.known || pattern.standing != Standing::Bug) {
        return lines;
    }

    let mut details = vec![said(&example.finding.engine, &example.finding.message)];
    if pattern.standing <= Standing::Unproven {
        // The evidence of a fault has its call, and that of an edit has no values.
        if example.finding.fault.is_none() && !example.case.is_breaking_change() {
            details.push(format!(
                "trigger: {}",
                shortened(&one_line(&example.case.trigger()), LONGEST_EXAMPLE)
            ));
        }
        details.extend(evidence(example.finding));
    }
    // A finding of a program's own fault-free run has no suite in `repro/`, and is shown again by that run.
    let command = match &found.repro {
        Some(file) => rerun(example.case, &out.join(file)),
        None => example.case.rerun.clone(),
    };
    details.push(format!("rerun: {command}"));
    if pattern.standing < Standing::Unproven {
        details.extend(others_of_one_type(pattern));
    }
    lines.extend(indented(&details));
    lines
}

/// A line for each further finding of a type that has several in the pattern. The list of types does not show those.
fn others_of_one_type(pattern: &Pattern<'_>) -> Vec<String> {
    let findings = pattern.examples.iter().map(|example| example.finding);
    let type_of = |finding: &Finding| finding.resource.as_deref().map(type_at);
    let counts = findings.clone().counts_by(type_of);
    let others = findings
        .skip(1)
        .filter(|finding| counts[&type_of(finding)] > 1);
    let line = |finding: &Finding| {
        let reason = shortened(&one_line(&finding.reason), LONGEST_EXAMPLE);
        format!("also in {}: {reason}", type_of(finding).unwrap_or_default())
    };
    others.take(MOST_LISTED).map(line).collect()
}
