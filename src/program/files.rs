//! A user's program, read once, and what the harness needs to know about it.
//!
//! A *source* is a file of the program's code. A Terraform source is kept in memory, as a text without the settings
//! that are unsafe to run. Most other files are kept only by their paths. Each case runs on a *copy* of the program, in
//! a folder of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::download::Download;
use super::resource_edit::ResourceEdit;
use crate::model::{Constraint, EngineKind, Language, ProviderAddress, Version};
use crate::support::{MANIFEST, Problem, text_of};
use crate::target::Targets;

/// A program's size is limited, because every case gets its own copy of the program's folder.
const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 512 << 20;

/// One program, in each language that it is given in.
#[derive(Clone, Default)]
pub struct Programs(pub Vec<Arc<Program>>);

impl Programs {
    pub fn of(&self, engine: EngineKind) -> Option<&Arc<Program>> {
        self.0
            .iter()
            .find(|program| program.language == engine.language())
    }
}

#[derive(Clone, Default)]
pub struct Program {
    pub language: Language,
    /// Each file by its absolute path, with the text that its copy gets, or `None` for a file that is copied unchanged.
    pub files: BTreeMap<PathBuf, Option<String>>,
    pub root: PathBuf,
    /// The folders of the root and of every module.
    pub modules: BTreeSet<PathBuf>,
    /// The folder of each module, by its caller's folder and the name that it is called by.
    pub(super) calls: BTreeMap<(PathBuf, String), PathBuf>,
    pub declared_variables: BTreeSet<String>,
    /// Every word of the sources that could be a type's name.
    pub words: BTreeSet<String>,
    /// Providers with more than the root module's one configuration.
    pub aliased: BTreeSet<ProviderAddress>,
    pub used_variables: BTreeSet<String>,
    /// The variables that are marked as sensitive or as ephemeral, and Pulumi's secret settings.
    pub sensitive_variables: BTreeSet<String>,
    /// The values that the variable files in the program's folder give, if the engine loads them by itself.
    pub(super) loaded_values: Map<String, Value>,
    /// The program is from a provider's own tests, so none of its literals is a secret.
    pub is_published: bool,
    /// The variables that the program gives no value, each with its type as written.
    pub unset_variables: BTreeMap<String, String>,
    pub providers: BTreeMap<ProviderAddress, Vec<String>>,
    /// The names that `required_providers` gives to providers, in any module.
    pub(super) local_names: BTreeSet<(String, ProviderAddress)>,
    /// The targets whose providers the program uses.
    pub targets: Targets,
    /// The blocks that give those providers their target's arguments, by the name of the file that holds them.
    pub target_files: Vec<(&'static str, Value)>,
    /// The variables that nothing uses once targets have replaced the providers' settings, and that so need no value.
    pub replaced_variables: BTreeSet<String>,

    /// The versions in the program's lock file.
    pub locked: BTreeMap<ProviderAddress, Version>,
    /// Each module's `required_version`.
    pub(super) engine_constraints: Vec<String>,
    /// The aliases of the root module's blocks for the AWS provider. The default configuration has none.
    pub aws_blocks: BTreeSet<Option<String>>,
    /// Empty for Pulumi, whose programs are not parsed.
    pub resource_types: BTreeSet<String>,
    /// Installed dependencies, which the copy links to.
    pub links: Vec<PathBuf>,
    /// A Pulumi program's project file.
    pub project: Value,
    /// The edits that the adapter makes to the inputs of a Pulumi program's resources, in order.
    pub input_edits: Vec<ResourceEdit>,
    /// The major version of the pulumi-aws SDK that a project is written for, if it says.
    pub aws_sdk: Option<u64>,
    /// Plugins that a project depends on, but that its sources do not import. They run only if they are named.
    pub indirect: BTreeSet<ProviderAddress>,
    /// The types of the root module's resources that have neither `count` nor `for_each`, and so are sure to exist.
    pub certain_types: BTreeSet<String>,
    /// Where the program's remote modules are read from.
    pub(super) download: Option<Download>,
    /// The names and sources of the remote modules that are not there.
    pub(super) unfetched: Vec<(String, String)>,
    /// The variables whose loaded values are expressions. `loaded_values` has the text of each.
    pub(super) computed_values: BTreeSet<String>,
    /// Why the program may run only with `--trust-program`, if that is so.
    pub needs_trust: Option<String>,
    bytes: u64,
}

impl Program {
    pub fn new(language: Language, folder: &Path) -> Result<Self, Problem> {
        Ok(Self {
            language,
            root: absolute(folder)?,
            ..Self::default()
        })
    }

