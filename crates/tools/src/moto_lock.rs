//! What `moto.lock` pins: the emulator's environment, and the packages whose data the harness reads.
//!
//! `docs/tools.md` has the command that writes the file.

use sha2::{Digest, Sha256};

pub(super) const MOTO: &str = "5.2.7";
pub(super) const PYTHON: &str = "3.12";
pub(super) const LOCK: &str = include_str!("moto.lock");

/// moto's version with a digest of the lock file, so that a new lock file gets a new environment.
pub(super) fn moto_version() -> String {
    let digest = Sha256::new()
        .chain_update(PYTHON)
        .chain_update(LOCK)
        .finalize();
    format!("{MOTO}-{}", hex::encode(&digest[..4]))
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
    fn botocore_comes_alone_and_with_its_hashes() {
        let requirement = requirement_of("botocore");
        assert!(requirement.starts_with(&format!("botocore=={} ", version_of("botocore"))));
        assert!(requirement.contains("--hash=sha256:") && requirement.matches("==").count() == 1);
    }
}
