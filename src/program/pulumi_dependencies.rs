//! What a Pulumi project depends on: its Python environment, and the packages that its manifests name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::files::read_source;
use crate::support::pattern;

const MANIFESTS: [&str; 5] = [
    "requirements.txt",
    "pyproject.toml",
    "package.json",
    "go.mod",
    "pom.xml",
];

/// A package in any manifest, and what follows it on its line.
static DEPENDENCY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[^#\n]*?\bpulumi(?:verse)?(?:/pulumi)?[-_/]([a-z][\w-]*)(.*)"));
static NEXT_IN_LIST: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["']\s*,"#));
/// An upper bound on a version, or else a version that fixes the major one.
static BOUND: LazyLock<Regex> = LazyLock::new(|| pattern(r"<\s*(\d+)(?:\.0)*(?:[^.\d]|$)"));
static PIN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:==|~=|[\^~<"]|<=|/sdk/v)\s*(\d+)"#));

#[derive(Debug, Default, PartialEq)]
pub(super) struct Dependencies {
    pub packages: BTreeSet<String>,
    pub aws_major: Option<u64>,
}

impl Dependencies {
    /// What is installed counts for more than what a manifest asks for.
    pub fn of(root: &Path, environment: Option<&Path>) -> Self {
        let mut found = Self::default();
        let installed = environment
            .into_iter()
            .flat_map(site_packages)
            .filter_map(|name| {
                let (package, version) = name.strip_suffix(".dist-info")?.split_once('-')?;
                Some(format!("{package}=={version}"))
            });
        let manifests = MANIFESTS
            .iter()
            .filter_map(|name| read_source(&root.join(name)).ok());
        installed
            .chain(manifests)
            .for_each(|text| found.read(&text));
        found
    }

    fn read(&mut self, manifest: &str) {
        let manifest = &NEXT_IN_LIST.replace_all(manifest, "\n");
        for (_, [package, versions]) in DEPENDENCY
            .captures_iter(manifest)
            .map(|found| found.extract())
        {
            let number = |form: &Regex| form.captures(versions)?[1].parse::<u64>().ok();
            if package == "aws" {
                let below = number(&BOUND).and_then(|bound| bound.checked_sub(1));
                self.aws_major = self.aws_major.or(below).or_else(|| number(&PIN));
            }
            self.packages.insert(package.replace('_', "-"));
        }
    }
}

/// The environment in which the user runs a Python project, if it has been made.
pub(super) fn python_environment(root: &Path, options: &Value) -> Option<PathBuf> {
    let named = options["virtualenv"].as_str().map(|name| root.join(name));
    // A uv workspace has one environment, beside its lock file.
    let workspace = root
        .ancestors()
        .find(|folder| folder.join("uv.lock").is_file());
    let usual = [root.join(".venv"), root.join("venv")]
        .into_iter()
        .chain(workspace.map(|it| it.join(".venv")));
    let uses_poetry = options["toolchain"] == "poetry" || root.join("poetry.lock").is_file();
    let poetry = std::iter::once_with(|| uses_poetry.then(|| poetry_environment(root))?).flatten();
    let has_sdk = |folder: &PathBuf| site_packages(folder).any(|name| name == "pulumi");
    named
        .filter(|it| it.join("bin/python").exists())
        .or_else(|| usual.chain(poetry).find(has_sdk))
}

/// Poetry keeps an environment in its own cache. This question makes none.
fn poetry_environment(root: &Path) -> Option<PathBuf> {
    // Poetry is not confined, and would run an interpreter or a plugin that the project brings along.
    if [".venv", ".poetry", "poetry.toml"]
        .iter()
        .any(|name| root.join(name).exists())
    {
        return None;
    }
    let mut poetry = Command::new("poetry");
    let output = poetry
        .args(["env", "info", "--path"])
        .current_dir(root)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn site_packages(environment: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let all = entries(environment.join("lib"))
        .flat_map(move |python| entries(python.path().join("site-packages")));
    all.map(|entry| entry.file_name().to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_major_version_is_read_from_any_manifest_that_fixes_it() {
        for (line, major) in [
            (
                "pulumi>=3.0.0,<4.0.0\r\npulumi-aws>=7.0.0,<8.0.0\r\n",
                Some(7),
            ),
            ("pulumi_aws==6.31.0", Some(6)),
            ("pulumi-aws>=6.1,<6.50", Some(6)),
            (r#"  "pulumi-aws~=6.2","#, Some(6)),
            (r#"pulumi-aws = "^5.42""#, Some(5)),
            (r#""@pulumi/aws": "7.1.0","#, Some(7)),
            ("github.com/pulumi/pulumi-aws/sdk/v6 v6.66.0", Some(6)),
            (
                r#"dependencies = ["pulumi-random", "pulumi-aws==6.1"]"#,
                Some(6),
            ),
            (r#"dependencies = ["pulumi-aws>=7", "pulumi>=3,<4"]"#, None),
            ("pulumi-aws>=6.0.0", None),
            (
                "# pulumi-aws==5.0.0\npulumi-aws\npulumi-aws-native==1.2.0\npulumi-awsx<3",
                None,
            ),
        ] {
            let mut found = Dependencies::default();
            found.read(line);
            assert_eq!(
                (found.aws_major, found.packages.contains("aws")),
                (major, true),
                "{line}"
            );
        }
    }
}
