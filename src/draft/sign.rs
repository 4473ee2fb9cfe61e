//! What one record of a log says, in the wordings of both of AWS's SDKs, as text or as JSON.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::redact;
use crate::aws::ApiError;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static OLD_CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"DEBUG: (Request|Response|Send Request|Validate Response) ([\w .-]+)/(\w+) (?:Details|failed, .*?error (?:([\w.]+): (.*))?)",
    )
});
static OLD_STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"HTTP/[\d.]+ (\d{3})|status code: (\d{3})"));
static NEW_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"operation error ([\w .-]+): (\w+), [^\n]*?StatusCode: (\d+), RequestID: [^,]*, (?:HostID: [^,]*, )?(?:api error )?(?:([A-Z][\w.]+):)? ?([^\n]*)",
    )
});
static OLD_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let deed =
        r"\b((?i:creating|updating|modifying|deleting|reading|putting|attaching)) ([A-Za-z][\w ]*)[^\n]*?: ";
    pattern(&format!(
        r"{deed}(?:([A-Z]\w*[a-z][A-Z.][\w.]+|Throttling): ([^\n]*)|couldn't find resource|empty result)"
    ))
});
static VANISHED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)When applying changes to \S*?(aws_\w+)\..*was present, but now absent"));
static RESOURCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:with |vertex \\?"|in resource ")\S*?(aws(?:cc)?_\w+)"#));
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
pub(super) enum Deed {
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

/// An error that the user was shown.
pub(super) struct Complaint {
    pub name: Option<(String, String)>,
    /// What was being done, and the words that follow: "IAM Role app".
    pub phrase: Option<(String, String)>,
    pub resource_type: Option<String>,
    /// `None` if no answer came.
    pub error: Option<ApiError>,
}

pub(super) enum Sign {
    /// With the words of the request's values, which must not be copied.
    Sent(Attempt, Vec<String>),
    Answered(Attempt, Option<ApiError>),
    Unanswered(Attempt),
    Complained(Complaint),
    Began(String, Deed),
    Interrupted,
    Panicked,
    Drifted,
}

/// Version 1 of the SDK spreads an answer over records.
#[derive(Default)]
pub(super) struct Reader {
    answering: Option<Attempt>,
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
        let is_chatter = match message {
            Some(_) => field(record, "@level").is_some_and(|level| level != "error"),
            None => {
                head.starts_with(|c: char| c.is_ascii_digit())
                    && head.contains(" [")
                    && !head.contains("[ERROR]")
            }
        };
        let mut signs = if is_chatter { Vec::new() } else { complaints(record, text) };
        signs.extend(CHANGE.captures_iter(text).map(|found| {
            let deed = match &found.get(2).or(found.get(3)).map_or("C", |word| word.as_str())[..1] {
                "C" => Deed::Create,
                "D" => Deed::Destroy,
                _ => Deed::Update,
            };
            Sign::Began(found[1].to_owned(), deed)
        }));
        signs.extend(head.contains("Interrupt received").then_some(Sign::Interrupted));
        signs.extend(head.contains("panic: ").then_some(Sign::Panicked));
        signs.extend(head.contains("not found, removing from state").then_some(Sign::Drifted));
        signs
    }

    fn old_call(&mut self, head: &str, text: &str) -> Option<Sign> {
        let status = || OLD_STATUS.captures(text).and_then(|found| either(&found).parse::<u16>().ok());
        if let Some(found) = head.contains("DEBUG: ").then(|| OLD_CALL.captures(head)).flatten() {
            let attempt =
                Attempt { name: Some((found[2].to_owned(), found[3].to_owned())), ..Attempt::default() };
            self.answering = None;
            match &found[1] {
                "Request" => {
                    let body = text.split_once("\n\n").map_or("", |(_, body)| body);
                    return Some(Sign::Sent(attempt, redact::values(body)));
                }
                "Response" => self.answering = Some(attempt),
                "Send Request" => return Some(Sign::Unanswered(attempt)),
                _ => {
                    let error = refusal(status(), found.get(4)?.as_str(), &found[5]);
                    return Some(Sign::Answered(attempt, Some(error)));
                }
            }
        }
        // A refusal has a record of its own, with its code.
        let status = self.answering.as_ref().and_then(|_| status())?;
        self.answering.take().filter(|_| status < 400).map(|attempt| Sign::Answered(attempt, None))
    }
}

