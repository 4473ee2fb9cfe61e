//! Reads the values in a `.tfvars` file, or in the settings of a Pulumi stack.
//!
//! A *literal*, or *plain* value, is one that is written out in full, with no reference, function or arithmetic. The
//! engine *loads* `terraform.tfvars` and `*.auto.tfvars` from the root module without being told to.

use std::path::{Path, PathBuf};

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Object, ObjectKey, UnaryOperator};
use hcl_edit::template::Element;
use serde_json::{Map, Value};

use super::files::{Program, read_source, shown};
use super::hcl::{parse_hcl, parse_json};
use super::pulumi::project_file;
use crate::support::{Problem, escape_templates, place_in, plain_text, yaml};

/// Reads the variables in a `.tfvars` file, a JSON file or a Pulumi stack's file. An error does not quote the file,
/// which may hold secrets.
pub fn read(path: &Path) -> Result<Map<String, Value>, Problem> {
    read_values(path).map_err(without_line)
}

/// Reads a YAML file as a Pulumi stack's settings, and any other file as Terraform's variables.
fn read_values(path: &Path) -> Result<Map<String, Value>, Problem> {
    let text = read_source(path)?;
    let is_stack = path
        .extension()
        .is_some_and(|ending| ending == "yaml" || ending == "yml");
    if is_stack {
        stack_settings(&shown(path), &text, &project_beside(path)?)
    } else {
        values(&shown(path), &text)
    }
}

/// Whether the engine loads a file of this name by itself, if it is in the root module.
pub(super) fn is_loaded(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".json").unwrap_or(&name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

/// Sets the program's `loaded_values` from the variable files that the engine loads by itself. A later file's value
/// replaces an earlier one's.
pub(super) fn load_into(program: &mut Program) -> Result<(), Problem> {
    let mut loaded = Map::new();
    for path in loaded_files(program) {
        let text = read_source(&path).map_err(without_line)?;
        if is_json(&path) {
            loaded.extend(values(&shown(&path), &text).map_err(without_line)?);
            continue;
        }
        let body = parse_hcl(&shown(&path), &text).map_err(without_line)?;
        for attribute in body.attributes() {
            let name = attribute.key.to_string();
            if let Some(value) = literal(&attribute.value) {
                loaded.insert(name, value);
                continue;
            }
            // The engine also takes an expression that needs no function, such as `60 * 60`. Its text stands for it
            // here.
            program.computed_values.insert(name.clone());
            loaded.insert(name, attribute.value.to_string().into());
        }
    }
    program.loaded_values = loaded;
    Ok(())
}

/// The files that the engine loads by itself, in its order: `terraform.tfvars`, and then the others by name.
fn loaded_files(program: &Program) -> Vec<PathBuf> {
    let mut files: Vec<_> = program
        .files
        .keys()
        .filter(|path| path.parent() == Some(&program.root) && is_loaded(path))
        .cloned()
        .collect();
    // The files are in the order of their names already, and this sort is stable.
    files.sort_by_key(|path| {
        let name = path.to_string_lossy();
        name.trim_end_matches(".json").ends_with(".auto.tfvars")
    });
    files
}

/// Returns the text of a file of variables with only the wanted variables, and with no comments. A file that cannot be
/// parsed yields no variables.
pub(super) fn cut_down(path: &Path, text: &str, is_wanted: &dyn Fn(&str) -> bool) -> String {
    if is_json(path) {
        let mut values = values(&shown(path), text).unwrap_or_default();
        values.retain(|name, _| is_wanted(name));
        return format!("{:#}\n", Value::from(values));
    }
    let body = parse_hcl(&shown(path), text).unwrap_or_default();
    let mut lines = String::new();
    for attribute in body.attributes() {
        let name = attribute.key.as_str();
        if !is_wanted(name) {
            continue;
        }
        let value = match literal(&attribute.value) {
            Some(value) => expression_text(&value),
            None => {
                let written = attribute.value.span().and_then(|span| text.get(span));
                written.unwrap_or("null").to_owned()
            }
        };
        lines += &format!("{name} = {value}\n");
    }
    lines
}

/// Writes a value as an HCL expression. JSON is such an expression, once nothing in it starts a template.
pub(super) fn expression_text(value: &Value) -> String {
    escape_templates(&value.to_string())
}

pub(super) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json")
}

/// Takes the quoted line out of a problem. The line of a variable file may hold a secret, so only its number is shown.
fn without_line(mut problem: Problem) -> Problem {
    if let Some(place) = &mut problem.place {
        place.text.clear();
    }
    problem
}

