//! One file of a program, in HCL or JSON: what it declares, and its text made safe to run.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Block, Body, Structure};
use serde_json::{Map, Value};

use crate::support::{Problem, place_in, plain_text, yaml};

/// These would take state out of the case's folder, or make it unreadable.
const STATE_SETTINGS: [&str; 4] = ["backend", "cloud", "state_store", "encryption"];

/// These would bring in the user's credentials, lead calls round the proxy, or refuse the sandbox.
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

/// Whether this setting of the AWS provider is one of those, by Terraform's name for it or by Pulumi's.
pub fn is_access_setting(name: &str) -> bool {
    ACCESS_SETTINGS
        .iter()
        .any(|known| crate::support::squashed(known) == crate::support::squashed(name))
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

/// Bounds the parser's recursion. Brackets in strings and comments count too, so it is generous.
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

/// `is_aws` says whether a provider block's name stands for a provider that talks to AWS.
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

type UnsafeIn<'a> = &'a dyn Fn(&str, &[String], &str) -> bool;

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

        for structure in block
            .body
            .iter()
            .filter(|structure| unsafe_in(&block.ident, &labels, name_of(structure)))
        {
            blank(&mut safe, structure.span().unwrap_or_default());
        }
        declarations.push(Declaration {
            kind: block.ident.to_string(),
            labels,
            body: members(block, text),
        });
    }
    Ok(SourceFile { declarations, safe })
}

pub(super) fn parse_hcl(name: &str, text: &str) -> Result<Body, Problem> {
    let mut depth = 0usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            let message = format!("brackets are nested deeper than the limit of {MAX_DEPTH}");
            let problem = Problem::new(message).at(place_in(name, text, at, at));
            return Err(problem.hint("is a bracket left open?"));
        }
    }
    hcl_edit::parser::parse_body(text).map_err(|error| {
        let at = error.location().offset();
        let problem = Problem::new(format!("not valid HCL: {}", error.message()));
        let has_bare_return = text.split("\r\n").any(|line| line.contains('\r'));
        let hint = if has_bare_return {
            "its lines end in bare carriage returns; save it with LF or CRLF"
        } else {
            "check the brackets and quotes here and above"
        };
        problem.at(place_in(name, text, at, at)).hint(hint)
    })
}

pub(super) fn name_of(structure: &Structure) -> &str {
    match structure {
        Structure::Attribute(attribute) => attribute.key.as_str(),
        Structure::Block(block) if block.has_ident("dynamic") => {
            block.labels.first().map_or("", |name| name.as_str())
        }
        Structure::Block(block) => block.ident.as_str(),
    }
}

/// Spaces take the place of each byte, so that later spans still hold.
fn blank(text: &mut String, span: Range<usize>) {
    let spaces: String = text[span.clone()]
        .bytes()
        .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
        .collect();
    text.replace_range(span, &spaces);
}

fn members(block: &Block, text: &str) -> Map<String, Value> {
    let mut all = Map::new();
    for structure in block.body.iter() {
        match structure {
            Structure::Attribute(attribute) => {
                drop(all.insert(attribute.key.to_string(), value(&attribute.value, text)))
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

fn value(expression: &Expression, text: &str) -> Value {
    match expression {
        Expression::String(literal) => literal.as_str().into(),
        Expression::Object(object) => {
            let name = |key: &ObjectKey| match key {
                ObjectKey::Ident(name) => name.as_str().to_owned(),
                ObjectKey::Expression(key) => plain_text(&value(key, text)),
            };
            object
                .iter()
                .map(|(key, member)| (name(key), value(member.expr(), text)))
                .collect()
        }
        other => other
            .span()
            .and_then(|span| text.get(span))
            .unwrap_or_default()
            .into(),
    }
}

pub(super) fn parse_json(name: &str, text: &str) -> Result<Value, Problem> {
    let root = serde_json::from_str(text).map_err(|error| {
        let line: usize = text
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let at = line + error.column().saturating_sub(1);
        Problem::new(format!("not valid JSON: {error}")).at(place_in(name, text, at, at))
    })?;
    // JSON is YAML, whose reader notices a repeated key. Here all but the last would silently be lost.
    if let Some(repeated) = yaml::repeated_key(name, text) {
        return Err(repeated.hint("merge the two, or make the value a list"));
    }
    Ok(root)
}

/// The text with a local `source`, and no `version`, for the module of this name. A text that lacks it stays as it is.
pub(super) fn with_local_module(
    is_json: bool,
    text: &str,
    module: &str,
    source: &str,
) -> Option<String> {
    if is_json {
        let mut root: Value = serde_json::from_str(text).ok()?;
        each_json_block(&mut root, 0, &[], &mut |_, top| {
            top.get_mut("module").into_iter().for_each(|blocks| {
                each_json_block(blocks, 1, &[], &mut |labels, body| {
                    if labels == [module] {
                        body.shift_remove("version");
                        body.insert("source".into(), source.into());
                    }
                })
            });
        });
        return Some(format!("{root:#}"));
    }
    let (body, mut text) = (hcl_edit::parser::parse_body(text).ok()?, text.to_owned());
    let block = body
        .get_blocks("module")
        .find(|block| block.has_exact_labels(&[module]))?;
    block
        .body
        .get_attribute("version")
        .and_then(Span::span)
        .into_iter()
        .for_each(|span| blank(&mut text, span));
    text.replace_range(
        block.body.get_attribute("source")?.value.span()?,
        &Expression::from(source).to_string(),
    );
    Some(text)
}

fn read_json(name: &str, text: &str, unsafe_in: UnsafeIn<'_>) -> Result<SourceFile, Problem> {
    let (mut root, mut declarations) = (parse_json(name, text)?, Vec::new());
    each_json_block(&mut root, 0, &[], &mut |_, top| {
        for (kind, label_count) in KINDS {
            let Some(blocks) = top.get_mut(kind) else {
                continue;
            };
            each_json_block(blocks, label_count, &[], &mut |labels, body| {
                body.retain(|key, _| !unsafe_in(kind, labels, key));
                let (kind, labels) = (kind.to_owned(), labels.to_vec());
                declarations.push(Declaration {
                    kind,
                    labels,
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

type Visit<'a> = &'a mut dyn FnMut(&[String], &mut Map<String, Value>);

/// In JSON each label is a level of maps, and any level may be a list of them.
pub(super) fn each_json_block(
    value: &mut Value,
    label_count: usize,
    labels: &[String],
    visit: Visit<'_>,
) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| each_json_block(item, label_count, labels, visit)),
        Value::Object(body) if labels.len() == label_count => visit(labels, body),
        Value::Object(members) => {
            for (label, member) in members {
                each_json_block(
                    member,
                    label_count,
                    &[labels, std::slice::from_ref(label)].concat(),
                    visit,
                );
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
