//! Values as YAML that a person would write: blocks for what is long, and one line for what is short.

use serde_json::Value;

const WIDTH: usize = 110;

/// On one line.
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

/// A map's members or a list's items, each on lines of its own.
pub fn block(value: &Value, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let member = |(key, member): (&String, &Value)| {
        let (head, line) = (format!("{margin}{}:", scalar(key)), flow(member));
        match member {
            Value::String(text)
                if text.ends_with('\n')
                    && !text.starts_with(char::is_whitespace)
                    && !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') =>
            {
                let indented =
                    |line| format!("{margin}  {line}").trim_end_matches(' ').to_owned() + "\n";
                let lines: String = text.lines().map(indented).collect();
                format!("{head} |\n{lines}")
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                format!("{head}\n{}", block(member, indent + 2))
            }
            Value::Object(_) if head.len() + line.len() > WIDTH || line.contains("[{") => {
                format!("{head}\n{}", block(member, indent + 2))
            }
            _ => format!("{head} {line}\n"),
        }
    };
    let item = |item: &Value| match item.as_object() {
        Some(members)
            if members.len() == 1
                || members.contains_key("name")
                || indent + flow(item).len() > WIDTH =>
        {
            format!("{margin}- {}", block(item, indent + 2).trim_start())
        }
        _ => format!("{margin}- {}\n", flow(item)),
    };
    match value {
        Value::Object(members) => members.iter().map(member).collect(),
        Value::Array(items) => items.iter().map(item).collect(),
        other => format!("{margin}{}\n", flow(other)),
    }
}

fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    let is_reserved =
        ["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if is_word && !is_reserved {
        text.to_owned()
    } else {
        // JSON leaves some characters as they are that YAML does not take.
        let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
        Value::from(text)
            .to_string()
            .chars()
            .map(|c| {
                if is_unprintable(c) {
                    format!("\\u{:04x}", c as u32)
                } else {
                    c.into()
                }
            })
            .collect()
    }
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
