//! Reads the values in a `.tfvars` file, or in the settings of a Pulumi stack.

use std::path::Path;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey, UnaryOperator};
use hcl_edit::template::Element;
use serde_json::{Map, Value};

use super::files::{Program, read_source, shown};
use super::hcl::{parse_hcl, parse_json};
use super::pulumi::project_file;
use crate::support::{Problem, place_in, plain_text, yaml};

pub fn read(path: &Path) -> Result<Map<String, Value>, Problem> {
    let is_stack = path
        .extension()
        .is_some_and(|ending| ending == "yaml" || ending == "yml");
    let read = |text: String| match is_stack {
        true => stack_settings(&shown(path), &text, &project_beside(path)?),
        false => values(&shown(path), &text),
    };
    read_source(path).and_then(read).map_err(without_line)
}

/// Whether the engine loads a file of this name by itself, if it is in the root module.
pub(super) fn is_loaded(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".json").unwrap_or(&name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

/// Takes in the values of the files that the engine loads by itself. A later file's value replaces an earlier one's.
pub(super) fn load_into(program: &mut Program) -> Result<(), Problem> {
    let in_root = program
        .files
        .keys()
        .filter(|path| path.parent() == Some(&program.root));
    let mut files = Vec::new();
    for path in in_root {
        if is_loaded(path) {
            files.push((
                path.to_string_lossy()
                    .trim_end_matches(".json")
                    .ends_with(".auto.tfvars"),
                path,
            ));
        }
    }
    files.sort();
    let mut values = Map::new();
    for (_, path) in files {
        let text = read_source(path).map_err(without_line)?;
        if is_json(path) {
            values.extend(self::values(&shown(path), &text).map_err(without_line)?);
            continue;
        }
        // The engine also takes an expression that needs no function, such as `60 * 60`. Its text stands for it here.
        for attribute in parse_hcl(&shown(path), &text)
            .map_err(without_line)?
            .attributes()
        {
            let value = literal(&attribute.value).unwrap_or_else(|| {
                program.computed_values.insert(attribute.key.to_string());
                attribute.value.to_string().into()
            });
            values.insert(attribute.key.to_string(), value);
        }
    }
    program.loaded_values = values;
    Ok(())
}

/// The text of a file of variables with only the values of these, and with no comments.
pub(super) fn cut_down(path: &Path, text: &str, is_wanted: &dyn Fn(&str) -> bool) -> String {
    if is_json(path) {
        let mut values = values(&shown(path), text).unwrap_or_default();
        values.retain(|name, _| is_wanted(name));
        return format!("{:#}\n", Value::from(values));
    }
    let mut lines = String::new();
    for attribute in parse_hcl(&shown(path), text)
        .unwrap_or_default()
        .attributes()
    {
        let written = attribute
            .value
            .span()
            .and_then(|span| text.get(span))
            .unwrap_or("null");
        let value = literal(&attribute.value)
            .map_or_else(|| written.to_owned(), |value| expression_text(&value));
        if is_wanted(attribute.key.as_str()) {
            lines += &format!("{} = {value}\n", attribute.key.as_str());
        }
    }
    lines
}

/// JSON is an expression of HCL, once nothing in it starts a template.
pub(super) fn expression_text(value: &Value) -> String {
    value.to_string().replace("${", "$${").replace("%{", "%%{")
}

pub(super) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json")
}

/// The line of a variable file may hold a secret, so only its number is shown.
fn without_line(mut problem: Problem) -> Problem {
    problem
        .place
        .iter_mut()
        .for_each(|place| place.text.clear());
    problem
}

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
        let Some((name, value)) = structure
            .as_attribute()
            .and_then(|it| Some((it.key.to_string(), literal(&it.value)?)))
        else {
            let at = structure.span().unwrap_or_default().start;
            let problem = Problem::new("a variable file holds only plain values")
                .at(place_in(name, text, at, at));
            return Err(problem.hint("write `name = value`, with no block, reference or function"));
        };
        values.insert(name, value);
    }
    Ok(values)
}

fn project_beside(path: &Path) -> Result<String, Problem> {
    let file = path.parent().and_then(project_file);
    let missing = || {
        Problem::new(format!("{} has no Pulumi.yaml beside it", shown(path)))
            .hint("give a stack's file, in its project's folder")
    };
    Ok(plain_text(
        &yaml::read(&file.ok_or_else(missing)?)?.json()["name"],
    ))
}

/// Leaves out credentials, what only the stack's owner can decrypt, and the region, which is the case's to choose.
/// The project's own settings lose their namespace, so that they meet the variables of the same names.
fn stack_settings(name: &str, text: &str, project: &str) -> Result<Map<String, Value>, Problem> {
    let file = yaml::parse(name, text)?;
    let Value::Object(settings) = file.json().get("config").cloned().unwrap_or_default() else {
        return Err(file
            .problem("this has no `config`")
            .hint("give a stack's file, such as Pulumi.dev.yaml"));
    };
    let is_usable = |(key, value): &(String, Value)| {
        !["aws:region", "aws-native:region"].contains(&key.as_str())
            && !Program::is_access_key(key)
            && !value.to_string().contains(r#"{"secure":"#)
    };
    let own = format!("{project}:");
    let bare =
        |(key, value): (String, Value)| (key.strip_prefix(&own).unwrap_or(&key).to_owned(), value);
    Ok(settings.into_iter().filter(is_usable).map(bare).collect())
}

pub(super) fn literal(expression: &Expression) -> Option<Value> {
    let text = |elements: &mut dyn Iterator<Item = &Element>| {
        elements
            .map(|it| Some(it.as_literal()?.as_str()))
            .collect::<Option<String>>()
    };
    Some(match expression {
        Expression::Null(_) => Value::Null,
        Expression::Bool(flag) => (**flag).into(),
        Expression::Number(number) => serde_json::from_str(&number.value().to_string()).ok()?,
        Expression::String(text) => text.as_str().into(),
        Expression::StringTemplate(template) => text(&mut template.iter())?.into(),
        Expression::HeredocTemplate(heredoc) => text(&mut heredoc.template.iter())?.into(),
        Expression::Parenthesis(inner) => literal(inner.inner())?,
        Expression::UnaryOp(negated) if *negated.operator == UnaryOperator::Neg => {
            serde_json::from_str(&format!("-{}", literal(&negated.expr)?)).ok()?
        }
        Expression::Array(items) => items.iter().map(literal).collect::<Option<_>>()?,
        Expression::Object(members) => {
            let name = |key: &ObjectKey| match key {
                ObjectKey::Ident(name) => Some(name.as_str().to_owned()),
                ObjectKey::Expression(key) => literal(key).map(|it| plain_text(&it)),
            };
            members
                .iter()
                .map(|(key, member)| Some((name(key)?, literal(member.expr())?)))
                .collect::<Option<_>>()?
        }
        _ => return None,
    })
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
