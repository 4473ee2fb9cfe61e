//! The names that engines make up.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;

/// Matches the ending of a generated name. Terraform's is the time and a counter, and Pulumi's is seven random digits.
static MADE_UP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\d{14})\d{4}[0-9a-f]{8}$|-[0-9a-f]{7}$").expect("a valid pattern")
});

/// Whether an engine generated the name. No other case would choose it, but an older object may have it.
pub(super) fn looks_made_up(name: &str) -> bool {
    MADE_UP.is_match(name)
}

/// Whether Terraform generated the name after `time`, so that no older object has it.
pub(super) fn is_made_up_since(name: &str, time: SystemTime) -> bool {
    let stamp = humantime::format_rfc3339_seconds(time - Duration::from_secs(1)).to_string();
    let since: String = stamp.chars().filter(char::is_ascii_digit).collect();
    let Some(made) = MADE_UP.captures(name).and_then(|found| found.get(1)) else {
        return false;
    };
    let is_same_century = made.as_str()[..2] == since[..2];
    is_same_century && made.as_str() >= since.as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_holds_a_later_time_is_known_to_be_new() {
        let time = humantime::parse_rfc3339("2026-01-02T03:04:05Z").unwrap();
        assert!(is_made_up_since(
            "terraform-20260102030406123400000001",
            time
        ));
        for old in ["terraform-20250102030406123400000001", "ops-1a2b3c4"] {
            assert!(looks_made_up(old) && !is_made_up_since(old, time));
        }
    }
}
