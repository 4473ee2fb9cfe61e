//! A folder that stackquake shares with the user, such as `--out`.
//!
//! A manifest in the folder lists each file that stackquake wrote, with a digest of what it wrote. Only a file that is
//! listed and unchanged is ever removed or overwritten. So a file that the user has edited becomes the user's.
//!
//! Any other file is *foreign*. To *list* a file is to add it to the manifest.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stackquake_judge::support::Problem;
use stackquake_tools::{if_present, replace_file};

pub const MANIFEST: &str = "stackquake-files.jsonl";
const HEADER: &str =
    "{\"format\":1,\"about\":\"The files here that stackquake wrote, and may replace.\"}\n";

/// One line of the manifest.
#[derive(Serialize, Deserialize)]
struct Line {
    file: PathBuf,
    sha256: String,
}

/// A locked folder in which only stackquake's own files are overwritten or removed. Paths of files in it are relative
/// to the folder.
pub struct OwnedFolder {
    path: PathBuf,
    /// A file is listed before it is written. Its old digest stays too, in case the run is killed between the two.
    digests: Mutex<HashMap<PathBuf, Vec<String>>>,
    /// Keeps other runs out while it is open. The operating system releases the lock however the run ends.
    _lock: File,
}

impl OwnedFolder {
    /// Makes the folder if need be, locks it, and reads its manifest. Fails if the folder cannot be written, if another
    /// run is writing to it, or if a file with the manifest's name is not a manifest.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let unwritable =
            |error| Problem::new(format!("cannot write to {}: {error}", path.display()));
        let lock = fs::create_dir_all(path)
            .and_then(|()| File::open(path))
            .map_err(unwritable)?;
        // Some network file systems have no locks, which is no reason to refuse a run.
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            let problem = Problem::new(format!("another run is writing to {}", path.display()));
            return Err(problem.hint("wait for it, or give this one an --out of its own"));
        }
        let folder = Self {
            path: path.to_owned(),
            digests: Mutex::default(),
            _lock: lock,
        };
        if let Some(bytes) = if_present(fs::read(path.join(MANIFEST))).map_err(unwritable)? {
            let Some(lines) = bytes.strip_prefix(HEADER.as_bytes()) else {
                return Err(folder.in_the_way(Path::new(MANIFEST)));
            };
            folder.load(lines).map_err(unwritable)?;
        }
        Ok(folder)
    }

    /// Reads the manifest, and writes it again without the files that are gone, so that it does not grow from run to
    /// run.
    fn load(&self, lines: &[u8]) -> io::Result<()> {
        let mut digests = self.digests.lock();
        let mut kept = HEADER.as_bytes().to_vec();
        for text in lines.split(|byte| *byte == b'\n') {
            // A run that was killed may have left half a line. The file on that line was never written.
            let Ok(line) = serde_json::from_slice::<Line>(text) else {
                continue;
            };
            if !is_inside(&line.file) || self.path.join(&line.file).symlink_metadata().is_err() {
                continue;
            }
            let known = digests.entry(line.file).or_default();
            if !known.contains(&line.sha256) {
                known.push(line.sha256);
                kept.extend(text);
                kept.push(b'\n');
            }
        }
        replace_file(&self.path.join(MANIFEST), &kept, 0o666)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_manifest(&self) -> bool {
        self.path.join(MANIFEST).exists()
    }

    /// Whether something is at this path that stackquake did not write, or that has been changed since. A folder, or
    /// anything that cannot be read, counts as foreign too.
    pub fn is_foreign(&self, file: &Path) -> bool {
        match if_present(digest_of(&self.path.join(file))) {
            Ok(None) => false,
            Ok(Some(digest)) => {
                let digests = self.digests.lock();
                let is_own = digests
                    .get(file)
                    .is_some_and(|known| known.contains(&digest));
                !is_own
            }
            Err(_) => true,
        }
    }

    /// The error for a file of the user's that stackquake would have to overwrite.
    pub fn in_the_way(&self, file: &Path) -> Problem {
        let why = if self.digests.lock().contains_key(file) {
            "it has been changed since stackquake wrote it"
        } else {
            "stackquake did not write it"
        };
        Problem::new(format!(
            "{} is in the way: {why}",
            self.path.join(file).display()
        ))
        .hint("move it, or choose another --out")
    }

    /// Everything at or under `top` that is not a folder.
    pub fn files_under(&self, top: &Path) -> Vec<PathBuf> {
        let walk = walkdir::WalkDir::new(self.path.join(top)).sort_by_file_name();
        let mut files = Vec::new();
        for entry in walk.into_iter().flatten() {
            if !entry.file_type().is_dir()
                && let Ok(file) = entry.path().strip_prefix(&self.path)
            {
                files.push(file.to_owned());
            }
        }
        files
    }

    /// Adds an existing file to the manifest. The caller must know that stackquake wrote the file.
    pub fn adopt(&self, file: &Path) -> Result<()> {
        self.list(file, digest_of(&self.path.join(file))?)
    }

    pub fn write(&self, file: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        self.write_with_mode(file.as_ref(), bytes, 0o666)
    }

    /// Copies the file or symlink at `source`, which may be outside the folder, to `file` in the folder.
    pub fn copy(&self, source: &Path, file: &Path) -> Result<()> {
        let unreadable = || format!("cannot read {}", source.display());
        let metadata = source.symlink_metadata().with_context(unreadable)?;
        if !metadata.is_symlink() {
            let bytes = fs::read(source).with_context(unreadable)?;
            return self.write_with_mode(file, &bytes, metadata.permissions().mode() & 0o777);
        }
        self.make_way(file, digest_of(source)?)?;
        let link = self.path.join(file);
        if_present(fs::remove_file(&link))?;
        fs::create_dir_all(link.parent().unwrap_or(&self.path))?;
        std::os::unix::fs::symlink(fs::read_link(source)?, &link)
            .with_context(|| format!("cannot write {}", link.display()))
    }

    /// Copies the files and links under the folder `source` to the same places under `top`.
    pub fn copy_tree(&self, source: &Path, top: &Path) -> Result<()> {
        let walk = walkdir::WalkDir::new(source).min_depth(1);
        for entry in walk.into_iter().flatten() {
            if entry.file_type().is_file() || entry.file_type().is_symlink() {
                self.copy(entry.path(), &top.join(entry.path().strip_prefix(source)?))?;
            }
        }
        Ok(())
    }

    /// Removes stackquake's own files at or under `top`, and the folders that this leaves empty.
    pub fn remove(&self, top: impl AsRef<Path>) -> Result<()> {
        let top = top.as_ref();
        for file in self.files_under(top) {
            if self.is_foreign(&file) {
                continue;
            }
            let path = self.path.join(&file);
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            self.digests.lock().remove(&file);
            let parents = file.ancestors().skip(1);
            for folder in parents.take_while(|folder| folder.starts_with(top)) {
                // The removal fails, as it should, for a folder that still holds something.
                let _ = fs::remove_dir(self.path.join(folder));
            }
        }
        Ok(())
    }

    fn write_with_mode(&self, file: &Path, bytes: &[u8], mode: u32) -> Result<()> {
        self.make_way(file, hex::encode(Sha256::digest(bytes)))?;
        let path = self.path.join(file);
        replace_file(&path, bytes, mode).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Lists a file that is about to be written, with the digest that it will have. Fails if the path leads outside the
    /// folder, or holds something of the user's.
    fn make_way(&self, file: &Path, sha256: String) -> Result<()> {
        ensure!(
            is_inside(file),
            "{} is not inside {}",
            file.display(),
            self.path.display()
        );
        ensure!(!self.is_foreign(file), self.in_the_way(file));
        self.list(file, sha256)
    }

    /// Appends a file and its digest to the manifest.
    fn list(&self, file: &Path, sha256: String) -> Result<()> {
        let mut digests = self.digests.lock();
        let manifest = self.path.join(MANIFEST);
        let mut text = if self.has_manifest() {
            String::new()
        } else {
            HEADER.to_owned()
        };
        text += &serde_json::to_string(&Line {
            file: file.to_owned(),
            sha256: sha256.clone(),
        })?;
        text.push('\n');
        File::options()
            .append(true)
            .create(true)
            .open(&manifest)
            .and_then(|mut opened| opened.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", manifest.display()))?;
        digests.entry(file.to_owned()).or_default().push(sha256);
        Ok(())
    }
}

/// Whether a path stays inside the folder that it starts from: it is relative, and has no `..`.
fn is_inside(file: &Path) -> bool {
    file.components()
        .all(|part| matches!(part, Component::Normal(_)))
}

/// The digest of a file's bytes, or of the path that a link holds.
fn digest_of(path: &Path) -> io::Result<String> {
    let kind = path.symlink_metadata()?.file_type();
    let bytes = if kind.is_symlink() {
        [b"link to ", fs::read_link(path)?.as_os_str().as_bytes()].concat()
    } else if kind.is_file() {
        fs::read(path)?
    } else {
        return Err(io::Error::other("it is not a file"));
    };
    Ok(hex::encode(Sha256::digest(bytes)))
}

/// Refuses an output path that holds a folder, or a file other than an earlier output of the same kind. `is_own`
/// recognises such an output by its text. An empty file, a pipe and a device are allowed.
pub fn refuse_foreign(path: &Path, is_own: impl Fn(&str) -> bool) -> Result<(), Problem> {
    let is_free = match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => false,
        Ok(metadata) if metadata.is_file() && metadata.len() > 0 => {
            fs::read_to_string(path).is_ok_and(|text| is_own(&text))
        }
        _ => true,
    };
    if is_free {
        return Ok(());
    }
    Err(Problem::new(format!(
        "{} is in the way: stackquake did not write it",
        path.display()
    ))
    .hint("move it, or name another file"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opened() -> (tempfile::TempDir, OwnedFolder) {
        let temporary = tempfile::tempdir().unwrap();
        let folder = OwnedFolder::open(temporary.path()).unwrap();
        (temporary, folder)
    }

    #[test]
    fn a_later_run_may_replace_what_an_earlier_one_wrote() {
        let (temporary, folder) = opened();
        folder.write("a/b", b"first").unwrap();
        drop(folder);
        OwnedFolder::open(temporary.path())
            .unwrap()
            .write("a/b", b"second")
            .unwrap();
        assert_eq!(fs::read(temporary.path().join("a/b")).unwrap(), b"second");
    }

    #[test]
    fn a_file_of_the_users_is_not_overwritten() {
        let (temporary, folder) = opened();
        fs::write(temporary.path().join("a"), "mine").unwrap();
        assert!(folder.write("a", b"ours").unwrap_err().is::<Problem>());
        assert_eq!(fs::read(temporary.path().join("a")).unwrap(), b"mine");
    }

    #[test]
    fn a_link_of_the_users_is_not_written_through() {
        let (temporary, folder) = opened();
        std::os::unix::fs::symlink("elsewhere", temporary.path().join("a")).unwrap();
        assert!(folder.write("a", b"ours").is_err());
        assert!(!temporary.path().join("elsewhere").exists());
    }

    #[test]
    fn removing_a_folder_spares_what_the_user_added_or_edited() {
        let (temporary, folder) = opened();
        for file in ["a/ours", "a/edited", "a/deep/ours"] {
            folder.write(file, b"ours").unwrap();
        }
        for file in ["a/edited", "a/added"] {
            fs::write(temporary.path().join(file), "mine").unwrap();
        }
        folder.remove("a").unwrap();
        assert_eq!(
            folder.files_under(Path::new("a")),
            [Path::new("a/added"), Path::new("a/edited")]
        );
        assert!(!temporary.path().join("a/deep").exists());
    }

    #[test]
    fn a_manifest_that_was_cut_off_keeps_its_whole_lines() {
        let (temporary, folder) = opened();
        folder.write("a", b"ours").unwrap();
        drop(folder);
        let mut manifest = File::options()
            .append(true)
            .open(temporary.path().join(MANIFEST))
            .unwrap();
        manifest.write_all(b"{\"file\":\"b").unwrap();
        assert!(
            !OwnedFolder::open(temporary.path())
                .unwrap()
                .is_foreign(Path::new("a"))
        );
    }

    #[test]
    fn nothing_is_written_outside_the_folder() {
        let (_temporary, folder) = opened();
        assert!(folder.write("../a", b"ours").is_err());
    }
}
