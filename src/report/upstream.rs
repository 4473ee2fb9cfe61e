//! One finding as Markdown that stands alone, ready to be sent to a provider's maintainers.

use std::path::Path;

use itertools::Itertools;

use super::fence::fenced;
use super::terminal::{self, visible};
use super::words::{said, worded};
use crate::check::{Finding, Standing};
use crate::history::CaseInfo;
use crate::history::{FindingKind, Reproduction};
use crate::model::EngineKind;
use crate::results::{CaseResult, Results};

/// The last line of every report.
pub(super) const ENDING: &str = "Found with stackquake.\n";

/// A report on each distinct finding that is the provider's bug or fails its case, with a name for its file.
pub(super) fn reports<'a>(
    results: &'a Results,
    folder: &'a Path,
) -> impl Iterator<Item = (String, String)> + 'a {
    let patterns = results
        .patterns()
        .into_iter()
        .filter(|pattern| results.explore.is_none() || pattern.standing <= Standing::New);
    patterns
        .flat_map(|pattern| pattern.examples)
        .map(move |example| {
            let (case, finding) = (example.case, example.finding);
            let found = results.discovery(&finding.signature);
            let repro = found
                .and_then(|found| found.repro.as_ref())
                .map(|file| terminal::rerun(case, &folder.join(file)));
            let text = report(
                case,
                finding,
                found.map_or(&case.reproduction, |it| &it.reproduction),
                repro.as_ref().unwrap_or(&case.rerun),
            );
            (format!("{}-{}", finding.kind, safe_type(finding)), text)
        })
}

/// The type, with nothing in it that a heading or a file's name would take for syntax.
fn safe_type(finding: &Finding) -> String {
    let name = finding.setting.type_name.as_deref().unwrap_or("unknown");
    name.chars()
        .take(100)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect()
}

fn report(case: &CaseResult, finding: &Finding, sources: &Reproduction, rerun: &str) -> String {
    let block = |lines: Vec<String>| fenced("text", &visible(&lines).join("\n"));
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
    let tools = terminal::tools(case)
        .split(", ")
        .map(str::to_owned)
        .collect_vec();
    text += &format!(
        "### Versions\n\n{}",
        block(
            [
                tools,
                case.sdks
                    .iter()
                    .map(|(name, version)| format!("{name} {version}, the Python SDK"))
                    .collect(),
                vec![format!("stackquake {}", env!("CARGO_PKG_VERSION"))]
            ]
            .concat()
        )
    );
    let (language, ending) = match case.engine == EngineKind::Pulumi.name() {
        true => (
            "python",
            "with no fault: pulumi preview --refresh, pulumi up --refresh for any changes, and pulumi destroy",
        ),
        false => ("hcl", "with no fault: plan, apply any changes, and destroy"),
    };
    let program = sources
        .program
        .as_ref()
        .map(|program| fenced(language, program));
    text += &format!(
        "### Program\n\n{}",
        program
            .as_deref()
            .unwrap_or("It has several files or may hold a secret, so it is not quoted here.\n\n")
    );
    let steps = case.steps.iter().map(String::as_str).chain([ending]);
    text += &format!(
        "### Steps\n\n{}",
        block(
            steps
                .enumerate()
                .map(|(at, step)| format!("{}. {step}", at + 1))
                .collect()
        )
    );
    text += &format!(
        "### Expected\n\n{}\n\n",
        said(&case.engine, expected(finding.kind))
    );
    let effects = finding
        .consequences
        .iter()
        .map(|effect| format!("so: {}", effect.message));
    let actual = [finding.message.clone()]
        .into_iter()
        .chain(finding.urn.clone())
        .chain(effects)
        .chain([format!("why {}: {}", finding.blame, finding.reason)]);
    text += &format!(
        "### Actual\n\n{}",
        block(actual.chain(finding.detail.clone()).collect())
    );
    let calls = finding
        .timeline
        .iter()
        .map(|it| format!("{:7.2}s  {}", it.at, it.text))
        .collect_vec();
    if !calls.is_empty() {
        text += &format!("### The calls that matter\n\n{}", block(calls));
    }
    text += "### To see it again\n\n";
    text += &match &sources.suite {
        Some(suite) => format!(
            "Save this as `repro.yaml`, and run `{}`.\n\n{}",
            terminal::rerun(case, Path::new("repro.yaml")),
            fenced("yaml", suite)
        ),
        None => fenced("sh", rerun),
    };
    text + ENDING
}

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
