//! Reads the events in one record of a log. It knows both versions of AWS's SDK, in text logs and JSON logs.

use std::sync::LazyLock;

use regex::Regex;

use super::attempts::Failure;
use super::diagnostic::{self, Diagnostic};
use super::fields::{body, either, field, refusal, status_in};
use super::lifecycle::Lifecycle;
use super::wordings::{self, Wording};
use super::{redact, unexplained};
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
    /// What an error that names no failed call leaves open, and whether that is said only if nothing else is known.
    Unexplained(String, bool),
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
    pub fn events(&mut self, record: &str) -> Vec<LogEvent> {
        let message = record
            .starts_with('{')
            .then(|| field(record, "@message"))
            .flatten();
        let text = message.as_deref().unwrap_or(record);
        let head = text.lines().next().unwrap_or_default();
        if head.contains("HTTP Request Sent") {
            return vec![LogEvent::Sent(
                attempt(record),
                redact::values(&body(record, "http.request.body")),
            )];
        }
        // A response may have lost its start, and still have its fields.
        let is_headless =
            || !head.contains("rror: ") && field(record, "http.status_code").is_some();
        if head.contains("HTTP Response Received") || is_headless() {
            return response(record)
                .into_iter()
                .chain(failed_request(record))
                .collect();
        }
        if let Some(found) = HEADING.captures(head) {
            self.heading = Some(urn::type_name(&found[1]));
        }
        if let Some(event) = self.old_call(head, text) {
            return vec![event];
        }
        let is_stamped = head.starts_with(|c: char| c.is_ascii_digit()) && head.contains(" [");
        let is_below_error = match message {
            Some(_) => field(record, "@level").is_some_and(|level| level != "error"),
            None => is_stamped && !head.contains("[ERROR]"),
        };
        let mut diagnostics = if is_below_error {
            Vec::new()
        } else {
            diagnostic::all(record, text, self.heading.as_deref())
        };
        let is_updating = head.contains("updating urn:pulumi:");
        if std::mem::replace(&mut self.is_updating, is_updating && diagnostics.is_empty())
            || is_updating
        {
            diagnostics
                .iter_mut()
                .for_each(|diagnostic| diagnostic.lifecycle = Some(Lifecycle::Update));
        }
        let unexplained = unexplained::of(text, is_below_error || !diagnostics.is_empty());
        let mut events: Vec<_> = diagnostics.into_iter().map(LogEvent::Reported).collect();
        events.extend(CHANGE.captures_iter(text).map(|found| {
            let lifecycle = match &found
                .get(2)
                .or(found.get(3))
                .map_or("C", |word| word.as_str())[..1]
            {
                "C" => Lifecycle::Create,
                "D" => Lifecycle::Destroy,
                _ => Lifecycle::Update,
            };
            LogEvent::ChangeBegan(found[1].to_owned(), lifecycle)
        }));
        events.extend(
            head.contains("Interrupt received")
                .then_some(LogEvent::Interrupted),
        );
        events.extend(unexplained.map(|(what, is_vague)| LogEvent::Unexplained(what, is_vague)));
        events.extend(failed_request(record));
        events.extend(
            (text.contains("ROLLBACK_") && diagnostic::is_about_late_iam(text))
                .then_some(LogEvent::LateIam),
        );
        events
    }

    fn old_call(&mut self, head: &str, text: &str) -> Option<LogEvent> {
        if let Some(found) = head
            .contains("DEBUG: ")
            .then(|| OLD_CALL.captures(head))
            .flatten()
        {
            let attempt = Attempt {
                name: Some((found[2].to_owned(), found[3].to_owned())),
                ..Attempt::default()
            };
            self.responding = None;
            let refused = self.refused.take().map(|(_, status)| status);
            match &found[1] {
                "Request" => {
                    let body = text.split_once("\n\n").map_or("", |(_, body)| body);
                    return Some(LogEvent::Sent(attempt, redact::values(body)));
                }
                "Response" => self.responding = Some(attempt),
                "Retrying Request" => {
                    let error = refusal(refused, code_for_status(refused?), "");
                    return Some(LogEvent::Responded(attempt, Some(error)));
                }
                "Send Request" => return Some(LogEvent::NoResponse(attempt)),
                _ => {
                    let error = refusal(
                        status_in(text).or(refused),
                        found.get(4)?.as_str(),
                        &found[5],
                    );
                    return Some(LogEvent::Responded(attempt, Some(error)));
                }
            }
        }
        // A refusal has a record of its own, with its code.
        let status = self.responding.as_ref().and_then(|_| status_in(text))?;
        let attempt = self.responding.take()?;
        if status < 400 {
            return Some(LogEvent::Responded(attempt, None));
        }
        self.refused = Some((attempt, status));
        None
    }

    /// The refusal that the log ends in, before its code.
    pub fn finish(self) -> Option<LogEvent> {
        let wording = Wording {
            name: self.refused?.0.name,
            ..Wording::default()
        };
        Some(LogEvent::Reported(Diagnostic {
            wording,
            ..Diagnostic::default()
        }))
    }
}

