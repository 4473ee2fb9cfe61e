//! Splits text into tokens, and tells the words of a language from values by their spelling alone.
//!
//! A *token* is a run of letters and digits. A *segment* is one part of a token in camel case. An *ordinary word* is a
//! word of `ordinary_words.txt`, or an inflection of such a word.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::{pattern, squashed};

/// The words that errors, APIs and programs are commonly made of.
static ORDINARY: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    include_str!("ordinary_words.txt")
        .split_whitespace()
        .collect()
});

/// Each ending of an inflected word, with what the plain word has in its place.
const ENDINGS: [(&str, &str); 8] = [
    ("", ""),
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("ed", ""),
    ("ed", "e"),
    ("ing", ""),
    ("ing", "e"),
];

/// A name that ends in one of these, in any case and with any separators, names a secret.
const SECRET_NAMES: [&str; 16] = [
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "secret",
    "secretstring",
    "secretbinary",
    "secretkey",
    "accesskey",
    "privatekey",
    "privatekeypem",
    "presharedkey",
    "apikey",
    "licensekey",
    "credentials",
    "token",
];

/// A text that holds one of these words has something to do with secrets.
const SECRET_WORDS: [&str; 9] = [
    "sensitive",
    "secret",
    "ephemeral",
    "password",
    "passphrase",
    "private_key",
    "token",
    "credential",
    "secure",
];

/// The names of tokens that are no secrets: they only make a call idempotent, or page through a list.
const PLAIN_TOKENS: [&str; 5] = [
    "clienttoken",
    "requesttoken",
    "creationtoken",
    "idempotencytoken",
    "nexttoken",
];

/// One part of a name in camel case: `DB`, `Instance` or `2`. A run of capitals also takes the next word's first letter.
static SEGMENT: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+|[0-9]+"));

/// The runs of letters and digits in a text.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|token| !token.is_empty())
}

/// Whether a token is one common word, in any case.
pub fn is_ordinary_word(token: &str) -> bool {
    let word = token.to_ascii_lowercase();
    ENDINGS.iter().any(|(ending, plain)| {
        word.strip_suffix(ending)
            .is_some_and(|stem| ORDINARY.contains(format!("{stem}{plain}").as_str()))
    })
}

/// Whether an attribute, a key or a variable is named as a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = squashed(name);
    let has_ending = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    has_ending(&SECRET_NAMES) && !has_ending(&PLAIN_TOKENS)
}

/// Whether a text has anything to do with secrets. This is much more often true than `is_secret_name`.
pub fn is_about_secrets(text: &str) -> bool {
    let text = text.to_lowercase();
    SECRET_WORDS.iter().any(|word| text.contains(word))
}

/// The parts of a name in camel case, as `DB`, `Instance` and `2` in `DBInstance2`.
fn segments(token: &str) -> Vec<&str> {
    let mut all = Vec::new();
    let mut start = 0;
    for found in SEGMENT.find_iter(token) {
        let has_next_initial = found.as_str().ends_with(|c: char| c.is_ascii_uppercase())
            && token[found.end()..].starts_with(|c: char| c.is_ascii_lowercase());
        let end = found.end() - usize::from(has_next_initial);
        all.push(&token[start..end]);
        start = end;
    }
    all
}

/// Whether a token is a common word, or a name that is put together from such words, as `NoSuchEntity` is.
pub fn is_made_of_ordinary_words(token: &str) -> bool {
    if is_ordinary_word(token) {
        return true;
    }
    token.is_ascii() && segments(token).into_iter().all(is_ordinary_segment)
}

fn is_ordinary_segment(segment: &str) -> bool {
    segment == "DB" || (segment.len() > 1 && is_ordinary_word(segment))
}

/// Whether a text is one word with letters in it, and with digits or with signs that no name has.
pub fn is_spelt_as_password(text: &str) -> bool {
    const SHORTEST: usize = 8;
    text.len() >= SHORTEST
        && !text.contains(char::is_whitespace)
        && text.contains(char::is_alphabetic)
        && text.contains(|letter: char| letter.is_ascii_digit() || "!#$%&*+?@^~".contains(letter))
}

/// Whether a token is spelt as a word or as a name in camel case. A hash, a key or an encoded value is not.
pub fn is_spelt_as_name(token: &str) -> bool {
    const LONGEST_SEGMENT: usize = 20;
    const LONGEST_NUMBER: usize = 3;
    if !token.is_ascii() {
        return false;
    }
    let (numbers, words): (Vec<&str>, Vec<&str>) = segments(token)
        .into_iter()
        .partition(|segment| segment.starts_with(|c: char| c.is_ascii_digit()));
    let letters: usize = words.iter().map(|word| word.len()).sum();
    !words.is_empty()
        && letters >= 3 * words.len()
        && words.iter().all(|word| word.len() <= LONGEST_SEGMENT)
        && numbers.len() <= 2
        && numbers.iter().all(|number| number.len() <= LONGEST_NUMBER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inflected_words_and_names_of_apis_are_ordinary() {
        for token in [
            "failed",
            "Creating",
            "policies",
            "DBInstanceAlreadyExists",
            "NoSuchEntity",
            "MapValEmpty",
        ] {
            assert!(is_made_of_ordinary_words(token), "{token}");
        }
        for token in ["swordfish", "Password1", "ZqPlainQz", "päss"] {
            assert!(!is_made_of_ordinary_words(token), "{token}");
        }
    }

    #[test]
    fn hashes_and_encoded_values_are_not_spelt_as_names() {
        for token in ["Ipv6CidrBlock", "KMSMasterKeyID", "S3Bucket", "kubelet"] {
            assert!(is_spelt_as_name(token), "{token}");
        }
        for token in [
            "WnFQbGFpblF6",
            "5f4dcc3b5aa765d61d8327deb882cf99",
            "7391468201",
        ] {
            assert!(!is_spelt_as_name(token), "{token}");
        }
    }
}
