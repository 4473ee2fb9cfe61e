//! Rewrites single texts and values so that they can be stored.
//!
//! Equal values get equal digests, and a value keeps its separators, so the checks can still compare what is left.
//!
//! A *stand-in* is the text that is stored in the place of a secret, such as `<secret 1f2e>`. A *word* is the text
//! between spaces, quotes and separators, and a *token* is a run of letters and digits within a word. *Prose* is free
//! text, such as an error message.

use std::sync::LazyLock;

use hmac::{Hmac, KeyInit, Mac};
use regex::{Captures, Regex};
use serde_json::Value;

use super::known_tokens::KnownTokens;
use super::search::{Search, TextKind};
use super::words::tokens;
use crate::support::pattern;

/// A number with fewer digits is so common that it is stored as it is.
pub const FEWEST_SECRET_DIGITS: usize = 4;
/// The public start of a word is kept if it is at least this long, as the case's prefix in a name is.
const SHORTEST_KEPT_START: usize = 6;

/// The values that a validation allows are taken to fill at most this many bytes.
const LONGEST_LIST: usize = 1024;

/// Matches a stand-in for a secret, an escape, or else a word, which it captures. A word is all that lies between
/// spaces, quotes and the separators of paths and lists.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"<(?:secret|hidden) [0-9a-f]+>|\\[nrt]|([^\s"'`:/=,.;(){}\[\]<>\\|]+)"#)
});
/// A line of a Go stack trace that names a function or a source file.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(\s+\S+\.(go|s):\d+.*|[\w./-]+\.\S+\((0x|[0-9a-f{}?,. _])*\)|created by \S+.*|goroutine \d+ .*|\[signal .*)\s*$",
    )
});

/// The key of a case's digests. It never leaves memory, so a stored digest cannot be tested against guesses.
pub(super) struct DigestKey([u8; 64]);

impl DigestKey {
    pub fn random() -> Self {
        Self(rand::random())
    }

    /// A short keyed hash of a text, which is equal for equal texts within one case.
    pub fn digest(&self, text: &str) -> String {
        let mut mac = Hmac::<sha2::Sha256>::new(&self.0.into());
        mac.update(text.as_bytes());
        hex::encode(&mac.finalize().into_bytes()[..8])
    }

    /// The text that is stored in the place of a secret.
    pub fn stand_in(&self, secret: &str) -> String {
        format!("<secret {}>", self.digest(secret))
    }
}

/// Replaces the secrets in a text with stand-ins, which are keyed digests such as `<secret 1f2e…>`.
pub(super) struct Censor<'a> {
    pub key: &'a DigestKey,
    pub search: &'a Search,
    pub known_tokens: &'a KnownTokens,
    /// Whether to hide every token that is not known to be public. Set if the case may have a real secret, which no
    /// made-up value replaced.
    pub keeps_only_public: bool,
}

