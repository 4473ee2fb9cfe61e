//! The ways in which SDKs, providers and engines word a call that went wrong.
//!
//! A *form* is a regular expression for one such wording. Each has a *reader*, which turns a match into a `Wording`, or
//! returns `None` so that the next form is tried. The *old SDK* and the *new SDK* are versions 1 and 2 of AWS's SDK for
//! Go.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::attempts::Failure;
use super::fields::{refusal, status_in};
use crate::api::ApiError;
use crate::support::pattern;

/// What one message says. The SDK's names for the service and the operation are there if it gives them.
#[derive(Default)]
pub(super) struct Wording {
    pub name: Option<(String, String)>,
    /// The service and the action of the right that was denied. That right is often the call's own.
    pub right: Option<(String, String)>,
    /// The failure is `None` if the message ends before it says what went wrong.
    pub failure: Option<Failure>,
    /// How many attempts the SDK made, if the message says.
    pub attempts: Option<u32>,
    /// Only a read fails in this way, whatever the message says was being done.
    pub is_of_a_read: bool,
    /// What has been guessed.
    pub doubt: Option<&'static str>,
}

/// As many attempts as the AWS provider makes unless it is told otherwise.
const USUAL_ATTEMPTS: u32 = 25;
const WHY_QUOTA: &str = "which error used up the SDK's quota of retries: a throttle is tried, and a 5xx error does the same";

/// Reads the match of a form. The second parameter is the whole message.
type Read = fn(&Captures<'_>, &str) -> Option<Wording>;

/// The known wordings of an error, each with its reader. The first that fits wins, since one wording may quote another.
static FORMS: LazyLock<[(Regex, Read); 12]> = LazyLock::new(|| {
    let forms: [(&str, Read); 12] = [
        // awscc, aws-native, and the AWS provider's own resource for Cloud Control.
        (
            r"Cloud Control API service (\w+)Resource operation completion returned: (?:waiter state transitioned to FAILED(?:\. StatusMessage: ?(?<message>.*?)\.? ?(?:ErrorCode: (?<code>\w+)|$))?|(?<stalled>exceeded max wait|request cancelled while waiting))",
            accepted,
        ),
        (
            r#"operation (CREATE|UPDATE|DELETE) failed with \\?"(?<code>\w*)\\?":? ?(?<message>.*)"#,
            accepted,
        ),
        (
            r"waiting for Cloud Control API .*?\b(create|update|delete)\w*: (?:unexpected state 'FAILED'.*?last error: (?:(?<code>[A-Z]\w+): )?(?<message>.*)|(?<stalled>timeout while))",
            accepted,
        ),
        (
            r"operation error ([\w .-]+): (\w+), (?:exceeded maximum number of attempts, (\d+))?(.*)",
            new_sdk,
        ),
        (
            r"timeout while waiting for (?:state|resource) to .*?last state: '([^']+)'(?:, timeout: ([\dhms.]+))?",
            waited,
        ),
        (r"unexpected state '([^']*)', wanted target", waited),
        (
            r"interrupted while (?:creating|updating|deleting)",
            |_, _| failed(Failure::Killed),
        ),
        // The older SDK refused the request itself, and never sent it.
        (
            r"InvalidParameter: \d+ validation error\(s\) found",
            |_, _| Some(Wording::default()),
        ),
        (
            r"(?:^|[:)] |[\x22`])((?:[A-Z]\w*[a-z][A-Z.][\w.]+|Throttling|Conflict|Forbidden|Unavailable)): (.*)",
            old_sdk,
        ),
        (r"(?:^|: )([A-Z]\w+): (.*status code: \d{3}.*)", old_sdk),
        (
            r"[:,] (?:couldn't find resource|empty result|not found after creation)|\): not found",
            empty_read,
        ),
        (
            r"(?:read|write|dial) tcp \S+: |net/http: TLS handshake timeout",
            |_, _| failed(Failure::NoResponse),
        ),
    ];
    forms.map(|(form, read)| (pattern(form), read))
});
static RESPONSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"StatusCode: (\d+),(?:.*?api error ([\w.]+):|.*?[, ] ?([A-Z][\w.]*[a-z]\w*):) ?(.*)")
});
static IDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:RequestID|HostID):[^,]*,?"));
static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)send (?:request )?failed|connection (?:reset|refused|closed)|broken pipe|\bEOF\b|time(?:d )?out|deadline exceeded|cancell?ed|dial tcp",
    )
});
static DENIED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"not authorized to perform:? ([\w-]+):(\w+)"));
/// Codes that name no error of AWS's own.
const NOT_FROM_AWS: [&str; 8] = [
    "ErrorCode",
    "HandlerErrorCode",
    "RequestID",
    "RequestId",
    "RequestToken",
    "StatusCode",
    "StatusMessage",
    "TypeError",
];

/// Reads a message by the first of the `FORMS` that fits it. `None` if it has no known wording of a failed call.
pub(super) fn read(text: &str) -> Option<Wording> {
    FORMS
        .iter()
        .find_map(|(form, read)| read(&form.captures(text)?, text))
}

