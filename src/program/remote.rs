//! Modules that are not local. The engine downloads them once, and each copy of the program has them as local ones.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use super::files::Program;

/// Where an engine keeps the modules that it has downloaded, and where a copy of the program has them. The engine
/// would empty its own folder.
const ENGINES_FOLDER: &str = ".terraform/modules";
const COPYS_FOLDER: &str = ".stackquake-modules";

pub trait Fetcher: Send + Sync {
    /// Downloads the modules of a program beside a copy of its sources. The error is the engine's own.
    fn fetch(&self, program: &Program) -> Result<Download, String>;
}

/// A folder in which an engine has downloaded a program's modules.
#[derive(Clone)]
pub struct Download {
    root: PathBuf,
    manifest: Arc<Value>,
    /// The scratch folder that holds it, unless it is the user's own.
    _scratch: Option<Arc<TempDir>>,
}

impl Download {
    /// `root` is the folder of the root module, or of its copy in `scratch`.
    pub fn at(root: &Path, scratch: Option<TempDir>) -> Self {
        let manifest = std::fs::read(root.join(ENGINES_FOLDER).join("modules.json")).unwrap_or_default();
        let manifest = Arc::new(serde_json::from_slice(&manifest).unwrap_or_default());
        Self { root: root.into(), manifest, _scratch: scratch.map(Arc::new) }
    }

    /// The folder of the module that is called by this chain of names, as in `network.subnets`.
    pub(super) fn folder_of(&self, key: &str) -> Option<PathBuf> {
        let listed = self.manifest["Modules"].as_array()?.iter().find(|module| module["Key"] == key)?;
        let folder = listed["Dir"].as_str().filter(|folder| folder.starts_with(ENGINES_FOLDER))?;
        Some(self.root.join(folder)).filter(|folder| folder.is_dir())
    }
}

impl Program {
    /// The path that a file would have if the downloaded modules were a part of the program's folder.
    pub(super) fn placed(&self, path: &Path) -> PathBuf {
        let inside =
            self.download.as_ref().and_then(|it| path.strip_prefix(it.root.join(ENGINES_FOLDER)).ok());
        inside.map_or_else(|| path.into(), |rest| self.root.join(COPYS_FOLDER).join(rest))
    }

    /// The `source` by which a copy of the module in `caller` finds the one in `called`.
    pub(super) fn local_source(&self, caller: &Path, called: &Path) -> String {
        format!(
            "./{}",
            pathdiff::diff_paths(self.placed(called), self.placed(caller)).unwrap_or_default().display()
        )
    }
}

/// A machine with no network.
#[cfg(test)]
pub struct Offline;

#[cfg(test)]
impl Fetcher for Offline {
    fn fetch(&self, _: &Program) -> Result<Download, String> {
        Err("there is no network".into())
    }
}
