//! Findings as SARIF 2.1.0, which code hosts show beside the lines of a pull request.
//!
//! Each distinct finding is one result, and each kind of finding is one rule.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::terminal::visible;
use super::words::said;
use crate::check::{Blame, Finding, Weight};
use crate::history::FindingKind;
use crate::results::{CaseResult, Example, Results};
use crate::support::write_whole;

const TOOL: &str = "stackquake";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// Whether a text is a log that `save` wrote, to which no other tool has added a run.
pub fn is_own(text: &str) -> bool {
    let log: Value = serde_json::from_str(text).unwrap_or_default();
    let runs = log["runs"].as_array().map_or(&[][..], Vec::as_slice);
    matches!(runs, [run] if run["tool"]["driver"]["name"] == TOOL)
}

pub fn save(results: &Results, path: &Path) -> Result<()> {
    write_whole(path, format!("{:#}\n", log(results)).as_bytes())
}

fn log(results: &Results) -> Value {
    let patterns = results.patterns();
    let examples = patterns.iter().flat_map(|pattern| &pattern.examples);
    // The sandbox's own faults say nothing about the user's code.
    let examples = examples
        .filter(|example| example.finding.blame != Blame::Sandbox)
        .unique_by(|example| example.signature)
        .collect_vec();
    let kinds = examples.iter().map(|example| example.finding.kind).unique();
    let doubts = results.doubts(&results.ledger());
    let notifications = doubts
        .iter()
        .map(|doubt| json!({ "level": "error", "message": message(&[doubt.to_string()]) }));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": TOOL,
                "version": results.stackquake,
                "rules": kinds.map(rule).collect_vec(),
            } },
            "invocations": [{
                "executionSuccessful": doubts.is_empty(),
                "toolExecutionNotifications": notifications.collect_vec(),
            }],
            "results": examples.iter().copied().map(result).collect_vec(),
        }],
    })
}

fn rule(kind: FindingKind) -> Value {
    let summary = summary_of(kind);
    json!({
        "id": kind,
        "shortDescription": { "text": summary },
        "fullDescription": { "text": summary },
        "help": { "text": format!("{summary}. stackquake's manual explains `{kind}` in docs/findings.md.") },
    })
}

fn summary_of(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::Orphan => "An object exists, but is in no state",
        FindingKind::Alias => "Two resources manage one object",
        FindingKind::Ghost => "State has an object that does not exist",
        FindingKind::Mismatch => "State has another value than the cloud",
        FindingKind::LostUpdate => "A refused update is saved as done",
        FindingKind::MissedDrift => "A change out of band goes unnoticed",
        FindingKind::UnstablePlan => "The plan is not empty after an apply",
        FindingKind::Stuck => "Commands keep failing after a fault has passed",
        FindingKind::Leak => "A destroy leaves an object behind",
        FindingKind::Hang => "A command does not end within its timeout",
        FindingKind::Crash => "A command panics",
        FindingKind::WriteOnRead => "A plan or a refresh writes to the cloud",
        FindingKind::CorruptState => "The engine cannot read its own state",
        FindingKind::Residue => "An update ends otherwise than a fresh apply",
        FindingKind::Expectation => "A step does not end as expected",
        FindingKind::GaveUp => "A temporary error is not retried",
        FindingKind::BreakingChange => "The schema breaks programs that the old build accepts",
    }
}

fn result(example: &Example<'_>) -> Value {
    let Example { case, finding, .. } = *example;
    let level = match finding.weight {
        Weight::Fails => "error",
        Weight::Undecided => "warning",
        Weight::Excused | Weight::Ignored => "note",
    };
    let mut result = json!({
        "ruleId": finding.kind,
        "level": level,
        "message": message(&description(example)),
        "locations": [location(case, finding)],
        "partialFingerprints": { "stackquakeSignature/v1": finding.signature },
        "properties": { "blame": finding.blame, "case": case.id() },
    });
    if let Some(is_new) = finding.new {
        result["baselineState"] = if is_new { "new" } else { "unchanged" }.into();
    }
    result
}

fn description(example: &Example<'_>) -> Vec<String> {
    let Example { case, finding, .. } = *example;
    let mut lines = vec![example.title()];
    if !case.is_breaking_change() {
        lines.push(said(&finding.engine, &finding.message));
        lines.push(format!("Trigger: {}", case.trigger()));
    }
    lines.push(format!(
        "Blame: {}, since {}.",
        finding.blame, finding.reason
    ));
    if !case.rerun.is_empty() {
        lines.push(format!("Rerun: {}", case.rerun));
    }
    lines
}

