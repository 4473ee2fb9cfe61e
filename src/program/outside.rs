//! Which files from outside a Terraform program's own folder its copy needs.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::files::{Program, normalised};
use super::reach::Bounds;
use crate::support::pattern;

/// Without any of these, no module can open a file but by a path that is written out.
static OPENS_FILES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(file\w*|templatefile)\s*\(|\bpath\.(module|root)|path\.cwd\}/|\b(provisioner|external|filename|source_dir|source_file|aws_s3_\w*object)\b",
    )
});
/// A path that leads upwards, as far as it is written out.
static UPWARDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#""(?:\$\{path\.(module|root|cwd)\}/)?((?:\./)?\.\./[^"$\n]*)(["$])"#)
});

impl Program {
    /// A module's folder is often a whole repository, of which it needs only its sources.
    pub(super) fn drop_unused_files(&mut self) {
        if !self
            .files
            .values()
            .flatten()
            .any(|text| OPENS_FILES.is_match(text))
        {
            let is_own = |path: &Path| path.starts_with(&self.root) && self.placed(path) == path;
            self.files = self
                .files
                .iter()
                .filter(|(path, text)| text.is_some() || is_own(path))
                .map(|(path, text)| (path.clone(), text.clone()))
                .collect();
        }
    }

    /// Adds what the sources name by a path that leads upwards. Where its end is worked out, that is a whole folder.
    pub(super) fn add_named_files(&mut self, skips: fn(&str) -> bool) {
        let mut named: Vec<PathBuf> = Vec::new();
        for (file, text) in self
            .files
            .iter()
            .filter_map(|(file, text)| Some((file, text.as_ref()?)))
        {
            for found in UPWARDS.captures_iter(text) {
                let is_whole = &found[3] == "\"";
                let written = if is_whole {
                    &found[2]
                } else {
                    found[2].rsplit_once('/').map_or("", |(folder, _)| folder)
                };
                let from = file
                    .parent()
                    .filter(|_| found.get(1).is_some_and(|it| it.as_str() == "module"));
                let path = normalised(&from.unwrap_or(&self.root).join(written));
                let is_source = is_whole
                    && found.get(1).is_none()
                    && self
                        .modules
                        .contains(&normalised(&file.with_file_name(written)));
                named.extend(Some(path).filter(|path| {
                    !is_source
                        && path.exists()
                        && !path
                            .file_name()
                            .is_some_and(|name| skips(&name.to_string_lossy()))
                }));
            }
        }
        named.sort();
        named.dedup();
        let bounds = Bounds::of(self);
        for path in named {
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
}
