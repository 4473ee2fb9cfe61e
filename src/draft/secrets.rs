//! Gives the program that an issue quotes made-up values in the place of its secrets.
//!
//! No plan says what is sensitive, so this goes by schemas, by API models, by names, and by what looks like a key.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::api::{Api, Direction};
use crate::history::words::{is_made_of_ordinary_words, is_secret_name, is_spelt_as_name, tokens};
use crate::model::urn::{capitalised, snake};
use crate::plugin::Schemas;
use crate::program::{Maker, Program, SecretArguments};
use crate::support::pattern;

/// Takes the place of a secret whose form cannot be kept.
const FORMLESS: &str = "Left-out-0f-the-draft";
/// A shorter token may be anywhere in a draft by chance.
const SHORTEST_REPLACED: usize = 4;

/// A name that is given a string, in HCL, JSON or Python, or a resource's constructor in Python.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \baws\.(?<module>\w+)\.(?<class>[A-Z]\w*)\(
        | (?<lead> (?<name>[\w-]+) ["']? \s*[=:]\s* ) (?: "(?<double>(?:[^"\\\n]|\\.)*)" | '(?<single>[^'\n]*)' )"#,
    )
});
/// Each form of key that can be told by its looks. The first group that matches is the secret.
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?s:.*?))(?:-----END|\z)",
        // These are public, and a cloud parses them.
        r"-----BEGIN (?s:.*?)-----END|\b(?:ssh|ecdsa)-[\w-]+ [\w+/=]+",
        r#"://[^\s/:@"]*:([^\s/@"$]+)@"#,
        r"\b((?:A[KS]IA|gh[opsu]_|xox[abp]-|hv[sb]\.|[sr]k_(?:live|test)_)[\w-]{12,})",
        r#"(?i:\b\w*(?:password|passwd|secret|token|api_?key)\w*)=([^\s"'$&;,()]{4,})[\s"'&;]"#,
        r#"(?:#|//) [^\n]*?(?i:password|passwd|secret|token|api_?key)\w*(?: is|:| =) +["']?([^\s"']{4,})"#,
    ];
    pattern(&forms.join("|"))
});
static LONG_TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/]{20,}"));
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[nrt]|([\p{Alphabetic}\p{N}]+)"));

/// What can say which arguments of a resource are secret.
pub struct Marks<'a> {
    pub api: &'a dyn Api,
    /// The schemas of the providers that earlier runs have used.
    pub schemas: &'a [Schemas],
}

impl Marks<'_> {
    /// `arguments` are kinds of block, each with the path of one of its arguments.
    fn secret_among(&self, arguments: &[(String, String)]) -> SecretArguments {
        let kinds: BTreeSet<String> = arguments.iter().map(|(kind, _)| kind.clone()).collect();
        let mut secret = SecretArguments::default();
        for schemas in self.schemas {
            schemas.add_secret_arguments("aws", &kinds, &mut secret);
        }
        for (kind, path) in arguments {
            if path.ends_with("_wo") || self.is_marked_by_api(kind, path) {
                secret
                    .paths
                    .entry(kind.clone())
                    .or_default()
                    .insert(path.clone());
            }
        }
        secret
    }

    /// Whether the call that creates the resource has a sensitive member with the argument's name.
    fn is_marked_by_api(&self, kind: &str, path: &str) -> bool {
        let operation = kind
            .strip_prefix("resource.aws_")
            .and_then(|name| self.api.guess("creating", name));
        let Some(operation) = operation else {
            return false;
        };
        let is_marked = Cell::new(false);
        for starts_with_capital in [true, false] {
            let mut params = json!("probe");
            for name in path.rsplit('.') {
                let capitalise = |(at, word): (usize, &str)| {
                    if at > 0 || starts_with_capital {
                        capitalised(word)
                    } else {
                        word.to_owned()
                    }
                };
                params = json!({ name.split('_').enumerate().map(capitalise).join(""): params });
            }
            operation.redact(Direction::Input, &mut params, &|_| {
                is_marked.set(true);
                String::new()
            });
        }
        is_marked.get()
    }
}

/// The secrets of a quoted program, each with its made-up value.
#[derive(Clone, Default)]
pub(super) struct Disguise {
    maker: Maker,
    /// The tokens of the secrets that are no ordinary words.
    tokens: BTreeSet<String>,
}

