//! Resolves a tool and a version to an executable, which is installed if the cache lacks it.
//!
//! A `Source` says which build is wanted: the default, a version, a version constraint or a path. A *slot* is the
//! cache's folder for one version of one tool. The *API models* are botocore's `data` folder.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use stackquake_judge::model::{ProviderAddress, Source, Version};
use tokio::sync::OnceCell;

use super::archive::Archive;
use super::binary::Binary;
use super::cache::{self, Install, Lock, Slot};
use super::error::{At, Result, ToolError};
use super::progress::Progress;
use super::python::{self, Python};
use super::remote::Remote;
use super::sources::Sources;
use super::tool::Tool;
use super::{files, local, moto_lock, pulumi, pulumi_lock};

type Resolution = Arc<OnceCell<Result<Binary>>>;

/// The tools of one run. Each request is resolved once, and a failure is remembered too. A tool that has been handed
/// out cannot be pruned until the toolchain is dropped.
pub struct Toolchain {
    root: PathBuf,
    sources: Sources,
    remote: OnceLock<Result<Remote>>,
    resolved: Mutex<HashMap<(Tool, Source), Resolution>>,
    in_use: Mutex<Vec<Lock>>,
}

impl Toolchain {
    /// Opens `$STACKQUAKE_CACHE`, or the user's cache folder. Touches neither network nor disk.
    pub fn open() -> Result<Self> {
        let root = cache_folder()?;
        let root = std::path::absolute(&root).at(&root)?;
        let sources = Sources::read(|name| Some(variable(name)?.to_string_lossy().into_owned()))?;
        Ok(Self::with_sources(root, sources))
    }

    /// Opens the cache at the absolute path `root`. `registry` is the URL that stands for the public registry.
    pub fn at(root: PathBuf, registry: String) -> Self {
        Self::with_sources(root, Sources::with_registry(registry))
    }

