//! Makes up values that have the form of secrets, so that validations and providers accept them.
//!
//! A made-up value depends on the name of its variable and on the form of the secret, and on nothing else of the
//! secret. So it is the same in every run, and it tells only the secret's length, its punctuation, and where it has
//! capitals and digits.
//!
//! A *token* is a run of letters and digits. To *respell* a secret is to replace each character of its tokens by a
//! random one of the same class. A function that cannot make up a value returns the secret itself, so callers compare
//! the two.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use regex::{Captures, Regex};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::secret_inputs::secret_texts;
use crate::history::FEWEST_SECRET_DIGITS;
use crate::history::words::{is_ordinary_word, tokens};
use crate::support::{has_word, pattern};

/// The least length of a text that is taken for hexadecimal or unpadded base64. A shorter text may be valid by chance.
const SHORTEST_ENCODED: usize = 12;
const MOST_ATTEMPTS: u8 = 8;

/// The start of a URL or of an ARN, or the tag by which an issuer marks its kind of key.
static KIND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^([a-z][a-z0-9+]*://|arn:aws[a-z-]*:[a-z0-9-]+:[a-z0-9-]*:|A[KS]IA|gh[opsu]_|xox[abp]-|hv[sb]\.)",
    )
});
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{Alphabetic}\p{N}]+"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d{1,3}(\.\d{1,3}){3}(/\d+)?$"));

/// Gives equal secrets equal made-up values, and different secrets different ones.
#[derive(Clone, Default)]
pub struct Maker {
    /// Each secret so far, with its made-up value.
    pub(super) made: Vec<(String, String)>,
    /// How many secrets each variable has had.
    counts: HashMap<String, u32>,
    /// The text of the program's validations and comparisons. A word of a secret is kept if this text has it.
    pub(super) conditions: String,
    /// The program's own words. A key of a secret map is kept if it is among them, since the program may look the key
    /// up.
    pub(super) words: String,
}

impl Maker {
    /// A value of the same type and form for the variable `name`. A part that cannot be made up stays as it is.
    pub fn value(&mut self, name: &str, secret: &Value) -> Value {
        match secret {
            Value::String(text) => self.text(name, text).into(),
            Value::Number(number) => serde_json::from_str(&self.text(name, &number.to_string()))
                .unwrap_or_else(|_| secret.clone()),
            Value::Array(items) => items.iter().map(|item| self.value(name, item)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| (self.key(name, key), self.value(name, member)))
                .collect(),
            Value::Null | Value::Bool(_) => secret.clone(),
        }
    }

    /// Makes up a key of a secret map. A key stays if the program may look it up, or if it is only ordinary words.
    fn key(&mut self, name: &str, key: &str) -> String {
        let is_plain = has_word(&self.words, key) || tokens(key).all(is_ordinary_word);
        if is_plain {
            key.to_owned()
        } else {
            self.text(name, key)
        }
    }

    /// Makes up a text with the form of `secret`, for the variable `name`. A secret that was seen before gets the same
    /// text again. Returns the secret itself for a boolean, a small number, a PEM key or certificate, a text with a
    /// placeholder, and a text that cannot be respelt.
    pub fn text(&mut self, name: &str, secret: &str) -> String {
        if let Some((_, made_up)) = self.made.iter().find(|(known, _)| known == secret) {
            return made_up.clone();
        }
        // A flag or a small number decides what a program does, and is too common to be hidden.
        let is_small_number = secret.len() < FEWEST_SECRET_DIGITS && secret.parse::<f64>().is_ok();
        if is_small_number || ["true", "false"].contains(&secret) {
            return secret.to_owned();
        }
        // A key or a certificate must still parse and match its partner, and a suite's placeholder must be filled.
        if secret.contains("-----BEGIN ") || secret.contains("{{") {
            return secret.to_owned();
        }
        let made_up = self
            .json_document(name, secret)
            .or_else(|| self.base64(name, secret))
            .unwrap_or_else(|| self.plain(name, secret));
        if made_up != secret {
            self.made.push((secret.to_owned(), made_up.clone()));
        }
        made_up
    }

