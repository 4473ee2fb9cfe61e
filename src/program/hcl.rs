//! One file of a program, in HCL or JSON: what it declares, and its text made safe to run.
//!
//! A *declaration* is a top-level block, or a block inside a `check` block. A *setting* is an argument or a nested
//! block of a declaration. A setting is *unsafe* if it would move the case's state, use the user's credentials or
//! bypass the proxy. The *safe* text of a file lacks those settings.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Block, Body, Structure};
use serde_json::{Map, Value};

use crate::support::{Problem, place_in, plain_text, squashed, yaml};

/// The settings that are removed from a `terraform` block, since they would move state out of the case's folder or make
/// it unreadable.
const STATE_SETTINGS: [&str; 4] = ["backend", "cloud", "state_store", "encryption"];

/// The settings that are removed from the AWS provider's blocks, since they would use the user's credentials, bypass
/// the proxy, or reject the sandbox.
pub(super) const ACCESS_SETTINGS: [&str; 19] = [
    "access_key",
    "secret_key",
    "token",
    "profile",
    "shared_config_files",
    "shared_credentials_file",
    "shared_credentials_files",
    "assume_role_with_web_identity",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "custom_ca_bundle",
    "insecure",
    "endpoints",
    "skip_metadata_api_check",
    "ec2_metadata_service_endpoint",
    "ec2_metadata_service_endpoint_mode",
    "allowed_account_ids",
    "forbidden_account_ids",
];

/// Whether this setting of the AWS provider is one of `ACCESS_SETTINGS`, by Terraform's name for it or by Pulumi's.
pub fn is_access_setting(name: &str) -> bool {
    ACCESS_SETTINGS
        .iter()
        .any(|known| squashed(known) == squashed(name))
}

/// Each kind of top-level block that matters here, and how many labels it takes.
const KINDS: [(&str, usize); 10] = [
    ("locals", 0),
    ("output", 1),
    ("terraform", 0),
    ("provider", 1),
    ("variable", 1),
    ("module", 1),
    ("resource", 2),
    ("data", 2),
    ("ephemeral", 2),
    ("action", 2),
];

/// This limit bounds the parser's recursion. Brackets in strings and comments count too, so it is generous.
const MAX_DEPTH: usize = 256;

pub(super) struct Declaration {
    pub kind: String,
    pub labels: Vec<String>,
    /// Literal values as they are, other expressions as their text, and nested blocks as maps.
    pub body: Map<String, Value>,
}

pub(super) struct SourceFile {
    pub declarations: Vec<Declaration>,
    /// The text without backends and access settings. In HCL every line keeps its number.
    pub safe: String,
}

/// Parses a source file in HCL or JSON. Returns its declarations, and its text without the state settings and without
/// the providers' settings for which `is_unsafe` is true.
pub(super) fn read(name: &str, text: &str, is_unsafe: IsUnsafe<'_>) -> Result<SourceFile, Problem> {
    let text = text.trim_start_matches('\u{feff}');
    let unsafe_in = |kind: &str, labels: &[String], setting: &str| match (kind, labels) {
        ("terraform", _) => STATE_SETTINGS.contains(&setting),
        ("provider", [name]) => is_unsafe(name, setting),
        _ => false,
    };
    if name.ends_with(".json") {
        read_json(name, text, &unsafe_in)
    } else {
        read_hcl(name, text, &unsafe_in)
    }
}

/// Whether a setting must be taken out of the block of the provider that has this local name.
type IsUnsafe<'a> = &'a dyn Fn(&str, &str) -> bool;

/// Whether a setting must be taken out of a block, given the block's kind, its labels and the setting's name.
type UnsafeIn<'a> = &'a dyn Fn(&str, &[String], &str) -> bool;

/// Parses an HCL file into its declarations, and a text in which the unsafe settings are overwritten with spaces.
fn read_hcl(name: &str, text: &str, unsafe_in: UnsafeIn<'_>) -> Result<SourceFile, Problem> {
    let body = parse_hcl(name, text)?;
    let mut safe = text.to_owned();
    let mut declarations = Vec::new();
    // A `check` block may hold a data source of its own.
    let scoped = body
        .get_blocks("check")
        .flat_map(|check| check.body.blocks());
    for block in body.blocks().chain(scoped) {
        let labels: Vec<_> = block
            .labels
            .iter()
            .map(|label| label.as_str().to_owned())
            .collect();
        for structure in &block.body {
            if unsafe_in(&block.ident, &labels, name_of(structure)) {
                blank(&mut safe, structure.span().unwrap_or_default());
            }
        }
        declarations.push(Declaration {
            kind: block.ident.to_string(),
            labels,
            body: members(block, text),
        });
    }
    Ok(SourceFile { declarations, safe })
}

