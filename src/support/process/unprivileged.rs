//! Runs a program that refuses to run as root, as PostgreSQL does, where the harness is root, as in many containers.

use tokio::process::Command;

/// If the harness is root, makes the command see itself as the user `nobody`. It gets a user namespace for that, since
/// as the real `nobody` it could read neither the tool cache nor the run's folder.
#[cfg(target_os = "linux")]
pub fn hide_root(command: &mut Command) {
    use nix::fcntl::{OFlag, open};
    use nix::sys::stat::Mode;

    if !nix::unistd::geteuid().is_root() {
        return;
    }
    let enter_namespace = || {
        // SAFETY: `unshare` takes no pointer.
        nix::errno::Errno::result(unsafe { nix::libc::unshare(nix::libc::CLONE_NEWUSER) })?;
        for (file, text) in [
            (c"/proc/self/setgroups", "deny"),
            (c"/proc/self/uid_map", "65534 0 1"),
            (c"/proc/self/gid_map", "65534 0 1"),
        ] {
            let file = open(file, OFlag::O_WRONLY, Mode::empty())?;
            nix::unistd::write(file, text.as_bytes())?;
        }
        Ok(())
    };
    // SAFETY: the closure allocates nothing, and calls only `unshare`, `open`, `write` and `close`.
    unsafe { command.pre_exec(enter_namespace) };
}

#[cfg(not(target_os = "linux"))]
pub fn hide_root(_command: &mut Command) {}
