//! The thread that finds cases which are only waiting for a timer, and moves their clocks on to it.
//!
//! A call that is still connecting, or whose bytes lie in a socket's buffer, leaves its sender asleep just as
//! a timer does. But then its receiver is runnable. So a case is only waiting if there is one moment at which
//! no thread of its processes, and no thread of the harness, can run.
//!
//! A *look* is one check of one case, and a *skip* is a jump of its clock. A `Wait` lists an idle case's nearest timer
//! and its *sessions*, each of which is an engine or a provider with the processes that it started.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use itertools::Itertools;
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::case_clock::{Clock, Wait};
use super::linux::{self, Asleep};

/// How often waiting cases are looked at, and how often to see whether there are any.
const TICK: Duration = Duration::from_millis(1);
const IDLE_TICK: Duration = Duration::from_millis(10);
/// A timer that is nearer than this is left to run out by itself.
const SHORTEST_SKIP: Duration = Duration::from_millis(5);

/// Moves the clocks of waiting cases. The process has only one timekeeper, since two would each see the other's thread
/// running, and conclude that the harness is busy.
pub struct Timekeeper {
    new_clocks: Mutex<Vec<Weak<Clock>>>,
}

impl Timekeeper {
    /// Returns the timekeeper, and starts its thread on first use. Fails, with the reason, on a machine where the clock
    /// of a child cannot be moved.
    pub fn get() -> Result<&'static Self, &'static io::Error> {
        static STARTED: OnceLock<io::Result<()>> = OnceLock::new();
        static KEEPER: Timekeeper = Timekeeper {
            new_clocks: Mutex::new(Vec::new()),
        };
        let started = STARTED.get_or_init(|| {
            linux::probe()?;
            let builder = thread::Builder::new().name("timekeeper".into());
            builder.spawn(|| KEEPER.run())?;
            Ok(())
        });
        match started {
            Ok(()) => Ok(&KEEPER),
            Err(error) => Err(error),
        }
    }

    /// Makes a clock that this timekeeper moves, for as long as the clock lives.
    pub fn new_clock(&self) -> Arc<Clock> {
        let clock = Arc::default();
        self.new_clocks.lock().push(Arc::downgrade(&clock));
        clock
    }

    /// The timekeeper's loop, which never ends. It checks each live clock in turn, and does so more often after a skip.
    fn run(&self) {
        let mut cases: Vec<(Weak<Clock>, Watch)> = Vec::new();
        loop {
            for clock in self.new_clocks.lock().drain(..) {
                cases.push((clock, Watch::default()));
            }
            cases.retain(|(clock, _)| clock.strong_count() > 0);
            let mut pause = IDLE_TICK;
            for (clock, watch) in &mut cases {
                if let Some(clock) = clock.upgrade()
                    && watch.look(&clock)
                {
                    pause = TICK;
                }
            }
            thread::sleep(pause);
        }
    }
}

/// What the timekeeper remembers of one case between two looks.
#[derive(Default)]
struct Watch {
    /// The CPU time of each of its processes at the last look.
    cpu: Vec<(Pid, Duration)>,
    /// When the timekeeper last woke the case's processes. They have set their timeouts since then.
    woken: Option<Instant>,
    /// Whether each program that has been seen is written in Go.
    is_go: HashMap<PathBuf, bool>,
}

/// A sleeping Go process, whose next timer can be seen and whose clock can be moved.
struct GoProcess {
    pid: Pid,
    asleep: Asleep,
}

impl Watch {
    /// Skips the case's clock ahead if the case is only waiting. Returns whether its processes were woken recently, in
    /// which case the timekeeper should check again soon.
    fn look(&mut self, clock: &Clock) -> bool {
        let Some(wait) = clock.wait() else {
            return false;
        };
        let mut pids = BTreeSet::new();
        pids.extend(wait.sessions.iter().map(|session| session.leader()));
        pids.extend(self.cpu.iter().map(|(pid, _)| *pid));
        let cpu = cpu_times(pids.into_iter());
        // Unchanged CPU times are only a cheap first test, which saves inspecting every thread of a busy case.
        let is_idle = cpu == self.cpu;
        self.cpu = cpu;
        if is_idle {
            self.skip(clock, &wait);
        }
        // One skip is often followed by many more.
        self.woken
            .is_some_and(|woken| woken.elapsed() < 5 * IDLE_TICK)
    }

