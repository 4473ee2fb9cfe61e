//! Stops a provider at one call, and keeps the stacks that it prints.
//!
//! A Go program that gets `SIGQUIT` prints the stack of every goroutine, and exits. A release build does so too.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::check::Lead;
use crate::history::StepId;

pub struct StackProbe {
    lead: Lead,
    /// How many calls with the lead's name its step has made.
    seen: AtomicUsize,
    has_fired: AtomicBool,
    stacks: Mutex<String>,
}

impl StackProbe {
    pub fn new(lead: Lead) -> Self {
        Self {
            lead,
            seen: 0.into(),
            has_fired: false.into(),
            stacks: Mutex::default(),
        }
    }

    /// Counts a call, and says whether it is the one to stop at.
    pub(super) fn fires_at(&self, step: StepId, call: &str) -> bool {
        if step != self.lead.step || call != self.lead.call {
            return false;
        }
        let fires = self.seen.fetch_add(1, Ordering::SeqCst) == self.lead.earlier;
        self.has_fired.fetch_or(fires, Ordering::SeqCst);
        fires
    }

    pub fn has_fired(&self) -> bool {
        self.has_fired.load(Ordering::SeqCst)
    }

    /// Keeps what a provider printed when the probe stopped it.
    pub fn keep(&self, output: &str) {
        *self.stacks.lock() += &format!("{output}\n");
    }

    pub fn stacks(&self) -> String {
        self.stacks.lock().clone()
    }
}
