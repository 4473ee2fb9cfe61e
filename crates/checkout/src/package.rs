//! Reads the acceptance tests of one Go package, and the programs that they build.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use stackquake_judge::support::Problem;

use crate::checkout::Request;
use crate::finder::Finder;
use crate::go::syntax::Declaration;
use crate::go::{Declared, Repository, line_before};
use crate::library;
use crate::test::{NamedProgram, Reading, Test, Unread, Update};

pub struct Package {
    /// The name of the package's folder, or its path if another has that name.
    pub name: String,
    pub folder: PathBuf,
    pub tests: Vec<Test>,
    /// Each test's first program, and every program whose function is named like `testAccRoleConfig_basic`. There
    /// are none unless the request wants them.
    pub programs: Vec<NamedProgram>,
    /// The files that could not be read, or are not valid Go.
    pub problems: Vec<Problem>,
}

pub(crate) fn read(
    repository: &Repository,
    folder: &Path,
    name: String,
    request: Request<'_>,
) -> Package {
    let parts = name_parts_for(repository, folder, &name, request);
    let has_part = |text: &str| parts.is_empty() || parts.iter().any(|part| text.contains(part));
    let declarations = repository.test_declarations(folder, has_part);
    let finder = Finder::new(repository);
    let mut tests = Vec::new();
    let mut programs = IndexMap::new();
    let mut updates: HashMap<String, Vec<Update>> = HashMap::new();
    for declared in &declarations {
        if !has_part(&declared.name) || !is_acceptance_test(declared, &finder) {
            continue;
        }
        let mut found = library::read_test(repository, &finder, declared, request);
        if let Some(surroundings) = request.fallback
            && found.tests.iter().any(is_skipped)
        {
            let request = Request {
                surroundings,
                ..request
            };
            let again = library::read_test(repository, &finder, declared, request);
            replace_skipped(&mut found.tests, again.tests);
        }
        tests.extend(found.tests);
        for (name, text) in found.programs {
            programs.entry(name).or_insert(Ok(text));
        }
        for (program, update) in found.updates {
            updates.entry(program).or_default().push(update);
        }
    }
    for declared in &declarations {
        if request.wants_programs
            && let Declaration::Function(function) = &declared.declaration
            && let Some(name) = library::conventional_name(&declared.name)
        {
            programs.entry(name).or_insert_with(|| {
                Err(Unread {
                    construct: "a function that no test was read as far as".into(),
                    place: declared.home.place(function.line),
                })
            });
        }
    }
    let programs = programs.into_iter().map(|(own, text)| NamedProgram {
        name: format!("{}/{own}", name.trim_start_matches("./")),
        text,
        updates: updates.remove(&own).unwrap_or_default(),
    });
    Package {
        folder: folder.to_owned(),
        tests,
        programs: programs.collect(),
        problems: repository.problems.take(),
        name,
    }
}

/// The texts of which a wanted test function has one in its name. There are none if every function must be read, which is
/// so if the package's name has one of the request's texts, or if a subtest's name may have one.
fn name_parts_for<'r>(
    repository: &Repository,
    folder: &Path,
    package: &str,
    request: Request<'r>,
) -> &'r [String] {
    for part in request.name_parts {
        // A space in a subtest's name becomes an underscore, so only the first word is sure to be in the source.
        let word = part.split('_').next().unwrap_or_default();
        if package.contains(part) || repository.any_test_file(folder, |text| is_quoted(text, word))
        {
            return &[];
        }
    }
    request.name_parts
}

/// Whether a source has a word after a quote on the same line, and so perhaps in a text.
fn is_quoted(source: &str, word: &str) -> bool {
    let mut found = source.match_indices(word);
    found.any(|(start, _)| line_before(source, start).contains(['"', '`']))
}

fn is_skipped(test: &Test) -> bool {
    matches!(test.reading, Reading::Skipped(_))
}

/// Puts in the place of each skipped test what `again` has of that test and its subtests, if any of them was read.
fn replace_skipped(tests: &mut Vec<Test>, mut again: Vec<Test>) {
    for test in &mut again {
        if let Reading::Read(case) = &mut test.reading {
            case.needs_fallback = true;
        }
    }
    for test in std::mem::take(tests) {
        let is_own = |other: &mut Test| {
            let rest = other.name.strip_prefix(&test.name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let mut own = Vec::new();
        if is_skipped(&test) {
            own.extend(again.extract_if(.., is_own));
        }
        if own
            .iter()
            .any(|test| matches!(test.reading, Reading::Read(_)))
        {
            tests.extend(own);
        } else {
            tests.push(test);
        }
    }
}

fn is_acceptance_test(declared: &Declared, finder: &Finder<'_>) -> bool {
    let Declaration::Function(function) = &declared.declaration else {
        return false;
    };
    // A method's name has a dot in it.
    let is_test = declared.name.starts_with("Test")
        && !declared.name.contains('.')
        && *declared.name != *"TestMain";
    is_test && finder.builds_test_case(function, &declared.home)
}
