//! A stack's folder: a copy of the program, its variables, its state, and links to its providers.
//!
//! `init` is never run. Providers come in through `dev_overrides`, which needs no lock file and takes
//! any build whatever the program's constraints; and with no `init` no backend can be reached.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::engine::Config;
use crate::files::unless_missing;
use crate::toolchain::ProviderAddress;

const STATE: &str = "terraform.tfstate";
const BACKUP: &str = "terraform.tfstate.backup";
const LOCK: &str = ".terraform.tfstate.lock.info";
const REGISTRIES: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

pub(super) struct Workspace {
    pub home: PathBuf,
    /// The root module, where commands run.
    pub root: PathBuf,
    /// Each program is laid out anew, in a folder of this number.
    generation: u32,
}

impl Workspace {
    pub fn new(home: PathBuf) -> Result<Self> {
        fs::create_dir_all(&home).with_context(|| format!("cannot make {}", home.display()))?;
        Ok(Self { root: home.clone(), home, generation: 0 })
    }

    pub fn state_file(&self) -> PathBuf {
        self.root.join(STATE)
    }

    pub fn backup_file(&self) -> PathBuf {
        self.root.join(BACKUP)
    }

    pub fn lock_file(&self) -> PathBuf {
        self.root.join(LOCK)
    }

    pub fn cli_config(&self) -> PathBuf {
        self.home.join("cli.tfrc")
    }

    pub fn var_file(&self) -> PathBuf {
        self.home.join("vars.tfvars.json")
    }

    pub fn plan_file(&self, name: Option<&str>) -> PathBuf {
        self.home.join(format!("plan-{}", hex::encode(name.unwrap_or_default())))
    }

    /// Lays out a new program, and moves the state over to it.
    pub fn replace_program(&mut self, config: &Config) -> io::Result<()> {
        let program = &config.program;
        let shared = |above: &&Path| program.modules.iter().all(|module| module.starts_with(above));
        let top = program.root.ancestors().find(shared).unwrap_or(Path::new("/"));
        self.generation += 1;
        let base = self.home.join(self.generation.to_string());
        let copy_of = |path: &Path| base.join(path.strip_prefix(top).unwrap_or(Path::new("")));
        for (path, text) in &program.files {
            let copy = copy_of(path);
            fs::create_dir_all(copy.parent().unwrap_or(&base))?;
            match text {
                Some(text) => fs::write(copy, text)?,
                None => drop(fs::copy(path, copy)?),
            }
        }
        let root = copy_of(&program.root);
        for name in [STATE, BACKUP, LOCK] {
            unless_missing(fs::rename(self.root.join(name), root.join(name)))?;
        }
        self.root = root;
        Ok(())
    }

    /// Gives the program the variables that it uses, and declares those that it does not.
    pub fn write_variables(&self, config: &Config) -> io::Result<()> {
        let program = &config.program;
        let given =
            program.variables().filter_map(|name| Some((name.to_owned(), config.vars.get(name)?.clone())));
        let given: Map<_, _> = given.collect();
        let undeclared = given.keys().filter(|name| !program.declared_variables.contains(*name));
        let declarations: String =
            undeclared.map(|name| format!("variable {} {{}}\n", json!(name))).collect();
        fs::write(self.root.join("stackquake_variables.tf"), declarations)?;
        fs::write(self.var_file(), Value::from(given).to_string())
    }

    pub fn link_providers(&self, config: &Config) -> io::Result<()> {
        let mut overrides = String::new();
        for (index, (address, binary)) in config.providers.iter().enumerate() {
            let folder = self.home.join(format!("provider-{index}"));
            unless_missing(fs::remove_dir_all(&folder))?;
            fs::create_dir(&folder)?;
            std::os::unix::fs::symlink(
                &binary.path,
                folder.join(format!("terraform-provider-{}", address.name)),
            )?;
            for source in sources(address) {
                overrides += &format!("    {} = {}\n", json!(source), json!(folder.to_string_lossy()));
            }
        }
        fs::write(
            self.cli_config(),
            format!("provider_installation {{\n  dev_overrides {{\n{overrides}  }}\n}}\n"),
        )
    }
}

/// A provider's full names. Each engine has its own for the public registry.
pub(super) fn sources(address: &ProviderAddress) -> Vec<String> {
    let hosts = address.host.as_deref().map_or(REGISTRIES.to_vec(), |host| vec![host]);
    hosts.iter().map(|host| format!("{host}/{}/{}", address.namespace, address.name)).collect()
}
