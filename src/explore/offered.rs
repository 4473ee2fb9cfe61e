//! The programs that a provider's checkout offers: those of its acceptance tests, and the examples in its docs.
//!
//! A program's *constants* are the literal values of its arguments, which the trials of other programs may borrow.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use stackquake_checkout::{Checkout, NamedProgram, Request};

use super::examples;
use super::gathered::{COMMANDS_PER_RESOURCE, Found, Gathered, PROGRAMS};
use super::search::Search;
use super::types::{self, Candidate};
use crate::model::Language;
use crate::program::{Offline, Program, Subject, terraform_command_cost};
use crate::suite::checkout::{self, Supplied};

/// How many commands the trials of one of a test's updates run. This is a rough average.
const COMMANDS_PER_UPDATE: u64 = 8;

/// What one checkout offers to an exploration.
pub(super) struct Offer {
    pub checkout: Checkout,
    /// The programs that match the globs and suit the chosen types.
    pub programs: Vec<Offered>,
    /// The text of every program of the checkout's tests, whether or not it is selected.
    texts: Vec<String>,
}

/// A program of a provider's checkout, before it is written out.
pub(super) struct Offered {
    pub program: NamedProgram,
    /// The folder that the program's relative paths start from.
    folder: PathBuf,
    is_example: bool,
    /// The types that the program was chosen for, if programs were chosen by type.
    chosen_for: Option<BTreeSet<String>>,
}

impl Offered {
    /// How long the program's exploration is expected to take, in no particular unit.
    pub fn expected_cost(&self) -> u64 {
        let Ok(text) = &self.program.text else {
            return 0;
        };
        let is_chosen = |name: &&str| {
            let chosen = self.chosen_for.as_ref();
            chosen.is_none_or(|types| types.contains(*name))
        };
        let resources = types::resource_types(text).filter(is_chosen).count() as u64;
        let updates = self.program.updates.len() as u64;
        let commands = resources * COMMANDS_PER_RESOURCE + updates * COMMANDS_PER_UPDATE;
        commands * terraform_command_cost(types::block_count(text))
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
}

impl Search<'_> {
    /// Reads a checkout's programs, and keeps those that match the globs and suit the chosen types. The resource types of
    /// the programs that could be chosen are added to `declared`.
    pub(super) fn offer_of(
        &self,
        checkout: Checkout,
        all: &mut Gathered,
        declared: &mut BTreeSet<String>,
    ) -> Result<Offer> {
        let mut programs = self.read_tests(&checkout)?;
        let mut texts = Vec::new();
        for Offered { program, .. } in &programs {
            texts.extend(program.text.as_ref().ok().cloned());
            texts.extend(program.updates.iter().map(|update| update.to.clone()));
        }
        if self.is_narrowed() {
            programs.extend(examples_in_docs(&checkout));
        }
        programs.retain(|one| self.matches(&one.program.name));
        if self.is_narrowed() {
            programs = self.keep_best(programs, all, declared);
        }
        Ok(Offer {
            checkout,
            programs,
            texts,
        })
    }

    /// Writes out the programs of an offer, and adds them to `all`. One that cannot be read goes to `all.unreadable`.
    pub(super) fn accept(&self, offer: Offer, all: &mut Gathered) {
        for offered in offer.programs {
            let NamedProgram {
                name,
                text,
                updates,
            } = offered.program;
            let text =
                text.map_err(|unread| anyhow!("the test could not be read, because of {unread}"));
            match text.and_then(|text| self.write_out(&name, &text, &offered.folder)) {
                Ok(subject) => all.found.push(Found {
                    name,
                    subject,
                    region: Some(checkout::REGION),
                    package: Some(offered.folder),
                    updates,
                    chosen_for: offered.chosen_for,
                }),
                Err(error) => all.unreadable.push((name, error)),
            }
        }
        all.borrow_from(&offer.checkout, &offer.texts);
        all.checkout.get_or_insert(offer.checkout);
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
                chosen_for: None,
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
        let mut choice = types::choose(&candidates, self.types, self.change);
        all.since = choice.since;
        all.without_program = choice.without_program;
        for (index, one) in offered.iter_mut().enumerate() {
            one.chosen_for = choice.programs.remove(&index);
        }
        offered.retain(|one| one.chosen_for.is_some());
        offered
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
            chosen_for: None,
        });
    }
    offered
}
