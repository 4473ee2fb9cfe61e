//! The account's quotas, which all cases share. One that is reached says nothing about a provider.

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
    /// Waits until another case has ended, and so may have made room. That needs one that is not waiting too.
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

    /// When all cases wait, the one with the last prefix gives up. It then no longer counts as waiting, so the others
    /// wait for its end.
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
