//! Reads the acceptance tests of one Go package, and the programs that they build.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use stackquake_judge::support::Problem;

use crate::checkout::Request;
use crate::finder::Finder;
use crate::go::syntax::Declaration;
use crate::go::{Declared, Repository};
use crate::library;
use crate::test::{NamedProgram, Test, Unread};

pub struct Package {
    /// The name of the package's folder, or its path if another has that name.
    pub name: String,
    pub folder: PathBuf,
    pub tests: Vec<Test>,
    /// Each test's first program, and every program whose function is named like `testAccRoleConfig_basic`.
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
    let starts = request.name_starts;
    let declarations = repository.test_declarations(folder, |text| {
        starts.is_empty() || starts.iter().any(|start| text.contains(start))
    });
    let finder = Finder::new(repository);
    let mut tests = Vec::new();
    let mut programs = IndexMap::new();
    for declared in &declarations {
        let is_wanted =
            starts.is_empty() || starts.iter().any(|start| declared.name.starts_with(start));
        if is_wanted && is_acceptance_test(declared, &finder) {
            let found = library::read_test(repository, &finder, declared, request);
            tests.extend(found.tests);
            for (name, text) in found.programs {
                programs.entry(name).or_insert(Ok(text));
            }
        }
    }
    for declared in &declarations {
        if let Declaration::Function(function) = &declared.declaration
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
    });
    Package {
        folder: folder.to_owned(),
        tests,
        programs: programs.collect(),
        problems: repository.problems.take(),
        name,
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
