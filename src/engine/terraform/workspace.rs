//! A stack's folder: a copy of the program, its variables, its state, and links to its providers.
//!
//! `init` never sees the program. Providers come in through `dev_overrides`, which needs no lock file and
//! takes any build whatever the program's constraints; and no backend of the program's can be reached.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::engine::interface::Config;
use crate::model::ProviderAddress;
use crate::support::{escape_templates, unless_missing, write_whole};

const STATE: &str = "terraform.tfstate";
const BACKUP: &str = "terraform.tfstate.backup";
const LOCK: &str = ".terraform.tfstate.lock.info";
/// What `init` has noted of the backend.
const BACKEND_NOTE: &str = ".terraform/terraform.tfstate";
const REGISTRIES: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

#[derive(Clone)]
pub(super) struct Workspace {
    pub home: PathBuf,
    /// The root module, where commands run.
    pub root: PathBuf,
    /// Each program is laid out anew, in a folder of this number.
    generation: u32,
    /// Commands may overlap, so each has variables, a plan and sockets of its own, under this number.
    command: u32,
}

impl Workspace {
    /// Where the engine leaves a state that its backend did not take.
    pub const UNSAVED: &str = "errored.tfstate";

    pub fn new(home: PathBuf) -> Result<Self> {
        fs::create_dir_all(&home).with_context(|| format!("cannot make {}", home.display()))?;
        Ok(Self {
            root: home.clone(),
            home,
            generation: 0,
            command: 0,
        })
    }

    pub fn state_file(&self) -> PathBuf {
        self.root.join(STATE)
    }

    /// Copies the engine's backup over the state, and returns whether there was a backup.
    pub fn restore_backup(&self) -> io::Result<bool> {
        unless_missing(fs::copy(self.root.join(BACKUP), self.state_file()))
    }

    pub fn unsaved_state(&self) -> Option<Vec<u8>> {
        fs::read(self.root.join(Self::UNSAVED)).ok()
    }

    pub fn socket(&self, provider: usize) -> PathBuf {
        self.home.join(format!("{}-{provider}", self.command))
    }

    pub fn write_backend(&self, block: &str) -> io::Result<()> {
        fs::write(self.root.join("stackquake_backend.tf.json"), block)
    }

