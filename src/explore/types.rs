//! `--type` and `--since`: which resource types are explored, and with which of a checkout's programs.
//!
//! A type is *changed* if its own source or tests differ from those of the revision. A type is *shared* if the change
//! reaches it only through code that many types use.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use stackquake_checkout::{Impact, Update};
use wildmatch::WildMatch;

use crate::program::Literals;
use crate::results::Since;
use crate::support::Problem;

/// How many programs a type gets, unless it is only sampled.
const MOST_PROGRAMS: usize = 3;
/// Only this many of a type's simplest programs are parsed, to see which arguments they set.
const MOST_COMPARED: usize = 30;
/// How many of the shared types are explored.
const SAMPLE_SIZE: usize = 4;

/// What `--since` found.
pub struct Change {
    /// The revision as the user wrote it.
    pub revision: String,
    pub impact: Impact,
}

/// The globs of `--type`. With none, every type is allowed.
#[derive(Clone, Default)]
pub struct TypeGlobs(pub Vec<WildMatch>);

impl TypeGlobs {
    pub fn new(globs: &[String]) -> Self {
        Self(globs.iter().map(|glob| WildMatch::new(glob)).collect())
    }

    pub(super) fn allow(&self, type_name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|glob| glob.matches(type_name))
    }
}

/// The error for a `--type` that matches none of the `known` types.
pub(super) fn no_such_type<S: AsRef<str>>(glob: &WildMatch, known: &[S]) -> Problem {
    let glob = glob.to_string();
    Problem::new(format!(
        "no program has a resource that matches `--type {glob}`"
    ))
    .suggest(&glob, known)
}

/// A program of a checkout that could be explored.
pub(super) struct Candidate<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub updates: &'a [Update],
    /// An example in the docs is often incomplete, so it is used only for a type that no test has.
    pub is_example: bool,
}

/// The types and the programs that were chosen in one checkout.
#[derive(Default)]
pub(super) struct Choice {
    /// The chosen types that no candidate declares.
    pub without_program: BTreeSet<String>,
    /// The index of each chosen candidate, with the types that it was chosen for.
    pub programs: BTreeMap<usize, BTreeSet<String>>,
    pub since: Option<Since>,
}

/// Chooses the types that the globs allow and that the change reaches, and the best programs for each of them.
pub(super) fn choose(
    candidates: &[Candidate<'_>],
    globs: &TypeGlobs,
    change: Option<&Change>,
) -> Choice {
    let no_tests = BTreeSet::new();
    let changed_tests = change.map_or(&no_tests, |change| &change.impact.tests);
    let ranking = Ranking::new(candidates, changed_tests);
    let mut choice = Choice::default();
    let Some(change) = change else {
        for type_name in ranking.by_type.keys().filter(|name| globs.allow(name)) {
            choice.add(type_name, ranking.best(type_name, MOST_PROGRAMS));
        }
        return choice;
    };

    let impact = &change.impact;
    let mut since = Since {
        revision: change.revision.clone(),
        ..Since::default()
    };
    for type_name in impact.changed.iter().filter(|name| globs.allow(name)) {
        choice.add(type_name, ranking.best(type_name, MOST_PROGRAMS));
        since.changed.insert(type_name.clone());
    }
    let mut shared = impact.shared.clone();
    if impact.is_provider_wide {
        // The tests may know types whose registration was not recognised.
        let tested = ranking.by_type.keys();
        shared.extend(
            tested
                .filter(|name| name.starts_with(&impact.prefix))
                .map(|name| name.to_string()),
        );
    }
    shared.retain(|name| globs.allow(name) && !since.changed.contains(name));
    for type_name in sample(&shared, &ranking, impact) {
        choice.add(type_name, ranking.best(type_name, 1));
        since.sampled.insert(type_name.clone());
    }
    since.left_out = &shared - &since.sampled;
    choice.since = Some(since);
    choice
}

/// Picks a few of the shared types that have a program. Those beside the changed code go first, and then those that need
/// the fewest other types, since they are the likeliest to run. The change itself breaks ties, so that the same change
/// always gets the same sample, and different changes get different ones.
fn sample<'a>(
    shared: &'a BTreeSet<String>,
    ranking: &Ranking<'_>,
    impact: &Impact,
) -> Vec<&'a String> {
    let mut ranked = Vec::new();
    for type_name in shared {
        if let Some(programs) = ranking.by_type.get(type_name.as_str()) {
            let best = &ranking.candidates[programs[0]];
            let is_far = !impact.neighbours.contains(type_name);
            let lot = Sha256::digest(format!("{type_name} {:?}", impact.files)).to_vec();
            ranked.push((
                (best.is_example, is_far, type_count(best.text), lot),
                type_name,
            ));
        }
    }
    ranked.sort();
    let first = ranked.into_iter().take(SAMPLE_SIZE);
    first.map(|(_, type_name)| type_name).collect()
}

