//! A run's scratch folder, which holds states and variables, and the removal of those that dead runs left behind.
//!
//! The *marker* is a file in the folder that its run keeps locked. The *reaper* is the process that normally removes
//! the folder when the run ends.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "stackquake-";
/// The file that marks a folder as a scratch folder. Its run holds a lock on it for as long as the run lives.
const MARKER: &str = ".stackquake-scratch";

/// Makes a scratch folder that only the user can read. The folder counts as live until the returned file is closed.
pub(super) fn create(parent: &Path) -> io::Result<(TempDir, File)> {
    let private = PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix(PREFIX)
        .permissions(private)
        .tempdir_in(parent)?;
    let mut marker = File::create_new(folder.path().join(MARKER))?;
    // The marker gets its text only under the lock, so a new folder never looks abandoned. On a file system with no
    // locks it stays empty, and no other run removes the folder.
    if marker.lock().is_ok() {
        marker.write_all(marker_text(folder.path())?.as_bytes())?;
    }
    Ok((folder, marker))
}

/// Removes the scratch folders of runs that were killed together with their reapers.
pub(super) fn remove_abandoned(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else {
        return;
    };
    for entry in entries.flatten() {
        if !entry.file_name().to_string_lossy().starts_with(PREFIX) {
            continue;
        }
        if let Err(error) = remove_if_abandoned(&entry.path()) {
            tracing::debug!(folder = %entry.path().display(), %error, "leaving a folder alone");
        }
    }
}

/// The text for a scratch folder's marker file. It names the folder and its inode, so that a folder which the user has
/// renamed or copied no longer matches, and is not removed.
fn marker_text(folder: &Path) -> io::Result<String> {
    let name = folder.file_name().unwrap_or_default().display();
    let inode = fs::symlink_metadata(folder)?.ino();
    Ok(format!(
        "stackquake removes {name} (inode {inode}) once its run has ended\n"
    ))
}

/// Removes a scratch folder whose run has ended: the folder is this user's, and its marker is unlocked and has the
/// expected text. Any other folder is left alone.
fn remove_if_abandoned(folder: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(folder)?;
    if !metadata.is_dir() || metadata.uid() != nix::unistd::geteuid().as_raw() {
        return Ok(());
    }
    let marker_path = folder.join(MARKER);
    if !fs::symlink_metadata(&marker_path)?.is_file() {
        return Ok(());
    }
    let mut marker = File::options().read(true).write(true).open(&marker_path)?;
    if marker.try_lock().is_err() {
        return Ok(());
    }
    let mut text = String::new();
    marker.read_to_string(&mut text)?;
    if text != marker_text(folder)? {
        return Ok(());
    }
    // The marker goes last, so that a removal which is cut short is finished by a later run.
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        } else if entry.file_name() != MARKER {
            fs::remove_file(entry.path())?;
        }
    }
    fs::remove_file(marker_path)?;
    fs::remove_dir(folder)
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    /// A scratch folder with a state in it, whose run has died.
    fn abandoned(parent: &Path) -> PathBuf {
        let (folder, marker) = create(parent).unwrap();
        fs::create_dir(folder.path().join("case")).unwrap();
        fs::write(folder.path().join("case/terraform.tfstate"), "planted").unwrap();
        // A child that another test is starting may still have a copy of the descriptor.
        marker.unlock().unwrap();
        folder.keep()
    }

    #[test]
    fn a_dead_runs_folder_is_removed_and_a_live_runs_is_not() {
        let parent = tempfile::tempdir().unwrap();
        let dead = abandoned(parent.path());
        let (live, _marker) = create(parent.path()).unwrap();
        remove_abandoned(parent.path());
        assert!(!dead.exists());
        assert!(live.path().join(MARKER).exists());
    }

    #[test]
    fn folders_of_the_users_are_left_whatever_they_are_called() {
        let parent = tempfile::tempdir().unwrap();
        let own = parent.path().join("stackquake-out");
        fs::create_dir(&own).unwrap();
        let renamed = parent.path().join("stackquake-saved");
        fs::rename(abandoned(parent.path()), &renamed).unwrap();
        remove_abandoned(parent.path());
        assert!(own.exists());
        assert!(renamed.join("case/terraform.tfstate").exists());
    }

    #[test]
    fn links_are_not_followed() {
        let parent = tempfile::tempdir().unwrap();
        let elsewhere = tempfile::tempdir().unwrap();
        let target = abandoned(elsewhere.path());
        std::os::unix::fs::symlink(&target, parent.path().join(target.file_name().unwrap()))
            .unwrap();
        let dead = abandoned(parent.path());
        std::os::unix::fs::symlink(&target, dead.join("link")).unwrap();
        remove_abandoned(parent.path());
        assert!(!dead.exists());
        assert!(target.join("case/terraform.tfstate").exists());
    }
}
