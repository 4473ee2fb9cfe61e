//! Decides when the next case may start: when there is idle CPU and room in memory. Providers sleep a
//! lot, so that is often many more cases than cores.
//!
//! The *budget* here is the memory that the run may use. `fixed` is the memory that does not grow with the number of
//! cases, and `engine` and `provider` are the most that one such process has been seen to hold. A *window* is the time
//! between two measurements.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Notify};

use crate::plugin::Pool;
use crate::support::{Reaper, Role, Usage, free_bytes, idle_time};

const WINDOW: Duration = Duration::from_millis(250);
/// A further case starts only if this many cores are idle. Busy cases leave less than this unused anyway.
const IDLE_CORES: f64 = 0.5;
const MIB: u64 = 1 << 20;

/// Guesses that hold until more has been measured: the harness, the emulator and the programs' shared
/// pages; one engine, and one that has started its own providers; one warm provider.
const FIXED: u64 = 700 * MIB;
const ENGINE: u64 = 60 * MIB;
const PLAIN_ENGINE: u64 = 700 * MIB;
const PROVIDER: u64 = 200 * MIB;
/// The budget where free memory cannot be read.
const DEFAULT_BUDGET: u64 = 4096 * MIB;

pub(super) struct Scheduler {
    reaper: Arc<Reaper>,
    pool: Arc<Pool>,
    /// Held by the case at the head of the queue, so cases start in order.
    load: Mutex<Load>,
    running: Arc<Running>,
}

#[derive(Default)]
struct Running {
    count: AtomicUsize,
    ended: Notify,
}

/// Counts a case as running until it is dropped.
pub(super) struct Permit(Arc<Running>);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.count.fetch_sub(1, Ordering::SeqCst);
        self.0.ended.notify_one();
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub cores: usize,
    pub jobs: Option<usize>,
    pub memory: Option<u64>,
    pub isolated: bool,
}

/// The peaks seen so far, and the last window's idle CPU.
struct Load {
    limits: Limits,
    budget: u64,
    fixed: u64,
    engine: u64,
    provider: u64,
    /// What all processes hold now.
    total: u64,
    /// `None` where it cannot be measured.
    idle_cores: Option<f64>,
    free: Option<u64>,
    last: Option<Reading>,
}

struct Reading {
    at: Instant,
    used: Duration,
    idle: Duration,
}

impl Scheduler {
    pub fn new(limits: Limits, reaper: Arc<Reaper>, pool: Arc<Pool>) -> Self {
        Self {
            load: Mutex::new(Load::new(limits, free_bytes())),
            reaper,
            pool,
            running: Arc::default(),
        }
    }

    /// Waits until there is room for one more case.
    pub async fn turn(&self) -> Permit {
        let mut load = self.load.lock().await;
        loop {
            if load.is_stale() {
                load.measure(&self.reaper);
                // The pool may keep one warm provider for each case that fits, and none if memory is full.
                let warm_providers = if load.is_full() { 0 } else { load.capacity() };
                self.pool.limit(warm_providers);
            }
            if load.admit(self.running.count.load(Ordering::SeqCst)) {
                self.running.count.fetch_add(1, Ordering::SeqCst);
                return Permit(self.running.clone());
            }
            let _ = tokio::time::timeout(WINDOW, self.running.ended.notified()).await;
        }
    }
}

impl Load {
    fn new(limits: Limits, free: Option<u64>) -> Self {
        let (engine, provider) = if limits.isolated {
            (PLAIN_ENGINE, 0)
        } else {
            (ENGINE, PROVIDER)
        };
        let budget = limits
            .memory
            .or(free.map(|free| free / 4 * 3))
            .unwrap_or(DEFAULT_BUDGET);
        Self {
            limits,
            budget,
            fixed: FIXED,
            engine,
            provider,
            total: 0,
            idle_cores: None,
            free,
            last: None,
        }
    }

    /// Whether it is time to measure again.
    fn is_stale(&self) -> bool {
        self.last
            .as_ref()
            .is_none_or(|last| last.at.elapsed() >= WINDOW)
    }

    /// The memory to allow for one case. Samples miss peaks, so each case is given a quarter more than the most that
    /// was seen.
    fn case_bytes(&self) -> u64 {
        (self.engine + self.provider) / 4 * 5
    }

    /// How many cases fit in the budget. One always runs.
    fn capacity(&self) -> usize {
        (self.budget.saturating_sub(self.fixed) / self.case_bytes()).max(1) as usize
    }

    /// Whether one more case would exceed the memory budget, going by the measured total. `capacity` alone would miss
    /// that cases with several providers use more than the allowance for one case.
    fn is_full(&self) -> bool {
        self.total + self.case_bytes() > self.budget
    }

