//! Judges the recorded histories of the shipped suites. `corpus/record.py` records them.
//!
//! Each history holds its case's `known` entries, so one finding more or fewer than the suite lists fails the case.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use flate2::read::GzDecoder;
use stackquake_judge::check::{Verdict, judge};
use stackquake_judge::history::History;

#[test]
fn every_shipped_case_has_exactly_its_known_findings() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/shipped");
    let mut verdicts = Vec::new();
    for file in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = file.display().to_string();
        let lines = BufReader::new(GzDecoder::new(File::open(&file).unwrap()));
        let judgement = judge(&History::from_lines(&name, lines).unwrap());
        assert!(
            matches!(
                judgement.verdict,
                Verdict::Pass | Verdict::Known | Verdict::Skipped
            ),
            "{name}: {judgement:#?}"
        );
        verdicts.push(judgement.verdict);
    }
    assert!(verdicts.contains(&Verdict::Pass) && verdicts.contains(&Verdict::Known));
}