    pub(super) fn with_sources(root: PathBuf, sources: Sources) -> Self {
        Self {
            root,
            sources,
            remote: OnceLock::new(),
            resolved: Mutex::default(),
            in_use: Mutex::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The SHA-256 of any file, which is remembered for as long as the file is unchanged.
    pub async fn digest_of(&self, file: &Path) -> Result<String> {
        local::sha256(&self.root, file).await.at(file)
    }

    /// Returns a random key that is kept in the cache, in a file that only this user can read. The key salts digests,
    /// so that a reader of the output cannot test guesses against them. If the cache cannot be written, each call
    /// returns a new key.
    pub fn private_key(&self) -> String {
        // The name has the form of a digest, so that `remove_derived` removes the key with the cached hashes.
        let file = self.root.join("hashes").join("0".repeat(64));
        if let Ok(key) = std::fs::read_to_string(&file) {
            return key;
        }
        let key = uuid::Uuid::new_v4().to_string();
        if let Err(error) = files::replace_file(&file, key.as_bytes(), 0o600) {
            tracing::warn!(%error, "cannot cache the key of digests");
        }
        key
    }

    /// The executable of the engine with this name, installed if need be. Fails if `name` is not an engine's.
    pub async fn engine(&self, name: &str, source: &Source) -> Result<Binary> {
        let Ok(tool @ (Tool::Terraform | Tool::OpenTofu | Tool::Pulumi)) = name.parse() else {
            let problem = format!("`{name}` is not an engine");
            return Err(ToolError::bad_input(
                problem,
                "use terraform, opentofu or pulumi",
            ));
        };
        self.get(&tool, source).await
    }

    pub async fn provider(&self, address: &ProviderAddress, source: &Source) -> Result<Binary> {
        self.get(&Tool::Provider(address.clone()), source).await
    }

    pub async fn python(&self) -> Result<Python> {
        Ok(Python {
            interpreter: self.get(&Tool::Moto, &Source::Default).await?.path,
        })
    }

    /// The folder in which a conda-forge package is installed with all that it depends on.
    pub async fn environment(&self, package: &str, source: &Source) -> Result<PathBuf> {
        let mut path = self
            .get(&Tool::Environment(package.into()), source)
            .await?
            .path;
        // The path is that of `conda-meta/history`.
        path.pop();
        path.pop();
        Ok(path)
    }

    /// The folder of the API models.
    pub async fn models(&self) -> Result<PathBuf> {
        let marker = self.get(&Tool::Botocore, &Source::Default).await?.path;
        Ok(marker.parent().unwrap_or(&marker).to_owned())
    }

    /// The folder of Google's discovery documents.
    pub async fn discovery_documents(&self) -> Result<PathBuf> {
        let marker = self.get(&Tool::Discovery, &Source::Default).await?.path;
        Ok(marker.parent().unwrap_or(&marker).to_owned())
    }

    /// The folder of CloudFormation's resource schemas.
    pub async fn resource_schemas(&self) -> Result<PathBuf> {
        let marker = self.get(&Tool::CfnLint, &Source::Default).await?.path;
        Ok(marker.parent().unwrap_or(&marker).to_owned())
    }

    /// The interpreter for Pulumi's programs that `$STACKQUAKE_PULUMI_PYTHON` names, or `None` if that is unset. The
    /// user's interpreter must already have the SDKs installed.
    pub fn users_python() -> Result<Option<PathBuf>> {
        let Some(path) = variable("STACKQUAKE_PULUMI_PYTHON") else {
            return Ok(None);
        };
        let absolute = std::path::absolute(&path).at(Path::new(&path))?;
        Ok(Some(absolute))
    }

    /// The interpreter that comes with the pinned Pulumi. It has no SDK.
    pub async fn pulumi_python(&self) -> Result<PathBuf> {
        Ok(self.pulumi().await?.path.with_file_name("python"))
    }

    /// The release of pulumi-aws to use for a major version.
    pub fn aws_sdk(major: u64) -> Source {
        pulumi_lock::nearest_aws(major).map_or(Source::Default, Source::Version)
    }

    /// The pinned Pulumi. The future is boxed because `get` calls this function in turn, to install an SDK or a plugin.
    fn pulumi(&self) -> BoxFuture<'_, Result<Binary>> {
        Box::pin(self.get(&Tool::Pulumi, &Source::Default))
    }

    /// The executable of a tool, which is installed first if the cache lacks it.
    pub async fn get(&self, tool: &Tool, source: &Source) -> Result<Binary> {
        let key = (tool.clone(), source.clone());
        let resolution = self.resolved.lock().entry(key).or_default().clone();
        // The future is boxed, so that rattler's large futures do not swell every caller's.
        resolution
            .get_or_init(|| Box::pin(self.resolve(tool, source)))
            .await
            .clone()
    }

    /// A provider's releases that are published or installed, oldest first.
    pub async fn versions(&self, tool: &Tool) -> Result<Vec<Version>> {
        let mut all = self.remote()?.versions(tool).await?;
        for slot in self.slots()? {
            if slot.tool == *tool {
                all.insert(slot.version);
            }
        }
        Ok(all
            .into_iter()
            .filter(|version| !version.is_prerelease())
            .collect())
    }

    /// Lists the cache's slots, including any that an interrupted install left incomplete.
    pub fn slots(&self) -> Result<Vec<Slot>> {
        Slot::all(&self.root)
    }

    /// Removes package indexes, hashes, provider schemas and learnt types, and returns their size.
    pub fn remove_derived(&self) -> Result<u64> {
        cache::remove_derived(&self.root)
    }

    /// Does the work of `get`, without remembering the result: finds the user's build at a path, or else chooses a
    /// version and installs it if the cache lacks it.
    async fn resolve(&self, tool: &Tool, source: &Source) -> Result<Binary> {
        if let Source::Path(path) = source {
            return local::binary(&self.root, tool, path).await;
        }
        let (version, archive) = match self.choose_offline(tool, source)? {
            Some(version) => (version, None),
            None => {
                let _progress = Progress::start(format!("looking for a version of {tool}"));
                let (version, archive) = self.remote()?.find(tool, source).await?;
                (version, Some(archive))
            }
        };
        let slot = Slot::new(&self.root, tool.clone(), version);
        // The emulator has the same data, so a cache that holds it needs no download.
        if let Some(package) = python::DataPackage::of(tool)
            && !slot.is_installed()
            && let Some(moto) = self.installed_moto()?
        {
            self.acquire(&moto, None).await?;
            let path = package.marker_in(&moto.folder());
            let sha256 = files::sha256(&path).await.at(&path)?;
            return Ok(Binary {
                path,
                version: Some(slot.version),
                sha256,
            });
        }
        self.acquire(&slot, archive).await
    }

    /// The slot of the pinned emulator, if it is installed.
    fn installed_moto(&self) -> Result<Option<Slot>> {
        let mut slots = self.slots()?.into_iter();
        Ok(slots.find(|slot| slot.tool == Tool::Moto && slot.is_pinned() && slot.is_installed()))
    }

    /// Installs the slot if it is empty, keeps it from being pruned, and returns its executable. `archive` is the
    /// download, if a search has already found it.
    async fn acquire(&self, slot: &Slot, archive: Option<Archive>) -> Result<Binary> {
        let (binary, lock) = slot
            .get(|install| self.fill(slot, archive, install))
            .await?;
        tracing::debug!(tool = %slot, path = %binary.path.display(), "found in the cache");
        self.in_use.lock().push(lock);
        Ok(binary)
    }

    /// Chooses a version without the network: the named one, else the pinned one if `source` allows it, else the newest
    /// installed one that `source` allows. `None` means that the published versions must be searched.
    ///
    /// Fails if no version is named for a Pulumi plugin or for an SDK with no pin, or if the named version of moto or
    /// one of its packages is not the pinned one.
    fn choose_offline(&self, tool: &Tool, source: &Source) -> Result<Option<Version>> {
        if let Source::Version(version) = source {
            return named_version(tool, version).map(Some);
        }
        let pinned = tool.pinned();
        if let Tool::Provider(address) = tool
            && address.pulumi_package().is_some()
        {
            let hint = format!(
                "name a version or a build: `providers: {{ {tool}: VERSION }}`, or --provider {tool}=VERSION"
            );
            return Err(no_default_version(tool, hint));
        }
        if matches!(tool, Tool::Sdk(_)) && pinned.is_none() {
            return Err(no_default_version(tool, format!("write {tool}=VERSION")));
        }
        if let Some(pinned) = pinned
            && (*source == Source::Default || source.allows(&pinned))
        {
            return Ok(Some(pinned));
        }
        for slot in self.slots()?.into_iter().rev() {
            if slot.tool == *tool && source.allows(&slot.version) && slot.is_installed() {
                return Ok(Some(slot.version));
            }
        }
        Ok(None)
    }

    /// Installs a tool in its empty slot, and returns its executable. `archive` is given if a search has found it already.
    async fn fill(
        &self,
        slot: &Slot,
        archive: Option<Archive>,
        install: Install,
    ) -> Result<PathBuf> {
        let remote = self.remote()?;
        match &slot.tool {
            Tool::Moto => return python::install_moto(&remote.conda, &install).await,
            Tool::Botocore => return python::API_MODELS.install(&remote.conda, &install).await,
            Tool::Discovery => {
                return python::DISCOVERY_DOCUMENTS
                    .install(&remote.conda, &install)
                    .await;
            }
            Tool::CfnLint => {
                return python::RESOURCE_SCHEMAS
                    .install(&remote.conda, &install)
                    .await;
            }
            Tool::Sdk(package) => {
                let python = self.pulumi_python().await?;
                return pulumi::install_sdk(
                    &remote.conda,
                    &python,
                    package,
                    &slot.version,
                    &install,
                )
                .await;
            }
            Tool::Provider(address) if let Some(package) = address.pulumi_package() => {
                let cli = self.pulumi().await?.path;
                return pulumi::install_plugin(&cli, package, &slot.version, &install).await;
            }
            Tool::Terraform
            | Tool::OpenTofu
            | Tool::Pulumi
            | Tool::Provider(_)
            | Tool::Server { .. }
            | Tool::Environment(_) => {}
        }
        install.progress.stage("searching");
        let archive = match archive {
            Some(archive) => archive,
            None => {
                let source = Source::Version(slot.version.clone());
                let (_, archive) = remote.find(&slot.tool, &source).await?;
                archive
            }
        };
        // Pulumi needs a whole conda environment, so the search above only showed that the version exists.
        if slot.tool == Tool::Pulumi {
            return pulumi::install(&remote.conda, &slot.version, &install).await;
        }
        if let Tool::Environment(package) = &slot.tool {
            let spec = format!("{package} =={}", slot.version);
            remote
                .conda
                .environment(&install.folder, &[&spec], &install)
                .await?;
            // An environment has no one executable, so a file that every environment has stands for it.
            return Ok(install.folder.join("conda-meta/history"));
        }
        archive.install(&remote.client, &slot.tool, &install).await
    }

    /// The network clients, which are created on first use.
    fn remote(&self) -> Result<&Remote> {
        self.remote
            .get_or_init(|| Remote::new(&self.root, &self.sources))
            .as_ref()
            .map_err(Clone::clone)
    }
}

/// The value of an environment variable, unless it is unset or empty.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// `$STACKQUAKE_CACHE`, or else a folder in the user's cache folder.
fn cache_folder() -> Result<PathBuf> {
    if let Some(folder) = variable("STACKQUAKE_CACHE") {
        return Ok(folder.into());
    }
    match dirs::cache_dir() {
        Some(users_cache) => Ok(users_cache.join("stackquake")),
        None => Err(ToolError::bad_input(
            "this user has no cache folder",
            "set STACKQUAKE_CACHE",
        )),
    }
}

/// The version to install where the user has named one. moto and its packages come only in their pinned versions.
fn named_version(tool: &Tool, named: &Version) -> Result<Version> {
    match (tool, tool.pinned()) {
        (Tool::Moto, Some(pinned)) => {
            if *named == pinned || named.to_string() == moto_lock::MOTO {
                return Ok(pinned);
            }
            let problem = format!("this stackquake installs moto {} only", moto_lock::MOTO);
            let hint = "start another version yourself, and pass --cloud URL";
            Err(ToolError::bad_input(problem, hint))
        }
        (Tool::Botocore | Tool::CfnLint, Some(pinned)) => {
            let published = moto_lock::version_of(&tool.to_string());
            if *named == pinned || named.to_string() == published {
                return Ok(pinned);
            }
            let problem = format!("this stackquake installs {tool} {published} only");
            Err(ToolError::bad_input(problem, "leave out the version"))
        }
        (Tool::Discovery, Some(pinned)) if *named != pinned => {
            let problem = format!("this stackquake installs {tool} {pinned} only");
            Err(ToolError::bad_input(problem, "leave out the version"))
        }
        _ => Ok(named.clone()),
    }
}

fn no_default_version(tool: &Tool, hint: String) -> ToolError {
    ToolError::bad_input(format!("{tool} has no default version"), hint)
}
