//! A stack's folder: a copy of the program, its settings, its plugins, and a backend and home of its own.
//!
//! The *backend* is the local folder where Pulumi stores state. The *language host* is Pulumi's process that runs the
//! program. `Host` is what the run gives a stack's engine, such as its executable and folder. `Config` is a command's
//! program, provider builds and variables.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::adapter;
use crate::engine::interface::{Config, Host, Python, go_build_cache};
use crate::model::urn::Urn;
use crate::plugin::schema_file;
use crate::program::Program;
use crate::support::{clean_command, plain_text, shell_word, write_whole, yaml};
use crate::toolchain::Binary;

/// Where compiled languages keep the dependencies that the user has fetched, and their defaults in the home folder.
const CACHES: [(&str, Option<&str>); 7] = [
    ("GOPATH", Some("go")),
    (
        "GOCACHE",
        Some(if cfg!(target_os = "macos") {
            "Library/Caches/go-build"
        } else {
            ".cache/go-build"
        }),
    ),
    ("GOMODCACHE", None),
    ("GOROOT", None),
    ("NUGET_PACKAGES", Some(".nuget/packages")),
    ("DOTNET_ROOT", None),
    ("JAVA_HOME", None),
];

const LOOPBACK: &str = "127.0.0.1,localhost";
/// The script by which the language host starts Python.
const PYTHON: &str = "stackquake-python";
/// Python code that makes garbage collection rare. Otherwise a program spends a third of its time on scanning the SDK's
/// classes, as it starts and as it ends.
const PYTHON_TUNING: &str =
    "import atexit, gc\ngc.set_threshold(100_000)\natexit.register(gc.freeze)\n";

