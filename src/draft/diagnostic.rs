//! The errors that a user was shown, by an engine or in a log.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::fields::{field, refusal, status_in};
use super::lifecycle::Lifecycle;
use super::redact;
use crate::api::{ApiError, is_not_found};
use crate::support::{one_line, pattern};

static NEW_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let response =
        r"StatusCode: (\d+), RequestID: [^,]*, (?:HostID: [^,]*, )?(?:api error )?(?:([A-Z][\w.]+):)? ?(.*)";
    pattern(&format!(
        r"operation error ([\w .-]+): (\w+), (?:exceeded maximum number of attempts, (\d+))?(?:.*?{response})?"
    ))
});
static OLD_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r": (?:([A-Z]\w*[a-z][A-Z.][\w.]+|Throttling): (.*)|couldn't find resource|empty result)")
});
/// Matches a phrase such as "creating IAM Role (app)": the verb, the kind of object and its name.
static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|\* |: |[Ee]rror |[Ff]ailed )([A-Za-z]+ing) (?:for )?([A-Za-z][\w ]*)([^:]*)")
});
static VANISHED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)When applying changes to \S*?aws_(\w+)\..*was present, but now absent"));
static RESOURCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:with |vertex \\?"|in resource ")\S*?(aws(?:cc)?_\w+)"#));
/// Providers recognise a transient error by these words in its message.
static TRANSIENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)try again|retry|concurrent|in progress|too many|not yet"));

#[derive(Default)]
pub(super) struct Diagnostic {
    pub name: Option<(String, String)>,
    /// What was being done, and the words that follow: "creating" and "IAM Role app".
    pub phrase: Option<(String, String)>,
    pub lifecycle: Option<Lifecycle>,
    pub resource_type: Option<String>,
    /// `None` if no response came. Its message is redacted.
    pub error: Option<ApiError>,
    /// How many attempts the SDK made, if the message says.
    pub attempts: Option<u32>,
}

/// Finds every error in a record, whose message is `text`.
pub(super) fn all(record: &str, text: &str) -> Vec<Diagnostic> {
    let detail = ["diagnostic_summary", "diagnostic_detail", "detail"].map(|name| field(record, name));
    let parts = detail.iter().flatten().map(String::as_str).chain([text]).flat_map(|text| text.split("\n\n"));
    // The engine wraps a message's lines, and leaves a blank one between its parts.
    let whole = parts.map(one_line).join("\n");
    let resource_type =
        field(record, "tf_resource_type").or_else(|| Some(RESOURCE.captures(&whole)?[1].to_owned()));
    let vanished = VANISHED.captures(&whole).map(|found| Diagnostic {
        phrase: Some(("reading".into(), found[1].to_owned())),
        lifecycle: Some(Lifecycle::Create),
        error: not_found(),
        ..Diagnostic::default()
    });
    let each = whole.lines().filter_map(one).chain(vanished);
    each.map(|diagnostic| Diagnostic { resource_type: resource_type.clone(), ..diagnostic }).collect()
}

fn not_found() -> Option<ApiError> {
    Some(refusal(Some(404), "NotFound", ""))
}

fn one(part: &str) -> Option<Diagnostic> {
    let (mut diagnostic, phrase) = (Diagnostic::default(), PHRASE.captures(part));
    if let Some(found) = NEW_ERROR.captures(part) {
        let status =
            found.get(4).and_then(|status| status.as_str().parse().ok()).filter(|status| *status > 0);
        diagnostic.error =
            status.zip(found.get(5)).map(|(_, code)| refusal(status, code.as_str(), &found[6]));
        diagnostic.name = Some((found[1].to_owned(), found[2].to_owned()));
        diagnostic.attempts = found.get(3).and_then(|count| count.as_str().parse().ok());
    } else {
        let found = OLD_ERROR.captures(part).filter(|_| phrase.is_some())?;
        diagnostic.error = match found.get(1).map(|code| code.as_str()) {
            Some("RequestError" | "RequestCanceled") => None,
            Some(code) => Some(refusal(status_in(part), code, &found[2])),
            None => not_found(),
        };
    }
    // No request shows which of its words are the user's, so the message is kept only where it may matter.
    if let Some(error) = &mut diagnostic.error {
        let name = phrase.as_ref().map(|found| redact::words(&found[3])).unwrap_or_default();
        let is_kept = TRANSIENT.is_match(&error.message);
        error.message = if is_kept { redact::message(&error.message, &name) } else { String::new() };
    }
    let Some(found) = phrase else { return Some(diagnostic) };
    let verb = found[1].to_lowercase();
    let awaited = if verb == "waiting" { found[0].to_lowercase() } else { verb.clone() };
    let is_absent = diagnostic.error.as_ref().is_some_and(is_not_found);
    let removals = ["delet", "destroy", "detach", "remov", "terminat", "revok"];
    diagnostic.lifecycle = match verb.as_str() {
        _ if removals.iter().any(|stem| awaited.contains(stem)) => Some(Lifecycle::Destroy),
        _ if awaited.contains("updat") || verb == "modifying" => Some(Lifecycle::Update),
        // A refresh would have dropped what it did not find, and not failed.
        "reading" | "listing" | "describing" | "getting" => Some(Lifecycle::Create).filter(|_| is_absent),
        _ => Some(Lifecycle::Create),
    };
    diagnostic.phrase = Some((if verb == "waiting" { "reading".into() } else { verb }, found[2].to_owned()));
    Some(diagnostic)
}
