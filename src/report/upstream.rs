//! One finding as Markdown that stands alone, ready to be sent to a provider's maintainers.
//!
//! A `Reproduction` holds the text of a suite and of a program that show the finding, where those can be quoted. `said`
//! and `worded` put a message or a finding into its engine's terms, such as `up` for "apply" under Pulumi.

use std::path::Path;

use itertools::Itertools;

use super::fence::fenced;
use super::plain::Plain;
use super::terminal::{self, visible};
use super::words::{said, worded};
use crate::check::{Finding, Standing};
use crate::history::{CaseInfo, FindingKind, Reproduction};
use crate::model::EngineKind;
use crate::results::{CaseResult, Example, Results};
use crate::support::one_line;

/// The last line of every report.
pub(super) const ENDING: &str = "Found with stackquake.\n";

pub(super) struct Report {
    /// The name of the report's file without its ending, such as `01-orphan-aws_iam_user`.
    pub name: String,
    pub text: String,
    /// The programs that show the finding with the engine alone, each by its path in a folder of that name.
    pub programs: Vec<(String, String)>,
}

/// Renders a report on each distinct finding. An exploration gets reports only for the provider's bugs and for other
/// new findings. `folder` is the run's folder, for the rerun commands.
pub(super) fn reports(results: &Results, folder: &Path) -> Vec<Report> {
    let mut reports = Vec::new();
    for pattern in results.patterns() {
        // Whoever changed a schema needs no report of it.
        let is_minor = results.explore.is_some() && pattern.standing > Standing::New;
        if is_minor || pattern.kind == FindingKind::BreakingChange {
            continue;
        }
        for example in pattern.examples {
            let Example { case, finding, .. } = example;
            // An exploration keeps a reproduction for each finding. Otherwise the case's own is used.
            let found = results.discovery(&finding.signature);
            let sources = found.map_or(&case.reproduction, |found| &found.reproduction);
            let rerun = match found.and_then(|found| found.repro.as_ref()) {
                Some(file) => terminal::rerun(case, &folder.join(file)),
                None => case.rerun.clone(),
            };
            let number = reports.len() + 1;
            let plain = Plain::of(example, sources, number);
            reports.push(Report {
                name: format!("{number:02}-{}-{}", finding.kind, safe_type(finding)),
                text: report(example, sources, plain.as_ref(), &rerun),
                programs: plain.as_ref().map(Plain::files).unwrap_or_default(),
            });
        }
    }
    reports
}

/// The finding's resource type, made safe for a file name: at most 100 letters, digits and `_`.
fn safe_type(finding: &Finding) -> String {
    let name = finding.setting.type_name.as_deref().unwrap_or("unknown");
    name.chars()
        .take(100)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect()
}

/// Renders one finding as a Markdown bug report: versions, program, steps, expected and actual behaviour, and how to
/// reproduce it. The `rerun` command is given only if `sources` has no suite to quote.
fn report(
    example: Example<'_>,
    sources: &Reproduction,
    plain: Option<&Plain<'_>>,
    rerun: &str,
) -> String {
    let case = example.case;
    let finding = &worded(example.finding);
    // A title may have a provider's or a program's own words, which must not be read as Markdown.
    let title = visible(&[one_line(&example.title())])
        .concat()
        .replace('`', "'");
    let mut text = format!("## `{title}`\n\n");
    text += match case.cloud.as_str() {
        "aws" => "This was seen on AWS.\n\n",
        CaseInfo::SERVER => "This was seen on the real server.\n\n",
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
    if let Some(site) = &finding.site {
        text += &section("Where in the source", &[site.to_string()]);
    }
    if !finding.witness.is_empty() {
        let calls = finding.witness.iter().map(terminal::witnessed);
        text += &section("The calls that show it", &calls.collect_vec());
    }
    if !finding.timeline.is_empty() {
        let events = finding
            .timeline
            .iter()
            .map(|event| format!("{:7.2}s  {}", event.at, event.text));
        text += &section("Timeline", &events.collect_vec());
    }
    if let Some(plain) = plain {
        text += &plain.sections();
    }
    text += "### To see it with stackquake\n\n";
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
    let steps = case
        .steps
        .iter()
        .map(|step| step.text.as_str())
        .chain([ending]);
    steps
        .enumerate()
        .map(|(index, step)| format!("{}. {step}", index + 1))
        .collect()
}

/// What happened, and why the finding has its blame.
fn actual(finding: &Finding) -> Vec<String> {
    let mut lines = vec![finding.message.clone()];
    lines.extend(finding.urn.clone());
    lines.extend(terminal::planned_values(finding));
    for effect in &finding.consequences {
        lines.push(format!("so: {}", effect.message));
    }
    lines.push(format!("why {}: {}", finding.blame, finding.reason));
    if let Some(question) = &finding.question {
        lines.push(format!("to settle: {question}"));
    }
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
        FindingKind::BreakingChange => "A program that the old build accepts is still valid.",
    }
}
