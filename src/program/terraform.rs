//! Reads a Terraform program with its modules.
//!
//! A source is made *safe* by removing the settings that would move state, use the user's credentials or bypass the
//! proxy. A *remote* module is one whose `source` is not a relative path, and a `Download` is a folder of such modules.
//! A module's *key* is the chain of names by which it is called, as in `network.subnets`. A provider's *local name* is
//! the name that a module uses for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::download::Download;
use super::fetcher::{Fetcher, Offline};
use super::files::{Program, absolute, read_source, shown, words_in};
use super::hcl::{self, Declaration};
use super::lock_file::locked_versions;
use super::var_file;
use crate::model::{Language, ProviderAddress};
use crate::support::{Problem, pattern, plain_text};

const SOURCE_ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];
const EXCLUDED_FOLDERS: [&str; 3] = [".git", ".terragrunt-cache", ".venv"];

/// Providers that write no file of their own.
const FILELESS_PROVIDERS: [&str; 7] = ["aws", "awscc", "http", "null", "random", "time", "tls"];

static FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\bpath\.(module|root|cwd)|\bprovisioner\b|\bfileset\b|\.(tf|tofu|tfstate)\b"#)
});
pub(super) static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bvar\.([\w-]+)"));
static PROTECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\b(prevent_destroy"?\s*[=:]\s*"?)true"#));

static PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/@\s]*@"));

/// The providers that a module's `required_providers` names, by their names in that module.
type LocalNames = BTreeMap<String, ProviderAddress>;

/// A function that adds the root module to an empty program.
type AddRoot<'a> = &'a dyn Fn(&mut Program) -> Result<(), Problem>;

/// A source file as the user wrote it.
struct Source {
    path: PathBuf,
    /// The name that problems show for the file.
    name: String,
    text: String,
}

impl Program {
    /// The file name that problems in an inline program carry.
    pub const INLINE: &str = "main.tf";

    /// Reads a program that is given as one text. Local modules are found from `folder`.
    pub fn inline_hcl(text: &str, folder: &Path, fetcher: &dyn Fetcher) -> Result<Self, Problem> {
        Self::with_modules(folder, fetcher, &|program| {
            let source = Source {
                path: program.root.join(Self::INLINE),
                name: Self::INLINE.to_owned(),
                text: text.to_owned(),
            };
            program.add_module(&program.root.clone(), "", vec![source])
        })
    }

    /// Reads a program with all its modules. Remote modules are taken from the user's own folder if it has them all,
    /// and are downloaded otherwise. `add_root` adds the root module to an empty program, and is called again for each
    /// attempt. Fails if a module cannot be downloaded.
    fn with_modules(
        folder: &Path,
        fetcher: &dyn Fetcher,
        add_root: AddRoot<'_>,
    ) -> Result<Self, Problem> {
        // The user's own folder may have the modules from an earlier `terraform init`. It needs no scratch folder.
        let users_own = Download::at(&absolute(folder)?, None);
        let program = Self::with_download(folder, Some(users_own), add_root)?;
        let Some(first_missing) = program.unfetched.first() else {
            return Ok(program);
        };
        // Read with no download, the program keeps its remote `source`s, so the engine will fetch them.
        let without_remote_modules = Self::with_download(folder, None, add_root)?;
        let download = fetcher.fetch(&without_remote_modules).map_err(|why| {
            let named_in_error = program
                .unfetched
                .iter()
                .find(|(name, _)| why.contains(&format!("module \"{name}\"")));
            download_problem(named_in_error.unwrap_or(first_missing), &why)
        })?;
        let program = Self::with_download(folder, Some(download), add_root)?;
        if let Some(missing) = program.unfetched.first() {
            return Err(download_problem(missing, "the engine did not list it"));
        }
        Ok(program)
    }

    /// Reads a program with the remote modules that `download` has. The others are listed in `unfetched`.
    fn with_download(
        folder: &Path,
        download: Option<Download>,
        add_root: AddRoot<'_>,
    ) -> Result<Self, Problem> {
        let mut program = Self::new(Language::Terraform, folder)?;
        program.download = download;
        add_root(&mut program)?;
        program.drop_unused_files();
        program.add_named_files(is_excluded);
        program.withhold_private_files();
        Ok(program)
    }

    /// Marks the program as one of a provider's tests, and adds the fixtures that it names.
    pub fn adopt_as_test(&mut self) {
        self.is_published = true;
        let count = self.files.len();
        self.add_fixtures(is_excluded);
        if self.files.len() > count {
            self.withhold_private_files();
        }
    }