/// Parses HCL. A syntax error is reported at its place in the file `name`.
pub(super) fn parse_hcl(name: &str, text: &str) -> Result<Body, Problem> {
    check_depth(name, text)?;
    hcl_edit::parser::parse_body(text).map_err(|error| {
        let offset = error.location().offset();
        let problem = Problem::new(format!("not valid HCL: {}", error.message()));
        let has_bare_return = text.split("\r\n").any(|line| line.contains('\r'));
        let hint = if has_bare_return {
            "its lines end in bare carriage returns; save it with LF or CRLF"
        } else {
            "check the brackets and quotes here and above"
        };
        problem.at(place_in(name, text, offset, offset)).hint(hint)
    })
}

/// Rejects a text whose brackets are nested so deeply that the parser could overflow its stack.
fn check_depth(name: &str, text: &str) -> Result<(), Problem> {
    let mut depth = 0usize;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            let message = format!("brackets are nested deeper than the limit of {MAX_DEPTH}");
            let problem = Problem::new(message).at(place_in(name, text, offset, offset));
            return Err(problem.hint("is a bracket left open?"));
        }
    }
    Ok(())
}

/// The name of an argument or a block. A dynamic block has the name of the blocks that it makes.
pub(super) fn name_of(structure: &Structure) -> &str {
    match structure {
        Structure::Attribute(attribute) => attribute.key.as_str(),
        Structure::Block(block) if block.has_ident("dynamic") => {
            block.labels.first().map_or("", |name| name.as_str())
        }
        Structure::Block(block) => block.ident.as_str(),
    }
}

/// Overwrites a span with a space for each byte but a line's end, so that later spans and line numbers still hold.
fn blank(text: &mut String, span: Range<usize>) {
    let spaces: String = text[span.clone()]
        .bytes()
        .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
        .collect();
    text.replace_range(span, &spaces);
}

/// Turns a block's body into a map, in which the nested blocks of each name are a list.
fn members(block: &Block, text: &str) -> Map<String, Value> {
    let mut all = Map::new();
    for structure in block.body.iter() {
        match structure {
            Structure::Attribute(attribute) => {
                all.insert(attribute.key.to_string(), value(&attribute.value, text));
            }
            Structure::Block(inner) => {
                let entry = all
                    .entry(inner.ident.as_str())
                    .or_insert(Value::Array(Vec::new()));
                if let Value::Array(blocks) = entry {
                    blocks.push(members(inner, text).into());
                }
            }
        }
    }
    all
}

/// Turns a text or an object into its JSON value, and any other expression into its text in the source.
fn value(expression: &Expression, text: &str) -> Value {
    match expression {
        Expression::String(literal) => literal.as_str().into(),
        Expression::Object(object) => {
            let mut members = Map::new();
            for (key, member) in object {
                let name = match key {
                    ObjectKey::Ident(name) => name.as_str().to_owned(),
                    ObjectKey::Expression(key) => plain_text(&value(key, text)),
                };
                members.insert(name, value(member.expr(), text));
            }
            members.into()
        }
        other => {
            let span = other.span().unwrap_or_default();
            text.get(span).unwrap_or_default().into()
        }
    }
}

/// Parses JSON, and rejects a repeated key. An error is reported at its place in the file `name`.
pub(super) fn parse_json(name: &str, text: &str) -> Result<Value, Problem> {
    let root = serde_json::from_str(text).map_err(|error| {
        let lines_before = text
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1));
        let line_start: usize = lines_before.map(str::len).sum();
        let offset = line_start + error.column().saturating_sub(1);
        Problem::new(format!("not valid JSON: {error}")).at(place_in(name, text, offset, offset))
    })?;
    // `serde_json` silently keeps only the last value of a repeated key. JSON is also YAML, and the YAML reader notices
    // the repeat.
    if let Some(repeated) = yaml::repeated_key(name, text) {
        return Err(repeated.hint("merge the two, or make the value a list"));
    }
    Ok(root)
}

/// Returns a JSON source in which the module of this name has a local `source`, and no `version`. Returns `None` if the
/// text is not JSON.
pub(super) fn json_with_local_module(text: &str, module: &str, source: &str) -> Option<String> {
    let mut root: Value = serde_json::from_str(text).ok()?;
    each_json_block(&mut root, "module", 1, &mut |labels, body| {
        if labels == [module] {
            body.shift_remove("version");
            body.insert("source".into(), source.into());
        }
    });
    Some(format!("{root:#}"))
}

