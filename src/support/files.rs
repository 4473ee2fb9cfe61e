//! Small file operations that several modules share.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use stackquake_tools::{if_present, replace_file};

/// Turns the result of a file operation into `true` for success, or `false` for "not found". Other errors remain.
pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<bool> {
    Ok(if_present(result)?.is_some())
}

/// Whether a folder, with its links resolved, is the user's home or lies above it.
pub fn holds_home(folder: &Path) -> bool {
    let home = dirs::home_dir().and_then(|home| home.canonicalize().ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}

/// A digest of a folder of installed packages, which changes when a package does. It goes by names, sizes and times,
/// and only four levels deep.
pub fn stamp_of(folder: &Path) -> String {
    let walk = walkdir::WalkDir::new(folder)
        .max_depth(4)
        .sort_by_file_name()
        .into_iter();
    let mut digest = Sha256::new();
    for entry in walk
        .filter_entry(|entry| entry.file_name() != "__pycache__")
        .flatten()
    {
        if let Ok(metadata) = entry.metadata()
            && metadata.is_file()
        {
            digest.update(format!(
                "{:?}",
                (entry.path(), metadata.len(), metadata.modified().ok())
            ));
        }
    }
    hex::encode(digest.finalize())
}

/// Replaces a file atomically, so that a reader never sees a partial file. A symlink, a pipe or a device is written to
/// directly instead.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    // A pipe or a device, such as /dev/stdout, cannot be replaced.
    let is_special = (path.exists() && !path.is_file()) || path.is_symlink();
    let written = if is_special {
        std::fs::write(path, bytes)
    } else {
        replace_file(path, bytes, 0o666)
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}
