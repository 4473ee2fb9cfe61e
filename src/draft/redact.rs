//! Removes names, ids and values from an error's message. The rest is kept, since a provider may retry by it.
//!
//! A word is *prose* if it looks like an ordinary word, an abbreviation or an API's name. A request's *values* are the
//! words of its parameters that look like prose. They are the user's, so they are removed too.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::pattern;

const MOST_WORDS: usize = 40;
const MOST_VALUES: usize = 200;
/// Shorter words of a value are not redacted, since they are as likely to be ordinary words of the message.
const SHORTEST_VALUE: usize = 3;

/// A word of prose, an abbreviation, or a name from an API such as `AssumeRole`.
static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^([A-Za-z][a-z]{0,15}(n't|'s)?|[A-Z]{2,5}s?|([A-Z][a-z]{2,15}){2,4})[.,:;!?]?$")
});
/// Matches a value in a form, in JSON or in XML.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"=([^&"]*)|[:\[,] ?\\?"([^"]*)"\s*[,}\]]|>([^<]+)</"#));
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\B'[^']*'|"[^"]*"|`[^`]*`|\([^)]*\)"#));

/// The words of a request's values.
pub(super) fn values(body: &str) -> Vec<String> {
    let values = VALUE
        .captures_iter(body)
        .filter_map(|found| found.iter().skip(1).flatten().next());
    values
        .flat_map(|value| words(value.as_str()))
        .take(MOST_VALUES)
        .collect()
}

/// The words of a value that look like prose, and so would survive redaction unless they are listed.
pub(super) fn words(value: &str) -> Vec<String> {
    let mut words = Vec::new();
    // In a form, `%3D` and the like stand between words.
    for (index, mut part) in value.split('%').enumerate() {
        if index > 0 {
            part = part.get(2..).unwrap_or(part);
        }
        for word in part.split(|c: char| !c.is_alphanumeric()) {
            if word.len() >= SHORTEST_VALUE && PROSE.is_match(word) {
                words.push(word.to_owned());
            }
        }
    }
    words
}

/// The start of a message, with `...` in the place of whatever is quoted, is not prose, or is among the `values`.
pub(super) fn message(text: &str, values: &[String]) -> String {
    let unquoted = QUOTED.replace_all(text, " ... ");
    let mut kept = Vec::new();
    for word in unquoted.split_whitespace().take(MOST_WORDS) {
        if PROSE.is_match(word) && !is_among(word, values) {
            kept.push(word);
        } else if kept.last() != Some(&"...") {
            kept.push("...");
        }
    }
    kept.join(" ")
}

/// Whether a word is one of the values, with or without the punctuation that follows it.
fn is_among(word: &str, values: &[String]) -> bool {
    let bare = word.trim_end_matches(|c: char| !c.is_alphabetic());
    values.iter().any(|value| value == word || value == bare)
}
