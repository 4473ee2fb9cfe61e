//! Finds known secrets in a text, in any of their common spellings.
//!
//! A *spelling* is a secret as it is, escaped or encoded, as in JSON, a URL or base64. A *token* is a run of letters
//! and digits.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use itertools::Itertools;

use super::spellings;
use super::words::is_ordinary_word;

/// A secret that is shorter than this is found only where it is a whole value.
const SHORTEST_IN_TEXT: usize = 4;
/// A secret that is shorter than this could be a part of a longer token by chance, so it is found only where it stands alone.
const SHORTEST_IN_TOKEN: usize = 6;
/// A secret that is longer than this is a document, and is looked for only as it is.
const LONGEST_RESPELT: usize = 8 << 10;

/// What kind of text is searched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextKind {
    /// A parameter, an attribute or a line of a program.
    Value,
    /// A message or a name, in which an ordinary word is most likely meant as that word.
    Prose,
}

/// A set of secrets, indexed so that a text can be searched for all their spellings in one pass.
#[derive(Default)]
pub(super) struct Search {
    secrets: HashSet<String>,
    /// The spellings of all secrets, by their first bytes in lower case. The longest come first.
    spellings: HashMap<[u8; SHORTEST_IN_TEXT], Vec<String>>,
}

impl Search {
    /// Adds a secret, with its escaped and encoded spellings. An empty secret is ignored.
    pub fn add(&mut self, secret: &str) {
        if secret.is_empty() || !self.secrets.insert(secret.to_owned()) {
            return;
        }
        let mut all = vec![secret.to_owned()];
        if secret.len() <= LONGEST_RESPELT {
            all.extend(spellings::escaped(secret));
            for encoded in spellings::encoded(secret) {
                if encoded.len() >= SHORTEST_IN_TOKEN {
                    all.push(encoded);
                }
            }
        }
        for spelling in all.into_iter().unique() {
            let Some(start) = start_of(spelling.as_bytes()) else {
                continue;
            };
            let alike = self.spellings.entry(start).or_default();
            let index = alike.partition_point(|other| other.len() > spelling.len());
            alike.insert(index, spelling);
        }
    }

    /// Whether this exact text is one of the secrets.
    pub fn has(&self, secret: &str) -> bool {
        self.secrets.contains(secret)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(String::as_str)
    }

    /// The byte ranges of the secrets in a text, in order.
    ///
    /// `names` are the tokens, in lower case, that name types, attributes and operations. A secret that is spelt like
    /// such a name, or like an ordinary word, is found only where it is used as a value.
    pub fn find(&self, text: &str, kind: TextKind, names: &HashSet<String>) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        if self.secrets.is_empty() {
            return places;
        }
        if kind == TextKind::Value && self.has(text) {
            places.push(0..text.len());
            return places;
        }
        let mut offset = 0;
        while let Some(start) = start_of(&text.as_bytes()[offset..]) {
            let mut spellings = self.spellings.get(&start).into_iter().flatten();
            match spellings.find(|spelling| is_at(text, offset, spelling, kind, names)) {
                Some(spelling) => {
                    places.push(offset..offset + spelling.len());
                    offset += spelling.len();
                }
                None => offset += 1,
            }
        }
        places
    }
}

/// The key of a spelling in `Search::spellings`: its first bytes in lower case. `None` if there are too few bytes.
fn start_of(bytes: &[u8]) -> Option<[u8; SHORTEST_IN_TEXT]> {
    Some(bytes.first_chunk()?.map(|byte| byte.to_ascii_lowercase()))
}

/// Whether `text` has this spelling of a secret at `offset`, and not merely a word or a name that looks like it.
fn is_at(
    text: &str,
    offset: usize,
    spelling: &str,
    kind: TextKind,
    names: &HashSet<String>,
) -> bool {
    let end = offset + spelling.len();
    let Some(found) = text.get(offset..end) else {
        return false;
    };
    if !found.eq_ignore_ascii_case(spelling) {
        return false;
    }
    let before = &text[..offset];
    let after = &text[end..];
    if is_ordinary_word(spelling) || names.contains(&spelling.to_lowercase()) {
        return found == spelling && stands_as_value(before, after, kind);
    }
    let token_start = before.trim_end_matches(char::is_alphanumeric).len();
    let token_end = text.len() - after.trim_start_matches(char::is_alphanumeric).len();
    let token = &text[token_start..token_end];
    let stands_alone = token == found;
    stands_alone || (spelling.len() >= SHORTEST_IN_TOKEN && !names.contains(&token.to_lowercase()))
}

/// Whether the word between these two texts is a value, and not a part of a name or of a sentence.
fn stands_as_value(before: &str, after: &str, kind: TextKind) -> bool {
    let continues_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    if before.ends_with(continues_name) || after.starts_with(continues_name) {
        return false;
    }
    match kind {
        TextKind::Value => true,
        TextKind::Prose => {
            let is_enclosed =
                before.ends_with(['"', '\'', '`', '(', '[']) && !after.starts_with(' ');
            is_enclosed || before.ends_with([':', '=']) || before.ends_with("got ")
        }
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    fn found<'a>(secret: &str, text: &'a str, kind: TextKind) -> Vec<&'a str> {
        let mut search = Search::default();
        search.add(secret);
        let names = HashSet::from(["createglobber".to_owned()]);
        search
            .find(text, kind, &names)
            .into_iter()
            .map(|place| &text[place])
            .collect()
    }

    #[test]
    fn a_secret_is_found_however_it_is_spelt() {
        let spellings = [
            r#"hun&"ter"#,
            r#"HUN&"TER"#,
            r#"hun\u0026\"ter"#,
            "hun%26%22ter",
            r#"ret"&nuh"#,
        ];
        for spelling in spellings {
            assert_eq!(
                found(r#"hun&"ter"#, &format!("é{spelling}é"), TextKind::Prose),
                [spelling]
            );
        }
    }

    #[test]
    fn a_secret_is_found_at_any_offset_in_base64() {
        for lead in ["", "a", "ab", "abc"] {
            let encoded = BASE64_STANDARD.encode(format!("{lead}swordfish22 and more"));
            assert_eq!(
                found("swordfish22", &encoded, TextKind::Value).len(),
                1,
                "{lead}"
            );
        }
    }

    #[test]
    fn a_short_secret_is_found_only_as_a_whole_value() {
        assert_eq!(found("id", "id", TextKind::Value), ["id"]);
        assert!(found("id", "valid id", TextKind::Value).is_empty());
    }

    #[test]
    fn an_ordinary_word_is_a_secret_only_where_it_stands_as_a_value() {
        assert!(found("failed", "release failed: the hook failed", TextKind::Prose).is_empty());
        assert!(found("Create", "IAM: CreateUser, Create failed", TextKind::Prose).is_empty());
        assert_eq!(
            found("failed", r#"it failed on "failed""#, TextKind::Prose),
            ["failed"]
        );
        assert_eq!(
            found("failed", "db://app:failed@host", TextKind::Value),
            ["failed"]
        );
    }

    #[test]
    fn a_secret_is_not_found_inside_an_operations_name() {
        assert_eq!(
            found("Globber", "CreateGlobber refused xGlobber", TextKind::Prose),
            ["Globber"]
        );
    }
}
