//! The account's quotas, which all cases share. One that is reached says nothing about a provider.

use std::time::Duration;

use super::state::Guard;
use crate::api::ApiError;

/// It is well within a step's default timeout.
const LONGEST_WAIT: Duration = Duration::from_secs(240);

pub(super) fn is_reached(ApiError { code, message, .. }: &ApiError) -> bool {
    let is_rate =
        code.starts_with("RequestLimit") || message.to_lowercase().contains("rate exceeded");
    [
        "LimitExceeded",
        "QuotaExceeded",
        "TooManyBuckets",
        "TooManyHostedZones",
        "TooManyLoadBalancers",
    ]
    .iter()
    .any(|word| code.contains(word))
        && !is_rate
}

impl Guard {
    /// Waits until another case has ended, and so may have made room. That needs one that is not waiting too.
    pub(super) async fn await_room(&self, error: &ApiError) -> Result<(), String> {
        let cases = &self.account.cases;
        let mark = |is_waiting| {
            cases.send_modify(|cases| {
                cases
                    .get_mut(&self.prefix)
                    .into_iter()
                    .for_each(|it| *it = is_waiting)
            })
        };
        mark(true);
        let (before, mut changes) = (cases.borrow().clone(), cases.subscribe());
        let mut has_room = false;
        let ended = changes.wait_for(|now| {
            has_room = before.keys().any(|case| !now.contains_key(case));
            // The case that gives up no longer counts as waiting, so the others wait for its end.
            has_room
                || now.values().all(|is_waiting| *is_waiting)
                    && now.keys().max() == Some(&self.prefix)
        });
        let _ = tokio::time::timeout(LONGEST_WAIT, ended).await.map(drop);
        mark(false);
        let refusal = || {
            format!(
                "the account has reached a quota, {}: {}; raise it, or lower --jobs",
                error.code, error.message
            )
        };
        has_room.then_some(()).ok_or_else(refusal)
    }
}
