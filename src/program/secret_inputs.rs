//! The values that a program itself gives its sensitive variables: defaults, variable files and Pulumi's settings.
//!
//! These values are the program's *secret inputs*. The functions here pass each value, with its variable's name, to a
//! `replace` function, and put the result in the value's place.

use std::ops::Range;
use std::path::Path;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;
use serde_json::{Map, Value};

use super::files::{Program, read_source};
use super::hcl::each_json_block;
use super::var_file::{expression_text, is_json, literal};
use crate::history::FEWEST_SECRET_DIGITS;

/// A function that is given a variable's name and a value of it, and returns the value to put in its place.
type Replace<'a> = &'a mut dyn FnMut(&str, &Value) -> Value;

impl Program {
    /// Returns a copy of the program in which each value that it gives a sensitive variable is replaced by what
    /// `replace` returns. Every line keeps its number.
    pub(super) fn with_secret_inputs(&self, replace: Replace<'_>) -> Self {
        let mut program = self.clone();
        let mut replace_sensitive = |name: &str, value: &Value| {
            if self.is_sensitive(name) {
                replace(name, value)
            } else {
                value.clone()
            }
        };
        for (path, text) in &mut program.files {
            if let Some(rewritten) = self.rewritten(path, text.as_deref(), &mut replace_sensitive) {
                *text = Some(rewritten);
            }
        }
        replace_members(&mut program.loaded_values, &mut replace_sensitive);
        for pointer in ["/config", "/template/config"] {
            if let Some(Value::Object(settings)) = program.project.pointer_mut(pointer) {
                replace_settings(settings, &mut replace_sensitive);
            }
        }
        program
    }

    /// Applies `replace` to the values in a variable file, or to the defaults in a source of the root module, and
    /// returns the file's new text. `text` is `None` for a file that is not kept in memory. Returns `None` for any
    /// other file, for one that cannot be read or parsed, and if no value changes.
    fn rewritten(&self, path: &Path, text: Option<&str>, replace: Replace<'_>) -> Option<String> {
        // A file that the engine does not load may still be copied into a reproduction.
        if is_variable_file(path) {
            let text = match text {
                Some(text) => text.to_owned(),
                None => read_source(path).ok()?,
            };
            return rewritten_variable_file(path, &text, replace);
        }
        if path.parent() != Some(&self.root) {
            return None;
        }
        rewritten_source(path, text?, replace)
    }

    /// Every value that the program itself gives a sensitive variable.
    pub fn secret_inputs(&self) -> Vec<Value> {
        let mut all = Vec::new();
        if !self.sensitive_variables.is_empty() {
            // This only visits the values. Each is replaced by itself, and the copy is dropped.
            self.with_secret_inputs(&mut |_, value| {
                all.push(value.clone());
                value.clone()
            });
        }
        all
    }
}

/// Lists the texts and the long numbers in a value, at any depth. Empty texts, booleans and short numbers are left out,
/// since they are too common to be treated as secrets.
pub fn secret_texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if !["", "true", "false"].contains(&text.as_str()) => {
            vec![text.clone()]
        }
        Value::Number(number) if number.to_string().len() >= FEWEST_SECRET_DIGITS => {
            vec![number.to_string()]
        }
        Value::Array(items) => items.iter().flat_map(secret_texts).collect(),
        Value::Object(members) => members.values().flat_map(secret_texts).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn is_variable_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".tfvars") || name.ends_with(".tfvars.json")
}

fn replace_members(values: &mut Map<String, Value>, replace: Replace<'_>) {
    for (name, value) in values {
        *value = replace(name, value);
    }
}

/// Replaces the values of a Pulumi project's settings. A setting is a value, or a map with a `value` or a `default`.
fn replace_settings(settings: &mut Map<String, Value>, replace: Replace<'_>) {
    for (name, setting) in settings {
        let Value::Object(members) = setting else {
            *setting = replace(name, setting);
            continue;
        };
        for (key, value) in members {
            if key == "value" || key == "default" {
                *value = replace(name, value);
            }
        }
    }
}

/// The new text of a variable file, if a value in it changes.
fn rewritten_variable_file(path: &Path, text: &str, replace: Replace<'_>) -> Option<String> {
    if is_json(path) {
        return edited_json(text, |root| {
            if let Value::Object(values) = root {
                replace_members(values, replace);
            }
        });
    }
    let body = hcl_edit::parser::parse_body(text).ok()?;
    let values = body
        .attributes()
        .map(|attribute| (attribute.key.as_str(), &attribute.value));
    edited_hcl(text, values.collect(), replace)
}

/// The new text of a source of the root module, if a default in it changes.
fn rewritten_source(path: &Path, text: &str, replace: Replace<'_>) -> Option<String> {
    if is_json(path) {
        return edited_json(text, |root| {
            each_json_block(root, "variable", 1, &mut |labels, body| {
                if let Some(default) = body.get_mut("default") {
                    *default = replace(&labels[0], default);
                }
            });
        });
    }
    let body = hcl_edit::parser::parse_body(text).ok()?;
    edited_hcl(text, defaults(&body), replace)
}

/// The name and the default of each variable that has one.
fn defaults(body: &Body) -> Vec<(&str, &Expression)> {
    let mut all = Vec::new();
    for block in body.get_blocks("variable") {
        if let Some(name) = block.labels.first()
            && let Some(default) = block.body.get_attribute("default")
        {
            all.push((name.as_str(), &default.value));
        }
    }
    all
}

/// The new text of a JSON file, if `edit` changes anything in it.
fn edited_json(text: &str, edit: impl FnOnce(&mut Value)) -> Option<String> {
    let before: Value = serde_json::from_str(text).ok()?;
    let mut after = before.clone();
    edit(&mut after);
    if after == before {
        return None;
    }
    Some(format!("{after:#}"))
}

/// Applies `replace` to each literal among `values`, and returns the HCL file's new text. `values` are expressions of
/// `text` in their order, each with the name of its variable. A computed expression is left as it is. Returns `None` if
/// no value changes.
fn edited_hcl(
    text: &str,
    values: Vec<(&str, &Expression)>,
    replace: Replace<'_>,
) -> Option<String> {
    let mut edits: Vec<(Range<usize>, Value)> = Vec::new();
    for (name, expression) in values {
        let (Some(span), Some(before)) = (expression.span(), literal(expression)) else {
            continue;
        };
        let after = replace(name, &before);
        if after != before {
            edits.push((span, after));
        }
    }
    if edits.is_empty() {
        return None;
    }
    let mut edited = text.to_owned();
    // Editing from the end keeps the earlier spans valid.
    for (span, value) in edits.into_iter().rev() {
        let expression = expression_text(&value);
        // The new value takes up as many lines as the old one, so that every line keeps its number.
        let line_ends = "\n".repeat(text[span.clone()].matches('\n').count());
        let expression = if line_ends.is_empty() {
            expression
        } else {
            format!("({expression}{line_ends})")
        };
        edited.replace_range(span, &expression);
    }
    Some(edited)
}
