//! Turns a file's bytes into text.

use stackquake_judge::support::{Problem, place_in};

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn text_of(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let is_not_text =
        |letter| letter == '\0' || (is_damaged && letter == char::REPLACEMENT_CHARACTER);
    let Some(offset) = text.find(is_not_text) else {
        return Ok(text.into());
    };
    let problem = Problem::new(format!("this is not {} text", encoding.name()));
    Err(problem
        .at(place_in(name, &text, offset, offset))
        .hint("save the file as UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_with_a_byte_order_mark_is_read() {
        let bytes: Vec<u8> = "\u{feff}a: 1"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(text_of("s.yaml", &bytes).unwrap(), "a: 1");
    }

    #[test]
    fn another_encoding_is_refused_with_its_place() {
        let problem = text_of("s.yaml", b"a: 1\nb: caf\xe9").unwrap_err();
        assert!(problem.to_string().contains("s.yaml:2:7"));
    }
}
