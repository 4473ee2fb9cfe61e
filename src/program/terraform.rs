//! Reads a Terraform program with its modules.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::download::Download;
use super::fetcher::{Fetcher, Offline};
use super::files::{Program, absolute, read_source, shown, words_in};
use super::hcl::{self, Declaration};
use super::var_file;
use crate::model::{Language, ProviderAddress, Version};
use crate::support::{Problem, pattern, plain_text};

const SOURCE_ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];
const EXCLUDED_FOLDERS: [&str; 3] = [".git", ".terragrunt-cache", ".venv"];

/// Providers that write no file of their own.
const FILELESS_PROVIDERS: [&str; 7] = ["aws", "awscc", "http", "null", "random", "time", "tls"];

static FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\bpath\.(module|root|cwd)|\bprovisioner\b|\bfileset\b|\.(tf|tofu|tfstate)\b"#)
});
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bvar\.([\w-]+)"));
static PROTECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\b(prevent_destroy"?\s*[=:]\s*"?)true"#));

static PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/@\s]*@"));

type LocalNames = BTreeMap<String, ProviderAddress>;

impl Program {
    /// The file name that problems in an inline program carry.
    pub const INLINE: &str = "main.tf";

    /// Local modules are found from `folder`.
    pub fn inline_hcl(text: &str, folder: &Path, fetcher: &dyn Fetcher) -> Result<Self, Problem> {
        Self::with_modules(folder, fetcher, &|program| {
            let source = (
                program.root.join(Self::INLINE),
                Self::INLINE.to_owned(),
                text.to_owned(),
            );
            program.add_module(&program.root.clone(), "", vec![source])
        })
    }

    /// Reads the root module with `add_root`. Remote modules are taken from the user's own folder if it has them all.
    fn with_modules(
        folder: &Path,
        fetcher: &dyn Fetcher,
        add_root: &dyn Fn(&mut Self) -> Result<(), Problem>,
    ) -> Result<Self, Problem> {
        let read = |download| {
            let mut program = Self::new(Language::Terraform, folder)?;
            program.download = download;
            add_root(&mut program)?;
            program.drop_unused_files();
            program.add_named_files(is_excluded);
            program.withhold_private_files();
            Ok::<_, Problem>(program)
        };
        let refusal = |(name, source): &(String, String), why: &str| {
            // A source may hold a password.
            let message = format!("cannot download module `{name}` from {source}: {why}");
            Problem::new(PASSWORD.replace_all(&message, "://"))
                .hint("check the network, or run `terraform get` in the program's folder where there is one")
        };
        let program = read(Some(Download::at(&absolute(folder)?, None)))?;
        let Some(first) = program.unfetched.first() else {
            return Ok(program);
        };
        let download = fetcher.fetch(&read(None)?).map_err(|why| {
            let named = program
                .unfetched
                .iter()
                .find(|(name, _)| why.contains(&format!("module \"{name}\"")));
            refusal(named.unwrap_or(first), &why)
        })?;
        let program = read(Some(download))?;
        program
            .unfetched
            .first()
            .map(|it| refusal(it, "the engine did not list it"))
            .map_or(Ok(program), Err)
    }

    /// Reads a stranger's text. `None` if it is not valid, or calls a module, which would be read from elsewhere.
    pub fn quoted_hcl(text: &str, folder: &Path) -> Option<Self> {
        let body = hcl::parse_hcl(Self::INLINE, text).ok()?;
        body.blocks()
            .all(|block| block.ident.as_str() != "module")
            .then_some(())?;
        let mut program = Self::inline_hcl(text, folder, &Offline).ok()?;
        program.note_undeclared();
        Some(program)
    }

    fn note_undeclared(&mut self) {
        let undeclared = self.used_variables.difference(&self.declared_variables);
        self.unset_variables
            .extend(undeclared.map(|name| (name.clone(), String::new())));
    }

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

    /// The program with every `prevent_destroy` turned off, if it has any.
    pub fn unprotected(&self) -> Option<Self> {
        let mut program = self.has_word("prevent_destroy").then(|| self.clone())?;
        program
            .files
            .values_mut()
            .flatten()
            .for_each(|text| *text = PROTECTION.replace_all(text, "${1}false").into());
        Some(program)
    }

