//! Reads fields, bodies and errors out of a log's records.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::api::ApiError;
use crate::support::pattern;

static STATUS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"HTTP/[\d.]+ (\d{3})|status code: (\d{3})"));
/// A long number in an error code is an id of the user's, and is removed.
static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.?\d{5,}"));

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

/// `name=value` in a text log, and `"name":value` in a JSON one.
pub(super) fn field(record: &str, name: &str) -> Option<String> {
    let value = record.match_indices(name).find_map(|(at, _)| {
        let (before, after) = (record[..at].chars().next_back(), &record[at + name.len()..]);
        match before {
            Some('"') => after.strip_prefix("\":"),
            _ => after
                .strip_prefix('=')
                .filter(|_| before.is_none_or(char::is_whitespace)),
        }
    })?;
    match value.starts_with('"') {
        true => serde_json::Deserializer::from_str(value)
            .into_iter()
            .next()?
            .ok(),
        false => value
            .split([' ', '\n', ',', '}'])
            .next()
            .filter(|word| !word.is_empty())
            .map(str::to_owned),
    }
}

/// In a text log, a value of several lines follows its name, each line behind a bar.
pub(super) fn body(record: &str, name: &str) -> String {
    field(record, name).unwrap_or_else(|| {
        record
            .lines()
            .filter_map(|line| line.strip_prefix('|'))
            .collect()
    })
}

/// The status is 0 where the log gives none.
pub(super) fn refusal(status: Option<u16>, code: &str, message: &str) -> ApiError {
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
