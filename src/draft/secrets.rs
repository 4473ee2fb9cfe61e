//! Gives the program that an issue quotes made-up values in the place of its secrets.
//!
//! No plan says what is sensitive, so this goes by schemas, by API models, by names, and by what looks like a key.
//!
//! An argument is *marked* if a provider's schema or an API model calls it sensitive. A block's *kind* is a text such
//! as `resource.aws_db_instance`. A *token* is a run of letters and digits. A `Disguise` remembers the tokens of the
//! secrets, and replaces them wherever they occur. Its `Maker` makes up texts of the same form.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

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
        // Certificates and SSH keys are public, and a cloud parses them.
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
    /// Returns the secret arguments of the kinds of block in `arguments`: those that a schema marks, and those listed
    /// that end in `_wo` (write-only), that hold a secret's content, or that the API model marks.
    /// Each item of `arguments` is a kind of block with the
    /// path of one argument.
    fn secret_among(&self, arguments: &[(String, String)]) -> SecretArguments {
        let kinds: BTreeSet<String> = arguments.iter().map(|(kind, _)| kind.clone()).collect();
        let mut secret = SecretArguments::default();
        for schemas in self.schemas {
            schemas.add_secret_arguments("aws", &kinds, &mut secret);
        }
        for (kind, path) in arguments {
            if path.ends_with("_wo")
                || is_content_of_secret(kind, path)
                || self.is_marked_by_api(kind, path)
            {
                secret
                    .paths
                    .entry(kind.clone())
                    .or_default()
                    .insert(path.clone());
            }
        }
        secret
    }

    fn is_secret_argument(&self, kind: &str, name: &str) -> bool {
        let secret = self.secret_among(&[(kind.to_owned(), name.to_owned())]);
        secret
            .paths
            .get(kind)
            .is_some_and(|paths| paths.contains(name))
    }

    /// Whether the call that creates the resource has a sensitive member with the argument's name. The test is whether
    /// redacting made-up parameters with that member masks anything. The result is false if the block is no AWS
    /// resource, or if its create call cannot be guessed.
    fn is_marked_by_api(&self, kind: &str, path: &str) -> bool {
        let operation = kind
            .strip_prefix("resource.aws_")
            .and_then(|name| self.api.guess("creating", name));
        let Some(operation) = operation else {
            return false;
        };
        let is_marked = Cell::new(false);
        // Some APIs spell a member `MasterPassword`, and others `masterPassword`.
        for starts_with_capital in [true, false] {
            let mut params = params_with_member(path, starts_with_capital);
            operation.redact(Direction::Input, &mut params, &|_| {
                is_marked.set(true);
                String::new()
            });
        }
        is_marked.get()
    }
}

/// Whether an argument holds the content of a secret, as a Vault secret's `data_json` and a Kubernetes secret's `data` do.
fn is_content_of_secret(kind: &str, path: &str) -> bool {
    kind.contains("secret") && path.split(['_', '.']).any(|word| word == "data")
}

/// Parameters that have a text at an argument's dotted path, with each name spelt as an API would spell it.
fn params_with_member(path: &str, starts_with_capital: bool) -> Value {
    let mut params = json!("probe");
    for name in path.rsplit('.') {
        let mut member = String::new();
        for (index, word) in name.split('_').enumerate() {
            if index > 0 || starts_with_capital {
                member += &capitalised(word);
            } else {
                member += word;
            }
        }
        params = json!({ member: params });
    }
    params
}

/// The secrets of a quoted program, each with its made-up value.
#[derive(Clone, Default)]
pub(super) struct Disguise {
    maker: Maker,
    /// The tokens of the secrets that are no ordinary words.
    tokens: BTreeSet<String>,
}