    /// Why a provider cannot be served by a warm process, if it cannot.
    pub fn needs_own_process(&self, provider: &ProviderAddress) -> Option<&'static str> {
        self.aliased
            .contains(provider)
            .then_some("it has several configurations, and a process holds one")
    }

    /// Whether a provider could be handed a relative path, and so must run in the program's folder. With
    /// only sources there, nothing to make a file and no mention of one, it cannot.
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

    /// `key` is the chain of names by which the module is first called, each with a dot after it.
    fn add_folder(&mut self, folder: &Path, key: &str) -> Result<(), Problem> {
        if self.modules.contains(folder) {
            return Ok(());
        }
        let mut sources = Vec::new();
        for path in self.add_files(folder, is_excluded)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if is_source(&name) && path.parent() == Some(folder) {
                let text = read_source(&path)?;
                sources.push((path.clone(), shown(&path), text));
            }
        }
        if sources.is_empty() {
            let problem = Problem::new(format!("{} holds no .tf file", shown(folder)));
            return Err(problem.hint("name a program's folder"));
        }
        self.add_module(folder, key, sources)
    }

    /// `sources` are paths, the names to show for them, and their texts.
    fn add_module(
        &mut self,
        folder: &Path,
        key: &str,
        sources: Vec<(PathBuf, String, String)>,
    ) -> Result<(), Problem> {
        self.modules.insert(folder.to_owned());
        let mut declarations = Vec::new();
        for (_, name, text) in &sources {
            let own = hcl::read(name, text, &|_, _| false)?.declarations;
            self.note_commands(name, text, &own);
            declarations.extend(own);
        }
        let required = self.require_providers(&declarations)?;
        let address = |name: &str| required.get(name).cloned().or_else(|| name.parse().ok());
        let is_access = |name: &str, setting: &str| {
            hcl::ACCESS_SETTINGS.contains(&setting)
                && address(name).is_some_and(|address| address.name.starts_with("aws"))
        };
        self.local_names.extend(
            required
                .iter()
                .map(|(name, address)| (name.clone(), address.clone())),
        );
        for (path, name, text) in sources {
            self.note_words(folder, &text);
            self.files
                .insert(path, Some(hcl::read(&name, &text, &is_access)?.safe));
        }
        for Declaration { kind, labels, body } in &declarations {
            let provider = match (kind.as_str(), &labels[..]) {
                ("variable", [name]) if folder == self.root => {
                    self.declared_variables.insert(name.clone());
                    if !body.contains_key("default") {
                        self.unset_variables.insert(
                            name.clone(),
                            body.get("type").map(plain_text).unwrap_or_default(),
                        );
                    }
                    let is_set = |flag: &str| {
                        body.get(flag)
                            .is_some_and(|flag| plain_text(flag) == "true")
                    };
                    if is_set("sensitive") || is_set("ephemeral") {
                        self.sensitive_variables.insert(name.clone());
                    }
                    continue;
                }
                ("module", [name]) => {
                    self.add_called(
                        folder,
                        key,
                        name,
                        body.get("source").and_then(Value::as_str),
                    )?;
                    continue;
                }
                ("provider", [name]) => {
                    if folder != self.root || body.contains_key("alias") {
                        self.aliased.extend(address(name));
                    }
                    if folder == self.root && name == "aws" {
                        self.aws_blocks.insert(body.get("alias").map(plain_text));
                    }
                    if let Some((address, version)) = address(name).zip(body.get("version")) {
                        self.providers
                            .entry(address)
                            .or_default()
                            .push(plain_text(version));
                    }
                    name
                }
                ("resource" | "data" | "ephemeral" | "action", [type_name, _]) => {
                    self.resource_types
                        .extend((kind == "resource").then(|| type_name.clone()));
                    let is_certain = kind == "resource"
                        && folder == self.root
                        && !body.contains_key("count")
                        && !body.contains_key("for_each");
                    self.certain_types
                        .extend(is_certain.then(|| type_name.clone()));

                    let reference = body.get("provider").and_then(Value::as_str);
                    let chosen = reference.and_then(|name| name.split(['.', '[']).next());
                    chosen
                        .or_else(|| type_name.split('_').next())
                        .unwrap_or_default()
                }
                _ => continue,
            };
            if let Some(address) = address(provider).filter(|address| address.name != "terraform") {
                self.providers.entry(address).or_default();
            }
        }
        Ok(())
    }

    /// Notes the names in a source of the module in `folder`.
    pub(super) fn note_words(&mut self, folder: &Path, text: &str) {
        if folder == self.root {
            self.used_variables.extend(
                VARIABLE
                    .captures_iter(text)
                    .map(|found| found[1].to_owned()),
            );
        }
        self.words.extend(words_in(text));
    }

    /// Notes a module's `required_providers`, and returns its local names for them.
    fn require_providers(&mut self, declarations: &[Declaration]) -> Result<LocalNames, Problem> {
        let settings = declarations
            .iter()
            .filter(|declaration| declaration.kind == "terraform");
        self.engine_constraints.extend(
            settings
                .clone()
                .filter_map(|it| it.body.get("required_version"))
                .map(plain_text),
        );
        let blocks = settings.filter_map(|settings| settings.body.get("required_providers"));
        let blocks = blocks.flat_map(|block| {
            block
                .as_array()
                .map_or(std::slice::from_ref(block), Vec::as_slice)
        });
        let mut names = BTreeMap::new();
        for (name, requirement) in blocks.filter_map(Value::as_object).flatten() {
            let source = requirement["source"].as_str().unwrap_or(name);
            let address: ProviderAddress = source.to_lowercase().parse().map_err(|_| {
                Problem::new(format!("`{source}` is not a provider's source"))
                    .hint("write `NAMESPACE/NAME`")
            })?;
            if address.name != "terraform" {
                let version = requirement.as_str().or(requirement["version"].as_str());
                self.providers
                    .entry(address.clone())
                    .or_default()
                    .extend(version.map(str::to_owned));
            }
            names.insert(name.clone(), address);
        }
        Ok(names)
    }

    fn add_called(
        &mut self,
        caller: &Path,
        key: &str,
        name: &str,
        source: Option<&str>,
    ) -> Result<(), Problem> {
        let (Some(source), key) = (source, format!("{key}{name}")) else {
            return Ok(());
        };
        let add = |program: &mut Self, folder: &Path| {
            let folder = absolute(folder)?;
            program
                .calls
                .insert((caller.to_owned(), name.to_owned()), folder.clone());
            program.add_folder(&folder, &format!("{key}."))
        };
        if source.starts_with("./") || source.starts_with("../") {
            return add(self, &caller.join(source));
        }
        let Some(folder) = self.download.as_ref().and_then(|it| it.folder_of(&key)) else {
            self.unfetched.push((name.into(), source.into()));
            return Ok(());
        };
        let local = format!(
            "./{}",
            pathdiff::diff_paths(self.placed(&folder), self.placed(caller))
                .unwrap_or_default()
                .display()
        );
        for (path, text) in self
            .files
            .iter_mut()
            .filter(|(path, _)| path.parent() == Some(caller))
        {
            let is_json = path.extension().is_some_and(|it| it == "json");
            *text = text
                .take()
                .map(|text| hcl::with_local_module(is_json, &text, name, &local).unwrap_or(text));
        }
        add(self, &folder)
    }
}

fn locked_versions(root: &Path) -> Result<BTreeMap<ProviderAddress, Version>, Problem> {
    let path = root.join(".terraform.lock.hcl");
    if !path.exists() {
        return Ok(BTreeMap::new());
    }
    let blocks = hcl::read(&shown(&path), &read_source(&path)?, &|_, _| false)?.declarations;
    let locked = |block: &Declaration| {
        Some((
            block.labels.first()?.parse().ok()?,
            block.body.get("version")?.as_str()?.parse().ok()?,
        ))
    };
    let unusable = |block: &Declaration| {
        Problem::new(format!(
            "{} has no provider and version in `{}`",
            shown(&path),
            block.labels.concat()
        ))
        .hint("run `terraform init`, or remove the file")
    };
    blocks
        .iter()
        .map(|block| locked(block).ok_or_else(|| unusable(block)))
        .collect()
}

pub(super) fn is_source(name: &str) -> bool {
    !name.starts_with('.') && SOURCE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// The user's state, and the engine's own files.
fn is_excluded(name: &str) -> bool {
    name.contains(".tfstate") && !is_source(name)
        || name.starts_with(".terraform")
        || EXCLUDED_FOLDERS.contains(&name)
}
