//! Reads the versions in a Terraform program's lock file.

use std::collections::BTreeMap;
use std::path::Path;

use super::files::{read_source, shown};
use super::hcl::{self, Declaration};
use crate::model::{ProviderAddress, Version};
use crate::support::Problem;

/// The version of each provider in the lock file under `root`. There are none if there is no such file.
pub(super) fn locked_versions(root: &Path) -> Result<BTreeMap<ProviderAddress, Version>, Problem> {
    let path = root.join(".terraform.lock.hcl");
    let mut versions = BTreeMap::new();
    if !path.exists() {
        return Ok(versions);
    }
    let name = shown(&path);
    // Only the declarations are needed, so no provider setting counts as unsafe.
    let file = hcl::read(&name, &read_source(&path)?, &|_, _| false)?;
    for block in &file.declarations {
        let Some((provider, version)) = provider_and_version(block) else {
            let labels = block.labels.concat();
            let message = format!("{name} has no provider and version in `{labels}`");
            return Err(Problem::new(message).hint("run `terraform init`, or remove the file"));
        };
        versions.insert(provider, version);
    }
    Ok(versions)
}

fn provider_and_version(block: &Declaration) -> Option<(ProviderAddress, Version)> {
    let provider = block.labels.first()?.parse().ok()?;
    let version = block.body.get("version")?.as_str()?.parse().ok()?;
    Some((provider, version))
}