    /// Each provider, with the program's version constraints on it.
    pub fn providers(&self) -> &BTreeMap<ProviderAddress, Vec<String>> {
        &self.providers
    }

    /// Joins all of the program's constraints on a provider's version into one. Returns `None` if there are none, or if
    /// they cannot be parsed.
    pub fn constraint(&self, provider: &ProviderAddress) -> Option<Constraint> {
        let constraints = self.providers.get(provider)?;
        if constraints.is_empty() {
            return None;
        }
        constraints.join(", ").parse().ok()
    }

    pub fn engine_constraint(&self) -> Option<Constraint> {
        self.engine_constraints.join(", ").parse().ok()
    }

    /// The variables that the root module declares or uses.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.declared_variables
            .union(&self.used_variables)
            .map(String::as_str)
    }

    /// Whether a variable is marked as sensitive. Under Pulumi a setting may be given with its namespace.
    pub fn is_sensitive(&self, name: &str) -> bool {
        let without_namespace = name.rsplit(':').next().unwrap_or(name);
        self.sensitive_variables.contains(name)
            || self.sensitive_variables.contains(without_namespace)
    }

    pub fn unset_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unset_variables
            .iter()
            .map(|(name, type_name)| (name.as_str(), type_name.as_str()))
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    /// Whether the text of any of the program's files passes a test.
    pub fn has_text(&self, test: impl Fn(&str) -> bool) -> bool {
        self.files.iter().any(|(path, text)| match text {
            Some(text) => test(text),
            None => fs::read_to_string(path).is_ok_and(|text| test(&text)),
        })
    }

    /// A hash of the program, which changes whenever the content or the name of a file does.
    pub fn digest(&self) -> String {
        let mut digest = Sha256::new().chain_update(self.project.to_string());
        digest.update(json!(self.input_edits).to_string());
        for (path, text) in &self.files {
            let bytes = match text {
                Some(text) => text.clone().into_bytes(),
                None => fs::read(path).unwrap_or_default(),
            };
            let name = pathdiff::diff_paths(self.placed(path), &self.root).unwrap_or_default();
            digest.update(format!("{name:?}"));
            digest.update(Sha256::digest(bytes));
        }
        hex::encode(digest.finalize())
    }

    /// The path that a file would have if the downloaded modules were a part of the program's folder.
    pub(super) fn placed(&self, path: &Path) -> PathBuf {
        self.download
            .as_ref()
            .and_then(|download| download.placed(path, &self.root))
            .unwrap_or_else(|| path.into())
    }

    /// The program without the files that are only copied, which may hold secrets.
    pub fn sources_only(&self) -> Self {
        let mut program = self.clone();
        program.files.retain(|_, text| text.is_some());
        program
    }

    /// Copies the files into `base`, which must be empty, keeping the relative paths between modules. Returns the
    /// folder of the root module's copy.
    pub fn copy_to(&self, base: &Path) -> io::Result<PathBuf> {
        let top = self.common_folder();
        let copy_of =
            |path: &Path| base.join(self.placed(path).strip_prefix(top).unwrap_or(Path::new("")));
        // An earlier program of the case could have left a symlink here that redirects these writes.
        if base.exists() && fs::read_dir(base)?.next().is_some() {
            return Err(io::Error::other(format!("{} is not empty", base.display())));
        }
        fs::create_dir_all(copy_of(&self.root))?;
        for (path, text) in &self.files {
            let copy = copy_of(path);
            fs::create_dir_all(copy.parent().unwrap_or(base))?;
            match text {
                Some(text) => fs::write(copy, text)?,
                None => {
                    fs::copy(path, copy)?;
                }
            }
        }
        for path in &self.links {
            std::os::unix::fs::symlink(path, copy_of(path))?;
        }
        Ok(copy_of(&self.root))
    }

