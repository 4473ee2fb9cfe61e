//! Finds the programs that `explore` is pointed at: single ones, trees of them, and a provider's tests.
//!
//! A *tree* is a folder that is searched for programs. A program's *constants* are the literal values of its arguments,
//! which the trials of other programs may borrow.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use stackquake_checkout::{Checkout, NamedProgram, Request, Update};
use walkdir::{DirEntry, WalkDir};
use wildmatch::WildMatch;

use super::examples;
use super::types::{self, Candidate, Change, TypeGlobs, no_such_type};
use crate::api::Api;
use crate::model::{EngineKind, Language, Partition};
use crate::program::{Fetcher, Literals, Offline, Program, Subject};
use crate::results::{CaseResult, Since};
use crate::suite::checkout::{self, Supplied};
use crate::support::{OwnedFolder, Problem};
use crate::target::Target;

/// The folder under `--out` that has a folder for each of many programs.
pub(super) const PROGRAMS: &str = "programs";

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

#[derive(Default)]
pub struct Gathered {
    pub(super) found: Vec<Found>,
    /// The programs that could not be read, each with the reason.
    pub(super) unreadable: Vec<(String, anyhow::Error)>,
    /// The programs of a tree that belong to other shards. They are kept because every shard gets the same flags, and a
    /// flag may apply only to one of these programs.
    others: Vec<Subject>,
    /// The constants of all the programs, and of a checkout's other tests and its docs. Any trial may borrow them.
    pub(super) literals: Literals,
    /// For each type in a checkout's selected programs, the paths of the arguments that any of its tests sets.
    pub(super) tested_arguments: BTreeMap<String, BTreeSet<String>>,
    /// The user named one program's own folder. That program has no name, and `--partition` divides its trials among
    /// the shards.
    pub is_single: bool,
    /// The folders that were searched, as the user wrote them.
    pub(super) folders: Vec<PathBuf>,
    /// The first of the folders that is a provider's checkout.
    pub(super) checkout: Option<Checkout>,
    /// The globs of `--type`, and those of them that match no resource of any program.
    globs: TypeGlobs,
    pub(super) unmatched_globs: Vec<WildMatch>,
    pub(super) since: Option<Since>,
    /// The changed types that no program declares.
    pub(super) without_program: BTreeSet<String>,
    compared: Compared,
}

/// The types whose schemas are compared with those of the `--against` build, as far as `--type` allows them.
#[derive(Default)]
enum Compared {
    /// The resource types and data sources that the programs use.
    #[default]
    OfPrograms,
    /// These types, by the names that a program refers to them with.
    Reached(BTreeSet<String>),
    All,
}

/// A program of a provider's checkout, before it is written out.
struct Offered {
    program: NamedProgram,
    /// The folder that the program's relative paths start from.
    folder: PathBuf,
    is_example: bool,
}

pub(super) struct Found {
    pub name: String,
    pub subject: Subject,
    pub region: Option<&'static str>,
    /// For a program of a provider's tests, the folder of their package.
    pub package: Option<PathBuf>,
    /// The updates that the tests which start with this program go on to make.
    pub updates: Vec<Update>,
}

impl Found {
    /// A program that is in a folder of the user's.
    fn in_folder(name: String, subject: Subject) -> Self {
        Self {
            name,
            subject,
            region: None,
            package: None,
            updates: Vec::new(),
        }
    }
}

impl Gathered {
    /// Adds the constants that a checkout gives to the selected types: first those in the `texts` of its tests' programs,
    /// and then those in its docs.
    fn borrow_from(&mut self, checkout: &Checkout, texts: &[String]) {
        let programs = self.found.iter().map(|found| &found.subject.program);
        let types: BTreeSet<String> = programs
            .flat_map(|program| program.resource_types.clone())
            .collect();
        examples::add_programs(&mut self.literals, texts.iter().map(String::as_str), &types);
        for type_name in &types {
            self.tested_arguments
                .insert(type_name.clone(), self.literals.paths_of(type_name));
        }
        let in_docs = examples::in_docs(&checkout.root);
        examples::add_programs(
            &mut self.literals,
            in_docs.iter().map(String::as_str),
            &types,
        );
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.found
            .iter()
            .map(|found| &found.subject)
            .chain(&self.others)
    }

    /// The folder of the tests that a case's program came from.
    pub(super) fn package_of(&self, case: &CaseResult) -> Option<&Path> {
        let name = case.program.as_ref()?;
        let found = self.found.iter().find(|found| found.name == *name)?;
        found.package.as_deref()
    }

