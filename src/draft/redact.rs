//! Removes names, ids and values from an error's message. The rest is kept, since a provider may retry by it.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::support::pattern;

const MOST_WORDS: usize = 40;
const MOST_VALUES: usize = 200;
/// Shorter values are as likely to be words of the message's own.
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

/// Returns the words of a value that could be mistaken for a message's own.
pub(super) fn words(value: &str) -> Vec<String> {
    // In a form, `%3D` and the like stand between words.
    let parts = value.split('%').enumerate();
    let parts = parts.map(|(index, part)| {
        if index > 0 {
            part.get(2..).unwrap_or(part)
        } else {
            part
        }
    });
    let words = parts.flat_map(|part| part.split(|c: char| !c.is_alphanumeric()));
    words
        .filter(|word| word.len() >= SHORTEST_VALUE && PROSE.is_match(word))
        .map(str::to_owned)
        .collect()
}

pub(super) fn message(text: &str, values: &[String]) -> String {
    let unquoted = QUOTED.replace_all(text, " ... ");
    let is_prose = |word: &&str| {
        let bare = word.trim_end_matches(|c: char| !c.is_alphabetic());
        PROSE.is_match(word) && !values.iter().any(|value| value == word || value == bare)
    };
    let words = unquoted
        .split_whitespace()
        .map(|word| Some(word).filter(is_prose).unwrap_or("..."));
    words
        .take(MOST_WORDS)
        .dedup_by(|one, other| *one == "..." && *other == "...")
        .join(" ")
}
