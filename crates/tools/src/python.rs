//! Python packages: the interpreter and uv come from conda-forge, and the packages from a lock file.
//!
//! uv is a Python package installer, and a *prefix* is an environment's folder. An `Install` is an installation in
//! progress: the folder to fill, a scratch folder, a progress bar and a lock.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use tokio::process::Command;

use super::cache::Install;
use super::conda::Conda;
use super::error::{At, Result, ToolError};
use super::moto_lock::{self, PYTHON};
use super::tool::{DISCOVERY_HASH, DISCOVERY_VERSION, Tool};

pub(super) const UV: &str = "uv 0.12.*";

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

/// Pairs of a pip variable and the uv variable that gets its value. If the user has set both, uv's variable wins.
const FROM_PIP: [(&str, &str); 3] = [
    ("PIP_INDEX_URL", "UV_INDEX_URL"),
    ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"),
    ("PIP_CERT", "SSL_CERT_FILE"),
];

/// The environment that runs the emulator.
#[derive(Clone, Debug)]
pub struct Python {
    pub interpreter: PathBuf,
}

impl Python {
    /// The path of the file that lists IAM's actions. The file comes with cfn-lint, a dependency of the emulator.
    pub fn iam_actions(&self) -> PathBuf {
        // The interpreter is `PREFIX/bin/python`, so the environment's folder is two levels up.
        let prefix = self
            .interpreter
            .ancestors()
            .nth(2)
            .unwrap_or(&self.interpreter);
        prefix.join(format!(
            "lib/python{PYTHON}/site-packages/cfnlint/data/AdditionalSpecs/Policies.json"
        ))
    }
}

/// A Python package of which the harness reads one folder of data.
pub(super) struct DataPackage {
    name: &'static str,
    /// The data's folder under `site-packages`.
    folder: &'static str,
    /// The file in that folder which stands for the data in a receipt, since there is no executable.
    marker: &'static str,
    /// Gives the line of a lock file that pins the package of this name.
    requirement: fn(&str) -> String,
}

pub(super) const API_MODELS: DataPackage = DataPackage {
    name: "botocore",
    folder: "botocore/data",
    marker: "endpoints.json",
    requirement: moto_lock::requirement_of,
};

pub(super) const RESOURCE_SCHEMAS: DataPackage = DataPackage {
    name: "cfn-lint",
    folder: "cfnlint/data/schemas",
    marker: "version.json",
    requirement: moto_lock::requirement_of,
};

pub(super) const DISCOVERY_DOCUMENTS: DataPackage = DataPackage {
    name: "google-api-python-client",
    folder: "googleapiclient/discovery_cache/documents",
    marker: "index.json",
    requirement: |name| format!("{name}=={DISCOVERY_VERSION} --hash=sha256:{DISCOVERY_HASH}\n"),
};

impl DataPackage {
    /// The package, if the tool is one that the emulator's environment has too.
    pub(super) fn of(tool: &Tool) -> Option<Self> {
        match tool {
            Tool::Botocore => Some(API_MODELS),
            Tool::CfnLint => Some(RESOURCE_SCHEMAS),
            _ => None,
        }
    }

    fn folder_in(&self, prefix: &Path) -> PathBuf {
        prefix.join(format!("lib/python{PYTHON}/site-packages/{}", self.folder))
    }

    /// The marker file in the environment at `prefix`.
    pub(super) fn marker_in(&self, prefix: &Path) -> PathBuf {
        self.folder_in(prefix).join(self.marker)
    }

    /// Installs the data's folder, and returns the path of the marker file there. The Python that uv needs for this,
    /// and the rest of the package, are removed with the scratch folder.
    pub(super) async fn install(&self, conda: &Conda, install: &Install) -> Result<PathBuf> {
        let prefix = install.scratch.join("python");
        let data = install.folder.join("data");
        let locked = &(self.requirement)(self.name);
        create(conda, &prefix, self.name, locked, install).await?;
        fs::rename(self.folder_in(&prefix), &data).at(&data)?;
        Ok(data.join(self.marker))
    }
}

