//! The commands that the trials of one program have run, kept so that a later trial need not run them again.
//!
//! A *precedent* is one such command, with every call that it made and the state that it left. It is filed under a
//! digest of all that it started from. `replay.rs` makes precedents and follows them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::backend::{Seed, random_account_id};
use crate::engine::{Checkpoint, Executed};
use crate::history::{Entry, Seconds};
use crate::proxy::Transcribed;

/// How far ahead of the real time a seeded account's time starts. Providers cope with a cloud whose clock is ahead, but
/// some ignore an event from before their own call. So precedents are given up before the real time catches up.
const HEAD_START: Duration = Duration::from_mins(30);
/// How much of the head start is left for the trials that are running when precedents are given up.
const MARGIN: Duration = Duration::from_mins(10);
/// Once a program's precedents have this many calls, the one that was used least recently is forgotten.
const MOST_CALLS: usize = 2000;

pub(super) struct Precedent {
    /// When the command began and ended, on the clock of the case that ran it.
    pub started: Seconds,
    pub ended: Seconds,
    /// The calls, in the order in which the cloud served them.
    pub calls: Vec<Transcribed>,
    /// What the case's history recorded while the command ran.
    pub entries: Vec<Entry>,
    pub executed: Executed,
    pub state: Checkpoint,
    /// The secrets that the case knew of afterwards. Some show only in a plan.
    pub secrets: Vec<String>,
}

/// The precedents that cases may share, since they all have one prefix and one seed.
pub struct Precedents {
    pub(super) prefix: String,
    pub(super) seed: Seed,
    filed: Mutex<Filed>,
}

#[derive(Default)]
struct Filed {
    /// The precedent that was used least recently is first.
    precedents: indexmap::IndexMap<String, Arc<Precedent>>,
    /// The keys of the commands whose responses did not repeat.
    unrepeatable: HashSet<String>,
}

impl Default for Precedents {
    fn default() -> Self {
        Self {
            prefix: random_prefix(),
            seed: Seed {
                account: random_account_id(),
                start: SystemTime::now() + HEAD_START,
            },
            filed: Mutex::default(),
        }
    }
}

impl Precedents {
    /// Whether the real time is about to catch up with the seed's, so that no further case should use these.
    pub fn have_expired(&self) -> bool {
        SystemTime::now() + MARGIN > self.seed.start
    }

    pub(super) fn find(&self, key: &str) -> Option<Arc<Precedent>> {
        let precedents = &mut self.filed.lock().precedents;
        let index = precedents.get_index_of(key)?;
        precedents.move_index(index, precedents.len() - 1);
        precedents.get(key).cloned()
    }

    pub(super) fn file(&self, key: String, precedent: Precedent) {
        let mut filed = self.filed.lock();
        if filed.unrepeatable.contains(&key) || precedent.calls.len() > MOST_CALLS / 2 {
            return;
        }
        let precedents = &mut filed.precedents;
        precedents.insert(key, Arc::new(precedent));
        // A command with no call still takes room.
        let size = |precedent: &Arc<Precedent>| precedent.calls.len() + 1;
        while precedents.values().map(size).sum::<usize>() > MOST_CALLS {
            precedents.shift_remove_index(0);
        }
    }

    /// Forgets a precedent, and files no other under its key.
    pub(super) fn mark_unrepeatable(&self, key: String) {
        let mut filed = self.filed.lock();
        filed.precedents.shift_remove(&key);
        filed.unrepeatable.insert(key);
    }
}

/// A new start for the names that a case gives to its objects.
pub(super) fn random_prefix() -> String {
    format!("sq-{:08x}", rand::random::<u32>())
}
