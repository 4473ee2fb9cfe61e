//! Python with moto and botocore: the interpreter from conda-forge, the rest from a lock file.
//!
//! `docs/tools.md` has the command that writes `moto.lock`.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::cache::Install;
use super::conda::Conda;
use super::error::{At, ToolError};

pub(super) const MOTO: &str = "5.2.7";
const PYTHON: &str = "3.12";
const UV: &str = "uv 0.12.*";
const LOCK: &str = include_str!("moto.lock");

/// All that uv sees of the user's environment: how to reach a package index.
const PASSED: [&str; 10] = [
    "PATH",
    "HOME",
    "TMPDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "SSL_CLIENT_CERT",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_INSECURE_HOST",
    "UV_HTTP_TIMEOUT",
];
const PASSED_PREFIX: &str = "UV_INDEX";
const PROXIES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// pip's variables and uv's names for them, which win if they are set too.
const FROM_PIP: [(&str, &str); 3] = [
    ("PIP_INDEX_URL", "UV_INDEX_URL"),
    ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"),
    ("PIP_CERT", "SSL_CERT_FILE"),
];

/// The environment that runs the emulator and supplies the API models.
#[derive(Clone, Debug)]
pub struct Python {
    pub interpreter: PathBuf,
    /// botocore's `data` folder.
    pub models: PathBuf,
}

impl Python {
    /// `interpreter` is `bin/python` in the environment.
    pub(super) fn around(interpreter: PathBuf) -> Self {
        let prefix = interpreter.ancestors().nth(2).unwrap_or(Path::new(""));
        let models = prefix.join(format!("lib/python{PYTHON}/site-packages/botocore/data"));
        Self { interpreter, models }
    }
}

/// The version of the slot: moto's, and a digest of the recipe, so that a new lock file gets a new environment.
pub(super) fn edition() -> String {
    let digest = Sha256::new().chain_update(PYTHON).chain_update(LOCK).finalize();
    format!("{MOTO}-{}", hex::encode(&digest[..4]))
}

/// Returns the interpreter.
pub(super) async fn install(conda: &Conda, install: &Install) -> Result<PathBuf, ToolError> {
    environment(conda, &[], LOCK, "moto.server", install).await
}

/// Fills the folder with Python, the conda packages in `specs` and the PyPI packages in `locked`, and proves
/// that `module` can be imported.
pub(super) async fn environment(
    conda: &Conda,
    specs: &[&str],
    locked: &str,
    module: &str,
    install: &Install,
) -> Result<PathBuf, ToolError> {
    conda.environment(&[&[&format!("python {PYTHON}.*"), UV], specs].concat(), install).await?;
    let interpreter = install.folder.join("bin/python");
    let uv = install.folder.join("bin/uv");
    let lock = install.scratch.join("requirements.txt");
    fs::write(&lock, locked).at(&lock)?;

    install.progress.stage("fetching and compiling packages");
    let mut command = Command::new(&uv);
    command.env_clear().env("UV_SYSTEM_CERTS", "1");
    command.envs(FROM_PIP.iter().filter_map(|(pip, uv)| Some((uv, env::var_os(pip)?))));
    command.envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    command.args(["pip", "install", "--no-config", "--quiet", "--require-hashes", "--no-deps"]);
    command.args(["--compile-bytecode", "--link-mode=hardlink", "--cache-dir=uv", "-r", "requirements.txt"]);
    run(command.arg("--python").arg(&interpreter), module, install).await?;
    fs::remove_file(&uv).at(&uv)?;

    // This also compiles the part of the standard library that the module loads.
    install.progress.stage("checking");
    run(
        Command::new(&interpreter).env_clear().args(["-I", "-c", &format!("import {module}")]),
        module,
        install,
    )
    .await?;
    Ok(interpreter)
}

pub(super) fn is_passed(name: &str) -> bool {
    PASSED.contains(&name)
        || name.starts_with(PASSED_PREFIX)
        || PROXIES.contains(&name.to_lowercase().as_str())
}

pub(super) async fn run(command: &mut Command, what: &str, install: &Install) -> Result<(), ToolError> {
    // With the lock as its stdin, a child that survives us keeps the next install waiting until it has ended.
    let lock = install.lock.inheritable().at(&install.folder)?;
    command.current_dir(&install.scratch).stdin(lock).stdout(Stdio::null()).stderr(Stdio::piped());
    let output = async { command.kill_on_drop(true).spawn()?.wait_with_output().await };
    let output = output.await.map_err(|error| ToolError::install(what, &error))?;
    if output.status.success() {
        return Ok(());
    }
    let cause = format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim_end());
    Err(ToolError::Install { what: what.into(), cause })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_file_pins_this_moto_and_names_no_index() {
        assert!(LOCK.lines().any(|line| line.starts_with(&format!("moto=={MOTO} "))));
        assert!(LOCK.lines().all(|line| line.contains("==") || line.starts_with("    --hash=sha256:")));
        assert!(!LOCK.contains('/'));
    }
}
