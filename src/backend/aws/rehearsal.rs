//! Runs a case behind the guard with the local sandbox in the place of AWS, to see what it would make and be refused.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::forecast::Forecast;
use super::identity::Aws;
use super::session::AccountSession;
use crate::backend::account::Account;
use crate::backend::custody::{Journal, Permissions};
use crate::backend::interface::{Backend, CaseSettings};

/// How long a rehearsal's sweep keeps trying. This can be short, since the emulator deletes at once or never, except
/// for objects that change state on a timer.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Rehearsal {
    sandbox: Arc<dyn Backend>,
    permissions: Permissions,
    forecast: Arc<Mutex<Forecast>>,
}

impl Rehearsal {
    pub fn new(sandbox: Arc<dyn Backend>, permissions: &Permissions) -> Arc<Self> {
        let permissions = Permissions {
            max_objects: usize::MAX,
            patience: PATIENCE,
            ..permissions.clone()
        };
        Arc::new(Self {
            sandbox,
            permissions,
            forecast: Arc::default(),
        })
    }

    pub fn forecast(&self) -> Forecast {
        self.forecast.lock().clone()
    }
}

impl Backend for Rehearsal {
    fn isolate(self: Arc<Self>, case: CaseSettings) -> Result<Arc<Account>> {
        // The sandbox account gets no lag, since on AWS only the proxy can simulate lag.
        let plain = CaseSettings {
            catalog: case.catalog.clone(),
            clock: case.clock.clone(),
            ..CaseSettings::default()
        };
        let allowed = self.permissions.accounts.clone();
        let aws = Aws::rehearsed(
            self.sandbox.clone().isolate(plain)?,
            allowed,
            case.clock.clone(),
            self.forecast.clone(),
        );
        let journal = Journal::unwritten(&aws.account);
        Arc::new(AccountSession::new(aws, journal, self.permissions.clone())).isolate(case)
    }
}