    /// If the case and all its processes are asleep, moves their clocks on to the nearest timer, and wakes the
    /// processes.
    ///
    /// Does nothing if any process or harness thread can run, if a process has gone, or if the case resumed work or
    /// changed its sessions meanwhile. Also does nothing if a process may have a timer that cannot be seen, unless that
    /// process is known to be waiting for a provider.
    fn skip(&mut self, clock: &Clock, wait: &Wait) {
        let mut members = Vec::new();
        for session in &wait.sessions {
            members.extend(session.members().map(|pid| (*session, pid)));
        }
        let pids: Vec<_> = members.iter().map(|(_, pid)| *pid).sorted().collect();
        self.cpu = cpu_times(pids.iter().copied());
        let harness_is_idle = || linux::others_are_asleep() && clock.wait().is_some();
        let Some(asleep) = all_asleep(&pids, harness_is_idle) else {
            return;
        };
        // The case may have moved on while its processes were looked at.
        let Some(wait) = clock.wait().filter(|now| now.sessions == wait.sessions) else {
            return;
        };

        let mut processes = Vec::new();
        for (pid, asleep) in pids.into_iter().zip(asleep) {
            if asleep.has_no_timers {
                continue;
            }
            let Some(is_go) = self.runs_go(pid) else {
                return;
            };
            let awaits_provider = wait
                .awaiting_providers
                .iter()
                .any(|session| members.contains(&(*session, pid)));
            if is_go && !asleep.has_hidden_timers {
                processes.push(GoProcess { pid, asleep });
            } else if !awaits_provider {
                // The process may be waiting for a timer that cannot be seen.
                return;
            }
        }
        self.skip_to_nearest_timer(clock, &wait, &processes);
    }

    /// Moves the clocks of the case and of its Go processes forward to the nearest timer, and wakes the processes so
    /// that they check their timers. An engine's timers may be overshot by `Wait::leeway`.
    ///
    /// If the timer is nearer than `SHORTEST_SKIP`, the processes are only woken. Nothing is moved or woken if there is
    /// no timer, or if a process's clock cannot be opened.
    fn skip_to_nearest_timer(&mut self, clock: &Clock, wait: &Wait, processes: &[GoProcess]) {
        let since_woken = match self.woken.replace(Instant::now()) {
            Some(woken) => woken.elapsed(),
            None => Duration::MAX,
        };
        let mut nearest = wait.timer.unwrap_or(Duration::MAX);
        for process in processes {
            if let Some(timeout) = process.asleep.timeout {
                // A process set its timeout at some moment since it was last woken, so this never overshoots its timer.
                let left = timeout.saturating_sub(since_woken);
                nearest = nearest.min(left.max(wait.leeway(process.pid)));
            }
        }
        if nearest == Duration::MAX {
            return;
        }
        if nearest >= SHORTEST_SKIP {
            if let Err(error) = advance_all(processes, nearest) {
                tracing::debug!(%error, "a clock could not be moved");
                return;
            }
            tracing::trace!(by = ?nearest, "skipping");
            clock.skip(nearest);
        }
        for process in processes {
            process.asleep.wake(process.pid);
        }
    }

    /// Whether a process's program is written in Go. Returns `None` if the process has gone.
    fn runs_go(&mut self, pid: Pid) -> Option<bool> {
        let program = linux::program(pid)?;
        Some(
            *self
                .is_go
                .entry(program)
                .or_insert_with(|| linux::is_go(pid)),
        )
    }
}

/// Moves the clocks of the processes on. If any clock cannot be opened, this fails and moves none. A failure to move an
/// opened clock is only logged.
fn advance_all(processes: &[GoProcess], by: Duration) -> io::Result<()> {
    let mut clocks = Vec::new();
    for process in processes {
        clocks.push(linux::ProcessClock::open(process.pid)?);
    }
    for clock in clocks {
        if let Err(error) = clock.advance(by) {
            tracing::debug!(%error, "a clock could not be moved");
        }
    }
    Ok(())
}

/// Describes how each process sleeps. Returns `None` unless `meanwhile` returns true and every process slept throughout
/// that call.
fn all_asleep(pids: &[Pid], meanwhile: impl Fn() -> bool) -> Option<Vec<Asleep>> {
    let cpu_before = cpu_times(pids.iter().copied());
    how_each_sleeps(pids)?;
    if !meanwhile() {
        return None;
    }
    // A thread that was woken since the first look is still runnable, or else has used some CPU time.
    let asleep = how_each_sleeps(pids)?;
    if cpu_times(pids.iter().copied()) != cpu_before {
        return None;
    }
    Some(asleep)
}

/// Describes how each of the processes sleeps. Returns `None` if any of them can run.
fn how_each_sleeps(pids: &[Pid]) -> Option<Vec<Asleep>> {
    pids.iter().map(|pid| linux::asleep(*pid)).collect()
}

/// The CPU time of each of the processes that still exists.
fn cpu_times(pids: impl Iterator<Item = Pid>) -> Vec<(Pid, Duration)> {
    pids.filter_map(|pid| Some((pid, linux::cpu_time(pid)?)))
        .collect()
}