const SETTINGS: [(&str, &str); 10] = [
    ("PULUMI_SKIP_UPDATE_CHECK", "true"),
    ("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true"),
    ("PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS", "true"),
    // The CLI takes `--event-log` only with this setting.
    ("PULUMI_DEBUG_COMMANDS", "true"),
    // A program reaches its engine over loopback.
    ("no_grpc_proxy", LOOPBACK),
    // The CLI and its language host live for a second, and would spend much of it on collecting garbage.
    ("GOGC", "400"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    ("GOPROXY", "off"),
    ("GOFLAGS", "-buildvcs=false"),
];

#[derive(Clone)]
pub(super) struct Workspace {
    home: PathBuf,
    root: PathBuf,
    /// The first program's name, since a state belongs to its project.
    pub project: String,
    stack: String,
    passphrase: String,
    /// The passphrase's encryption salt, which the first command generates. It is null until then.
    salt: Value,
    /// A counter that prefixes file names, so that each program, set of plugins and command gets fresh files.
    serial: u32,
    plugins: PathBuf,
    is_dotnet: bool,
}

impl Workspace {
    pub fn new(host: &Host) -> Result<Self> {
        let home = host.folder.clone();
        fs::create_dir_all(home.join("state"))
            .with_context(|| format!("cannot make {}", home.display()))?;
        Ok(Self {
            root: home.clone(),
            plugins: home.clone(),
            home,
            project: String::new(),
            stack: host.stack.clone(),
            passphrase: hex::encode(rand::random::<[u8; 16]>()),
            salt: Value::Null,
            serial: 0,
            is_dotnet: false,
        })
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.home.join(format!(
            "state/.pulumi/stacks/{}/{}.json",
            self.project, self.stack
        ))
    }

    pub fn is_locked(&self) -> bool {
        let locks = walkdir::WalkDir::new(self.home.join("state/.pulumi/locks"));
        locks
            .into_iter()
            .flatten()
            .any(|entry| entry.file_type().is_file())
    }

    /// A file that belongs to this command.
    pub fn file(&self, name: &str) -> PathBuf {
        self.home.join(format!("{}-{name}", self.serial))
    }

    pub fn plan_file(&self, name: &str) -> PathBuf {
        self.home.join(format!("saved-{}", hex::encode(name)))
    }

    /// The full URN of a resource in this stack.
    pub fn urn(&self, Urn { tokens, name }: Urn<'_>) -> String {
        format!(
            "urn:pulumi:{}::{}::{tokens}::{name}",
            self.stack, self.project
        )
    }

    /// Creates an empty stack by writing the files that `stack init` would. That saves starting the CLI and deriving
    /// the passphrase's key.
    pub fn create_stack(&self) -> Result<()> {
        let name = format!("organization/{}/{}", self.project, self.stack);
        let checkpoint = json!({ "version": 3, "checkpoint": { "stack": name } });
        write_whole(&self.checkpoint(), checkpoint.to_string().as_bytes())?;
        fs::write(self.home.join("state/.pulumi/meta.yaml"), "version: 1\n")?;
        Ok(())
    }

    /// Copies a new program into the stack's folder. The project keeps the first program's name, since the state
    /// belongs to that name.
    pub fn replace_program(&mut self, program: &Program) -> Result<()> {
        self.serial += 1;
        self.root = program.copy_to(&self.file("program"))?;
        self.is_dotnet = program.runtime() == "dotnet";
        let mut project = program.project.clone();
        if self.project.is_empty() {
            self.project = plain_text(&project["name"]);
        }
        project["name"] = self.project.as_str().into();
        // With a named environment or another toolchain, Pulumi would install packages.
        if program.is_python() {
            project["runtime"] = json!({ "name": "python", "options": { "toolchain": "pip" } });
        }
        // Pulumi would take only an encrypted value for a secret setting. The harness masks the value all the same.
        if let Some(Value::Object(settings)) = project.get_mut("config") {
            for setting in settings.values_mut().filter_map(Value::as_object_mut) {
                setting.shift_remove("secret");
            }
        }
        fs::write(self.root.join("Pulumi.yaml"), project.to_string())?;
        Ok(())
    }

    /// Makes a new folder of plugins, for `PATH`. Pulumi takes a plugin there whatever version the program's SDK asks
    /// for. A Pulumi plugin is symlinked, and Terraform's AWS provider gets a script that starts the adapter. A Python
    /// program also gets the script that starts its interpreter.
    pub fn link_plugins(&mut self, config: &Config, host: &Host) -> Result<()> {
        self.serial += 1;
        self.plugins = self.file("plugins");
        fs::create_dir(&self.plugins)?;
        for (address, binary) in &config.providers {
            match address.pulumi_package() {
                Some(package) => {
                    let link = self.plugins.join(format!("pulumi-resource-{package}"));
                    std::os::unix::fs::symlink(&binary.path, link)?;
                }
                None => self.write_script("pulumi-resource-aws", &adapter_script(binary, host)?)?,
            }
        }
        let Some(python) = &config.python else {
            return Ok(());
        };
        fs::write(self.plugins.join("sitecustomize.py"), PYTHON_TUNING)?;
        self.write_script(PYTHON, &python_script(python, &self.plugins))
    }

    /// Writes an executable shell script into the folder of plugins.
    fn write_script(&self, name: &str, text: &str) -> Result<()> {
        let file = self.plugins.join(name);
        fs::write(&file, format!("#!/bin/sh\n{text}\n"))?;
        fs::set_permissions(&file, PermissionsExt::from_mode(0o700))?;
        Ok(())
    }

    /// Keeps the passphrase's salt for later commands, from the workspace of a command that has ended.
    /// A command that is given no salt makes one, and adds it to the settings that it was given.
    pub fn note_salt(&mut self, command: &Self) {
        if self.salt.is_null()
            && let Ok(settings) = yaml::read(&command.file("config.yaml"))
        {
            self.salt = settings.json()["encryptionsalt"].clone();
        }
    }

    /// Writes the settings of the next command, and returns that command's view of the workspace.
    pub fn for_command(&mut self, config: &Config, region: &str) -> Result<Self> {
        self.serial += 1;
        let settings = self.settings(config, region);
        let text = json!({ "encryptionsalt": self.salt, "config": settings }).to_string();
        fs::write(self.file("config.yaml"), &text)?;
        // The commands that take no `--config-file` read the stack's usual file.
        let usual_file = self.root.join(format!("Pulumi.{}.yaml", self.stack));
        write_whole(&usual_file, text.as_bytes())?;
        Ok(self.clone())
    }

    /// Builds the stack's configuration from the region, the retries and the variables. A variable goes in the
    /// project's namespace, unless its name has a `:` and so gives its own. Access keys are left out.
    fn settings(&self, config: &Config, region: &str) -> Map<String, Value> {
        let mut settings = Map::new();
        settings.insert("aws:region".into(), region.into());
        settings.insert("aws-native:region".into(), region.into());
        if let Some(retries) = config.retries {
            settings.insert("aws:maxRetries".into(), retries.to_string().into());
        }
        for (name, value) in &config.vars {
            if Program::is_access_key(name) {
                continue;
            }
            let name = if name.contains(':') {
                name.clone()
            } else {
                format!("{}:{name}", self.project)
            };
            let value = match value {
                Value::Array(_) | Value::Object(_) => value.clone(),
                scalar => plain_text(scalar).into(),
            };
            settings.insert(name, value);
        }
        settings
    }

    /// A command of the CLI on this stack, with the stack's own backend, home and plugins.
    pub fn command(&self, host: &Host, arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
        let backend_url = format!("file://{}", self.home.join("state").display());
        let mut command = clean_command(&host.binary, &self.home);
        command
            .args(arguments)
            .args(["--stack", &self.stack, "--non-interactive", "--color=never"])
            .current_dir(&self.root)
            .envs(SETTINGS)
            .envs(user_caches())
            .env("PULUMI_PYTHON_CMD", self.plugins.join(PYTHON))
            .env("PATH", self.search_path(host)?)
            .env("PULUMI_HOME", self.home.join("pulumi"))
            .env("PULUMI_BACKEND_URL", backend_url)
            .env("PULUMI_CONFIG_PASSPHRASE", &self.passphrase)
            // With no name in the environment, the engine cannot lock where the user has no account.
            .env("USER", "stackquake");
        // .NET has no setting for gRPC alone.
        if self.is_dotnet {
            command.env("no_proxy", LOOPBACK);
        }
        if host.confinement.is_some() {
            // `with_file_name("")` gives the parent of the stack's folder, which is the case's folder.
            command.env("GOCACHE", go_build_cache(&self.home.with_file_name("")));
        }
        Ok(command)
    }

    /// The value of `PATH`: the stack's plugins, then the CLI's own folder, then the user's folders.
    fn search_path(&self, host: &Host) -> Result<OsString> {
        let user_path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let mut folders = vec![self.plugins.clone()];
        if let Some(folder) = host.binary.parent() {
            folders.push(folder.to_owned());
        }
        folders.extend(env::split_paths(&user_path));
        Ok(env::join_paths(folders)?)
    }
}

/// Each variable of `CACHES`, with the user's value for it or else its default in the user's home.
fn user_caches() -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    for (name, default) in CACHES {
        if let Some(value) = env::var_os(name) {
            variables.push((name, value));
        } else if let Some(default) = default
            && let Some(home) = dirs::home_dir()
        {
            variables.push((name, home.join(default).into()));
        }
    }
    variables
}

