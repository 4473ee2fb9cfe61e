//! What `moto.lock` pins: the emulator's environment, and the packages whose data the harness reads.
//!
//! `docs/tools.md` has the command that writes the file.

use std::env::consts::{ARCH, OS};

use sha2::{Digest, Sha256};

pub(super) const MOTO: &str = "5.2.7";
pub(super) const PYTHON: &str = "3.12";
const LOCK: &str = include_str!("moto.lock");
/// Pins older versions of the packages in `LOCK` that have no wheel for an Intel Mac, and would need a compiler there.
const INTEL_MAC_LOCK: &str = include_str!("moto_intel_mac.lock");

/// The services that providers still call, and that botocore has dropped.
pub(super) const RETIRED_SERVICES: [&str; 5] = [
    "elastictranscoder",
    "evidently",
    "finspace",
    "lookoutmetrics",
    "qldb",
];
/// Pins an older botocore, which has the models of `RETIRED_SERVICES`.
pub(super) const RETIRED_LOCK: &str = include_str!("retired_models.lock");

/// moto's version with a digest of the lock files, so that a new lock file gets a new environment.
pub(super) fn moto_version() -> String {
    with_digest(MOTO, &[PYTHON, &requirements(OS, ARCH)])
}

/// The lines that pin the emulator's environment on a platform, which is named as in `std::env::consts`.
pub(super) fn requirements(os: &str, arch: &str) -> String {
    let mut requirements = LOCK.to_owned();
    if (os, arch) != ("macos", "x86_64") {
        return requirements;
    }
    for line in INTEL_MAC_LOCK.lines() {
        if let Some((package, _)) = line.split_once("==") {
            requirements = requirements.replace(&requirement_of(package), "");
        }
    }
    requirements + INTEL_MAC_LOCK
}

/// botocore's version with a digest of the retired models that are added to its own.
pub(super) fn models_version() -> String {
    with_digest(version_of("botocore"), &[])
}

/// A version with a digest of these texts and of what is pinned for the retired services.
fn with_digest(version: &str, texts: &[&str]) -> String {
    let mut digest = Sha256::new().chain_update(RETIRED_LOCK);
    for text in texts.iter().chain(&RETIRED_SERVICES) {
        digest.update(text);
    }
    format!("{version}-{}", hex::encode(&digest.finalize()[..4]))
}

/// The version of a package that the lock file pins.
pub(super) fn version_of(package: &str) -> &'static str {
    let start = format!("{package}==");
    let pin = LOCK.lines().find_map(|line| line.strip_prefix(&start));
    pin.unwrap_or_default().trim_end_matches([' ', '\\'])
}

/// A package's line of the lock file, with the lines of hashes that follow it.
pub(super) fn requirement_of(package: &str) -> String {
    let start = format!("{package}==");
    let lines = LOCK
        .split_inclusive('\n')
        .skip_while(|line| !line.starts_with(&start));
    lines
        .take_while(|line| line.starts_with(&start) || line.starts_with(' '))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_file_pins_this_moto_and_names_no_index() {
        assert!(
            LOCK.lines()
                .any(|line| line.starts_with(&format!("moto=={MOTO} ")))
        );
        assert!(
            LOCK.lines()
                .all(|line| line.contains("==") || line.starts_with("    --hash=sha256:"))
        );
        assert!(!LOCK.contains('/'));
    }

    #[test]
    fn an_intel_mac_gets_each_package_once() {
        let packages = |lock: &str| {
            let pins = lock.lines().filter_map(|line| line.split_once("=="));
            let mut names: Vec<_> = pins.map(|(name, _)| name.to_owned()).collect();
            names.sort();
            names
        };
        assert_eq!(packages(&requirements("macos", "x86_64")), packages(LOCK));
    }

    #[test]
    fn botocore_comes_alone_and_with_its_hashes() {
        let requirement = requirement_of("botocore");
        assert!(requirement.starts_with(&format!("botocore=={} ", version_of("botocore"))));
        assert!(requirement.contains("--hash=sha256:") && requirement.matches("==").count() == 1);
    }
}
