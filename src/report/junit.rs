//! Results as JUnit XML: a failed case is a failure, an inconclusive one an error, a known one a pass.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::terminal;
use crate::check::Verdict;
use crate::results::{CaseResult, Results};
use crate::support::write_whole;

/// Whether a text is a report that `save` wrote.
pub fn is_own(text: &str) -> bool {
    text.lines().nth(1).is_some_and(|line| line.starts_with("<testsuites name=\"stackquake\""))
}

pub fn save(results: &Results, path: &Path) -> Result<()> {
    let mut suites: IndexMap<&str, TestSuite> = IndexMap::new();
    for case in &results.cases {
        let suite = suites.entry(&case.suite).or_insert_with(|| TestSuite::new(&case.suite));
        suite.add_test_case(test_case(case));
    }
    let mut report = Report::new("stackquake");
    report.add_test_suites(suites.into_values());
    // XML has no way to write these two, and the library takes out only control characters.
    write_whole(path, report.to_string()?.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}").as_bytes())
}

fn test_case(case: &CaseResult) -> TestCase {
    let judgement = &case.judgement;
    let details = terminal::details(case).join("\n");
    let mut status = match judgement.verdict {
        Verdict::Pass | Verdict::Known => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Skipped => TestCaseStatus::skipped(),
    };
    match judgement.findings.iter().find(|finding| !finding.known && judgement.verdict == Verdict::Fail) {
        Some(finding) => status.set_type(finding.kind.to_string()).set_message(&finding.message),
        None => status.set_message(judgement.reason_text()),
    };
    status.set_description(&details);
    let mut test =
        TestCase::new(format!("{}::{}{}", case.name, case.engine, terminal::nth(case.repeat)), status);
    if case.adapter {
        let provider = "terraform-provider-aws through stackquake's adapter, not pulumi-aws";
        test.add_property(("provider", provider));
    }
    test.set_classname(&case.suite).set_time(Duration::try_from_secs_f64(case.seconds).unwrap_or_default());
    if matches!(judgement.verdict, Verdict::Pass | Verdict::Known) && !details.is_empty() {
        test.set_system_out(details);
    }
    test
}
