//! Turns a file's bytes into text.

use super::problem::{Problem, place_in};

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn text_of(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let Some(at) = text.find(|c| c == '\0' || is_damaged && c == char::REPLACEMENT_CHARACTER) else {
        return Ok(text.into());
    };
    let problem = Problem::new(format!("this is not {} text", encoding.name()));
    Err(problem.at(place_in(name, &text, at, at)).hint("save the file as UTF-8"))
}
