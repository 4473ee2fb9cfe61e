//! Results as text: each finding reads as a bug report.
//!
//! A *unit* is the kind of thing that a ledger entry is about, such as a case, a program or a trial. `said` and
//! `worded` put a message or a finding into its engine's terms, such as `up` for "apply" under Pulumi.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use console::Style;
use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::words::{said, worded};
use crate::check::{Exhibit, Finding, Verdict};
use crate::history::{CaseInfo, Difference, Entry, Event, FindingKind, NOTABLE_SKIP, Phase};
use crate::results::{CaseResult, Doubt, Ledger, Results, Since, Unit};
use crate::support::{counted, excerpt, path_argument, shell_word, shortened, spoken};

/// The summary names this many types with untested arguments at most, and this many arguments of each.
const MOST_UNTESTED: usize = 10;

/// A finding shows this many values of a plan at most, each cut to `LONGEST_VALUE` characters.
const MOST_VALUES: usize = 5;
const LONGEST_VALUE: usize = 120;

/// The whole stack of a panic is in `results.json`.
const STACK_LINES: usize = 12;

/// The part of an SDK's error that differs on every run and says nothing.
static REQUEST_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"operation error [^:]+: \w+, https response error StatusCode: \d+, RequestID: [^,]*, (HostID: [^,]*, )?").expect("a valid pattern")
});

/// A case's verdict line and its details.
pub fn case(result: &CaseResult, colour: bool) -> String {
    let (word, style) = match result.judgement.verdict {
        Verdict::Pass => ("PASS", Style::new().green()),
        Verdict::Fail => ("FAIL", Style::new().red()),
        Verdict::Known => ("KNOWN", Style::new().cyan()),
        Verdict::Inconclusive => ("INCONCLUSIVE", Style::new().yellow()),
        Verdict::Skipped => ("SKIP", Style::new().dim()),
    };

    let word = style
        .bold()
        .force_styling(colour)
        .apply_to(format!("{word:<5}"));
    let CaseResult {
        suite,
        name,
        cloud,
        seconds,
        ..
    } = result;
    let nth = nth(result.repeat);
    let tools = tools(result);
    let mut head = format!("{word} {suite}::{name}{nth}  [{tools}, {cloud}]  {seconds:.1}s");
    if result.virtual_seconds - seconds >= NOTABLE_SKIP {
        head += &format!(" ({} of virtual time)", spoken(result.virtual_seconds));
    }
    [head].into_iter().chain(details(result)).join("\n  ")
}

/// The engine and the providers with their versions, joined by commas. Only the engine's name is given if the case
/// recorded no executables.
pub(super) fn tools(result: &CaseResult) -> String {
    if result.binaries.is_empty() {
        return result.engine.clone();
    }
    let mut tools = Vec::new();
    for binary in &result.binaries {
        let mut tool = format!("{} {}", binary.name, binary.tool.version);
        if result.adapter && binary.name == "aws" {
            tool += " through the adapter";
        }
        tools.push(tool);
    }
    tools.join(", ")
}

/// The lines under a case's verdict: its findings, reasons and notes, and the command that reruns it.
pub fn details(result: &CaseResult) -> Vec<String> {
    let judgement = &result.judgement;
    let mut lines: Vec<_> = judgement.findings.iter().flat_map(finding).collect();
    for old in &result.fixed {
        lines.push(format!("fixed: {}: {}", old.kind, old.message));
    }
    for reason in &judgement.reasons {
        let reason = reason.to_string();
        let is_shown_by_finding = judgement
            .findings
            .iter()
            .any(|finding| finding.reason == reason);
        if !is_shown_by_finding {
            lines.push(said(&result.engine, &reason));
        }
    }
    if !judgement.unchecked.is_empty() {
        lines.push(format!("unchecked: {}", judgement.unchecked.join(", ")));
    }
    if !judgement.refused_hosts.is_empty() {
        lines.push(format!(
            "refused hosts: {}",
            judgement.refused_hosts.join(", ")
        ));
    }
    if !result.modelled.is_empty() {
        lines.push(format!("modelled: {}", result.modelled.iter().join(", ")));
    }
    for note in &judgement.notes {
        lines.push(format!("note: {note}"));
    }
    if !matches!(judgement.verdict, Verdict::Pass | Verdict::Skipped) && !result.rerun.is_empty() {
        lines.push(format!("rerun: {}", result.rerun));
    }
    visible(&lines)
}

/// The command that runs a suite which reproduces a case.
pub(super) fn rerun(case: &CaseResult, suite: &Path) -> String {
    let trust = if case.flags.iter().any(|flag| flag == "--trust-program") {
        " --trust-program"
    } else {
        ""
    };
    format!(
        "stackquake run {}{trust}",
        shell_word(&path_argument(suite))
    )
}

