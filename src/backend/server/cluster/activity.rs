//! Tells a cluster that is at work from one that has come to rest.
//!
//! The controllers run in real time, so a case's clock must not jump while they work. But once the cluster is at rest,
//! a provider that still waits will wait in vain, and its timeout may as well pass in virtual time.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::clock::Clock;

/// A cluster is at rest after this long with no change. The controllers and the scheduler put work off by about a
/// second at a time, and the rest is a margin for a busy machine.
const TIME_TO_REST: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Activity(watch::Sender<()>);

impl Activity {
    /// Notes that something in the cluster has changed.
    pub fn note(&self) {
        self.0.send_replace(());
    }

    /// Keeps the clock from jumping whenever the cluster is not at rest. This never returns.
    pub async fn hold_clock(self, clock: Arc<Clock>) {
        let mut changes = self.0.subscribe();
        while changes.changed().await.is_ok() {
            let _working = clock.working();
            while let Ok(Ok(())) = tokio::time::timeout(TIME_TO_REST, changes.changed()).await {}
        }
    }
}
