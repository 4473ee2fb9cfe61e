//! Go's operators, on values. Each gives an unknown value where it cannot work out the result.

use std::cmp::Ordering;
use std::rc::Rc;

use super::value::{Origin, UNKNOWN_KEY, Value};

/// An unknown value, which blames the first of `inputs` that is unknown, or else `construct`.
pub(super) fn unknown_from(inputs: &[&Value], construct: &str, origin: &Origin) -> Value {
    let gap = inputs.iter().find_map(|input| input.gap());
    Value::Unknown(gap.unwrap_or_else(|| origin.gap(construct)))
}

pub(super) fn unary(operator: &str, operand: &Value, origin: &Origin) -> Value {
    match (operator, operand.plain()) {
        ("!", Value::Bool(flag)) => Value::Bool(!flag),
        ("-", Value::Integer(number)) => Value::Integer(number.wrapping_neg()),
        ("-", Value::Float(number)) => Value::Float(-number),
        ("+", _) => operand.clone(),
        ("*", _) => operand.pointee(),
        _ => unknown_from(&[operand], &format!("the operator `{operator}`"), origin),
    }
}

pub(super) fn binary(operator: &str, left: &Value, right: &Value, origin: &Origin) -> Value {
    let result = match operator {
        "&&" | "||" => logic(operator == "||", left, right).map(Value::Bool),
        "==" => are_equal(left, right).map(Value::Bool),
        "!=" => are_equal(left, right).map(|are_equal| Value::Bool(!are_equal)),
        "<" => order(left, right).map(|order| order.is_lt().into()),
        "<=" => order(left, right).map(|order| order.is_le().into()),
        ">" => order(left, right).map(|order| order.is_gt().into()),
        ">=" => order(left, right).map(|order| order.is_ge().into()),
        _ => arithmetic(operator, left.plain(), right.plain()),
    };
    result.unwrap_or_else(|| {
        let construct = format!("the operator `{operator}` on these values");
        unknown_from(&[left, right], &construct, origin)
    })
}

/// `&&` or `||`. `deciding` is the value of one side that decides the result alone, even if the other is unknown.
fn logic(deciding: bool, left: &Value, right: &Value) -> Option<bool> {
    let sides = [left.boolean(), right.boolean()];
    if sides.contains(&Some(deciding)) {
        return Some(deciding);
    }
    (!sides.contains(&None)).then_some(!deciding)
}

fn are_equal(left: &Value, right: &Value) -> Option<bool> {
    match (left.plain(), right.plain()) {
        (Value::Nil, Value::Nil) => Some(true),
        (Value::Nil, other) | (other, Value::Nil) => match other {
            Value::Unknown(_) | Value::Foreign(_) => None,
            _ => Some(false),
        },
        (Value::Bool(left), Value::Bool(right)) => Some(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    if let Some((left, right)) = left.text().zip(right.text()) {
        return Some(left.cmp(right));
    }
    if let Some((left, right)) = left.integer().zip(right.integer()) {
        return Some(left.cmp(&right));
    }
    float(left)?.partial_cmp(&float(right)?)
}

pub(super) fn float(value: &Value) -> Option<f64> {
    match value.plain() {
        Value::Float(number) => Some(*number),
        Value::Integer(number) => Some(*number as f64),
        _ => None,
    }
}

fn arithmetic(operator: &str, left: &Value, right: &Value) -> Option<Value> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) if operator == "+" => {
            Some(format!("{left}{right}").into())
        }
        (Value::Integer(left), Value::Integer(right)) => Some(Value::Integer(match operator {
            "+" => left.wrapping_add(*right),
            "-" => left.wrapping_sub(*right),
            "*" => left.wrapping_mul(*right),
            "/" => left.checked_div(*right)?,
            "%" => left.checked_rem(*right)?,
            "<<" => left.checked_shl((*right).try_into().ok()?)?,
            ">>" => left.checked_shr((*right).try_into().ok()?)?,
            "&" => left & right,
            "|" => left | right,
            _ => return None,
        })),
        _ => {
            let (left, right) = float(left).zip(float(right))?;
            Some(Value::Float(match operator {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                "/" => left / right,
                _ => return None,
            }))
        }
    }
}

fn position(value: &Value) -> Option<usize> {
    value.integer()?.try_into().ok()
}

/// An element of a map, a list or a text, and whether the collection has it.
pub(super) fn index(collection: &Value, key: &Value, origin: &Origin) -> (Value, Value) {
    let element = match collection.plain() {
        Value::Map(map) if let Some(text) = key.key() => {
            let entries = map.entries.borrow();
            // A map that has an unknown key may have any entry.
            let unknown = entries.values().rev().find_map(|(key, _)| key.gap());
            match (unknown, entries.get(&text)) {
                (Some(gap), _) => return (Value::Unknown(gap.clone()), Value::Unknown(gap)),
                (None, Some((_, value))) => Some(value.clone()),
                (None, None) => return (map.zero.clone(), false.into()),
            }
        }
        Value::List(items) => position(key).and_then(|at| items.get(at).cloned()),
        _ => collection
            .text()
            .zip(position(key))
            .and_then(|(text, at)| Some(Value::Integer((*text.as_bytes().get(at)?).into()))),
    };
    match element {
        Some(element) => (element, true.into()),
        None => {
            let unknown = unknown_from(&[collection, key], "this index", origin);
            (unknown.clone(), unknown)
        }
    }
}

pub(super) fn slice(
    operand: &Value,
    start: Option<Value>,
    end: Option<Value>,
    origin: &Origin,
) -> Value {
    let range = |length: usize| {
        let start = start.as_ref().map_or(Some(0), position)?;
        let end = end.as_ref().map_or(Some(length), position)?;
        Some(start..end)
    };
    let part = || match operand.text() {
        Some(text) => Some(text.get(range(text.len())?)?.into()),
        None => {
            let items = operand.items()?;
            Some(Value::list(items.get(range(items.len())?)?.to_vec()))
        }
    };
    part().unwrap_or_else(|| unknown_from(&[operand], "this slice", origin))
}

/// Returns a struct, a list or a map with one member set. A map is also changed in place, since Go shares maps.
pub(super) fn with_member(container: &Value, key: &Value, value: Value, origin: &Origin) -> Value {
    match container {
        Value::Typed(kind, inner) => {
            Value::Typed(kind.clone(), with_member(inner, key, value, origin).into())
        }
        Value::Map(map) => {
            let entry = match key.key() {
                Some(text) => (text, (key.clone(), value)),
                None => (
                    UNKNOWN_KEY.into(),
                    (unknown_from(&[key], "this key", origin), value),
                ),
            };
            map.entries.borrow_mut().extend([entry]);
            container.clone()
        }
        Value::Struct(old) if let Some(field) = key.key() => {
            let mut new = old.clone();
            Rc::make_mut(&mut new).fields.insert(field, value);
            Value::Struct(new)
        }
        Value::List(old) if let Some(at) = position(key).filter(|at| *at < old.len()) => {
            let mut items = old.to_vec();
            items[at] = value;
            Value::list(items)
        }
        _ => unknown_from(&[container, key], "this assignment", origin),
    }
}
