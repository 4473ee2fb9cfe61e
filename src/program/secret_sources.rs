//! Reads a program's sources, in any language, for what is secret in them and what is public.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use hcl_edit::Ident;
use hcl_edit::expr::{Expression, Object, ObjectKey};
use hcl_edit::structure::{Attribute, Block, Body};
use hcl_edit::template::StringTemplate;
use regex::Regex;
use serde_json::{Map, Value};

use super::files::{Program, read_source};
use super::hcl::{self, Declaration};
use super::secret_flow::{Flow, SecretArguments};
use super::secret_inputs::{is_variable_file, secret_texts};
use super::var_file::is_json;
use crate::history::SourceFacts;
use crate::history::words::{is_about_secrets, is_secret_name, tokens};
use crate::model::Language;
use crate::support::pattern;

/// The files of a Pulumi project that are read as its code.
const CODE_ENDINGS: [&str; 9] = ["py", "ts", "js", "mjs", "go", "cs", "fs", "vb", "java"];

/// A string on one line in any language, with the name that it is assigned or passed to.
static STRING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:(\w+)["']?\s*([=:(])\s*(?:pulumi\.String\()?[a-z]?)?(?:"([^"\n]*)"|'([^'\n]*)'|`([^`\n]*)`)"#,
    )
});
/// The name of a function that is called, or of an argument that is passed by name.
static CALLED_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([a-z_]+)(?:\(|=[^=\s])"));
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:^|\s)(?:#|//).*|(?:^|\s)/\*(?s:.*?)\*/"));

impl Program {
    /// Whether the program can mark a value as secret, or take one from a provider that makes no calls.
    pub fn may_make_secrets(&self) -> bool {
        self.words.iter().any(|word| is_about_secrets(word)) || self.providers.len() > 1
    }

    /// The kinds of block whose arguments a provider's schema describes, as in `data.aws_region`.
    pub fn block_kinds(&self) -> BTreeSet<String> {
        let mut kinds = BTreeSet::new();
        for body in self.syntax_trees() {
            for block in body
                .blocks()
                .filter(|block| ["resource", "data", "provider"].contains(&block.ident.as_str()))
            {
                kinds.extend(
                    block
                        .labels
                        .first()
                        .map(|name| format!("{}.{}", block.ident.as_str(), name.as_str())),
                );
            }
        }
        kinds
    }

    /// `given` are the values that the program's variables get from outside.
    pub fn source_facts(
        &self,
        given: &[Map<String, Value>],
        schemas: &SecretArguments,
    ) -> SourceFacts {
        if self.language == Language::Pulumi {
            return self.code_facts(given);
        }
        let bodies = self.syntax_trees();
        let mut facts = Flow::of(&bodies, &self.given_expressions(given), schemas).facts;
        facts.names.extend(schemas.names.iter().cloned());
        // A text that the program also uses openly is no secret, whatever else it goes into.
        let public: HashSet<&String> = facts.public.iter().collect();
        facts.pieces.retain(|piece| !public.contains(piece));

        let inputs = given
            .iter()
            .chain([&self.loaded_values])
            .flat_map(Map::values)
            .cloned()
            .chain(self.secret_inputs());
        let inputs: HashSet<String> = inputs.flat_map(|value| secret_texts(&value)).collect();
        let is_literal_secret =
            |piece: &String| !inputs.contains(piece) && tokens(piece).any(|token| token.len() > 3);
        let sources = self.files.values().flatten();
        let mut comments = sources
            .flat_map(|text| COMMENT.find_iter(text))
            .map(|found| found.as_str());
        facts.may_spell_secret |= facts.pieces.iter().any(is_literal_secret)
            || facts
                .public
                .iter()
                .any(|text| text.contains(['=', ':', ' ']) && is_about_secrets(text))
            || comments.any(is_about_secrets);
        facts.may_make_secrets = self.providers.len() > 1 || facts.may_spell_secret;
        facts
    }

    /// Each kind of block in the program, with the path of each argument that it is given.
    pub fn argument_paths(&self) -> Vec<(String, String)> {
        Flow::of(&self.syntax_trees(), &[], &SecretArguments::default()).arguments
    }

    /// The variables whose values go only into secrets, though they are not marked. No schema is asked.
    pub fn variables_used_secretly(&self) -> BTreeSet<String> {
        let bodies = self.syntax_trees();
        let schemas = SecretArguments::default();
        let flow = Flow::of(&bodies, &[], &schemas);
        let only_secretly = flow.used_secretly.difference(&flow.used_openly);
        let names = only_secretly.filter_map(|name| name.strip_prefix("var."));
        names
            .chain(self.variables().filter(|name| is_secret_name(name)))
            .map(str::to_owned)
            .collect()
    }

    fn given_expressions(&self, given: &[Map<String, Value>]) -> Vec<(String, Expression)> {
        let values = given.iter().chain([&self.loaded_values]).flatten();
        let own = values.filter(|(name, _)| self.variables().any(|own| own == *name));
        own.map(|(name, value)| (name.clone(), expression_of(value, false)))
            .collect()
    }

    /// The syntax tree of each Terraform source. One in JSON is put in the terms of HCL.
    fn syntax_trees(&self) -> Vec<Body> {
        let mut all = Vec::new();
        if self.language != Language::Terraform {
            return all;
        }
        for (path, text) in self
            .files
            .iter()
            .filter(|(path, _)| !is_variable_file(path))
        {
            let Some(text) = text else { continue };
            if !is_json(path) {
                all.extend(hcl_edit::parser::parse_body(text));
            } else if let Ok(file) = hcl::read(&path.to_string_lossy(), text, &|_, _| false) {
                all.push(file.declarations.iter().map(block_of).collect());
            }
        }
        all
    }

    /// A Pulumi program is not parsed. Its strings are secret if they are given to a name that says so.
    fn code_facts(&self, given: &[Map<String, Value>]) -> SourceFacts {
        let may_make_secrets = self.may_make_secrets();
        let mut facts = SourceFacts {
            may_make_secrets,
            may_spell_secret: may_make_secrets,
            ..SourceFacts::default()
        };
        let is_code = |ending: &std::ffi::OsStr| CODE_ENDINGS.iter().any(|known| ending == *known);
        for (path, text) in self
            .files
            .iter()
            .filter(|(path, _)| path.extension().is_some_and(is_code))
        {
            let Some(text) = text.clone().or_else(|| read_source(path).ok()) else {
                continue;
            };
            let code = STRING.replace_all(&text, "${1}${2}_");
            facts.names.extend(
                CALLED_NAME
                    .captures_iter(&code)
                    .map(|found| found[1].to_owned()),
            );
            for found in STRING.captures_iter(&text) {
                let string = (3..=5)
                    .find_map(|group| found.get(group))
                    .map_or("", |string| string.as_str());
                let name = found.get(1).map_or("", |name| name.as_str());
                let is_secret = match found.get(2).map(|sign| sign.as_str()) {
                    Some("(") => ["secret", "tosecret", "createsecret"]
                        .contains(&name.to_lowercase().as_str()),
                    _ => is_secret_name(name) || name.ends_with("_wo") || name.ends_with("Wo"),
                };
                // `aws.secretsmanager.Secret("name")` makes a resource, and `Output.secret("value")` a secret.
                if is_secret && name != "Secret" {
                    facts.pieces.push(string.to_owned());
                } else {
                    facts.unfollowed.push(string.to_owned());
                }
            }
        }
        facts.names.extend(self.variables().map(str::to_owned));
        for (name, value) in given
            .iter()
            .flatten()
            .filter(|(name, _)| !self.is_sensitive(name))
        {
            let list = if is_secret_name(name) {
                &mut facts.pieces
            } else {
                &mut facts.unfollowed
            };
            list.extend(secret_texts(value));
        }
        facts.unfollowed.extend(secret_texts(&self.project));
        facts
    }
}

fn block_of(Declaration { kind, labels, body }: &Declaration) -> Block {
    let mut block = Block::builder(Ident::new_sanitized(kind))
        .labels(labels.iter().map(String::as_str))
        .build();
    for (name, value) in body {
        block.body.push(Attribute::new(
            Ident::new_sanitized(name),
            expression_of(value, true),
        ));
    }
    block
}

/// `has_templates` says whether `${` in a text starts an expression, as it does in a source.
fn expression_of(value: &Value, has_templates: bool) -> Expression {
    match value {
        Value::String(text) if has_templates && text.contains("${") => {
            match hcl_edit::parser::parse_template(text) {
                Ok(template) => StringTemplate::from_iter(template).into(),
                Err(_) => text.as_str().into(),
            }
        }
        Value::Array(items) => items
            .iter()
            .map(|item| expression_of(item, has_templates))
            .collect(),
        Value::Object(members) => {
            let mut object = Object::new();
            for (key, member) in members {
                object.insert(
                    ObjectKey::Expression(key.as_str().into()),
                    expression_of(member, has_templates),
                );
            }
            object.into()
        }
        Value::String(text) => text.as_str().into(),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| number.to_string().into(), Expression::from),
        Value::Bool(flag) => (*flag).into(),
        Value::Null => Expression::null(),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::program::Offline;

    fn facts(text: &str) -> SourceFacts {
        let mut schemas = SecretArguments::default();
        schemas.paths.insert(
            "resource.a_b".into(),
            HashSet::from(["flagged".into(), "login.pin".into()]),
        );
        Program::inline_hcl(text, Path::new("."), &Offline)
            .unwrap()
            .source_facts(&[], &schemas)
    }

    #[test]
    fn the_schemas_flag_and_not_the_name_makes_an_argument_secret() {
        let facts = facts(
            "resource \"a_b\" \"c\" {\n flagged = \"one\"\n other_wo = \"two\"\n login { pin = \"three\" }\n}",
        );
        assert_eq!(facts.secrets, ["one", "three"]);
        assert_eq!(facts.public, ["two"]);
    }

    #[test]
    fn the_pieces_of_a_secret_are_followed_through_locals_and_defaults() {
        let facts = facts(
            r#"variable "v" { default = "second" }
               locals {
                 name = "shared"
                 key  = join("", ["first", var.v, local.name])
               }
               resource "a_b" "c" {
                 name    = local.name
                 flagged = base64encode(local.key)
               }"#,
        );
        assert_eq!(facts.pieces, ["", "first", "second"]);
        assert!(facts.may_spell_secret);
    }

    #[test]
    fn one_member_of_an_object_is_secret_though_another_is_used_openly() {
        let facts = facts(
            "locals { db = { user = \"open\", pw = \"hidden\" } }\nlocals { same = local.db }\n\
             resource \"a_b\" \"c\" {\n name = local.db.user\n flagged = local.same[\"pw\"]\n}",
        );
        assert_eq!(facts.secrets, ["hidden"]);
        assert!(facts.public.contains(&"open".to_owned()));
        assert!(!facts.public.contains(&"hidden".to_owned()));
    }

    #[test]
    fn a_secret_is_followed_through_an_element_and_through_a_function() {
        for text in [
            "resource \"a_b\" \"c\" {\n for_each = { app = \"hidden\" }\n flagged = each.value\n}",
            "resource \"a_b\" \"c\" {\n dynamic \"login\" {\n for_each = [{ code = \"hidden\" }]\n content { pin = login.value.code }\n}\n}",
            "locals { db = merge({ pw = \"hidden\" }, {}) }\nresource \"a_b\" \"c\" {\n name = local.db.user\n flagged = local.db.pw\n}",
        ] {
            assert_eq!(facts(text).pieces, ["hidden"], "{text}");
        }
    }

    #[test]
    fn a_source_with_a_secret_that_is_never_used_or_is_only_hinted_at_is_not_quoted() {
        for text in [
            r#"locals { api_key = "unused" }"#,
            r#"output "o" { value = sensitive("printed") }"#,
            r#"resource "a_b" "c" { password_hash = "hinted" }"#,
            "resource \"a_b\" \"c\" {\n # the password is swordfish\n}",
        ] {
            assert!(facts(text).may_spell_secret, "{text}");
        }
    }

    #[test]
    fn a_secret_from_a_file_is_unseen_and_is_not_spelt_in_the_source() {
        let facts = facts(r#"resource "a_b" "c" { flagged = file("key.txt") }"#);
        assert!(facts.has_unseen_secret);
        assert!(!facts.may_spell_secret);
    }

    #[test]
    fn a_source_in_json_is_followed_too() {
        let folder = tempfile::tempdir().unwrap();
        let text = r#"{"locals": {"k": "piece"}, "resource": {"a_b": {"c": {"password": "${local.k}", "name": "open"}}}}"#;
        std::fs::write(folder.path().join("main.tf.json"), text).unwrap();
        let program = Program::hcl_folder(folder.path(), &Offline).unwrap();
        let facts = program.source_facts(&[], &SecretArguments::default());
        assert_eq!(facts.pieces, ["piece"]);
        assert_eq!(facts.public, ["open"]);
    }

    #[test]
    fn a_pulumi_programs_strings_are_secret_by_the_names_that_they_are_given_to() {
        let code = r#"aws.secretsmanager.Secret("name", value_wo="one", tags={"a": pulumi.Output.secret('two')})"#;
        let program = Program::inline_python(code, Path::new(".")).unwrap();
        assert_eq!(
            program
                .source_facts(&[], &SecretArguments::default())
                .pieces,
            ["one", "two"]
        );
    }
}