/// Parses a file of variables, in JSON or HCL, that must hold only plain values.
fn values(name: &str, text: &str) -> Result<Map<String, Value>, Problem> {
    if name.ends_with(".json") {
        let Value::Object(values) = parse_json(name, text)? else {
            return Err(Problem::new("this is no map of variables")
                .at(place_in(name, text, 0, 0))
                .hint(r#"write `{ "name": "value" }`"#));
        };
        return Ok(values);
    }
    let mut values = Map::new();
    for structure in parse_hcl(name, text)?.iter() {
        if let Some(attribute) = structure.as_attribute()
            && let Some(value) = literal(&attribute.value)
        {
            values.insert(attribute.key.to_string(), value);
            continue;
        }
        let offset = structure.span().unwrap_or_default().start;
        return Err(Problem::new("a variable file holds only plain values")
            .at(place_in(name, text, offset, offset))
            .hint("write `name = value`, with no block, reference or function"));
    }
    Ok(values)
}

/// The name of the Pulumi project whose file is beside a stack's file.
fn project_beside(path: &Path) -> Result<String, Problem> {
    let Some(file) = path.parent().and_then(project_file) else {
        let problem = Problem::new(format!("{} has no Pulumi.yaml beside it", shown(path)));
        return Err(problem.hint("give a stack's file, in its project's folder"));
    };
    let project = yaml::read(&file)?.json();
    Ok(plain_text(&project["name"]))
}

/// Reads the settings of a Pulumi stack.
///
/// The result lacks credentials, what only the stack's owner can decrypt, and the region, which is the case's to
/// choose. The project's own settings lose their namespace, so that they match the variables of the same names.
fn stack_settings(name: &str, text: &str, project: &str) -> Result<Map<String, Value>, Problem> {
    let file = yaml::parse(name, text)?;
    let Value::Object(settings) = file.json().get("config").cloned().unwrap_or_default() else {
        return Err(file
            .problem("this has no `config`")
            .hint("give a stack's file, such as Pulumi.dev.yaml"));
    };
    let namespace = format!("{project}:");
    let mut usable = Map::new();
    for (key, value) in settings {
        let is_region = ["aws:region", "aws-native:region"].contains(&key.as_str());
        // Pulumi writes an encrypted value, at any depth, as a map with the key `secure`.
        let is_encrypted = value.to_string().contains(r#"{"secure":"#);
        if is_region || is_encrypted || Program::is_access_key(&key) {
            continue;
        }
        let name = key.strip_prefix(&namespace).unwrap_or(&key);
        usable.insert(name.to_owned(), value);
    }
    Ok(usable)
}

/// The value of an expression that is written out in full, with no reference, function or arithmetic. Returns `None`
/// for any other expression.
pub(super) fn literal(expression: &Expression) -> Option<Value> {
    match expression {
        Expression::Null(_) => Some(Value::Null),
        Expression::Bool(flag) => Some((**flag).into()),
        Expression::Number(number) => serde_json::from_str(&number.value().to_string()).ok(),
        Expression::String(text) => Some(text.as_str().into()),
        Expression::StringTemplate(template) => literal_text(template.iter()),
        Expression::HeredocTemplate(heredoc) => literal_text(heredoc.template.iter()),
        Expression::Parenthesis(inner) => literal(inner.inner()),
        Expression::UnaryOp(negated) if *negated.operator == UnaryOperator::Neg => {
            serde_json::from_str(&format!("-{}", literal(&negated.expr)?)).ok()
        }
        Expression::Array(items) => items.iter().map(literal).collect(),
        Expression::Object(object) => literal_object(object),
        _ => None,
    }
}

/// The text of a template that has no interpolation and no directive.
fn literal_text<'a>(elements: impl Iterator<Item = &'a Element>) -> Option<Value> {
    let mut text = String::new();
    for element in elements {
        text += element.as_literal()?.as_str();
    }
    Some(text.into())
}

/// The value of an object whose keys and members are all literals, or `None` if any is computed.
fn literal_object(object: &Object) -> Option<Value> {
    let mut members = Map::new();
    for (key, member) in object {
        let name = match key {
            ObjectKey::Ident(name) => name.as_str().to_owned(),
            ObjectKey::Expression(key) => plain_text(&literal(key)?),
        };
        members.insert(name, literal(member.expr())?);
    }
    Some(members.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_kind_of_value_is_read_as_the_engine_reads_it() {
        let text = "# a comment\r\na = \"$${x}\"\r\nb = -1.5\nc = [true, null, 2]\nd = { e = \"f\", \"g h\" : {} }\ni = <<-END\n  one\n    two\n  END\n";
        let wanted = json!({ "a": "${x}", "b": -1.5, "c": [true, null, 2], "d": { "e": "f", "g h": {} }, "i": "one\n  two\n" });
        assert_eq!(Value::from(values("a.tfvars", text).unwrap()), wanted);
        assert_eq!(
            Value::from(values("a.tfvars.json", &wanted.to_string()).unwrap()),
            wanted
        );
    }

    #[test]
    fn a_stacks_settings_are_read_without_its_secrets_and_its_region() {
        let text = "encryptionsalt: x\nconfig:\n  aws:region: eu-west-1\n  aws:secretKey: k\n  aws:maxRetries: 2\n  app:size: [1]\n  app:key: { secure: v1 }\n";
        let read = Value::from(stack_settings("Pulumi.dev.yaml", text, "app").unwrap());
        assert_eq!(read, json!({ "aws:maxRetries": 2, "size": [1] }));
        assert!(
            stack_settings("a.yaml", "size: 1", "app")
                .unwrap_err()
                .message
                .contains("no `config`")
        );
    }

    #[test]
    fn bare_carriage_returns_are_named_as_the_cause() {
        assert!(
            values("a.tfvars", "a = 1\rb = 2\r")
                .unwrap_err()
                .hint
                .unwrap()
                .contains("carriage returns")
        );
    }

    #[test]
    fn a_mistake_is_shown_by_its_line_and_without_its_text() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in [
            "a = 1\nb = upper(\"hidden\")\n",
            "a = 1\nb = \"hidden\" x\n",
            "a = 1\nb \"hidden\" {}\n",
        ] {
            std::fs::write(file.path(), text).unwrap();
            let problem = read(file.path()).unwrap_err();
            assert!(
                problem.place.as_ref().unwrap().line == 2
                    && !problem.to_string().contains("hidden"),
                "{problem}"
            );
        }
    }
}
