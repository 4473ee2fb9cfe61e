//! Puts a program together from the blocks and the plans that an issue quotes.
//!
//! A block is *usable* if it parses by itself, if need be after a repair, and calls no module. The *affected* resource
//! is the one that the report is about. A provider is *runnable* if stackquake can run it with no target of the user's.

use std::path::Path;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use regex::Regex;

use super::complete::completed;
use super::diff::{sides, undone};
use super::quoted::{Quoted, QuotedBlock, type_in};
use super::repair::repaired;
use super::symptoms::Symptoms;
use crate::program::Program;
use crate::run::is_contained;
use crate::support::{has_word, one_line, pattern};
use crate::target::file::BUILT_IN;

const MOST_NAMED: usize = 5;

/// The data sources of AWS that look up nothing of the reporter's own.
const SELF_CONTAINED: [&str; 6] = [
    "aws_availability_zones",
    "aws_caller_identity",
    "aws_iam_policy",
    "aws_iam_policy_document",
    "aws_partition",
    "aws_region",
];

/// The API group of a Kubernetes manifest, if the group has a domain.
static API_GROUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"apiVersion"? *[=:] *"?([a-z0-9-]+\.[a-z0-9.-]+)/"#));
static MANY_INSTANCES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*(count|for_each) *="));

/// A quoted program that can run, with the text that a suite gives for it.
#[derive(Clone)]
pub(super) struct Runnable {
    pub program: Program,
    pub text: String,
}

/// What could be made of an issue's code.
#[derive(Default)]
pub(super) struct Assembled {
    pub runnable: Option<Runnable>,
    /// The program before and after a change that the issue shows.
    pub update: Option<[Runnable; 2]>,
    /// The address of the affected resource, if that is a managed resource with a single instance.
    pub affected: Option<String>,
    /// Notes on what is missing, each of which completes "the log does not say".
    pub unknowns: Vec<String>,
}

/// The text of each usable block, by its address.
type Blocks = IndexMap<String, String>;

struct Assembler<'a> {
    /// An empty folder, which becomes the program's root.
    folder: &'a Path,
    manifest: Option<&'a str>,
    blocks: Blocks,
    /// The blocks that were different before a change, and those that are different after one.
    earlier: Blocks,
    later: Blocks,
    shortened: IndexSet<String>,
    unusable: IndexSet<String>,
    unknowns: Vec<String>,
}

pub(super) fn is_runnable(provider: &str) -> bool {
    provider == "terraform"
        || is_contained(provider)
        || BUILT_IN
            .iter()
            .any(|target| target.provider.name == provider)
}

/// Builds the quoted program. Python code is preferred. Otherwise the usable Terraform blocks are joined, and there is no
/// program unless one of them is a resource or a data source. `folder` must be empty.
pub(super) fn assemble(quoted: &Quoted, symptoms: &Symptoms, folder: &Path) -> Assembled {
    if let Some(text) = &quoted.python {
        let program = Program::inline_python(text, folder).ok();
        return Assembled {
            runnable: program.map(|program| Runnable {
                program,
                text: text.clone(),
            }),
            ..Assembled::default()
        };
    }
    let mut assembler = Assembler {
        folder,
        manifest: quoted.manifest.as_deref(),
        blocks: Blocks::new(),
        earlier: Blocks::new(),
        later: Blocks::new(),
        shortened: IndexSet::new(),
        unusable: IndexSet::new(),
        unknowns: Vec::new(),
    };
    let (plans, code): (Vec<_>, Vec<_>) =
        quoted.blocks.iter().partition(|block| block.is_from_plan);
    for block in code {
        assembler.add_code(block);
    }
    for plan in plans.into_iter().unique_by(|plan| &plan.address) {
        assembler.add_plan(plan);
    }
    let mut assembled = assembler.finish(symptoms);
    if assembled.runnable.is_none() && quoted.has_other_language {
        let note = "a project for its Pulumi program: only Python can stand in a suite by itself";
        assembled.unknowns.push(note.into());
    }
    assembled
}

