//! Asks git about a provider's checkout: which release it is, and what has changed in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use stackquake_checkout::{ChangedFile, Checkout, Impact};

use crate::explore::Change;
use crate::model::{ProviderAddress, Source, Version};
use crate::run::{Options, is_contained};
use crate::suite::checkout::{provider_of, target_of};
use crate::support::{MANIFEST, Problem, shell_word};
use crate::target::file::BUILT_IN;

/// For each of the paths that is a checkout, makes sure that `options` name a build of its provider.
///
/// With no `--provider`, a release is used only if the checkout is exactly that release. Anything else is refused, since
/// the tests would then pass or fail on other code than the user's.
pub(super) fn choose_builds(paths: &[PathBuf], options: &mut Options) -> Result<(), Problem> {
    for checkout in paths.iter().filter_map(|path| Checkout::at(path)) {
        let name = provider_of(&checkout)?;
        let names_it = |given: &String| {
            given
                .parse::<ProviderAddress>()
                .is_ok_and(|address| address.name == name)
        };
        if options.providers.keys().any(names_it) {
            continue;
        }
        // To name a build is also to consent to a provider that may reach real systems, so none is chosen for the user.
        let release = if is_contained(name) || target_of(name, &BUILT_IN).is_some() {
            release_at(&checkout.root)
        } else {
            Err("its provider may reach real systems round the proxy")
        };
        let version = release.map_err(|why| {
            let folder = shell_word(&checkout.root.display().to_string());
            let build = format!("terraform-provider-{name}");
            Problem::new(format!("no build of {folder} is named, and {why}")).hint(format!(
                "build it with `go build -C {folder} -o {build}`, and give --provider {name}={folder}/{build}; \
                 or give --provider {name}=VERSION to run its tests on a release"
            ))
        })?;
        options
            .providers
            .insert(name.into(), Source::Version(version));
    }
    Ok(())
}

/// The version of the release that a checkout is, or the reason why it is none.
fn release_at(root: &Path) -> Result<Version, &'static str> {
    // In a subfolder of some other repository, that repository's tags would say nothing of the provider.
    if git(root, &["rev-parse", "--show-prefix"]).is_none_or(|prefix| !prefix.trim().is_empty()) {
        return Err("git does not know which release it is");
    }
    let tags = git(root, &["tag", "--points-at", "HEAD"]).unwrap_or_default();
    let version = tags
        .lines()
        .filter_map(|tag| tag.strip_prefix('v')?.parse().ok())
        .max();
    let version = version.ok_or("it is not at the tag of a release")?;
    match git(root, &["status", "--porcelain", "--untracked-files=all"]) {
        Some(changes) if changes.lines().all(is_harmless) => Ok(version),
        _ => Err("it has changes since its release"),
    }
}

/// Whether a line of `git status` is of an untracked file that is not Go, such as the report of an earlier run.
fn is_harmless(change: &str) -> bool {
    change.starts_with("??") && !change.trim_end_matches('"').ends_with(".go")
}

/// Finds what has changed in a checkout since a revision, including what is not committed yet. If the revision is on
/// another branch, the change starts where the checkout forked from that branch, as a pull request's does.
pub(super) fn change_since(revision: &str, folders: &[PathBuf]) -> Result<Change, Problem> {
    let checkout = match folders {
        [folder] => Checkout::at(folder),
        _ => None,
    };
    let checkout = checkout.ok_or_else(|| {
        Problem::new("--since needs one folder, which is a provider's checkout")
            .hint("name the folder that has the provider's go.mod; for other programs, use --type or --programs")
    })?;
    provider_of(&checkout)?;
    let root = &checkout.root;
    let base = fork_point(root, revision)?;

    let differing = [
        "diff",
        "--name-only",
        "-z",
        "--no-renames",
        "--no-ext-diff",
        "--relative",
        &base,
        "--",
    ];
    let untracked = ["ls-files", "-z", "--others", "--exclude-standard"];
    let (Some(differing), Some(untracked)) = (git(root, &differing), git(root, &untracked)) else {
        let problem = Problem::new(format!(
            "git cannot compare {} with `{revision}`",
            root.display()
        ));
        return Err(problem.hint(format!(
            "`git diff {}` there says why",
            shell_word(revision)
        )));
    };
    let mut files = Vec::new();
    let paths = differing
        .split_terminator('\0')
        .chain(untracked.split_terminator('\0'));
    for path in paths.unique() {
        // The reports of an earlier run may hold Go tests and programs, which are no part of the change.
        let mut folders = Path::new(path).ancestors().skip(1);
        if folders.any(|folder| folder != "" && root.join(folder).join(MANIFEST).exists()) {
            continue;
        }
        let mut old_text = None;
        if path.ends_with(".go") {
            old_text = git(root, &["cat-file", "blob", &format!("{base}:./{path}")]);
        }
        files.push(ChangedFile {
            path: path.into(),
            old_text,
        });
    }
    Ok(Change {
        revision: revision.into(),
        impact: Impact::of(&checkout, &files),
    })
}

/// The last commit that `HEAD` has in common with a revision. A shallow clone may not reach that far back, and then the
/// revision itself is used, which can only make the change look larger.
fn fork_point(root: &Path, revision: &str) -> Result<String, Problem> {
    if git(root, &["rev-parse", "--git-dir"]).is_none() {
        let problem = Problem::new(format!(
            "--since needs git, which finds no repository in {}",
            root.display()
        ));
        return Err(problem.hint("`git status` there says why"));
    }
    let commit = format!("{revision}^{{commit}}");
    let commit = git(
        root,
        &[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ],
    )
    .ok_or_else(|| {
        Problem::new(format!("git does not know the revision `{revision}`"))
            .hint("fetch it first; in GitHub Actions, give actions/checkout `fetch-depth: 0`")
    })?;
    let fork = git(root, &["merge-base", commit.trim(), "HEAD"]).unwrap_or(commit);
    Ok(fork.trim().to_owned())
}

/// The output of a git command that writes nothing to the repository. `None` if the command fails.
fn git(root: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-C"])
        .arg(root)
        .args(arguments)
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
