//! Keeps what a clean rehearsal taught, so that the same program on the same builds is rehearsed only once.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::support::write_whole;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cache(PathBuf);

impl Cache {
    /// `inputs` is all that the entries depend on. Only its hash is stored, since it may hold secrets.
    pub fn new(root: &Path, inputs: &str) -> Self {
        // Another build of stackquake may learn other things.
        let built = std::env::current_exe()
            .and_then(|it| it.metadata()?.modified())
            .ok();
        Self(
            root.join("learnt")
                .join(hex::encode(Sha256::digest(format!("{built:?} {inputs}")))),
        )
    }

    /// `None` for a file that is missing, damaged or of another format.
    pub fn load(&self) -> Option<Map<String, Value>> {
        let stored: Value = serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()?;
        stored["catalog"]
            .as_object()
            .filter(|_| stored["format"] == FORMAT)
            .cloned()
    }

    /// A cache that cannot be written only makes the next run slower.
    pub fn save(&self, entries: &Map<String, Value>) {
        let saved = write_whole(
            &self.0,
            json!({ "format": FORMAT, "catalog": entries })
                .to_string()
                .as_bytes(),
        );
        saved.unwrap_or_else(|error| tracing::warn!("cannot cache what was learnt: {error:#}"));
    }
}
