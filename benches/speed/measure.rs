//! Wall time, CPU time and memory of every process that the benchmark starts, however deep.

use std::fmt;
use std::fs::{read_dir, read_to_string};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};

/// In seconds.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
}

impl Cost {
    pub fn per(self, count: u32) -> Self {
        Self {
            wall: self.wall / f64::from(count),
            cpu: self.cpu / f64::from(count),
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "wall {:6.2} s   CPU {:6.2} s", self.wall, self.cpu)
    }
}

/// A process whose parent dies then becomes ours, so that its CPU time is not lost.
pub fn adopt_orphans() -> Result<()> {
    #[cfg(target_os = "linux")]
    return Ok(nix::sys::prctl::set_child_subreaper(true)?);
    #[cfg(not(target_os = "linux"))]
    anyhow::bail!("the benchmark needs Linux")
}

pub fn measure(work: impl FnOnce() -> Result<()>) -> Result<Cost> {
    let (before, started) = (cpu_so_far()?, Instant::now());
    work()?;
    let wall = started.elapsed().as_secs_f64();
    Ok(Cost {
        wall,
        cpu: cpu_so_far()? - before,
    })
}

pub fn median(costs: impl Iterator<Item = Result<Cost>>) -> Result<Cost> {
    let costs: Vec<_> = costs.collect::<Result<_>>()?;
    Ok(Cost {
        wall: middle(costs.iter().map(|cost| cost.wall)),
        cpu: middle(costs.iter().map(|cost| cost.cpu)),
    })
}

pub fn middle(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Of descendants that have ended, and of those that still run.
fn cpu_so_far() -> Result<f64> {
    while !matches!(
        waitpid(None, Some(WaitPidFlag::WNOHANG)),
        Ok(WaitStatus::StillAlive) | Err(_)
    ) {}
    let ended = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let running: f64 = descendants(std::process::id())
        .into_iter()
        .flat_map(cpu_times)
        .sum();
    Ok((ended.user_time() + ended.system_time()).num_microseconds() as f64 / 1e6 + running)
}

/// The CPU time of a process without its children, in seconds.
pub fn own_cpu(pid: u32) -> f64 {
    cpu_times(pid).into_iter().take(2).sum()
}

/// A process's user and system time, and then those of the children that it has waited for, in seconds.
fn cpu_times(pid: u32) -> Vec<f64> {
    let stat = read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let fields = after_name.split_whitespace().skip(11).take(4);
    fields
        .filter_map(|ticks| Some(ticks.parse::<f64>().ok()? / 100.0))
        .collect()
}

fn descendants(pid: u32) -> Vec<u32> {
    let threads = read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: Vec<_> = threads
        .filter_map(|thread| read_to_string(thread.path().join("children")).ok())
        .collect();
    let children = lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|child| child.parse().ok());
    children
        .flat_map(|child| [vec![child], descendants(child)].concat())
        .collect()
}

/// Peaks in MiB: the harness's resident set, and the proportional sets of all processes together.
#[derive(Default)]
pub struct Memory {
    harness: u64,
    all: u64,
}

impl Memory {
    pub fn peak_during(work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (running, ended) = channel::<()>();
        let sampler = std::thread::spawn(move || {
            let mut peak = Self::default();
            while ended.recv_timeout(Duration::from_millis(250)) == Err(RecvTimeoutError::Timeout) {
                let all = descendants(std::process::id());
                let is_harness = |pid: &&u32| {
                    read_to_string(format!("/proc/{pid}/comm"))
                        .is_ok_and(|name| name == "stackquake\n")
                };
                let harness = all
                    .iter()
                    .filter(is_harness)
                    .map(|pid| kib(*pid, "status", "VmHWM:"))
                    .max();
                peak.harness = peak.harness.max(harness.unwrap_or_default() >> 10);
                peak.all = peak.all.max(
                    all.iter()
                        .map(|pid| kib(*pid, "smaps_rollup", "Pss:"))
                        .sum::<u64>()
                        >> 10,
                );
            }
            peak
        });
        work()?;
        drop(running);
        sampler
            .join()
            .map_err(|_| anyhow::anyhow!("the sampler panicked"))
    }
}

fn kib(pid: u32, file: &str, key: &str) -> u64 {
    let text = read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    text.lines()
        .find_map(|line| {
            line.strip_prefix(key)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .unwrap_or(0)
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "peak: harness {} MiB, all processes {} MiB",
            self.harness, self.all
        )
    }
}