    /// Gives the program an `import` block, and returns its file.
    pub fn write_import(&self, address: &str, identity: &Value) -> io::Result<PathBuf> {
        let file = self.root.join("stackquake_import.tf.json");
        // The engine reads every string in a JSON file as a template, so `${` and `%{` must be escaped.
        let identity = escape_templates(&identity.to_string());
        let address = json!(address);
        let block = format!(r#"{{ "import": [{{ "to": {address}, "identity": {identity} }}] }}"#);
        fs::write(&file, block)?;
        Ok(file)
    }

    pub fn lock_file(&self) -> PathBuf {
        self.root.join(LOCK)
    }

    pub fn cli_config(&self) -> PathBuf {
        self.home.join("cli.tfrc")
    }

    /// The file that the engine writes its own log to, if `TF_LOG` asks for one.
    pub fn debug_log(&self) -> PathBuf {
        self.home.join(format!("log-{}", self.command))
    }

    pub fn var_file(&self) -> PathBuf {
        self.home.join(format!("vars-{}.json", self.command))
    }

    /// The file of the saved plan with this name, or with no name the file of this command's own plan.
    pub fn plan_file(&self, name: Option<&str>) -> PathBuf {
        match name {
            Some(name) => self.home.join(format!("saved-{}", hex::encode(name))),
            None => self.home.join(format!("plan-{}", self.command)),
        }
    }

    /// Copies a new program into a new folder, and moves the state, its backup and its lock there.
    pub fn replace_program(&mut self, config: &Config, backend: Option<String>) -> io::Result<()> {
        self.generation += 1;
        let root = config
            .program
            .copy_to(&self.home.join(self.generation.to_string()))?;
        if backend.is_some() {
            fs::create_dir_all(root.join(".terraform"))?;
        }
        for name in [STATE, BACKUP, LOCK, BACKEND_NOTE, Self::UNSAVED] {
            unless_missing(fs::rename(self.root.join(name), root.join(name)))?;
        }
        self.root = root;
        if let Some(block) = backend {
            self.write_backend(&block)?;
        }
        Ok(())
    }

    /// Writes the variables and overrides of the next command, and returns that command's view of the workspace.
    pub fn for_command(&mut self, config: &Config) -> Result<Self> {
        self.command += 1;
        let variables = variables_in_use(config);
        self.declare_variables(config, &variables)?;
        self.write_overrides(config)?;
        for (file, blocks) in &config.program.target_files {
            self.write_in_root(file, &blocks.to_string())?;
        }
        fs::write(self.var_file(), Value::from(variables).to_string())?;
        Ok(self.clone())
    }

    /// Declares the variables that the program uses but does not declare itself.
    fn declare_variables(&self, config: &Config, variables: &Map<String, Value>) -> Result<()> {
        let mut declarations = String::new();
        for name in variables.keys() {
            if !config.program.declared_variables.contains(name) {
                declarations += &format!("variable {} {{}}\n", json!(name));
            }
        }
        self.write_in_root("stackquake_variables.tf", &declarations)
    }

    /// Lifts the program's constraint on the engine's version, and sets the AWS provider's number of retries.
    fn write_overrides(&self, config: &Config) -> Result<()> {
        let program = &config.program;
        let mut overrides = String::new();
        // The engine has been chosen by now, perhaps by a user who overrules the program.
        if program.engine_constraint().is_some() {
            overrides += "terraform {\n  required_version = \">= 0\"\n}\n";
        }
        let uses_aws = program
            .providers()
            .keys()
            .any(|address| address.name == "aws");
        if uses_aws && let Some(retries) = config.retries {
            for alias in &program.aws_blocks {
                overrides += &aws_block(alias.as_deref(), retries);
            }
            // A program with no default block, which is the one with no alias, has none to override, so it is given
            // one.
            if !program.aws_blocks.contains(&None) {
                self.write_in_root("stackquake_provider.tf", &aws_block(None, retries))?;
            }
        }
        if !overrides.is_empty() {
            self.write_in_root("stackquake_override.tf", &overrides)?;
        }
        Ok(())
    }

    fn write_in_root(&self, file: impl AsRef<Path>, text: &str) -> Result<()> {
        write_whole(&self.root.join(file), text.as_bytes())?;
        Ok(())
    }

    /// Links each build into a folder of its own, and names those folders in the engine's `dev_overrides`.
    pub fn link_providers(&self, config: &Config) -> io::Result<()> {
        let mut overrides = String::new();
        for (index, (address, binary)) in config.providers.iter().enumerate() {
            let folder = self.home.join(format!("provider-{index}"));
            unless_missing(fs::remove_dir_all(&folder))?;
            fs::create_dir(&folder)?;
            let link = folder.join(format!("terraform-provider-{}", address.name));
            std::os::unix::fs::symlink(&binary.path, link)?;
            for source in sources(address) {
                overrides += &format!(
                    "    {} = {}\n",
                    json!(source),
                    json!(folder.to_string_lossy())
                );
            }
        }
        let settings =
            format!("provider_installation {{\n  dev_overrides {{\n{overrides}  }}\n}}\n");
        fs::write(self.cli_config(), settings)
    }
}

/// The variables on offer that the program uses.
fn variables_in_use(config: &Config) -> Map<String, Value> {
    let mut variables = Map::new();
    for name in config.program.variables() {
        if let Some(value) = config.vars.get(name) {
            variables.insert(name.to_owned(), value.clone());
        }
    }
    variables
}

/// A `provider "aws"` block that sets only the number of retries.
fn aws_block(alias: Option<&str>, retries: u32) -> String {
    let alias_line = match alias {
        Some(alias) => format!("  alias = {}\n", json!(alias)),
        None => String::new(),
    };
    format!("provider \"aws\" {{\n{alias_line}  max_retries = {retries}\n}}\n")
}

/// A provider's fully qualified source addresses. A provider with no host has two, since Terraform and OpenTofu each
/// have their own public registry.
pub(super) fn sources(address: &ProviderAddress) -> Vec<String> {
    let hosts = match address.host.as_deref() {
        Some(host) => vec![host],
        None => REGISTRIES.to_vec(),
    };
    hosts
        .iter()
        .map(|host| format!("{host}/{}/{}", address.namespace, address.name))
        .collect()
}
