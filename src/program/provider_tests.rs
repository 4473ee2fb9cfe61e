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
    /// The names of the others, which take other values than names, or need files or more of Go.
    pub unread: Vec<String>,
}

impl ProviderTests {
    /// The provider's own tests run in this region.
    pub const REGION: &str = "us-west-2";

    pub fn is_checkout(folder: &Path) -> bool {
        folder.join(SERVICES).is_dir()
    }

    pub fn read(checkout: &Path) -> Result<Self, Problem> {
        let (helpers, mut tests) = (package(&checkout.join(HELPERS), ".go")?, Self::default());
        for folder in entries(&checkout.join(SERVICES)).filter(|it| it.is_dir()) {
            let (own, service) = (
                package(&folder, "_test.go")?,
                folder.file_name().unwrap_or_default().to_string_lossy(),
            );
            for (name, function) in own.0.iter().sorted_by_key(|(name, _)| *name) {
                let Some((subject, variant)) = name
                    .strip_prefix("testAcc")
                    .and_then(|it| it.split_once("Config_"))
                else {
                    continue;
                };
                let named = |(at, parameter): (usize, &String)| {
                    let word = parameter
                        .trim_end_matches(|c: char| c.is_ascii_digit())
                        .to_lowercase();
                    (word.ends_with("name") && !word.contains("domain")).then(|| {
                        if at == 0 {
                            NAME.into()
                        } else {
                            format!("{NAME}-{at}")
                        }
                    })
                };
                let names = function
                    .parameters
                    .iter()
                    .enumerate()
                    .map(named)
                    .collect::<Option<_>>();
                match names
                    .and_then(|names| own.call(&helpers, name, names))
                    .filter(|text| !text.contains("test-fixtures") && !text.contains("testdata/"))
                {
                    Some(text) if text.lines().any(|line| line.starts_with("resource ")) => {
                        tests
                            .programs
                            .push((format!("{service}/{subject}_{variant}"), text));
                    }
                    Some(_) => {}
                    None => tests.unread.push(format!("{service}/{subject}_{variant}")),
                }
            }
        }
        Ok(tests)
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .sorted()
}

fn package(folder: &Path, ending: &str) -> Result<Package, Problem> {
    let mut package = Package::default();
    for file in entries(folder).filter(|file| file.to_string_lossy().ends_with(ending)) {
        package.add(&String::from_utf8_lossy(
            &std::fs::read(&file).map_err(|error| unreadable(&file, error))?,
        ));
    }
    Ok(package)
}
