//! Finds the programs that `explore` is pointed at: single ones, trees of them, and a provider's tests.
//!
//! A *tree* is a folder that is searched for programs. A program's *constants* are the literal values of its arguments,
//! which the trials of other programs may borrow.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use stackquake_checkout::Checkout;
use walkdir::{DirEntry, WalkDir};

use super::gathered::{Compared, Found, Gathered};
use super::offered::Offer;
use super::search::Search;
use super::types::no_such_type;
use crate::model::Language;
use crate::program::{Offline, Program, Subject};
use crate::support::Problem;

/// Whether the user named one program's own folder.
pub fn is_one_program(folders: &[PathBuf]) -> bool {
    matches!(folders, [folder] if Subject::is_in(folder) && Checkout::at(folder).is_none() || !folder.is_dir())
}

impl Search<'_> {
    /// Finds and reads the selected programs, and collects the constants of those that cannot make secrets.
    pub fn gather(&self) -> Result<Gathered> {
        let mut gathered = self.programs()?;
        gathered.folders = self.folders.to_vec();
        gathered.globs = self.types.clone();
        gathered.compared = self.compared(&gathered);
        for found in &gathered.found {
            let program = &found.subject.program;
            if !program.may_make_secrets() {
                gathered.literals.add_program(program);
            }
        }
        Ok(gathered)
    }

    /// Decides whose schemas are compared. A checkout stands for the whole provider, unless a flag narrows it.
    fn compared(&self, gathered: &Gathered) -> Compared {
        match self.change {
            Some(change) if change.impact.is_provider_wide => Compared::All,
            Some(change) => Compared::Reached(change.impact.reached.clone()),
            None if !self.types.0.is_empty() => Compared::All,
            None if gathered.checkout.is_some() && self.globs.is_empty() => Compared::All,
            None => Compared::OfPrograms,
        }
    }

    /// Reads the one program that the user named, or else the selected programs in each tree of folders or provider's
    /// checkout. Fails if none is selected, unless the choice of types explains that.
    fn programs(&self) -> Result<Gathered> {
        let mut all = Gathered {
            partition: self.partition,
            ..Gathered::default()
        };
        let mut declared = BTreeSet::new();
        if is_one_program(self.folders) {
            let subject = Subject::open(&self.folders[0], self.engine, self.fetcher, self.targets)?;
            declared.extend(subject.program.resource_types.clone());
            all.found.push(Found::in_folder(String::new(), subject));
            all.is_single = true;
        } else {
            let mut offers = Vec::new();
            let folders = self.folders.iter();
            for folder in folders.unique_by(|folder| folder.canonicalize().ok()) {
                if !folder.is_dir() {
                    let message = format!("there is no folder {}", folder.display());
                    bail!(Problem::new(message));
                }
                if let Some(checkout) = Checkout::at(folder) {
                    offers.push(self.offer_of(checkout, &mut all, &mut declared)?);
                } else {
                    self.add_tree(folder, &mut all, &mut declared);
                }
            }
            all.keep_own_shard(&mut offers);
            for offer in offers {
                self.accept(offer, &mut all);
            }
        }
        self.check_types(&declared, &mut all)?;
        let is_explained = all.since.is_some() || !all.unmatched_globs.is_empty();
        if all.found.is_empty() && all.unreadable.is_empty() && !is_explained {
            let hint = "a program is a folder with a .tf file or a Pulumi.yaml; --programs and --partition choose among them";
            bail!(Problem::new("no program is selected").hint(hint));
        }
        Ok(all)
    }

    /// Refuses a `--type` that matches none of the types that the programs declare. If schemas will be compared, the
    /// glob is only noted, since it may match a type that has been removed.
    fn check_types(&self, declared: &BTreeSet<String>, all: &mut Gathered) -> Result<()> {
        // The types of a Pulumi program are not known before it runs.
        let has_unknown_types = all
            .subjects()
            .any(|subject| subject.program.language == Language::Pulumi);
        if has_unknown_types || self.change.is_some() {
            return Ok(());
        }
        for glob in &self.types.0 {
            if declared.iter().any(|type_name| glob.matches(type_name)) {
                continue;
            }
            if !self.compares_schemas {
                bail!(no_such_type(glob, &Vec::from_iter(declared)));
            }
            all.unmatched_globs.push(glob.clone());
        }
        Ok(())
    }

    /// Whether a program may have a resource of a type that `--type` allows.
    fn may_have_type(&self, program: &Program) -> bool {
        self.types.0.is_empty()
            || program.language == Language::Pulumi
            || program
                .resource_types
                .iter()
                .any(|name| self.types.allow(name))
    }

    /// Adds every folder under `top` that holds a program, but for those that another program calls as a module. A
    /// program whose name matches no glob is left out, and one that cannot be read goes to `all.unreadable`. The programs'
    /// resource types are added to `declared`.
    fn add_tree(&self, top: &Path, all: &mut Gathered, declared: &mut BTreeSet<String>) {
        // Every shard reads every program, so that all agree on which are modules.
        let mut opened = Vec::new();
        if Subject::is_in(top) {
            let subject = Subject::open(top, self.engine, self.fetcher, self.targets);
            opened.push((top.to_owned(), subject));
        } else {
            // `Offline` downloads nothing, so only a program that the user named gets its remote modules.
            for folder in self.program_folders_under(top) {
                let subject = Subject::open(&folder, self.engine, &Offline, self.targets);
                opened.push((folder, subject));
            }
        }
        let readable = opened.iter().flat_map(|(_, subject)| subject);
        let modules = called_modules(readable);

        for (folder, subject) in opened {
            let path = folder.canonicalize();
            if path.is_ok_and(|path| modules.contains(&path)) {
                continue;
            }
            let name = self.name_of(top, &folder, all);
            if !self.matches(&name) {
                continue;
            }
            if let Ok(Subject { program, .. }) = &subject {
                declared.extend(program.resource_types.clone());
                if !self.may_have_type(program) {
                    continue;
                }
            }
            match subject {
                Ok(subject) => all.found.push(Found::in_folder(name, subject)),
                Err(error) => all.unreadable.push((name, error)),
            }
        }
    }

    /// The folders that hold a program. Hidden folders, those of installed packages and `--out` are not searched.
    fn program_folders_under(&self, top: &Path) -> Vec<PathBuf> {
        let out = self.out.path().canonicalize().ok();
        let is_searched = |entry: &DirEntry| {
            entry.file_type().is_dir()
                && !is_hidden_or_packages(entry)
                && entry.path().canonicalize().ok() != out
        };
        let walk = WalkDir::new(top).sort_by_file_name().into_iter();
        let entries = walk.filter_entry(|entry| entry.depth() == 0 || is_searched(entry));
        let folders = entries.flatten().map(DirEntry::into_path);
        folders.filter(|folder| Subject::is_in(folder)).collect()
    }

    /// Names the program in `folder` by its path relative to `top`, the folder that was searched. If several folders
    /// are searched, the name is the whole path as the user wrote it, with a number added if another program has that
    /// name.
    fn name_of(&self, top: &Path, folder: &Path, all: &Gathered) -> String {
        let has_one_tree = self.folders.len() == 1;
        let path = match folder.strip_prefix(top) {
            Ok(from_top) if has_one_tree => from_top,
            _ => folder,
        };
        let mut parts = Vec::new();
        for component in path.components() {
            if let Component::Normal(part) = component {
                parts.push(part.to_string_lossy());
            }
        }
        let name = if parts.is_empty() {
            "program".to_owned()
        } else {
            parts.join("/")
        };
        if !has_one_tree && all.found.iter().any(|other| other.name == name) {
            return format!("{name}-{}", all.found.len());
        }
        name
    }
}

