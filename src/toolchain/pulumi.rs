//! Pulumi: its CLI with a Python that has the SDKs, and its own plugins.

use std::env;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::cache::Install;
use super::conda::Conda;
use super::error::Result;
use super::python::{self, Packages};
use crate::model::Version;

/// `docs/tools.md` has the command that writes it.
const LOCK: &str = include_str!("pulumi.lock");

/// Returns the CLI. The Python language host and the interpreter are beside it.
pub async fn install(conda: &Conda, version: &Version, install: &Install) -> Result<PathBuf> {
    let specs = ["pulumi-core", "pulumi-sdk-python"].map(|package| format!("{package} =={version}"));
    let packages = Packages { conda: &[&specs[0], &specs[1]], locked: LOCK, module: "pulumi_aws" };
    Ok(python::environment(conda, &packages, install).await?.with_file_name("pulumi"))
}

/// Has the CLI fetch a plugin, from where Pulumi publishes it or from `$STACKQUAKE_PULUMI_PLUGINS`.
pub async fn install_plugin(
    cli: &Path,
    package: &str,
    version: &Version,
    install: &Install,
) -> Result<PathBuf> {
    install.progress.stage("fetching");
    let mut command = Command::new(cli);
    let is_passed = |name: &str| python::is_passed(name) || name == "GITHUB_TOKEN";
    command.env_clear().envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    command.env("PULUMI_HOME", &install.folder).env("PULUMI_SKIP_UPDATE_CHECK", "true");
    command.args(["plugin", "install", "--non-interactive", "resource", package, &version.to_string()]);
    if let Some(server) = env::var_os("STACKQUAKE_PULUMI_PLUGINS").filter(|server| !server.is_empty()) {
        command.arg("--server").arg(server);
    }
    python::run(&mut command, &format!("pulumi-{package} {version}"), install).await?;
    Ok(install.folder.join(format!("plugins/resource-{package}-v{version}/pulumi-resource-{package}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_lock_file_names_no_index() {
        assert!(super::LOCK.contains("pulumi-aws==") && !super::LOCK.contains('/'));
    }
}
