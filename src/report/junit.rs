//! Results as JUnit XML: a failed case is a failure, an inconclusive one an error, a known one a pass.
//! Whatever was not tried is there too, as skipped, or as an error if it leaves the run in doubt.
//!
//! An *excuse* is a reason why something that was not tried, or reached no verdict, does not make the run inconclusive.
//! A *unit* is the kind of thing that a ledger entry is about, such as a case, a program or a trial.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::terminal;
use crate::check::Verdict;
use crate::results::{CaseResult, Doubt, Results, State};
use crate::support::write_whole;

/// Whether a text is a report that `save` wrote.
pub fn is_own(text: &str) -> bool {
    text.lines()
        .nth(1)
        .is_some_and(|line| line.starts_with("<testsuites name=\"stackquake\""))
}

pub fn save(results: &Results, path: &Path) -> Result<()> {
    write_whole(path, text(results)?.as_bytes())
}

/// Renders the results as JUnit XML, with a test for each case, for each untried entry of the ledger, and for each
/// doubt about the run as a whole.
pub(super) fn text(results: &Results) -> Result<String> {
    let mut suites: IndexMap<String, TestSuite> = IndexMap::new();
    let mut add = |suite: &str, mut test: TestCase| {
        test.set_classname(suite);
        suites
            .entry(suite.into())
            .or_insert_with(|| TestSuite::new(suite))
            .add_test_case(test);
    };
    for case in &results.cases {
        let is_excused = results.excuse_of(case).is_some();
        add(&case.suite, test_case(case, is_excused));
    }
    let ledger = results.ledger();
    for entry in ledger.entries.iter().filter(|entry| entry.case.is_none()) {
        let State::NotTried(why) = entry.state else {
            continue;
        };
        let mut status = if entry.is_doubt() {
            error()
        } else {
            TestCaseStatus::skipped()
        };
        status
            .set_type(why.to_string())
            .set_message(why.text())
            .set_description(&entry.detail);
        add(
            &format!("{}s", entry.unit),
            TestCase::new(&entry.name, status),
        );
    }
    for doubt in results.doubts(&ledger) {
        if let Some(test) = test_of_doubt(&doubt) {
            add("run", test);
        }
    }
    let mut report = Report::new("stackquake");
    report.add_test_suites(suites.into_values());
    // XML has no way to write U+FFFE and U+FFFF, and the library takes out only control characters.
    Ok(report
        .to_string()?
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

/// Makes a test with an error status for a doubt about the whole run. Returns `None` for a doubt about single cases,
/// which have tests of their own.
fn test_of_doubt(doubt: &Doubt) -> Option<TestCase> {
    let name = match doubt {
        Doubt::Inconclusive(..) | Doubt::Undecided(..) => return None,
        Doubt::MissingShard(share) => format!("the shard {share} is there"),
        Doubt::NothingTried(unit) => format!("a {unit} ran"),
        Doubt::Shortfall(..) => "every type had a trial of each kind".into(),
    };
    let mut status = error();
    status.set_message(doubt.to_string());
    Some(TestCase::new(name, status))
}

fn error() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Error)
}

/// The test for one case. An inconclusive case that is excused counts as skipped, and not as an error.
fn test_case(case: &CaseResult, is_excused: bool) -> TestCase {
    let judgement = &case.judgement;
    let details = terminal::details(case).join("\n");
    let mut status = match judgement.verdict {
        Verdict::Pass | Verdict::Known => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive if !is_excused => error(),
        Verdict::Inconclusive | Verdict::Skipped => TestCaseStatus::skipped(),
    };
    if judgement.verdict == Verdict::Fail
        && let Some(finding) = judgement.findings.iter().find(|finding| !finding.known)
    {
        status.set_type(finding.kind.to_string());
        status.set_message(&finding.message);
    } else {
        status.set_message(judgement.reason_text());
    }
    status.set_description(&details);
    let name = format!(
        "{}::{}{}",
        case.name,
        case.engine,
        terminal::nth(case.repeat)
    );
    let mut test = TestCase::new(name, status);
    if case.adapter {
        let provider = "terraform-provider-aws through stackquake's adapter, not pulumi-aws";
        test.add_property(("provider", provider));
    }
    test.set_time(Duration::try_from_secs_f64(case.seconds).unwrap_or_default());
    if matches!(judgement.verdict, Verdict::Pass | Verdict::Known) && !details.is_empty() {
        test.set_system_out(details);
    }
    test
}
