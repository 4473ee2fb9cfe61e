//! Results as text: each finding reads as a bug report.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use console::Style;
use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

use super::words::{said, worded};
use crate::check::{Finding, Verdict};
use crate::history::{CaseInfo, Entry, Event, NOTABLE_SKIP, Phase};
use crate::results::{CaseResult, Doubt, Results, Unit};
use crate::support::{counted, excerpt, shell_word, spoken};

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
    let (nth, tools) = (nth(result.repeat), tools(result));
    let mut head = format!("{word} {suite}::{name}{nth}  [{tools}, {cloud}]  {seconds:.1}s");
    if result.virtual_seconds - seconds >= NOTABLE_SKIP {
        head += &format!(" ({} of virtual time)", spoken(result.virtual_seconds));
    }
    [head].into_iter().chain(details(result)).join("\n  ")
}

/// The engine and the providers, with their versions.
pub(super) fn tools(result: &CaseResult) -> String {
    let via = |name: &str| {
        if result.adapter && name == "aws" {
            " through the adapter"
        } else {
            ""
        }
    };
    let mut all = result
        .binaries
        .iter()
        .map(|it| format!("{} {}{}", it.name, it.tool.version, via(&it.name)));
    if result.binaries.is_empty() {
        result.engine.clone()
    } else {
        all.join(", ")
    }
}

/// All that there is to say about a case but its verdict.
pub fn details(result: &CaseResult) -> Vec<String> {
    let judgement = &result.judgement;
    let mut lines: Vec<_> = judgement.findings.iter().flat_map(finding).collect();
    lines.extend(
        result
            .fixed
            .iter()
            .map(|old| format!("fixed: {}: {}", old.kind, old.message)),
    );
    let is_said = |reason: &String| {
        judgement
            .findings
            .iter()
            .any(|finding| finding.reason == *reason)
    };
    lines.extend(
        judgement
            .reasons
            .iter()
            .map(ToString::to_string)
            .filter(|reason| !is_said(reason))
            .map(|reason| said(&result.engine, &reason)),
    );
    for (label, all) in [
        ("unchecked", &judgement.unchecked),
        ("refused hosts", &judgement.refused_hosts),
    ] {
        lines.extend((!all.is_empty()).then(|| format!("{label}: {}", all.join(", "))));
    }
    lines.extend(
        (!result.modelled.is_empty())
            .then(|| format!("modelled: {}", result.modelled.iter().join(", "))),
    );
    lines.extend(judgement.notes.iter().map(|note| format!("note: {note}")));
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
        shell_word(&suite.to_string_lossy())
    )
}

/// Messages quote providers and clouds, whose text must not drive the terminal.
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

/// What follows a finding's blame, to say how it compares with what is known.
pub(super) fn standing(finding: &Finding) -> &'static str {
    match (finding.known, finding.new) {
        (true, _) => ", known",
        (false, Some(true)) => ", new",
        (false, Some(false)) => ", unchanged",
        (false, None) if finding.not_compared => ", not compared",
        (false, None) => "",
    }
}

pub(super) fn finding(finding: &Finding) -> Vec<String> {
    let finding = &worded(finding);
    let (
        Finding {
            kind,
            message,
            blame,
            reason,
            ..
        },
        known,
    ) = (finding, standing(finding));
    let mut lines = vec![format!("{kind}: {message} (blame: {blame}{known})")];
    lines.extend(finding.urn.iter().map(|urn| format!("  {urn}")));
    lines.extend(finding.place.as_ref().map(excerpt));
    for key_event in &finding.timeline {
        let mark = key_event
            .mark
            .as_ref()
            .map(|mark| format!("    <- {mark}"))
            .unwrap_or_default();
        lines.push(format!("{:7.2}s  {}{mark}", key_event.at, key_event.text));
    }
    let stack = finding
        .detail
        .iter()
        .flat_map(|stack| stack.lines().take(STACK_LINES));
    lines.extend(stack.map(|line| format!("  | {line}")));
    for (index, consequence) in finding.consequences.iter().enumerate() {
        lines.push(format!(
            "{} {}",
            if index == 0 { "so:" } else { "   " },
            consequence.message
        ));
    }
    lines.extend(finding.healed.map(|healed| match healed {
        true => "lag: it healed once the lag had passed".into(),
        false => "lag: it is permanent, and still there with the lag passed".into(),
    }));
    lines.push(format!("why {blame}: {reason}"));
    lines
}

