//! What one record of a log says, in the wordings of both of AWS's SDKs, as text or as JSON.

use crate::support::pattern;
use std::sync::LazyLock;

use regex::Regex;

use super::complaint::{self, Complaint};
use super::redact;
use super::wording::{body, either, field, refusal, status_in};
use crate::api::ApiError;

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

/// What a resource was having done to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Lifecycle {
    Create,
    Update,
    Refresh,
    Destroy,
}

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
    pub is_first: bool,
}

pub(super) enum Sign {
    /// With the words of the request's values, which must not be copied.
    Sent(Attempt, Vec<String>),
    Answered(Attempt, Option<ApiError>),
    Unanswered(Attempt),
    Complained(Complaint),
    Began(String, Lifecycle),
    Interrupted,
    Panicked,
    Drifted,
}

/// Version 1 of the SDK spreads an answer over records.
#[derive(Default)]
pub(super) struct Reader {
    answering: Option<Attempt>,
    /// The status of a refusal whose code has not come yet.
    refused: Option<u16>,
}

impl Reader {
    pub fn signs(&mut self, record: &str) -> Vec<Sign> {
        let message = record.starts_with('{').then(|| field(record, "@message")).flatten();
        let text = message.as_deref().unwrap_or(record);
        let head = text.lines().next().unwrap_or_default();
        if head.contains("HTTP Request Sent") {
            return vec![Sign::Sent(attempt(record), redact::values(&body(record, "http.request.body")))];
        }
        if head.contains("HTTP Response Received") {
            return answer(record).into_iter().collect();
        }
        if let Some(sign) = self.old_call(head, text) {
            return vec![sign];
        }
        let is_stamped = head.starts_with(|c: char| c.is_ascii_digit()) && head.contains(" [");
        let is_below_error = match message {
            Some(_) => field(record, "@level").is_some_and(|level| level != "error"),
            None => is_stamped && !head.contains("[ERROR]"),
        };
        let complaints = if is_below_error { Vec::new() } else { complaint::all(record, text) };
        let mut signs: Vec<_> = complaints.into_iter().map(Sign::Complained).collect();
        signs.extend(CHANGE.captures_iter(text).map(|found| {
            let lifecycle = match &found.get(2).or(found.get(3)).map_or("C", |word| word.as_str())[..1] {
                "C" => Lifecycle::Create,
                "D" => Lifecycle::Destroy,
                _ => Lifecycle::Update,
            };
            Sign::Began(found[1].to_owned(), lifecycle)
        }));
        signs.extend(head.contains("Interrupt received").then_some(Sign::Interrupted));
        signs.extend(head.contains("panic: ").then_some(Sign::Panicked));
        signs.extend(head.contains("not found, removing from state").then_some(Sign::Drifted));
        signs
    }

    fn old_call(&mut self, head: &str, text: &str) -> Option<Sign> {
        if let Some(found) = head.contains("DEBUG: ").then(|| OLD_CALL.captures(head)).flatten() {
            let attempt =
                Attempt { name: Some((found[2].to_owned(), found[3].to_owned())), ..Attempt::default() };
            self.answering = None;
            let refused = self.refused.take();
            match &found[1] {
                "Request" => {
                    let body = text.split_once("\n\n").map_or("", |(_, body)| body);
                    return Some(Sign::Sent(attempt, redact::values(body)));
                }
                "Response" => self.answering = Some(attempt),
                "Retrying Request" => {
                    let status = refused?;
                    return Some(Sign::Answered(attempt, Some(refusal(Some(status), unnamed(status), ""))));
                }
                "Send Request" => return Some(Sign::Unanswered(attempt)),
                _ => {
                    let error = refusal(status_in(text).or(refused), found.get(4)?.as_str(), &found[5]);
                    return Some(Sign::Answered(attempt, Some(error)));
                }
            }
        }
        // A refusal has a record of its own, with its code.
        let status = self.answering.as_ref().and_then(|_| status_in(text))?;
        self.refused = Some(status).filter(|status| *status >= 400);
        self.answering.take().filter(|_| status < 400).map(|attempt| Sign::Answered(attempt, None))
    }
}

fn attempt(record: &str) -> Attempt {
    let either_field = |new, old| field(record, new).or_else(|| field(record, old));
    let name = either_field("rpc.method", "aws.operation").and_then(|method| match method.split_once('/') {
        Some((service, operation)) => Some((service.to_owned(), operation.to_owned())),
        None => Some((either_field("rpc.service", "aws.service")?, method)),
    });
    Attempt {
        name,
        request: field(record, "tf_req_id"),
        resource_type: field(record, "tf_resource_type"),
        rpc: field(record, "tf_rpc"),
        region: field(record, "aws.region"),
        is_first: field(record, "http.request.header.amz_sdk_request")
            .is_some_and(|count| count.starts_with("attempt=1;")),
    }
}

fn answer(record: &str) -> Option<Sign> {
    let (status, header) =
        (field(record, "http.status_code"), field(record, "http.response.header.x_amzn_errortype"));
    let status: u16 = status.and_then(|status| status.parse().ok()).or(header.as_ref().map(|_| 400))?;
    if status == 0 {
        return Some(Sign::Unanswered(attempt(record)));
    }
    let error = (status >= 400).then(|| {
        let body = body(record, "http.response.body");
        let found = |pattern: &Regex| pattern.captures(&body).map(|found| either(&found));
        let code = header.as_deref().and_then(|code| code.split([':', '#']).next()).or_else(|| found(&CODE));
        refusal(Some(status), code.unwrap_or(unnamed(status)), found(&MESSAGE).unwrap_or_default())
    });
    Some(Sign::Answered(attempt(record), error))
}

/// The code of an error whose body the log lacks.
fn unnamed(status: u16) -> &'static str {
    match status {
        403 => "Forbidden",
        404 => "NotFound",
        429 => "TooManyRequestsException",
        500.. => "ServiceUnavailable",
        _ => "BadRequest",
    }
}