impl Assembler<'_> {
    fn is_valid(&self, text: &str) -> bool {
        Program::quoted_hcl(text, self.folder).is_some()
    }

    /// The text as it is if that is valid, and otherwise what a repair leaves of it.
    fn usable(&self, text: &str) -> Option<String> {
        if self.is_valid(text) {
            return Some(text.to_owned());
        }
        repaired(text, &|candidate| self.is_valid(candidate))
    }

    /// Takes in a block of the program. A second version of a block is taken for the state after a change.
    fn add_code(&mut self, block: &QuotedBlock) {
        let address = &block.address;
        let mut text = block.text.clone();
        let is_diff = text.lines().any(|line| line.starts_with(['+', '-']));
        if is_diff && !self.is_valid(&text) && !self.blocks.contains_key(address) {
            let sides = sides(&text, false);
            text = sides.after;
            if let Some(before) = self.usable(&sides.before) {
                self.earlier.insert(address.clone(), before);
            }
        }
        let Some(usable) = self.usable(&text) else {
            self.unusable.insert(address.clone());
            return;
        };
        let is_whole = usable == text;
        let Some(first) = self.blocks.get(address) else {
            if !is_whole {
                self.shortened.insert(address.clone());
            }
            self.blocks.insert(address.clone(), usable);
            return;
        };
        if is_whole && self.shortened.shift_remove(address) {
            self.blocks.insert(address.clone(), usable);
        } else if is_whole && one_line(first) != one_line(&usable) {
            self.later.entry(address.clone()).or_insert(usable);
        }
    }

    /// Takes in a resource of a plan. It shows what changed in a quoted block, or else stands in for the block.
    fn add_plan(&mut self, plan: &QuotedBlock) {
        let address = &plan.address;
        let sides = sides(&plan.text, true);
        let before = self.usable(&sides.before);
        let after = self.usable(&sides.after);
        // People rename a resource when they shorten their program, so a block of the same type will do.
        let mut same_type = self
            .blocks
            .keys()
            .filter(|own| !own.starts_with("data.") && type_in(own) == type_in(address));
        let own = match self.blocks.get_key_value(address) {
            Some((own, _)) => Some(own),
            None => same_type.next(),
        };
        let own = own.cloned();
        let Some(after) = after else {
            self.unusable.insert(own.unwrap_or(address.clone()));
            return;
        };
        if let Some(own) = own {
            let earlier = before.and_then(|before| undone(&self.blocks[&own], &before, &after));
            self.earlier.extend(earlier.map(|text| (own, text)));
            return;
        }
        let mut note = format!("the block of {address}: it is rebuilt from the plan");
        if sides.hides_parts {
            note += ", which hides the arguments that do not change. Ask for those";
        }
        self.unknowns.push(note);
        if after != sides.after {
            self.shortened.insert(address.clone());
        }
        if let Some(before) = before
            && !before.is_empty()
            && before != after
        {
            self.earlier.insert(address.clone(), before);
        }
        self.blocks.insert(address.clone(), after);
    }

    fn finish(mut self, symptoms: &Symptoms) -> Assembled {
        let affected = self.affected(symptoms);
        if let Some(affected) = &affected {
            self.leave_out_surroundings(affected);
        }
        self.unusable
            .retain(|address| !self.blocks.contains_key(address));
        self.note_each(self.unusable.clone(), |names| {
            format!("all of the program: {names} cannot be read from it")
        });
        self.note_each(self.shortened.clone(), |names| {
            format!("all of {names}: the draft has only the part that is quoted")
        });
        let built = affected.as_ref().and_then(|_| self.build(&Blocks::new()));
        let Some((runnable, lacking)) = built else {
            return Assembled {
                unknowns: self.unknowns,
                ..Assembled::default()
            };
        };
        self.note_each(lacking, |names| {
            format!("what is behind {names}: the draft has stand-ins")
        });
        self.note_absent_subjects(&runnable, symptoms);
        let affected = affected.filter(|address| {
            address.matches('.').count() == 1 && !MANY_INSTANCES.is_match(&self.blocks[address])
        });
        Assembled {
            update: self.update(&runnable),
            runnable: Some(runnable),
            affected,
            unknowns: self.unknowns,
        }
    }

    /// The first block of the first type that the report's words name, or else the last resource or data source, since
    /// a program usually starts with what that resource needs.
    fn affected(&self, symptoms: &Symptoms) -> Option<String> {
        let mut candidates: Vec<&String> = self.blocks.keys().collect();
        candidates.retain(|address| type_in(address).is_some());
        // A resource is preferred to a data source of the same type.
        candidates.sort_by_key(|address| address.starts_with("data."));
        for named in &symptoms.named_types {
            let is_named = |address: &&&String| type_in(address) == Some(named);
            if let Some(address) = candidates.iter().find(is_named) {
                return Some((*address).clone());
            }
        }
        let is_managed = |address: &&&String| !address.starts_with("data.");
        let last = candidates.iter().rfind(is_managed).or(candidates.last());
        last.map(|address| (*address).clone())
    }

    /// Leaves out the blocks that could only keep the affected resource from being tried: those of other providers that
    /// are not runnable, and data sources that look for something in the reporter's account or on the web.
    fn leave_out_surroundings(&mut self, affected: &str) {
        let resources: Vec<String> = self.blocks.keys().cloned().collect();
        let mut left_out = IndexSet::new();
        for (address, text) in &self.blocks {
            let is_foreign = provider_in(address).is_some_and(|provider| {
                !is_runnable(provider) && Some(provider) != provider_in(affected)
            });
            let is_look_up = address.starts_with("data.aws_")
                && address != affected
                && type_in(address).is_some_and(|name| !SELF_CONTAINED.contains(&name))
                && !resources
                    .iter()
                    .any(|own| own.starts_with("aws_") && has_word(text, own));
            if is_foreign || is_look_up || address.starts_with("data.http.") {
                left_out.insert(address.clone());
            }
        }
        self.blocks.retain(|address, _| !left_out.contains(address));
        self.shortened.retain(|address| !left_out.contains(address));
        self.note_each(left_out, |names| {
            format!("whether the bug needs {names}: that cannot run here, and is left out")
        });
    }

    /// The program with these blocks in the place of their first versions, and what has a stand-in in it. The text has no
    /// backend, and no setting that bypasses the proxy.
    fn build(&self, changed: &Blocks) -> Option<(Runnable, IndexSet<String>)> {
        let mut texts = self
            .blocks
            .iter()
            .map(|(address, text)| changed.get(address).unwrap_or(text));
        let quoted = Program::quoted_hcl(&texts.join("\n"), self.folder)?;
        // `None` keeps every block.
        let safe = quoted.pointed_at(&BUILT_IN).ok()?.as_text(None)?;
        let completed = completed(&safe, self.manifest);
        let runnable = Runnable {
            program: Program::quoted_hcl(&completed.text, self.folder)?,
            text: completed.text,
        };
        Some((runnable, completed.lacking))
    }

    /// The program before and after the change that the issue shows, if it shows one. Both must make do with the
    /// variables of `main`, which are all that the suite sets.
    fn update(&self, main: &Runnable) -> Option<[Runnable; 2]> {
        let shows_later = !self.later.is_empty();
        let changed = if shows_later {
            &self.later
        } else {
            &self.earlier
        };
        let (other, _) = self.build(changed)?;
        let mut variables = other.program.unset_variables.keys();
        let has_all_values = variables.all(|name| main.program.unset_variables.contains_key(name));
        if other.text == main.text || !has_all_values {
            return None;
        }
        if shows_later {
            return Some([main.clone(), other]);
        }
        Some([other, main.clone()])
    }

    /// Notes what the bug is about and the program lacks: the type in the error, or a custom resource's definition.
    fn note_absent_subjects(&mut self, runnable: &Runnable, symptoms: &Symptoms) {
        if let Some(type_name) = &symptoms.failing_type
            && !runnable.program.has_word(type_name)
        {
            self.unknowns.push(format!(
                "the block of the {type_name} that its error is about: ask for it"
            ));
        }
        if runnable.text.contains("CustomResourceDefinition") {
            return;
        }
        if runnable.program.has_word("kubernetes_manifest") && !runnable.text.contains("apiVersion")
        {
            let note = "what the manifest is: ask for it, and for its definition if it is a custom resource";
            self.unknowns.push(note.into());
        }
        let mut groups = IndexSet::new();
        for found in API_GROUP.captures_iter(&runnable.text) {
            if !found[1].ends_with(".k8s.io") {
                groups.insert(found[1].to_owned());
            }
        }
        self.note_each(groups, |names| {
            format!("how the custom resources of {names} are defined: ask for the definitions, and put them in a `setup`")
        });
    }

    /// Adds one note about several things, unless there are none. `wording` is given their names.
    fn note_each(&mut self, things: IndexSet<String>, wording: impl Fn(&str) -> String) {
        if things.is_empty() {
            return;
        }
        let mut names = things.iter().take(MOST_NAMED).join(", ");
        if things.len() > MOST_NAMED {
            names += " and more";
        }
        self.unknowns.push(wording(&names));
    }
}

/// The provider that a block belongs to or configures, going by the block's address.
pub(super) fn provider_in(address: &str) -> Option<&str> {
    match address.strip_prefix("provider.") {
        Some(name) => name.split('.').next(),
        None => type_in(address)?.split('_').next(),
    }
}
