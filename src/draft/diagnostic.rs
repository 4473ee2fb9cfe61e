//! The errors that a user was shown, by an engine or in a log: what failed, on which resource, and during what.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::attempts::Failure;
use super::fields::field;
use super::lifecycle::Lifecycle;
use super::redact;
use super::wordings::{self, Wording};
use crate::api::is_not_found;
use crate::model::urn;
use crate::support::{one_line, pattern};

/// Matches a phrase such as "creating IAM Role (app)": the verb, the kind of object and its name.
static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:^|\* |: |="|[Ee]rror |[Ff]ailed )([A-Za-z]+ing) (?:for )?([A-Za-z][\w ]*)((?:\([^)]*\)|[^:])*)"#,
    )
});
static VANISHED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)When applying changes to \S*?aws_(\w+)\..*was present, but now absent")
});
static RESOURCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:with |vertex \\?"|in resource "|\* |changes to )\S*?(aws(?:cc)?_\w+)|(?:::|\$)(aws(?:-native)?:[\w/]+:\w+)::"#,
    )
});
static PENDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"interrupted while (\w+)"));
/// Providers recognise a transient error by these words in its message.
static TRANSIENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)try again|retry|concurrent|in progress|too many|not yet"));
/// How other services say that they do not know a role, a user or an instance profile.
static UNKNOWN_TO_IAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:cannot|can't|unable to|could not|not (?:able|authorized) to|failed to|error in) (?:be |perform:? sts:)?assum|invalid (?:principal|iam instance profile)|(?:role|instance profile)\b[^.]{0,80}(?:is not valid|is invalid|does not exist)",
    )
});

#[derive(Default)]
pub(super) struct Diagnostic {
    pub wording: Wording,
    /// What was being done, and the words that follow: "creating" and "IAM Role app". Each later one is a part of
    /// the one before it, and so is nearer to the call.
    pub phrases: Vec<(String, String)>,
    pub lifecycle: Option<Lifecycle>,
    pub resource_type: Option<String>,
}

/// Whether an error of another service reads as if it had not yet heard of a write to IAM.
pub(super) fn is_about_late_iam(message: &str) -> bool {
    UNKNOWN_TO_IAM.is_match(message)
}

/// Finds every error in a record, whose message is `text`. `named` is the type that a heading above it names.
pub(super) fn all(record: &str, text: &str, named: Option<&str>) -> Vec<Diagnostic> {
    let detail =
        ["diagnostic_summary", "diagnostic_detail", "detail"].map(|name| field(record, name));
    let parts = detail
        .iter()
        .flatten()
        .map(String::as_str)
        .chain([text])
        .flat_map(|text| text.split("\n\n"));
    // The engine wraps a message's lines, and leaves a blank one between its parts.
    let whole = parts.map(one_line).join("\n");
    let in_text = || {
        let found = RESOURCE.captures(&whole)?;
        Some(found.get(1).map_or_else(
            || urn::type_name(&found[2]),
            |name| name.as_str().to_owned(),
        ))
    };
    let resource_type = field(record, "tf_resource_type")
        .or_else(in_text)
        .or(named.map(str::to_owned));
    let vanished = VANISHED.captures(&whole).map(|found| Diagnostic {
        wording: Wording {
            failure: Some(wordings::not_found()),
            ..Wording::default()
        },
        phrases: vec![("reading".into(), found[1].to_owned())],
        lifecycle: Some(Lifecycle::Create),
        resource_type: resource_type.clone(),
    });
    let title = whole
        .lines()
        .next()
        .filter(|line| line.starts_with("Error: "))
        .unwrap_or_default();
    whole
        .lines()
        .filter_map(|part| one(part, title, resource_type.clone()))
        .chain(vanished)
        .collect()
}

/// The plugin framework says what was being done in an error's `title`, and what went wrong in a later part.
fn one(part: &str, title: &str, resource_type: Option<String>) -> Option<Diagnostic> {
    let mut wording = wordings::read(part)?;
    // Pulumi puts "updating urn:..." before the provider's own phrase.
    let phrases_in = |text| {
        PHRASE
            .captures_iter(text)
            .filter(|found| &found[2] != "urn")
            .collect_vec()
    };
    let found = [part, title]
        .map(phrases_in)
        .into_iter()
        .find(|found| !found.is_empty())
        .unwrap_or_default();
    let phrase = found.first();
    // No request shows which of its words are the user's, so the message is kept only where it may matter.
    if let Some(Failure::Refused(error) | Failure::Failed(error)) = &mut wording.failure {
        let name = phrase
            .as_ref()
            .map(|found| redact::words(&found[3]))
            .unwrap_or_default();
        let is_kept = TRANSIENT.is_match(&error.message) || is_about_late_iam(&error.message);
        error.message = if is_kept {
            redact::message(&error.message, &name)
        } else {
            String::new()
        };
    }
    let (verb, words, whole) = match (PENDING.captures(part), &phrase) {
        (Some(pending), _) => (pending[1].to_owned(), "", ""),
        (_, Some(found)) => (
            found[1].to_lowercase(),
            found.get(2)?.as_str(),
            found.get(0)?.as_str(),
        ),
        _ => {
            return Some(Diagnostic {
                wording,
                resource_type,
                ..Diagnostic::default()
            });
        }
    };
    if wording.name.is_none()
        && resource_type
            .as_ref()
            .is_some_and(|name| name.starts_with("awscc_"))
    {
        wording.name = wordings::cloud_control(&verb);
    }
    let is_waiting = verb == "waiting" || matches!(wording.failure, Some(Failure::Stuck { .. }));
    let awaited = if is_waiting {
        whole.to_lowercase()
    } else {
        verb.clone()
    };
    let is_absent =
        matches!(&wording.failure, Some(Failure::Refused(error)) if is_not_found(error));
    let removals = ["delet", "destroy", "detach", "remov", "terminat", "revok"];
    let lifecycle = match verb.as_str() {
        _ if wording
            .name
            .as_ref()
            .is_some_and(|(service, name)| service == "CloudControl" && name != "GetResource") =>
        {
            None
        }
        _ if removals.iter().any(|stem| awaited.contains(stem)) => Some(Lifecycle::Destroy),
        _ if awaited.contains("updat") || verb == "modifying" => Some(Lifecycle::Update),
        // A refresh would have dropped what it did not find, and not failed.
        "reading" | "listing" | "describing" | "getting" | "retrieving" | "refreshing" => {
            Some(Lifecycle::Create).filter(|_| is_absent)
        }
        _ => Some(Lifecycle::Create),
    };
    let of_call = |verb: String| match verb.as_str() {
        _ if wording.is_of_a_read => "reading".into(),
        "waiting" | "refreshing" => "reading".into(),
        _ => verb,
    };
    // The chain ends at the error's code, after which the words are AWS's.
    let chain = found
        .iter()
        .tuple_windows()
        .take_while(|(outer, it)| outer.get_match().end() == it.get_match().start());
    let inner = chain.map(|(_, it)| (it[1].to_lowercase(), kind_of_object(&it[2], &it[0])));
    let phrases = [(verb, kind_of_object(words, whole))]
        .into_iter()
        .chain(inner);
    let phrases = phrases
        .map(|(verb, words)| (of_call(verb), words))
        .collect();
    Some(Diagnostic {
        wording,
        phrases,
        lifecycle,
        resource_type,
    })
}

/// In "updating IAM Role (app) assume role policy", the kind of object goes on after its name.
fn kind_of_object(words: &str, phrase: &str) -> String {
    format!(
        "{words} {}",
        phrase.rsplit_once(") ").map_or("", |(_, rest)| rest)
    )
}
