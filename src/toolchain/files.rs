//! File work that installs and users' own builds share.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

/// Runs slow, blocking work on a thread of its own. Tokio waits for its blocking pool when it shuts down,
/// so there a wait for another process's lock would hold up Ctrl-C.
pub(super) async fn detached<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().name("toolchain".into()).spawn(move || drop(sender.send(work())))?;
    receiver.await.map_err(io::Error::other)?
}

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

/// The bytes in the files under `folder`, as far as they can be read.
pub(super) fn size(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let metadata = entries.filter_map(|entry| entry.metadata().ok());
    metadata.filter(|meta| meta.is_file()).map(|meta| meta.len()).sum()
}

/// The permissions of files in the cache, which may be filled by one user and read by another.
pub(super) const READABLE: u32 = 0o644;
