//! Which files from outside a Terraform program's own folder its copy needs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::files::{Program, normalised};
use super::reach::Bounds;
use crate::support::pattern;

/// Matches the functions, paths and blocks by which a module may open a file. A module with no match can open a file
/// only by a literal path.
static OPENS_FILES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(file\w*|templatefile)\s*\(|\bpath\.(module|root)|path\.cwd\}/|\b(provisioner|external|filename|source_dir|source_file|aws_s3_\w*object)\b",
    )
});
/// Matches a quoted path that starts with `../`, up to its closing quote or its first interpolation.
static UPWARDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#""(?:\$\{path\.(module|root|cwd)\}/)?((?:\./)?\.\./[^"$\n]*)(["$])"#)
});

/// Matches a quoted path into a subfolder, such as `"test-fixtures/function.zip"`.
static DOWNWARDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#""(?:\$\{path\.(?:module|root|cwd)\}/)?(?:\./)?((?:\w[\w.-]*/)+[\w.-]*)["$]"#)
});

impl Program {
    /// Adds the files that the sources name in the subfolders of the program's folder. The testing library runs a test's
    /// program beside the subfolders of its package.
    pub(super) fn add_fixtures(&mut self, skips: fn(&str) -> bool) {
        let mut named = BTreeSet::new();
        for text in self.files.values().flatten() {
            let paths = DOWNWARDS.captures_iter(text);
            named.extend(paths.map(|found| normalised(&self.root.join(&found[1]))));
        }
        named.retain(|path| path.starts_with(&self.root) && path.exists());
        self.add_paths(named, skips);
    }

    /// Drops the modules' files that are not sources, unless a source may open a file. A module's folder is often a
    /// whole repository, of which the module needs only its sources.
    pub(super) fn drop_unused_files(&mut self) {
        let mut sources = self.files.values().flatten();
        let has_only_sources = self.files.values().all(Option::is_some);
        if has_only_sources || sources.any(|text| OPENS_FILES.is_match(text)) {
            return;
        }
        let mut files = std::mem::take(&mut self.files);
        files.retain(|path, text| {
            // A file of the root's own folder is kept. A downloaded file may lie there too, but `placed` gives it
            // another path.
            let is_own = path.starts_with(&self.root) && self.placed(path) == *path;
            text.is_some() || is_own
        });
        self.files = files;
    }

    /// Adds the files and folders that the sources name by a path that starts with `../`.
    pub(super) fn add_named_files(&mut self, skips: fn(&str) -> bool) {
        self.add_paths(self.paths_named_upwards(), skips);
    }

    /// Adds files and folders. A path is passed over if `skips` is true of its last name, or if it is missing, unreadable
    /// or too large. If an added path may be the user's private data, the program then needs `--trust-program`.
    fn add_paths(&mut self, named: BTreeSet<PathBuf>, skips: fn(&str) -> bool) {
        if named.is_empty() {
            return;
        }
        let bounds = Bounds::of(self);
        for path in named {
            let is_skipped = path
                .file_name()
                .is_some_and(|name| skips(&name.to_string_lossy()));
            if is_skipped || !path.exists() {
                continue;
            }
            // What is too large or cannot be read may not be needed at all. If it is, the engine will name it.
            let mut larger = self.clone();
            if larger.add_files(&path, skips).is_ok() {
                *self = larger;
                if bounds.is_private(&path) {
                    self.note_private(&path);
                }
            }
        }
    }

    /// The absolute form of each path in the sources that starts with `../`.
    fn paths_named_upwards(&self) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::new();
        for (file, text) in &self.files {
            let Some(text) = text else { continue };
            for found in UPWARDS.captures_iter(text) {
                paths.extend(self.named_path(file, &found));
            }
        }
        paths
    }

    /// Resolves a match of `UPWARDS` in a source file. A path whose end is computed stands for its whole folder.
    /// Returns `None` for a module's `source`, since that module has been read already.
    fn named_path(&self, file: &Path, found: &Captures<'_>) -> Option<PathBuf> {
        // Group 1 is the word in a leading `${path.module}` or the like, and group 2 is the path. Group 3 is the
        // closing quote, or the `$` at which a computed end starts.
        let start = found.get(1).map(|start| start.as_str());
        let is_whole = &found[3] == "\"";
        let written = if is_whole {
            &found[2]
        } else {
            found[2].rsplit_once('/').map_or("", |(folder, _)| folder)
        };
        let beside_file = normalised(&file.with_file_name(written));
        if is_whole && start.is_none() && self.modules.contains(&beside_file) {
            return None;
        }
        // The engine runs in the root module's folder, so only `path.module` starts from elsewhere.
        let from = match start {
            Some("module") => file.parent().unwrap_or(&self.root),
            _ => &self.root,
        };
        Some(normalised(&from.join(written)))
    }
}
