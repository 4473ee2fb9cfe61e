//! Formats values as the package `fmt` does.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use stackquake_judge::support::pattern;

use super::literals;
use super::machine::{Halt, Machine};
use super::value::{Origin, Value};

/// One verb, such as `%[2]q` or `%05.1f`. Its argument's number may stand before its width or after it.
static VERB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?s)%(?<flags>[-+#0 ]*)(?<width>\d{1,4})?(?:\.(?<precision>\d{1,2}))?(?:\[(?<number>\d+)\])?(?<letter>.)",
    )
});

/// Formats as `fmt.Sprintf` does. Returns `None` if a value is missing or unknown, or does not suit its verb.
pub fn sprintf(
    machine: &Machine<'_>,
    arguments: &[Value],
    origin: &Origin,
) -> Result<Option<String>, Halt> {
    let Some((Value::Text(format), values)) = arguments
        .split_first()
        .map(|(format, values)| (format.plain(), values))
    else {
        return Ok(None);
    };
    let mut text = String::new();
    let mut copied_up_to = 0;
    // Go counts the values from 1. A verb with no number takes the value after the one that was last used.
    let mut number: usize = 0;
    for verb in VERB.captures_iter(format) {
        text += &format[copied_up_to..verb.get_match().start()];
        copied_up_to = verb.get_match().end();
        if &verb["letter"] == "%" {
            text.push('%');
            continue;
        }
        number = number_in(&verb, "number").unwrap_or(number + 1);
        let Some(value) = number.checked_sub(1).and_then(|index| values.get(index)) else {
            return Ok(None);
        };
        let value = match &verb["letter"] {
            "s" | "q" | "v" => described(machine, value, origin)?,
            _ => value.clone(),
        };
        let Some(written) = written(&value, &verb) else {
            return Ok(None);
        };
        machine.spend_on_text(written.len(), origin)?;
        text += &padded(written, &verb);
    }
    Ok(Some(text + &format[copied_up_to..]))
}

/// Formats as `fmt.Sprint` does, which puts a space between two values if neither is a text.
pub fn sprint(
    machine: &Machine<'_>,
    values: &[Value],
    origin: &Origin,
) -> Result<Option<String>, Halt> {
    let mut format = String::new();
    for (index, value) in values.iter().enumerate() {
        let needs_space =
            index > 0 && values[index - 1].parts().is_none() && value.parts().is_none();
        format += if needs_space { " %v" } else { "%v" };
    }
    sprintf(machine, &[&[format.into()], values].concat(), origin)
}

/// What a value's own `String` method gives, or an error's message, or else the value.
fn described(machine: &Machine<'_>, value: &Value, origin: &Origin) -> Result<Value, Halt> {
    let method = match value {
        Value::Term(_) => Some(machine.select(value, &"Error".into(), origin)),
        _ => machine.method(value, "String"),
    };
    match method {
        Some(method) => machine.call(&method, &[], origin),
        None => Ok(value.clone()),
    }
}

fn number_in(verb: &Captures<'_>, part: &str) -> Option<usize> {
    verb.name(part)?.as_str().parse().ok()
}

fn written(value: &Value, verb: &Captures<'_>) -> Option<String> {
    let precision = number_in(verb, "precision");
    let letter = match &verb["letter"] {
        "v" if verb["flags"].contains('#') && value.text().is_some() => "q",
        "v" if verb["flags"].contains('#') && value.items().is_some() => return None,
        letter => letter,
    };
    Some(match (letter, value.plain()) {
        ("s" | "v", Value::Text(text)) => match precision {
            Some(length) => value.text()?.chars().take(length).collect(),
            None => text.to_string(),
        },
        ("q", Value::Text(_)) => literals::quoted(value.text()?),
        ("d" | "v", Value::Integer(number)) => number.to_string(),
        ("x", Value::Integer(number)) => format!("{number:x}"),
        ("t" | "v", Value::Bool(flag)) => flag.to_string(),
        ("f", _) => {
            let digits = precision.unwrap_or(6);
            format!("{:.digits$}", super::operators::float(value)?)
        }
        // Outside this range Go writes an exponent.
        ("g" | "v", Value::Float(number))
            if *number == 0.0 || (1e-4..1e6).contains(&number.abs()) =>
        {
            number.to_string()
        }
        ("g", Value::Integer(number)) => number.to_string(),
        (_, Value::List(items)) if items.iter().all(|item| item.items().is_none()) => {
            let items: Option<Vec<_>> = items.iter().map(|item| written(item, verb)).collect();
            format!("[{}]", items?.iter().join(" "))
        }
        _ => return None,
    })
}

fn padded(text: String, verb: &Captures<'_>) -> String {
    match (number_in(verb, "width"), &verb["flags"]) {
        (None, _) => text,
        (Some(width), flags) if flags.contains('-') => format!("{text:<width$}"),
        (Some(width), flags) if flags.contains('0') => format!("{text:0>width$}"),
        (Some(width), _) => format!("{text:>width$}"),
    }
}