    /// Whether the resources of a type get trials.
    pub(super) fn has_type(&self, type_name: &str) -> bool {
        match &self.since {
            Some(since) => since.changed.contains(type_name) || since.sampled.contains(type_name),
            None => self.globs.allow(type_name),
        }
    }

    /// The types in a program's source that get trials.
    pub(super) fn chosen_types_of(&self, subject: &Subject) -> BTreeSet<String> {
        let mut types = subject.program.resource_types.clone();
        types.retain(|type_name| self.has_type(type_name));
        types
    }

    /// A text that changes when `--type` or `--since` would give a program other trials. The globs are a part of it,
    /// since the types of a Pulumi program are not known before it runs.
    pub(super) fn narrowing(&self, subject: &Subject) -> String {
        format!("{:?} {:?}", self.chosen_types_of(subject), self.globs.0)
    }

    /// Whether the schema of the provider's own block is compared.
    pub(super) fn has_provider_block(&self) -> bool {
        matches!(self.compared, Compared::All) && self.globs.0.is_empty()
    }

    /// Whether the schema of a type is compared. The type is named as a program refers to it, as in `data.aws_ami`.
    pub(super) fn has_subject(&self, name: &str) -> bool {
        let (mode, type_name) = name.split_once('.').unwrap_or(("", name));
        if !self.globs.allow(type_name) {
            return false;
        }
        let mut programs = self.subjects().map(|subject| &subject.program);
        match &self.compared {
            Compared::All => true,
            Compared::Reached(names) => names.contains(name),
            Compared::OfPrograms if mode.is_empty() => {
                programs.any(|program| program.resource_types.contains(name))
            }
            Compared::OfPrograms => {
                let header = format!("{mode} \"{type_name}\"");
                programs.any(|program| program.has_text(|text| text.contains(&header)))
            }
        }
    }
}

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

    /// Whether `--type` or `--since` chooses among the types.
    pub fn is_narrowed(&self) -> bool {
        !self.types.0.is_empty() || self.change.is_some()
    }

    /// Reads the one program that the user named, or else the selected programs in each tree of folders or provider's
    /// checkout. Fails if none is selected, unless the choice of types explains that.
    fn programs(&self) -> Result<Gathered> {
        let mut all = Gathered::default();
        let mut declared = BTreeSet::new();
        if is_one_program(self.folders) {
            let subject = Subject::open(&self.folders[0], self.engine, self.fetcher, self.targets)?;
            declared.extend(subject.program.resource_types.clone());
            all.found.push(Found::in_folder(String::new(), subject));
            all.is_single = true;
        } else {
            let folders = self.folders.iter();
            for folder in folders.unique_by(|folder| folder.canonicalize().ok()) {
                if !folder.is_dir() {
                    let message = format!("there is no folder {}", folder.display());
                    bail!(Problem::new(message));
                }
                if let Some(checkout) = Checkout::at(folder) {
                    self.add_tests(&checkout, &mut all, &mut declared)?;
                    all.checkout.get_or_insert(checkout);
                } else {
                    self.add_tree(folder, &mut all, &mut declared);
                }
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

    fn matches(&self, name: &str) -> bool {
        self.globs.is_empty()
            || self
                .globs
                .iter()
                .any(|glob| WildMatch::new(glob).matches(name))
    }

    /// Whether a program matches the globs and is in this shard.
    fn takes(&self, name: &str) -> bool {
        self.matches(name) && self.partition.is_none_or(|share| share.holds(name))
    }

    /// Adds every folder under `top` that holds a program, but for those that another program calls as a module. A
    /// program whose name matches no glob is left out. One of another shard goes to `all.others`, and one that cannot
    /// be read goes to `all.unreadable`. The programs' resource types are added to `declared`.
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
            if !self.takes(&name) {
                all.others.extend(subject);
                continue;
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

    /// Adds the programs of a provider's own acceptance tests. Only those that match the globs, suit the chosen types and
    /// are in this shard are added. One that cannot be read goes to `all.unreadable`. The resource types of the programs
    /// that could be chosen are added to `declared`.
    fn add_tests(
        &self,
        checkout: &Checkout,
        all: &mut Gathered,
        declared: &mut BTreeSet<String>,
    ) -> Result<()> {
        let mut offered = self.read_tests(checkout)?;
        let mut texts = Vec::new();
        for Offered { program, .. } in &offered {
            texts.extend(program.text.as_ref().ok().cloned());
            texts.extend(program.updates.iter().map(|update| update.to.clone()));
        }
        if self.is_narrowed() {
            offered.extend(examples_in_docs(checkout));
            offered.retain(|one| self.matches(&one.program.name));
            offered = self.keep_best(offered, all, declared);
        }
        for Offered {
            program, folder, ..
        } in offered
        {
            let NamedProgram {
                name,
                text,
                updates,
            } = program;
            if !self.takes(&name) {
                continue;
            }
            let text =
                text.map_err(|unread| anyhow!("the test could not be read, because of {unread}"));
            match text.and_then(|text| self.write_out(&name, &text, &folder)) {
                Ok(subject) => all.found.push(Found {
                    name,
                    subject,
                    region: Some(checkout::REGION),
                    package: Some(folder),
                    updates,
                }),
                Err(error) => all.unreadable.push((name, error)),
            }
        }
        all.borrow_from(checkout, &texts);
        Ok(())
    }

    /// Reads the programs of a checkout's tests, and warns of the files that cannot be read.
    fn read_tests(&self, checkout: &Checkout) -> Result<Vec<Offered>> {
        if self
            .change
            .is_some_and(|change| !change.impact.reaches_resources())
        {
            return Ok(Vec::new());
        }
        let supplied = Supplied::new(checkout::provider_of(checkout)?, self.api, self.targets);
        let request = Request {
            surroundings: &supplied,
            fallback: None,
            wants_programs: true,
            seed: 0,
            name_parts: &[],
        };
        let packages = checkout.read(request, |package| {
            (package.folder, package.programs, package.problems)
        });
        let problems = packages.iter().flat_map(|(_, _, problems)| problems);
        checkout::warn_of(&problems.cloned().collect_vec());
        let mut offered = Vec::new();
        for (folder, programs, _) in packages {
            offered.extend(programs.into_iter().map(|program| Offered {
                program,
                folder: folder.clone(),
                is_example: false,
            }));
        }
        Ok(offered)
    }

    /// Keeps the best programs for the types that `--type` and `--since` choose, and records that choice in `all`. The
    /// types of a program that cannot be read are not known, so such a program is never chosen.
    fn keep_best(
        &self,
        mut offered: Vec<Offered>,
        all: &mut Gathered,
        declared: &mut BTreeSet<String>,
    ) -> Vec<Offered> {
        offered.retain(|one| one.program.text.is_ok());
        let mut candidates = Vec::new();
        for Offered {
            program,
            is_example,
            ..
        } in &offered
        {
            let text = program.text.as_deref().unwrap_or_default();
            declared.extend(types::resource_types(text).map(str::to_owned));
            candidates.push(Candidate {
                name: &program.name,
                text,
                updates: &program.updates,
                is_example: *is_example,
            });
        }
        let choice = types::choose(&candidates, self.types, self.change);
        all.since = choice.since;
        all.without_program = choice.without_program;
        let numbered = offered.into_iter().enumerate();
        numbered
            .filter(|(index, _)| choice.programs.contains(index))
            .map(|(_, one)| one)
            .collect()
    }

    /// Writes a test's program to a folder under `--out`, with the files of its `package` that it names, and opens it.
    fn write_out(&self, name: &str, text: &str, package: &Path) -> Result<Subject> {
        // The fixtures are found in the text alone, so the program is parsed only once it has been written out.
        let mut program = Program::new(Language::Terraform, package)?;
        let source = program.root.join(Program::INLINE);
        program.files.insert(source, Some(text.to_owned()));
        program.adopt_as_test();
        let folder = Path::new(PROGRAMS).join(name).join("program");
        self.out
            .write(folder.join(Program::INLINE), text.as_bytes())?;
        for (file, rewritten) in &program.files {
            if rewritten.is_none()
                && program.needs_trust.is_none()
                && let Ok(within) = file.strip_prefix(&program.root)
            {
                self.out.write(folder.join(within), &std::fs::read(file)?)?;
            }
        }
        let folder = self.out.path().join(folder);
        let mut subject = Subject::open(&folder, self.engine, &Offline, self.targets)?;
        Arc::make_mut(&mut subject.program).is_published = true;
        Ok(subject)
    }
}

/// The examples in a checkout's docs. Each is named for its last resource, which is usually the subject of its page.
fn examples_in_docs(checkout: &Checkout) -> Vec<Offered> {
    let mut counts = BTreeMap::new();
    let mut offered = Vec::new();
    for text in examples::in_docs(&checkout.root) {
        let last = types::resource_types(&text).last().unwrap_or_default();
        // The name becomes the name of a folder.
        let last = last.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let count = counts.entry(last.clone()).or_insert(0);
        *count += 1;
        offered.push(Offered {
            program: NamedProgram {
                name: format!("docs/{last}-{count}"),
                text: Ok(text),
                updates: Vec::new(),
            },
            folder: checkout.root.clone(),
            is_example: true,
        });
    }
    offered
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
