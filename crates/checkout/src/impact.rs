//! Works out which of a provider's types a change to its checkout reaches.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;

use crate::checkout::Checkout;
use crate::go::{is_test_file, read_text};
use crate::library::conventional_name;
use crate::outline::{Declaration, Outline, Symbol};
use crate::source_map::{MOST_OWNERS, SourceMap};

pub struct ChangedFile {
    /// The path from the root of the checkout. The file may have been deleted.
    pub path: String,
    /// What a Go file held before the change. `None` if it is new, or is not Go.
    pub old_text: Option<String>,
}

#[derive(Default)]
pub struct Impact {
    /// What the name of each of the provider's types starts with.
    pub prefix: String,
    /// The changed files that can matter.
    pub files: BTreeSet<String>,
    /// The resource types whose own source or tests have changed.
    pub changed: BTreeSet<String>,
    /// The resource types that use changed code which many types share.
    pub shared: BTreeSet<String>,
    /// The resource types in the packages of the changed files.
    pub neighbours: BTreeSet<String>,
    /// Every type that the change reaches or removes, as a program refers to it. Data sources are among them.
    pub reached: BTreeSet<String>,
    /// The names of the changed tests, and of the programs whose functions have changed.
    pub tests: BTreeSet<String>,
    /// The change is to a dependency, or to code that runs whatever the type, such as the provider's configuration.
    pub is_provider_wide: bool,
}

impl Impact {
    /// The source is read only if one of the files can matter.
    pub fn of(checkout: &Checkout, files: &[ChangedFile]) -> Self {
        let mut impact = Self {
            prefix: checkout.prefix(),
            ..Self::default()
        };
        let files = files
            .iter()
            .filter(|file| can_matter(checkout, &file.path))
            .collect_vec();
        if files.is_empty() {
            return impact;
        }
        let mut analysis = Analysis {
            checkout,
            map: &SourceMap::of(checkout),
            symbols: BTreeSet::new(),
            impact: &mut impact,
        };
        for file in files {
            analysis.add_file(file);
        }
        analysis.follow_symbols();
        impact
    }

    pub fn is_empty(&self) -> bool {
        self.reached.is_empty() && !self.is_provider_wide
    }

    pub fn reaches_resources(&self) -> bool {
        self.is_provider_wide || !self.changed.is_empty() || !self.shared.is_empty()
    }
}

fn can_matter(checkout: &Checkout, path: &str) -> bool {
    path.ends_with(".go")
        || is_dependency(path)
        || is_test_program(path)
        || !embedders_of(checkout, path).is_empty()
}

fn is_dependency(path: &str) -> bool {
    path == "go.mod" || path.starts_with("vendor/")
}

fn is_test_program(path: &str) -> bool {
    path.ends_with(".tf") && path.split('/').any(|part| part == "testdata")
}

/// The Go files that may build a file into the provider: those beside or above it that embed a name on its path.
fn embedders_of(checkout: &Checkout, path: &str) -> Vec<String> {
    let mut embedders = Vec::new();
    for inner in Path::new(path).ancestors() {
        let (Some(folder), Some(name)) = (inner.parent(), inner.file_name()) else {
            continue;
        };
        for entry in std::fs::read_dir(checkout.root.join(folder))
            .into_iter()
            .flatten()
            .flatten()
        {
            let file = folder
                .join(entry.file_name())
                .to_string_lossy()
                .into_owned();
            if !file.ends_with(".go") {
                continue;
            }
            let text = read_text(&entry.path()).unwrap_or_default();
            let mut directives = text
                .lines()
                .filter(|line| line.trim_start().starts_with("//go:embed"));
            if directives.any(|line| line.contains(&*name.to_string_lossy()) || line.contains(" *"))
            {
                embedders.push(file);
            }
        }
    }
    embedders
}

struct Analysis<'a> {
    checkout: &'a Checkout,
    map: &'a SourceMap,
    /// The declarations that have changed.
    symbols: BTreeSet<Symbol>,
    impact: &'a mut Impact,
}

