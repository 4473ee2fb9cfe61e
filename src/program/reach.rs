//! Tells whether a program runs commands or reads the user's private files. Either needs `--trust-program`.
//!
//! A path is *hidden* if one of its names starts with a dot. A path is *private* if it may be the user's own data and
//! not the program's, as `Bounds::is_private` decides. `Bounds` holds the folders that belong to the program. A program
//! *needs trust* if `Program::needs_trust` holds a reason.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::files::{Program, shown};
use super::hcl::Declaration;
use crate::support::holds_home;

/// The types whose purpose is to run a command.
const COMMAND_TYPES: [&str; 2] = ["external", "local_command"];

/// The real places of a program's folders, with every link resolved.
pub(super) struct Bounds {
    root: PathBuf,
    folders: Vec<PathBuf>,
    repository: Option<PathBuf>,
}

impl Bounds {
    /// Finds the folders that belong to a program: its root, and each module that was downloaded or is not private.
    /// Also finds the repository around the root.
    pub fn of(program: &Program) -> Self {
        let root = program
            .root
            .canonicalize()
            .unwrap_or_else(|_| program.root.clone());
        // The outermost repository counts, since a submodule is a part of the repository around it.
        let repository = root
            .ancestors()
            .filter(|folder| folder.join(".git").exists())
            .last()
            .map(Path::to_owned);
        let mut bounds = Self {
            folders: vec![root.clone()],
            root,
            repository,
        };
        // Calling a folder as a module does not make its other files the program's.
        let mut modules = Vec::new();
        for module in &program.modules {
            let Ok(real) = module.canonicalize() else {
                continue;
            };
            let download = program.download.as_ref();
            let is_downloaded = download.is_some_and(|download| download.holds(&real));
            if is_downloaded || !bounds.is_private(&real) {
                modules.push(real);
            }
        }
        bounds.folders.extend(modules);
        bounds
    }

    /// Whether a path may be the user's private data, as `~/.aws` is. Inside the program's folders, only a hidden path
    /// is private, and only if that folder is or contains the user's home. Outside them, a path is private if it is
    /// hidden, lies outside the repository, or shares with the root no folder below the home. A path that does not
    /// exist is not private.
    pub fn is_private(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else {
            return false;
        };
        let own = self
            .folders
            .iter()
            .filter(|folder| real.starts_with(folder));
        if let Some(innermost) = own.max_by_key(|folder| folder.as_os_str().len()) {
            return holds_home(innermost) && is_hidden_under(innermost, &real);
        }
        // This is the innermost folder that holds both the root and the path.
        let shared = self
            .root
            .ancestors()
            .find(|folder| real.starts_with(folder))
            .unwrap_or(&self.root);
        let leaves_repository = self
            .repository
            .as_ref()
            .is_some_and(|repository| !real.starts_with(repository));
        holds_home(shared) || is_hidden_under(shared, &real) || leaves_repository
    }
}

impl Program {
    /// Notes that the program needs trust if this source file runs a command, with the first such command as the
    /// reason. An earlier reason is kept.
    pub(super) fn note_commands(&mut self, file: &str, text: &str, declarations: &[Declaration]) {
        let Some(word) = declarations.iter().find_map(command_word) else {
            return;
        };
        let line = line_of_keyword(text, word);
        self.needs_trust
            .get_or_insert(format!("`{word}` at {file}:{line} runs a command"));
    }

    /// Notes that the program needs trust because it would read this path, unless it already needs trust.
    pub(super) fn note_private(&mut self, path: &Path) {
        let reason = format!(
            "it would read {}, which lies outside its project or is hidden",
            shown(path)
        );
        self.needs_trust.get_or_insert(reason);
    }

    /// Keeps private files from a program that is not trusted. A private file needs trust if a link or a module leads
    /// to it. A private file that merely lies in a copied folder is left out of the copy.
    pub(super) fn withhold_private_files(&mut self) {
        if self.files.values().all(Option::is_some) {
            return;
        }
        let bounds = Bounds::of(self);
        let mut private = Vec::new();
        for (path, text) in &self.files {
            // A file that has a text is a source, and the program cannot run without it.
            if text.is_none() && bounds.is_private(path) {
                private.push(path.clone());
            }
        }
        for path in &private {
            let is_in_private_module = self
                .modules
                .iter()
                .any(|module| path.starts_with(module) && bounds.is_private(module));
            if is_in_private_module || self.is_behind_link(path) {
                self.note_private(path);
            }
        }
        // A program that needs trust runs only with `--trust-program`, so it keeps all its files.
        if self.needs_trust.is_none() {
            for path in &private {
                self.files.remove(path);
            }
        }
    }

    /// Whether a file is a symlink, or lies in a folder that is one. The root and the folders above the root do not
    /// count.
    fn is_behind_link(&self, path: &Path) -> bool {
        path.ancestors()
            .take_while(|folder| !self.root.starts_with(folder))
            .any(Path::is_symlink)
    }
}

/// Whether any name on the way from `folder` to `path` starts with a dot.
fn is_hidden_under(folder: &Path, path: &Path) -> bool {
    let inner = path.strip_prefix(folder).unwrap_or(path);
    inner
        .iter()
        .any(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// If a block runs a command, returns the word that shows it: `provisioner`, or the name of the block's type.
fn command_word(Declaration { kind, labels, body }: &Declaration) -> Option<&str> {
    if body.get("provisioner").is_some_and(is_block) {
        return Some("provisioner");
    }
    match &labels[..] {
        [type_name, _] if kind != "provider" && COMMAND_TYPES.contains(&type_name.as_str()) => {
            Some(type_name)
        }
        _ => None,
    }
}

/// The number of the first line that has a word as a block's kind, label or key. It is 1 if no line does.
fn line_of_keyword(text: &str, word: &str) -> usize {
    let index = text.lines().map(str::trim_start).position(|line| {
        line.starts_with(word)
            || line.contains(&format!("{word} \""))
            || line.contains(&format!("\"{word}\""))
    });
    index.unwrap_or_default() + 1
}

/// Whether a member of a body is a block. A type may also have a plain argument named `provisioner`, which is a text.
fn is_block(value: &Value) -> bool {
    value.is_array() || value.is_object()
}
