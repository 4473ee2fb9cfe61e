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
use crate::engine::interface::{Config, Host};
use crate::support::{clean_command, plain_text, write_whole, yaml};

/// Where compiled languages keep the dependencies that the user has fetched, and their defaults in the home folder.
const CACHES: [(&str, Option<&str>); 6] = [
    ("GOPATH", Some("go")),
    ("GOCACHE", None),
    ("GOROOT", None),
    ("NUGET_PACKAGES", Some(".nuget/packages")),
    ("DOTNET_ROOT", None),
    ("JAVA_HOME", None),
];

const SETTINGS: [(&str, &str); 9] = [
    ("PULUMI_SKIP_UPDATE_CHECK", "true"),
    ("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true"),
    ("PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS", "true"),
    // For `--event-log`.
    ("PULUMI_DEBUG_COMMANDS", "true"),
    // A program reaches its engine over loopback.
    ("no_grpc_proxy", "127.0.0.1,localhost"),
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
    /// What `stack init` has noted of the passphrase.
    salt: Value,
    /// Programs, plugins and each command's files are laid out anew, under the next of these numbers.
    serial: u32,
    plugins: PathBuf,
}

impl Workspace {
    pub fn new(host: &Host) -> Result<Self> {
        let home = host.folder.clone();
        fs::create_dir_all(home.join("state")).with_context(|| format!("cannot make {}", home.display()))?;
        Ok(Self {
            root: home.clone(),
            plugins: home.clone(),
            home,
            project: String::new(),
            stack: host.stack.clone(),
            passphrase: hex::encode(rand::random::<[u8; 16]>()),
            salt: Value::Null,
            serial: 0,
        })
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.home.join(format!("state/.pulumi/stacks/{}/{}.json", self.project, self.stack))
    }

    pub fn is_locked(&self) -> bool {
        let mut files = walkdir::WalkDir::new(self.home.join("state/.pulumi/locks")).into_iter().flatten();
        files.any(|entry| entry.file_type().is_file())
    }

    /// A file that belongs to this command.
    pub fn file(&self, name: &str) -> PathBuf {
        self.home.join(format!("{}-{name}", self.serial))
    }

    pub fn plan_file(&self, name: &str) -> PathBuf {
        self.home.join(format!("saved-{}", hex::encode(name)))
    }

    pub fn urn(&self, token: &str, name: &str) -> String {
        format!("urn:pulumi:{}::{}::{token}::{name}", self.stack, self.project)
    }

    pub fn replace_program(&mut self, config: &Config) -> Result<()> {
        self.serial += 1;
        self.root = config.program.copy_to(&self.file("program"))?;
        let mut project = config.program.project.clone();
        if self.project.is_empty() {
            self.project = plain_text(&project["name"]);
        }
        project["name"] = self.project.as_str().into();
        // Pulumi would make a missing environment, and fetch its packages.
        if let Some(options) = project.pointer_mut("/runtime/options").and_then(Value::as_object_mut)
            && let Some(own) =
                options.shift_remove("virtualenv").map(|own| config.program.root.join(plain_text(&own)))
            && own.is_dir()
        {
            options.insert("virtualenv".into(), own.to_string_lossy().into());
        }
        Ok(fs::write(self.root.join("Pulumi.yaml"), project.to_string())?)
    }

    /// Pulumi takes a plugin on `PATH` whatever version the program's SDK asks for.
    pub fn link_plugins(&mut self, config: &Config, host: &Host) -> Result<()> {
        self.serial += 1;
        self.plugins = self.file("plugins");
        fs::create_dir(&self.plugins)?;
        for (address, binary) in &config.providers {
            let link =
                self.plugins.join(format!("pulumi-resource-{}", address.pulumi_package().unwrap_or("aws")));
            if address.pulumi_package().is_some() {
                std::os::unix::fs::symlink(&binary.path, link)?;
                continue;
            }
            let quoted = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
            let schema = crate::plugin::schema_file(&host.schemas, binary);
            let paths = [&binary.path].into_iter().chain(&schema).map(|path| quoted(path)).join(" ");
            let (own, word) = (quoted(&env::current_exe()?), adapter::COMMAND);
            fs::write(&link, format!("#!/bin/sh\nexec {own} {word} {paths}\n"))?;
            fs::set_permissions(&link, PermissionsExt::from_mode(0o700))?;
        }
        Ok(())
    }

    pub fn note_salt(&mut self) -> Result<()> {
        let settings = yaml::read(&self.root.join(format!("Pulumi.{}.yaml", self.stack)))?;
        self.salt = settings.json()["encryptionsalt"].take();
        Ok(())
    }

    /// Every variable becomes a setting of the project, and one with `:` in its name a setting of that package.
    pub fn for_command(&mut self, config: &Config, region: &str) -> Result<Self> {
        self.serial += 1;
        let mut settings =
            Map::from_iter(["aws:region", "aws-native:region"].map(|name| (name.to_owned(), region.into())));
        settings.extend(config.retries.map(|retries| ("aws:maxRetries".into(), retries.to_string().into())));
        for (name, value) in &config.vars {
            let name = if name.contains(':') { name.clone() } else { format!("{}:{name}", self.project) };
            let is_structured = value.is_array() || value.is_object();
            settings.insert(name, if is_structured { value.clone() } else { plain_text(value).into() });
        }
        let text = json!({ "encryptionsalt": self.salt, "config": settings }).to_string();
        fs::write(self.file("config.yaml"), &text)?;
        // For the commands that take no `--config-file`.
        write_whole(&self.root.join(format!("Pulumi.{}.yaml", self.stack)), text.as_bytes())?;
        Ok(self.clone())
    }

    pub fn command(&self, host: &Host, arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
        let user = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let own = [self.plugins.clone()].into_iter().chain(host.binary.parent().map(Path::to_owned));
        let cache = |(name, usual): (&'static str, Option<&str>)| {
            Some((name, env::var_os(name).or_else(|| Some(dirs::home_dir()?.join(usual?).into()))?))
        };
        let mut command = clean_command(&host.binary, &self.home);
        command
            .args(arguments)
            .args(["--stack", &self.stack, "--non-interactive", "--color=never"])
            .current_dir(&self.root)
            .envs(SETTINGS)
            .envs(CACHES.into_iter().filter_map(cache))
            .envs(host.python.iter().map(|python| ("PULUMI_PYTHON_CMD", python)))
            .env("PATH", env::join_paths(own.chain(env::split_paths(&user)))?)
            .env("PULUMI_HOME", self.home.join("pulumi"))
            .env("PULUMI_BACKEND_URL", format!("file://{}", self.home.join("state").display()))
            .env("PULUMI_CONFIG_PASSPHRASE", &self.passphrase)
            // With no name in the environment, the engine cannot lock where the user has no account.
            .env("USER", "stackquake");
        Ok(command)
    }
}
