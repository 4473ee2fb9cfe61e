//! Writes Pulumi's assets and archives to files, since Terraform's provider takes a path instead.
//!
//! An *asset* is one file's content, given as `text`, a `path` or a `uri`. An *archive* is a set of files, given as a
//! `path`, a `uri` or a map of `assets`. The value under the key `SIGNATURE` tells the two apart.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use zip::write::SimpleFileOptions;

use crate::engine::pulumi::properties::SIGNATURE;
use crate::support::write_whole;

/// The folder in a stack's home where assets are written.
pub const ASSETS: &str = "assets";

const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";

/// Whether a value is an asset or an archive.
pub fn is_file(value: &Value) -> bool {
    value[SIGNATURE] == ASSET || value[SIGNATURE] == ARCHIVE
}

/// The path to which an asset or an archive is written, in the stack's temporary folder. The file is named after the
/// engine's hash of the content, so the path changes exactly when the content does.
pub fn path(value: &Value) -> PathBuf {
    let hash = value["hash"].as_str().unwrap_or_default();
    let file_name: String = hash.matches(char::is_alphanumeric).collect();
    std::env::temp_dir().join(ASSETS).join(file_name)
}

/// Writes an asset or an archive to its path, unless it is there already, and returns that path.
pub fn write(value: &Value) -> Result<PathBuf> {
    let path = path(value);
    if !path.exists() {
        write_whole(&path, &content(value)?)?;
    }
    Ok(path)
}

/// The bytes of an asset, or of an archive as a zip file. An archive that is already a zip file is read as it is, and
/// any other is zipped here. Fails for a remote asset or archive.
fn content(value: &Value) -> Result<Vec<u8>> {
    if value["uri"].is_string() {
        bail!("stackquake's adapter takes no remote asset or archive");
    }
    let is_asset = value[SIGNATURE] == ASSET;
    if let Some(path) = value["path"].as_str().map(Path::new)
        && (is_asset || is_zip_file(path))
    {
        return read(path);
    }
    if is_asset {
        return Ok(value["text"].as_str().unwrap_or_default().into());
    }
    let options = SimpleFileOptions::default().unix_permissions(0o755);
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members(value)? {
        zip.start_file_from_path(name, options)?;
        zip.write_all(&bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}

fn is_zip_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    (extension == "zip" || extension == "jar") && path.is_file()
}

/// Reads each file of an archive, and returns its path within the archive and its bytes. A nested archive becomes a
/// subfolder. Fails if an archive's `path` is a file and not a folder, or if a part is remote or unreadable.
fn members(archive: &Value) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut all = Vec::new();
    if let Some(folder) = archive["path"].as_str() {
        if Path::new(folder).is_file() {
            bail!("stackquake's adapter cannot unpack {folder}; give a folder, or one zip file");
        }
        let entries = walkdir::WalkDir::new(folder)
            .follow_links(true)
            .sort_by_file_name();
        for entry in entries {
            let path = entry?.into_path();
            if path.is_file() {
                all.push((path.strip_prefix(folder)?.to_owned(), read(&path)?));
            }
        }
    }
    for (name, inner) in archive["assets"].as_object().into_iter().flatten() {
        if inner[SIGNATURE] == ARCHIVE && !inner["uri"].is_string() {
            for (path, bytes) in members(inner)? {
                all.push((Path::new(name).join(path), bytes));
            }
        } else {
            all.push((name.into(), content(inner)?));
        }
    }
    Ok(all)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_archive_holds_its_folders_and_its_texts_and_nothing_remote() {
        let folder = tempfile::tempdir().unwrap();
        write_whole(&folder.path().join("lib/a.py"), b"a").unwrap();
        let assets = json!({".": {SIGNATURE: ARCHIVE, "path": folder.path()}, "b.txt": {SIGNATURE: ASSET, "text": "b"}});
        let zip = content(&json!({SIGNATURE: ARCHIVE, "assets": assets})).unwrap();
        let mut zip = zip::ZipArchive::new(Cursor::new(zip)).unwrap();
        let mut text = |name| std::io::read_to_string(zip.by_name(name).unwrap()).unwrap();
        assert_eq!([text("lib/a.py"), text("b.txt")], ["a", "b"]);
        assert!(content(&json!({SIGNATURE: ASSET, "uri": "https://example.invalid/a"})).is_err());
    }
}
