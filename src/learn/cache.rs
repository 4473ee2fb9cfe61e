//! Keeps what a clean rehearsal taught, so that the same program on the same builds is rehearsed only once.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::write_whole;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cache(PathBuf);

impl Cache {
    /// The cache file under `root` for these `inputs`, which are all that the entries depend on. Only a hash of the
    /// inputs is stored, since they may hold secrets.
    pub fn new(root: &Path, inputs: &str) -> Self {
        // Another build of stackquake may learn other things.
        let built = build_time();
        let digest = Sha256::digest(format!("{built:?} {inputs}"));
        Self(root.join("learnt").join(hex::encode(digest)))
    }

    /// Reads what was learnt. Returns `None` for a file that is missing, damaged or of another format.
    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = std::fs::read(&self.0).ok()?;
        let mut stored: Value = serde_json::from_slice(&bytes).ok()?;
        if stored["format"] != FORMAT {
            return None;
        }
        serde_json::from_value(stored["learnt"].take()).ok()
    }

    /// Writes what was learnt. A failure is only a warning, since it does no more than make the next run slower.
    pub fn save(&self, learnt: &impl Serialize) {
        let text = json!({ "format": FORMAT, "learnt": learnt }).to_string();
        if let Err(error) = write_whole(&self.0, text.as_bytes()) {
            tracing::warn!("cannot cache what was learnt: {error:#}");
        }
    }
}

fn build_time() -> Option<SystemTime> {
    let executable = std::env::current_exe().ok()?;
    executable.metadata().ok()?.modified().ok()
}
