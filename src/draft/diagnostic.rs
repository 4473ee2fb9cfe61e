//! The errors that a user was shown, by an engine or in a log: what failed, on which resource, and during what.
//!
//! A *record* is one message of the log, and a *part* is one paragraph of it. A *phrase* says what was being done, as
//! "creating IAM Role (app)" does. Providers wrap errors, so phrases form a chain from the *outermost* to the one
//! nearest the failed call. A `Wording` is what a part says about the call and its failure. A `Lifecycle`, or *stage*,
//! is create, update, refresh or destroy.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::attempts::Failure;
use super::fields::field;
use super::lifecycle::Lifecycle;
use super::redact;
use super::wordings::{self, Wording};
use crate::api::{ApiError, is_not_found};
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

/// The starts of the words by which a message says that something was being removed.
const REMOVALS: [&str; 6] = ["delet", "destroy", "detach", "remov", "terminat", "revok"];
const READING_VERBS: [&str; 6] = [
    "reading",
    "listing",
    "describing",
    "getting",
    "retrieving",
    "refreshing",
];

/// One error that a user was shown.
#[derive(Default)]
pub(super) struct Diagnostic {
    pub wording: Wording,
    /// Each verb in the message with the words that follow it, such as "creating" and "IAM Role app". The outermost
    /// phrase comes first, so the last phrase is the nearest to the failed call.
    pub phrases: Vec<(String, String)>,
    pub lifecycle: Option<Lifecycle>,
    pub resource_type: Option<String>,
}

/// Whether an error message suggests that a service has not yet seen a write to IAM, as in "role cannot be assumed".
pub(super) fn is_about_late_iam(message: &str) -> bool {
    UNKNOWN_TO_IAM.is_match(message)
}

/// What a message says was being done, as in "creating IAM Role (app)".
struct Phrase<'a> {
    /// The verb in lower case, such as "creating".
    verb: String,
    /// The words between the verb and the object's name, such as "IAM Role".
    noun: &'a str,
    whole: &'a str,
}

impl<'a> Phrase<'a> {
    /// Reads a match of `PHRASE`.
    fn new(found: &Captures<'a>) -> Self {
        Self {
            verb: found[1].to_lowercase(),
            noun: found.get(2).map_or("", |noun| noun.as_str()),
            whole: found.get_match().as_str(),
        }
    }

    /// The verb of the call that failed. A provider that waits or refreshes makes reads.
    fn verb_of_call(&self, wording: &Wording) -> String {
        if wording.is_of_a_read || self.verb == "waiting" || self.verb == "refreshing" {
            return "reading".into();
        }
        self.verb.clone()
    }

    /// The words for the kind of object: those before the object's name, and any after it, as in "updating IAM Role
    /// (app) assume role policy".
    fn kind_of_object(&self) -> String {
        let after_name = self.whole.rsplit_once(") ").map_or("", |(_, rest)| rest);
        format!("{} {after_name}", self.noun)
    }
}

/// Finds every error in a record, whose message is `text`. `type_in_heading` is the resource type that a heading
/// above the record names.
pub(super) fn all(record: &str, text: &str, type_in_heading: Option<&str>) -> Vec<Diagnostic> {
    let message = one_part_per_line(record, text);
    let resource_type = field(record, "tf_resource_type")
        .or_else(|| resource_type_in(&message))
        .or(type_in_heading.map(str::to_owned));
    let first_line = message.lines().next().unwrap_or_default();
    // The title supplies the phrase for a part that has none.
    let title = if first_line.starts_with("Error: ") {
        first_line
    } else {
        ""
    };

    let mut diagnostics = Vec::new();
    for part in message.lines() {
        if let Some(diagnostic) = read_part(part, title, resource_type.clone()) {
            diagnostics.push(diagnostic);
        }
    }
    // The engine's "was present, but now absent" is taken for a read that did not find a new object.
    if let Some(found) = VANISHED.captures(&message) {
        diagnostics.push(Diagnostic {
            wording: Wording {
                failure: Some(wordings::not_found()),
                ..Wording::default()
            },
            phrases: vec![("reading".into(), found[1].to_owned())],
            lifecycle: Some(Lifecycle::Create),
            resource_type,
        });
    }
    diagnostics
}

/// Unwraps a record's diagnostic fields and its text. The engine wraps a message's lines, and leaves a blank one
/// between its parts.
fn one_part_per_line(record: &str, text: &str) -> String {
    let mut parts = Vec::new();
    for name in ["diagnostic_summary", "diagnostic_detail", "detail"] {
        if let Some(detail) = field(record, name) {
            parts.extend(detail.split("\n\n").map(one_line));
        }
    }
    parts.extend(text.split("\n\n").map(one_line));
    parts.join("\n")
}

