//! Modules that are not local. The engine downloads them once, and each copy of the program calls them as local
//! modules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

/// Where an engine keeps the modules that it has downloaded, and where a copy of the program has them. The copy needs a
/// separate folder, since the engine would empty `.terraform/modules`.
const ENGINES_FOLDER: &str = ".terraform/modules";
const COPYS_FOLDER: &str = ".stackquake-modules";

/// A folder in which an engine has downloaded a program's modules.
#[derive(Clone)]
pub struct Download {
    root: PathBuf,
    manifest: Arc<Value>,
    /// The scratch folder that holds the download, unless the download is in the user's own folder.
    _scratch: Option<Arc<TempDir>>,
}

impl Download {
    /// Reads the engine's list of modules. `root` is the folder of the root module, or of its copy in `scratch`.
    pub fn at(root: &Path, scratch: Option<TempDir>) -> Self {
        let manifest =
            std::fs::read(root.join(ENGINES_FOLDER).join("modules.json")).unwrap_or_default();
        let manifest = Arc::new(serde_json::from_slice(&manifest).unwrap_or_default());
        Self {
            root: root.into(),
            manifest,
            _scratch: scratch.map(Arc::new),
        }
    }

    /// The folder of the module that is called by this chain of names, as in `network.subnets`. Returns `None` if the
    /// engine's list lacks the module, if the listed folder is outside `.terraform/modules`, or if that folder does not
    /// exist.
    pub(super) fn folder_of(&self, key: &str) -> Option<PathBuf> {
        let listed = self.manifest["Modules"]
            .as_array()?
            .iter()
            .find(|module| module["Key"] == key)?;
        let folder = listed["Dir"]
            .as_str()
            .filter(|folder| folder.starts_with(ENGINES_FOLDER))?;
        let folder = self.root.join(folder);
        folder.is_dir().then_some(folder)
    }

    /// Whether a folder, with its links resolved, is one that was downloaded. A module whose source is an absolute path
    /// does not count, since the engine only makes a symlink to it.
    pub(super) fn holds(&self, real: &Path) -> bool {
        self.root
            .canonicalize()
            .is_ok_and(|root| real.starts_with(root.join(ENGINES_FOLDER)))
    }

    /// The path that a downloaded file has in a program whose folder is `root`. `None` for any other file.
    pub(super) fn placed(&self, path: &Path, root: &Path) -> Option<PathBuf> {
        let inner = path.strip_prefix(self.root.join(ENGINES_FOLDER)).ok()?;
        Some(root.join(COPYS_FOLDER).join(inner))
    }
}
