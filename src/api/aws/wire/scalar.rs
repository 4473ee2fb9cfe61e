//! Scalars, between their canonical values and their forms on the wire.

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::aws::model::{Kind, TimeFormat, Typed};
use crate::support::plain_text;

/// The first second of the year 10000, which RFC 3339 cannot write.
const END_OF_TIME: f64 = 253_402_300_800.0;

/// The canonical value of a scalar however it was written, if it is one of that kind.
pub fn coerce(kind: Kind, value: &Value) -> Option<Value> {
    let text = plain_text(value);
    match kind {
        Kind::Boolean => text
            .trim()
            .to_ascii_lowercase()
            .parse::<bool>()
            .ok()
            .map(Value::from),
        Kind::Integer => {
            let whole = || {
                text.trim()
                    .parse::<f64>()
                    .ok()
                    .filter(|n| n.fract() == 0.0 && n.abs() < 9e15)
            };
            text.trim()
                .parse::<i64>()
                .ok()
                .or_else(|| whole().map(|number| number as i64))
                .map(Value::from)
        }
        Kind::Float => text.trim().parse().ok().map(float),
        Kind::Timestamp => time(value)?.fmt(Format::DateTime).ok().map(Value::from),
        Kind::Blob => {
            (value.is_string() && BASE64_STANDARD.decode(&text).is_ok()).then(|| text.into())
        }
        _ => Some(text.into()),
    }
}

/// JSON has no numbers for the infinities and NaN, so AWS writes them as strings.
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
    coerce(typed.kind(), &value).unwrap_or(if text.trim().is_empty() {
        Value::Null
    } else {
        value
    })
}

/// Formats a scalar as text. Timestamps use the `usual` format unless the model names another.
pub fn write(typed: Typed, value: &Value, usual: TimeFormat) -> String {
    plain_text(&formatted(typed, value, usual))
}

pub fn formatted(typed: Typed, value: &Value, usual: TimeFormat) -> Value {
    if typed.kind() != Kind::Timestamp {
        return value.clone();
    }
    let converted = match typed
        .member
        .timestamp_format
        .or(typed.shape.timestamp_format)
        .unwrap_or(usual)
    {
        TimeFormat::Iso8601 => None,
        TimeFormat::Rfc822 => time(value)
            .and_then(|it| it.fmt(Format::HttpDate).ok())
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

/// Reads any of AWS's three formats, and the dates without zone or time that emulators and people write.
fn time(value: &Value) -> Option<DateTime> {
    let text = plain_text(value);
    let text = text.trim();
    if let Ok(seconds) = text.parse::<f64>() {
        // A double holds today's time to a microsecond; finer digits are noise.
        let micros = (seconds.abs() < END_OF_TIME).then(|| (seconds * 1e6).round() as i128)?;
        return DateTime::from_nanos(micros * 1000).ok();
    }
    if !text.is_ascii() {
        return None;
    }
    let iso = text.replacen(' ', "T", 1);
    let with =
        |ending| DateTime::from_str(&format!("{iso}{ending}"), Format::DateTimeWithOffset).ok();
    let rfc3339 = ["", "Z", "T00:00:00Z"].into_iter().find_map(with);
    rfc3339.or_else(|| DateTime::from_str(text, Format::HttpDate).ok())
}