pub(super) fn not_found() -> Failure {
    Failure::Refused(refusal(Some(404), "NotFound", ""))
}

/// The names of Cloud Control's call for a word such as "CREATE" or "creating". The names are the service's and the
/// operation's. Returns `None` unless the word is about creating, updating or deleting.
pub(super) fn cloud_control(word: &str) -> Option<(String, String)> {
    let operation = match word.to_lowercase().get(..5)? {
        "creat" => "CreateResource",
        "updat" => "UpdateResource",
        "delet" => "DeleteResource",
        _ => return None,
    };
    Some(("CloudControl".into(), operation.into()))
}

fn failed(failure: Failure) -> Option<Wording> {
    Some(Wording {
        failure: Some(failure),
        ..Wording::default()
    })
}

/// Reads a provider's own words for a read that found nothing.
fn empty_read(_: &Captures<'_>, _: &str) -> Option<Wording> {
    Some(Wording {
        failure: Some(not_found()),
        is_of_a_read: true,
        ..Wording::default()
    })
}

/// Reads the end of a request that Cloud Control accepted, and that then failed or never ended.
fn accepted(found: &Captures<'_>, _: &str) -> Option<Wording> {
    let part = |name| found.name(name).map_or("", |part| part.as_str());
    let failure = match part("stalled") {
        "" => Failure::Failed(refusal(None, part("code"), part("message"))),
        _ => Failure::Stuck {
            status: String::new(),
            waited: None,
        },
    };
    Some(Wording {
        name: cloud_control(&found[1]),
        ..failed(failure)?
    })
}

/// Reads an error of version 2 of AWS's SDK, which names the service and the operation. The failure is the quoted error
/// response, a throttle if the retry quota ran out, or no response after a network error. It is left unset if the
/// message shows none of these.
fn new_sdk(found: &Captures<'_>, _: &str) -> Option<Wording> {
    // Groups 1 and 2 are the service and the operation, 3 is the number of attempts, and 4 is the rest. Request ids are
    // dropped so that `RequestID:` is not taken for an error code.
    let rest = IDS.replace_all(&found[4], "");
    let attempts = found.get(3).and_then(|count| count.as_str().parse().ok());
    let mut wording = Wording {
        name: Some((found[1].into(), found[2].into())),
        attempts,
        ..Wording::default()
    };
    if let Some(error) = error_response_in(&rest) {
        wording.failure = Some(Failure::Refused(error));
    } else if rest.contains("retry quota exceeded") {
        wording.failure = Some(Failure::Refused(refusal(Some(400), "Throttling", "")));
        wording.attempts = Some(USUAL_ATTEMPTS);
        wording.doubt = Some(WHY_QUOTA);
    } else if NETWORK.is_match(&rest) {
        wording.failure = Some(Failure::NoResponse);
    }
    Some(wording)
}

/// The error response that version 2 of the SDK quotes in a message. Returns `None` if the text has no status and code,
/// or has the status 0, which means that no response arrived.
fn error_response_in(text: &str) -> Option<ApiError> {
    let found = RESPONSE.captures(text)?;
    if &found[1] == "0" {
        return None;
    }
    let status = found[1].parse().ok()?;
    let code = found.get(2).or(found.get(3))?;
    Some(refusal(Some(status), code.as_str(), &found[4]))
}

/// Reads the error of a waiter that gave up, with the last status that it saw.
fn waited(found: &Captures<'_>, _: &str) -> Option<Wording> {
    // Group 1 is the last status, and group 2 is the waiter's timeout.
    let waited = found
        .get(2)
        .and_then(|time| time.as_str().parse::<jiff::SignedDuration>().ok());
    let status = found[1]
        .chars()
        .filter(|c| c.is_ascii_alphabetic() || "-_ ".contains(*c))
        .take(60)
        .collect();
    let failure = Failure::Stuck {
        status,
        waited: waited.map(jiff::SignedDuration::unsigned_abs),
    };
    Some(Wording {
        is_of_a_read: true,
        ..failed(failure)?
    })
}

/// Reads an error of version 1 of AWS's SDK, which gives only a code and a message. Returns `None` if the matched word
/// may be ordinary text, or is one of `NOT_FROM_AWS`.
fn old_sdk(found: &Captures<'_>, text: &str) -> Option<Wording> {
    let code = &found[1];
    let status = status_in(text);
    // With no verb before it and no status after it, a word that looks like a code may be anything in a sentence.
    let follows_verb = text[..found.get(1)?.start()].contains("ing ");
    let is_code = status.is_some() || code.ends_with("Exception") || follows_verb;
    if !is_code || NOT_FROM_AWS.contains(&code) {
        return None;
    }
    let failure = match code {
        "RequestError" | "RequestCanceled" => Failure::NoResponse,
        _ => Failure::Refused(refusal(status, code, &found[2])),
    };
    let right = DENIED
        .captures(text)
        .map(|action| (action[1].into(), action[2].into()));
    Some(Wording {
        right,
        failure: Some(failure),
        ..Wording::default()
    })
}