fn either<'a>(found: &Captures<'a>) -> &'a str {
    found.get(1).or(found.get(2)).map_or("", |text| text.as_str())
}

/// `name=value` in a text log, and `"name":value` in a JSON one.
fn field(record: &str, name: &str) -> Option<String> {
    let value = record.match_indices(name).find_map(|(at, _)| {
        let (before, after) = (record[..at].chars().next_back(), &record[at + name.len()..]);
        match before {
            Some('"') => after.strip_prefix("\":"),
            _ => after.strip_prefix('=').filter(|_| before.is_none_or(char::is_whitespace)),
        }
    })?;
    match value.starts_with('"') {
        true => serde_json::Deserializer::from_str(value).into_iter().next()?.ok(),
        false => value.split([' ', '\n', ',', '}']).next().filter(|word| !word.is_empty()).map(str::to_owned),
    }
}

/// In a text log, a value of several lines follows its name, each line behind a bar.
fn body(record: &str, name: &str) -> String {
    field(record, name).unwrap_or_else(|| record.lines().filter_map(|line| line.strip_prefix('|')).collect())
}

fn attempt(record: &str) -> Attempt {
    let name =
        field(record, "rpc.method").or_else(|| field(record, "aws.operation")).and_then(
            |method| match method.split_once('/') {
                Some((service, operation)) => Some((service.to_owned(), operation.to_owned())),
                None => {
                    Some((field(record, "rpc.service").or_else(|| field(record, "aws.service"))?, method))
                }
            },
        );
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
        let unnamed = match status {
            403 => "Forbidden",
            404 => "NotFound",
            500.. => "ServiceUnavailable",
            _ => "BadRequest",
        };
        refusal(Some(status), code.unwrap_or(unnamed), found(&MESSAGE).unwrap_or_default())
    });
    Some(Sign::Answered(attempt(record), error))
}

/// The status is 0 where the log gives none.
fn refusal(status: Option<u16>, code: &str, message: &str) -> ApiError {
    let ends = [" status code: ", ": provider=", ": timestamp=", "\" ", " with aws", " with module."];
    let end = ends.iter().filter_map(|end| message.find(end)).min().unwrap_or(message.len());
    ApiError {
        status: status.unwrap_or(0),
        code: code.chars().take(80).collect(),
        message: message[..end].to_owned(),
    }
}

fn complaints(record: &str, text: &str) -> Vec<Sign> {
    let detail = ["diagnostic_summary", "diagnostic_detail", "detail"].map(|name| field(record, name));
    let whole = detail.iter().flatten().map(String::as_str).chain([text]).collect::<Vec<_>>().join("\n\n");
    // The engine wraps a message's lines, and leaves a blank one between its parts.
    let whole = whole
        .split("\n\n")
        .map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect::<Vec<_>>()
        .join("\n");
    let resource_type =
        field(record, "tf_resource_type").or_else(|| Some(RESOURCE.captures(&whole)?[1].to_owned()));
    let complaint = |name, phrase, error| {
        Sign::Complained(Complaint { name, phrase, resource_type: resource_type.clone(), error })
    };
    let absent = || Some(refusal(Some(404), "NotFound", ""));
    if let Some(found) = VANISHED.captures(&whole) {
        let phrase = Some(("reading".into(), found[1].trim_start_matches("aws_").replace('_', " ")));
        return vec![Sign::Complained(Complaint {
            name: None,
            phrase,
            resource_type: Some(found[1].into()),
            error: absent(),
        })];
    }
    let one = |part: &str| {
        let phrase = OLD_ERROR.captures(part);
        let words = phrase.as_ref().map(|found| (found[1].to_lowercase(), found[2].to_owned()));
        if let Some(found) = NEW_ERROR.captures(part) {
            let status = found[3].parse().ok().filter(|status| *status > 0);
            let error = status.zip(found.get(4)).map(|(_, code)| refusal(status, code.as_str(), &found[5]));
            return Some(complaint(Some((found[1].to_owned(), found[2].to_owned())), words, error));
        }
        let (found, status) =
            (phrase?, OLD_STATUS.captures(part).and_then(|found| either(&found).parse().ok()));
        let error = match found.get(3).map(|code| code.as_str()) {
            Some("RequestError" | "RequestCanceled") => None,
            Some(code) => Some(refusal(status, code, &found[4])),
            None => absent(),
        };
        Some(complaint(None, words, error))
    };
    whole.lines().filter_map(one).collect()
}
