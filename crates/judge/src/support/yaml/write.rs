//! Values as YAML that a person would write: blocks for what is long, and one line for what is short.

use serde_json::Value;

const WIDTH: usize = 110;

/// Writes a value on one line.
pub fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(flow).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(members) if !members.is_empty() => {
            let each: Vec<_> = members
                .iter()
                .map(|(key, member)| format!("{}: {}", scalar(key), flow(member)))
                .collect();
            format!("{{ {} }}", each.join(", "))
        }
        Value::String(text) => scalar(text),
        other => other.to_string(),
    }
}

/// Writes a map's members or a list's items, each on lines of its own.
pub fn block(value: &Value, indent: usize) -> String {
    match value {
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| member_lines(key, member, indent))
            .collect(),
        Value::Array(items) => items.iter().map(|item| item_lines(item, indent)).collect(),
        other => format!("{}{}\n", " ".repeat(indent), flow(other)),
    }
}

/// Writes one member of a map: on its key's line if the member is short and simple, and otherwise below that line.
fn member_lines(key: &str, member: &Value, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let head = format!("{margin}{}:", scalar(key));
    if let Value::String(text) = member
        && fits_literal_block(text)
    {
        let mut lines = format!("{head} |\n");
        for line in text.lines() {
            lines += format!("{margin}  {line}").trim_end_matches(' ');
            lines.push('\n');
        }
        return lines;
    }
    let one_line = flow(member);
    let needs_block = match member {
        Value::Array(items) => items.iter().any(Value::is_object),
        Value::Object(_) => head.len() + one_line.len() > WIDTH || one_line.contains("[{"),
        _ => false,
    };
    if needs_block {
        format!("{head}\n{}", block(member, indent + 2))
    } else {
        format!("{head} {one_line}\n")
    }
}

/// Whether a text can be written line by line, after a `|`.
fn fits_literal_block(text: &str) -> bool {
    text.ends_with('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t')
}

/// Writes one item of a list. A map is written as a block if it has only one member, has a `name`, or is long.
fn item_lines(item: &Value, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let one_line = flow(item);
    if let Value::Object(members) = item
        && (members.len() == 1 || members.contains_key("name") || indent + one_line.len() > WIDTH)
    {
        return format!("{margin}- {}", block(item, indent + 2).trim_start());
    }
    format!("{margin}- {one_line}\n")
}

/// Writes a text without quotes if YAML would read it back as that text, and otherwise as a JSON string.
fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    let is_reserved =
        ["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if is_word && !is_reserved {
        return text.to_owned();
    }
    // JSON leaves some characters as they are that YAML does not take.
    let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let mut quoted = String::new();
    for c in Value::from(text).to_string().chars() {
        if is_unprintable(c) {
            quoted += &format!("\\u{:04x}", c as u32);
        } else {
            quoted.push(c);
        }
    }
    quoted
}

#[cfg(test)]
mod tests {
    use crate::support::yaml;
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_written_reads_back_the_same() {
        let long = "x".repeat(WIDTH);
        let value = json!({
            "text": "a {\n  b = \"#\"\n\n}\n", "no": "no", "n": [1, "1", null, true, {}],
            "cases": [{"name": "a: b", "steps": ["apply", {"apply": {"faults": [{"call": "iam:X", "where": {"a.b": long}}]}}]}],
        });
        for text in [block(&value, 0), flow(&value)] {
            assert_eq!(yaml::parse("", &text).unwrap().json(), value, "{text}");
        }
    }
}