    /// Reads an untrusted program from one text. Returns `None` if the text is not valid, or calls a module, which
    /// would be read from elsewhere.
    pub fn quoted_hcl(text: &str, folder: &Path) -> Option<Self> {
        let body = hcl::parse_hcl(Self::INLINE, text).ok()?;
        if body.blocks().any(|block| block.has_ident("module")) {
            return None;
        }
        let mut program = Self::inline_hcl(text, folder, &Offline).ok()?;
        program.note_undeclared();
        Some(program)
    }

    /// Counts the variables that are used but not declared as unset, with no type.
    fn note_undeclared(&mut self) {
        let undeclared = self.used_variables.difference(&self.declared_variables);
        self.unset_variables
            .extend(undeclared.map(|name| (name.clone(), String::new())));
    }

    /// Reads the Terraform program in a folder, with its modules, its lock file and the variable files that the engine
    /// loads by itself.
    pub fn hcl_folder(folder: &Path, fetcher: &dyn Fetcher) -> Result<Self, Problem> {
        let mut program = Self::with_modules(folder, fetcher, &|program| {
            program.add_folder(&program.root.clone(), "")
        })?;
        program.locked = locked_versions(&program.root)?;
        program.note_undeclared();
        var_file::load_into(&mut program)?;
        program
            .unset_variables
            .retain(|name, _| !program.loaded_values.contains_key(name));
        Ok(program)
    }

    /// Returns a copy of the program with every `prevent_destroy = true` set to false. Returns `None` if no source
    /// mentions `prevent_destroy`.
    pub fn unprotected(&self) -> Option<Self> {
        if !self.has_word("prevent_destroy") {
            return None;
        }
        let mut program = self.clone();
        for text in program.files.values_mut().flatten() {
            *text = PROTECTION.replace_all(text, "${1}false").into();
        }
        Some(program)
    }

