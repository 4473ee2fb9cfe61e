//! Results as text: each finding reads as a bug report.

use std::sync::LazyLock;
use std::time::Duration;

use console::Style;
use regex::Regex;

use super::{CaseResult, Results};
use crate::check::{Finding, Verdict};
use crate::problem::excerpt;

/// The whole stack of a panic is in `results.json`.
const STACK_LINES: usize = 12;

/// The part of an SDK's error that differs on every run and says nothing.
static REQUEST_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"operation error [^:]+: \w+, https response error StatusCode: \d+, RequestID: [^,]*, (HostID: [^,]*, )?").expect("a valid pattern")
});

/// `colour` is whether to use any.
pub fn case(result: &CaseResult, colour: bool) -> String {
    let (word, style) = match result.judgement.verdict {
        Verdict::Pass => ("PASS", Style::new().green()),
        Verdict::Fail => ("FAIL", Style::new().red()),
        Verdict::Known => ("KNOWN", Style::new().cyan()),
        Verdict::Inconclusive => ("INCONCLUSIVE", Style::new().yellow()),
        Verdict::Skipped => ("SKIP", Style::new().dim()),
    };
    let via = |name: &str| if result.adapter && name == "aws" { " through the adapter" } else { "" };
    let mut tools: Vec<_> =
        result.binaries.iter().map(|it| format!("{} {}{}", it.name, it.version, via(&it.name))).collect();
    if tools.is_empty() {
        tools.push(result.engine.clone());
    }
    let word = style.bold().force_styling(colour).apply_to(format!("{word:<5}"));
    let CaseResult { suite, name, cloud, seconds, .. } = result;
    let head = format!("{word} {suite}::{name}  [{}, {cloud}]  {seconds:.1}s", tools.join(", "));
    let lines: Vec<_> =
        [head].into_iter().chain(details(result).into_iter().map(|line| format!("  {line}"))).collect();
    lines.join("\n")
}

/// All that there is to say about a case but its verdict.
pub fn details(result: &CaseResult) -> Vec<String> {
    let judgement = &result.judgement;
    let mut lines: Vec<_> = judgement.findings.iter().flat_map(finding).collect();
    lines.extend(judgement.reasons.iter().cloned());
    if !judgement.unchecked.is_empty() {
        lines.push(format!("unchecked: {}", judgement.unchecked.join(", ")));
    }
    if !judgement.refused_hosts.is_empty() {
        lines.push(format!("refused hosts: {}", judgement.refused_hosts.join(", ")));
    }
    lines.extend(judgement.notes.iter().map(|note| format!("note: {note}")));
    if !matches!(judgement.verdict, Verdict::Pass | Verdict::Skipped) {
        lines.push(format!("rerun: {}", result.rerun));
    }
    // Messages quote providers and clouds, whose text must not drive the terminal.
    let visible = |line: &str| {
        REQUEST_ID.replace_all(line, "").chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
    };
    lines.iter().flat_map(|line| line.lines()).map(visible).collect()
}

fn finding(finding: &Finding) -> Vec<String> {
    let Finding { kind, message, blame, reason, .. } = finding;
    let known = if finding.known { ", known" } else { "" };
    let mut lines = vec![format!("{kind}: {message} (blame: {blame}{known})")];
    lines.extend(finding.place.as_ref().map(excerpt));
    for moment in &finding.timeline {
        let mark = moment.mark.as_ref().map(|mark| format!("    <- {mark}")).unwrap_or_default();
        lines.push(format!("{:7.2}s  {}{mark}", moment.at, moment.text));
    }
    lines.extend(
        finding
            .detail
            .iter()
            .flat_map(|stack| stack.lines().take(STACK_LINES))
            .map(|line| format!("  | {line}")),
    );
    for (index, consequence) in finding.consequences.iter().enumerate() {
        lines.push(format!("{} {}", if index == 0 { "so:" } else { "   " }, consequence.message));
    }
    lines.extend(finding.healed.map(|healed| match healed {
        true => "lag: it healed once the lag had passed".into(),
        false => "lag: it is permanent, and still there with the lag passed".into(),
    }));
    lines.push(format!("why {blame}: {reason}"));
    lines
}

pub fn summary(results: &Results, took: Option<Duration>) -> String {
    let words = [
        (Verdict::Pass, "pass"),
        (Verdict::Known, "known"),
        (Verdict::Fail, "fail"),
        (Verdict::Inconclusive, "inconclusive"),
        (Verdict::Skipped, "skipped"),
    ];
    let counts =
        words.iter().map(|(verdict, word)| (results.count(*verdict), word)).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    let took = took.map(|took| format!(" in {:.1}s", took.as_secs_f64())).unwrap_or_default();
    let mut lines = vec![format!("{}{took}: {}", counted(results.cases.len(), "case"), counts.join(", "))];
    lines.extend(results.missing.iter().map(|share| format!("missing: the shard {share}")));
    lines.extend(results.left.iter().map(|object| format!("left in the account: {object}")));
    lines.join("\n")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
