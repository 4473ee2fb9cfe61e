//! Errors that name no failed call, and what a maintainer needs in order to see each again.
//!
//! Each such error gets a *note*, which the drafted suite lists under "The log does not say". A *vague* note is given
//! only if the log shows nothing better, and a *definite* one does not depend on that. A *record* is one message of the
//! log, and its *head* is its first line.

use std::sync::LazyLock;

use regex::Regex;

use crate::history::PanicSite;
use crate::support::{one_line, pattern};

const CONTROL: &str = "A case with no fault shows it, if the program is the user's and the sandbox answers as the real API did";

static BREACH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Provider (?:produced|returned) (?:an )?((?:inconsistent|invalid) (?:result|final plan|plan|object))(?:.*?new value(?::| for) (\.\w+))?",
    )
});
/// How the AWS CLI and boto3 word an error. The wording names no service.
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

/// What an error that names no failed call leaves open.
pub(super) struct Unexplained {
    /// Completes "the log does not say".
    pub what: String,
    /// A vague note is worth giving only if nothing else is known.
    pub is_vague: bool,
}

impl Unexplained {
    fn definite(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            is_vague: false,
        }
    }

    fn vague(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            is_vague: true,
        }
    }
}

/// A note on what a record leaves unexplained, if anything. `is_accounted_for` says that the record names a failed call
/// or has a low log level. Then only a panic or a vanished object gets a note.
pub(super) fn of(record: &str, is_accounted_for: bool) -> Option<Unexplained> {
    let head = record.lines().next()?;
    if head.contains("panic: ") || head.starts_with("fatal error: ") {
        return Some(of_panic(record, head));
    }
    // Most records of a long log are passed over, so a cheap test comes before any record is put on one line.
    let is_gone = head.contains("not found, removing from state")
        || (record.contains("Refresh") && one_line(record).contains("Not Found During Refresh"));
    if is_gone {
        return Some(Unexplained::definite(
            "how an object came to be gone before a refresh: delete it with a `cloud` step",
        ));
    }
    if is_accounted_for {
        return None;
    }
    of_error(record, head)
}

/// The note for a provider's panic, with the function that panicked if the record shows it.
fn of_panic(record: &str, head: &str) -> Unexplained {
    let site = match PanicSite::classify(record).function {
        Some(function) if is_function_name(&function) => format!(" in {function}"),
        _ => String::new(),
    };
    let is_markdown_title = head.starts_with('#');
    Unexplained {
        what: format!(
            "what made the provider panic{site}. If no case panics, it may have been an odd answer: \
             ask for a log made with TF_LOG=DEBUG, and give its last answer with `do: edit`"
        ),
        is_vague: site.is_empty() && is_markdown_title,
    }
}

fn is_function_name(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || "._*()[]".contains(c))
}

/// The note for an error that names no failed call. The known forms are tried from the most telling to the least.
/// Returns `None` if the record is no error, or is only the engine's closing summary.
fn of_error(record: &str, head: &str) -> Option<Unexplained> {
    let text = one_line(record);
    if let Some(found) = BOTOCORE.captures(&text) {
        let code = &found[1];
        let operation = &found[2];
        return Some(Unexplained::vague(format!(
            "that the provider's own {operation} got {code}: \
             that error is worded by the AWS CLI or boto3. Ask for the provider's"
        )));
    }
    // A breach is the engine's complaint that the provider's plan or result is inconsistent or invalid.
    if let Some(found) = BREACH.captures(&text) {
        let breach = &found[1];
        let attribute = match found.get(2) {
            Some(name) => format!(" for `{}`", name.as_str()),
            None => String::new(),
        };
        return Some(Unexplained {
            what: format!(
                "what led to the provider's {breach}{attribute}: it shows no call that failed. {CONTROL}"
            ),
            is_vague: attribute.is_empty(),
        });
    }
    if text.contains("failed to create CloudFormation stack")
        || (text.contains("ROLLBACK_") && ERROR.is_match(head))
    {
        return Some(Unexplained::definite(format!(
            "which of CloudFormation's own calls failed: no fault can reach those. {CONTROL}"
        )));
    }
    if text.contains("timeout while waiting for") {
        return Some(Unexplained::vague(
            "which call the provider was still waiting on, or in which state: \
             `do: delay` makes a call slow",
        ));
    }
    if text.contains("Plugin did not respond") || text.contains("error reading from server") {
        return Some(Unexplained::vague(
            "why the provider went away: ask for its stack trace, \
             and if it was killed, write `do: kill, who: provider`",
        ));
    }
    if let Some(found) = STATUS.captures(&text) {
        let status = &found[1];
        return Some(Unexplained::vague(format!(
            "which call got the status {status}, or its error code"
        )));
    }
    if (ERROR.is_match(head) && !SUMMARY.is_match(&text)) || WITHIN_A_LINE.is_match(record) {
        return Some(Unexplained::vague(format!(
            "what is behind an error that names no call and no answer of the API's. \
             If it is cut off, ask for all of it. {CONTROL}"
        )));
    }
    None
}
