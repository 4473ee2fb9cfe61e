//! The pinned versions of Pulumi's Python SDKs. `docs/tools.md` has the commands that write the lock files.

use stackquake_judge::model::Version;

/// The package `pulumi`, with all that it and the SDKs of packages need.
const CORE: &str = include_str!("pulumi.lock");
/// One release of pulumi-aws for each major version, the newest first.
const AWS: &str = include_str!("pulumi_aws.lock");

/// The locked versions of a package, the newest first.
pub(super) fn versions(package: &str) -> impl Iterator<Item = &'static str> {
    let pins = CORE
        .lines()
        .chain(AWS.lines())
        .filter_map(|line| line.split_once("=="));
    pins.filter(move |(name, _)| *name == package)
        .filter_map(|(_, rest)| rest.split(' ').next())
}

/// The locked release of pulumi-aws that is nearest to a major version.
pub(super) fn nearest_aws(major: u64) -> Option<Version> {
    let all = versions("pulumi-aws").filter_map(|version| version.parse::<Version>().ok());
    all.min_by_key(|version| version.major().abs_diff(major))
}

/// The text of the requirements file that installs one SDK. For a release in `CORE` this is that whole lock file. For
/// any other it is one `PACKAGE==VERSION` line, with the hashes from `AWS` if the release is locked there.
pub(super) fn requirements(package: &str, version: &Version) -> String {
    let pin = format!("{package}=={version}");
    if CORE.lines().any(|line| has_pin(line, &pin)) {
        return CORE.into();
    }
    let lines_after_pin = AWS.lines().skip_while(|line| !has_pin(line, &pin)).skip(1);
    let mut requirement = pin.clone();
    for hash in lines_after_pin.take_while(|line| line.starts_with(' ')) {
        requirement += hash.trim_end_matches('\\');
    }
    requirement
}

/// Whether a line of a lock file starts with this `PACKAGE==VERSION`.
fn has_pin(line: &str, pin: &str) -> bool {
    line.split(' ').next() == Some(pin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_files_name_no_index() {
        assert!(!CORE.contains('/') && !AWS.contains('/'));
    }

    #[test]
    fn each_major_version_gets_the_nearest_locked_release_with_its_own_hashes() {
        assert_eq!(
            [4, 5, 6, 7, 8].map(|major| nearest_aws(major).unwrap().major()),
            [5, 5, 6, 7, 7]
        );
        let locked = requirements("pulumi-aws", &nearest_aws(6).unwrap());
        assert!(
            locked.starts_with("pulumi-aws==6.") && locked.matches("--hash").count() == 2,
            "{locked}"
        );
        assert_eq!(
            requirements("pulumi-aws", &Version::new(6, 31, 0)),
            "pulumi-aws==6.31.0"
        );
    }
}
