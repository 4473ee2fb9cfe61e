//! Where a stack's state and lock are kept. Both are read without the engine.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use serde_json::{Value, json};

use super::state;
use super::workspace::Workspace;
use crate::backend::Bucket;
use crate::engine::interface::Host;
use crate::model::State;
use crate::support::if_present;

pub(super) struct Backend {
    bucket: Option<Arc<Bucket>>,
    key: String,
    /// Whether the engine has stored a state. Until then an empty file is only its lock, and means no state.
    has_saved: AtomicBool,
}

impl Backend {
    pub fn new(host: &Host) -> Self {
        let key = format!("{}/terraform.tfstate", host.stack);
        Self { bucket: host.bucket.clone(), key, has_saved: AtomicBool::new(false) }
    }

    /// The engine's settings, in JSON; `None` for a local state. The backend makes no call but to its bucket.
    pub fn block(&self) -> Option<String> {
        let bucket = self.bucket.as_ref()?;
        let s3 = json!({
            "bucket": bucket.name,
            "key": self.key,
            "region": bucket.region,
            "use_lockfile": true,
            "skip_credentials_validation": true,
            "skip_requesting_account_id": true,
            "skip_region_validation": true,
        });
        Some(json!({ "terraform": { "backend": { "s3": s3 } } }).to_string())
    }

    /// The state as it is stored. It is empty if there is none.
    pub async fn stored(&self, workspace: &Workspace) -> Result<Vec<u8>> {
        Ok(self.fetch("", workspace.state_file()).await?.unwrap_or_default())
    }

    pub async fn state(&self, workspace: &Workspace) -> Result<Result<State, String>> {
        let bytes = self.stored(workspace).await?;
        Ok(match (bytes.is_empty(), self.has_saved.fetch_or(!bytes.is_empty(), Ordering::Relaxed)) {
            (true, false) => Ok(State::default()),
            (true, true) => Err("the state file is empty".into()),
            (false, _) => state::parse(&bytes).map_err(|error| format!("the state file is damaged: {error}")),
        })
    }

    /// The id of the lock that is held.
    pub async fn lock(&self, workspace: &Workspace) -> Result<Option<String>> {
        let Some(bytes) = self.fetch(".tflock", workspace.lock_file()).await? else { return Ok(None) };
        let lock: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Some(lock["ID"].as_str().unwrap_or_default().to_owned()))
    }

    async fn fetch(&self, ending: &str, local: PathBuf) -> Result<Option<Vec<u8>>> {
        match &self.bucket {
            Some(bucket) => bucket.get(&format!("{}{ending}", self.key)).await,
            None => Ok(if_present(std::fs::read(local))?),
        }
    }
}
