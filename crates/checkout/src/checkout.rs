//! Recognises a provider's repository, and reads its packages on several threads.

use std::cmp::Reverse;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use crate::go::{Repository, is_test_file};
use crate::library::is_testing_module;
use crate::package::{self, Package};
use crate::test::Surroundings;

const FRAMEWORK: &str = "github.com/hashicorp/terraform-plugin-framework";
/// The interpreter recurses. Only the pages of a stack that are in use cost memory.
const STACK_SIZE: usize = 512 << 20;
/// Each thread holds one package's source in memory.
const MOST_THREADS: usize = 8;

/// A folder whose `go.mod` needs HashiCorp's plugin SDK, framework or testing module.
pub struct Checkout {
    pub root: PathBuf,
    pub(crate) module: String,
}

/// Which tests to read, and how.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub surroundings: &'a dyn Surroundings,
    /// A test that skips itself is read again in these surroundings.
    pub fallback: Option<&'a dyn Surroundings>,
    /// Whether the tests' programs and updates are collected too, which takes time.
    pub wants_programs: bool,
    /// The random names of a test depend only on this and on the test's name.
    pub seed: u64,
    /// If there are any, only the tests that may have one of these in their own or their package's name are read.
    pub name_parts: &'a [String],
}

impl Checkout {
    /// Returns `None` if the folder is not a checkout.
    pub fn at(root: &Path) -> Option<Self> {
        let manifest = std::fs::read_to_string(root.join("go.mod")).ok()?;
        let mut words = manifest.split_whitespace();
        if !words.any(|word| is_testing_module(word) || word == FRAMEWORK) {
            return None;
        }
        let mut lines = manifest.trim_start_matches('\u{feff}').lines();
        let module = lines.find_map(|line| line.trim().strip_prefix("module"))?;
        Some(Self {
            root: root.to_owned(),
            module: module.split_whitespace().next()?.trim_matches('"').into(),
        })
    }

    /// The provider's name, which follows `terraform-provider-` in the module's path. `None` if the path has no such
    /// part.
    pub fn provider(&self) -> Option<&str> {
        provider_in(&self.module)
    }

    /// Reads every package that has tests, and returns what `finish` makes of each, in the order of their folders.
    pub fn read<T: Send>(
        &self,
        request: Request<'_>,
        finish: impl Fn(Package) -> T + Sync,
    ) -> Vec<T> {
        let mut folders = self.test_folders();
        // The largest packages go first, so that no thread is left with one at the end.
        folders.sort_by_cached_key(|folder| Reverse(entry_count(folder)));
        let next = AtomicUsize::new(0);
        let work = || {
            let repository = Repository::new(&self.root, &self.module);
            let mut finished = Vec::new();
            while let Some(folder) = folders.get(next.fetch_add(1, Ordering::Relaxed)) {
                let name = self.name_of(folder, &folders);
                let package = package::read(&repository, folder, name, request);
                repository.forget(folder);
                finished.push((folder, finish(package)));
            }
            finished
        };
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let mut finished = std::thread::scope(|scope| {
            let start = |_| {
                let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
                thread.spawn_scoped(scope, work).expect("a thread starts")
            };
            let threads = (0..cores.min(MOST_THREADS)).map(start).collect_vec();
            let results = threads.into_iter().map(|thread| thread.join());
            results
                .flat_map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect_vec()
        });
        finished.sort_by_key(|(folder, _)| *folder);
        finished.into_iter().map(|(_, result)| result).collect()
    }

    /// The folders that `go test ./...` would test.
    fn test_folders(&self) -> Vec<PathBuf> {
        let tests = self.go_files().filter(|file| is_test_file(file));
        let folders = tests.filter_map(|file| file.parent().map(Path::to_owned));
        folders.sorted().dedup().collect()
    }

    /// The Go files of the module's own packages.
    pub(crate) fn go_files(&self) -> impl Iterator<Item = PathBuf> {
        let is_searched = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_left_out = name.starts_with(['.', '_'])
                || ["testdata", "vendor"].contains(&&*name)
                || entry.file_type().is_dir() && entry.path().join("go.mod").exists();
            entry.depth() == 0 || !is_left_out
        };
        let entries = WalkDir::new(&self.root).into_iter();
        let files = entries.filter_entry(is_searched).flatten();
        let paths = files.map(DirEntry::into_path);
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "go"))
    }

    /// Names a package by its folder. Of the folders with one name, the one that has most files keeps that name, and
    /// the others go by their paths.
    fn name_of(&self, folder: &Path, all: &[PathBuf]) -> String {
        let within = folder.strip_prefix(&self.root).unwrap_or(folder);
        let Some(last) = within.file_name() else {
            return self.provider().unwrap_or("provider").to_owned();
        };
        let namesakes = all.iter().filter(|other| other.file_name() == Some(last));
        if namesakes
            .max_by_key(|other| entry_count(other))
            .is_some_and(|largest| largest == folder)
        {
            last.to_string_lossy().into_owned()
        } else {
            Path::new(".").join(within).to_string_lossy().into_owned()
        }
    }
}

/// The name that follows `terraform-provider-` in a module's path.
pub(crate) fn provider_in(module: &str) -> Option<&str> {
    let mut parts = module.split('/');
    parts.find_map(|part| part.strip_prefix("terraform-provider-"))
}

fn entry_count(folder: &Path) -> usize {
    std::fs::read_dir(folder).map_or(0, Iterator::count)
}
