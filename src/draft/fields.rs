//! Reads fields, bodies and errors out of a log's records.
//!
//! A *record* is one message of the log. A *field* is a named value in it, such as `tf_rpc=ReadResource`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::api::ApiError;
use crate::support::pattern;

static STATUS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"HTTP/[\d.]+ (\d{3})|status code: (\d{3})"));
/// A long number in an error code is an id of the user's, and is removed.
static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.?\d{5,}"));

/// The text of the first group of a match, or else of its second.
pub(super) fn either<'a>(found: &Captures<'a>) -> &'a str {
    found
        .get(1)
        .or(found.get(2))
        .map_or("", |text| text.as_str())
}

/// Finds an HTTP status as version 1 of the SDK logs it.
pub(super) fn status_in(text: &str) -> Option<u16> {
    either(&STATUS.captures(text)?).parse().ok()
}

/// The value of a field, which is written `name=value` in a text log and `"name":value` in a JSON one. Returns `None`
/// if the record lacks the field, or if the value is cut off inside its quotes or is unquoted and empty.
pub(super) fn field(record: &str, name: &str) -> Option<String> {
    let rest = text_after_name(record, name)?;
    if rest.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
        return strings.next()?.ok();
    }
    let word = rest.split([' ', '\n', ',', '}']).next()?;
    if word.is_empty() {
        return None;
    }
    Some(word.to_owned())
}

/// The rest of a record, from the start of a field's value. The name must be followed by `":` if a quote precedes it,
/// and by `=` otherwise. A match at the end of a longer name is skipped. Returns `None` if no match is left.
fn text_after_name<'a>(record: &'a str, name: &str) -> Option<&'a str> {
    for (start, _) in record.match_indices(name) {
        let before = record[..start].chars().next_back();
        let separator = match before {
            Some('"') => "\":",
            Some(letter) if !letter.is_whitespace() => continue,
            _ => "=",
        };
        if let Some(rest) = record[start + name.len()..].strip_prefix(separator) {
            return Some(rest);
        }
    }
    None
}

/// The body of a request or a response. In a text log, a value of several lines follows its name, each line behind a bar.
pub(super) fn body(record: &str, name: &str) -> String {
    field(record, name).unwrap_or_else(|| {
        record
            .lines()
            .filter_map(|line| line.strip_prefix('|'))
            .collect()
    })
}

/// Makes an error from its parts in a log, less any ids in the code and whatever the log put after the message.
/// The status is 0 where the log gives none.
pub(super) fn refusal(status: Option<u16>, code: &str, message: &str) -> ApiError {
    // Each of these starts text that the SDK, the logger or the engine put after the message.
    let ends = [
        " status code: ",
        ": provider=",
        ": timestamp=",
        "\" ",
        " with aws",
        " with module.",
    ];
    let end = ends
        .iter()
        .filter_map(|end| message.find(end))
        .min()
        .unwrap_or(message.len());
    let code = ID.replace_all(code, "");
    let code = code
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || ".-_".contains(*c))
        .take(80)
        .collect();
    ApiError {
        status: status.unwrap_or(0),
        code,
        message: message[..end].to_owned(),
    }
}
