//! Pulumi: its CLI, its Python SDKs, and its own plugins.

use std::env;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::cache::Install;
use super::conda::Conda;
use super::error::Result;
use super::moto_lock::PYTHON;
use super::{pulumi_lock, python};
use stackquake_judge::model::Version;

/// Returns the CLI. The Python language host and the interpreter are beside it.
pub async fn install(conda: &Conda, version: &Version, install: &Install) -> Result<PathBuf> {
    let [cli, host] =
        ["pulumi-core", "pulumi-sdk-python"].map(|package| format!("{package} =={version}"));
    conda
        .environment(
            &install.folder,
            &[&cli, &host, &format!("python {PYTHON}.*")],
            install,
        )
        .await?;
    Ok(install.folder.join("bin/pulumi"))
}

/// Makes the install's folder one for `PYTHONPATH`, and returns the SDK's `__init__.py`. A program imports little of an
/// SDK, so nothing is compiled until then.
pub async fn install_sdk(
    conda: &Conda,
    interpreter: &Path,
    (package, version): (&str, &Version),
    install: &Install,
) -> Result<PathBuf> {
    let prefix = install.scratch.join("uv-program");
    conda.environment(&prefix, &[python::UV], install).await?;
    let mut uv = python::pip_install(
        &prefix,
        &pulumi_lock::requirements(package, version),
        install,
    )?;
    uv.arg("--python")
        .arg(interpreter)
        .arg("--target")
        .arg(&install.folder);
    python::run(
        &mut uv,
        &format!("the Python SDK {package} {version}"),
        install,
    )
    .await?;
    Ok(install
        .folder
        .join(package.replace('-', "_"))
        .join("__init__.py"))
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
    python::run(
        &mut command,
        &format!("pulumi-{package} {version}"),
        install,
    )
    .await?;
    Ok(install.folder.join(format!(
        "plugins/resource-{package}-v{version}/pulumi-resource-{package}"
    )))
}
