//! A small process that cleans up after the harness, even one that was killed with SIGKILL.
//!
//! That process, the *reaper*, is a shell script that reads a pipe from the harness. `+ SERIAL ID` adds a session to
//! its list, and `- SERIAL` removes one. When the pipe closes, it kills the listed sessions and removes the run's
//! scratch folder. A *session* is a Unix session: a child process, its *leader*, with everything that the child starts.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::scratch;
use super::usage::Usage;

/// Leaves room under the scratch folder for plugins' sockets, whose paths are limited to 104 bytes.
const LONGEST_TEMP_DIR: usize = 40;

/// Owns the run's scratch folder and the list of its children's sessions.
pub struct Reaper {
    process: Child,
    scratch: PathBuf,
    /// While this file is open, other runs leave the scratch folder alone.
    _marker: File,
    serial: AtomicU64,
    /// The id and the role of each session that is running, by its serial number.
    live: Mutex<HashMap<u64, (Pid, Role)>>,
}

/// What kind of program a session runs.
#[derive(Clone, Copy)]
pub enum Role {
    Emulator,
    Engine,
    Provider,
}

impl Reaper {
    /// Makes the run's scratch folder, and starts the shell script that kills leftover children and removes that folder
    /// when the harness ends. First removes the scratch folders that dead runs have left.
    pub fn start() -> Result<Self> {
        let temp = std::env::temp_dir();
        let usable = temp.is_absolute() && temp.as_os_str().len() <= LONGEST_TEMP_DIR;
        let parent = if usable {
            temp.as_path()
        } else {
            Path::new("/tmp")
        };
        scratch::remove_abandoned(parent);
        let (scratch, marker) = scratch::create(parent)
            .with_context(|| format!("cannot make a scratch folder in {}", parent.display()))?;
        let process = Command::new("/bin/sh")
            .args(["-c", include_str!("reaper.sh"), "stackquake-reaper"])
            .arg(scratch.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self {
            process,
            scratch: scratch.keep(),
            _marker: marker,
            serial: AtomicU64::new(1),
            live: Mutex::default(),
        })
    }

    /// A folder private to the user, removed when the run ends.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// Makes the command start a new session and report its id to the reaper, and returns the session's serial number.
    /// The child reports before `exec`, so it never runs without the reaper knowing of it.
    pub(super) fn register(&self, command: &mut tokio::process::Command) -> u64 {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        let pipe = self.process.stdin.as_ref().map(AsRawFd::as_raw_fd);
        let list = move || {
            let session = nix::unistd::setsid()?;
            let mut line = io::Cursor::new([0u8; 64]);
            writeln!(line, "+ {serial} {}", session.as_raw())?;
            let pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
            // SAFETY: the caller holds the reaper, and so the pipe, until the child has been forked.
            let pipe = unsafe { BorrowedFd::borrow_raw(pipe) };
            nix::unistd::write(pipe, &line.get_ref()[..line.position() as usize])?;
            Ok(())
        };
        // SAFETY: the closure allocates nothing, and calls only `setsid` and `write`, which are
        // async-signal-safe.
        unsafe { command.pre_exec(list) };
        serial
    }

    pub(super) fn started(&self, serial: u64, session: Pid, role: Role) {
        self.live.lock().insert(serial, (session, role));
    }

    /// The processes of each live session.
    pub fn usage(&self) -> Vec<(Role, Vec<Usage>)> {
        let mut sessions = HashMap::new();
        for (session, role) in self.live.lock().values() {
            sessions.insert(*session, (*role, Vec::new()));
        }
        for (pid, session) in super::listing::all() {
            if let Some((_, processes)) = sessions.get_mut(&session) {
                processes.extend(Usage::of(pid));
            }
        }
        sessions.into_values().collect()
    }

    /// Takes a session off the list, so that the reaper does not kill a later process that has the same id.
    pub(super) fn unregister(&self, serial: u64) {
        self.live.lock().remove(&serial);
        if let Some(mut pipe) = self.process.stdin.as_ref() {
            // Writing fails only if the reaper has exited, and then its list no longer matters.
            let _ = pipe.write_all(format!("- {serial}\n").as_bytes());
        }
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // Waiting closes the pipe, which starts the clean-up.
        let _ = self.process.wait();
    }
}
