//! Lists the machine's processes.

use nix::unistd::{Pid, getsid};

/// The id of every process, with the id of its Unix session. A process that ends meanwhile is left out.
pub(super) fn all() -> impl Iterator<Item = (Pid, Pid)> {
    all_processes()
        .into_iter()
        .map(Pid::from_raw)
        .filter_map(|pid| Some((pid, getsid(Some(pid)).ok()?)))
}

#[cfg(target_os = "linux")]
fn all_processes() -> Vec<i32> {
    let Ok(entries) = std::fs::read_dir("/proc") else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn all_processes() -> Vec<i32> {
    let listing = std::process::Command::new("/bin/ps")
        .args(["-A", "-o", "pid="])
        .output();
    let text = listing.map(|listing| listing.stdout).unwrap_or_default();
    String::from_utf8_lossy(&text)
        .split_whitespace()
        .filter_map(|pid| pid.parse().ok())
        .collect()
}