    /// Makes up the contents of a secret that is a JSON object or list. Returns the secret itself if a long part of it
    /// cannot be made up, and `None` if the secret is no such document.
    fn json_document(&mut self, name: &str, secret: &str) -> Option<String> {
        let document: Value = serde_json::from_str(secret).ok()?;
        if !document.is_object() && !document.is_array() {
            return None;
        }
        let made_up = self.value(name, &document);
        // A document that kept a part, such as a private key, would pass for made up and be written out.
        let real = secret_texts(&document);
        let keeps_part = secret_texts(&made_up)
            .iter()
            .any(|text| text.len() >= FEWEST_SECRET_DIGITS && real.contains(text));
        if made_up == document || keeps_part {
            return Some(secret.to_owned());
        }
        Some(made_up.to_string())
    }

    /// Makes up the contents of a secret that is in base64, and encodes them. Encoded text keeps its form, and other
    /// bytes become random. Returns `None` if the secret does not decode. Without `=` padding, a secret that is short
    /// or does not decode to text also gives `None`, since an ordinary word may decode by chance.
    fn base64(&mut self, name: &str, secret: &str) -> Option<String> {
        let is_padded = secret.ends_with('=');
        if secret.len() < SHORTEST_ENCODED && !is_padded {
            return None;
        }
        let bytes = BASE64_STANDARD.decode(secret).ok()?;
        if let Ok(inner) = str::from_utf8(&bytes)
            && !inner.contains(|c: char| c.is_control() && !c.is_whitespace())
        {
            return Some(BASE64_STANDARD.encode(self.text(name, inner)));
        }
        if !is_padded {
            return None;
        }
        let mut random = self.random_for(name);
        let made_up: Vec<u8> = bytes.iter().map(|_| random.random()).collect();
        Some(BASE64_STANDARD.encode(made_up))
    }

    /// A generator whose seed is the variable's name and the count of its secrets, so that every run makes up the same
    /// values.
    fn random_for(&mut self, name: &str) -> StdRng {
        let count = self.counts.entry(name.to_owned()).or_default();
        *count += 1;
        StdRng::from_seed(Sha256::digest(format!("{name} {count}")).into())
    }

    /// Replaces a secret's letters and digits at random, until the result is neither a known secret nor another
    /// secret's made-up value. Returns the secret itself if it is mostly punctuation, or if every attempt fails.
    fn plain(&mut self, name: &str, secret: &str) -> String {
        // Punctuation is kept, so a secret that is mostly punctuation would show through.
        let replaceable = secret.chars().filter(|c| c.is_alphanumeric()).count();
        if 2 * replaceable < secret.chars().count() {
            return secret.to_owned();
        }
        let mut random = self.random_for(name);
        for _ in 0..MOST_ATTEMPTS {
            let made_up = self.respelt(secret, &mut random);
            let is_taken = self
                .made
                .iter()
                .any(|(known, other)| *known == made_up || *other == made_up);
            if made_up != secret && !is_taken {
                return made_up;
            }
        }
        secret.to_owned()
    }

    /// Replaces a secret's letters and digits. A prefix that shows its kind, such as `https://` or `AKIA`, stays, and
    /// so do the words that the program tests for. An IP address becomes another address, and a hexadecimal text stays
    /// hexadecimal.
    fn respelt(&self, secret: &str, random: &mut StdRng) -> String {
        let (kind, rest) = secret.split_at(KIND.find(secret).map_or(0, |found| found.end()));
        if ADDRESS.is_match(rest) {
            return format!("{kind}{}", other_ip_address(rest, random));
        }
        let is_hex = rest.len() >= SHORTEST_ENCODED
            && rest.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        let respelt = TOKEN.replace_all(rest, |found: &Captures<'_>| {
            let token = &found[0];
            if token.len() > 1 && tokens(&self.conditions).any(|word| word == token) {
                return token.to_owned();
            }
            token
                .char_indices()
                .map(|(offset, c)| alike(c, offset == 0, is_hex, random))
                .collect()
        });
        format!("{kind}{respelt}")
    }
}

/// Makes up an IP address or range. The zeros of a range and its length stay, so that it is still a range.
fn other_ip_address(real: &str, random: &mut StdRng) -> String {
    let (address, length) = real.split_at(real.find('/').unwrap_or(real.len()));
    let mut octets = Vec::new();
    for octet in address.split('.') {
        let made_up: i32 = match octet {
            "0" => 0,
            _ => random.random_range(1..100),
        };
        octets.push(made_up.to_string());
    }
    format!("{}{length}", octets.join("."))
}

