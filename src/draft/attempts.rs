//! The attempts at one operation that a log shows, and how they failed.
//!
//! A *streak* is a run of attempts in a row that failed in the same way. A *request* here is the id of one RPC from the
//! engine to the provider. All the calls for one resource's change share that id, so it tells resources apart. A
//! failure is *reported* if the user was shown an error for it.

use std::time::Duration;

use super::lifecycle::Lifecycle;
use crate::api::{ApiError, Operation, is_not_found};

const MOST_STREAKS: usize = 6;

#[derive(Clone, Debug)]
pub(super) enum Failure {
    NoResponse,
    Refused(ApiError),
    Interrupted,
    /// The engine died, and later found the change pending.
    Killed,
    /// Cloud Control accepted the request, and then reported this error.
    Failed(ApiError),
    /// A waiter saw this status until it gave up. For Cloud Control the status is not needed.
    Stuck {
        status: String,
        waited: Option<Duration>,
    },
}

impl Failure {
    /// Whether this failure in the log may be the same as `other`, which an error showed to the user. Error responses
    /// match if they have the same code, or both mean "not found". An interrupted call matches an error about no
    /// response or a killed engine. Any other failure matches its own kind.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Refused(own), Self::Refused(other)) => {
                own.code == other.code || is_not_found(own) && is_not_found(other)
            }
            (Self::Interrupted, Self::NoResponse | Self::Killed) => true,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// Whether `next` is the same failure again, and so lengthens a streak: no response, or the same error code.
    fn is_repeated_by(&self, next: &Self) -> bool {
        match (self, next) {
            (Self::NoResponse, Self::NoResponse) => true,
            (Self::Refused(own), Self::Refused(next)) => own.code == next.code,
            _ => false,
        }
    }

    /// Completes the sentence "the call ...".
    pub fn in_words(&self) -> String {
        match self {
            Self::NoResponse => "got no answer".into(),
            Self::Refused(error) | Self::Failed(error) => format!("got {}", error.code),
            Self::Interrupted | Self::Killed => "was cut short".into(),
            Self::Stuck { .. } => "the provider waited on in vain".into(),
        }
    }
}

/// The attempts at one operation during one stage of a resource's life.
pub(super) struct Attempts {
    pub operation: Operation,
    pub lifecycle: Lifecycle,
    pub resource_type: Option<String>,
    /// The line of the first failure.
    pub line: usize,
    /// How many calls succeeded before the first failure.
    pub earlier_successes: u32,
    /// For a read: the write that it followed.
    pub after: Option<Operation>,
    /// The failures in order, each with the number of attempts in a row that failed in that way.
    pub streaks: Vec<(Failure, u32)>,
    /// How many failures are left out, because they were another resource's or came after a success.
    pub ignored_failures: u32,
    /// The most attempts that were in flight at once.
    pub overlap: usize,
    pub has_recovered: bool,
    /// The provider made other calls afterwards, so it was not still trying.
    pub has_moved_on: bool,
    pub was_reported: bool,
    /// An error message names the operation, but the log has no record of the call itself.
    pub is_only_reported: bool,
    /// The engine's request to the provider in which the failures happened.
    pub request: Option<String>,
}

impl Attempts {
    pub fn new(operation: Operation, lifecycle: Lifecycle) -> Self {
        Self {
            operation,
            lifecycle,
            resource_type: None,
            line: 0,
            earlier_successes: 0,
            after: None,
            streaks: Vec::new(),
            ignored_failures: 0,
            overlap: 0,
            has_recovered: false,
            has_moved_on: false,
            was_reported: false,
            is_only_reported: false,
            request: None,
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.streaks.is_empty()
    }

    /// Records an attempt that succeeded. Before the first failure, it is counted. After that, it marks a recovery if
    /// it belongs to the same engine request as the failures.
    pub fn record_success(&mut self, request: &Option<String>) {
        if !self.has_failed() {
            self.earlier_successes += 1;
        } else if self.request == *request {
            self.has_recovered = true;
        }
    }

    /// Adds a failure to the last streak if it repeats that streak's failure, and otherwise starts a new streak. Only
    /// the engine `request` that failed first is followed. A failure is merely counted in `ignored_failures` if it
    /// belongs to another request, comes after a recovery, or would exceed `MOST_STREAKS`.
    pub fn record_failure(&mut self, failure: Failure, request: &Option<String>, line: usize) {
        if self.streaks.is_empty() {
            self.request = request.clone();
            self.line = line;
        }
        if self.request != *request || self.has_recovered {
            self.ignored_failures = self.ignored_failures.saturating_add(1);
            return;
        }
        self.has_moved_on = false;
        if let Some((last, count)) = self.streaks.last_mut()
            && last.is_repeated_by(&failure)
        {
            *count = count.saturating_add(1);
        } else if self.streaks.len() == MOST_STREAKS {
            self.ignored_failures = self.ignored_failures.saturating_add(1);
        } else {
            self.streaks.push((failure, 1));
        }
    }
}
