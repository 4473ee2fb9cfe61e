//! What a Pulumi project depends on: its Python environment, and the packages that its manifests name.
//!
//! An *environment* is a Python virtual environment. A *manifest* is a file that lists dependencies, such as
//! `requirements.txt`.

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
    /// Finds a project's dependencies. The installed version of pulumi-aws takes precedence over the version that a
    /// manifest asks for.
    pub fn of(root: &Path, environment: Option<&Path>) -> Self {
        let mut found = Self::default();
        for name in environment.map(site_packages).unwrap_or_default() {
            // An installed package has a folder `NAME-VERSION.dist-info`, which is read as a pinned requirement.
            if let Some(stem) = name.strip_suffix(".dist-info")
                && let Some((package, version)) = stem.split_once('-')
            {
                found.read(&format!("{package}=={version}"));
            }
        }
        for name in MANIFESTS {
            if let Ok(manifest) = read_source(&root.join(name)) {
                found.read(&manifest);
            }
        }
        found
    }

    /// Adds the Pulumi packages that a manifest names, and the major version of pulumi-aws unless that is already
    /// known.
    fn read(&mut self, manifest: &str) {
        // `DEPENDENCY` finds one package in a line, so a list such as `["a", "b"]` is split into lines.
        let one_to_a_line = NEXT_IN_LIST.replace_all(manifest, "\n");
        for found in DEPENDENCY.captures_iter(&one_to_a_line) {
            let (_, [package, versions]) = found.extract();
            if package == "aws" && self.aws_major.is_none() {
                self.aws_major = highest_major(versions);
            }
            self.packages.insert(package.replace('_', "-"));
        }
    }
}

/// The highest major version that a requirement such as `>=6,<7` or `^6.1` allows, if it has a limit.
fn highest_major(versions: &str) -> Option<u64> {
    let number_in = |form: &Regex| form.captures(versions)?[1].parse::<u64>().ok();
    match number_in(&BOUND) {
        Some(bound @ 1..) => Some(bound - 1),
        _ => number_in(&PIN),
    }
}

/// Finds the virtual environment in which the user runs a Python project. `options` are the runtime's options in the
/// project file. The environment that they name comes first. Then come `.venv`, `venv`, a uv workspace's and Poetry's,
/// each only if Pulumi's SDK is installed in it. Returns `None` if none of these exists.
pub(super) fn python_environment(root: &Path, options: &Value) -> Option<PathBuf> {
    if let Some(name) = options["virtualenv"].as_str() {
        let named = root.join(name);
        if named.join("bin/python").exists() {
            return Some(named);
        }
    }
    let mut usual = vec![root.join(".venv"), root.join("venv")];
    // A uv workspace has one environment, beside its lock file.
    let mut folders = root.ancestors();
    if let Some(workspace) = folders.find(|folder| folder.join("uv.lock").is_file()) {
        usual.push(workspace.join(".venv"));
    }
    if let Some(environment) = usual.into_iter().find(|folder| has_sdk(folder)) {
        return Some(environment);
    }
    let uses_poetry = options["toolchain"] == "poetry" || root.join("poetry.lock").is_file();
    if !uses_poetry {
        return None;
    }
    poetry_environment(root).filter(|folder| has_sdk(folder))
}

fn has_sdk(environment: &Path) -> bool {
    site_packages(environment)
        .iter()
        .any(|name| name == "pulumi")
}

/// Asks Poetry for the project's environment, which Poetry keeps in its cache. No environment is created. Returns
/// `None` if Poetry has none, or is not safe to run in this project.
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
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// The names in an environment's `lib/*/site-packages`.
fn site_packages(environment: &Path) -> Vec<String> {
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = Vec::new();
    for python in entries(environment.join("lib")) {
        for entry in entries(python.path().join("site-packages")) {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names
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