    /// Why a provider cannot be served by a process that is kept running between commands, or `None` if it can.
    pub fn needs_own_process(&self, provider: &ProviderAddress) -> Option<&'static str> {
        if self.aliased.contains(provider) {
            return Some("it has several configurations, and a process holds one");
        }
        None
    }

    /// Whether a provider could be handed a relative path, and so must run in the program's folder. That is ruled out
    /// only if the program has nothing but sources, no source mentions a file, and no provider writes files.
    pub fn may_use_files(&self) -> bool {
        let makes_files = |provider: &ProviderAddress| {
            !FILELESS_PROVIDERS.contains(&provider.name.as_str())
                && self.target_of(provider).is_none()
        };
        self.providers.keys().any(makes_files)
            || self
                .files
                .values()
                .any(|text| text.as_ref().is_none_or(|text| FILE.is_match(text)))
    }

    /// Adds the module in a folder, unless it has been added. `key` is the chain of names by which the module is first
    /// called, each with a dot after it.
    fn add_folder(&mut self, folder: &Path, key: &str) -> Result<(), Problem> {
        if self.modules.contains(folder) {
            return Ok(());
        }
        let mut sources = Vec::new();
        for path in self.add_files(folder, is_excluded)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if is_source(&name) && path.parent() == Some(folder) {
                sources.push(Source {
                    text: read_source(&path)?,
                    name: shown(&path),
                    path,
                });
            }
        }
        if sources.is_empty() {
            let problem = Problem::new(format!("{} holds no .tf file", shown(folder)));
            return Err(problem.hint("name a program's folder"));
        }
        self.add_module(folder, key, sources)
    }

    /// Adds a module's sources, made safe to run, and notes the variables, providers and resources that they declare.
    /// The modules that they call are added too. `key` is the chain of names by which this module is called, each with
    /// a dot after it.
    fn add_module(
        &mut self,
        folder: &Path,
        key: &str,
        sources: Vec<Source>,
    ) -> Result<(), Problem> {
        self.modules.insert(folder.to_owned());
        let mut declarations = Vec::new();
        let mut safe_texts = Vec::new();
        for Source { name, text, .. } in &sources {
            // In this first reading no provider setting counts as unsafe, so it is final only for a file with none.
            let file = hcl::read(name, text, &|_, _| false)?;
            self.note_commands(name, text, &file.declarations);
            let has_provider = file.declarations.iter().any(|own| own.kind == "provider");
            safe_texts.push((!has_provider).then_some(file.safe));
            declarations.extend(file.declarations);
        }
        // Which blocks configure AWS is known only now, so their sources are read again to make them safe.
        let local_names = self.require_providers(&declarations)?;
        self.local_names.extend(local_names.clone());
        let is_aws_access = |provider: &str, setting: &str| {
            hcl::ACCESS_SETTINGS.contains(&setting)
                && provider_address(provider, &local_names)
                    .is_some_and(|address| address.name.starts_with("aws"))
        };
        for (Source { path, name, text }, safe) in sources.into_iter().zip(safe_texts) {
            self.note_words(folder, &text);
            let safe = match safe {
                Some(safe) => safe,
                None => hcl::read(&name, &text, &is_aws_access)?.safe,
            };
            self.files.insert(path, Some(safe));
        }

        let is_root = folder == self.root;
        for Declaration { kind, labels, body } in &declarations {
            match (kind.as_str(), &labels[..]) {
                ("variable", [name]) if is_root => self.note_variable(name, body),
                ("module", [name]) => {
                    if let Some(source) = body.get("source").and_then(Value::as_str) {
                        self.add_called(folder, key, name, source)?;
                    }
                }
                ("provider", [name]) => {
                    if is_root && name == "aws" {
                        self.aws_blocks.insert(body.get("alias").map(plain_text));
                    }
                    if let Some(provider) = provider_address(name, &local_names) {
                        self.note_provider_block(provider, body, is_root);
                    }
                }
                ("resource" | "data" | "ephemeral" | "action", [type_name, _]) => {
                    if kind == "resource" {
                        self.note_resource(type_name, body, is_root);
                    }
                    let name = provider_name(type_name, body);
                    if let Some(provider) = provider_address(name, &local_names) {
                        self.note_provider(provider);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Notes a variable that the root module declares.
    fn note_variable(&mut self, name: &str, body: &Map<String, Value>) {
        self.declared_variables.insert(name.to_owned());
        if !body.contains_key("default") {
            let type_name = body.get("type").map(plain_text).unwrap_or_default();
            self.unset_variables.insert(name.to_owned(), type_name);
        }
        let is_true = |key: &str| body.get(key).is_some_and(|flag| plain_text(flag) == "true");
        if is_true("sensitive") || is_true("ephemeral") {
            self.sensitive_variables.insert(name.to_owned());
        }
    }

    /// Notes a `provider` block's provider and its version constraint. A block that has an alias, or is outside the
    /// root module, marks the provider as having several configurations.
    fn note_provider_block(
        &mut self,
        provider: ProviderAddress,
        body: &Map<String, Value>,
        is_root: bool,
    ) {
        if !is_root || body.contains_key("alias") {
            self.aliased.insert(provider.clone());
        }
        if let Some(version) = body.get("version") {
            let constraints = self.providers.entry(provider.clone()).or_default();
            constraints.push(plain_text(version));
        }
        self.note_provider(provider);
    }

    /// Notes a resource's type, and whether an instance of the type is sure to exist.
    fn note_resource(&mut self, type_name: &str, body: &Map<String, Value>, is_root: bool) {
        self.resource_types.insert(type_name.to_owned());
        if is_root && !body.contains_key("count") && !body.contains_key("for_each") {
            self.certain_types.insert(type_name.to_owned());
        }
    }

    /// Notes that the program uses a provider, unless it is the one that is built into the engine.
    fn note_provider(&mut self, provider: ProviderAddress) {
        if provider.name != "terraform" {
            self.providers.entry(provider).or_default();
        }
    }

    /// Notes the words in a source of the module in `folder`. For the root module, also notes the variables that the
    /// source uses.
    pub(super) fn note_words(&mut self, folder: &Path, text: &str) {
        if folder == self.root {
            for found in VARIABLE.captures_iter(text) {
                self.used_variables.insert(found[1].to_owned());
            }
        }
        self.words.extend(words_in(text));
    }

    /// Notes a module's `required_version` and `required_providers`, and returns its local names for the providers.
    fn require_providers(&mut self, declarations: &[Declaration]) -> Result<LocalNames, Problem> {
        let mut local_names = LocalNames::new();
        for settings in declarations {
            if settings.kind != "terraform" {
                continue;
            }
            if let Some(version) = settings.body.get("required_version") {
                self.engine_constraints.push(plain_text(version));
            }
            for (name, requirement) in provider_requirements(settings) {
                let provider = self.require_provider(name, requirement)?;
                local_names.insert(name.clone(), provider);
            }
        }
        Ok(local_names)
    }

    /// Notes one entry of `required_providers`, which is a map or only a version, and returns its provider.
    fn require_provider(
        &mut self,
        name: &str,
        requirement: &Value,
    ) -> Result<ProviderAddress, Problem> {
        // An entry with no `source` stands for the provider of its own name.
        let source = requirement["source"].as_str().unwrap_or(name);
        let Ok(provider) = source.to_lowercase().parse::<ProviderAddress>() else {
            let problem = Problem::new(format!("`{source}` is not a provider's source"));
            return Err(problem.hint("write `NAMESPACE/NAME`"));
        };
        if provider.name != "terraform" {
            let constraints = self.providers.entry(provider.clone()).or_default();
            if let Some(version) = requirement.as_str().or(requirement["version"].as_str()) {
                constraints.push(version.to_owned());
            }
        }
        Ok(provider)
    }

    /// Adds the module that the module in `caller` calls by `name`. A remote module that has not been downloaded is
    /// only listed in `unfetched`.
    fn add_called(
        &mut self,
        caller: &Path,
        caller_key: &str,
        name: &str,
        source: &str,
    ) -> Result<(), Problem> {
        let key = format!("{caller_key}{name}");
        let folder = if source.starts_with("./") || source.starts_with("../") {
            caller.join(source)
        } else {
            let download = self.download.as_ref();
            let Some(folder) = download.and_then(|download| download.folder_of(&key)) else {
                self.unfetched.push((name.into(), source.into()));
                return Ok(());
            };
            self.make_call_local(caller, name, &folder);
            folder
        };
        let folder = absolute(&folder)?;
        self.calls
            .insert((caller.to_owned(), name.to_owned()), folder.clone());
        self.add_folder(&folder, &format!("{key}."))
    }

    /// Rewrites the caller's sources, so that they call a downloaded module by the path that it has in a copy.
    fn make_call_local(&mut self, caller: &Path, name: &str, downloaded: &Path) {
        let relative = pathdiff::diff_paths(self.placed(downloaded), self.placed(caller));
        let source = format!("./{}", relative.unwrap_or_default().display());
        for (path, text) in &mut self.files {
            let Some(text) = text else { continue };
            if path.parent() != Some(caller) {
                continue;
            }
            let rewritten = if var_file::is_json(path) {
                hcl::json_with_local_module(text, name, &source)
            } else {
                hcl::hcl_with_local_module(text, name, &source)
            };
            if let Some(rewritten) = rewritten {
                *text = rewritten;
            }
        }
    }
}

/// The provider that a module means by a local name. A name that it does not declare is taken for an address.
fn provider_address(name: &str, local_names: &LocalNames) -> Option<ProviderAddress> {
    local_names.get(name).cloned().or_else(|| name.parse().ok())
}

/// The local name of a resource's provider: the one that its `provider` argument names, or its type's first word.
fn provider_name<'a>(type_name: &'a str, body: &'a Map<String, Value>) -> &'a str {
    let name = match body.get("provider").and_then(Value::as_str) {
        Some(reference) => reference.split(['.', '[']).next(),
        None => type_name.split('_').next(),
    };
    name.unwrap_or_default()
}

/// The entries of the `required_providers` blocks in a `terraform` block. JSON may give one block without a list.
fn provider_requirements(settings: &Declaration) -> Vec<(&String, &Value)> {
    let blocks = match settings.body.get("required_providers") {
        Some(Value::Array(blocks)) => blocks.as_slice(),
        Some(block) => std::slice::from_ref(block),
        None => &[],
    };
    blocks
        .iter()
        .filter_map(Value::as_object)
        .flatten()
        .collect()
}

/// Says why a module cannot be downloaded. Its source may hold a password, which is left out.
fn download_problem((name, source): &(String, String), why: &str) -> Problem {
    let message = format!("cannot download module `{name}` from {source}: {why}");
    let hint =
        "check the network, or run `terraform get` in the program's folder where there is one";
    Problem::new(PASSWORD.replace_all(&message, "://")).hint(hint)
}

pub(super) fn is_source(name: &str) -> bool {
    !name.starts_with('.') && SOURCE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a file or a folder is left out of the copy, as the user's state and the engine's own files are.
fn is_excluded(name: &str) -> bool {
    let is_state = name.contains(".tfstate") && !is_source(name);
    is_state || name.starts_with(".terraform") || EXCLUDED_FOLDERS.contains(&name)
}