/// The type in the first Terraform address or Pulumi URN of a message.
fn resource_type_in(message: &str) -> Option<String> {
    let found = RESOURCE.captures(message)?;
    match found.get(1) {
        Some(terraform_type) => Some(terraform_type.as_str().to_owned()),
        None => Some(urn::type_name(&found[2])),
    }
}

/// Reads the error in one paragraph of a message. Returns `None` if the paragraph has no known wording of a failed
/// call. A paragraph with no phrase takes its phrases from the error's `title`, since the plugin framework says there
/// what was being done.
fn read_part(part: &str, title: &str, resource_type: Option<String>) -> Option<Diagnostic> {
    let mut wording = wordings::read(part)?;
    let mut found = phrases_in(part);
    if found.is_empty() {
        found = phrases_in(title);
    }
    if let Some(Failure::Refused(error) | Failure::Failed(error)) = &mut wording.failure {
        // Group 3 of the outermost phrase holds the object's name, which must not stay in the message.
        let object_name = found.first().map_or("", |phrase| &phrase[3]);
        error.message = message_to_keep(error, object_name);
    }

    // Pulumi's "interrupted while creating" gives only a verb. An error with no phrase at all gets no stage.
    let outermost = if let Some(pending) = PENDING.captures(part) {
        Phrase {
            verb: pending[1].to_owned(),
            noun: "",
            whole: "",
        }
    } else if let Some(first) = found.first() {
        Phrase::new(first)
    } else {
        return Some(Diagnostic {
            wording,
            resource_type,
            ..Diagnostic::default()
        });
    };
    let is_awscc = resource_type
        .as_ref()
        .is_some_and(|name| name.starts_with("awscc_"));
    // The awscc provider calls only Cloud Control, so the verb is enough to name the call.
    if wording.name.is_none() && is_awscc {
        wording.name = wordings::cloud_control(&outermost.verb);
    }
    let lifecycle = lifecycle_of(&outermost, &wording);

    let mut phrases = vec![(outermost.verb_of_call(&wording), outermost.kind_of_object())];
    for (outer, inner) in found.iter().tuple_windows() {
        // The chain of phrases ends at the error's code, after which the words are AWS's.
        if outer.get_match().end() != inner.get_match().start() {
            break;
        }
        let phrase = Phrase::new(inner);
        phrases.push((phrase.verb_of_call(&wording), phrase.kind_of_object()));
    }
    Some(Diagnostic {
        wording,
        phrases,
        lifecycle,
        resource_type,
    })
}

/// The provider's phrases in a text, without the "updating urn:..." that Pulumi puts before them.
fn phrases_in(text: &str) -> Vec<Captures<'_>> {
    PHRASE
        .captures_iter(text)
        .filter(|found| &found[2] != "urn")
        .collect()
}

/// The error's message, redacted, if it says that the error is transient or that IAM is late. Any other message becomes
/// empty, since there is no request to show which of its words are the user's private values.
fn message_to_keep(error: &ApiError, object_name: &str) -> String {
    if TRANSIENT.is_match(&error.message) || is_about_late_iam(&error.message) {
        redact::message(&error.message, &redact::words(object_name))
    } else {
        String::new()
    }
}

/// The stage that a resource was in, going by the outermost phrase of its error. A phrase that neither removes, updates
/// nor reads means a create. Returns `None` for a write to Cloud Control, and for a read that failed other than with
/// "not found". The stage is then inferred from the call.
fn lifecycle_of(phrase: &Phrase<'_>, wording: &Wording) -> Option<Lifecycle> {
    // The name of a write to Cloud Control tells the stage by itself.
    if let Some((service, name)) = &wording.name
        && service == "CloudControl"
        && name != "GetResource"
    {
        return None;
    }
    // A wait names what it waited for after its verb, as in "waiting for Role (app) delete".
    let is_waiting =
        phrase.verb == "waiting" || matches!(wording.failure, Some(Failure::Stuck { .. }));
    let action = if is_waiting {
        phrase.whole.to_lowercase()
    } else {
        phrase.verb.clone()
    };
    if REMOVALS.iter().any(|start| action.contains(start)) {
        return Some(Lifecycle::Destroy);
    }
    if action.contains("updat") || phrase.verb == "modifying" {
        return Some(Lifecycle::Update);
    }
    // A read that fails on a missing object belongs to a create, since a refresh would have dropped the resource.
    let is_absent =
        matches!(&wording.failure, Some(Failure::Refused(error)) if is_not_found(error));
    if READING_VERBS.contains(&phrase.verb.as_str()) && !is_absent {
        return None;
    }
    Some(Lifecycle::Create)
}
