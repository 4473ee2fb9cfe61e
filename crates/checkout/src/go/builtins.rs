//! Go's built-in functions and types.

use super::machine::{Call, Halt, Machine};
use super::operators::{float, unknown_from};
use super::value::{Origin, Value};

const INTEGERS: [&str; 12] = [
    "int", "int8", "int16", "int32", "int64", "uint", "uint8", "uint16", "uint32", "uint64",
    "byte", "rune",
];
const OTHER_NAMES: [&str; 16] = [
    "_", "any", "append", "bool", "delete", "error", "false", "float32", "float64", "len", "make",
    "new", "nil", "panic", "string", "true",
];

pub(super) fn is_built_in(name: &str) -> bool {
    INTEGERS.contains(&name) || OTHER_NAMES.contains(&name)
}

/// The zero value of a built-in type.
pub(super) fn zero(kind: &str) -> Value {
    match kind {
        "string" => "".into(),
        "bool" => false.into(),
        "float32" | "float64" => Value::Float(0.0),
        _ if INTEGERS.contains(&kind) => Value::Integer(0),
        _ => Value::Nil,
    }
}

/// Converts a value to a built-in type.
pub(super) fn converted(kind: &str, value: &Value, origin: &Origin) -> Value {
    let result = match (zero(kind), value.plain()) {
        (Value::Nil, _) => Some(value.clone()),
        (Value::Float(_), number) => float(number).map(Value::Float),
        (Value::Integer(_), Value::Float(number)) => Some(Value::Integer(*number as i64)),
        (Value::Text(_), Value::Integer(_)) => text_of(std::slice::from_ref(value)),
        (Value::Text(_), Value::List(codes)) => text_of(codes),
        (_, plain) => Some(plain.clone()),
    };
    result.unwrap_or_else(|| unknown_from(&[value], "this conversion", origin))
}

/// The text whose characters have these codes.
fn text_of(codes: &[Value]) -> Option<Value> {
    let character = |code: &Value| char::from_u32(code.integer()?.try_into().ok()?);
    let text: Option<String> = codes.iter().map(character).collect();
    text.map(Value::from)
}

/// Calls a built-in function. Returns `None` if the result cannot be worked out.
pub(super) fn call(machine: &Machine<'_>, call: &Call<'_>) -> Result<Option<Value>, Halt> {
    let name = &*call.callee.name;
    Ok(match (name, call.arguments) {
        ("len", [value]) => length(value).map(|length| Value::Integer(length as i64)),
        ("append", [list, added @ ..]) => list
            .items()
            .map(|items| Value::list([items, added].concat())),
        // The first argument of `make` is an empty map, or a list of one zero value.
        ("make", [Value::List(zero), length, ..]) => {
            let Some(length) = length.integer().and_then(|length| length.try_into().ok()) else {
                return Ok(None);
            };
            machine.spend(length, || call.origin.clone())?;
            Some(Value::list(zero.iter().cycle().take(length).cloned()))
        }
        ("make", [map @ Value::Map(_), ..]) => Some(map.clone()),
        ("new", [zero]) => Some(zero.clone().pointer()),
        ("delete", [Value::Map(map), key]) => key.key().map(|key| {
            map.entries.borrow_mut().shift_remove(&key);
            Value::Nil
        }),
        ("panic", _) => return Err(call.origin.gap("a panic").into()),
        (_, [value]) if !matches!(zero(name), Value::Nil) => {
            Some(converted(name, value, call.origin))
        }
        _ => None,
    })
}

fn length(value: &Value) -> Option<usize> {
    if let Some(text) = value.text() {
        return Some(text.len());
    }
    if let Some(items) = value.items() {
        return Some(items.len());
    }
    let entries = value.entries()?;
    let is_known = entries.iter().all(|(key, _)| key.gap().is_none());
    is_known.then_some(entries.len())
}
