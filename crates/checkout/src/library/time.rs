//! Stands in for Go's package `time`. A duration is a number of nanoseconds, and every instant is in UTC.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

use super::StandIns;
use crate::go::{Call, Origin, Term, Value};

/// The name of the term for a `time.Time`. Its argument is the nanoseconds since 1970.
pub(super) const INSTANT: &str = "time.Time";
const SECOND: i64 = 1_000_000_000;

/// The parts of Go's reference time that a layout may have, the longer before the shorter, and `strftime`'s for each.
const LAYOUT_PARTS: [(&str, &str); 9] = [
    ("2006", "%Y"),
    ("Z07:00", "Z"),
    (".000", "%.3f"),
    ("01", "%m"),
    ("02", "%d"),
    ("15", "%H"),
    ("04", "%M"),
    ("05", "%S"),
    ("Jan", "%b"),
];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub(super) fn constant(name: &str) -> Option<Value> {
    Some(match name {
        "Millisecond" => (SECOND / 1000).into(),
        "Second" => SECOND.into(),
        "Minute" => (60 * SECOND).into(),
        "Hour" => (3600 * SECOND).into(),
        "RFC3339" => "2006-01-02T15:04:05Z07:00".into(),
        "DateOnly" => "2006-01-02".into(),
        _ => (MONTHS.iter().position(|month| *month == name)? as i64 + 1).into(),
    })
}

fn instant(time: Timestamp, origin: &Origin) -> Option<Value> {
    let nanoseconds = i64::try_from(time.as_nanosecond()).ok()?;
    Some(origin.term(INSTANT, vec![nanoseconds.into()]))
}

impl StandIns<'_> {
    pub(super) fn call_time(&self, call: &Call<'_>) -> Option<Value> {
        match (&*call.callee.name, call.arguments) {
            ("Now", []) => instant(Timestamp::now(), call.origin),
            ("Duration", [count]) => Some(count.integer()?.into()),
            ("ParseDuration", [text]) => {
                let duration: SignedDuration = text.text()?.parse().ok()?;
                Some(Value::pair(
                    i64::try_from(duration.as_nanos()).ok()?,
                    Value::Nil,
                ))
            }
            ("Sleep", [duration]) => {
                let total = self.take_sleep().saturating_add(duration.integer()?);
                self.slept.replace(total);
                Some(Value::Nil)
            }
            (
                "Date",
                [
                    year,
                    month,
                    day,
                    hour,
                    minute,
                    second,
                    _,
                    Value::Foreign(zone),
                ],
            ) if *zone.name == *"UTC" => {
                let small = |part: &Value| i8::try_from(part.integer()?).ok();
                let year = year.integer()?.try_into().ok()?;
                let time = DateTime::new(
                    year,
                    small(month)?,
                    small(day)?,
                    small(hour)?,
                    small(minute)?,
                    small(second)?,
                    0,
                );
                instant(TimeZone::UTC.to_timestamp(time.ok()?).ok()?, call.origin)
            }
            _ => None,
        }
    }
}

pub(super) fn call_method(term: &Term, call: &Call<'_>) -> Option<Value> {
    let nanoseconds = term.arguments.first()?.integer()?;
    let time = Timestamp::from_nanosecond(nanoseconds.into()).ok()?;
    let zoned = time.to_zoned(TimeZone::UTC);
    let at = |nanoseconds: i64| Some(call.origin.term(INSTANT, vec![nanoseconds.into()]));
    match (&*call.callee.name, call.arguments) {
        ("UTC" | "Local", []) => at(nanoseconds),
        ("Add", [duration]) => at(nanoseconds.checked_add(duration.integer()?)?),
        ("Truncate", [unit]) => at(nanoseconds - nanoseconds.checked_rem(unit.integer()?)?),
        ("AddDate", [years, months, days]) => {
            let mut later = zoned;
            for span in [
                Span::new().try_years(years.integer()?),
                Span::new().try_months(months.integer()?),
                Span::new().try_days(days.integer()?),
            ] {
                later = later.checked_add(span.ok()?).ok()?;
            }
            instant(later.timestamp(), call.origin)
        }
        ("Unix", []) => Some(time.as_second().into()),
        ("UnixNano", []) => Some(nanoseconds.into()),
        ("Year", []) => Some(i64::from(zoned.year()).into()),
        ("Month", []) => Some(i64::from(zoned.month()).into()),
        ("Day", []) => Some(i64::from(zoned.day()).into()),
        ("Format", [layout]) => Some(
            zoned
                .strftime(&strftime_of(layout.text()?)?)
                .to_string()
                .into(),
        ),
        _ => None,
    }
}

/// Turns a Go layout into a format for `strftime`. `None` if the layout has a part that is not known here.
fn strftime_of(layout: &str) -> Option<String> {
    let mut format = String::new();
    let mut rest = layout;
    while let Some(next) = rest.chars().next() {
        if let Some((part, directive)) =
            LAYOUT_PARTS.iter().find(|(part, _)| rest.starts_with(part))
        {
            format += directive;
            rest = &rest[part.len()..];
        } else if " -:/_TZ".contains(next) {
            format.push(next);
            rest = &rest[1..];
        } else {
            return None;
        }
    }
    Some(format)
}
