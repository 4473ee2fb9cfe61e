//! Keeps secrets out of what is stored, while still letting values be compared.

use std::collections::BTreeSet;

use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use serde_json::Value;

use super::observation::AttributeValue;

/// A shorter secret is masked only where it is a whole value; inside text it would match by chance.
const SHORTEST_IN_TEXT: usize = 6;
const LONGEST_SHOWN: usize = 400;

/// The secrets that a case has met. The digests' key never leaves memory, so a stored digest cannot
/// be tested against guesses.
pub struct Secrets {
    key: [u8; 64],
    met: Mutex<BTreeSet<String>>,
}

impl Secrets {
    pub fn new() -> Self {
        Self { key: rand::random(), met: Mutex::default() }
    }

    fn digest(&self, text: &str) -> String {
        let mut mac = Hmac::<sha2::Sha256>::new(&self.key.into());
        mac.update(text.as_bytes());
        hex::encode(&mac.finalize().into_bytes()[..8])
    }

    fn stand_in(&self, secret: &str) -> String {
        format!("<secret {}>", self.digest(secret))
    }

    /// Remembers a secret, and returns what is stored in its place.
    pub fn mask(&self, secret: &str) -> String {
        if !secret.is_empty() {
            self.met.lock().insert(secret.to_owned());
        }
        self.stand_in(secret)
    }

    pub fn scrub(&self, text: &str) -> String {
        let met = self.met.lock();
        if met.contains(text) {
            return self.stand_in(text);
        }
        let mut inside: Vec<_> = met.iter().filter(|secret| secret.len() >= SHORTEST_IN_TEXT).collect();
        inside.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let mut text = text.to_owned();
        for secret in inside {
            let quoted = Value::from(secret.as_str()).to_string();
            for form in [secret, &quoted[1..quoted.len() - 1]] {
                if text.contains(form) {
                    text = text.replace(form, &self.stand_in(secret));
                }
            }
        }
        text
    }

    pub fn scrub_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.scrub_value(member)),
            _ => {}
        }
    }

    /// `canonical` is what is compared, `written` what is shown.
    pub fn attribute_value(&self, canonical: &Value, written: &Value) -> AttributeValue {
        let mut shown = written.clone();
        self.scrub_value(&mut shown);
        let mut shown = shown.to_string();
        if shown.len() > LONGEST_SHOWN {
            shown.truncate(shown.floor_char_boundary(LONGEST_SHOWN));
            shown.push('…');
        }
        AttributeValue { digest: self.digest(&canonical.to_string()), shown }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_masked_in_text_and_in_its_json_spelling() {
        let secrets = Secrets::new();
        let mask = secrets.mask("hunter\"22");
        assert_eq!(secrets.scrub(r#"a hunter"22 b hunter\"22"#), format!("a {mask} b {mask}"));
    }

    #[test]
    fn a_short_secret_is_masked_only_as_a_whole_value() {
        let secrets = Secrets::new();
        let mask = secrets.mask("id");
        assert_eq!((secrets.scrub("id"), secrets.scrub("valid")), (mask, "valid".into()));
    }

    #[test]
    fn values_compare_equal_whether_or_not_they_were_known_as_secrets() {
        let secrets = Secrets::new();
        let attribute_value = |text: &str| secrets.attribute_value(&json!(text), &json!(text));
        let before = attribute_value("swordfish");
        secrets.mask("swordfish");
        assert_eq!(before, attribute_value("swordfish"));
        assert_ne!(before, attribute_value("marlin"));
        assert!(!attribute_value("swordfish").shown.contains("swordfish"));
    }
}