impl Censor<'_> {
    /// Masks the known secrets in a text, and leaves the rest.
    pub fn masked(&self, text: &str, kind: TextKind) -> String {
        let mut masked = String::new();
        let mut done = 0;
        for place in self.search.find(text, kind, &self.known_tokens.names) {
            masked += &text[done..place.start];
            masked += &self.key.stand_in(&text[place.clone()]);
            done = place.end;
        }
        masked + &text[done..]
    }

    /// Masks the secrets in a text that is a value, such as a parameter or an id. With `keeps_only_public`, also hides
    /// each word that is not known to be public.
    pub fn text(&self, text: &str) -> String {
        // A document is rewritten value by value, so that its spellings in state and on the wire still compare equal.
        if text.trim_start().starts_with(['{', '['])
            && !self.search.has(text)
            && let Ok(document) = serde_json::from_str::<Value>(text)
        {
            let rewritten = self.value(&document);
            let text = if rewritten == document {
                text.to_owned()
            } else {
                rewritten.to_string()
            };
            return self.masked(&text, TextKind::Prose);
        }
        self.hidden(self.masked(text, TextKind::Value), &|token, _| {
            self.known_tokens.is_public(token)
        })
    }

    /// Rewrites the name of a member, which may be the key of a map.
    pub fn member_name(&self, name: &str) -> String {
        self.hidden(self.masked(name, TextKind::Prose), &|token, _| {
            self.known_tokens.is_member_name(token)
        })
    }

    /// Censors every text, member name and long number in a JSON value. A number that is hidden becomes a text.
    pub fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Number(number) => {
                let digits = number.to_string();
                if digits.len() < FEWEST_SECRET_DIGITS {
                    return value.clone();
                }
                let rewritten = self.text(&digits);
                if rewritten == digits {
                    value.clone()
                } else {
                    rewritten.into()
                }
            }
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(name, member)| (self.member_name(name), self.value(member)))
                .collect(),
            Value::Null | Value::Bool(_) => value.clone(),
        }
    }

    /// Masks the secrets in free text, such as an error or a panic. With `keeps_only_public`, also hides whatever looks
    /// like a private value, and keeps ordinary words and the lines of a stack trace.
    pub fn prose(&self, text: &str) -> String {
        let masked = self.masked(text, TextKind::Prose);
        if !self.keeps_only_public {
            return masked;
        }
        let mut lines = Vec::new();
        for line in masked.split('\n') {
            if FRAME.is_match(line) {
                lines.push(line.to_owned());
            } else {
                lines.push(self.hidden(line.to_owned(), &|token, before| {
                    self.may_stay_in_prose(token, before)
                }));
            }
        }
        lines.join("\n")
    }

    /// Whether a token of free text may be stored. `before` is the part of the line that precedes the token's word.
    fn may_stay_in_prose(&self, token: &str, before: &str) -> bool {
        if is_in_list_of_choices(before) {
            let is_number = token.bytes().all(|byte| byte.is_ascii_digit());
            return self.known_tokens.is_prose(token)
                || (is_number && !self.known_tokens.resembles_private(token));
        }
        let is_value = before.ends_with(['"', '\'', '`', '(', '=']) || before.ends_with("got ");
        if is_value {
            self.known_tokens.is_public(token)
        } else {
            self.known_tokens.is_prose(token)
        }
    }

    /// Rewrites what a command printed, which is lines of JSON or of free text.
    pub fn log(&self, log: &str) -> String {
        let mut rewritten = String::new();
        let mut free_text = String::new();
        for line in log.split_inclusive('\n') {
            let Ok(record @ Value::Object(_)) = serde_json::from_str(line) else {
                free_text += line;
                continue;
            };
            rewritten += &self.prose(&std::mem::take(&mut free_text));
            let censored = self.log_record(&record);
            if censored == record {
                rewritten += line;
            } else {
                rewritten += &format!("{censored}\n");
            }
        }
        rewritten + &self.prose(&free_text)
    }

    /// Rewrites one JSON line of a log, or a value inside such a line.
    fn log_record(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.prose(text).into(),
            Value::Array(items) => items.iter().map(|item| self.log_record(item)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(name, member)| self.log_member(name, member))
                .collect(),
            other => self.value(other),
        }
    }

    /// Rewrites the name and the value of one member of a log's record.
    fn log_member(&self, name: &str, member: &Value) -> (String, Value) {
        match name {
            "@timestamp" => (name.to_owned(), member.clone()),
            // An engine prints the value of an output, unless the program marks the output as sensitive.
            "value" => (name.to_owned(), self.value(member)),
            _ => (self.member_name(name), self.log_record(member)),
        }
    }

    /// Puts a digest in the place of each word that has a token which `may_stay` rejects. `may_stay` is also given the
    /// text before the word. Returns the text unchanged unless `keeps_only_public` is set.
    fn hidden(&self, text: String, may_stay: &dyn Fn(&str, &str) -> bool) -> String {
        if !self.keeps_only_public {
            return text;
        }
        let rewritten = WORD.replace_all(&text, |found: &Captures<'_>| match found.get(1) {
            Some(word) => self.hidden_word(word.as_str(), &text[..word.start()], may_stay),
            // The match is a stand-in or an escape.
            None => found[0].to_owned(),
        });
        rewritten.into_owned()
    }

    /// Replaces the end of a word with a digest, from the first token that `may_stay` rejects. The whole word is
    /// replaced if the part before that token is short.
    fn hidden_word(
        &self,
        word: &str,
        before: &str,
        may_stay: &dyn Fn(&str, &str) -> bool,
    ) -> String {
        let Some(first_hidden) = tokens(word).find(|token| !may_stay(token, before)) else {
            return word.to_owned();
        };
        // The token is a slice of `word`, so the difference of their addresses is the token's offset.
        let mut kept_length = first_hidden.as_ptr().addr() - word.as_ptr().addr();
        if kept_length < SHORTEST_KEPT_START {
            kept_length = 0;
        }
        let (kept, hidden) = word.split_at(kept_length);
        format!("{kept}<hidden {}>", &self.key.digest(hidden)[..8])
    }
}

/// Whether the word after `before` is among the values that a validation allows. Such values are the provider's own words.
fn is_in_list_of_choices(before: &str) -> bool {
    // This function is called for every word of a line, so it must not look at all of a long line.
    let start = before.floor_char_boundary(before.len().saturating_sub(LONGEST_LIST));
    for lead in ["one of", "in the range"] {
        let Some((_, list)) = before[start..].rsplit_once(lead) else {
            continue;
        };
        let has_ended = list.contains([']', ')', '.']) || list.contains("got");
        if !has_ended {
            return true;
        }
    }
    false
}