/// Makes text safe to print: splits it into lines, replaces control characters with spaces, and drops the SDK's request
/// ids. Messages quote providers and clouds, whose text could hold terminal escape sequences.
pub fn visible(lines: &[String]) -> Vec<String> {
    let visible = |line: &str| {
        REQUEST_ID
            .replace_all(line, "")
            .replace(char::is_control, " ")
    };
    lines
        .iter()
        .flat_map(|line| line.lines())
        .map(visible)
        .collect()
}

/// The suffix after a finding's blame, such as ", known" or ", new", which says how it compares with a baseline.
pub(super) fn standing(finding: &Finding) -> &'static str {
    match (finding.known, finding.new) {
        (true, _) => ", known",
        (false, Some(true)) => ", new",
        (false, Some(false)) => ", unchanged",
        (false, None) if finding.not_compared => ", not compared",
        (false, None) => "",
    }
}

/// A finding's headline, and then its evidence.
fn finding(finding: &Finding) -> Vec<String> {
    let message = said(&finding.engine, &finding.message);
    let mut lines = vec![format!(
        "{}: {message} (blame: {}{})",
        finding.kind,
        finding.blame,
        standing(finding)
    )];
    lines.extend(evidence(finding));
    lines
}

/// What happened on the way to a finding, what followed from it, and why it has its blame.
pub(super) fn evidence(finding: &Finding) -> Vec<String> {
    let finding = &worded(finding);
    let mut lines = Vec::new();
    if let Some(urn) = &finding.urn {
        lines.push(format!("  {urn}"));
    }
    if let Some(place) = &finding.place {
        lines.push(excerpt(place));
    }
    for key_event in &finding.timeline {
        let mut line = format!("{:7.2}s  {}", key_event.at, key_event.text);
        if let Some(mark) = &key_event.mark {
            line += &format!("    <- {mark}");
        }
        lines.push(line);
    }
    lines.extend(planned_values(finding));
    if let Some(stack) = &finding.detail {
        for line in stack.lines().take(STACK_LINES) {
            lines.push(format!("  | {line}"));
        }
    }
    for (index, consequence) in finding.consequences.iter().enumerate() {
        let lead = if index == 0 { "so:" } else { "   " };
        lines.push(format!("{lead} {}", consequence.message));
    }
    match finding.healed {
        Some(true) => lines.push("lag: it healed once the lag had passed".into()),
        Some(false) => {
            lines.push("lag: it is permanent, and still there with the lag passed".into())
        }
        None => {}
    }
    lines.extend(grounds_for_blame(finding));
    if let Some(site) = &finding.site {
        lines.push(format!("site: {site}"));
    }
    lines
}

/// The values that an unstable plan would change.
pub(super) fn planned_values(finding: &Finding) -> Vec<String> {
    if finding.kind != FindingKind::UnstablePlan {
        return Vec::new();
    }
    let shown = |value: &Value| shortened(&value.to_string(), LONGEST_VALUE);
    let mut lines = Vec::new();
    // The values that become unknown only follow from the others.
    let known = finding
        .differences
        .iter()
        .filter(|difference| !difference.is_unknown);
    for Difference {
        path,
        before,
        after,
        ..
    } in known.take(MOST_VALUES)
    {
        lines.push(format!(
            "planned: {} {} -> {}",
            path.join("."),
            shown(before),
            shown(after)
        ));
    }
    lines
}

/// The reason for a finding's blame, with the calls of its witness or the question that would settle it.
fn grounds_for_blame(finding: &Finding) -> Vec<String> {
    let mut lines = vec![format!("why {}: {}", finding.blame, finding.reason)];
    for exhibit in &finding.witness {
        lines.push(format!("witness: {}", witnessed(exhibit)));
    }
    if let Some(question) = &finding.question {
        lines.push(format!("to settle: {question}"));
    }
    lines
}

/// One call of a witness, with its parameters and its response.
pub(super) fn witnessed(exhibit: &Exhibit) -> String {
    format!(
        "{} {} got {}",
        exhibit.call, exhibit.request, exhibit.response
    )
}

/// The last lines of a run: how many of each unit ended how, and what keeps the run from passing.
pub fn summary(results: &Results, took: Option<Duration>) -> String {
    let ledger = results.ledger();
    let main_unit = if results.explore.is_some() {
        Unit::Trial
    } else {
        Unit::Case
    };
    let mut lines = vec![tally_line(&ledger, main_unit, took)];

    // The trials account for a single resource or program, unless it has a finding with no trial at all.
    let has_own_finding = results
        .cases
        .iter()
        .any(|case| case.trial.is_none() && !case.judgement.findings.is_empty());
    let fewest_shown = if has_own_finding { 1 } else { 2 };
    for unit in [Unit::Resource, Unit::Program] {
        if ledger.of(unit).count() >= fewest_shown {
            lines.push(tally_line(&ledger, unit, None));
        }
    }
    let since = results
        .explore
        .as_ref()
        .and_then(|explored| explored.since.as_ref());
    lines.extend(since.map(Since::lines).unwrap_or_default());
    lines.extend(coverage_lines(results));
    lines.extend(flaky(results));
    for doubt in results.doubts(&ledger) {
        // The first line has already counted the inconclusive cases of a suite.
        if !matches!(doubt, Doubt::Inconclusive(Unit::Case, _)) {
            lines.push(doubt.to_string());
        }
    }
    for object in &results.left {
        lines.push(format!("left in the account: {object}"));
    }
    lines.join("\n")
}