impl Choice {
    fn add(&mut self, type_name: &str, programs: Vec<usize>) {
        if programs.is_empty() {
            self.without_program.insert(type_name.into());
        }
        for index in programs {
            let types = self.programs.entry(index).or_default();
            types.insert(type_name.into());
        }
    }
}

struct Ranking<'a> {
    candidates: &'a [Candidate<'a>],
    changed_tests: &'a BTreeSet<String>,
    /// For each type, the indices of the candidates that declare it, with the simplest first.
    by_type: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Ranking<'a> {
    fn new(candidates: &'a [Candidate<'a>], changed_tests: &'a BTreeSet<String>) -> Self {
        let mut order = (0..candidates.len()).collect_vec();
        // A very short program is often one that a test expects to be refused. A `basic` one, and one that a test goes
        // on to update, are known to apply.
        order.sort_by_cached_key(|index| {
            let Candidate {
                name,
                text,
                updates,
                is_example,
            } = candidates[*index];
            let is_basic = name.to_lowercase().ends_with("basic");
            (
                is_example,
                type_count(text),
                !is_basic,
                updates.is_empty(),
                text.len(),
            )
        });
        let mut by_type = BTreeMap::<_, Vec<_>>::new();
        for index in order {
            for type_name in resource_types(candidates[index].text).unique() {
                by_type.entry(type_name).or_default().push(index);
            }
        }
        Self {
            candidates,
            changed_tests,
            by_type,
        }
    }

    /// At most `most` programs for a type: the simplest, then those of changed tests, and then those that set the most
    /// arguments which no earlier one sets.
    fn best(&self, type_name: &str, most: usize) -> Vec<usize> {
        let Some((&simplest, others)) = self
            .by_type
            .get(type_name)
            .and_then(|all| all.split_first())
        else {
            return Vec::new();
        };
        let mut others = others.to_vec();
        others.retain(|index| !self.candidates[*index].is_example);
        let of_changed_tests = others
            .iter()
            .filter(|index| self.is_of_changed_test(**index));
        let mut chosen = vec![simplest];
        chosen.extend(of_changed_tests.take(most - 1));
        if chosen.len() == most {
            return chosen;
        }

        let arguments_of = |index: usize| {
            let mut literals = Literals::default();
            literals.add_text(self.candidates[index].text);
            literals.paths_of(type_name)
        };
        let mut covered: BTreeSet<_> = chosen
            .iter()
            .flat_map(|index| arguments_of(*index))
            .collect();
        let compared = others.iter().take(MOST_COMPARED);
        let compared = compared
            .map(|index| (*index, arguments_of(*index)))
            .collect_vec();
        while chosen.len() < most {
            let gain = |arguments: &BTreeSet<String>| arguments.difference(&covered).count();
            let richest = compared
                .iter()
                .min_by_key(|(_, arguments)| Reverse(gain(arguments)));
            let Some((index, arguments)) = richest.filter(|(_, arguments)| gain(arguments) > 0)
            else {
                break;
            };
            chosen.push(*index);
            covered.extend(arguments.iter().cloned());
        }
        chosen
    }

    fn is_of_changed_test(&self, index: usize) -> bool {
        let Candidate { name, updates, .. } = self.candidates[index];
        let own_name = name.rsplit('/').next().unwrap_or(name);
        let mut updating_tests = updates
            .iter()
            .filter_map(|update| update.name.split('/').next());
        self.changed_tests.contains(own_name)
            || updating_tests.any(|test| self.changed_tests.contains(test))
    }
}

/// The type of each resource that a program's text declares.
pub(super) fn resource_types(text: &str) -> impl Iterator<Item = &str> {
    labels_of(text, "resource ")
}

/// How many blocks of resources and data sources a program has.
pub(super) fn block_count(text: &str) -> usize {
    resource_types(text).count() + labels_of(text, "data ").count()
}

