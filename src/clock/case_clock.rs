//! The one clock of a case. It runs with real time, and also jumps when the case is only waiting.
//!
//! A *skip* is one such jump, which the *timekeeper* thread makes. An *activity* is something that the case is doing
//! now, such as working or sleeping on a timer, and lasts until its `Guard` is dropped. A *session* is a Unix session:
//! a child process, its *leader*, with everything that the child starts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use nix::unistd::Pid;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::support::SessionId;

pub struct Clock {
    started: Instant,
    /// The sum of all skips.
    skipped: watch::Sender<Duration>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What the case is doing now. Each activity is keyed by the id in the `Guard` that ends it.
    activities: BTreeMap<u64, Activity>,
    next_id: u64,
    /// When the case last took up some work, such as a call.
    last_work: Duration,
    /// The real time of each skip, with the sum of all skips up to it.
    skips: Vec<(Instant, Duration)>,
}

#[derive(Clone, Copy)]
enum Activity {
    Working,
    Waiting,
    Timer(Instant),
    Engine(SessionId),
    Provider(SessionId),
    AwaitingProviders(SessionId),
}

/// What an idle case is waiting for.
#[derive(Default)]
pub(super) struct Wait {
    /// The time to the first of the harness's own timers.
    pub timer: Option<Duration>,
    pub sessions: Vec<SessionId>,
    /// The sessions whose processes are known to be waiting for a provider, whatever they are written in.
    pub awaiting_providers: Vec<SessionId>,
    engines: Vec<SessionId>,
    /// The time since the case last began some work, such as a call.
    quiet: Duration,
}

impl Wait {
    /// How far the clock may jump even if that passes a timer of the process `pid`. Only an engine has any leeway,
    /// since its timers tick several times a second and would keep every jump short.
    ///
    /// While the engine waits for a provider, those timers only print progress, so any jump is allowed. Otherwise they
    /// may fire late by a quarter of the time for which the case has been quiet.
    pub fn leeway(&self, pid: Pid) -> Duration {
        match self.engines.iter().find(|engine| engine.leader() == pid) {
            Some(engine) if self.awaiting_providers.contains(engine) => Duration::MAX,
            Some(_) => self.quiet / 4,
            None => Duration::ZERO,
        }
    }
}

/// Ends an activity when it is dropped.
#[must_use]
pub struct Guard {
    clock: Arc<Clock>,
    activity_id: u64,
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.clock.state.lock().activities.remove(&self.activity_id);
    }
}

impl Default for Clock {
    /// A clock keeps to real time unless a timekeeper moves it.
    fn default() -> Self {
        Self {
            started: Instant::now(),
            skipped: watch::Sender::default(),
            state: Mutex::default(),
        }
    }
}

impl Clock {
    pub fn now(&self) -> Instant {
        Instant::now() + self.skipped()
    }

    pub fn skipped(&self) -> Duration {
        *self.skipped.borrow()
    }

    /// The time that a user would have waited since the case started.
    pub fn elapsed(&self) -> Duration {
        self.now() - self.started
    }

    /// Converts a child's wall-clock timestamp to the time since the case started, on this clock. Skips do not move the
    /// wall clock, so those that came before the timestamp are added.
    pub fn elapsed_at(&self, time: SystemTime) -> Duration {
        let age = time.elapsed().unwrap_or_default();
        let real = self.started.elapsed().saturating_sub(age);
        let skips = &self.state.lock().skips;
        let earlier_count =
            skips.partition_point(|(skipped_at, _)| *skipped_at <= self.started + real);
        match skips[..earlier_count].last() {
            Some((_, skipped_by_then)) => real + *skipped_by_then,
            None => real,
        }
    }

    /// Sleeps on this clock, so that a skip shortens the sleep. A duration too long to represent sleeps for ever.
    pub async fn sleep(self: &Arc<Self>, duration: Duration) {
        let Some(end) = self.now().checked_add(duration) else {
            return std::future::pending().await;
        };
        let _timer = self.begin(Activity::Timer(end));
        let mut skips = self.skipped.subscribe();
        while self.now() < end {
            let _ = tokio::time::timeout(end - self.now(), skips.changed()).await;
        }
    }

