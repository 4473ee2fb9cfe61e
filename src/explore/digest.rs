//! The digests by which a resumed run tells whether an earlier plan or result still holds.

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::scope::Scope;
use crate::program::Program;
use crate::support::stamp_of;
use crate::toolchain::Toolchain;

pub(super) fn digest_of(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

impl Scope<'_> {
    /// A digest of all that a trial's result depends on. The engine and the providers are left out, since each history
    /// has a digest of those.
    pub fn inputs_digest(&self) -> String {
        let options = &self.harness.shared.options;
        let mut digest = Sha256::new().chain_update(&self.explorer.own_build);
        let has_values = !options.vars.is_empty() || !self.explorer.update_vars.is_empty();
        // The private key stops anyone from guessing a secret from the digest. A provider's own tests hold no secret,
        // so they need no key, and a run of them can be resumed on another machine.
        if has_values || self.subjects().any(|subject| !subject.program.is_published) {
            digest.update(&self.explorer.private_key);
        }
        for subject in self.subjects() {
            digest.update(fingerprint(&subject.program));
        }
        let switches = [
            options.isolated,
            options.strict,
            options.no_learning,
            options.trusts_program,
            self.is_real_time(),
            self.explorer.is_full,
        ];
        digest.update(format!(
            "{switches:?} {:?} {:?} {:?} {:?}",
            self.program_name(),
            self.region(),
            options.vars,
            self.explorer.update_vars
        ));
        hex::encode(digest.finalize())
    }

    /// A digest of the trials' inputs, and of the flags that decide which trials are planned.
    pub fn plan_digest(&self) -> String {
        digest_of(&format!(
            "{} {:?} {:?} {:?} {:?}",
            self.inputs_digest(),
            self.explorer.programs.narrowing(self.found),
            self.found.updates,
            self.explorer.kinds,
            self.explorer.from
        ))
    }
}

/// A text that changes when the program's files, its installed packages or its targets do.
fn fingerprint(program: &Program) -> String {
    // A Pulumi program's packages are in its Python environment, whose interpreter is `ENVIRONMENT/bin/python`, or in
    // linked folders such as `node_modules`. A stamp stands for each folder's contents.
    let python = program
        .own_python()
        .or(Toolchain::users_python().unwrap_or_default());
    let mut package_folders = Vec::new();
    if let Some(python) = python
        && let Some(environment) = python.ancestors().nth(2)
    {
        package_folders.push(environment.join("lib"));
    }
    package_folders.extend(program.links.clone());
    let stamps = package_folders
        .into_iter()
        .map(|folder| stamp_of(&folder))
        .collect_vec();
    format!("{:?} {stamps:?} {:?}", program.digest(), program.targets)
}