    /// Decides whether another case may start, given how many are `running`. Within the limits of memory and `--jobs`,
    /// one case for each core starts at once. Beyond that, each measurement that shows idle CPU admits one more case. A
    /// case always starts if none is running. Where idle CPU cannot be measured, the limit is `--jobs`, or else two
    /// cases for each core.
    fn admit(&mut self, running: usize) -> bool {
        let Limits { cores, jobs, .. } = self.limits;
        let has_memory = running < self.capacity()
            && !self.is_full()
            && self.free.is_none_or(|free| free > 2 * self.case_bytes());
        let has_spare_cpu = match self.idle_cores {
            Some(idle) => idle >= IDLE_CORES,
            None => running < jobs.unwrap_or(2 * cores),
        };
        let has_cpu = running < cores || has_spare_cpu;
        let is_under_limit = jobs.is_none_or(|jobs| running < jobs);
        let admitted = running == 0 || (has_memory && has_cpu && is_under_limit);
        if admitted && self.idle_cores.is_some() {
            // This case uses up the idle window.
            self.idle_cores = Some(0.0);
        }
        admitted
    }

    /// Reads the memory and CPU time of all the run's processes, and raises the peaks to what they hold now. Also works
    /// out how many cores were idle since the last measurement. Does nothing if the system gives no such figures.
    fn measure(&mut self, reaper: &Reaper) {
        let (Some(harness), Some(idle)) = (Usage::of(nix::unistd::getpid()), idle_time()) else {
            return;
        };
        let sessions = reaper.usage();
        // The processes of one executable share its pages, so those are counted once for each executable.
        let mut shared = HashMap::from([(&harness.program, harness.shared_bytes)]);
        let mut fixed = harness.own_bytes;
        let mut total = harness.own_bytes;
        let mut used = harness.cpu;
        for (role, processes) in &sessions {
            let bytes = processes.iter().map(|process| process.own_bytes).sum();
            total += bytes;
            match role {
                Role::Emulator => fixed += bytes,
                Role::Engine => self.engine = self.engine.max(bytes),
                Role::Provider => self.provider = self.provider.max(bytes),
            }
            for process in processes {
                used += process.cpu;
                let most = shared.entry(&process.program).or_default();
                *most = process.shared_bytes.max(*most);
            }
        }
        let shared: u64 = shared.values().sum();
        self.fixed = self.fixed.max(fixed + shared);
        self.total = total + shared;
        self.free = free_bytes();
        let now = Reading {
            at: Instant::now(),
            used,
            idle,
        };
        let idle_cores = match &self.last {
            Some(last) => now.idle_cores(last, self.limits.cores),
            None => None,
        };
        self.idle_cores = Some(idle_cores.unwrap_or(0.0));
        self.last = Some(now);
    }
}

impl Reading {
    /// How many cores were idle since `earlier`, on average. The result is at most the unused part of this run's
    /// `cores`, since the run may not be allowed on the machine's other cores. Returns `None` if the total CPU time has
    /// fallen, which happens when a process ends.
    fn idle_cores(&self, earlier: &Self, cores: usize) -> Option<f64> {
        let share = |time: Duration| time.div_duration_f64(self.at - earlier.at);
        let unused = cores as f64 - share(self.used.checked_sub(earlier.used)?);
        Some(share(self.idle.checked_sub(earlier.idle)?).min(unused))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits {
        cores: 2,
        jobs: None,
        memory: None,
        isolated: false,
    };

    fn load(limits: Limits, idle_cores: f64) -> Load {
        Load {
            idle_cores: Some(idle_cores),
            ..Load::new(limits, Some(64 << 30))
        }
    }

    #[test]
    fn sleeping_cases_overlap_and_busy_ones_do_not() {
        assert!(load(LIMITS, 0.1).admit(1) && !load(LIMITS, 0.1).admit(2));
        let mut asleep = load(LIMITS, 1.9);
        assert!(asleep.admit(20));
        assert!(!asleep.admit(21), "one idle window admits one case");
    }

    #[test]
    fn jobs_and_memory_cap_an_idle_machine_but_one_case_always_runs() {
        assert!(
            !load(
                Limits {
                    jobs: Some(1),
                    ..LIMITS
                },
                2.0
            )
            .admit(1)
        );
        let budget = |memory| {
            load(
                Limits {
                    memory: Some(memory),
                    ..LIMITS
                },
                2.0,
            )
        };
        assert!(budget(2 << 30).admit(3) && !budget(2 << 30).admit(4));
        assert!(
            !Load {
                total: 2 << 30,
                ..budget(2 << 30)
            }
            .admit(1)
        );
        assert!(budget(1).admit(0) && !budget(1).admit(1));
        assert!(
            !Load {
                free: Some(100 * MIB),
                ..load(LIMITS, 2.0)
            }
            .admit(1)
        );
    }
}
