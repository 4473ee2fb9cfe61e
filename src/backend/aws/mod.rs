//! A real AWS account: who may use it, what a case may do in it, and taking away all that a run made.

mod guard;
mod identity;
mod journal;
mod owned;
mod swap;
pub mod sweep;
mod tag;
mod upstream;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;

pub use self::guard::Guard;
pub use self::identity::{Aws, Identity};
pub use self::journal::{Journal, state_folder};
pub use self::owned::{is_creating, is_removing};
pub use self::swap::DummyKey;
use crate::api::aws::Models;

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Harness,
    Child,
}

/// What the user lets a run do.
#[derive(Clone, Default)]
pub struct Permissions {
    pub accounts: Vec<String>,
    /// Names, ids, ARNs and calls, with globs, that may be changed although the run did not make them.
    pub objects: Vec<String>,
    pub max_objects: usize,
    /// `None` has one made up.
    pub tag: Option<String>,
}

/// What the cases of one run share.
pub struct Visit {
    pub aws: Arc<Aws>,
    pub journal: Journal,
    permissions: Permissions,
    created: AtomicUsize,
    /// Held from a case's first fixed name to its end.
    fixed_names: Arc<tokio::sync::Mutex<()>>,
    /// Read while a write is under way. True once there may be no more.
    closed: tokio::sync::RwLock<bool>,
}

impl Visit {
    pub async fn begin(permissions: Permissions, models: Arc<Models>) -> Result<Self> {
        let aws = Aws::connect(permissions.accounts.clone(), models).await?;
        let journal = Journal::create(&aws.account, permissions.tag.as_deref())?;
        let (created, fixed_names, closed) = Default::default();
        Ok(Self { aws, journal, permissions, created, fixed_names, closed })
    }

    /// Lets no more writes through, and sweeps once those under way have ended. Returns what is left.
    pub async fn end(&self) -> Result<Vec<String>> {
        *self.closed.write().await = true;
        sweep::own(&self.aws, &self.journal).await
    }
}
