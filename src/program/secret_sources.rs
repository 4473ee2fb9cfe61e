//! Reads a program's sources, in any language, for what is secret in them and what is public.
//!
//! The result is a `SourceFacts`, which sorts the sources' literals. Its `secrets` are whole secrets, and its `pieces`
//! are parts of secrets or literals that only a name suggests are secret. Its `public` literals go into arguments that
//! are not secret, and its `unfollowed` ones are of unknown use. Its `names` are identifiers. `may_spell_secret` says
//! that a source may hold a secret as a literal. `Flow` does the sorting for Terraform.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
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
    /// Whether the program can mark a value as secret, or get a secret from a provider such as `random`. It is assumed
    /// to if any of its words is about secrets, or if it has more than one provider.
    pub fn may_make_secrets(&self) -> bool {
        self.words.iter().any(|word| is_about_secrets(word)) || self.providers.len() > 1
    }

    /// The kinds of block whose arguments a provider's schema describes, as in `data.aws_region`.
    pub fn block_kinds(&self) -> BTreeSet<String> {
        let mut kinds = BTreeSet::new();
        for body in self.syntax_trees() {
            for block in body.blocks() {
                let kind = block.ident.as_str();
                if ["resource", "data", "provider"].contains(&kind)
                    && let Some(name) = block.labels.first()
                {
                    kinds.insert(format!("{kind}.{}", name.as_str()));
                }
            }
        }
        kinds
    }

    /// Sorts the texts in the program's sources into secret and public ones. `given` are the values that the program's
    /// variables get from outside.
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

        facts.may_spell_secret |= self.has_literal_secret(&facts.pieces, given)
            || facts.public.iter().any(|text| may_embed_secret(text))
            || self.has_comment_about_secrets();
        facts.may_make_secrets = self.providers.len() > 1 || facts.may_spell_secret;
        facts
    }

    /// Whether any of these pieces of secrets is written in a source, and not given as a variable's value. A piece
    /// that has only short words does not count.
    fn has_literal_secret(&self, pieces: &[String], given: &[Map<String, Value>]) -> bool {
        let mut inputs = HashSet::new();
        for values in given.iter().chain([&self.loaded_values]) {
            inputs.extend(values.values().flat_map(secret_texts));
        }
        inputs.extend(self.secret_inputs().iter().flat_map(secret_texts));
        pieces
            .iter()
            .any(|piece| !inputs.contains(piece) && tokens(piece).any(|token| token.len() > 3))
    }

    fn has_comment_about_secrets(&self) -> bool {
        let sources = self.files.values().flatten();
        let mut comments = sources.flat_map(|text| COMMENT.find_iter(text));
        comments.any(|comment| is_about_secrets(comment.as_str()))
    }

    /// Each kind of block in the program, with the path of each argument that it is given.
    pub fn argument_paths(&self) -> Vec<(String, String)> {
        // The paths depend on neither variables' values nor schemas, so both are empty.
        Flow::of(&self.syntax_trees(), &[], &SecretArguments::default()).arguments
    }

    /// The variables whose values go only into secrets, or whose names suggest a secret, whether or not they are marked
    /// as sensitive. No provider's schema is consulted.
    pub fn variables_used_secretly(&self) -> BTreeSet<String> {
        let bodies = self.syntax_trees();
        let schemas = SecretArguments::default();
        // Only the uses of the variables matter here, so they are given no values.
        let flow = Flow::of(&bodies, &[], &schemas);
        let only_secretly = flow.used_secretly.difference(&flow.used_openly);
        let names = only_secretly.filter_map(|name| name.strip_prefix("var."));
        names
            .chain(self.variables().filter(|name| is_secret_name(name)))
            .map(str::to_owned)
            .collect()
    }

    /// The values that the program's own variables get from outside and from its files, as expressions.
    fn given_expressions(&self, given: &[Map<String, Value>]) -> Vec<(String, Expression)> {
        let mut expressions = Vec::new();
        for (name, value) in given.iter().chain([&self.loaded_values]).flatten() {
            if self.variables().any(|variable| variable == name) {
                // `false`: in a variable's value, `${` is only text.
                expressions.push((name.clone(), expression_of(value, false)));
            }
        }
        expressions
    }

    /// The syntax tree of each Terraform source. A source in JSON is converted to HCL.
    fn syntax_trees(&self) -> Vec<Body> {
        let mut all = Vec::new();
        if self.language != Language::Terraform {
            return all;
        }
        for (path, text) in &self.files {
            let Some(text) = text else { continue };
            if is_variable_file(path) {
                continue;
            }
            if !is_json(path) {
                all.extend(hcl_edit::parser::parse_body(text));
            } else if let Ok(file) = hcl::read(&path.to_string_lossy(), text, &|_, _| false) {
                all.push(file.declarations.iter().map(block_of).collect());
            }
        }
        all
    }

    /// Classifies the strings of a Pulumi program by pattern matching, since the program is not parsed. A string counts
    /// as a piece of a secret if it is assigned or passed to a name that suggests a secret.
    fn code_facts(&self, given: &[Map<String, Value>]) -> SourceFacts {
        let may_make_secrets = self.may_make_secrets();
        let mut facts = SourceFacts {
            may_make_secrets,
            may_spell_secret: may_make_secrets,
            ..SourceFacts::default()
        };
        for (path, text) in &self.files {
            if is_code(path)
                && let Some(code) = text.clone().or_else(|| read_source(path).ok())
            {
                add_code_facts(&code, &mut facts);
            }
        }
        facts.names.extend(self.variables().map(str::to_owned));
        for (name, value) in given.iter().flatten() {
            if self.is_sensitive(name) {
                continue;
            }
            if is_secret_name(name) {
                facts.pieces.extend(secret_texts(value));
            } else {
                facts.unfollowed.extend(secret_texts(value));
            }
        }
        facts.unfollowed.extend(secret_texts(&self.project));
        facts
    }
}

