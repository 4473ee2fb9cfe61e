//! Waits when a create hits an account quota. All cases share the quotas, so hitting one is not the provider's fault.

use std::collections::HashMap;
use std::time::Duration;

use super::state::Guard;
use crate::api::ApiError;

/// How long a case waits for room. This is well within a step's default timeout.
const LONGEST_WAIT: Duration = Duration::from_secs(240);

const QUOTA_CODES: [&str; 5] = [
    "LimitExceeded",
    "QuotaExceeded",
    "TooManyBuckets",
    "TooManyHostedZones",
    "TooManyLoadBalancers",
];

/// Whether an error says that the account has too many objects, rather than that calls come too fast.
pub(super) fn is_reached(ApiError { code, message, .. }: &ApiError) -> bool {
    let is_rate =
        code.starts_with("RequestLimit") || message.to_lowercase().contains("rate exceeded");
    !is_rate && QUOTA_CODES.iter().any(|word| code.contains(word))
}

impl Guard {
    /// Waits until another case ends, which may free some of the quota. Returns an error if the wait times out, or if
    /// every running case is waiting and this case is chosen to give up.
    pub(super) async fn await_room(&self, error: &ApiError) -> Result<(), String> {
        self.set_waiting(true);
        let before = self.account.cases.borrow().clone();
        let mut changes = self.account.cases.subscribe();
        let mut has_room = false;
        let wait = changes.wait_for(|running| {
            has_room = before.keys().any(|case| !running.contains_key(case));
            has_room || self.must_give_up(running)
        });
        let _ = tokio::time::timeout(LONGEST_WAIT, wait).await;
        self.set_waiting(false);
        if has_room {
            return Ok(());
        }
        Err(format!(
            "the account has reached a quota, {}: {}; raise it, or lower --jobs",
            error.code, error.message
        ))
    }

    /// Whether this case must stop waiting to break a deadlock: all running cases wait, and its prefix sorts last. The
    /// others then go on waiting until this case ends.
    fn must_give_up(&self, running: &HashMap<String, bool>) -> bool {
        running.values().all(|is_waiting| *is_waiting) && running.keys().max() == Some(&self.prefix)
    }

    fn set_waiting(&self, is_waiting: bool) {
        self.account.cases.send_modify(|cases| {
            if let Some(own) = cases.get_mut(&self.prefix) {
                *own = is_waiting;
            }
        });
    }
}
