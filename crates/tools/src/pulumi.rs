//! Pulumi: its CLI, its Python SDKs, and its own plugins.
//!
//! An `Install` is an installation in progress: the folder to fill, a scratch folder, a progress bar and a lock.

use std::env;
use std::path::{Path, PathBuf};

use stackquake_judge::model::Version;
use tokio::process::Command;

use super::cache::Install;
use super::conda::Conda;
use super::error::Result;
use super::moto_lock::PYTHON;
use super::{pulumi_lock, python};

/// Installs Pulumi, and returns its CLI. The Python language host and the interpreter are beside it.
pub async fn install(conda: &Conda, version: &Version, install: &Install) -> Result<PathBuf> {
    let cli = format!("pulumi-core =={version}");
    let host = format!("pulumi-sdk-python =={version}");
    let python = format!("python {PYTHON}.*");
    conda
        .environment(&install.folder, &[&cli, &host, &python], install)
        .await?;
    Ok(install.folder.join("bin/pulumi"))
}

/// Installs a Python SDK into the install's folder, for use in `PYTHONPATH`, and returns the SDK's `__init__.py`. No
/// bytecode is compiled in advance, since a program imports little of an SDK.
pub async fn install_sdk(
    conda: &Conda,
    interpreter: &Path,
    package: &str,
    version: &Version,
    install: &Install,
) -> Result<PathBuf> {
    // uv, the Python package installer, is needed only now, so it goes in the scratch folder.
    let prefix = install.scratch.join("uv-program");
    conda.environment(&prefix, &[python::UV], install).await?;
    let requirements = pulumi_lock::requirements(package, version);
    let mut uv = python::pip_install(&prefix, &requirements, install)?;
    uv.arg("--python")
        .arg(interpreter)
        .arg("--target")
        .arg(&install.folder);
    let what = format!("the Python SDK {package} {version}");
    python::run(&mut uv, &what, install).await?;
    Ok(install
        .folder
        .join(package.replace('-', "_"))
        .join("__init__.py"))
}

/// Has the Pulumi CLI fetch a plugin, and returns the plugin's executable. The plugin comes from
/// `$STACKQUAKE_PULUMI_PLUGINS` if that is set, and otherwise from Pulumi's own server.
pub async fn install_plugin(
    cli: &Path,
    package: &str,
    version: &Version,
    install: &Install,
) -> Result<PathBuf> {
    install.progress.stage("fetching");
    let mut command = Command::new(cli);
    let is_passed = |name: &str| python::is_passed(name) || name == "GITHUB_TOKEN";
    command
        .env_clear()
        .envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    command
        .env("PULUMI_HOME", &install.folder)
        .env("PULUMI_SKIP_UPDATE_CHECK", "true");
    command.args([
        "plugin",
        "install",
        "--non-interactive",
        "resource",
        package,
        &version.to_string(),
    ]);
    if let Some(server) =
        env::var_os("STACKQUAKE_PULUMI_PLUGINS").filter(|server| !server.is_empty())
    {
        command.arg("--server").arg(server);
    }
    let what = format!("pulumi-{package} {version}");
    python::run(&mut command, &what, install).await?;
    Ok(install.folder.join(format!(
        "plugins/resource-{package}-v{version}/pulumi-resource-{package}"
    )))
}