impl Analysis<'_> {
    fn add_file(&mut self, file: &ChangedFile) {
        let path = file.path.as_str();
        self.impact.files.insert(path.into());
        let text = read_text(&self.checkout.root.join(path)).unwrap_or_default();
        if is_dependency(path) {
            self.impact.is_provider_wide = true;
        } else if is_test_program(path) {
            self.add_changed(self.main_type_in(&text));
        } else if path.ends_with(".go") {
            let old = self
                .checkout
                .outline(path, file.old_text.as_deref().unwrap_or_default());
            if is_test_file(Path::new(path)) {
                self.add_test(path, &old, &text);
            } else {
                self.add_source(path, &old);
            }
        } else {
            for embedder in embedders_of(self.checkout, path) {
                self.add_source(&embedder, &Outline::default());
            }
        }
    }

    /// Takes in a file of the provider's own source, which had the outline `old`.
    fn add_source(&mut self, path: &str, old: &Outline) {
        let map = self.map;
        let deleted = Outline::default();
        let new = match map.files.get(path) {
            Some(outline) => outline,
            None if old.package == "main" => return,
            None => &deleted,
        };
        // A subject that is still registered elsewhere, or is not any more, can only have its schema compared.
        let removed = old
            .registrations
            .iter()
            .filter(|registration| !new.registrations.contains(registration));
        self.impact
            .reached
            .extend(removed.map(|registration| registration.subject.clone()));
        let added = new
            .registrations
            .iter()
            .filter(|registration| !old.registrations.contains(registration));
        self.add_changed(added.map(|registration| registration.subject.clone()));

        let changed = changed_declarations(old, new);
        if changed.is_empty() {
            return;
        }
        self.symbols
            .extend(changed.iter().map(|declaration| declaration.symbol.clone()));
        self.add_changed(map.subjects_in(path).map(|(subject, _)| subject.clone()));
        let folder = Path::new(path).parent();
        for file in map
            .files
            .keys()
            .filter(|file| Path::new(file).parent() == folder)
        {
            let subjects = map.subjects_in(file).map(|(subject, _)| subject.clone());
            self.impact.neighbours.extend(subjects);
        }
    }

    /// Takes in a file of tests. It belongs to the types of the source file with its name, or else to the type that its
    /// programs have most.
    fn add_test(&mut self, path: &str, old: &Outline, text: &str) {
        let new = self.checkout.outline(path, text);
        let changed = changed_declarations(old, &new);
        if changed.is_empty() {
            return;
        }
        for Declaration { title, .. } in changed {
            self.impact
                .tests
                .insert(conventional_name(title).unwrap_or(title.clone()));
        }
        let source = path.replace("_test.go", ".go");
        let mut subjects = self
            .map
            .subjects_in(&source)
            .map(|(subject, _)| subject.clone())
            .collect_vec();
        if subjects.is_empty() {
            subjects.extend(self.main_type_in(text));
        }
        self.add_changed(subjects);
    }

    /// The provider's resource type that a text declares most often. Of equals it is the last, since a program usually
    /// starts with what its subject needs.
    fn main_type_in(&self, text: &str) -> Option<String> {
        let labels = text.lines().filter_map(|line| {
            line.trim_start()
                .strip_prefix("resource \"")?
                .split('"')
                .next()
        });
        let types = labels
            .filter(|label| label.starts_with(&self.impact.prefix))
            .collect_vec();
        let counts = types.iter().counts();
        let main = types.iter().max_by_key(|name| counts[name])?;
        Some(main.to_string())
    }

    fn add_changed(&mut self, subjects: impl IntoIterator<Item = String>) {
        for subject in subjects {
            if is_resource(&subject) {
                self.impact.changed.insert(subject.clone());
            }
            self.impact.reached.insert(subject);
        }
    }

    /// Adds the types that use the changed declarations.
    fn follow_symbols(mut self) {
        let symbols = std::mem::take(&mut self.symbols);
        for symbol in &symbols {
            let users = self.map.subjects_using(&[symbol], MOST_OWNERS);
            if users.len() <= MOST_OWNERS {
                self.add_changed(users);
            }
        }
        let symbols = symbols.iter().collect_vec();
        self.impact.is_provider_wide |= self.map.is_used_outside_types(&symbols);
        for subject in self.map.subjects_using(&symbols, usize::MAX) {
            if is_resource(&subject) && !self.impact.changed.contains(&subject) {
                self.impact.shared.insert(subject.clone());
            }
            self.impact.reached.insert(subject);
        }
    }
}

/// The declarations that only one of two outlines has in that form. A deleted method, for one, changes its type.
fn changed_declarations<'a>(old: &'a Outline, new: &'a Outline) -> Vec<&'a Declaration> {
    let mut changed = Vec::new();
    for (one, other) in [(old, new), (new, old)] {
        let digests: BTreeSet<_> = other
            .declarations
            .iter()
            .map(|declaration| declaration.digest)
            .collect();
        let declarations = one.declarations.iter();
        changed.extend(declarations.filter(|declaration| !digests.contains(&declaration.digest)));
    }
    changed
}

fn is_resource(subject: &str) -> bool {
    !subject.contains('.')
}