fn attempt(record: &str) -> Attempt {
    let either_field = |new, old| field(record, new).or_else(|| field(record, old));
    let target = || {
        Some(
            field(record, "http.request.header.x_amz_target")?
                .rsplit_once('.')?
                .1
                .to_owned(),
        )
    };
    let method = either_field("rpc.method", "aws.operation").or_else(target);
    let name = method.and_then(|method| match method.split_once('/') {
        Some((service, operation)) => Some((service.to_owned(), operation.to_owned())),
        None => Some((either_field("rpc.service", "aws.service")?, method)),
    });
    Attempt {
        name,
        request: field(record, "tf_req_id"),
        resource_type: field(record, "tf_resource_type"),
        rpc: field(record, "tf_rpc"),
        region: field(record, "aws.region"),
        number: field(record, "http.request.header.amz_sdk_request").and_then(|count| {
            count
                .strip_prefix("attempt=")?
                .split_once(';')?
                .0
                .parse()
                .ok()
        }),
    }
}

fn response(record: &str) -> Option<LogEvent> {
    let (status, header) = (
        field(record, "http.status_code"),
        field(record, "http.response.header.x_amzn_errortype"),
    );
    let status: u16 = status
        .and_then(|status| status.parse().ok())
        .or(header.as_ref().map(|_| 400))?;
    if status == 0 {
        return Some(LogEvent::NoResponse(attempt(record)));
    }
    let error = (status >= 400).then(|| {
        let body = body(record, "http.response.body");
        let found = |pattern: &Regex| pattern.captures(&body).map(|found| either(&found));
        let code = header
            .as_deref()
            .and_then(|code| code.split([':', '#']).next())
            .or_else(|| found(&CODE));
        refusal(
            Some(status),
            code.unwrap_or(code_for_status(status)),
            found(&MESSAGE).unwrap_or_default(),
        )
    });
    Some(LogEvent::Responded(attempt(record), error))
}

/// A request of Cloud Control's that a poll shows as failed.
fn failed_request(record: &str) -> Option<LogEvent> {
    let event = record[record.find("ProgressEvent")?..].replace("\\\"", "\"");
    let member = |name: &str| {
        PROGRESS
            .captures_iter(&event)
            .filter(|it| &it[1] == name)
            .last()
            .map(|it| it[2].to_owned())
    };
    member("OperationStatus").filter(|status| status == "FAILED")?;
    let message = member("StatusMessage")
        .filter(|text| diagnostic::is_about_late_iam(text))
        .unwrap_or_default();
    let error = refusal(
        None,
        &member("ErrorCode").unwrap_or_default(),
        &redact::message(&message, &[]),
    );
    let name = Some(wordings::cloud_control(&member("Operation")?)?);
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