/// Picks a random character of the same class as `c`, such as a digit or a capital, and of the same length in bytes.
/// `is_first` says that `c` starts a word, and `is_hex` limits letters to hexadecimal digits.
fn alike(c: char, is_first: bool, is_hex: bool, random: &mut StdRng) -> char {
    let range = match c {
        // A number gets no leading zero, and a port stays in its range.
        '0'..='9' if is_first => '1'..='5',
        '0'..='9' => '0'..='9',
        'a'..='z' if is_hex => 'a'..='f',
        'A'..='Z' if is_hex => 'A'..='F',
        'a'..='z' => 'a'..='z',
        'A'..='Z' => 'A'..='Z',
        _ if c.len_utf8() == 2 && c.is_uppercase() => 'À'..='Ö',
        _ if c.len_utf8() == 2 => 'à'..='ö',
        _ if c.len_utf8() == 3 => 'あ'..='ん',
        _ => '𠀀'..='𠀿',
    };
    random.random_range(range)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn made_up(secret: &str) -> String {
        Maker::default().text("password", secret)
    }

    #[test]
    fn a_made_up_value_has_the_form_of_its_secret() {
        for (secret, form) in [
            ("Hunter2&co", r"^[A-Z][a-z]{5}\d&[a-z]{2}$"),
            ("0123456789abcdef", r"^\d{10}[a-f]{6}$"),
            (
                "postgres://app:pw@db",
                r"^postgres://[a-z]{3}:[a-z]{2}@[a-z]{2}$",
            ),
            (
                "arn:aws:iam::123456789012:root",
                r"^arn:aws:iam::\d{12}:[a-z]{4}$",
            ),
            ("192.168.0.0/16", r"^\d\d?\.\d\d?\.0\.0/16$"),
            ("pässwört", r"^[a-z][à-ö][a-z]{3}[à-ö][a-z]{2}$"),
        ] {
            let made_up = made_up(secret);
            assert_ne!(made_up, secret);
            assert!(pattern(form).is_match(&made_up), "{made_up} for {secret}");
        }
    }

    #[test]
    fn secrets_of_one_form_get_the_same_value_in_different_runs_and_different_values_in_one() {
        assert_eq!(made_up("swordfish1"), made_up("tangerine7"));
        let mut maker = Maker::default();
        let first = maker.text("password", "swordfish1");
        assert_ne!(maker.text("password", "tangerine7"), first);
        assert_eq!(maker.text("again", "swordfish1"), first);
    }

    #[test]
    fn encoded_and_structured_secrets_still_decode() {
        let document = made_up(&BASE64_STANDARD.encode(r#"{"user":"someone","pin":4711}"#));
        let document: Value =
            serde_json::from_slice(&BASE64_STANDARD.decode(document).unwrap()).unwrap();
        assert_ne!(document["user"].as_str().unwrap(), "someone");
        assert_ne!(document["pin"].as_u64().unwrap(), 4711);
    }

    #[test]
    fn a_key_of_a_map_is_made_up_unless_the_program_or_the_language_has_it() {
        let mut maker = Maker {
            words: "var.logins.ldap".into(),
            ..Maker::default()
        };
        let made_up = maker.value(
            "logins",
            &json!({ "ldap": true, "user": null, "swordfish": false }),
        );
        let keys: Vec<_> = made_up.as_object().unwrap().keys().collect();
        assert_eq!(keys[..2], ["ldap", "user"]);
        assert_ne!(keys[2], "swordfish");
    }

    #[test]
    fn a_word_that_a_validation_asks_for_stays() {
        let mut maker = Maker {
            conditions: r#"startswith(var.key, "acme_")"#.into(),
            ..Maker::default()
        };
        let made_up = maker.text("key", "acme_swordfish");
        assert!(made_up.starts_with("acme_"));
        assert!(!made_up.contains("swordfish"));
    }

    #[test]
    fn a_document_with_a_part_that_cannot_be_made_up_stays_whole() {
        let key = BASE64_STANDARD.encode("-----BEGIN PRIVATE KEY-----\nabc");
        let document = json!({ "user": "someone", "key": key }).to_string();
        assert_eq!(made_up(&document), document);
    }

    #[test]
    fn what_cannot_be_made_up_stays() {
        for secret in ["-----BEGIN PRIVATE KEY-----\nabc", "!@#$%^a&*", "true", ""] {
            assert_eq!(made_up(secret), secret);
        }
    }
}
