//! The cache on disk: a slot for each version of each tool, and the locks that guard it.
//!
//! A slot is installed if and only if it has a receipt, which is written last and removed first. That stands
//! in for renaming a finished folder into place, which a Python environment would not survive.
//!
//! Whoever uses or fills a slot holds its `use` lock shared, and pruning needs that lock alone. Whoever fills
//! it also holds its `install` lock. Lock files are never removed, since someone may be waiting on one.
//!
//! A *slot* is the cache's folder for one version of one tool. Its *receipt* is a file that gives the path, size and
//! digest of the executable. The *root* is the cache's top folder.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stackquake_judge::model::Version;
use stackquake_judge::support::pattern;

use super::binary::Binary;
use super::error::{At, Result};
use super::files::{self, if_present, replace_file};
use super::progress::Progress;
use super::tool::Tool;

const RECEIPT: &str = "receipt.json";

/// Folders under the root that hold only what can be worked out or fetched again, each with the form of its entries'
/// names. The root may be a folder of the user's, so an entry with any other name is left alone.
const DERIVED: [(&str, &str); 5] = [
    ("hashes", "^[0-9a-f]{64}$"),
    ("learnt", "^[0-9a-f]{64}$"),
    ("repodata", r"^([0-9a-f]{8}\..*|shards-v1)$"),
    ("schemas", "^[0-9a-f]{64}$"),
    ("suites", "^shipped-[0-9a-f]{8}$"),
];

#[derive(Serialize, Deserialize)]
struct Receipt {
    /// The path of the executable, relative to the slot's folder.
    executable: PathBuf,
    size: u64,
    sha256: String,
}

/// One of `File`'s methods that take a lock.
type Locker<E> = fn(&File) -> Result<(), E>;

/// A file lock, released on drop.
pub(super) struct Lock(File);

impl Lock {
    /// Duplicates the lock's file handle for a child process to inherit. The lock then stays held while the child runs,
    /// even if this process is killed.
    pub fn inheritable(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the lock until its exec.
        let _ = self.0.unlock();
    }
}

/// The cache's place for one version of one tool, whether or not that version is installed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub tool: Tool,
    pub version: Version,
    root: PathBuf,
}

/// What came of pruning a slot.
#[derive(Debug, PartialEq, Eq)]
pub enum Pruned {
    Removed { bytes: u64 },
    InUse,
}

impl Slot {
    pub(super) fn new(root: &Path, tool: Tool, version: Version) -> Self {
        Self {
            tool,
            version,
            root: root.to_owned(),
        }
    }

    /// Lists every slot that has a folder in the cache, by tool and version. Folders that the cache did not make are
    /// left out.
    pub(super) fn all(root: &Path) -> Result<Vec<Self>> {
        let folder = root.join("tools");
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = if_present(entries).at(&folder)?.unwrap_or_default();
        let mut slots: Vec<_> = entries
            .iter()
            .filter_map(|entry| Self::of_folder(root, entry.file_name().to_str()?))
            .collect();
        slots.sort();
        Ok(slots)
    }

    /// The slot whose folder has this name. Returns `None` for a folder that this cache did not make: the name is not
    /// `TOOL@VERSION` exactly as `key` writes it, or the slot has no `use` lock file.
    fn of_folder(root: &Path, name: &str) -> Option<Self> {
        let (tool, version) = name.split_once('@')?;
        let tool = tool.replace('+', "/").parse().ok()?;
        let slot = Self::new(root, tool, version.parse().ok()?);
        // The root may be a folder of the user's. No slot is filled before its lock file has been made.
        let lock_file = root.join("locks").join(format!("{name}.use"));
        if slot.key() != name || !lock_file.exists() {
            return None;
        }
        Some(slot)
    }

    pub fn is_installed(&self) -> bool {
        self.binary().is_some()
    }

    pub fn is_pinned(&self) -> bool {
        self.tool.pinned().as_ref() == Some(&self.version)
    }

    pub fn size(&self) -> u64 {
        files::size(&self.folder())
    }

    /// Removes the slot, unless a live run uses it or is filling it.
    pub fn prune(&self) -> Result<Pruned> {
        let (file, path) = self.lock_file("use")?;
        let _lock = match file.try_lock() {
            Ok(()) => Lock(file),
            Err(TryLockError::WouldBlock) => return Ok(Pruned::InUse),
            Err(TryLockError::Error(error)) => return Err(error).at(&path),
        };
        let bytes = self.size();
        self.clear()?;
        Ok(Pruned::Removed { bytes })
    }

    /// Returns the slot's executable, and the lock that keeps the slot from being pruned. If the slot is not installed,
    /// `fill` is first given the slot's empty folder, and returns the path of the executable that it put there.
    pub(super) async fn get<F>(&self, fill: impl FnOnce(Install) -> F) -> Result<(Binary, Lock)>
    where
        F: Future<Output = Result<PathBuf>>,
    {
        let in_use = self
            .lock("use", File::try_lock_shared, File::lock_shared)
            .await?;
        if let Some(binary) = self.binary() {
            return Ok((binary, in_use));
        }
        let lock = Arc::new(self.lock("install", File::try_lock, File::lock).await?);
        // Another process may have installed the tool while this one waited for the lock.
        if let Some(binary) = self.binary() {
            return Ok((binary, in_use));
        }
        let folder = self.folder();
        let scratch = folder.join("scratch");
        self.clear()?;
        fs::create_dir_all(&scratch).at(&scratch)?;
        tracing::debug!(tool = %self, "installing");
        let progress = Arc::new(Progress::start(format!("installing {self}")));
        let install = Install {
            folder,
            scratch: scratch.clone(),
            progress: progress.clone(),
            lock: lock.clone(),
        };
        let installed = async {
            let executable = fill(install).await?;
            progress.stage("finishing");
            fs::remove_dir_all(&scratch).at(&scratch)?;
            self.write_receipt(executable).await
        };
        match installed.await {
            Ok(binary) => Ok((binary, in_use)),
            Err(error) => {
                // If clearing fails too, the first error is the one to report, and what stays behind has no receipt.
                let _ = self.clear();
                Err(error)
            }
        }
    }

