//! A stack's folder: a copy of the program, its settings, its plugins, and a backend and home of its own.

use std::ffi::OsStr;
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
use crate::program::Program;
use crate::support::{clean_command, plain_text, shell_word, write_whole, yaml};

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
/// A third of a program's time would go on looking for garbage among the SDK's classes, as it starts and as it ends.
const PYTHON_TUNING: &str =
    "import atexit, gc\ngc.set_threshold(100_000)\natexit.register(gc.freeze)\n";

const SETTINGS: [(&str, &str); 10] = [
    ("PULUMI_SKIP_UPDATE_CHECK", "true"),
    ("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true"),
    ("PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS", "true"),
    // For `--event-log`.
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
    /// What the first command noted of the passphrase.
    salt: Value,
    /// Programs, plugins and each command's files are laid out anew, under the next of these numbers.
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
        let mut files = walkdir::WalkDir::new(self.home.join("state/.pulumi/locks"))
            .into_iter()
            .flatten();
        files.any(|entry| entry.file_type().is_file())
    }

    /// A file that belongs to this command.
    pub fn file(&self, name: &str) -> PathBuf {
        self.home.join(format!("{}-{name}", self.serial))
    }

    pub fn plan_file(&self, name: &str) -> PathBuf {
        self.home.join(format!("saved-{}", hex::encode(name)))
    }

    pub fn urn(&self, Urn { tokens, name }: Urn<'_>) -> String {
        format!(
            "urn:pulumi:{}::{}::{tokens}::{name}",
            self.stack, self.project
        )
    }

    /// Writes what `stack init` would, which saves a start of the CLI and a derivation of the passphrase's key.
    pub fn create_stack(&self) -> Result<()> {
        let name = format!("organization/{}/{}", self.project, self.stack);
        write_whole(
            &self.checkpoint(),
            json!({ "version": 3, "checkpoint": { "stack": name } })
                .to_string()
                .as_bytes(),
        )?;
        Ok(fs::write(
            self.home.join("state/.pulumi/meta.yaml"),
            "version: 1\n",
        )?)
    }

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
        // Pulumi would take only an encrypted value for such a setting. The harness masks it all the same.
        let settings = project
            .get_mut("config")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flatten();
        settings
            .filter_map(|(_, it)| it.as_object_mut())
            .for_each(|setting| drop(setting.shift_remove("secret")));
        Ok(fs::write(
            self.root.join("Pulumi.yaml"),
            project.to_string(),
        )?)
    }

    /// Pulumi takes a plugin on `PATH` whatever version the program's SDK asks for.
    pub fn link_plugins(&mut self, config: &Config, host: &Host) -> Result<()> {
        self.serial += 1;
        self.plugins = self.file("plugins");
        fs::create_dir(&self.plugins)?;
        for (address, binary) in &config.providers {
            let name = format!(
                "pulumi-resource-{}",
                address.pulumi_package().unwrap_or("aws")
            );
            if address.pulumi_package().is_some() {
                std::os::unix::fs::symlink(&binary.path, self.plugins.join(name))?;
                continue;
            }
            let schema = crate::plugin::schema_file(&host.schemas, binary);
            let paths = [&binary.path]
                .into_iter()
                .chain(&schema)
                .map(|path| quoted(path))
                .join(" ");
            self.write_script(
                &name,
                &format!(
                    "exec {} {} {paths}",
                    quoted(&env::current_exe()?),
                    adapter::COMMAND
                ),
            )?;
        }
        let Some(python) = &config.python else {
            return Ok(());
        };
        fs::write(self.plugins.join("sitecustomize.py"), PYTHON_TUNING)?;
        self.write_script(PYTHON, &python_script(python, &self.plugins))
    }

    fn write_script(&self, name: &str, text: &str) -> Result<()> {
        let file = self.plugins.join(name);
        fs::write(&file, format!("#!/bin/sh\n{text}\n"))?;
        Ok(fs::set_permissions(
            &file,
            PermissionsExt::from_mode(0o700),
        )?)
    }

    /// A command that is given no salt makes one, and adds it to the settings that it was given.
    pub fn note_salt(&mut self, command: &Self) {
        if let (true, Ok(settings)) = (
            self.salt.is_null(),
            yaml::read(&command.file("config.yaml")),
        ) {
            self.salt = settings.json()["encryptionsalt"].clone();
        }
    }

    /// Every variable becomes a setting of the project, and one with `:` in its name a setting of that package.
    pub fn for_command(&mut self, config: &Config, region: &str) -> Result<Self> {
        self.serial += 1;
        let mut settings = Map::from_iter(
            ["aws:region", "aws-native:region"].map(|name| (name.to_owned(), region.into())),
        );
        settings.extend(
            config
                .retries
                .map(|retries| ("aws:maxRetries".into(), retries.to_string().into())),
        );
        for (name, value) in config
            .vars
            .iter()
            .filter(|(name, _)| !Program::is_access_key(name))
        {
            let name = if name.contains(':') {
                name.clone()
            } else {
                format!("{}:{name}", self.project)
            };
            let is_structured = value.is_array() || value.is_object();
            settings.insert(
                name,
                if is_structured {
                    value.clone()
                } else {
                    plain_text(value).into()
                },
            );
        }
        let text = json!({ "encryptionsalt": self.salt, "config": settings }).to_string();
        fs::write(self.file("config.yaml"), &text)?;
        // For the commands that take no `--config-file`.
        write_whole(
            &self.root.join(format!("Pulumi.{}.yaml", self.stack)),
            text.as_bytes(),
        )?;
        Ok(self.clone())
    }

    pub fn command(&self, host: &Host, arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
        let user = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let own = [self.plugins.clone()]
            .into_iter()
            .chain(host.binary.parent().map(Path::to_owned));
        let cache = |(name, usual): (&'static str, Option<&str>)| {
            Some((
                name,
                env::var_os(name).or_else(|| Some(dirs::home_dir()?.join(usual?).into()))?,
            ))
        };
        let mut command = clean_command(&host.binary, &self.home);
        command
            .args(arguments)
            .args(["--stack", &self.stack, "--non-interactive", "--color=never"])
            .current_dir(&self.root)
            .envs(SETTINGS)
            .envs(CACHES.into_iter().filter_map(cache))
            // .NET has no setting for gRPC alone.
            .envs(self.is_dotnet.then_some(("no_proxy", LOOPBACK)))
            .env("PULUMI_PYTHON_CMD", self.plugins.join(PYTHON))
            .env("PATH", env::join_paths(own.chain(env::split_paths(&user)))?)
            .env("PULUMI_HOME", self.home.join("pulumi"))
            .env(
                "PULUMI_BACKEND_URL",
                format!("file://{}", self.home.join("state").display()),
            )
            .env("PULUMI_CONFIG_PASSPHRASE", &self.passphrase)
            // With no name in the environment, the engine cannot lock where the user has no account.
            .env("USER", "stackquake");
        if host.confinement.is_some() {
            command.env("GOCACHE", go_build_cache(&self.home.with_file_name("")));
        }
        Ok(command)
    }
}

/// The language host asks pip which plugins to fetch. They are already linked, and uv's environments have no pip.
fn python_script(Python { interpreter, sdks }: &Python, tuning: &Path) -> String {
    let folders = sdks
        .values()
        .filter_map(|sdk| sdk.path.ancestors().nth(2))
        .collect_vec();
    let setting = match folders[..] {
        // The user's environment must not change.
        [] => "PYTHONDONTWRITEBYTECODE=1".to_owned(),
        _ => format!(
            "PYTHONPATH={}",
            folders.into_iter().chain([tuning]).map(quoted).join(":")
        ),
    };
    format!(
        "[ \"$1 $2 $3\" = '-m pip list' ] && exec echo '[]'\n{setting} exec {} \"$@\"",
        quoted(interpreter)
    )
}

fn quoted(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
