//! Scalars, between their canonical values and their forms on the wire.

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::aws::model::{Kind, TimeFormat, Typed};

/// The first second of the year 10000, which RFC 3339 cannot write.
const END_OF_TIME: f64 = 253_402_300_800.0;

/// A string as it is, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The canonical value of a scalar however it was written, if it is one of that kind.
pub fn coerce(kind: Kind, value: &Value) -> Option<Value> {
    let text = plain(value);
    match kind {
        Kind::Boolean => text.trim().to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
        Kind::Integer => {
            let whole = || text.trim().parse::<f64>().ok().filter(|n| n.fract() == 0.0 && n.abs() < 9e15);
            text.trim().parse::<i64>().ok().or_else(|| whole().map(|number| number as i64)).map(Value::from)
        }
        Kind::Float => text.trim().parse().ok().map(float),
        Kind::Timestamp => time(&text)?.fmt(Format::DateTime).ok().map(Value::from),
        Kind::Blob => (value.is_string() && BASE64_STANDARD.decode(&text).is_ok()).then(|| text.into()),
        _ => Some(text.into()),
    }
}

/// JSON has no numbers for these three, so AWS spells them out.
pub fn float(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

/// Text from the wire. What is not of its kind is kept as text, unless it is empty.
pub fn read(typed: Typed, text: &str) -> Value {
    let value = Value::from(text);
    coerce(typed.kind(), &value).unwrap_or(if text.trim().is_empty() { Value::Null } else { value })
}

/// Text for the wire. `usual` is the format of times in this place, unless the model names another.
pub fn write(typed: Typed, value: &Value, usual: TimeFormat) -> String {
    plain(&formatted(typed, value, usual))
}

pub fn formatted(typed: Typed, value: &Value, usual: TimeFormat) -> Value {
    if typed.kind() != Kind::Timestamp {
        return value.clone();
    }
    let converted = match typed.member.timestamp_format.or(typed.shape.timestamp_format).unwrap_or(usual) {
        TimeFormat::Iso8601 => None,
        TimeFormat::Rfc822 => {
            time(&plain(value)).and_then(|it| it.fmt(Format::HttpDate).ok()).map(Value::from)
        }
        TimeFormat::UnixTimestamp => seconds(value),
    };
    converted.unwrap_or_else(|| value.clone())
}

/// A time as seconds since 1970.
pub fn seconds(value: &Value) -> Option<Value> {
    let time = time(&plain(value))?;
    Some(if time.has_subsec_nanos() { time.as_secs_f64().into() } else { time.secs().into() })
}

/// Reads any of AWS's three formats, and the dates without zone or time that emulators and people write.
fn time(text: &str) -> Option<DateTime> {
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
    ["", "Z", "T00:00:00Z"]
        .iter()
        .find_map(|ending| DateTime::from_str(&format!("{iso}{ending}"), Format::DateTimeWithOffset).ok())
        .or_else(|| DateTime::from_str(text, Format::HttpDate).ok())
}
