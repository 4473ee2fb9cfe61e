//! Small helpers for text and JSON values.

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

/// A string without its quotes, and anything else as JSON.
pub fn plain_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Every string in a value, at any depth.
pub fn leaves(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(members) => members.values().flat_map(leaves).collect(),
        _ => Vec::new(),
    }
}

/// Every member of a value at any depth, with the names on the way to it. A list stands for each of its items.
pub fn members(value: &Value) -> Vec<(Vec<&str>, &Value)> {
    match value {
        Value::Array(items) => items.iter().flat_map(members).collect(),
        Value::Object(own) => own
            .iter()
            .flat_map(|(name, member)| {
                let all = [(Vec::new(), member)].into_iter().chain(members(member));
                all.map(|(path, it)| ([&[name.as_str()], &path[..]].concat(), it))
            })
            .collect(),
        _ => Vec::new(),
    }
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One spelling for `RoleName` and `role_name`, and for `API Gateway` and `apigateway`.
pub fn squashed(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

/// Whether `text` holds `word` with no more of a name on either side.
pub fn has_word(text: &str, word: &str) -> bool {
    let inside = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let is_alone =
        |at: usize| !text[..at].ends_with(inside) && !text[at + word.len()..].starts_with(inside);
    !word.is_empty() && text.match_indices(word).any(|(at, _)| is_alone(at))
}

/// Compiles a regular expression that is written in the source.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The text as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    match !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "-_=./:".contains(c))
    {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// `routing-profile` for `RoutingProfile`.
pub fn kebab(name: &str) -> String {
    let letters: Vec<_> = name.chars().collect();
    let starts_word = |at: usize| {
        at > 0
            && letters[at].is_uppercase()
            && (letters[at - 1].is_lowercase()
                || letters.get(at + 1).is_some_and(|next| next.is_lowercase()))
    };
    let spelt = |at: usize| {
        starts_word(at)
            .then_some('-')
            .into_iter()
            .chain(letters[at].to_lowercase())
    };
    (0..letters.len()).flat_map(spelt).collect()
}

/// A time as a person would say it: `2 s`, `10m` or `1h 5m`.
pub fn spoken(seconds: f64) -> String {
    match seconds.round() as u64 {
        0 => format!("{seconds:.1} s"),
        whole @ ..120 => format!("{whole} s"),
        whole => humantime::format_duration(std::time::Duration::from_secs((whole + 30) / 60 * 60))
            .to_string(),
    }
}

/// The start of a text, with an ellipsis if it had more than `longest` bytes.
pub fn shortened(text: &str, longest: usize) -> String {
    if text.len() > longest {
        format!("{}…", &text[..text.floor_char_boundary(longest)])
    } else {
        text.into()
    }
}
