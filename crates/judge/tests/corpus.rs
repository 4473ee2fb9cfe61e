//! Judges the recorded histories of `corpus/`, and holds the blames to their labels.
//!
//! `cargo test -p stackquake-judge --test corpus -- --nocapture` prints precision and recall. `corpus/README.md` says how
//! the cases were recorded and labelled.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use serde::Deserialize;
use stackquake_judge::check::{Finding, judge, type_at};
use stackquake_judge::history::{FindingKind, History};

const LEAST_PRECISION: f64 = 0.95;

// The aim for recall is 90%, which the rule does not reach. These floors only keep it from getting worse.
const LEAST_TUNING_RECALL: f64 = 0.72;
const LEAST_HELD_OUT_RECALL: f64 = 0.58;

/// One line of `labels.jsonl`.
#[derive(Deserialize)]
struct Label {
    source: String,
    case: String,
    history: String,
    /// `None` for a case that is clean, in which any finding that blames the provider is a false alarm.
    kind: Option<FindingKind>,
    resource: Option<String>,
    pattern: String,
    label: String,
    why: String,
    set: String,
}

/// A label, with the finding that today's rules give for it.
struct Judged {
    label: Label,
    finding: Option<Finding>,
}

impl Judged {
    fn is_real(&self) -> bool {
        self.label.label == "real"
    }

    fn blames_provider(&self) -> bool {
        self.finding.as_ref().is_some_and(Finding::is_providers_bug)
    }

    fn is_held_out(&self) -> bool {
        self.label.set == "held-out"
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus")
}

static CORPUS: LazyLock<Vec<Judged>> = LazyLock::new(|| {
    let labels = fs::read_to_string(folder().join("labels.jsonl")).unwrap();
    labels
        .lines()
        .map(|line| judged(serde_json::from_str(line).unwrap()))
        .collect()
});

fn judged(label: Label) -> Judged {
    let file = File::open(folder().join("histories").join(&label.history)).unwrap();
    let history =
        History::from_lines(&label.history, BufReader::new(GzDecoder::new(file))).unwrap();
    let mut findings = judge(&history).findings.into_iter();
    let finding = match label.kind {
        Some(kind) => {
            findings.find(|finding| finding.kind == kind && finding.resource == label.resource)
        }
        None => findings.find(Finding::is_providers_bug),
    };
    Judged { label, finding }
}

struct Score {
    cases: usize,
    real: usize,
    blamed: usize,
    real_and_blamed: usize,
}

impl Score {
    fn of(cases: &[&Judged]) -> Self {
        let count = |wanted: fn(&Judged) -> bool| cases.iter().filter(|case| wanted(case)).count();
        Self {
            cases: cases.len(),
            real: count(Judged::is_real),
            blamed: count(Judged::blames_provider),
            real_and_blamed: count(|case| case.is_real() && case.blames_provider()),
        }
    }

    fn precision(&self) -> f64 {
        self.real_and_blamed as f64 / self.blamed as f64
    }

    fn recall(&self) -> f64 {
        self.real_and_blamed as f64 / self.real as f64
    }
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            cases,
            real,
            blamed,
            real_and_blamed,
        } = self;
        write!(
            formatter,
            "{cases} cases, precision {:.1}% ({real_and_blamed} of {blamed}), recall {:.1}% ({real_and_blamed} of {real})",
            100.0 * self.precision(),
            100.0 * self.recall()
        )
    }
}

fn print_disagreements(cases: &[&Judged]) {
    for case in cases
        .iter()
        .filter(|case| case.is_real() != case.blames_provider())
    {
        let label = &case.label;
        println!("{} is labelled {}: {}", label.case, label.label, label.why);
        match &case.finding {
            Some(finding) => println!("    its blame is {}: {}", finding.blame, finding.reason),
            None => println!("    it has no such finding"),
        }
    }
}

#[test]
fn precision_and_recall_hold_on_the_tuning_set() {
    let cases: Vec<_> = CORPUS.iter().filter(|case| !case.is_held_out()).collect();
    print_disagreements(&cases);
    let score = Score::of(&cases);
    println!("tuning set: {score}");
    assert!(score.precision() >= LEAST_PRECISION && score.recall() >= LEAST_TUNING_RECALL);
}

/// This prints no disagreement, so that no rule gets tuned on the cases that are held out.
#[test]
fn precision_and_recall_hold_on_the_held_out_set() {
    let cases: Vec<_> = CORPUS.iter().filter(|case| case.is_held_out()).collect();
    let score = Score::of(&cases);
    println!("held out: {score}");
    assert!(score.precision() >= LEAST_PRECISION && score.recall() >= LEAST_HELD_OUT_RECALL);
}

#[test]
fn many_findings_are_held_out_and_no_resource_type_is_in_both_sets() {
    let (held_out, tuning): (Vec<_>, Vec<_>) = CORPUS.iter().partition(|case| case.is_held_out());
    let types = |cases: &[&Judged]| -> BTreeSet<String> {
        let resources = cases
            .iter()
            .filter_map(|case| case.label.resource.as_deref());
        resources
            .map(|address| type_at(address).to_string())
            .collect()
    };
    assert!(held_out.len() >= 150);
    assert!(types(&held_out).is_disjoint(&types(&tuning)));
}

#[test]
fn the_corpus_is_large_and_varied() {
    let cases: Vec<_> = CORPUS
        .iter()
        .filter(|case| case.finding.is_some())
        .collect();
    let real = cases.iter().filter(|case| case.is_real()).count();
    let not_providers = cases
        .iter()
        .filter(|case| !case.is_real() && case.label.label != "unsettled")
        .count();
    assert!(
        cases.len() >= 200 && real >= 60 && not_providers >= 60,
        "{} {real} {not_providers}",
        cases.len()
    );

    let mut patterns = BTreeMap::<&str, usize>::new();
    for case in &cases {
        *patterns.entry(&case.label.pattern).or_default() += 1;
    }
    assert!(
        patterns.values().all(|count| count * 5 <= cases.len()),
        "{patterns:?}"
    );
    for source in ["vault", "kubernetes", "pulumi"] {
        assert!(
            cases.iter().any(|case| case.label.source == source),
            "{source}"
        );
    }
}

#[test]
fn every_finding_that_blames_the_provider_says_why_and_one_of_unknown_blame_has_no_witness() {
    for finding in CORPUS.iter().filter_map(|case| case.finding.as_ref()) {
        assert!(!finding.reason.is_empty(), "{}", finding.signature);
        assert!(
            finding.is_providers_bug() || finding.witness.is_empty(),
            "{}",
            finding.signature
        );
    }
}
