//! One finding as Markdown that stands alone, ready to be sent to a provider's maintainers.
//!
//! A `Reproduction` holds the text of a suite and of a program that show the finding, where those can be quoted. `said`
//! and `worded` put a message or a finding into its engine's terms, such as `up` for "apply" under Pulumi.

use std::path::Path;

use itertools::Itertools;

use super::fence::fenced;
use super::terminal::{self, visible};
use super::words::{said, worded};
use crate::check::{Finding, Standing};
use crate::history::{CaseInfo, FindingKind, Reproduction};
use crate::model::EngineKind;
use crate::results::{CaseResult, Example, Results};

/// The last line of every report.
pub(super) const ENDING: &str = "Found with stackquake.\n";

/// Renders a report on each distinct finding, and returns each with a name for its file. An exploration gets reports
/// only for the provider's bugs and for other new findings. `folder` is the run's folder, for the rerun commands.
pub(super) fn reports(results: &Results, folder: &Path) -> Vec<(String, String)> {
    let mut reports = Vec::new();
    for pattern in results.patterns() {
        if results.explore.is_some() && pattern.standing > Standing::New {
            continue;
        }
        for Example { case, finding, .. } in pattern.examples {
            // An exploration keeps a reproduction for each finding. Otherwise the case's own is used.
            let found = results.discovery(&finding.signature);
            let sources = found.map_or(&case.reproduction, |found| &found.reproduction);
            let rerun = match found.and_then(|found| found.repro.as_ref()) {
                Some(file) => terminal::rerun(case, &folder.join(file)),
                None => case.rerun.clone(),
            };
            let name = format!("{}-{}", finding.kind, safe_type(finding));
            reports.push((name, report(case, finding, sources, &rerun)));
        }
    }
    reports
}

/// The finding's resource type, made safe for a heading or a file name: at most 100 letters, digits and `_`.
fn safe_type(finding: &Finding) -> String {
    let name = finding.setting.type_name.as_deref().unwrap_or("unknown");
    name.chars()
        .take(100)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect()
}

/// Renders one finding as a Markdown bug report: versions, program, steps, expected and actual behaviour, and how to
/// reproduce it. The `rerun` command is given only if `sources` has no suite to quote.
fn report(case: &CaseResult, finding: &Finding, sources: &Reproduction, rerun: &str) -> String {
    let finding = &worded(finding);
    let fault = finding.setting.fault.unwrap_or("no fault");
    let mut text = format!(
        "## `{}`: {} ({fault}, during {})\n\n",
        safe_type(finding),
        finding.kind,
        finding.setting.phase
    );
    text += match case.cloud.as_str() {
        "aws" => "This was seen on AWS.\n\n",
        CaseInfo::SERVER => "This was seen on the real server, run on loopback.\n\n",
        _ => "This was seen on an emulator, and not on AWS.\n\n",
    };
    text += &section("Versions", &versions(case));
    text += &program_section(case, sources);
    text += &section("Steps", &steps(case));
    text += &format!(
        "### Expected\n\n{}\n\n",
        said(&case.engine, expected(finding.kind))
    );
    text += &section("Actual", &actual(finding));
    if !finding.timeline.is_empty() {
        let calls = finding
            .timeline
            .iter()
            .map(|event| format!("{:7.2}s  {}", event.at, event.text));
        text += &section("The calls that matter", &calls.collect_vec());
    }
    text += "### To see it again\n\n";
    match &sources.suite {
        Some(suite) => {
            let command = terminal::rerun(case, Path::new("repro.yaml"));
            text += &format!("Save this as `repro.yaml`, and run `{command}`.\n\n");
            text += &fenced("yaml", suite);
        }
        None => text += &fenced("sh", rerun),
    }
    text + ENDING
}

/// A heading, and lines in a block that keeps them from being read as Markdown.
fn section(heading: &str, lines: &[String]) -> String {
    format!(
        "### {heading}\n\n{}",
        fenced("text", &visible(lines).join("\n"))
    )
}

fn versions(case: &CaseResult) -> Vec<String> {
    let mut lines = terminal::tools(case)
        .split(", ")
        .map(str::to_owned)
        .collect_vec();
    for (name, version) in &case.sdks {
        lines.push(format!("{name} {version}, the Python SDK"));
    }
    lines.push(format!("stackquake {}", env!("CARGO_PKG_VERSION")));
    lines
}

fn is_pulumi(case: &CaseResult) -> bool {
    case.engine == EngineKind::Pulumi.name()
}

fn program_section(case: &CaseResult, sources: &Reproduction) -> String {
    let Some(program) = &sources.program else {
        return "### Program\n\nIt has several files or may hold a secret, so it is not quoted here.\n\n".into();
    };
    let language = if is_pulumi(case) { "python" } else { "hcl" };
    format!("### Program\n\n{}", fenced(language, program))
}

/// The case's own steps, and then those that end every case, with numbers.
fn steps(case: &CaseResult) -> Vec<String> {
    let ending = if is_pulumi(case) {
        "with no fault: pulumi preview --refresh, pulumi up --refresh for any changes, and pulumi destroy"
    } else {
        "with no fault: plan, apply any changes, and destroy"
    };
    let steps = case.steps.iter().map(String::as_str).chain([ending]);
    steps
        .enumerate()
        .map(|(index, step)| format!("{}. {step}", index + 1))
        .collect()
}

/// What happened, and why the finding has its blame.
fn actual(finding: &Finding) -> Vec<String> {
    let mut lines = vec![finding.message.clone()];
    lines.extend(finding.urn.clone());
    for effect in &finding.consequences {
        lines.push(format!("so: {}", effect.message));
    }
    lines.extend(terminal::grounds_for_blame(finding));
    lines.extend(finding.detail.clone());
    lines
}

/// The correct behaviour that a finding of this kind violates, for a report's "Expected" section.
fn expected(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::Orphan => {
            "Every object that the provider has made is in the state, or has been deleted."
        }
        FindingKind::Alias => "Each object belongs to one resource.",
        FindingKind::Ghost => "Every object that is in the state exists.",
        FindingKind::Mismatch => "After a refresh, the state has the values that the cloud has.",
        FindingKind::LostUpdate => "A change that the cloud refused is in the next plan again.",
        FindingKind::MissedDrift => {
            "The next plan notices a change that was made out of band, and the next apply undoes it."
        }
        FindingKind::UnstablePlan => "After a successful apply, the plan is empty.",
        FindingKind::Stuck => "Once the fault has passed, a plan, an apply and a destroy succeed.",
        FindingKind::Leak => "A successful destroy leaves nothing behind.",
        FindingKind::Hang => "The command ends within its timeout, with an error if need be.",
        FindingKind::Crash => "The command ends with a result or an error, and no panic.",
        FindingKind::WriteOnRead => "A plan or a refresh changes nothing in the cloud.",
        FindingKind::CorruptState => "The engine can read its own state, however a command ends.",
        FindingKind::Residue => {
            "An update leaves the cloud as a fresh apply of the same program does."
        }
        FindingKind::Expectation => "Each step ends as the suite expects.",
        FindingKind::GaveUp => "The provider tries again after a fault that passes.",
    }
}
