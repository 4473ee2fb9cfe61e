//! Reads and writes the file of `--baseline`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::results::Baseline;
use crate::support::{Problem, write_whole, yaml};

/// This is far more than any run gives. It only keeps a wrong path from filling the memory.
const MAX_BYTES: usize = 256 << 20;

pub fn read(path: &Path) -> Result<Baseline, Problem> {
    let name = path.display().to_string();
    if !path.exists() {
        let problem = Problem::new(format!("there is no baseline {name}"));
        return Err(problem.hint("add --accept, to write it from this run"));
    }
    let text = yaml::read_text(path, MAX_BYTES, "give the file that `--accept` wrote")?;
    Baseline::parse(&name, &text)
}

/// Writes the baseline to `path`. Fails, and leaves the file unchanged, if an existing file there is not a baseline, or
/// if the new text could not be read back.
pub fn write(baseline: &Baseline, path: &Path) -> Result<()> {
    if path.exists() {
        read(path)?;
    }
    let name = path.display().to_string();
    let text = baseline.text();
    ensure!(
        text.len() <= MAX_BYTES,
        "{name} is left as it was, since it would pass {} MiB",
        MAX_BYTES >> 20
    );
    Baseline::parse(&name, &text).with_context(|| format!("{name} is left as it was"))?;
    write_whole(path, text.as_bytes())
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn with_cases(count: usize) -> Baseline {
        let cases = (0..count).map(|number| format!("c{number:06}")).join(", ");
        let text = format!("findings: [{{ signature: a, cases: [{cases}] }}]");
        Baseline::parse("known.yaml", &text).unwrap()
    }

    #[test]
    fn a_baseline_that_is_larger_than_a_suite_may_be_is_read_back() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("known.yaml");
        let baseline = with_cases(260_000);
        write(&baseline, &file).unwrap();
        assert!(read(&file).unwrap().text() == baseline.text());
    }

    #[test]
    fn only_a_baseline_or_an_empty_file_is_replaced() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in [
            "# My notes\n",
            "{}",
            "format: 1\n",
            "x-mine: 1\n",
            "cases: []\n",
            "plain words",
        ] {
            std::fs::write(&file, text).unwrap();
            assert!(write(&with_cases(1), file.path()).is_err(), "{text}");
            assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
        }
        for text in ["", "findings: []\n"] {
            std::fs::write(&file, text).unwrap();
            write(&with_cases(1), file.path()).unwrap();
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_line_and_a_newer_one_by_name() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let problem = |text: &str| {
            std::fs::write(&file, text).unwrap();
            read(file.path()).err().unwrap().to_string()
        };
        let typo = problem("format: 1\nfindings:\n  - signature: a\n    reson: b\n");
        assert!(typo.contains(":4:5"), "{typo}");
        assert!(typo.contains("did you mean `reason`?"), "{typo}");
        assert!(problem("format: 2\nother: 1\n").contains("upgrade stackquake"));
    }
}
