//! What an earlier release stored must still open, and be judged as it was then.

use std::process::Command;

use serde_json::Value;

/// With this reason, 30a6fc3 blamed the provider for what it had no evidence of.
const NO_EVIDENCE: &str = "the sandbox, the program, the engine and the API do not account for it";

/// Whether `new` has every field of `old` with the same value. A later release may add fields, and may
/// give better evidence in the `reason` for a blame.
fn keeps(old: &Value, new: &Value, path: &str) -> Result<(), String> {
    match (old, new) {
        (Value::Object(fields), _) => {
            let is_corrected = old["reason"] == NO_EVIDENCE && new["blame"] == "unknown";
            let may_differ = |name: &str| {
                name == "stackquake" || name == "reason" || name == "blame" && is_corrected
            };
            let mut fields = fields.iter().filter(|(name, _)| !may_differ(name));
            fields.try_for_each(|(name, old)| keeps(old, &new[name], &format!("{path}.{name}")))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let mut pairs = old.iter().zip(new).enumerate();
            pairs.try_for_each(|(index, (old, new))| keeps(old, new, &format!("{path}[{index}]")))
        }
        _ if old == new => Ok(()),
        _ => Err(format!("{path} was {old}, and is now {new}")),
    }
}

/// Each folder of `tests/fixtures` is the `--out` of the release that it is named for, without logs and page.
#[test]
fn report_draws_the_same_results_from_a_released_run() {
    for (run, exit_code) in [
        ("30a6fc3-run", 0),
        ("30a6fc3-explore", 1),
        ("29776aa-against", 0),
    ] {
        let (saved, out) = (
            format!("{}/tests/fixtures/{run}", env!("CARGO_MANIFEST_DIR")),
            tempfile::tempdir().unwrap(),
        );
        let mut report = Command::new(env!("CARGO_BIN_EXE_stackquake"));
        let output = report
            .args(["report", &saved, "--out"])
            .arg(out.path())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(exit_code), "{output:?}");

        let read = |folder: &std::path::Path| -> Value {
            serde_json::from_slice(&std::fs::read(folder.join("results.json")).unwrap()).unwrap()
        };
        let old = read(saved.as_ref());
        assert!(
            old["cases"]
                .as_array()
                .unwrap()
                .iter()
                .any(|case| case["findings"][0].is_object())
        );
        keeps(&old, &read(out.path()), run).unwrap();
        assert!(out.path().join("report.html").is_file());
    }
}
