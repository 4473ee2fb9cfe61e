//! The suites that come with stackquake. They are in the binary, so that it needs no checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};
use sha2::{Digest, Sha256};

use crate::support::Problem;

static SUITES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suites");
const PREFIX: &str = "shipped:";

/// Returns the path itself, unless it stands for shipped suites. Those are unpacked, and their path is returned. Fails
/// if the path names shipped suites that do not exist, or if they cannot be written under `cache`.
pub fn locate(path: &Path, cache: &Path) -> Result<PathBuf> {
    let Some(inner) = path_among_shipped(path) else {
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

/// If a path stands for shipped suites, returns its part after `shipped:` or `suites/`. `suites/NAME` stands for them
/// only where there is no folder `suites`, so that a mistyped path among the user's own suites does not run shipped
/// ones.
fn path_among_shipped(path: &Path) -> Option<&Path> {
    if let Some(named) = path.to_str().and_then(|text| text.strip_prefix(PREFIX)) {
        return Some(Path::new(named));
    }
    let without_dot = path.strip_prefix(".").unwrap_or(path);
    let inner = without_dot.strip_prefix("suites").ok()?;
    if !SUITES.contains(inner) || Path::new("suites").exists() {
        return None;
    }
    Some(inner)
}

/// Whether a suite's file is one that `locate` has unpacked.
pub fn is_shipped(path: &Path, cache: &Path) -> bool {
    path.starts_with(cache.join("suites"))
}

/// Writes the shipped suites into a folder of the cache that is named after their content, unless it exists.
fn unpacked(cache: &Path) -> std::io::Result<PathBuf> {
    let home = cache.join("suites");
    let mut digest = Sha256::new();
    add_to_digest(&SUITES, &mut digest);
    let folder = home.join(format!("shipped-{}", hex::encode(&digest.finalize()[..4])));
    if !folder.is_dir() {
        std::fs::create_dir_all(&home)?;
        let draft = tempfile::tempdir_in(&home)?;
        SUITES.extract(draft.path())?;
        // Another run may have got there first.
        if let Err(error) = std::fs::rename(draft.path(), &folder)
            && !folder.is_dir()
        {
            return Err(error);
        }
    }
    Ok(folder)
}

/// Hashes the path of every entry under a folder, and the content of every file.
fn add_to_digest(folder: &Dir<'_>, digest: &mut Sha256) {
    for entry in folder.entries() {
        digest.update(entry.path().as_os_str().as_encoded_bytes());
        match entry {
            DirEntry::Dir(inner) => add_to_digest(inner, digest),
            DirEntry::File(file) => digest.update(file.contents()),
        }
    }
}
