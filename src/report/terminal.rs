//! Results as text: each finding reads as a bug report.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use console::Style;
use indexmap::IndexMap;
use regex::Regex;

use crate::check::{Blame, Finding, Verdict};
use crate::history::{CaseInfo, Entry, Event, Phase};
use crate::results::{CaseResult, Discovery, Exploration, Results};
use crate::support::{counted, excerpt};

/// The whole stack of a panic is in `results.json`.
const STACK_LINES: usize = 12;

const MOST_LISTED: usize = 20;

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
    let head = format!(
        "{word} {suite}::{name}{}  [{}, {cloud}]  {seconds:.1}s",
        nth(result.repeat),
        tools.join(", ")
    );
    let lines: Vec<_> =
        [head].into_iter().chain(details(result).into_iter().map(|line| format!("  {line}"))).collect();
    lines.join("\n")
}

/// All that there is to say about a case but its verdict.
pub fn details(result: &CaseResult) -> Vec<String> {
    let judgement = &result.judgement;
    let mut lines: Vec<_> = judgement.findings.iter().flat_map(finding).collect();
    lines.extend(result.fixed.iter().map(|old| format!("fixed: {}: {}", old.kind, old.message)));
    lines.extend(judgement.reasons.iter().map(ToString::to_string));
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
    visible(&lines)
}

/// Messages quote providers and clouds, whose text must not drive the terminal.
fn visible(lines: &[String]) -> Vec<String> {
    let visible = |line: &str| {
        REQUEST_ID.replace_all(line, "").chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
    };
    lines.iter().flat_map(|line| line.lines()).map(visible).collect()
}

fn finding(finding: &Finding) -> Vec<String> {
    let Finding { kind, message, blame, reason, .. } = finding;
    let known = match (finding.new, finding.known) {
        (Some(true), _) => ", new",
        (Some(false), _) => ", unchanged",
        (None, true) => ", known",
        (None, false) => "",
    };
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

/// An exploration's distinct findings under their headings, and what it left out. `out` is its folder.
pub fn exploration(exploration: &Exploration, out: &Path) -> String {
    type Section = (&'static str, fn(&Discovery) -> bool);
    let sections: [Section; 4] = [
        ("Not seen again with --isolated, so not counted", |found| found.confirmed == Some(false)),
        ("The provider's bugs", |found| found.finding.is_providers_bug()),
        ("Gave up on a passing fault, with state still true", |found| found.finding.blame == Blame::Provider),
        ("What no provider could prevent", |_| true),
    ];
    let mut lines = Vec::new();
    for index in [1, 2, 3, 0] {
        let own = exploration
            .findings
            .iter()
            .filter(|found| sections.iter().position(|(_, fits)| fits(found)) == Some(index));
        for (number, found) in own.enumerate() {
            lines.extend((number == 0).then(|| format!("\n{}", sections[index].0)));
            let mut own = finding(&found.finding);
            own.truncate(if index == 1 { usize::MAX } else { 1 });
            own.push(format!("  from {}", found.trials.join(", ")));
            own.extend(
                found
                    .repro
                    .iter()
                    .map(|file| format!("  rerun: stackquake run {}", out.join(file).display())),
            );
            lines.extend(own.iter().flat_map(|line| line.lines()).map(|line| format!("  {line}")));
        }
    }
    let fixed = exploration
        .fixed
        .iter()
        .map(|old| format!("{}: {}", old.finding.kind, old.finding.message))
        .collect();
    for (heading, own) in [("Fixed since the baseline", &fixed), ("Not tried", &exploration.not_tried)] {
        lines.extend((!own.is_empty()).then(|| format!("\n{heading}")));
        lines.extend(own.iter().take(MOST_LISTED).map(|line| format!("  {line}")));
        lines.extend(
            own.len()
                .checked_sub(MOST_LISTED + 1)
                .map(|more| format!("  and {} more, in results.json", more + 1)),
        );
    }
    visible(&lines).join("\n")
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
    let mut lines = vec![format!(
        "{}{took}: {}",
        counted(results.cases.len(), if results.explore.is_some() { "trial" } else { "case" }),
        counts.join(", ")
    )];
    lines.extend(flaky(results));
    lines.extend(results.missing.iter().map(|share| format!("missing: the shard {share}")));
    lines.extend(results.left.iter().map(|object| format!("left in the account: {object}")));
    lines.join("\n")
}

/// The repeated cases whose runs differ in their verdicts or their findings.
fn flaky(results: &Results) -> Vec<String> {
    let mut cases = IndexMap::<_, IndexMap<_, usize>>::new();
    for case in results.cases.iter().filter(|case| case.repeat.is_some()) {
        let kinds = case.judgement.findings.iter().map(|finding| format!(" {}", finding.kind));
        let outcome = format!("{:?}{}", case.judgement.verdict, kinds.collect::<String>()).to_lowercase();
        *cases.entry(case.id()).or_default().entry(outcome).or_default() += 1;
    }
    let line = |(id, outcomes): (String, IndexMap<String, usize>)| {
        let each: Vec<_> = outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
        (each.len() > 1).then(|| format!("flaky: {id}: {}", each.join(", ")))
    };
    cases.into_iter().filter_map(line).collect()
}

/// What follows the name of a case that is repeated.
pub fn nth(repeat: Option<u16>) -> String {
    repeat.map(|nth| format!("#{nth}")).unwrap_or_default()
}

/// For `--verbose`. It leaves out parameters and answers, since which of them are secret is not yet known.
pub fn live(case: &CaseInfo, Entry { at, event, .. }: &Entry) -> Option<String> {
    let text = match event {
        Event::StepStarted(step) if step.phase == Phase::Suite => step.action.to_string(),
        Event::StepStarted(step) => format!("{} ({:?})", step.action, step.phase).to_lowercase(),
        Event::CallEnded(call) => {
            let fault =
                call.fault.as_ref().map(|fired| format!("    <- {}", fired.effect)).unwrap_or_default();
            format!("  {}  {}{fault}", call.call, call.told.as_deref().unwrap_or("no answer"))
        }
        _ => return None,
    };
    visible(&[format!("{}{} [{}] {at:7.2}s  {text}", case.name, nth(case.repeat), case.engine)]).pop()
}
