//! Errors that name no failed call, and what a maintainer needs in order to see each again.

use std::cell::LazyCell;
use std::sync::LazyLock;

use regex::Regex;

use crate::history::PanicSite;
use crate::support::{one_line, pattern};

const CONTROL: &str = "The control needs no fault to show it, if the program is the user's and the emulator answers as AWS did";

static BREACH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Provider (?:produced|returned) (?:an )?((?:inconsistent|invalid) (?:result|final plan|plan|object))(?:.*?new value(?::| for) (\.\w+))?",
    )
});
/// How the AWS CLI and boto3 word an error. It names no service.
static BOTOCORE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"An error occurred \(([\w.]+)\) when calling the (\w+) operation"));
static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+ )?[Ee]rror: "));
/// An error at the end of a line of Pulumi's progress, or quoted in a sentence.
static WITHIN_A_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^.* aws(-native)?:\w+:\w+ .* error: |`[Ee]rror: "));
static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)status ?code"?: ([45]\d\d)"#));
/// The engine's own last words, which follow the error that matters.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^error: ((update|preview|refresh) failed|\d+ errors? occurred|(terraform|process) (exited|completed))",
    )
});

/// Completes "the log does not say", and tells whether that is worth saying only if nothing else is known.
pub(super) fn of(record: &str, has_failed_call: bool) -> Option<(String, bool)> {
    // Most records of a long log are passed over, and those are never rewrapped.
    let (head, text) = (record.lines().next()?, LazyCell::new(|| one_line(record)));
    let has_title_mark = head.starts_with('#');
    let what = match () {
        () if head.contains("panic: ") || head.starts_with("fatal error: ") => {
            let is_name = |name: &String| {
                name.chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._*()[]".contains(c))
            };
            let site = PanicSite::classify(record).function.filter(is_name);
            let site = site
                .map(|function| format!(" in {function}"))
                .unwrap_or_default();
            let what = format!(
                "what made the provider panic{site}. If the control does not panic too, it was an odd answer: ask for a log made with TF_LOG=DEBUG, and give its last answer with `do: edit`"
            );
            return Some((what, site.is_empty() && has_title_mark));
        }
        () if head.contains("not found, removing from state")
            || record.contains("Refresh") && text.contains("Not Found During Refresh") =>
        {
            "how an object came to be gone before a refresh: delete it with a `cloud` step".into()
        }
        () if has_failed_call => return None,
        () if let Some(found) = BOTOCORE.captures(&text) => {
            let (code, operation) = (&found[1], &found[2]);
            let what = format!(
                "that the provider's own {operation} got {code}: that error is worded by the AWS CLI or boto3. Ask for the provider's"
            );
            return Some((what, true));
        }
        () if let Some(found) = BREACH.captures(&text) => {
            let attribute = found
                .get(2)
                .map(|name| format!(" for `{}`", name.as_str()))
                .unwrap_or_default();
            let is_bare = attribute.is_empty();
            return Some((
                format!(
                    "what led to the provider's {}{attribute}: no call failed. {CONTROL}",
                    &found[1]
                ),
                is_bare,
            ));
        }
        () if text.contains("failed to create CloudFormation stack")
            || text.contains("ROLLBACK_") && ERROR.is_match(head) =>
        {
            format!(
                "which of CloudFormation's own calls failed: no fault can reach those. {CONTROL}"
            )
        }
        () if text.contains("timeout while waiting for") => {
            let what = "which call the provider was still waiting on, or in which state: `do: delay` makes a call slow";
            return Some((what.into(), true));
        }
        () if text.contains("Plugin did not respond")
            || text.contains("error reading from server") =>
        {
            let what = "why the provider went away: ask for its stack trace, and if it was killed, write `do: kill, who: provider`";
            return Some((what.into(), true));
        }
        () if let Some(found) = STATUS.captures(&text) => {
            return Some((
                format!("which call got the status {}, or its error code", &found[1]),
                true,
            ));
        }
        () if ERROR.is_match(head) && !SUMMARY.is_match(&text)
            || WITHIN_A_LINE.is_match(record) =>
        {
            return Some((
                format!(
                    "what is behind an error that names no call and no answer of AWS's. If it is cut off, ask for all of it. {CONTROL}"
                ),
                true,
            ));
        }
        () => return None,
    };
    Some((what, false))
}