pub fn summary(results: &Results, took: Option<Duration>) -> String {
    let ledger = results.ledger();
    let line = |unit: Unit, took: &str| {
        let tally = ledger.tally(unit);
        let counts = tally
            .words
            .iter()
            .map(|(word, count)| format!("{count} {word}"))
            .join(", ");
        let colon = if counts.is_empty() { "" } else { ": " };
        format!(
            "{}{took}{colon}{counts}",
            counted(tally.total, &unit.to_string())
        )
    };
    let took = took
        .map(|took| format!(" in {:.1}s", took.as_secs_f64()))
        .unwrap_or_default();
    let mut lines = vec![line(
        if results.explore.is_some() {
            Unit::Trial
        } else {
            Unit::Case
        },
        &took,
    )];
    // The trials account for a single resource or program, unless it has a finding with no trial at all.
    let has_own_finding = results
        .cases
        .iter()
        .any(|case| case.trial.is_none() && !case.judgement.findings.is_empty());
    for unit in [Unit::Resource, Unit::Program] {
        if ledger.of(unit).count() > usize::from(!has_own_finding) {
            lines.push(line(unit, ""));
        }
    }
    if results
        .explore
        .as_ref()
        .is_some_and(|it| !it.provider_types.is_empty())
    {
        let it = results.coverage();
        lines.push(format!(
            "coverage: {} of {} types reached, {} checked, {} modelled",
            it.reached, it.total, it.checked, it.modelled
        ));
    }
    lines.extend(flaky(results));
    // The first line has already counted the inconclusive cases of a suite.
    let doubts = results.doubts(&ledger).into_iter();
    let doubts = doubts.filter(|doubt| !matches!(doubt, Doubt::Inconclusive(Unit::Case, _)));
    lines.extend(doubts.map(|doubt| doubt.to_string()));
    lines.extend(
        results
            .left
            .iter()
            .map(|object| format!("left in the account: {object}")),
    );
    lines.join("\n")
}

/// The repeated cases whose runs differ in their verdicts or their findings.
fn flaky(results: &Results) -> Vec<String> {
    let mut cases = IndexMap::<_, IndexMap<_, usize>>::new();
    for case in results.cases.iter().filter(|case| case.repeat.is_some()) {
        let kinds = case
            .judgement
            .findings
            .iter()
            .map(|finding| format!(" {}", finding.kind));
        let outcome = format!("{}{}", case.judgement.verdict, kinds.collect::<String>());
        *cases
            .entry(case.id())
            .or_default()
            .entry(outcome)
            .or_default() += 1;
    }
    cases.retain(|_, outcomes| outcomes.len() > 1);
    let list = |all: &IndexMap<_, _>| {
        all.iter()
            .map(|(outcome, count)| format!("{count} {outcome}"))
            .join(", ")
    };
    cases
        .iter()
        .map(|(id, outcomes)| format!("flaky: {id}: {}", list(outcomes)))
        .collect()
}

/// What follows the name of a case that is repeated.
pub fn nth(repeat: Option<u16>) -> String {
    repeat.map(|nth| format!("#{nth}")).unwrap_or_default()
}

/// For `--verbose`. It leaves out parameters and outputs, since which of them are secret is not yet known.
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
    visible(&[format!(
        "{}{} [{}] {at:7.2}s  {text}",
        case.name,
        nth(case.repeat),
        case.engine
    )])
    .into_iter()
    .reduce(|all, line| all + "\n" + &line)
}
