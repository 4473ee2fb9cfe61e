//! The values that a program itself gives its sensitive variables: defaults, variable files and Pulumi's settings.

use std::ops::Range;
use std::path::Path;

use hcl_edit::Span;
use hcl_edit::expr::{BinaryOperator, Expression};
use hcl_edit::structure::{Attribute, Body};
use hcl_edit::visit::{Visit, visit_attr, visit_expr};
use serde_json::{Map, Value};

use super::files::{Program, read_source};
use super::hcl::each_json_block;
use super::var_file::{expression_text, is_json, literal};
use crate::history::FEWEST_SECRET_DIGITS;

const COMPARING_FUNCTIONS: [&str; 7] = [
    "contains",
    "endswith",
    "lookup",
    "regex",
    "regexall",
    "startswith",
    "strcontains",
];

/// Is given a variable's name and a value of it, and returns the value to put in its place.
type Replace<'a> = &'a mut dyn FnMut(&str, &Value) -> Value;

impl Program {
    /// The program with other values for its sensitive variables. Every line keeps its number.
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
            let rewritten = match text {
                // A file that the engine does not load may still be copied into a reproduction.
                _ if is_variable_file(path) => (text.clone().or_else(|| read_source(path).ok()))
                    .and_then(|text| variable_file(path, &text, &mut replace_sensitive)),
                Some(text) if path.parent() == Some(&self.root) => {
                    source(path, text, &mut replace_sensitive)
                }
                _ => None,
            };
            if rewritten.is_some() {
                *text = rewritten;
            }
        }
        replace_members(&mut program.loaded_values, &mut replace_sensitive);
        for place in ["/config", "/template/config"] {
            let settings = program
                .project
                .pointer_mut(place)
                .and_then(Value::as_object_mut);
            for (name, setting) in settings.into_iter().flatten() {
                let Value::Object(keys) = setting else {
                    *setting = replace_sensitive(name, setting);
                    continue;
                };
                for (_, value) in keys
                    .iter_mut()
                    .filter(|(key, _)| ["value", "default"].contains(&key.as_str()))
                {
                    *value = replace_sensitive(name, value);
                }
            }
        }
        program
    }

    /// Every value that the program itself gives a sensitive variable.
    pub fn secret_inputs(&self) -> Vec<Value> {
        let mut all = Vec::new();
        if !self.sensitive_variables.is_empty() {
            self.with_secret_inputs(&mut |_, value| {
                all.push(value.clone());
                value.clone()
            });
        }
        all
    }

    /// The text of each validation of a variable, and of each expression by which the program compares or looks up a value.
    pub(super) fn conditions(&self) -> String {
        let mut conditions = Conditions::default();
        for (_, body) in self.bodies() {
            conditions.visit_body(&body);
        }
        conditions.0
    }
}

#[derive(Default)]
struct Conditions(String);

impl Visit for Conditions {
    fn visit_attr(&mut self, attribute: &Attribute) {
        if attribute.has_key("condition") {
            self.0 += &format!("{}\n", attribute.value);
        } else {
            visit_attr(self, attribute);
        }
    }

    fn visit_expr(&mut self, expression: &Expression) {
        let is_condition = match expression {
            Expression::BinaryOp(operation) => {
                matches!(
                    *operation.operator,
                    BinaryOperator::Eq | BinaryOperator::NotEq
                )
            }
            Expression::FuncCall(call) => COMPARING_FUNCTIONS.contains(&call.name.name.as_str()),
            _ => false,
        };
        if is_condition {
            self.0 += &format!("{expression}\n");
        } else {
            visit_expr(self, expression);
        }
    }
}

/// The texts and the long numbers in a sensitive value.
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

/// The new text of a variable file, if a value in it changes.
fn variable_file(path: &Path, text: &str, replace: Replace<'_>) -> Option<String> {
    if is_json(path) {
        return edited_json(text, |root| {
            root.as_object_mut()
                .into_iter()
                .for_each(|all| replace_members(all, replace))
        });
    }
    let body = hcl_edit::parser::parse_body(text).ok()?;
    let values = body
        .attributes()
        .map(|attribute| (attribute.key.as_str(), &attribute.value));
    edited_hcl(text, values.collect(), replace)
}

/// The new text of a source of the root module, if a default in it changes.
fn source(path: &Path, text: &str, replace: Replace<'_>) -> Option<String> {
    if is_json(path) {
        return edited_json(text, |root| {
            each_json_block(root, 0, &[], &mut |_, top| {
                let Some(variables) = top.get_mut("variable") else {
                    return;
                };
                each_json_block(variables, 1, &[], &mut |labels, body| {
                    body.get_mut("default")
                        .into_iter()
                        .for_each(|value| *value = replace(&labels[0], value));
                });
            });
        });
    }
    let body = hcl_edit::parser::parse_body(text).ok()?;
    edited_hcl(text, defaults(&body), replace)
}

fn defaults(body: &Body) -> Vec<(&str, &Expression)> {
    let mut all = Vec::new();
    for block in body.get_blocks("variable") {
        if let (Some(name), Some(default)) =
            (block.labels.first(), block.body.get_attribute("default"))
        {
            all.push((name.as_str(), &default.value));
        }
    }
    all
}

fn edited_json(text: &str, edit: impl FnOnce(&mut Value)) -> Option<String> {
    let before: Value = serde_json::from_str(text).ok()?;
    let mut after = before.clone();
    edit(&mut after);
    (after != before).then(|| format!("{after:#}"))
}

/// `values` are expressions of the text in their order, each with the name of its variable.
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
    for (span, value) in edits.into_iter().rev() {
        let expression = expression_text(&value);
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