    /// Marks the slot as installed, with the executable at `path`.
    async fn write_receipt(&self, path: PathBuf) -> Result<Binary> {
        let folder = self.folder();
        let file = File::open(&path).at(&path)?;
        let size = file.metadata().at(&path)?.len();
        // The executable is synced first, so that a power cut cannot leave a receipt for bytes that never reached the disk.
        let synced = files::detached(move || file.sync_all());
        let ((), sha256) = tokio::try_join!(synced, files::sha256(&path)).at(&path)?;
        let executable = path.strip_prefix(&folder).unwrap_or(&path).to_owned();
        let receipt = serde_json::to_vec(&Receipt {
            executable,
            size,
            sha256: sha256.clone(),
        });
        let receipt = receipt.map_err(io::Error::other).at(&folder)?;
        replace_file(&folder.join(RECEIPT), &receipt, files::READABLE).at(&folder)?;
        Ok(Binary {
            path,
            version: Some(self.version.clone()),
            sha256,
        })
    }

    /// Reads the slot's executable from its receipt. Returns `None` if the slot is not installed, or if the executable
    /// has since been removed or changed in size, so that the tool is installed again.
    fn binary(&self) -> Option<Binary> {
        let folder = self.folder();
        let receipt: Receipt =
            serde_json::from_slice(&fs::read(folder.join(RECEIPT)).ok()?).ok()?;
        let path = folder.join(receipt.executable);
        if fs::metadata(&path).ok()?.len() != receipt.size {
            return None;
        }
        Some(Binary {
            path,
            version: Some(self.version.clone()),
            sha256: receipt.sha256,
        })
    }

    /// Removes the slot's folder. The receipt goes first, so that a half-removed slot does not count as installed.
    fn clear(&self) -> Result<()> {
        let folder = self.folder();
        if_present(fs::remove_file(folder.join(RECEIPT))).at(&folder)?;
        if_present(fs::remove_dir_all(&folder)).at(&folder)?;
        Ok(())
    }

    /// Takes the slot's `use` or `install` lock. If `attempt` finds the lock taken, this tells the user and calls `wait`.
    async fn lock(
        &self,
        kind: &str,
        attempt: Locker<TryLockError>,
        wait: Locker<io::Error>,
    ) -> Result<Lock> {
        let (file, path) = self.lock_file(kind)?;
        match attempt(&file) {
            Ok(()) => Ok(Lock(file)),
            Err(TryLockError::Error(error)) => Err(error).at(&path),
            Err(TryLockError::WouldBlock) => {
                let _progress = Progress::start(format!("waiting for the lock on {self}"));
                files::detached(move || wait(&file).map(|()| Lock(file)))
                    .await
                    .at(&path)
            }
        }
    }

    /// Opens or creates the slot's `use` or `install` lock file, without locking it. Returns the file and its path.
    fn lock_file(&self, kind: &str) -> Result<(File, PathBuf)> {
        let folder = self.root.join("locks");
        let path = folder.join(format!("{}.{kind}", self.key()));
        fs::create_dir_all(&folder).at(&folder)?;
        let writable = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path);
        // A warm cache also works where it is mounted read-only.
        let file = writable
            .or_else(|error| File::open(&path).map_err(|_| error))
            .at(&path)?;
        Ok((file, path))
    }

    /// The name of the slot's folder and lock files, such as `hashicorp+aws@6.46.0`.
    fn key(&self) -> String {
        format!(
            "{}@{}",
            self.tool.to_string().replace('/', "+"),
            self.version
        )
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.root.join("tools").join(self.key())
    }
}

impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.tool, self.version)
    }
}

/// An install in progress. It holds the slot's `install` lock, so no other install writes to the slot.
pub(super) struct Install {
    pub folder: PathBuf,
    /// A folder for archives and package caches. It is inside `folder`, so files can be moved or hard-linked out of it,
    /// and is removed afterwards, so nothing is kept twice.
    pub scratch: PathBuf,
    pub progress: Arc<Progress>,
    pub lock: Arc<Lock>,
}

/// Removes the cached data in the `DERIVED` folders, such as hashes and schemas. Returns the number of bytes removed.
pub(super) fn remove_derived(root: &Path) -> Result<u64> {
    let mut bytes = 0;
    for (folder, names) in DERIVED {
        let names = pattern(names);
        let Ok(entries) = fs::read_dir(root.join(folder)) else {
            continue;
        };
        for entry in entries.flatten() {
            if !names.is_match(&entry.file_name().to_string_lossy()) {
                continue;
            }
            let path = entry.path();
            bytes += files::size(&path);
            let removed = if path.is_dir() {
                fs::remove_dir_all(&path)
            } else {
                fs::remove_file(&path)
            };
            if_present(removed).at(&path)?;
        }
    }
    Ok(bytes)
}
