//! How far a program reaches beyond its own folders. What is plainly the user's and not the program's needs trust.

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
    pub fn of(program: &Program) -> Self {
        let root = program
            .root
            .canonicalize()
            .unwrap_or_else(|_| program.root.clone());
        // The outermost one, since a submodule is a part of its repository.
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
        let mut modules: Vec<_> = program
            .modules
            .iter()
            .filter_map(|module| module.canonicalize().ok())
            .collect();
        modules.retain(|module| {
            program
                .download
                .as_ref()
                .is_some_and(|download| download.holds(module))
                || !bounds.is_private(module)
        });
        bounds.folders.extend(modules);
        bounds
    }

    /// Whether a file or a folder may be none of the program's business, as `~/.aws` is.
    pub fn is_private(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else {
            return false;
        };
        let is_hidden_under = |folder: &Path| {
            let inner = real.strip_prefix(folder).unwrap_or(&real);
            inner
                .iter()
                .any(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let own = self
            .folders
            .iter()
            .filter(|folder| real.starts_with(folder));
        if let Some(innermost) = own.max_by_key(|folder| folder.as_os_str().len()) {
            return holds_home(innermost) && is_hidden_under(innermost);
        }
        let shared = self
            .root
            .ancestors()
            .find(|folder| real.starts_with(folder))
            .unwrap_or(&self.root);
        let leaves_repository = self
            .repository
            .as_ref()
            .is_some_and(|repository| !real.starts_with(repository));
        holds_home(shared) || is_hidden_under(shared) || leaves_repository
    }
}

impl Program {
    /// Notes the first command that a source file would run.
    pub(super) fn note_commands(&mut self, file: &str, text: &str, declarations: &[Declaration]) {
        for Declaration { kind, labels, body } in declarations {
            let type_name = labels.first().map_or("", String::as_str);
            let word = if body.get("provisioner").is_some_and(is_block) {
                "provisioner"
            } else if kind != "provider" && labels.len() == 2 && COMMAND_TYPES.contains(&type_name)
            {
                type_name
            } else {
                continue;
            };
            let is_there = |line: &str| {
                let line = line.trim_start();
                line.starts_with(word)
                    || line.contains(&format!("{word} \""))
                    || line.contains(&format!("\"{word}\""))
            };
            let line = text.lines().position(is_there).unwrap_or_default() + 1;
            self.needs_trust
                .get_or_insert(format!("`{word}` at {file}:{line} runs a command"));
        }
    }

    pub(super) fn note_private(&mut self, path: &Path) {
        let reason = format!(
            "it would read {}, which lies outside its project or is hidden",
            shown(path)
        );
        self.needs_trust.get_or_insert(reason);
    }

    /// A private file needs trust if a link or a module leads to it. A private file that merely lies in a copied folder is left out of the copy.
    pub(super) fn withhold_private_files(&mut self) {
        let bounds = Bounds::of(self);
        let copied = self
            .files
            .iter()
            .filter(|(_, text)| text.is_none())
            .map(|(path, _)| path);
        let private: Vec<_> = copied
            .filter(|path| bounds.is_private(path))
            .cloned()
            .collect();
        for path in &private {
            let mut way = path
                .ancestors()
                .take_while(|folder| !self.root.starts_with(folder));
            let is_in_module = self
                .modules
                .iter()
                .any(|module| path.starts_with(module) && bounds.is_private(module));
            if is_in_module || way.any(Path::is_symlink) {
                self.note_private(path);
            }
        }
        if self.needs_trust.is_none() {
            private
                .iter()
                .for_each(|path| drop(self.files.remove(path)));
        }
    }
}

/// A type may also have a plain argument named `provisioner`, which is a text.
fn is_block(value: &Value) -> bool {
    value.is_array() || value.is_object()
}
