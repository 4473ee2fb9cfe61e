//! Scalars, between their canonical values and their forms on the wire.
//!
//! A *canonical* scalar is a JSON value of its shape's type. A timestamp is an RFC 3339 string, and a blob is base64. A
//! `Typed` is a shape of the API model with the member that refers to it.

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::aws::model::{Kind, TimeFormat, Typed};
use crate::support::plain_text;

/// The first second of the year 10000, which RFC 3339 cannot write.
const END_OF_TIME: f64 = 253_402_300_800.0;

/// Converts a scalar to the canonical value of `kind`, such as `"3"` to `3`. `None` if it is no value of that kind.
pub fn coerce(kind: Kind, value: &Value) -> Option<Value> {
    let text = plain_text(value);
    match kind {
        Kind::Boolean => match text.trim().to_ascii_lowercase().as_str() {
            "true" => Some(true.into()),
            "false" => Some(false.into()),
            _ => None,
        },
        Kind::Integer => whole_number(text.trim()).map(Value::from),
        Kind::Float => text.trim().parse().ok().map(float),
        Kind::Timestamp => time(value)?.fmt(Format::DateTime).ok().map(Value::from),
        Kind::Blob if !value.is_string() || BASE64_STANDARD.decode(&text).is_err() => None,
        _ => Some(text.into()),
    }
}

/// Reads an integer, also one that is written as `3.0` if a double holds it exactly.
fn whole_number(text: &str) -> Option<i64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let number: f64 = text.parse().ok()?;
    let is_exact = number.fract() == 0.0 && number.abs() < 9e15;
    if is_exact { Some(number as i64) } else { None }
}

/// A float as a JSON value. JSON has no numbers for the infinities and NaN, so AWS writes them as strings.
pub fn float(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

/// Parses text as the shape's type. Text that does not parse stays a string, or is null if blank.
pub fn read(typed: Typed, text: &str) -> Value {
    let value = Value::from(text);
    match coerce(typed.kind(), &value) {
        Some(parsed) => parsed,
        None if text.trim().is_empty() => Value::Null,
        None => value,
    }
}

/// Formats a scalar as text. Timestamps use the `usual` format unless the model names another.
pub fn write(typed: Typed, value: &Value, usual: TimeFormat) -> String {
    plain_text(&formatted(typed, value, usual))
}

/// A scalar as JSON has it on the wire. Only a timestamp differs from its canonical value.
pub fn formatted(typed: Typed, value: &Value, usual: TimeFormat) -> Value {
    if typed.kind() != Kind::Timestamp {
        return value.clone();
    }
    let named = typed
        .member
        .timestamp_format
        .or(typed.shape.timestamp_format);
    let converted = match named.unwrap_or(usual) {
        TimeFormat::Iso8601 => None,
        TimeFormat::Rfc822 => time(value)
            .and_then(|time| time.fmt(Format::HttpDate).ok())
            .map(Value::from),
        TimeFormat::UnixTimestamp => seconds(value),
    };
    converted.unwrap_or_else(|| value.clone())
}

/// A time as seconds since 1970.
pub fn seconds(value: &Value) -> Option<Value> {
    let time = time(value)?;
    Some(if time.has_subsec_nanos() {
        time.as_secs_f64().into()
    } else {
        time.secs().into()
    })
}

/// Reads a time in epoch seconds, ISO 8601 or HTTP's date format. The dates without zone or time that emulators and
/// people write are taken as UTC. Returns `None` for any other text, or for a time that is out of range.
fn time(value: &Value) -> Option<DateTime> {
    let text = plain_text(value);
    let text = text.trim();
    if let Ok(seconds) = text.parse::<f64>() {
        if seconds.is_nan() || seconds.abs() >= END_OF_TIME {
            return None;
        }
        // A double holds today's time to a microsecond; finer digits are noise.
        let micros = (seconds * 1e6).round() as i128;
        return DateTime::from_nanos(micros * 1000).ok();
    }
    if !text.is_ascii() {
        return None;
    }
    let iso = text.replacen(' ', "T", 1);
    for ending in ["", "Z", "T00:00:00Z"] {
        if let Ok(time) = DateTime::from_str(&format!("{iso}{ending}"), Format::DateTimeWithOffset)
        {
            return Some(time);
        }
    }
    DateTime::from_str(text, Format::HttpDate).ok()
}
