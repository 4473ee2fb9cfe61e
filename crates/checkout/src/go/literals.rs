//! Reads and writes the literals of Go: strings, runes and integers.

use std::str::Chars;

/// The text of a string literal. `None` if its escapes give bytes that are not UTF-8.
pub fn string(literal: &str) -> Option<String> {
    let inner = literal.get(1..literal.len().checked_sub(1)?)?;
    if literal.starts_with('`') {
        // Go drops the carriage returns in a raw string.
        return Some(inner.replace('\r', ""));
    }
    let mut bytes = Vec::new();
    let mut characters = inner.chars();
    while let Some(character) = characters.next() {
        if character == '\\' {
            bytes.extend(escape(&mut characters)?);
        } else {
            bytes.extend(character.to_string().bytes());
        }
    }
    String::from_utf8(bytes).ok()
}

/// Takes the escape that follows a backslash, and returns its bytes.
fn escape(characters: &mut Chars<'_>) -> Option<Vec<u8>> {
    let first = characters.next()?;
    let mut digits = |count: usize| characters.take(count).collect::<String>();
    let character = match first {
        'x' => return Some(vec![u8::from_str_radix(&digits(2), 16).ok()?]),
        '0'..='7' => {
            let octal = format!("{first}{}", digits(2));
            return Some(vec![u8::from_str_radix(&octal, 8).ok()?]);
        }
        'u' => char::from_u32(u32::from_str_radix(&digits(4), 16).ok()?)?,
        'U' => char::from_u32(u32::from_str_radix(&digits(8), 16).ok()?)?,
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    };
    Some(character.to_string().into_bytes())
}

pub fn rune(literal: &str) -> Option<i64> {
    Some(u32::from(string(literal)?.chars().next()?).into())
}

pub fn integer(literal: &str) -> Option<i64> {
    let text = literal.replace('_', "").to_lowercase();
    for (prefix, radix) in [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)] {
        if let Some(digits) = text.strip_prefix(prefix)
            && !digits.is_empty()
        {
            return i64::from_str_radix(digits, radix).ok();
        }
    }
    text.parse().ok()
}

/// Writes a text as `strconv.Quote` and the verb `%q` do.
pub fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        match character {
            '"' => literal += "\\\"",
            '\\' => literal += "\\\\",
            '\n' => literal += "\\n",
            '\r' => literal += "\\r",
            '\t' => literal += "\\t",
            _ if character.is_ascii_control() => {
                literal += &format!("\\x{:02x}", u32::from(character));
            }
            _ => literal.push(character),
        }
    }
    literal + "\""
}