/// What an exploration covered: its types if it had many programs, its arguments, and the arguments that none of the
/// provider's own tests sets.
fn coverage_lines(results: &Results) -> Vec<String> {
    let Some(exploration) = &results.explore else {
        return Vec::new();
    };
    let coverage = results.coverage();
    let mut lines = Vec::new();
    if !exploration.provider_types.is_empty() {
        lines.push(format!(
            "coverage: {} of {} types reached, {} checked, {} modelled",
            coverage.reached, coverage.total, coverage.checked, coverage.modelled
        ));
    }
    lines.extend(coverage.arguments_line());
    let untested = coverage.untested_arguments();
    for (type_name, paths) in untested.iter().take(MOST_UNTESTED) {
        let mut named = paths[..paths.len().min(MOST_UNTESTED)].join(", ");
        if paths.len() > MOST_UNTESTED {
            named += &format!(" and {} more", paths.len() - MOST_UNTESTED);
        }
        lines.push(format!(
            "no test of the provider's sets these in {type_name}: {named}"
        ));
    }
    if untested.len() > MOST_UNTESTED {
        let others = counted(untested.len() - MOST_UNTESTED, "more type");
        lines.push(format!(
            "results.json has the untested arguments of {others}"
        ));
    }
    lines
}

/// A line such as "12 cases in 3.4s: 11 pass, 1 fail".
fn tally_line(ledger: &Ledger<'_>, unit: Unit, took: Option<Duration>) -> String {
    let tally = ledger.tally(unit);
    let mut line = counted(tally.total, &unit.to_string());
    if let Some(took) = took {
        line += &format!(" in {:.1}s", took.as_secs_f64());
    }
    if !tally.words.is_empty() {
        let mut counts = tally
            .words
            .iter()
            .map(|(word, count)| format!("{count} {word}"));
        line += &format!(": {}", counts.join(", "));
    }
    line
}

/// One line for each repeated case whose runs differ in their verdicts or their findings.
fn flaky(results: &Results) -> Vec<String> {
    let mut outcomes_by_case = IndexMap::<String, IndexMap<String, usize>>::new();
    for case in results.cases.iter().filter(|case| case.repeat.is_some()) {
        let mut outcome = case.judgement.verdict.to_string();
        for finding in &case.judgement.findings {
            outcome += &format!(" {}", finding.kind);
        }
        let outcomes = outcomes_by_case.entry(case.id()).or_default();
        *outcomes.entry(outcome).or_default() += 1;
    }
    let mut lines = Vec::new();
    for (id, outcomes) in outcomes_by_case {
        if outcomes.len() > 1 {
            let mut counts = outcomes
                .iter()
                .map(|(outcome, count)| format!("{count} {outcome}"));
            lines.push(format!("flaky: {id}: {}", counts.join(", ")));
        }
    }
    lines
}

/// The suffix for the name of a repeated case, such as `#2`. It is empty if the case is not repeated.
pub fn nth(repeat: Option<u16>) -> String {
    repeat.map(|nth| format!("#{nth}")).unwrap_or_default()
}

/// Formats an event of a running case as a line for `--verbose`, or returns `None` for an event that is not shown.
/// Parameters and outputs are left out, since it is not yet known which of them are secret.
pub fn live(case: &CaseInfo, Entry { at, event, .. }: &Entry) -> Option<String> {
    let text = match event {
        Event::StepStarted(step) => {
            let phase = if step.phase == Phase::Suite {
                String::new()
            } else {
                format!(" ({:?})", step.phase)
            };
            said(
                &case.engine,
                &format!("{}{phase}", step.action).to_lowercase(),
            )
        }
        Event::CallEnded(call) => {
            let fault = call
                .fault
                .iter()
                .map(|fired| format!("    <- {}", fired.effect))
                .join("");
            format!(
                "  {}  {}{fault}",
                call.call,
                call.told.as_deref().unwrap_or("no answer")
            )
        }
        Event::HarnessFailed { reason } => format!("  the harness failed: {reason}"),
        _ => return None,
    };
    let line = format!(
        "{}{} [{}] {at:7.2}s  {text}",
        case.name,
        nth(case.repeat),
        case.engine
    );
    Some(visible(&[line]).join("\n"))
}
