//! Stands in for Go's packages `strings` and `strconv`.

use itertools::Itertools;

use super::standard::ERROR;
use crate::go::{Call, Halt, Machine, Value, literals};

pub(super) fn call(machine: &Machine<'_>, call: &Call<'_>) -> Result<Option<Value>, Halt> {
    machine.spend_on_text(largest_result(call), call.origin)?;
    let result = match (&*call.callee.name, call.arguments) {
        ("Join", [items, separator]) => joined(items, separator),
        ("Itoa", [number]) => number.integer().map(|number| number.to_string().into()),
        ("FormatInt", [number, base]) if base.integer() == Some(10) => {
            number.integer().map(|number| number.to_string().into())
        }
        ("FormatBool", [flag]) => flag.boolean().map(|flag| flag.to_string().into()),
        (name, [text, rest @ ..]) => text.text().and_then(|text| on_text(name, text, rest, call)),
        _ => None,
    };
    Ok(result)
}

/// A bound on the length of the result, for the functions that can make a text much longer than their arguments.
fn largest_result(call: &Call<'_>) -> usize {
    let length = |value: &Value| value.parts().map_or(0, |parts| parts.concat().len());
    match (&*call.callee.name, call.arguments) {
        ("Repeat", [text, count]) => {
            length(text).saturating_mul(count.integer().unwrap_or(0).max(0) as usize)
        }
        ("Replace" | "ReplaceAll", [text, old, new, ..]) => {
            let found = text.text().zip(old.text());
            found.map_or(0, |(text, old)| {
                text.matches(old).count().saturating_mul(length(new))
            })
        }
        ("Join", [items, separator]) => {
            let items = items.items().unwrap_or_default().iter();
            items.map(|item| length(item) + length(separator)).sum()
        }
        _ => 0,
    }
}

/// Joins texts, which may have parts that are known only later.
fn joined(items: &Value, separator: &Value) -> Option<Value> {
    let mut texts = Vec::new();
    for item in items.items()? {
        let Value::Text(text) = item.plain() else {
            return None;
        };
        texts.push(&**text);
    }
    Some(texts.join(separator.text()?).into())
}

/// Calls a function whose first argument is `text`.
fn on_text(function: &str, text: &str, rest: &[Value], call: &Call<'_>) -> Option<Value> {
    let second = || rest.first()?.text();
    let third = || rest.get(1)?.text();
    let count = || usize::try_from(rest.last()?.integer()?).ok();
    let is_cut = |character| second().is_some_and(|set| set.contains(character));
    let parsed = |value: Option<Value>, zero: Value| match value {
        Some(value) => Value::pair(value, Value::Nil),
        None => Value::pair(zero, call.origin.term(ERROR, Vec::new())),
    };
    Some(match function {
        "ToLower" => text.to_lowercase().into(),
        "ToUpper" => text.to_uppercase().into(),
        "TrimSpace" => text.trim().into(),
        "Trim" if second().is_some() => text.trim_matches(is_cut).into(),
        "TrimLeft" if second().is_some() => text.trim_start_matches(is_cut).into(),
        "TrimRight" if second().is_some() => text.trim_end_matches(is_cut).into(),
        "TrimPrefix" => text.strip_prefix(second()?).unwrap_or(text).into(),
        "TrimSuffix" => text.strip_suffix(second()?).unwrap_or(text).into(),
        "HasPrefix" => text.starts_with(second()?).into(),
        "HasSuffix" => text.ends_with(second()?).into(),
        "Contains" => text.contains(second()?).into(),
        "EqualFold" => (text.to_lowercase() == second()?.to_lowercase()).into(),
        "Index" => text.find(second()?).map_or(-1, |at| at as i64).into(),
        "Repeat" => text.repeat(count()?).into(),
        "ReplaceAll" => text.replace(second()?, third()?).into(),
        // A negative count stands for all.
        "Replace" if rest.last()?.integer()? < 0 => text.replace(second()?, third()?).into(),
        "Replace" => text.replacen(second()?, third()?, count()?).into(),
        "Split" if !second()?.is_empty() => Value::list(text.split(second()?).map_into()),
        "SplitN" if !second()?.is_empty() => {
            Value::list(text.splitn(count()?, second()?).map_into())
        }
        "Fields" => Value::list(text.split_whitespace().map_into()),
        "Quote" => literals::quoted(text).into(),
        "Atoi" => parsed(text.parse::<i64>().ok().map(Value::from), Value::Integer(0)),
        "ParseBool" => parsed(parsed_flag(text).map(Value::from), false.into()),
        _ => return None,
    })
}

fn parsed_flag(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