    /// The innermost folder that holds the root, every module and every file.
    fn common_folder(&self) -> &Path {
        for folder in self.root.ancestors() {
            let mut paths = self.modules.iter().chain(self.files.keys());
            if paths.all(|path| self.placed(path).starts_with(folder)) {
                return folder;
            }
        }
        Path::new("/")
    }

    /// Adds every file under `folder` to the program, and returns their paths. Python environments, saved runs and the
    /// names for which `skips` is true are left out. Fails if a folder cannot be read, or if the program grows past
    /// `MAX_FILES` or `MAX_BYTES`.
    pub fn add_files(
        &mut self,
        folder: &Path,
        skips: fn(&str) -> bool,
    ) -> Result<Vec<PathBuf>, Problem> {
        let walk = WalkDir::new(folder).follow_links(true).into_iter();
        let walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_left_out(entry, skips));
        let mut found = Vec::new();
        for entry in walk {
            let entry = match entry {
                // An editor's lock or a broken symlink is not part of the program.
                Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
                entry => entry.map_err(|error| unreadable(folder, error))?,
            };
            if !entry.file_type().is_file() {
                continue;
            }
            self.bytes += entry.metadata().map_or(0, |metadata| metadata.len());
            self.files.entry(entry.path().to_owned()).or_default();
            found.push(entry.into_path());
            if self.files.len() > MAX_FILES || self.bytes > MAX_BYTES {
                let limit = format!("{MAX_FILES} files or {} MiB", MAX_BYTES >> 20);
                let message = format!("{} is over the limit of {limit}", shown(folder));
                return Err(Problem::new(message).hint("give the program a folder of its own"));
            }
        }
        Ok(found)
    }
}

/// Whether an entry is a Python environment or a saved run, or has a name that `skips` accepts.
fn is_left_out(entry: &DirEntry, skips: fn(&str) -> bool) -> bool {
    // A Python environment has a `pyvenv.cfg`, and a saved run has a manifest.
    let is_marked = ["pyvenv.cfg", MANIFEST]
        .iter()
        .any(|mark| entry.path().join(mark).is_file());
    is_marked || skips(&entry.file_name().to_string_lossy())
}

/// The absolute path of a folder that must exist. Links are not resolved, because the copy must keep the layout that
/// relative sources rely on.
pub fn absolute(folder: &Path) -> Result<PathBuf, Problem> {
    if !folder.is_dir() {
        let hint =
            "`dir` starts from the suite's folder, and a module's `source` from its caller's";
        return Err(Problem::new(format!("there is no folder {}", shown(folder))).hint(hint));
    }
    let path = std::path::absolute(folder).map_err(|error| unreadable(folder, error))?;
    Ok(normalised(&path))
}

/// An absolute path without its `..` parts.
pub fn normalised(whole: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for part in whole.components() {
        match part {
            Component::ParentDir => {
                path.pop();
            }
            part => path.push(part),
        }
    }
    path
}

/// A path as messages show it, which is relative to the current folder if the path is inside it.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here)
        .unwrap_or(path)
        .display()
        .to_string()
}

pub fn unreadable(path: &Path, error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("cannot read {}: {error}", shown(path)))
}

/// Reads one of a program's files and decodes it to UTF-8, the only encoding that the engines read.
pub(super) fn read_source(path: &Path) -> Result<String, Problem> {
    let bytes = fs::read(path).map_err(|error| unreadable(path, error))?;
    text_of(&shown(path), &bytes)
}

/// Every word of a source that could be a type's name.
pub(super) fn words_in(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
}
