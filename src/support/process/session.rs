//! A child and all that it starts, addressed by session id.
//!
//! A *session* is a Unix session: a child process, its *leader*, with everything that the child starts. The *reaper* is
//! the process that kills leftover sessions when the harness ends.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};
use tokio::process::{Child, Command};

use super::reaper::{Reaper, Role};
use super::usage::Usage;

/// A command with none of the user's environment but `PATH`, and with `home` for all its files.
pub fn clean_command(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env(
            "PATH",
            std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()),
        )
        .env("HOME", home)
        .env("TMPDIR", home)
        .env("LANG", "C.UTF-8")
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("CHECKPOINT_DISABLE", "1")
        .current_dir(home)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// A child process in a Unix session of its own. Dropping this value kills every process of the session.
pub struct Session {
    pub child: Child,
    id: SessionId,
    serial: u64,
    reaper: Arc<Reaper>,
}

impl Session {
    pub fn spawn(mut command: Command, role: Role, reaper: &Arc<Reaper>) -> io::Result<Self> {
        let serial = reaper.register(&mut command);
        let child = command.spawn().inspect_err(|_| reaper.unregister(serial))?;
        let pid = child
            .id()
            .ok_or_else(|| io::Error::other("the child has no process id"))?;
        let pid = Pid::from_raw(pid.cast_signed());
        reaper.started(serial, pid, role);
        Ok(Self {
            child,
            id: SessionId(pid),
            serial,
            reaper: reaper.clone(),
        })
    }

    pub fn id(&self) -> SessionId {
        self.id
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.id.signal_all(Signal::SIGKILL);
        self.reaper.unregister(self.serial);
    }
}

/// The id of a session, which is the process id of its leader.
///
/// Errors from signalling are ignored throughout: they mean that the process has already gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SessionId(Pid);

impl SessionId {
    pub fn leader(self) -> Pid {
        self.0
    }

    pub fn leader_usage(self) -> Option<Usage> {
        Usage::of(self.0)
    }

    pub fn signal_leader(self, signal: Signal) {
        let _ = kill(self.0, signal);
    }

    /// Signals the leader's process group, as a terminal does. Pulumi's plugins are in groups of their own, and are
    /// spared.
    pub fn signal_group(self, signal: Signal) {
        let _ = killpg(self.0, signal);
    }

    /// Signals the providers, which are all the session's processes except its leader and those that run a Pulumi
    /// program. Returns whether any process was signalled.
    pub fn signal_providers(self, signal: Signal) -> bool {
        let providers: Vec<_> = self
            .members()
            .filter(|pid| *pid != self.0 && !runs_pulumi_program(*pid))
            .collect();
        let mut has_signalled = false;
        for pid in providers {
            has_signalled |= kill(pid, signal).is_ok();
        }
        has_signalled
    }

    /// Signals every process of the session. The leader's group goes first and at once, so that the leader never sees
    /// its children die.
    pub fn signal_all(self, signal: Signal) {
        let _ = killpg(self.0, signal);
        for pid in self.members() {
            if getpgid(Some(pid)) != Ok(self.0) {
                let _ = kill(pid, signal);
            }
        }
    }

    pub fn members(self) -> impl Iterator<Item = Pid> {
        super::listing::all()
            .filter(move |(_, session)| *session == self.0)
            .map(|(pid, _)| pid)
    }
}

/// Whether a process is in the process group of a language host, which is Pulumi's process that runs the program. False
/// if the process has gone, or there is no `/proc`.
fn runs_pulumi_program(pid: Pid) -> bool {
    let Ok(group) = getpgid(Some(pid)) else {
        return false;
    };
    let Ok(command_line) = std::fs::read_to_string(format!("/proc/{group}/cmdline")) else {
        return false;
    };
    let program = command_line.split('\0').next().unwrap_or_default();
    program.contains("pulumi-language-")
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

    use super::*;

    /// The pipe closes only when the last process that holds it has died.
    #[tokio::test]
    async fn dropping_a_session_kills_a_grandchild_in_another_process_group() {
        let reaper = Arc::new(Reaper::start().unwrap());
        let mut command = clean_command(Path::new("bash"), reaper.scratch());
        command.args(["-c", "set -m; sleep 1000 & echo ready; wait"]);
        let mut session = Session::spawn(command, Role::Engine, &reaper).unwrap();
        let mut output = BufReader::new(session.child.stdout.take().unwrap());
        output.read_line(&mut String::new()).await.unwrap();
        drop(session);
        assert_eq!(output.read_to_end(&mut Vec::new()).await.unwrap(), 0);
    }

    #[tokio::test]
    async fn a_child_sees_none_of_the_users_environment() {
        let reaper = Reaper::start().unwrap();
        let output = clean_command(Path::new("env"), reaper.scratch())
            .output()
            .await
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        let names: Vec<_> = text
            .lines()
            .filter_map(|line| line.split('=').next())
            .collect();
        assert_eq!(
            names,
            [
                "AWS_EC2_METADATA_DISABLED",
                "CHECKPOINT_DISABLE",
                "HOME",
                "LANG",
                "PATH",
                "TMPDIR"
            ]
        );
    }
}
