//! Where `explore` looks for programs, and the flags that choose among them.

use std::path::PathBuf;
use std::sync::Arc;

use wildmatch::WildMatch;

use super::types::{Change, TypeGlobs};
use crate::api::Api;
use crate::model::{EngineKind, Partition};
use crate::program::Fetcher;
use crate::support::OwnedFolder;
use crate::target::Target;

pub struct Search<'a> {
    pub folders: &'a [PathBuf],
    /// A program's name must match one of these globs, if there are any.
    pub globs: &'a [String],
    pub types: &'a TypeGlobs,
    /// What `--since` found in the checkout, which is then the only folder.
    pub change: Option<&'a Change>,
    /// Whether the schemas of two builds will be compared, for which a type needs no program.
    pub compares_schemas: bool,
    pub partition: Option<Partition>,
    pub engine: Option<EngineKind>,
    pub fetcher: &'a dyn Fetcher,
    pub targets: &'a [Arc<Target>],
    /// This gives the constants of a cloud's SDK, which a provider's tests use.
    pub api: &'a dyn Api,
    pub out: &'a OwnedFolder,
}

impl Search<'_> {
    /// Whether `--type` or `--since` chooses among the types.
    pub fn is_narrowed(&self) -> bool {
        !self.types.0.is_empty() || self.change.is_some()
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        self.globs.is_empty()
            || self
                .globs
                .iter()
                .any(|glob| WildMatch::new(glob).matches(name))
    }
}