/// A script that starts this program as the adapter of a build of Terraform's provider.
fn adapter_script(provider: &Binary, host: &Host) -> Result<String> {
    let mut script = format!(
        "exec {} {} {}",
        quoted(&env::current_exe()?),
        adapter::COMMAND,
        quoted(&provider.path)
    );
    if let Some(schema) = schema_file(&host.schemas, provider) {
        script += &format!(" {}", quoted(&schema));
    }
    Ok(script)
}

/// The text of a script that starts Python with the SDKs on its path, and answers `-m pip list` with an empty list. The
/// language host runs pip to learn which plugins to fetch, but they are already linked, and uv's environments have no
/// pip.
fn python_script(python: &Python, tuning: &Path) -> String {
    // An SDK is known by its `__init__.py`, which lies two levels below the folder that Python must search.
    let mut folders = python
        .sdks
        .values()
        .filter_map(|sdk| sdk.path.ancestors().nth(2))
        .collect_vec();
    let setting = if folders.is_empty() {
        // The user's environment must not change.
        "PYTHONDONTWRITEBYTECODE=1".to_owned()
    } else {
        folders.push(tuning);
        format!("PYTHONPATH={}", folders.into_iter().map(quoted).join(":"))
    };
    format!(
        "[ \"$1 $2 $3\" = '-m pip list' ] && exec echo '[]'\n{setting} exec {} \"$@\"",
        quoted(&python.interpreter)
    )
}

fn quoted(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
