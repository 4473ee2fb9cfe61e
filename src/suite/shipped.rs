//! The suites that come with stackquake. They are in the binary, so that it needs no checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};
use sha2::{Digest, Sha256};

use crate::support::Problem;

static SUITES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suites");
const PREFIX: &str = "shipped:";

/// The path itself, unless it stands for shipped suites. `suites/NAME` does so only where there is no folder
/// `suites`, since a slip in one's own path must not run other suites.
pub fn locate(path: &Path, cache: &Path) -> Result<PathBuf> {
    let named = path
        .to_str()
        .and_then(|text| text.strip_prefix(PREFIX))
        .map(Path::new);
    let implied = path
        .strip_prefix(".")
        .unwrap_or(path)
        .strip_prefix("suites")
        .ok();
    let implied = implied.filter(|inner| SUITES.contains(inner) && !Path::new("suites").exists());
    let Some(inner) = named.or(implied) else {
        return Ok(path.to_owned());
    };
    if !SUITES.contains(inner) {
        let folders: Vec<_> = SUITES
            .dirs()
            .map(|dir| format!("{PREFIX}{}", dir.path().display()))
            .collect();
        let path = path.to_string_lossy();
        return Err(Problem::new(format!("stackquake ships no `{path}`"))
            .suggest(&path, &folders)
            .into());
    }
    Ok(unpacked(cache)
        .context("cannot unpack the shipped suites")?
        .join(inner))
}

/// Whether a suite's file is one that `locate` has unpacked.
pub fn is_shipped(path: &Path, cache: &Path) -> bool {
    path.starts_with(cache.join("suites"))
}

fn unpacked(cache: &Path) -> std::io::Result<PathBuf> {
    let (home, mut digest) = (cache.join("suites"), Sha256::new());
    add(&SUITES, &mut digest);
    let folder = home.join(format!("shipped-{}", hex::encode(&digest.finalize()[..4])));
    if !folder.is_dir() {
        std::fs::create_dir_all(&home)?;
        let draft = tempfile::tempdir_in(&home)?;
        SUITES.extract(draft.path())?;
        // Another run may have got there first.
        std::fs::rename(draft.path(), &folder)
            .or_else(|error| folder.is_dir().then_some(()).ok_or(error))?;
    }
    Ok(folder)
}

fn add(folder: &Dir<'_>, digest: &mut Sha256) {
    for entry in folder.entries() {
        digest.update(entry.path().as_os_str().as_encoded_bytes());
        match entry {
            DirEntry::Dir(inner) => add(inner, digest),
            DirEntry::File(file) => digest.update(file.contents()),
        }
    }
}