impl Disguise {
    /// Finds the secrets in a program, remembers their tokens, and returns the program's `text` with made-up values in
    /// their place. A token that is also an identifier is not replaced, so that the program still runs.
    pub fn program(&mut self, program: &Program, text: &str, marks: &Marks<'_>) -> String {
        // A quoted program is given no values for its variables. `facts.secrets` are whole secrets, and `facts.pieces`
        // are literals that are a part of one.
        let facts = program.source_facts(&[], &marks.secret_among(&program.argument_paths()));
        let names: HashSet<&str> = facts.names.iter().flat_map(|name| tokens(name)).collect();
        for piece in &facts.pieces {
            self.add(piece);
        }
        self.add_keys(text);
        let text = self.replace_assignments(text, &facts.secrets, marks);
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

    /// Remembers those tokens of a secret that could give it away.
    fn add(&mut self, secret: &str) {
        for found in TOKEN.captures_iter(secret) {
            if let Some(token) = found.get(1)
                && token.len() >= SHORTEST_REPLACED
                && !is_made_of_ordinary_words(token.as_str())
            {
                self.tokens.insert(token.as_str().to_owned());
            }
        }
    }

    /// Remembers what looks like a secret: keys of known forms, and random tokens in the rest of the text.
    fn add_keys(&mut self, text: &str) {
        for found in KEY.captures_iter(text) {
            for secret in found.iter().skip(1).flatten() {
                self.add(secret.as_str());
            }
        }
        let without_keys = KEY.replace_all(text, " ");
        for found in LONG_TOKEN.find_iter(&without_keys) {
            if tokens(found.as_str()).any(looks_random) {
                self.add(found.as_str());
            }
        }
    }

    /// Replaces each whole string that is assigned to a secret argument, however short or ordinary the string is. In
    /// HCL, `secrets` lists the strings that are known to be secret. In Python, `marks` is asked about the argument.
    fn replace_assignments(&mut self, text: &str, secrets: &[String], marks: &Marks<'_>) -> String {
        // In Python, an argument belongs to the last constructor before it.
        let mut python_kind: Option<String> = None;
        let replaced = ASSIGNMENT.replace_all(text, |found: &Captures<'_>| {
            // A match with no string is a Python constructor, such as `aws.iam.Role(`.
            let Some(value) = found.name("double").or(found.name("single")) else {
                let class = snake(&found["class"]);
                python_kind = Some(format!("resource.aws_{}_{class}", &found["module"]));
                return found[0].to_owned();
            };
            let name = &found["name"];
            let value = value.as_str();
            let is_marked = match &python_kind {
                Some(kind) => marks.is_secret_argument(kind, name),
                None => secrets.iter().any(|secret| secret == value),
            };
            match self.replacement(name, value, is_marked) {
                Some(made_up) => format!("{}{}", &found["lead"], Value::from(made_up)),
                None => found[0].to_owned(),
            }
        });
        replaced.into_owned()
    }

    /// Remembers the tokens of a secret value, and returns a made-up value to replace the whole of it. A value is
    /// secret if it `is_marked`, or if `name` suggests a secret. Returns `None` if the value is not secret, is empty or
    /// has an interpolation. A document or a phrase of ordinary words also gives `None`, unless `name` suggests a
    /// secret.
    fn replacement(&mut self, name: &str, value: &str, is_marked: bool) -> Option<String> {
        let has_secret_name = is_secret_name(name);
        if !is_marked && !has_secret_name {
            return None;
        }
        self.add(value);
        if value.is_empty() || value.contains("${") {
            return None;
        }
        // A marked argument may be a choice among words, or a document, which must keep its meaning.
        let has_meaning =
            value.starts_with(['{', '[']) || tokens(value).all(is_made_of_ordinary_words);
        if has_meaning && !has_secret_name {
            return None;
        }
        // Replacing the letter after a backslash could make an escape that is not valid.
        if value.contains('\\') {
            return Some(FORMLESS.to_owned());
        }
        let made_up = self.maker.text(name, value);
        if made_up == value {
            return Some(FORMLESS.to_owned());
        }
        Some(made_up)
    }
}

/// Whether a token is long and hexadecimal, or mixes its cases as no name does.
fn looks_random(token: &str) -> bool {
    if token.len() >= 32 && token.chars().all(|c| c.is_ascii_hexdigit()) {
        return true;
    }
    let is_mixed = token.contains(char::is_uppercase) && token.contains(char::is_lowercase);
    is_mixed && token.len() >= 12 && !is_spelt_as_name(token)
}
