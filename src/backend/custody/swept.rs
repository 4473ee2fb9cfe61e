//! What a sweep needs from the account or the server that it cleans.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::entry::Entry;
use crate::clock::Clock;
use crate::model::ObjectId;

/// Why an object is still there after a try to delete it.
#[derive(Default)]
pub struct Obstacle {
    pub reason: String,
    /// The delete was denied or is not supported, so that waiting is unlikely to help.
    pub is_lasting: bool,
}

#[async_trait]
pub trait SweptCloud: Send + Sync {
    fn clock(&self) -> Arc<Clock>;

    /// The words on the command line that let `sweep` write to this cloud.
    fn permitting_flag(&self) -> Vec<String>;

    /// Whether a part is sure to be gone once its parent is.
    fn deletes_parts_with_parent(&self) -> bool;

    /// Whether the journal gives any way to look for what a write made.
    fn can_find(&self, entry: &Entry) -> bool;

    /// The objects that a write made and that still exist. `run` is the value of the run's tag. Fails if a read fails,
    /// or if an object cannot be proved to be the write's.
    async fn find(&self, entry: &Entry, run: &str) -> Result<Vec<ObjectId>>;

    /// Whether a read may still miss what the write made. `round` counts the reads so far, from 0.
    fn may_show_late(&self, entry: &Entry, round: u32) -> bool;

    /// Deletes an object unless it is only watched. Succeeds only if the object is then seen to be gone.
    async fn remove(
        &self,
        entry: &Entry,
        object: &ObjectId,
        is_only_watched: bool,
    ) -> Result<(), Obstacle>;

    /// Tells the user how to remove an object by hand.
    fn removal(&self, entry: &Entry, object: &ObjectId) -> Option<String>;
}
