//! File helpers that are used both for installed tools and for users' own builds.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sha2::{Digest, Sha256};

/// Runs slow, blocking work on a new thread, and returns the result. Tokio's blocking pool is avoided because Tokio
/// waits for that pool at shutdown, so a wait for another process's lock would hold up Ctrl-C.
pub(super) async fn detached<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new()
        .name("toolchain".into())
        .spawn(move || {
            // The send fails only if the caller has stopped waiting.
            let _ = sender.send(work());
        })?;
    receiver.await.map_err(io::Error::other)?
}

/// Computes the SHA-256 of a file, in hex, on a separate thread.
pub(super) async fn sha256(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    detached(move || {
        let mut digest = Sha256::new();
        let mut buffer = vec![0; 1 << 20];
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(hex::encode(digest.finalize())),
                read => digest.update(&buffer[..read]),
            }
        }
    })
    .await
}

/// The total size in bytes of the files under `folder`. Entries that cannot be read are skipped.
pub(super) fn size(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let metadata = entries.filter_map(|entry| entry.metadata().ok());
    metadata
        .filter(|meta| meta.is_file())
        .map(|meta| meta.len())
        .sum()
}

/// The permissions of files in the cache, which may be filled by one user and read by another.
pub(super) const READABLE: u32 = 0o644;

/// Turns the error for a path that does not exist into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Writes a temporary file with the permissions in `mode`, and renames it to `path`.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(mode))
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path).map_err(|failed| failed.error)?;
    Ok(())
}