/// Returns an HCL text in which the module of this name has the given `source`, and no `version`, which a local module
/// may not have. Returns `None` if the text cannot be parsed, or has no call of that module with a `source`.
pub(super) fn hcl_with_local_module(text: &str, module: &str, source: &str) -> Option<String> {
    let body = hcl_edit::parser::parse_body(text).ok()?;
    let block = body
        .get_blocks("module")
        .find(|block| block.has_exact_labels(&[module]))?;
    let mut text = text.to_owned();
    if let Some(version) = block.body.get_attribute("version").and_then(Span::span) {
        blank(&mut text, version);
    }
    let old_source = block.body.get_attribute("source")?.value.span()?;
    text.replace_range(old_source, &Expression::from(source).to_string());
    Some(text)
}

/// Parses a JSON source into its declarations, and a reformatted text that lacks the unsafe settings.
fn read_json(name: &str, text: &str, unsafe_in: UnsafeIn<'_>) -> Result<SourceFile, Problem> {
    let mut root = parse_json(name, text)?;
    let mut declarations = Vec::new();
    // With no labels to pass, this visits the file's top-level object, or each one if the file is a list.
    each_json_body(&mut root, 0, &[], &mut |_, top| {
        for (kind, label_count) in KINDS {
            let Some(blocks) = top.get_mut(kind) else {
                continue;
            };
            each_json_body(blocks, label_count, &[], &mut |labels, body| {
                body.retain(|key, _| !unsafe_in(kind, labels, key));
                declarations.push(Declaration {
                    kind: kind.to_owned(),
                    labels: labels.to_vec(),
                    body: body.clone(),
                });
            });
        }
    });
    Ok(SourceFile {
        declarations,
        safe: format!("{root:#}"),
    })
}

/// A function that is given a block's labels and its body.
type Visit<'a> = &'a mut dyn FnMut(&[String], &mut Map<String, Value>);

/// Visits each top-level block of one kind in a JSON source.
pub(super) fn each_json_block(root: &mut Value, kind: &str, label_count: usize, visit: Visit<'_>) {
    // With no labels to pass, this visits the file's top-level object, or each one if the file is a list.
    each_json_body(root, 0, &[], &mut |_, top| {
        if let Some(blocks) = top.get_mut(kind) {
            each_json_body(blocks, label_count, &[], visit);
        }
    });
}

/// Visits each body that lies `label_count` labels deep. `labels` are the labels that have been passed so far. In JSON
/// each label is a level of maps, and any level may be a list of them.
fn each_json_body(value: &mut Value, label_count: usize, labels: &[String], visit: Visit<'_>) {
    match value {
        Value::Array(items) => {
            for item in items {
                each_json_body(item, label_count, labels, visit);
            }
        }
        Value::Object(body) if labels.len() == label_count => visit(labels, body),
        Value::Object(members) => {
            for (label, member) in members {
                let mut labels = labels.to_vec();
                labels.push(label.clone());
                each_json_body(member, label_count, &labels, visit);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn safe(name: &str, text: &str) -> String {
        read(name, text, &|name, setting| {
            name == "aws" && ACCESS_SETTINGS.contains(&setting)
        })
        .unwrap()
        .safe
    }

    #[test]
    fn backends_and_access_settings_are_taken_out_and_lines_keep_their_numbers() {
        let text = "terraform {\n  backend \"s3\" {\n    bucket = \"prod-é\"\n  }\n}\n\
            provider \"aws\" {\n  profile = \"prod\"\n  region = \"eu-west-1\"\n  endpoints {\n    iam = \"prod\"\n  }\n}\n\
            provider \"other\" { token = \"kept\" }\n";
        let safe = safe("main.tf", text);
        assert!(
            !safe.contains("prod") && safe.contains("eu-west-1") && safe.contains("kept"),
            "{safe}"
        );
        assert_eq!(safe.lines().count(), text.lines().count());
        hcl_edit::parser::parse_body(&safe).unwrap();
    }

    #[test]
    fn json_programs_are_made_safe_too() {
        let text = r#"{"terraform": [{"cloud": {"organization": "prod"}}],
            "provider": {"aws": [{"no_proxy": "prod", "region": "eu-west-1"}]}}"#;
        for text in [text.to_owned(), format!("[{text}]")] {
            let safe = safe("main.tf.json", &text);
            assert!(
                !safe.contains("prod") && safe.contains("eu-west-1"),
                "{safe}"
            );
        }
        assert!(
            read(
                "main.tf.json",
                r#"{"resource": {}, "resource": {}}"#,
                &|_, _| true
            )
            .is_err()
        );
    }
}
