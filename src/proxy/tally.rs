//! Counts the calls that a fault rule has matched, to decide whether it fires on the next.

use std::time::Instant;

use crate::model::{Rule, Span};

/// How far one rule has got in its step.
#[derive(Default)]
pub struct Tally {
    matched: u32,
    pub fired: u32,
    first_fired: Option<Instant>,
}

impl Tally {
    /// Counts a matching attempt, whichever rule wins it, and returns whether this rule wants to fire on it. A rule
    /// fires from its `nth` matching attempt on, until its span is used up: a number of firings, or a time from the
    /// first firing.
    pub fn wants(&mut self, rule: &Rule, now: Instant) -> bool {
        self.matched += 1;
        if self.matched < rule.nth {
            return false;
        }
        match rule.span {
            Span::Times(times) => self.fired < times,
            Span::All => true,
            Span::For(duration) => self.first_fired.is_none_or(|first| now - first < duration),
        }
    }

    pub fn fire(&mut self, now: Instant) {
        self.fired += 1;
        self.first_fired.get_or_insert(now);
    }

    /// Takes back the last firing, because the fault had nothing to act on.
    pub fn refund(&mut self) {
        self.fired -= 1;
        if self.fired == 0 {
            self.first_fired = None;
        }
    }
}
