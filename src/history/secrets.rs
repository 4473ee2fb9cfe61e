//! Keeps secrets out of what is stored, while still letting values be compared.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;

use super::observation::AttributeValue;
use crate::model::State;
use crate::support::{leaves, pattern};

/// A shorter secret is masked only where it is a whole value; inside text it would match by chance.
const SHORTEST_IN_TEXT: usize = 6;

/// The secrets that a case has met. The digests' key never leaves memory, so a stored digest cannot
/// be tested against guesses.
pub struct Secrets {
    key: [u8; 64],
    met: Mutex<BTreeSet<String>>,
    /// Every value that a state has held. A state marks those of them that are secret.
    in_state: Mutex<HashSet<String>>,
    /// A program of the case can make secrets of its own.
    are_expected: AtomicBool,
}

impl Secrets {
    pub fn new() -> Self {
        Self {
            key: rand::random(),
            met: Mutex::default(),
            in_state: Mutex::default(),
            are_expected: false.into(),
        }
    }

    pub fn expect_some(&self) {
        self.are_expected.store(true, Ordering::Relaxed);
    }

    /// Whether the case may have a secret that is not known yet, such as one that was derived from a known one.
    pub fn are_about(&self) -> bool {
        self.are_expected.load(Ordering::Relaxed) || !self.met.lock().is_empty()
    }

    pub fn note_state(&self, state: &State) {
        state.secrets.iter().for_each(|secret| drop(self.mask(secret)));
        let values = state.resources.iter().flat_map(|resource| leaves(&resource.attributes));
        self.in_state.lock().extend(values.map(str::to_owned));
    }

    /// Whether a state has said if the value is secret.
    pub(super) fn is_in_state(&self, value: &str) -> bool {
        self.in_state.lock().contains(value)
    }

    fn digest(&self, text: &str) -> String {
        let mut mac = Hmac::<sha2::Sha256>::new(&self.key.into());
        mac.update(text.as_bytes());
        hex::encode(&mac.finalize().into_bytes()[..8])
    }

    fn stand_in(&self, secret: &str) -> String {
        format!("<secret {}>", self.digest(secret))
    }

    /// A text that is the same in every case, although each case has stand-ins of its own.
    pub fn without_stand_ins(text: &str) -> String {
        static STAND_IN: LazyLock<Regex> = LazyLock::new(|| pattern("<secret [0-9a-f]+>"));
        STAND_IN.replace_all(text, "<secret>").into()
    }

    pub fn is_stand_in(text: &str) -> bool {
        text.starts_with("<secret ")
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
        AttributeValue { digest: self.digest(&canonical.to_string()), shown: shown.to_string() }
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
