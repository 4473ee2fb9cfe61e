//! A provider may decide whether to retry by an error's words, so a suite needs them. It gets no name, id or value.

use std::sync::LazyLock;

use regex::Regex;

const MOST_WORDS: usize = 40;
const MOST_VALUES: usize = 200;
/// Shorter values are as likely to be words of the message's own.
const SHORTEST_VALUE: usize = 3;

/// A word of prose, an abbreviation, or a name from an API such as `AssumeRole`.
static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z][a-z]{0,15}(n't|'s)?|[A-Z]{2,5}s?|([A-Z][a-z]{2,15}){2,4})[.,:;!?]?$")
        .expect("a valid pattern")
});
/// In a form, in JSON and in XML.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"=([^&"]*)|[:\[,] ?\\?"([^"]*)"\s*[,}\]]|>([^<]+)</"#).expect("a valid pattern")
});
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\B'[^']*'|"[^"]*"|`[^`]*`|\([^)]*\)"#).expect("a valid pattern"));

/// The words of a request's values.
pub(super) fn values(body: &str) -> Vec<String> {
    let values = VALUE.captures_iter(body).filter_map(|found| found.iter().skip(1).flatten().next());
    values.flat_map(|value| words(value.as_str())).take(MOST_VALUES).collect()
}

/// Those of a value that could pass for prose.
pub(super) fn words(value: &str) -> Vec<String> {
    // In a form, `%3D` and the like stand between words.
    let words = value
        .split('%')
        .enumerate()
        .map(|(index, part)| if index > 0 { part.get(2..).unwrap_or(part) } else { part });
    let words = words.flat_map(|part| part.split(|c: char| !c.is_alphanumeric()));
    words.filter(|word| word.len() >= SHORTEST_VALUE && PROSE.is_match(word)).map(str::to_owned).collect()
}

pub(super) fn message(text: &str, values: &[String]) -> String {
    let unquoted = QUOTED.replace_all(text, " ... ");
    let is_prose = |word: &&str| {
        PROSE.is_match(word)
            && !values
                .iter()
                .any(|value| value == word || value == word.trim_end_matches(|c: char| !c.is_alphabetic()))
    };
    let mut words: Vec<_> = unquoted
        .split_whitespace()
        .map(|word| Some(word).filter(is_prose).unwrap_or("..."))
        .take(MOST_WORDS)
        .collect();
    words.dedup_by(|one, other| *one == "..." && *other == "...");
    words.join(" ")
}
