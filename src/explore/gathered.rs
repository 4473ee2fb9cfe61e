//! The programs that an exploration has been pointed at, and which of their types it is about.
//!
//! A program's *constants* are the literal values of its arguments, which the trials of other programs may borrow.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use stackquake_checkout::{Checkout, Update};
use wildmatch::WildMatch;

use super::types::TypeGlobs;
use crate::model::Partition;
use crate::program::{Literals, Subject};
use crate::results::{CaseResult, Since};

/// The folder under `--out` that has a folder for each of many programs.
pub(super) const PROGRAMS: &str = "programs";
/// How many commands the trials of one resource run. This is a rough average.
pub(super) const COMMANDS_PER_RESOURCE: u64 = 150;

#[derive(Default)]
pub struct Gathered {
    pub(super) found: Vec<Found>,
    /// The programs that could not be read, each with the reason.
    pub(super) unreadable: Vec<(String, anyhow::Error)>,
    /// The programs of a tree that belong to other shards. They are kept because every shard gets the same flags, and a
    /// flag may apply only to one of these programs.
    pub(super) others: Vec<Subject>,
    /// The constants of all the programs, and of a checkout's other tests and its docs. Any trial may borrow them.
    pub(super) literals: Literals,
    /// For each type in a checkout's selected programs, the paths of the arguments that any of its tests sets.
    pub(super) tested_arguments: BTreeMap<String, BTreeSet<String>>,
    /// The user named one program's own folder. That program has no name, and `--partition` divides its trials among
    /// the shards.
    pub is_single: bool,
    /// The run's shard, as it has divided the programs.
    pub partition: Option<Partition>,
    /// The folders that were searched, as the user wrote them.
    pub(super) folders: Vec<PathBuf>,
    /// The first of the folders that is a provider's checkout.
    pub(super) checkout: Option<Checkout>,
    /// The globs of `--type`, and those of them that match no resource of any program.
    pub(super) globs: TypeGlobs,
    pub(super) unmatched_globs: Vec<WildMatch>,
    pub(super) since: Option<Since>,
    /// The changed types that no program declares.
    pub(super) without_program: BTreeSet<String>,
    pub(super) compared: Compared,
}

/// The types whose schemas are compared with those of the `--against` build, as far as `--type` allows them.
#[derive(Default)]
pub(super) enum Compared {
    /// The resource types and data sources that the programs use.
    #[default]
    OfPrograms,
    /// These types, by the names that a program refers to them with.
    Reached(BTreeSet<String>),
    All,
}

pub(super) struct Found {
    pub name: String,
    pub subject: Subject,
    pub region: Option<&'static str>,
    /// For a program of a provider's tests, the folder of their package.
    pub package: Option<PathBuf>,
    /// The updates that the tests which start with this program go on to make.
    pub updates: Vec<Update>,
    /// If `--type` or `--since` chose the program from a checkout, the types that it was chosen for. Its other types have
    /// better programs.
    pub chosen_for: Option<BTreeSet<String>>,
}

impl Found {
    /// A program that is in a folder of the user's.
    pub fn in_folder(name: String, subject: Subject) -> Self {
        Self {
            name,
            subject,
            region: None,
            package: None,
            updates: Vec::new(),
            chosen_for: None,
        }
    }

    /// How long the program's exploration is expected to take, in no particular unit. Each resource's trials run on a
    /// part of the program, which is taken to be half of it.
    pub fn expected_cost(&self) -> u64 {
        let program = &self.subject.program;
        let resources = program.resource_blocks(&[]).len().max(1) as u64;
        resources * COMMANDS_PER_RESOURCE * program.command_cost().div_ceil(2)
    }
}

impl Gathered {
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

    /// Whether the resources of a type get trials in this program.
    pub(super) fn is_for(&self, found: &Found, type_name: &str) -> bool {
        match &found.chosen_for {
            Some(types) => types.contains(type_name),
            None => self.has_type(type_name),
        }
    }

    /// The types in a program's source that get trials.
    pub(super) fn chosen_types_of(&self, found: &Found) -> BTreeSet<String> {
        let mut types = found.subject.program.resource_types.clone();
        types.retain(|type_name| self.is_for(found, type_name));
        types
    }

    /// A text that changes when `--type` or `--since` would give a program other trials. The globs are a part of it,
    /// since the types of a Pulumi program are not known before it runs.
    pub(super) fn narrowing(&self, found: &Found) -> String {
        format!("{:?} {:?}", self.chosen_types_of(found), self.globs.0)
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
