//! Where a stack's state and lock are kept. Both are read without the engine.
//!
//! The state is either a local file or an object in an S3 bucket. With a bucket, the lock is an object beside the
//! state, or an item in a DynamoDB table for an engine too old to lock in the bucket.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use serde_json::{Value, json};

use super::state;
use super::workspace::Workspace;
use crate::backend::Bucket;
use crate::engine::interface::Host;
use crate::model::{EngineKind, State};
use crate::support::if_present;

pub(super) struct Backend {
    bucket: Option<Arc<Bucket>>,
    key: String,
    locks_in_bucket: bool,
    /// Whether the engine has stored a state. Until then an empty file is only its lock, and means no state.
    has_saved: AtomicBool,
}

impl Backend {
    pub fn new(host: &Host) -> Self {
        let key = format!("{}/terraform.tfstate", host.stack);
        Self {
            bucket: host.bucket.clone(),
            key,
            locks_in_bucket: EngineKind::locks_in_bucket(host.version.as_ref()),
            has_saved: AtomicBool::new(false),
        }
    }

    /// The `backend "s3"` block as JSON, or `None` for a local state. The block turns off validation calls that the
    /// backend does not need.
    pub fn block(&self) -> Option<String> {
        let bucket = self.bucket.as_ref()?;
        let mut s3 = json!({
            "bucket": bucket.name,
            "key": self.key,
            "region": bucket.region,
            "skip_credentials_validation": true,
            "skip_region_validation": true,
        });
        if self.locks_in_bucket {
            s3["use_lockfile"] = true.into();
            s3["skip_requesting_account_id"] = true.into();
        } else {
            s3["dynamodb_table"] = bucket.name.as_str().into();
        }
        Some(json!({ "terraform": { "backend": { "s3": s3 } } }).to_string())
    }

    /// Makes the table that holds the lock, for an engine that cannot lock in the bucket itself.
    pub async fn prepare_lock(&self) -> Result<()> {
        match &self.bucket {
            Some(bucket) if !self.locks_in_bucket => bucket.make_table().await,
            _ => Ok(()),
        }
    }

    /// The state as it is stored. It is empty if there is none.
    pub async fn stored(&self, workspace: &Workspace) -> Result<Vec<u8>> {
        // The empty ending selects the state's own object, and not its lock.
        let bytes = self.fetch("", workspace.state_file()).await?;
        Ok(bytes.unwrap_or_default())
    }

    /// Reads and parses the state. The inner error says why the state is unusable, and the outer error why it could not
    /// be fetched.
    pub async fn state(&self, workspace: &Workspace) -> Result<Result<State, String>> {
        let bytes = self.stored(workspace).await?;
        if bytes.is_empty() {
            if self.has_saved.load(Ordering::Relaxed) {
                return Ok(Err("the state file is empty".into()));
            }
            return Ok(Ok(State::default()));
        }
        self.has_saved.store(true, Ordering::Relaxed);
        Ok(state::parse(&bytes).map_err(|error| format!("the state file is damaged: {error}")))
    }

    /// The id of the state's lock, or `None` if the state is not locked.
    pub async fn lock(&self, workspace: &Workspace) -> Result<Option<String>> {
        let held = match &self.bucket {
            Some(bucket) if !self.locks_in_bucket => bucket.lock_in_table(&self.key).await?,
            _ => self.fetch(".tflock", workspace.lock_file()).await?,
        };
        let Some(bytes) = held else { return Ok(None) };
        let lock: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Some(lock["ID"].as_str().unwrap_or_default().to_owned()))
    }

    /// Reads the object whose key is the state's followed by `ending`, or with no bucket the `local` file. Returns
    /// `None` if that object or file does not exist.
    async fn fetch(&self, ending: &str, local: PathBuf) -> Result<Option<Vec<u8>>> {
        match &self.bucket {
            Some(bucket) => bucket.get(&format!("{}{ending}", self.key)).await,
            None => Ok(if_present(std::fs::read(local))?),
        }
    }
}