    /// Runs `work` for at most `limit` on this clock. Returns `None` if the time ran out first.
    pub async fn timeout<T>(
        self: &Arc<Self>,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.sleep(limit) => None,
        }
    }

    /// Keeps the clock from jumping while the case waits for something that is not a timer, such as the cloud.
    pub fn working(self: &Arc<Self>) -> Guard {
        self.state.lock().last_work = self.elapsed();
        self.begin(Activity::Working)
    }

    /// Marks the case as waiting until the guard is dropped, which lets the clock jump. A case counts as working by
    /// default, so that an unforeseen wait is never skipped. Each guard cancels that default, or one `working` guard.
    pub fn waiting(self: &Arc<Self>) -> Guard {
        self.begin(Activity::Waiting)
    }

    /// Puts an engine and every process that it starts on this clock, until the guard is dropped. Their timers then
    /// limit each jump, and their own clocks jump too.
    pub fn drive_engine(self: &Arc<Self>, session: SessionId) -> Guard {
        self.state.lock().last_work = self.elapsed();
        self.begin(Activity::Engine(session))
    }

    /// Puts a provider that the harness started on this clock, until the guard is dropped.
    pub fn drive_provider(self: &Arc<Self>, session: SessionId) -> Guard {
        self.begin(Activity::Provider(session))
    }

    /// Marks the session's processes as waiting for a provider, until the guard is dropped. Without this mark, a
    /// process that is not written in Go keeps the clock from jumping, since it may have a timer that the harness
    /// cannot see.
    pub fn awaiting_provider(self: &Arc<Self>, session: SessionId) -> Guard {
        self.begin(Activity::AwaitingProviders(session))
    }

    /// Records an activity, and returns the guard that ends it.
    fn begin(self: &Arc<Self>, activity: Activity) -> Guard {
        let state = &mut *self.state.lock();
        state.next_id += 1;
        state.activities.insert(state.next_id, activity);
        Guard {
            clock: self.clone(),
            activity_id: state.next_id,
        }
    }

    /// Describes what the case is waiting for. Returns `None` while the case is working, when the clock must not jump.
    pub(super) fn wait(&self) -> Option<Wait> {
        let now = self.now();
        let mut wait = Wait::default();
        // The case counts as working by default, so the count starts at one. Each `Waiting` cancels one.
        let mut work = 1;
        let state = self.state.lock();
        wait.quiet = self.elapsed().saturating_sub(state.last_work);
        for activity in state.activities.values() {
            match *activity {
                Activity::Working => work += 1,
                Activity::Waiting => work -= 1,
                Activity::Timer(end) => {
                    let left = end - now;
                    if wait.timer.is_none_or(|nearest| left < nearest) {
                        wait.timer = Some(left);
                    }
                }
                Activity::Engine(session) => {
                    wait.sessions.push(session);
                    wait.engines.push(session);
                }
                Activity::Provider(session) => wait.sessions.push(session),
                Activity::AwaitingProviders(session) => wait.awaiting_providers.push(session),
            }
        }
        if work > 0 {
            return None;
        }
        Some(wait)
    }

    /// Moves this clock forward until `elapsed` has passed since the case started. No process may be on the clock.
    pub fn skip_to(&self, elapsed: Duration) {
        if let Some(ahead) = elapsed.checked_sub(self.elapsed()) {
            self.skip(ahead);
        }
    }

    /// Moves this clock forward, and wakes the tasks that sleep on it. The processes' own clocks are not touched.
    pub(super) fn skip(&self, by: Duration) {
        self.state
            .lock()
            .skips
            .push((Instant::now(), self.skipped() + by));
        self.skipped.send_modify(|skipped| *skipped += by);
    }
}
