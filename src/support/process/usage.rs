//! The CPU time and memory of processes and of the machine, from `/proc`. Elsewhere nothing is known.

use std::fs::read_to_string;
use std::time::Duration;

use nix::unistd::{Pid, SysconfVar, sysconf};

/// `/proc` counts time in hundredths of a second on every Linux that Rust supports.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub struct Usage {
    pub program: String,
    /// The process's own CPU time, and that of the children that it has waited for.
    pub cpu: Duration,
    pub own_bytes: u64,
    /// Pages of files, such as its executable, which every process of the program shares.
    pub shared_bytes: u64,
}

impl Usage {
    /// Reads a process's CPU time and memory from `/proc`. Returns `None` if the process is gone, or there is no
    /// `/proc`.
    pub fn of(pid: Pid) -> Option<Self> {
        let stat = read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (_pid, rest) = stat.split_once('(')?;
        let (program, fields) = rest.rsplit_once(')')?;
        // These four fields are the user and system times of the process, and then those of its children.
        let times = fields.split_whitespace().skip(11).take(4);
        let ticks: u64 = times.filter_map(|time| time.parse::<u64>().ok()).sum();
        let page = sysconf(SysconfVar::PAGE_SIZE).ok()??.cast_unsigned();
        let pages = numbers(&read_to_string(format!("/proc/{pid}/statm")).ok()?);
        let [_, resident, shared, ..] = pages[..] else {
            return None;
        };
        Some(Self {
            program: program.to_owned(),
            cpu: TICK.mul_f64(ticks as f64),
            own_bytes: resident.saturating_sub(shared) * page,
            shared_bytes: shared * page,
        })
    }
}

/// The total time that all cores have spent idle, waiting for I/O or on low-priority work. `None` without `/proc`.
pub fn idle_time() -> Option<Duration> {
    let ticks = numbers(read_to_string("/proc/stat").ok()?.lines().next()?);
    let [_, nice, _, idle, waiting, ..] = ticks[..] else {
        return None;
    };
    Some(TICK.mul_f64((nice + idle + waiting) as f64))
}

/// The memory available on the machine, or in the container if that is less. `None` without `/proc`.
pub fn free_bytes() -> Option<u64> {
    let machine = value_of("/proc/meminfo", "MemAvailable:")? << 10;
    match free_in_container() {
        Some(container) => Some(container.min(machine)),
        None => Some(machine),
    }
}

/// What is left of the container's memory limit. Returns `None` if there is no limit.
fn free_in_container() -> Option<u64> {
    let limit = *numbers(&read_to_string("/sys/fs/cgroup/memory.max").ok()?).first()?;
    let used = value_of("/sys/fs/cgroup/memory.stat", "anon ")?;
    Some(limit.saturating_sub(used))
}

/// The first number on the line of a file that starts with `key`.
fn value_of(file: &str, key: &str) -> Option<u64> {
    let text = read_to_string(file).ok()?;
    let line = text.lines().find(|line| line.starts_with(key))?;
    numbers(line).first().copied()
}

/// The words of a text that are numbers.
fn numbers(text: &str) -> Vec<u64> {
    text.split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect()
}
