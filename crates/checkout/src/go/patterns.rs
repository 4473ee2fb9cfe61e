//! Rewrites Go's regular expressions for the `regex` crate, which is stricter in a few places.

use std::sync::LazyLock;

use regex::Regex;
use stackquake_judge::support::pattern;

/// What may stand at the start of the rest of a pattern, and must be copied as one piece.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)^(\\[pPx]\{[^}]*\}|\\Q.*?(\\E|$)|\\.|\{\d+(,\d*)?\}|\[:\^?[a-z]+:\]|.)")
});

/// Escapes the braces and brackets that Go takes as themselves. Go's classes such as `\w` are of ASCII alone, and are
/// written out, since the crate's Unicode classes are too large to repeat many times.
pub fn translated(go_pattern: &str) -> String {
    let mut result = String::new();
    // Where the members of the current class of characters begin in `result`.
    let mut class_start = None;
    let mut rest = go_pattern;
    while let Some(found) = PIECE.find(rest) {
        let piece = found.as_str();
        rest = &rest[piece.len()..];
        let is_in_class = class_start.is_some();
        let follows_set = result.ends_with(":]]");
        match piece {
            "[" if !is_in_class => class_start = Some(result.len() + 1),
            "^" if class_start == Some(result.len()) => class_start = Some(result.len() + 1),
            "]" if class_start != Some(result.len()) => class_start = None,
            _ => {}
        }
        match piece {
            "{" | "}" => result += &format!("\\{piece}"),
            "[" | "&" | "~" if is_in_class => result += &format!("\\{piece}"),
            "-" if is_in_class && follows_set => result += "\\-",
            "\\<" | "\\>" => result += &piece[1..],
            "\\d" => result += "[[:digit:]]",
            "\\w" => result += "[[:word:]]",
            "\\s" => result += "[[:space:]]",
            _ if let Some(quoted) = piece.strip_prefix("\\Q") => {
                result += &regex::escape(quoted.trim_end_matches("\\E"));
            }
            _ => result += piece,
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_go_takes_literally_still_matches_itself() {
        for (go_pattern, matching, other) in [
            (r#"{"a":\d{2}}"#, r#"{"a":12}"#, r#"{"a":1}"#),
            (r"^[\w-.]{1,128}$", "a-b.c", "a,b"),
            (r"^[[a]$", "[", "b"),
            (r"^[^]a]$", "b", "]"),
            (r"\<a\Q.+\E", "<a.+", "<abb"),
            (r"^[[:upper:]]\p{Greek}$", "Aα", "aα"),
        ] {
            let regex = Regex::new(&translated(go_pattern)).unwrap();
            assert!(
                regex.is_match(matching) && !regex.is_match(other),
                "{go_pattern}"
            );
        }
    }
}
