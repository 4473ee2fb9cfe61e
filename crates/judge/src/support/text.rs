//! Small helpers for text and JSON values.

use std::path::Path;
use std::time::Duration;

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

/// Lists every member of every object in a value, at any depth, each with its path of keys. Arrays are searched too,
/// and add nothing to a path.
pub fn members(value: &Value) -> Vec<(Vec<&str>, &Value)> {
    let mut found = Vec::new();
    add_members(value, &[], &mut found);
    found
}

/// Adds each member of `value`, and then that member's own members. `path` holds the names on the way to `value`.
fn add_members<'a>(value: &'a Value, path: &[&'a str], found: &mut Vec<(Vec<&'a str>, &'a Value)>) {
    match value {
        Value::Array(items) => {
            for item in items {
                add_members(item, path, found);
            }
        }
        Value::Object(object) => {
            for (name, member) in object {
                let member_path = [path, &[name.as_str()]].concat();
                found.push((member_path.clone(), member));
                add_members(member, &member_path, found);
            }
        }
        _ => {}
    }
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}

/// A count with its noun, such as `1 case` or `2 cases`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Keeps only a name's ASCII letters and digits, in lower case, so that `RoleName` equals `role_name`.
pub fn squashed(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

/// Whether `text` contains `word` with no letter, digit, `-` or `_` directly before or after it.
pub fn has_word(text: &str, word: &str) -> bool {
    if word.is_empty() {
        return false;
    }
    let continues_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    for (start, _) in text.match_indices(word) {
        let before = &text[..start];
        let after = &text[start + word.len()..];
        if !before.ends_with(continues_name) && !after.starts_with(continues_name) {
            return true;
        }
    }
    false
}

/// Compiles a regular expression that is written in the source.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The text as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || "-_=./:".contains(c);
    if !text.is_empty() && text.chars().all(is_safe) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A path as a command's argument. One that starts with `-` gets `./` before it, so that it is not taken for a flag.
pub fn path_argument(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.starts_with('-') {
        return format!("./{text}");
    }
    text.into()
}

/// A text in which nothing starts an HCL template, so that the engine reads it as it stands.
pub fn escape_templates(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

/// A name in kebab case, such as `routing-profile` for `RoutingProfile`.
pub fn kebab(name: &str) -> String {
    let letters: Vec<_> = name.chars().collect();
    let mut kebab = String::new();
    for (index, letter) in letters.iter().enumerate() {
        if index > 0 && letter.is_uppercase() {
            let follows_lower = letters[index - 1].is_lowercase();
            let precedes_lower = letters
                .get(index + 1)
                .is_some_and(|next| next.is_lowercase());
            if follows_lower || precedes_lower {
                kebab.push('-');
            }
        }
        kebab.extend(letter.to_lowercase());
    }
    kebab
}

/// A time as a person would say it: `2 s`, `10m` or `1h 5m`.
pub fn spoken(seconds: f64) -> String {
    match seconds.round() as u64 {
        0 => format!("{seconds:.1} s"),
        whole @ ..120 => format!("{whole} s"),
        whole => {
            let minutes = (whole + 30) / 60;
            humantime::format_duration(Duration::from_secs(minutes * 60)).to_string()
        }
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
