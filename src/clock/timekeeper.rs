//! The thread that finds cases which are only waiting for a timer, and moves their clocks on to it.
//!
//! A call that is still connecting, or whose bytes lie in a socket's buffer, leaves its sender asleep just as
//! a timer does. But then its receiver is runnable. So a case is only waiting if there is one moment at which
//! no thread of its processes, and no thread of the harness, can run.

use std::collections::HashMap;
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

/// There is one for the whole process, since each of two would take the other for work in hand.
pub struct Timekeeper {
    new_clocks: Mutex<Vec<Weak<Clock>>>,
}

impl Timekeeper {
    /// Fails, with the reason, on a machine where the clock of a child cannot be moved.
    pub fn get() -> Result<&'static Self, &'static io::Error> {
        static STARTED: OnceLock<io::Result<()>> = OnceLock::new();
        static KEEPER: Timekeeper = Timekeeper {
            new_clocks: Mutex::new(Vec::new()),
        };
        let start = || {
            thread::Builder::new()
                .name("timekeeper".into())
                .spawn(|| KEEPER.run())
                .map(drop)
        };
        STARTED
            .get_or_init(|| linux::probe().and_then(|()| start()))
            .as_ref()
            .map(|()| &KEEPER)
    }

    pub fn new_clock(&self) -> Arc<Clock> {
        let clock = Arc::default();
        self.new_clocks.lock().push(Arc::downgrade(&clock));
        clock
    }

    fn run(&self) {
        let mut cases = Vec::new();
        loop {
            cases.extend(
                self.new_clocks
                    .lock()
                    .drain(..)
                    .map(|clock| (clock, Watch::default())),
            );
            let mut pause = IDLE_TICK;
            cases.retain_mut(|(clock, watch)| {
                let Some(clock) = clock.upgrade() else {
                    return false;
                };
                if watch.look(&clock) {
                    pause = TICK;
                }
                true
            });
            thread::sleep(pause);
        }
    }
}

/// What the timekeeper remembers of one case between two looks.
#[derive(Default)]
struct Watch {
    /// The CPU time of each of its processes at the last look.
    cpu: Vec<(Pid, Duration)>,
    /// When its processes were last woken. They have set their timers since.
    woken: Option<Instant>,
    is_go: HashMap<PathBuf, bool>,
}

impl Watch {
    /// Says whether the case is worth another look soon.
    fn look(&mut self, clock: &Clock) -> bool {
        let Some(wait) = clock.wait() else {
            return false;
        };
        let leaders = wait.sessions.iter().map(|session| session.leader());
        let cpu = cpu_times(
            leaders
                .chain(self.cpu.iter().map(|(pid, _)| *pid))
                .sorted()
                .dedup(),
        );
        // This is only a cheap filter, which spares a busy case the look at each of its threads.
        if std::mem::replace(&mut self.cpu, cpu) == self.cpu {
            self.skip(clock, &wait);
        }
        // One skip is often followed by many more.
        self.woken.is_some_and(|at| at.elapsed() < 5 * IDLE_TICK)
    }

    fn skip(&mut self, clock: &Clock, wait: &Wait) -> Option<()> {
        let members: Vec<_> = wait
            .sessions
            .iter()
            .flat_map(|it| it.members().map(move |pid| (*it, pid)))
            .collect();
        let pids: Vec<_> = members.iter().map(|(_, pid)| *pid).sorted().collect();
        self.cpu = cpu_times(pids.iter().copied());
        let asleep = all_asleep(&pids, || {
            linux::others_are_asleep() && clock.wait().is_some()
        })?;

        let wait = clock.wait().filter(|now| now.sessions == wait.sessions)?;
        let mut go = Vec::new();
        for (pid, asleep) in pids
            .into_iter()
            .zip(asleep)
            .filter(|(_, asleep)| !asleep.has_no_timers)
        {
            let program = linux::program(pid)?;
            if *self
                .is_go
                .entry(program)
                .or_insert_with(|| linux::is_go(pid))
                && !asleep.has_hidden_timers
            {
                go.push((pid, asleep));
            } else if !wait
                .awaiting_providers
                .iter()
                .any(|session| members.contains(&(*session, pid)))
            {
                return None;
            }
        }
        // A process set its timeout at some moment since it was last woken, so this never overshoots its timer.
        let since_woken = self
            .woken
            .replace(Instant::now())
            .map_or(Duration::MAX, |at| at.elapsed());
        let timer = |(pid, asleep): &(Pid, Asleep)| {
            Some(
                asleep
                    .timeout?
                    .saturating_sub(since_woken)
                    .max(wait.leeway(*pid)),
            )
        };
        let timers = go.iter().filter_map(timer);
        let by = timers
            .chain(wait.timer)
            .min()
            .filter(|by| *by < Duration::MAX)?;

        if by >= SHORTEST_SKIP {
            let failed = |error| tracing::debug!(%error, "a clock could not be moved");
            let clocks: Vec<_> = go
                .iter()
                .map(|(pid, _)| linux::ProcessClock::open(*pid))
                .try_collect()
                .map_err(failed)
                .ok()?;
            clocks
                .iter()
                .for_each(|process| process.advance(by).unwrap_or_else(failed));
            tracing::trace!(?by, "skipping");
            clock.skip(by);
        }
        go.iter().for_each(|(pid, asleep)| asleep.wake(*pid));
        Some(())
    }
}

/// How each process sleeps, if all of them slept throughout `meanwhile`, and that held too.
fn all_asleep(pids: &[Pid], meanwhile: impl Fn() -> bool) -> Option<Vec<Asleep>> {
    let look = || {
        pids.iter()
            .map(|pid| linux::asleep(*pid))
            .collect::<Option<Vec<_>>>()
    };
    let cpu_before = cpu_times(pids.iter().copied());
    look().filter(|_| meanwhile())?;
    // A thread that was woken since the first look is still runnable, or else has used some CPU time.
    look().filter(|_| cpu_times(pids.iter().copied()) == cpu_before)
}

fn cpu_times(pids: impl Iterator<Item = Pid>) -> Vec<(Pid, Duration)> {
    pids.filter_map(|pid| Some((pid, linux::cpu_time(pid)?)))
        .collect()
}