impl Disguise {
    /// The program's text with made-up values.
    pub fn program(&mut self, program: &Program, text: &str, marks: &Marks<'_>) -> String {
        let facts = program.source_facts(&[], &marks.secret_among(&program.argument_paths()));
        let names: HashSet<&str> = facts.names.iter().flat_map(|name| tokens(name)).collect();
        for piece in &facts.pieces {
            self.add(piece);
        }
        self.add_keys(text);
        let text = self.assignments(text, &facts.secrets, marks);
        // A number that the program also has by itself, such as a port, is no part of a secret.
        let is_plain_number =
            |token: &String| token.parse::<u16>().is_ok() && facts.public.contains(token);
        self.tokens
            .retain(|token| !names.contains(token.as_str()) && !is_plain_number(token));
        self.text(&text)
    }

    /// Any text, with made-up values for the tokens of the program's secrets.
    pub fn text(&mut self, text: &str) -> String {
        let replaced = TOKEN.replace_all(text, |found: &Captures<'_>| match found.get(1) {
            Some(token) if self.tokens.contains(token.as_str()) => {
                self.maker.text("token", token.as_str())
            }
            _ => found[0].to_owned(),
        });
        replaced.into_owned()
    }

    fn add(&mut self, secret: &str) {
        let own = TOKEN
            .captures_iter(secret)
            .filter_map(|found| Some(found.get(1)?.as_str()));
        let telling = own
            .filter(|token| token.len() >= SHORTEST_REPLACED && !is_made_of_ordinary_words(token));
        self.tokens.extend(telling.map(str::to_owned));
    }

    fn add_keys(&mut self, text: &str) {
        let mut rest = String::new();
        let mut done = 0;
        for found in KEY.captures_iter(text) {
            rest += &text[done..found.get_match().start()];
            rest.push(' ');
            done = found.get_match().end();
            found
                .iter()
                .skip(1)
                .flatten()
                .for_each(|secret| self.add(secret.as_str()));
        }
        rest += &text[done..];
        for found in LONG_TOKEN.find_iter(&rest) {
            let is_random = |token: &str| {
                let is_mixed =
                    token.contains(char::is_uppercase) && token.contains(char::is_lowercase);
                let is_long_hex = token.len() >= 32 && token.chars().all(|c| c.is_ascii_hexdigit());
                is_long_hex || is_mixed && token.len() >= 12 && !is_spelt_as_name(token)
            };
            if tokens(found.as_str()).any(is_random) {
                self.add(found.as_str());
            }
        }
    }

    /// Replaces each whole string that is given to a secret's name, however short or ordinary it is.
    fn assignments(&mut self, text: &str, secrets: &[String], marks: &Marks<'_>) -> String {
        let mut python_kind = None;
        let replaced = ASSIGNMENT.replace_all(text, |found: &Captures<'_>| {
            let Some(value) = found.name("double").or(found.name("single")) else {
                python_kind = Some(format!(
                    "resource.aws_{}_{}",
                    &found["module"],
                    snake(&found["class"])
                ));
                return found[0].to_owned();
            };
            let name = &found["name"];
            let value = value.as_str();
            let is_marked = match &python_kind {
                Some(kind) => {
                    let marked = marks.secret_among(&[(kind.clone(), name.to_owned())]);
                    marked
                        .paths
                        .get(kind)
                        .is_some_and(|paths| paths.contains(name))
                }
                None => secrets.iter().any(|secret| secret == value),
            };
            // A marked argument may be a choice among words, or a document, which must keep its meaning.
            let is_value =
                !value.starts_with(['{', '[']) && !tokens(value).all(is_made_of_ordinary_words);
            let is_named = is_secret_name(name);
            if is_marked || is_named {
                self.add(value);
            }
            if value.is_empty() || value.contains("${") || !(is_named || is_marked && is_value) {
                return found[0].to_owned();
            }
            let made_up = if value.contains('\\') {
                value.to_owned()
            } else {
                self.maker.text(name, value)
            };
            let made_up = if made_up == value {
                FORMLESS.to_owned()
            } else {
                made_up
            };
            format!("{}{}", &found["lead"], Value::from(made_up))
        });
        replaced.into_owned()
    }
}
