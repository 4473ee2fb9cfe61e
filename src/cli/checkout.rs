//! Decides which build of a provider its checkout's tests are run with.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use stackquake_checkout::Checkout;

use crate::model::{ProviderAddress, Source, Version};
use crate::run::{Options, is_contained};
use crate::suite::checkout::{provider_of, target_of};
use crate::support::{Problem, shell_word};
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
