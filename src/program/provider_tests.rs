//! The programs in the acceptance tests of a checkout of terraform-provider-aws.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::files::unreadable;
use super::go::Package;
use crate::support::Problem;

const SERVICES: &str = "internal/service";
const HELPERS: &str = "internal/acctest";
/// The provider's own tests give names that start like this.
const NAME: &str = "tf-acc-test-${var.prefix}";

#[derive(Default)]
pub struct ProviderTests {
    /// Each program's text, under its service and its function's name, as in `iam/Role_basic`.
    pub programs: Vec<(String, String)>,
    /// The names of the programs that could not be read. Their functions have a parameter that is not a name, need a
    /// file, or use more of Go than is understood here.
    pub unread: Vec<String>,
}

impl ProviderTests {
    /// The provider's own tests run in this region.
    pub const REGION: &str = "us-west-2";

    pub fn is_checkout(folder: &Path) -> bool {
        folder.join(SERVICES).is_dir()
    }

    /// Extracts the programs from the tests of every service in a checkout.
    pub fn read(checkout: &Path) -> Result<Self, Problem> {
        let helpers = package(&checkout.join(HELPERS), ".go")?;
        let mut tests = Self::default();
        for folder in entries(&checkout.join(SERVICES)) {
            if folder.is_dir() {
                tests.add_service(&folder, &helpers)?;
            }
        }
        Ok(tests)
    }

    /// Adds the program of each function in a service's tests that is named like `testAccRoleConfig_basic`. A function
    /// that cannot be evaluated is listed in `unread`, and a program with no resource is dropped. `helpers` is the
    /// provider's shared test package, `acctest`.
    fn add_service(&mut self, folder: &Path, helpers: &Package) -> Result<(), Problem> {
        let package = package(folder, "_test.go")?;
        let service = folder.file_name().unwrap_or_default().to_string_lossy();
        for function in package.0.keys().sorted() {
            let Some((subject, variant)) = function
                .strip_prefix("testAcc")
                .and_then(|rest| rest.split_once("Config_"))
            else {
                continue;
            };
            let name = format!("{service}/{subject}_{variant}");
            let Some(text) = program_text(&package, helpers, function) else {
                self.unread.push(name);
                continue;
            };
            if text.lines().any(|line| line.starts_with("resource ")) {
                self.programs.push((name, text));
            }
        }
        Ok(())
    }
}

/// Calls a function with a made-up name for each parameter. Returns `None` if a parameter is not a name, if the
/// function cannot be worked out, or if its program needs the checkout's files.
fn program_text(package: &Package, helpers: &Package, function: &str) -> Option<String> {
    let mut names = Vec::new();
    for (index, parameter) in package.0.get(function)?.parameters.iter().enumerate() {
        if !takes_name(parameter) {
            return None;
        }
        names.push(match index {
            0 => NAME.to_owned(),
            _ => format!("{NAME}-{index}"),
        });
    }
    let text = package.call(helpers, function, names)?;
    if text.contains("test-fixtures") || text.contains("testdata/") {
        return None;
    }
    Some(text)
}

/// Whether a parameter, such as `rName2`, is for an object's name. A domain's name needs another form.
fn takes_name(parameter: &str) -> bool {
    let word = parameter
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .to_lowercase();
    word.ends_with("name") && !word.contains("domain")
}

/// The paths in a folder, in order. A folder that cannot be read has none.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).sorted()
}

/// Reads the files in a folder whose names have this ending.
fn package(folder: &Path, ending: &str) -> Result<Package, Problem> {
    let mut package = Package::default();
    for file in entries(folder).filter(|file| file.to_string_lossy().ends_with(ending)) {
        let bytes = std::fs::read(&file).map_err(|error| unreadable(&file, error))?;
        package.add(&String::from_utf8_lossy(&bytes));
    }
    Ok(package)
}
