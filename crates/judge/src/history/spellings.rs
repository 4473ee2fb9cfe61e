//! The other ways in which programs, providers and APIs commonly write a text.

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::support::one_line;

const RESERVED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// The spellings of a text inside JSON, JSON within JSON, a URL, XML and a message of one line.
pub(super) fn escaped(text: &str) -> Vec<String> {
    let in_json = json_escaped(text);
    // Go, and so `jsonencode`, also escapes what is special in HTML.
    let in_go_json = in_json
        .replace('&', r"\u0026")
        .replace('<', r"\u003c")
        .replace('>', r"\u003e");
    let in_url = utf8_percent_encode(text, RESERVED_IN_URL).to_string();
    vec![
        json_escaped(&in_json),
        json_escaped(&in_go_json),
        utf8_percent_encode(&in_go_json, RESERVED_IN_URL).to_string(),
        in_json,
        in_go_json,
        in_url.replace("%20", "+"),
        in_url,
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;"),
        one_line(text),
    ]
}

/// The text backwards, in hexadecimal, and in base64 both alone and at each offset within a longer text.
pub(super) fn encoded(text: &str) -> Vec<String> {
    let mut all = vec![text.chars().rev().collect(), hex::encode(text)];
    for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
        all.push(engine.encode(text));
        for offset in 0..3 {
            let shifted = [&[0; 2][..offset], text.as_bytes()].concat();
            // Only the characters whose six bits all come from the text are the same whatever is around it.
            let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
            all.extend(engine.encode(&shifted).get(own).map(str::to_owned));
        }
    }
    all
}

/// The text as a JSON string, without the enclosing quotes.
fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