/// How many types of resources and data sources a program has.
fn type_count(text: &str) -> usize {
    resource_types(text).unique().count() + labels_of(text, "data ").unique().count()
}

/// The first label of each block whose line starts with this keyword.
fn labels_of<'a>(text: &'a str, keyword: &'static str) -> impl Iterator<Item = &'a str> {
    let headers = text
        .lines()
        .filter_map(move |line| line.trim_start().strip_prefix(keyword));
    let labels = headers.filter_map(|rest| rest.split_whitespace().next());
    labels
        .map(|label| label.trim_matches('"'))
        .filter(|label| *label != "=")
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAMS: [(&str, &str); 7] = [
        (
            "p/Member_basic",
            "resource \"a_user\" \"u\" { name = \"u\" }\nresource \"a_member\" \"m\" {}\n",
        ),
        ("p/User_invalid", "resource \"a_user\" \"u\" {}\n"),
        (
            "p/User_basic",
            "resource \"a_user\" \"u\" { name = \"u\" }\n",
        ),
        (
            "p/User_renamed",
            "resource \"a_user\" \"u\" { name = \"other\" }\n",
        ),
        (
            "p/User_path",
            "resource \"a_user\" \"u\" {\n name = \"u\"\n path = \"/\"\n}\n",
        ),
        ("docs/a_user", "resource \"a_user\" \"u\" { size = 1 }\n"),
        ("docs/a_key", "resource \"a_key\" \"k\" {}\n"),
    ];

    fn candidates<'a>(programs: &[(&'a str, &'a str)]) -> Vec<Candidate<'a>> {
        let candidate = |&(name, text): &(&'a str, &'a str)| Candidate {
            name,
            text,
            updates: &[],
            is_example: name.starts_with("docs/"),
        };
        programs.iter().map(candidate).collect()
    }

    fn chosen(glob: &str, change: Option<&Change>) -> Vec<&'static str> {
        let choice = choose(
            &candidates(&PROGRAMS),
            &TypeGlobs::new(&[glob.into()]),
            change,
        );
        choice
            .programs
            .keys()
            .map(|index| PROGRAMS[*index].0)
            .collect()
    }

    fn change(impact: Impact) -> Change {
        Change {
            revision: "main".into(),
            impact,
        }
    }

    #[test]
    fn a_type_gets_its_basic_program_and_those_that_add_an_argument() {
        assert_eq!(chosen("a_user", None), ["p/User_basic", "p/User_path"]);
    }

    #[test]
    fn a_program_is_not_chosen_for_a_type_that_it_only_depends_on() {
        let choice = choose(&candidates(&PROGRAMS), &TypeGlobs::default(), None);
        assert_eq!(choice.programs[&0], ["a_member".into()].into());
    }

    #[test]
    fn an_example_is_used_only_for_a_type_that_no_test_has() {
        assert_eq!(chosen("a_k*", None), ["docs/a_key"]);
    }

    #[test]
    fn the_program_of_a_changed_test_is_taken_though_it_adds_no_argument() {
        let change = change(Impact {
            changed: ["a_user".into()].into(),
            tests: ["User_renamed".into()].into(),
            ..Impact::default()
        });
        assert_eq!(
            chosen("*", Some(&change)),
            ["p/User_basic", "p/User_renamed", "p/User_path"]
        );
    }

    #[test]
    fn every_shared_type_is_either_sampled_or_listed_and_a_changed_one_with_no_program_is_named() {
        let names = (0..9).map(|number| format!("a_t{number}")).collect_vec();
        let texts = names
            .iter()
            .map(|name| format!("resource \"{name}\" \"it\" {{}}"))
            .collect_vec();
        let programs = names
            .iter()
            .map(String::as_str)
            .zip(texts.iter().map(String::as_str));
        let change = change(Impact {
            changed: ["a_untested".into()].into(),
            shared: names.iter().cloned().collect(),
            neighbours: ["a_t7".into()].into(),
            ..Impact::default()
        });
        let choice = choose(
            &candidates(&programs.collect_vec()),
            &TypeGlobs::default(),
            Some(&change),
        );
        let since = choice.since.unwrap();
        assert_eq!((since.sampled.len(), since.left_out.len()), (4, 5));
        assert!(since.sampled.contains("a_t7"));
        assert_eq!(choice.programs.len(), 4);
        assert_eq!(choice.without_program, ["a_untested".into()].into());
    }
}