/// A message of plain text. SARIF would read square brackets as a link, which a provider's or a cloud's text must not
/// become.
fn message(lines: &[String]) -> Value {
    let text = visible(lines).join("\n");
    json!({ "text": text.replace('[', r"\[").replace(']', r"\]") })
}

/// The finding's site in the provider's source. GitHub refuses a log in which a result has no location, so a finding
/// with no site points to its line of the suite, or else to the suite as a whole.
fn location(case: &CaseResult, finding: &Finding) -> Value {
    if let Some(site) = &finding.site {
        return json!({
            "physicalLocation": physical_location(&site.file, site.line as usize),
            "logicalLocations": [{ "fullyQualifiedName": site.function, "kind": "function" }],
        });
    }
    let physical = match &finding.place {
        Some(place) => physical_location(&place.file, place.line),
        None => physical_location(&case.file, 1),
    };
    json!({ "physicalLocation": physical })
}

fn physical_location(file: &str, line: usize) -> Value {
    let path = utf8_percent_encode(file.trim_start_matches("./"), ESCAPED_IN_PATHS);
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    json!({
        "artifactLocation": { "uri": format!("{scheme}{path}") },
        "region": { "startLine": line.max(1) },
    })
}

#[cfg(test)]
mod tests {
    use stackquake_judge::testing::{applied, orphaned};

    use super::*;
    use crate::model::Site;

    /// The only result of a run whose one finding has been edited.
    fn result_after(edit: impl Fn(&mut Finding)) -> Value {
        let mut case = CaseResult::judge(&orphaned().history(), None);
        case.file = "./my suites/a#1.yaml".into();
        case.judgement.findings.truncate(1);
        edit(&mut case.judgement.findings[0]);
        log(&Results::new(vec![case]))["runs"][0]["results"][0].clone()
    }

    #[test]
    fn a_finding_is_an_error_at_its_site() {
        let result = result_after(|finding| {
            finding.site = Some(Site {
                file: "internal/iam/group.go".into(),
                line: 84,
                function: "iam.resourceGroupCreate".into(),
            });
        });
        assert_eq!(result["ruleId"], "orphan");
        assert_eq!(result["level"], "error");
        assert_eq!(
            result["locations"][0]["physicalLocation"],
            json!({ "artifactLocation": { "uri": "internal/iam/group.go" }, "region": { "startLine": 84 } })
        );
    }

    #[test]
    fn a_finding_with_no_site_points_to_its_suite() {
        let location = &result_after(|finding| finding.place = None)["locations"][0];
        assert_eq!(
            location["physicalLocation"]["artifactLocation"]["uri"],
            "my%20suites/a%231.yaml"
        );
    }

    #[test]
    fn a_finding_that_the_old_build_has_is_only_a_note() {
        let result = result_after(|finding| {
            finding.new = Some(false);
            finding.weight = Weight::Excused;
        });
        assert_eq!(result["level"], "note");
        assert_eq!(result["baselineState"], "unchanged");
    }

    #[test]
    fn a_providers_text_makes_no_link() {
        let result =
            result_after(|finding| finding.message = "[here](https://example.test)".into());
        let text = result["message"]["text"].as_str().unwrap();
        assert!(text.contains(r"\[here\](https"), "{text}");
    }

    #[test]
    fn a_pass_has_no_results_and_a_run_that_tried_nothing_is_not_successful() {
        let passed = log(&Results::new(vec![CaseResult::judge(
            &applied().history(),
            None,
        )]));
        assert_eq!(passed["runs"][0]["results"], json!([]));
        assert_eq!(
            passed["runs"][0]["invocations"][0]["executionSuccessful"],
            true
        );
        let empty = log(&Results::new(Vec::new()));
        assert_eq!(
            empty["runs"][0]["invocations"][0]["executionSuccessful"],
            false
        );
    }

    #[test]
    fn another_tools_log_is_not_ours() {
        let own = log(&Results::new(Vec::new())).to_string();
        assert!(is_own(&own));
        assert!(!is_own(&own.replace(TOOL, "CodeQL")));
        assert!(!is_own("notes"));
    }
}
