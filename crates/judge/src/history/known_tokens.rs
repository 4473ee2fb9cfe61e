//! Which tokens of a case are known to be public, and which are known or suspected to be private.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::words::{is_made_of_ordinary_words, is_spelt_as_name, tokens};
use crate::support::pattern;

/// A token that shares this many characters in a row with a private one is taken to be derived from it.
const SHARED_RUN: usize = 5;

/// The suffix by which Terraform's providers make a name unique: a time, and a counter.
static UNIQUE_SUFFIX: LazyLock<Regex> = LazyLock::new(|| pattern("^20[0-9]{16}[0-9a-f]{8}$"));

/// What is known of a case's tokens, which are runs of letters and digits. They are kept in lower case, since providers
/// and APIs change the case of what they are given.
#[derive(Default)]
pub(super) struct KnownTokens {
    /// The tokens that name types, attributes and operations.
    pub names: HashSet<String>,
    public: HashSet<String>,
    private: HashSet<String>,
    /// The runs of characters in the private tokens, forwards and backwards.
    private_runs: HashSet<Vec<u8>>,
}

fn lowered(text: &str) -> impl Iterator<Item = String> {
    tokens(text).map(str::to_lowercase)
}

impl KnownTokens {
    pub fn add_names(&mut self, text: &str) {
        self.names.extend(lowered(text));
    }

    pub fn add_public(&mut self, text: &str) {
        self.public.extend(lowered(text));
    }

    /// Marks the tokens of a text as private, except for those that are public already.
    pub fn add_private(&mut self, text: &str) {
        for token in tokens(text) {
            let lower = token.to_lowercase();
            if self.private.contains(&lower) || self.is_public(token) {
                continue;
            }
            for run in lower.as_bytes().windows(SHARED_RUN) {
                self.private_runs.insert(run.to_vec());
                self.private_runs
                    .insert(run.iter().rev().copied().collect());
            }
            self.private.insert(lower);
        }
    }

    /// Whether a token has a public source, or is too short or too common to reveal anything of a secret.
    pub fn is_public(&self, token: &str) -> bool {
        let is_small_number = token.len() <= 4 && token.bytes().all(|byte| byte.is_ascii_digit());
        if token.len() <= 2 || is_small_number {
            return true;
        }
        let lower = token.to_lowercase();
        self.public.contains(&lower)
            || self.names.contains(&lower)
            || is_made_of_ordinary_words(token)
            || UNIQUE_SUFFIX.is_match(token)
    }

    /// Whether a token is private, or shares `SHARED_RUN` characters in a row with a private token, forwards or
    /// backwards.
    pub fn resembles_private(&self, token: &str) -> bool {
        let lower = token.to_lowercase();
        self.private.contains(&lower)
            || lower
                .as_bytes()
                .windows(SHARED_RUN)
                .any(|run| self.private_runs.contains(run))
    }

    /// Whether a token may be stored as the name of a member: it is public, or looks like a name and like nothing
    /// private.
    pub fn is_member_name(&self, token: &str) -> bool {
        if self.is_public(token) {
            return true;
        }
        let looks_like_name = token.len() <= 3 || is_spelt_as_name(token);
        looks_like_name && !self.resembles_private(token)
    }

    /// Whether a token may be stored as a word of a sentence.
    pub fn is_prose(&self, token: &str) -> bool {
        let has_digit = token.contains(|c: char| c.is_ascii_digit());
        self.is_public(token) || (!has_digit && self.is_member_name(token))
    }
}
