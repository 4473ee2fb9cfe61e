//! Which declarations of a provider's source implement each type, and which declarations use which.
//!
//! `outline` says what a subject, a registration and a root are. Names are matched without type checking, so a use may
//! be counted that is not one, and a type counts as one declaration with all its methods.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use stackquake_judge::model::Site;

use crate::checkout::Checkout;
use crate::go::{is_test_file, read_text};
use crate::outline::{Declaration, Outline, Setting, Symbol};

/// Code that no more subjects than this use counts as their own source.
pub(crate) const MOST_OWNERS: usize = 6;

pub struct SourceMap {
    root: PathBuf,
    /// The outline of each file that is built into the provider, by its path from the root.
    pub(crate) files: BTreeMap<String, Outline>,
    /// The declarations that use each symbol.
    users: HashMap<Symbol, Vec<Symbol>>,
    /// The subjects that each root implements.
    subjects: HashMap<Symbol, BTreeSet<String>>,
}

impl Checkout {
    /// What the name of each of the provider's types starts with.
    pub(crate) fn prefix(&self) -> String {
        let name = self.provider().unwrap_or_default();
        format!("{}_", name.split('-').next().unwrap_or_default())
    }

    /// Outlines a text as the file at this path from the root.
    pub(crate) fn outline(&self, file: &str, text: &str) -> Outline {
        let package = match file.rsplit_once('/') {
            Some((folder, _)) => format!("{}/{folder}", self.module),
            None => self.module.clone(),
        };
        let setting = Setting {
            module: &self.module,
            package: &package,
            prefix: &self.prefix(),
        };
        Outline::of(text, &setting)
    }

    /// Outlines one file of the provider's source. Returns `None` for a file that cannot be read, and for a generator or
    /// another tool that is kept beside the provider.
    fn outline_built(&self, path: &Path) -> Option<(String, Outline)> {
        let file = path.strip_prefix(&self.root).ok()?.to_str()?;
        let text = read_text(path).ok()?;
        let outline = self.outline(file, &text);
        let serves_plugin =
            text.contains(".Serve(") && text.contains("hashicorp/terraform-plugin-");
        let is_tool = outline.package == "main" && file.contains('/') && !serves_plugin;
        (!is_tool).then(|| (file.to_owned(), outline))
    }
}

impl SourceMap {
    /// Reads every file of the checkout that is not a test.
    pub fn of(checkout: &Checkout) -> Self {
        let paths = checkout
            .go_files()
            .filter(|path| !is_test_file(path))
            .collect_vec();
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let files: BTreeMap<_, _> = std::thread::scope(|scope| {
            let read = |share: &[PathBuf]| {
                share
                    .iter()
                    .filter_map(|path| checkout.outline_built(path))
                    .collect_vec()
            };
            let shares = paths.chunks(paths.len().div_ceil(cores).max(1));
            let threads = shares
                .map(|share| scope.spawn(move || read(share)))
                .collect_vec();
            let results = threads.into_iter().map(|thread| thread.join());
            results
                .flat_map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });

        let declarations = files.values().flat_map(|outline| &outline.declarations);
        let declared: HashSet<_> = declarations
            .clone()
            .map(|declaration| &declaration.symbol)
            .collect();
        let mut users = HashMap::<_, Vec<_>>::new();
        for declaration in declarations {
            for used in declaration
                .uses
                .iter()
                .filter(|used| declared.contains(used))
            {
                users
                    .entry(used.clone())
                    .or_default()
                    .push(declaration.symbol.clone());
            }
        }
        let mut subjects = HashMap::<_, BTreeSet<_>>::new();
        for registration in files.values().flat_map(|outline| &outline.registrations) {
            for root in registration
                .roots
                .iter()
                .filter(|root| declared.contains(root))
            {
                subjects
                    .entry(root.clone())
                    .or_default()
                    .insert(registration.subject.clone());
            }
        }
        Self {
            root: checkout.root.clone(),
            files,
            users,
            subjects,
        }
    }

    /// The subjects whose code uses one of these symbols, directly or through other declarations. The search ends once
    /// it has found more than `enough`.
    pub(crate) fn subjects_using(&self, symbols: &[&Symbol], enough: usize) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        self.search_users(symbols, |symbol| {
            found.extend(self.subjects.get(symbol).into_iter().flatten().cloned());
            found.len() <= enough
        });
        found
    }

    /// Whether the provider runs one of these symbols outside the code of its types, as when it is configured.
    pub(crate) fn is_used_outside_types(&self, symbols: &[&Symbol]) -> bool {
        let mut is_used = false;
        self.search_users(symbols, |symbol| {
            is_used |= ["main", "init"].contains(&symbol.name.as_str());
            !self.subjects.contains_key(symbol)
        });
        is_used
    }

    /// Visits the symbols and their users. `visit` says whether to go on to the users of a symbol.
    fn search_users<'a>(&'a self, symbols: &[&'a Symbol], mut visit: impl FnMut(&Symbol) -> bool) {
        let mut seen = HashSet::new();
        let mut waiting = symbols.to_vec();
        while let Some(symbol) = waiting.pop() {
            if seen.insert(symbol) && visit(symbol) {
                waiting.extend(self.users.get(symbol).into_iter().flatten());
            }
        }
    }

    /// The subjects that have a root in a file, with each such root. A root that very many subjects share, such as a
    /// wrapper around every type, is left out.
    pub(crate) fn subjects_in<'a>(
        &'a self,
        file: &str,
    ) -> impl Iterator<Item = (&'a String, &'a Declaration)> + use<'a> {
        let declarations = self
            .files
            .get(file)
            .into_iter()
            .flat_map(|outline| &outline.declarations);
        declarations.flat_map(|declaration| {
            let subjects = self.subjects.get(&declaration.symbol);
            let own = subjects.filter(|subjects| subjects.len() <= MOST_OWNERS);
            own.into_iter()
                .flatten()
                .map(move |subject| (subject, declaration))
        })
    }

    /// Where the source declares the argument at a dotted path of a subject, or else the subject itself. Returns `None`
    /// if the source does not register the subject.
    pub fn site_of(&self, subject: &str, path: Option<&str>) -> Option<Site> {
        let (file, root) = self.files.keys().find_map(|file| {
            let (_, root) = self.subjects_in(file).find(|(own, _)| *own == subject)?;
            Some((file, root))
        })?;
        let text = read_text(&self.root.join(file)).ok()?;
        let mut line = *root.lines.start();
        for name in path.into_iter().flat_map(|path| path.split('.')) {
            let key = format!("\"{name}\":");
            let mut later = (1..).zip(text.lines()).skip(line as usize);
            match later.find(|(_, text)| text.contains(&key)) {
                Some((number, _)) => line = number,
                None => break,
            }
        }
        let outline = &self.files[file];
        let holder = outline
            .declarations
            .iter()
            .find(|declaration| declaration.lines.contains(&line))?;
        Some(Site {
            file: file.clone(),
            line,
            function: format!("{}.{}", outline.package, holder.title),
        })
    }
}
