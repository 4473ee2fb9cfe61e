//! Resolves a tool and a version to an executable, which is installed if the cache lacks it.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::archive::Archive;
use super::binary::Binary;
use super::cache::{self, Install, Lock, Slot};
use super::error::{At, Result, ToolError};
use super::progress::Progress;
use super::python::{self, Python};
use super::remote::Remote;
use super::tool::Tool;
use super::{files, local, moto_lock, pulumi, pulumi_lock, registry};
use crate::files::replace_file;
use stackquake_judge::model::{ProviderAddress, Source, Version};

type Resolution = Arc<OnceCell<Result<Binary>>>;

/// The tools of one run. Each request is resolved once, failures included, and what has been handed out
/// cannot be pruned until this is dropped.
pub struct Toolchain {
    root: PathBuf,
    registry: String,
    remote: OnceLock<Result<Remote>>,
    resolved: Mutex<HashMap<(Tool, Source), Resolution>>,
    in_use: Mutex<Vec<Lock>>,
}

impl Toolchain {
    /// Opens `$STACKQUAKE_CACHE`, or the user's cache folder. Touches neither network nor disk.
    pub fn open() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let usual = || Some(dirs::cache_dir()?.join("stackquake"));
        let missing =
            || ToolError::bad_input("this user has no cache folder", "set STACKQUAKE_CACHE");
        let root = variable("STACKQUAKE_CACHE")
            .map(PathBuf::from)
            .or_else(usual)
            .ok_or_else(missing)?;
        let registry = variable("STACKQUAKE_REGISTRY").unwrap_or_else(|| registry::PUBLIC.into());
        Ok(Self::at(
            std::path::absolute(&root).at(&root)?,
            registry.to_string_lossy().into_owned(),
        ))
    }

    /// `root` is absolute, and `registry` stands for the public one.
    pub fn at(root: PathBuf, registry: String) -> Self {
        Self {
            root,
            registry,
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

    /// A random text that only this user can read. A digest that takes it in cannot be tested against guesses by whoever
    /// gets the output. If the cache cannot keep it, it is another on each run.
    pub fn private_key(&self) -> String {
        let file = self.root.join("hashes").join("0".repeat(64));
        std::fs::read_to_string(&file).unwrap_or_else(|_| {
            let key = uuid::Uuid::new_v4().to_string();
            let saved = replace_file(&file, key.as_bytes(), 0o600);
            saved.unwrap_or_else(|error| tracing::warn!(%error, "cannot cache the key of digests"));
            key
        })
    }

    pub async fn engine(&self, name: &str, source: &Source) -> Result<Binary> {
        match name.parse() {
            Ok(tool @ (Tool::Terraform | Tool::OpenTofu | Tool::Pulumi)) => {
                self.get(&tool, source).await
            }
            _ => {
                let problem = format!("`{name}` is not an engine");
                Err(ToolError::bad_input(
                    problem,
                    "use terraform, opentofu or pulumi",
                ))
            }
        }
    }

    pub async fn provider(&self, address: &ProviderAddress, source: &Source) -> Result<Binary> {
        self.get(&Tool::Provider(address.clone()), source).await
    }

    pub async fn python(&self) -> Result<Python> {
        Ok(Python {
            interpreter: self.get(&Tool::Moto, &Source::Default).await?.path,
        })
    }

    /// The folder of the API models.
    pub async fn models(&self) -> Result<PathBuf> {
        let marker = self.get(&Tool::Botocore, &Source::Default).await?.path;
        Ok(marker.parent().unwrap_or(&marker).to_owned())
    }

    /// The interpreter that the user has chosen for Pulumi's programs. It has its own SDKs.
    pub fn users_python() -> Result<Option<PathBuf>> {
        let own = env::var_os("STACKQUAKE_PULUMI_PYTHON").filter(|path| !path.is_empty());
        own.map(|own| std::path::absolute(&own).at(Path::new(&own)))
            .transpose()
    }

    /// The interpreter that comes with the pinned Pulumi. It has no SDK.
    pub async fn pulumi_python(&self) -> Result<PathBuf> {
        Ok(self.pulumi().await?.path.with_file_name("python"))
    }

    /// The release of pulumi-aws to use for a major version.
    pub fn aws_sdk(major: u64) -> Source {
        pulumi_lock::nearest_aws(major).map_or(Source::Default, Source::Version)
    }

    fn pulumi(&self) -> BoxFuture<'_, Result<Binary>> {
        Box::pin(self.get(&Tool::Pulumi, &Source::Default))
    }

    pub async fn get(&self, tool: &Tool, source: &Source) -> Result<Binary> {
        let key = (tool.clone(), source.clone());
        let resolution = self.resolved.lock().entry(key).or_default().clone();
        // Boxed, so that rattler's large futures do not swell every caller's.
        resolution
            .get_or_init(|| Box::pin(self.resolve(tool, source)))
            .await
            .clone()
    }

    /// A provider's releases that are published or installed, oldest first.
    pub async fn versions(&self, tool: &Tool) -> Result<Vec<Version>> {
        let mut all = self.remote()?.versions(tool).await?;
        all.extend(
            self.slots()?
                .into_iter()
                .filter(|slot| slot.tool == *tool)
                .map(|slot| slot.version),
        );
        Ok(all
            .into_iter()
            .filter(|version| !version.is_prerelease())
            .collect())
    }

    /// What the cache holds, with what interrupted installs left.
    pub fn slots(&self) -> Result<Vec<Slot>> {
        Slot::all(&self.root)
    }

    /// Removes package indexes, hashes, provider schemas and learnt types, and returns their size.
    pub fn remove_derived(&self) -> Result<u64> {
        cache::remove_derived(&self.root)
    }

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
        // The emulator has the same models, so a cache that holds it needs no download.
        if *tool == Tool::Botocore
            && !slot.is_installed()
            && let Some(moto) = self
                .slots()?
                .iter()
                .find(|it| it.tool == Tool::Moto && it.is_pinned() && it.is_installed())
        {
            self.acquire(moto, None).await?;
            let path = python::models_in(&moto.folder()).join(python::MODELS_MARKER);
            let sha256 = files::sha256(&path).await.at(&path)?;
            return Ok(Binary {
                path,
                version: Some(slot.version),
                sha256,
            });
        }
        self.acquire(&slot, archive).await
    }

    /// Installs the slot if it is empty, and keeps it from being pruned.
    async fn acquire(&self, slot: &Slot, archive: Option<Archive>) -> Result<Binary> {
        let (binary, lock) = slot
            .get(|install| self.fill(slot, archive, install))
            .await?;
        tracing::debug!(tool = %slot, path = %binary.path.display(), "found in the cache");
        self.in_use.lock().push(lock);
        Ok(binary)
    }

    fn choose_offline(&self, tool: &Tool, source: &Source) -> Result<Option<Version>> {
        match (tool.pinned(), source) {
            (Some(pinned), Source::Version(version)) if *tool == Tool::Moto => {
                if *version == pinned || version.to_string() == moto_lock::MOTO {
                    return Ok(Some(pinned));
                }
                let problem = format!("this stackquake installs moto {} only", moto_lock::MOTO);
                Err(ToolError::bad_input(
                    problem,
                    "start another version yourself, and pass --cloud URL",
                ))
            }
            (Some(pinned), Source::Version(version))
                if *tool == Tool::Botocore && *version != pinned =>
            {
                let problem = format!("this stackquake installs botocore {pinned} only");
                Err(ToolError::bad_input(problem, "leave out the version"))
            }
            (_, Source::Version(version)) => Ok(Some(version.clone())),
            _ if matches!(tool, Tool::Provider(address) if address.pulumi_package().is_some()) => {
                let hint = format!(
                    "name a version or a build: `providers: {{ {tool}: VERSION }}`, or --provider {tool}=VERSION"
                );
                Err(ToolError::bad_input(
                    format!("{tool} has no default version"),
                    hint,
                ))
            }
            (None, _) if matches!(tool, Tool::Sdk(_)) => Err(ToolError::bad_input(
                format!("{tool} has no default version"),
                format!("write {tool}=VERSION"),
            )),
            (Some(pinned), _) if *source == Source::Default || source.allows(&pinned) => {
                Ok(Some(pinned))
            }
            _ => {
                let fits = |slot: &Slot| {
                    slot.tool == *tool && source.allows(&slot.version) && slot.is_installed()
                };
                Ok(self
                    .slots()?
                    .into_iter()
                    .rfind(fits)
                    .map(|slot| slot.version))
            }
        }
    }

    async fn fill(
        &self,
        slot: &Slot,
        archive: Option<Archive>,
        install: Install,
    ) -> Result<PathBuf> {
        let remote = self.remote()?;
        match &slot.tool {
            Tool::Moto => return python::install_moto(&remote.conda, &install).await,
            Tool::Botocore => return python::install_models(&remote.conda, &install).await,
            Tool::Sdk(package) => {
                let python = self.pulumi_python().await?;
                return pulumi::install_sdk(
                    &remote.conda,
                    &python,
                    (package, &slot.version),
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
            | Tool::Server { .. } => {}
        }
        install.progress.stage("searching");
        let archive = match archive {
            Some(archive) => archive,
            None => {
                remote
                    .find(&slot.tool, &Source::Version(slot.version.clone()))
                    .await?
                    .1
            }
        };
        if slot.tool == Tool::Pulumi {
            return pulumi::install(&remote.conda, &slot.version, &install).await;
        }
        archive.install(&remote.client, &slot.tool, &install).await
    }

    fn remote(&self) -> Result<&Remote> {
        self.remote
            .get_or_init(|| Remote::new(&self.root, &self.registry))
            .as_ref()
            .map_err(Clone::clone)
    }
}
