//! The one clock of a case. It runs with real time, and also jumps when the case is only waiting.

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
    /// What the case is doing now, by the id of each one's guard.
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

/// What a case that has no work in hand is waiting for.
#[derive(Default)]
pub(super) struct Wait {
    /// The time to the first of the harness's own timers.
    pub timer: Option<Duration>,
    pub sessions: Vec<SessionId>,
    /// The sessions whose processes are known to be waiting for a provider, whatever they are written in.
    pub awaiting_providers: Vec<SessionId>,
    engines: Vec<SessionId>,
    /// The time since the case last had work in hand.
    quiet: Duration,
}

impl Wait {
    /// How far the clock may jump whatever timers a process has. An engine's timers tick several times a second.
    /// While the engine waits for a provider they only print progress, so any jump is allowed. Otherwise they may be
    /// late by a quarter of the time for which the case has been quiet.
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

    /// Places a child's own timestamp on this clock. Skips leave the wall clock alone.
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

    /// Sleeps on this clock, so that a skip shortens the sleep.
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

    /// Lets the clock jump. A case counts as working until it says this, so a wait that nobody has thought
    /// of is never skipped. Each guard makes up for one from `working`, or for the case's own work.
    pub fn waiting(self: &Arc<Self>) -> Guard {
        self.begin(Activity::Waiting)
    }

    /// Puts an engine that the harness started on this clock, with all that it starts.
    pub fn drive_engine(self: &Arc<Self>, session: SessionId) -> Guard {
        self.state.lock().last_work = self.elapsed();
        self.begin(Activity::Engine(session))
    }

    pub fn drive_provider(self: &Arc<Self>, session: SessionId) -> Guard {
        self.begin(Activity::Provider(session))
    }

    /// Says that the session is waiting for a provider. Otherwise a process that is not written in Go keeps
    /// the clock from jumping, since it may be waiting for a timer that the harness cannot see.
    pub fn awaiting_provider(self: &Arc<Self>, session: SessionId) -> Guard {
        self.begin(Activity::AwaitingProviders(session))
    }

    fn begin(self: &Arc<Self>, activity: Activity) -> Guard {
        let state = &mut *self.state.lock();
        state.next_id += 1;
        state.activities.insert(state.next_id, activity);
        Guard {
            clock: self.clone(),
            activity_id: state.next_id,
        }
    }

    /// What the case is waiting for. Returns `None` while the case has work in hand.
    pub(super) fn wait(&self) -> Option<Wait> {
        let now = self.now();
        let mut wait = Wait::default();
        // The case's own work counts as one, until a `Waiting` makes up for it.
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

    pub(super) fn skip(&self, by: Duration) {
        self.state
            .lock()
            .skips
            .push((Instant::now(), self.skipped() + by));
        self.skipped.send_modify(|skipped| *skipped += by);
    }
}
