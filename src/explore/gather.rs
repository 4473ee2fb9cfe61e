//! Finds the programs that `explore` is pointed at: single ones, trees of them, and a provider's tests.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::model::{EngineKind, Partition};
use crate::program::{Fetcher, Offline, ProviderTests, Subject};
use crate::support::{OwnedFolder, Problem};
use crate::target::Target;

/// The folder under `--out` that has a folder for each of many programs.
pub(super) const PROGRAMS: &str = "programs";

pub struct Search<'a> {
    pub folders: &'a [PathBuf],
    /// A program's name must match one of these globs, if there are any.
    pub globs: &'a [String],
    pub partition: Option<Partition>,
    pub engine: Option<EngineKind>,
    pub fetcher: &'a dyn Fetcher,
    pub targets: &'a [Arc<Target>],
    pub out: &'a OwnedFolder,
}

#[derive(Default)]
pub struct Gathered {
    pub(super) found: Vec<Found>,
    /// The programs that could not be read, each with the reason.
    pub(super) unreadable: Vec<(String, anyhow::Error)>,

    /// The programs of a tree that are for other shares. Every share gets the same flags, which may be for them.
    others: Vec<Subject>,
    /// The constants of all the programs, which each one's trials may borrow.
    pub(super) literals: Vec<(String, Value)>,
    /// The user named one program's own folder. It then has no name, and its trials are what is shared out.
    pub is_single: bool,
}

pub(super) struct Found {
    pub name: String,
    pub subject: Subject,
    pub region: Option<&'static str>,
}

impl Gathered {
    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.found
            .iter()
            .map(|found| &found.subject)
            .chain(&self.others)
    }
}

/// Whether the user named one program's own folder.
pub fn is_one_program(folders: &[PathBuf]) -> bool {
    matches!(folders, [folder] if Subject::is_in(folder) || !folder.is_dir())
}

impl Search<'_> {
    pub fn gather(&self) -> Result<Gathered> {
        let all = self.programs()?;
        let open = all
            .found
            .iter()
            .map(|it| &it.subject.program)
            .filter(|it| !it.may_make_secrets());
        Ok(Gathered {
            literals: open.flat_map(|it| it.literals()).collect(),
            ..all
        })
    }

    fn programs(&self) -> Result<Gathered> {
        let mut all = Gathered::default();
        if is_one_program(self.folders) {
            let subject = Subject::open(&self.folders[0], self.engine, self.fetcher, self.targets)?;
            return Ok(Gathered {
                found: vec![Found {
                    name: String::new(),
                    subject,
                    region: None,
                }],
                is_single: true,
                ..all
            });
        }
        for folder in self
            .folders
            .iter()
            .unique_by(|folder| folder.canonicalize().ok())
        {
            if !folder.is_dir() {
                bail!(Problem::new(format!(
                    "there is no folder {}",
                    folder.display()
                )));
            }
            if ProviderTests::is_checkout(folder) {
                self.add_tests(folder, &mut all)?
            } else {
                self.add_tree(folder, &mut all)
            }
        }
        if all.found.is_empty() && all.unreadable.is_empty() {
            let hint = "a program is a folder with a .tf file or a Pulumi.yaml; --programs and --partition choose among them";
            bail!(Problem::new("no program is selected").hint(hint));
        }
        Ok(all)
    }

    fn matches(&self, name: &str) -> bool {
        self.globs.is_empty()
            || self
                .globs
                .iter()
                .any(|glob| WildMatch::new(glob).matches(name))
    }

    fn takes(&self, name: &str) -> bool {
        self.matches(name) && self.partition.is_none_or(|share| share.holds(name))
    }

    /// Every folder that holds a program, but for those that another one calls as a module.
    fn add_tree(&self, top: &Path, all: &mut Gathered) {
        let out = self.out.path().canonicalize().ok();
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_hidden = entry.file_name().to_str().is_some_and(|name| {
                name.starts_with('.') || ["node_modules", "venv"].contains(&name)
            });
            entry.depth() == 0
                || entry.file_type().is_dir()
                    && !is_hidden
                    && entry.path().canonicalize().ok() != out
        };
        let mut folders = walkdir::WalkDir::new(top)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted)
            .flatten()
            .map(walkdir::DirEntry::into_path);
        let folders = if Subject::is_in(top) {
            Vec::from_iter(folders.next())
        } else {
            folders.filter(|it| Subject::is_in(it)).collect()
        };
        let fetcher = if Subject::is_in(top) {
            self.fetcher
        } else {
            &Offline
        };
        // Every share reads every program, so that all agree on which are modules.
        let opened = folders
            .into_iter()
            .map(|folder| {
                (
                    Subject::open(&folder, self.engine, fetcher, self.targets),
                    folder,
                )
            })
            .collect_vec();
        let programs = opened
            .iter()
            .filter_map(|(subject, _)| Some(&subject.as_ref().ok()?.program));
        let called: HashSet<_> = programs
            .flat_map(|it| it.modules.iter().filter(|module| **module != it.root))
            .filter_map(|it| it.canonicalize().ok())
            .collect();
        for (subject, folder) in opened
            .into_iter()
            .filter(|(_, it)| !it.canonicalize().is_ok_and(|it| called.contains(&it)))
        {
            let name = self.name_of(top, &folder, all);
            match subject {
                _ if !self.matches(&name) => {}
                _ if !self.takes(&name) => all.others.extend(subject),
                Ok(subject) => all.found.push(Found {
                    name,
                    subject,
                    region: None,
                }),
                Err(error) => all.unreadable.push((name, error)),
            }
        }
    }

    /// The way to a program from its tree, or as the user wrote it if there are several trees.
    fn name_of(&self, top: &Path, folder: &Path, all: &Gathered) -> String {
        let path = folder
            .strip_prefix(top)
            .ok()
            .filter(|_| self.folders.len() == 1)
            .unwrap_or(folder);
        let parts = path.components().filter_map(|part| {
            if let Component::Normal(name) = part {
                Some(name.to_string_lossy())
            } else {
                None
            }
        });
        let name = Some(parts.format("/").to_string())
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "program".into());
        if self.folders.len() > 1 && all.found.iter().any(|other| other.name == name) {
            format!("{name}-{}", all.found.len())
        } else {
            name
        }
    }

    fn add_tests(&self, checkout: &Path, all: &mut Gathered) -> Result<()> {
        let ProviderTests { programs, unread } = ProviderTests::read(checkout)?;
        for (name, text) in programs.into_iter().filter(|(name, _)| self.takes(name)) {
            let folder = Path::new(PROGRAMS).join(&name).join("program");
            self.out.write(folder.join("main.tf"), text.as_bytes())?;
            match Subject::open(
                &self.out.path().join(folder),
                self.engine,
                &Offline,
                self.targets,
            ) {
                Ok(mut subject) => {
                    Arc::make_mut(&mut subject.program).is_published = true;
                    all.found.push(Found {
                        name,
                        subject,
                        region: Some(ProviderTests::REGION),
                    });
                }
                // A parameter that looked like a name was something else.
                Err(error) => all.unreadable.push((name, error)),
            }
        }
        for name in unread.into_iter().filter(|name| self.takes(name)) {
            let why = "its function takes other values than names, needs a file, or does more than put texts together";
            all.unreadable.push((name, anyhow!(why)));
        }
        Ok(())
    }
}
