//! Reads the events in one record of a log. It knows both versions of AWS's SDK, in text logs and JSON logs.
//!
//! A *record* is one message of the log, with the lines that continue it. Its *head* is its first line. An *event* is
//! one thing that a record shows, such as a request or an error. The *old SDK* is version 1. A *refusal* is an error
//! response, and a *diagnostic* is an error that the user was shown.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::attempts::Failure;
use super::diagnostic::{self, Diagnostic};
use super::fields::{body, either, field, refusal, status_in};
use super::lifecycle::Lifecycle;
use super::redact;
use super::unexplained::{self, Unexplained};
use super::wordings::{self, Wording};
use crate::api::ApiError;
use crate::model::urn;
use crate::support::pattern;

static OLD_CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"DEBUG: (Request|Response|Send Request|Validate Response|Retrying Request) ([\w .-]+)/(\w+),? (?:attempt|Details|failed, .*?error (?:([\w.]+): (.*))?)",
    )
});
static CHANGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(aws(?:cc)?_\w+)\.\S+: (?:applying the planned (Create|Update|Delete)|(Creating|Modifying|Destroying)\.\.\.)",
    )
});
static CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<Code>([\w.]+)<|"(?:__type|[Cc]ode)": ?"(?:[^"]*#)?([\w.]+)"#));
static MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<[Mm]essage>([^<]*)|"[Mm]essage": ?"((?:[^"\\]|\\.)*)"#));
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(aws(?:-native)?:\w+:\w+) \("));
static PROGRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(\w+)": ?"([^"]*)""#));

/// A call as the log names it. A record that was cut off may lack any part.
#[derive(Clone, Default)]
pub(super) struct Attempt {
    /// The service and the operation, in the SDK's spelling.
    pub name: Option<(String, String)>,
    /// The engine's request to the provider, which all of a resource's calls share.
    pub request: Option<String>,
    pub resource_type: Option<String>,
    pub rpc: Option<String>,
    pub region: Option<String>,
    /// Which of the SDK's attempts at the call this is, counted from 1.
    pub number: Option<u32>,
}

pub(super) enum LogEvent {
    /// A request, with the words of its values. Those words are redacted from error messages.
    Sent(Attempt, Vec<String>),
    Responded(Attempt, Option<ApiError>),
    NoResponse(Attempt),
    Reported(Diagnostic),
    ChangeBegan(String, Lifecycle),
    Interrupted,
    Unexplained(Unexplained),
    /// A CloudFormation stack failed as it does when IAM is late.
    LateIam,
}

/// Version 1 of the SDK spreads one response over several records, so the reader keeps state.
#[derive(Default)]
pub(super) struct Reader {
    responding: Option<Attempt>,
    /// A refusal whose code has not come yet, and its status.
    refused: Option<(Attempt, u16)>,
    /// The type in the heading under which Pulumi is listing a resource's errors.
    heading: Option<String>,
    /// Pulumi has just said that the next error is one of an update.
    is_updating: bool,
}

impl Reader {
    /// Reads the next record of the log, and returns its events. A request or a response of either SDK is read as that
    /// alone. Any other record is searched for errors, the start of a resource's change, an interrupt, a failed Cloud
    /// Control request, and a CloudFormation rollback that IAM's lag would explain.
    pub fn events(&mut self, record: &str) -> Vec<LogEvent> {
        let json_message = if record.starts_with('{') {
            field(record, "@message")
        } else {
            None
        };
        let text = json_message.as_deref().unwrap_or(record);
        let head = text.lines().next().unwrap_or_default();
        if head.contains("HTTP Request Sent") {
            let values = redact::values(&body(record, "http.request.body"));
            return vec![LogEvent::Sent(attempt(record), values)];
        }
        if is_response(record, head) {
            let mut events = Vec::new();
            events.extend(response(record));
            events.extend(failed_request(record));
            return events;
        }
        if let Some(found) = HEADING.captures(head) {
            self.heading = Some(urn::type_name(&found[1]));
        }
        if let Some(event) = self.old_sdk_event(head, text) {
            return vec![event];
        }

        let is_below_error = is_below_error_level(record, head, json_message.is_some());
        let mut diagnostics = if is_below_error {
            Vec::new()
        } else {
            diagnostic::all(record, text, self.heading.as_deref())
        };
        self.mark_pulumi_update(head, &mut diagnostics);
        let unexplained = unexplained::of(text, is_below_error || !diagnostics.is_empty());

        let mut events: Vec<_> = diagnostics.into_iter().map(LogEvent::Reported).collect();
        for found in CHANGE.captures_iter(text) {
            events.push(change_began(&found));
        }
        if head.contains("Interrupt received") {
            events.push(LogEvent::Interrupted);
        }
        events.extend(unexplained.map(LogEvent::Unexplained));
        events.extend(failed_request(record));
        if text.contains("ROLLBACK_") && diagnostic::is_about_late_iam(text) {
            events.push(LogEvent::LateIam);
        }
        events
    }

    /// Assigns errors to an update if Pulumi says so, either in their own record or in the one before it.
    fn mark_pulumi_update(&mut self, head: &str, diagnostics: &mut [Diagnostic]) {
        let announces_update = head.contains("updating urn:pulumi:");
        if self.is_updating || announces_update {
            for diagnostic in diagnostics.iter_mut() {
                diagnostic.lifecycle = Some(Lifecycle::Update);
            }
        }
        self.is_updating = announces_update && diagnostics.is_empty();
    }

    /// Reads a record of version 1 of the SDK, and returns the request, response or send failure that the record
    /// completes. Returns `None` for any other record, and while a response still lacks its status or its error code.
    fn old_sdk_event(&mut self, head: &str, text: &str) -> Option<LogEvent> {
        if head.contains("DEBUG: ")
            && let Some(found) = OLD_CALL.captures(head)
        {
            // Group 1 is the kind of record, 2 and 3 are the service and the operation, and 4 and 5 are an error's code
            // and message.
            let attempt = Attempt {
                name: Some((found[2].to_owned(), found[3].to_owned())),
                ..Attempt::default()
            };
            self.responding = None;
            let refused_status = self.refused.take().map(|(_, status)| status);
            match &found[1] {
                "Request" => {
                    let body = text.split_once("\n\n").map_or("", |(_, body)| body);
                    return Some(LogEvent::Sent(attempt, redact::values(body)));
                }
                // The status follows, in this record or in a later one.
                "Response" => self.responding = Some(attempt),
                // A retry after an error status whose code was never logged. The status has to stand for the code.
                "Retrying Request" => {
                    let status = refused_status?;
                    let error = refusal(Some(status), code_for_status(status), "");
                    return Some(LogEvent::Responded(attempt, Some(error)));
                }
                "Send Request" => return Some(LogEvent::NoResponse(attempt)),
                _ => {
                    // This is "Validate Response", which gives the error's code.
                    let code = found.get(4)?.as_str();
                    let error = refusal(status_in(text).or(refused_status), code, &found[5]);
                    return Some(LogEvent::Responded(attempt, Some(error)));
                }
            }
        }
        self.old_sdk_status(text)
    }

    /// Looks for the status of the response that has begun. Only a success is an event yet, since a refusal's code
    /// comes in a record of its own.
    fn old_sdk_status(&mut self, text: &str) -> Option<LogEvent> {
        self.responding.as_ref()?;
        let status = status_in(text)?;
        let attempt = self.responding.take()?;
        if status < 400 {
            return Some(LogEvent::Responded(attempt, None));
        }
        self.refused = Some((attempt, status));
        None
    }

    /// Ends the log. If the log stopped between a refusal's status and its code, returns an error that names only the
    /// call.
    pub fn finish(self) -> Option<LogEvent> {
        let (attempt, _) = self.refused?;
        let wording = Wording {
            name: attempt.name,
            ..Wording::default()
        };
        Some(LogEvent::Reported(Diagnostic {
            wording,
            ..Diagnostic::default()
        }))
    }
}

/// Whether a record is a response that version 2 of the SDK logged. `head` is the record's first line.
fn is_response(record: &str, head: &str) -> bool {
    if head.contains("HTTP Response Received") {
        return true;
    }
    // A pasted log may be cut inside a response, which then has its fields and no first line. An error's record has a
    // status code too, and is told apart by "Error: " or "error: ".
    !head.contains("rror: ") && field(record, "http.status_code").is_some()
}

/// Whether a record has a log level, and that level is not "error".
fn is_below_error_level(record: &str, head: &str, is_json: bool) -> bool {
    if is_json {
        return field(record, "@level").is_some_and(|level| level != "error");
    }
    let is_stamped = head.starts_with(|c: char| c.is_ascii_digit()) && head.contains(" [");
    is_stamped && !head.contains("[ERROR]")
}

/// Reads a match of `CHANGE`.
fn change_began(found: &Captures<'_>) -> LogEvent {
    let action = found.get(2).or(found.get(3));
    let lifecycle = match action.map(|word| word.as_str()) {
        Some("Delete" | "Destroying") => Lifecycle::Destroy,
        Some("Update" | "Modifying") => Lifecycle::Update,
        _ => Lifecycle::Create,
    };
    LogEvent::ChangeBegan(found[1].to_owned(), lifecycle)
}

/// The attempt that a request or a response of version 2 of the SDK belongs to.
fn attempt(record: &str) -> Attempt {
    Attempt {
        name: service_and_operation(record),
        request: field(record, "tf_req_id"),
        resource_type: field(record, "tf_resource_type"),
        rpc: field(record, "tf_rpc"),
        region: field(record, "aws.region"),
        number: attempt_number(record),
    }
}

/// The SDK's names for the service and the operation in a record. Providers log them under several field names.
fn service_and_operation(record: &str) -> Option<(String, String)> {
    let method = field(record, "rpc.method")
        .or_else(|| field(record, "aws.operation"))
        .or_else(|| operation_in_target_header(record))?;
    if let Some((service, operation)) = method.split_once('/') {
        return Some((service.to_owned(), operation.to_owned()));
    }
    let service = field(record, "rpc.service").or_else(|| field(record, "aws.service"))?;
    Some((service, method))
}

fn operation_in_target_header(record: &str) -> Option<String> {
    let target = field(record, "http.request.header.x_amz_target")?;
    let (_, operation) = target.rsplit_once('.')?;
    Some(operation.to_owned())
}

/// Reads the 2 in a header such as `attempt=2; max=25`.
fn attempt_number(record: &str) -> Option<u32> {
    let header = field(record, "http.request.header.amz_sdk_request")?;
    let (number, _) = header.strip_prefix("attempt=")?.split_once(';')?;
    number.parse().ok()
}

/// The event of a response that version 2 of the SDK logged: a success, an error response, or no response, for which
/// the SDK logs the status 0. Returns `None` if the record has neither a status nor an error type.
fn response(record: &str) -> Option<LogEvent> {
    let error_type = field(record, "http.response.header.x_amzn_errortype");
    let logged_status = field(record, "http.status_code").and_then(|status| status.parse().ok());
    let status: u16 = match logged_status {
        Some(status) => status,
        None if error_type.is_some() => 400,
        None => return None,
    };
    if status == 0 {
        return Some(LogEvent::NoResponse(attempt(record)));
    }
    if status < 400 {
        return Some(LogEvent::Responded(attempt(record), None));
    }
    let body = body(record, "http.response.body");
    let code = match &error_type {
        Some(header) => header.split([':', '#']).next(),
        None => CODE.captures(&body).map(|found| either(&found)),
    };
    let code = code.unwrap_or(code_for_status(status));
    let message = MESSAGE.captures(&body).map_or("", |found| either(&found));
    let error = refusal(Some(status), code, message);
    Some(LogEvent::Responded(attempt(record), Some(error)))
}

/// The last value that the text of a `ProgressEvent` has for a member.
fn progress_member(event: &str, name: &str) -> Option<String> {
    let members = PROGRESS.captures_iter(event);
    let last = members.filter(|member| &member[1] == name).last()?;
    Some(last[2].to_owned())
}

/// The event for a Cloud Control request that a record's `ProgressEvent` shows as failed. `None` for any other record.
fn failed_request(record: &str) -> Option<LogEvent> {
    let start = record.find("ProgressEvent")?;
    // The event may be JSON inside a quoted field, so its quotes are unescaped.
    let event = record[start..].replace("\\\"", "\"");
    if progress_member(&event, "OperationStatus")? != "FAILED" {
        return None;
    }
    let code = progress_member(&event, "ErrorCode").unwrap_or_default();
    let message = progress_member(&event, "StatusMessage")
        .filter(|text| diagnostic::is_about_late_iam(text))
        .unwrap_or_default();
    // The failure has no HTTP status, and there is no request whose values could be redacted.
    let error = refusal(None, &code, &redact::message(&message, &[]));
    let operation = progress_member(&event, "Operation")?;
    let name = Some(wordings::cloud_control(&operation)?);
    let wording = Wording {
        name,
        failure: Some(Failure::Failed(error)),
        ..Wording::default()
    };
    let resource_type = field(record, "tf_resource_type");
    Some(LogEvent::Reported(Diagnostic {
        wording,
        resource_type,
        ..Diagnostic::default()
    }))
}

/// The code of an error whose body the log lacks.
fn code_for_status(status: u16) -> &'static str {
    match status {
        403 => "Forbidden",
        404 => "NotFound",
        429 => "TooManyRequestsException",
        500.. => "ServiceUnavailable",
        _ => "BadRequest",
    }
}