/// Whether a text is more than one word and speaks of secrets, as `password=hunter2` in a script does.
fn may_embed_secret(text: &str) -> bool {
    text.contains(['=', ':', ' ']) && is_about_secrets(text)
}

fn is_code(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| CODE_ENDINGS.iter().any(|known| ending == *known))
}

/// Adds the names and the strings in one file of a Pulumi program.
fn add_code_facts(code: &str, facts: &mut SourceFacts) {
    // Each string becomes `_`, so that the text inside it is not taken for a name.
    let without_strings = STRING.replace_all(code, "${1}${2}_");
    for found in CALLED_NAME.captures_iter(&without_strings) {
        facts.names.push(found[1].to_owned());
    }
    for found in STRING.captures_iter(code) {
        let group = |number| found.get(number).map(|group| group.as_str());
        // Group 1 is the name before the string, and group 2 is the `=`, `:` or `(` between them.
        let name = group(1).unwrap_or_default();
        let is_call = group(2) == Some("(");
        // Each kind of quotes has its own group.
        let string = group(3).or(group(4)).or(group(5)).unwrap_or_default();
        if receives_secret(name, is_call) {
            facts.pieces.push(string.to_owned());
        } else {
            facts.unfollowed.push(string.to_owned());
        }
    }
}

/// Whether a string is secret, given the name of the function that it is passed to, or of what it is assigned to.
fn receives_secret(name: &str, is_call: bool) -> bool {
    // `aws.secretsmanager.Secret("name")` makes a resource, and `Output.secret("value")` a secret.
    if name == "Secret" {
        return false;
    }
    if is_call {
        return ["secret", "tosecret", "createsecret"].contains(&name.to_lowercase().as_str());
    }
    is_secret_name(name) || name.ends_with("_wo") || name.ends_with("Wo")
}

/// Converts a block of a JSON source to HCL.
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

/// Turns a JSON value into an expression. `has_templates` says whether `${` in a text starts an expression, as it does
/// in a source.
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
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.into(),
            None => number.to_string().into(),
        },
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
