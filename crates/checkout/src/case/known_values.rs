//! Turns the library's `statecheck.ExpectKnownValue` into assertions on single attributes.

use serde_json::{Value as Json, json};
use stackquake_judge::support::{plain_text, template};

use super::fields::{entries_of, pattern_of, term_of, unsuitable};
use crate::go::{Halt, Origin, Value};

/// The bodies of the `assert` steps that together say that the value at `path` is as `known` describes it.
pub(super) fn assertions(
    address: &str,
    path: &Value,
    known: &Value,
    origin: &Origin,
) -> Result<Vec<Json>, Halt> {
    let mut found = Vec::new();
    add_comparisons(key_of(path, origin)?, known, origin, &mut found)?;
    let bodies = found.into_iter().map(|(key, comparison, value)| {
        template::literal(&json!({ "state": address, "attribute": key, comparison: value }))
    });
    Ok(bodies.collect())
}

/// The key, such as `rule.0.name`, that a `tfjsonpath` stands for.
fn key_of(path: &Value, origin: &Origin) -> Result<String, Halt> {
    let step = |key: &Value| {
        let scalar = key
            .scalar()
            .ok_or_else(|| unsuitable(key, "a key", origin))?;
        Ok::<_, Halt>(plain_text(&scalar))
    };
    match &term_of(path, origin)?.arguments[..] {
        [first] => step(first),
        [outer, key] => Ok(format!("{}.{}", key_of(outer, origin)?, step(key)?)),
        _ => Err(unsuitable(path, "a path", origin)),
    }
}

/// Adds a key, the name of a comparison and that comparison's value, for each thing that `known` says.
fn add_comparisons(
    key: String,
    known: &Value,
    origin: &Origin,
    found: &mut Vec<(String, &'static str, Json)>,
) -> Result<(), Halt> {
    let term = term_of(known, origin)?;
    let name = term.name.trim_start_matches("knownvalue.");
    let scalar = |value: &Value| {
        value
            .scalar()
            .ok_or_else(|| unsuitable(value, "a scalar", origin))
    };
    let count_key = if name.starts_with(['M', 'O']) {
        "%"
    } else {
        "#"
    };
    let count_key = format!("{key}.{count_key}");
    if ["List", "Set", "Map", "Object"]
        .iter()
        .any(|kind| name.starts_with(kind))
    {
        // Within a set, each of the assertions could be met by another element.
        if key.contains('*') {
            return Err(unsuitable(known, "a scalar", origin));
        }
        // A collection that is null has the size 0 too.
        found.push((key.clone(), "exists", true.into()));
    }
    match (name, &term.arguments[..]) {
        ("Null", []) => found.push((key, "exists", false.into())),
        ("NotNull", []) => found.push((key, "exists", true.into())),
        ("StringRegexp", [pattern]) => {
            found.push((key, "matches", pattern_of(pattern, origin)?.into()))
        }
        (
            "Bool" | "StringExact" | "Int32Exact" | "Int64Exact" | "Float32Exact" | "Float64Exact",
            [value],
        ) => {
            found.push((key, "equals", scalar(value)?));
        }
        ("ListSizeExact" | "SetSizeExact" | "MapSizeExact", [size]) => {
            found.push((count_key, "equals", scalar(size)?));
        }
        ("MapExact" | "ObjectExact" | "MapPartial" | "ObjectPartial", [members]) => {
            let members = entries_of(members, origin)?;
            if name.ends_with("Exact") {
                found.push((count_key, "equals", members.len().into()));
            }
            for (member, known) in members {
                add_comparisons(format!("{key}.{member}"), &known, origin, found)?;
            }
        }
        ("ListExact" | "SetExact" | "SetPartial", [items]) => {
            let items = items
                .items()
                .ok_or_else(|| unsuitable(items, "a list", origin))?;
            if name.ends_with("Exact") {
                found.push((count_key, "equals", items.len().into()));
            }
            for (index, known) in items.iter().enumerate() {
                // A set has no order, so each of its values may be in any element.
                let position = if name == "ListExact" {
                    index.to_string()
                } else {
                    "*".into()
                };
                add_comparisons(format!("{key}.{position}"), known, origin, found)?;
            }
        }
        _ => return Err(unsuitable(known, "a known value", origin)),
    }
    Ok(())
}