impl Gathered {
    /// Divides the programs of the trees, and those that checkouts offer, among the shards, and keeps this shard's.
    fn keep_own_shard(&mut self, offers: &mut [Offer]) {
        let Some(partition) = &mut self.partition else {
            return;
        };
        let mut costs = Vec::new();
        for found in &self.found {
            costs.push((found.name.clone(), found.expected_cost()));
        }
        for (name, _) in &self.unreadable {
            costs.push((name.clone(), 0));
        }
        for offered in offers.iter().flat_map(|offer| &offer.programs) {
            costs.push((offered.program.name.clone(), offered.expected_cost()));
        }
        // The answers come in the order of `costs`.
        let mut answers = partition.divide(&costs).into_iter();
        let mut is_own = || answers.next() == Some(true);
        let others = self.found.extract_if(.., |_| !is_own());
        self.others.extend(others.map(|found| found.subject));
        self.unreadable.retain(|_| is_own());
        for offer in offers {
            offer.programs.retain(|_| is_own());
        }
    }
}

fn is_hidden_or_packages(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_str().unwrap_or_default();
    name.starts_with('.') || ["node_modules", "venv"].contains(&name)
}

/// The canonical paths of the folders that the programs call as modules.
fn called_modules<'a>(subjects: impl Iterator<Item = &'a Subject>) -> HashSet<PathBuf> {
    let mut called = HashSet::new();
    for Subject { program, .. } in subjects {
        for module in &program.modules {
            if *module != program.root {
                called.extend(module.canonicalize().ok());
            }
        }
    }
    called
}
