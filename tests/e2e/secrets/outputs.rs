//! Gathers all that a run has put out, and searches it for planted secrets.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::support::Project;

/// Each output by its name: what was printed, every file under `--out`, and the compressed data in the page.
pub struct Outputs(Vec<(String, String)>);

impl Outputs {
    pub fn of(project: &Project, printed: &str) -> Self {
        let packed = Regex::new("H4sI[A-Za-z0-9+/]+=*").unwrap();
        let mut all = vec![("the terminal".to_owned(), printed.to_owned())];
        for entry in walkdir::WalkDir::new(project.path("out"))
            .into_iter()
            .flatten()
        {
            if !entry.file_type().is_file() {
                continue;
            }
            let name = entry.path().display().to_string();
            let text = String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned();
            for found in packed.find_iter(&text) {
                let bytes = BASE64_STANDARD.decode(found.as_str()).unwrap();
                let mut unpacked = String::new();
                GzDecoder::new(&bytes[..])
                    .read_to_string(&mut unpacked)
                    .unwrap();
                all.push((format!("the compressed data of {name}"), unpacked));
            }
            all.push((name.clone(), name + &packed.replace_all(&text, "")));
        }
        Self(all)
    }

    pub fn has(&self, text: &str) -> bool {
        self.0.iter().any(|(_, output)| output.contains(text))
    }

    /// The outputs whose names contain this.
    pub fn named(&self, name: &str) -> String {
        let own = self.0.iter().filter(|(own, _)| own.contains(name));
        own.map(|(_, output)| output.as_str()).collect()
    }

    #[track_caller]
    pub fn assert_no_match(&self, pattern: &str) {
        let pattern = Regex::new(&format!("(?i){pattern}")).unwrap();
        for (name, output) in &self.0 {
            if let Some(found) = pattern.find(output) {
                let around =
                    output.floor_char_boundary(found.start().saturating_sub(200))..found.end();
                panic!("{name} has a secret: {}", &output[around]);
            }
        }
    }

    /// No output has a secret or the middle of one, in any case, backwards, encoded or hashed.
    #[track_caller]
    pub fn assert_free_of(&self, secrets: &[&str]) {
        let mut spellings = Vec::new();
        for secret in secrets {
            let middle = if secret.len() < 14 {
                secret
            } else {
                &secret[3..11]
            };
            spellings.extend([
                middle.to_owned(),
                middle.chars().rev().collect(),
                hex::encode(middle),
            ]);
            spellings.push(hex::encode(Sha256::digest(secret)));
            for skipped in 0..3 {
                let rest = &secret.as_bytes()[skipped..];
                spellings.push(BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]));
            }
        }
        let spellings: Vec<_> = spellings
            .iter()
            .map(|spelling| regex::escape(spelling))
            .collect();
        self.assert_no_match(&spellings.join("|"));
    }
}