/// Installs Python and moto in the install's folder, checks that moto can be imported, and returns the interpreter.
pub(super) async fn install_moto(conda: &Conda, install: &Install) -> Result<PathBuf> {
    let locked = moto_lock::requirements(env::consts::OS, env::consts::ARCH);
    create(conda, &install.folder, "moto", &locked, install).await?;
    // Importing moto also compiles the part of the standard library that the server loads.
    install.progress.stage("checking");
    let interpreter = install.folder.join("bin/python");
    let mut import = Command::new(&interpreter);
    import.env_clear().args(["-I", "-c", "import moto.server"]);
    run(&mut import, "moto", install).await?;
    Ok(interpreter)
}

/// Creates a Python environment at `prefix`, and installs the requirements in `locked`, which are lines of a lock file.
/// `name` names the package in an error.
async fn create(
    conda: &Conda,
    prefix: &Path,
    name: &str,
    locked: &str,
    install: &Install,
) -> Result<()> {
    conda
        .environment(prefix, &[&format!("python {PYTHON}.*"), UV], install)
        .await?;
    let mut command = pip_install(prefix, locked, install)?;
    command
        .args(["--require-hashes", "--compile-bytecode", "--python"])
        .arg(prefix.join("bin/python"));
    run(&mut command, name, install).await?;
    if API_MODELS.folder_in(prefix).is_dir() {
        add_retired_models(prefix, install).await?;
    }
    // uv is not needed once the packages are installed.
    let uv = prefix.join("bin/uv");
    fs::remove_file(&uv).at(&uv)
}

/// Adds the models of the retired services to the botocore at `prefix`, from an older botocore.
async fn add_retired_models(prefix: &Path, install: &Install) -> Result<()> {
    let older = install.scratch.join("older-botocore");
    let mut command = pip_install(prefix, moto_lock::RETIRED_LOCK, install)?;
    command
        .args(["--require-hashes", "--python"])
        .arg(prefix.join("bin/python"));
    command.arg("--target").arg(&older);
    run(&mut command, "botocore", install).await?;
    for service in moto_lock::RETIRED_SERVICES {
        let model = API_MODELS.folder_in(prefix).join(service);
        fs::rename(older.join(API_MODELS.folder).join(service), &model).at(&model)?;
    }
    Ok(())
}

/// Builds the command by which the uv at `prefix` installs these requirements without their dependencies. uv checks
/// every hash that the requirements give.
pub(super) fn pip_install(prefix: &Path, requirements: &str, install: &Install) -> Result<Command> {
    let file = install.scratch.join("requirements.txt");
    fs::write(&file, requirements).at(&file)?;
    install.progress.stage("fetching packages");
    let mut command = Command::new(prefix.join("bin/uv"));
    command.env_clear().env("UV_SYSTEM_CERTS", "1");
    for (pip_name, uv_name) in FROM_PIP {
        if let Some(value) = env::var_os(pip_name) {
            command.env(uv_name, value);
        }
    }
    command.envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    command.args([
        "pip",
        "install",
        "--no-config",
        "--no-python-downloads",
        "--quiet",
        "--no-deps",
        "--link-mode=hardlink",
    ]);
    command.args(["--cache-dir=uv", "-r", "requirements.txt"]);
    Ok(command)
}

/// Whether an installer is given the user's environment variable of this name.
pub(super) fn is_passed(name: &str) -> bool {
    PASSED.contains(&name)
        || name.starts_with(PASSED_PREFIX)
        || PROXIES.contains(&name.to_lowercase().as_str())
}

/// Runs one command of an install in its scratch folder. `what` names the tool in an error.
pub(super) async fn run(command: &mut Command, what: &str, install: &Install) -> Result<()> {
    // The child inherits the install lock as its stdin. If the child outlives this process, the next install therefore
    // waits until the child has ended.
    let lock = install.lock.inheritable().at(&install.folder)?;
    command
        .current_dir(&install.scratch)
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let failed = |error: std::io::Error| ToolError::install(what, &error);
    let child = command.spawn().map_err(failed)?;
    let output = child.wait_with_output().await.map_err(failed)?;
    if output.status.success() {
        return Ok(());
    }
    let cause = format!(
        "{}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Err(ToolError::Install {
        what: what.into(),
        cause,
    })
}
