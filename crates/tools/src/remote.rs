//! Looks for a published version of a tool: on conda-forge, then in the provider's registry or mirror.
//!
//! A `Source` says which build is wanted: the default, a version, a version constraint or a path. A *place* is
//! conda-forge, a registry or a mirror of providers.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use reqwest::Client;
use stackquake_judge::model::{ProviderAddress, Source, Version};

use super::archive::{self, Archive};
use super::conda::{self, Conda};
use super::error::{Result, ToolError};
use super::mirror::Mirror;
use super::registry::Registry;
use super::sources::Sources;
use super::tool::Tool;

/// The clients for conda-forge and for providers' registries. None is created while the cache has every tool needed.
pub(super) struct Remote {
    pub client: Client,
    pub conda: Conda,
    sources: Sources,
}

/// What the place that is asked after conda-forge has of one provider.
enum Listing<'a> {
    /// A registry, with the versions that it has for this machine.
    Registry(Registry<'a>, Vec<Version>),
    Mirror(Mirror<'a>),
}

/// What a search for a version has seen so far, which is kept for the error if the search finds nothing.
#[derive(Default)]
struct Search {
    /// The places that responded with their versions.
    responded: Vec<&'static str>,
    versions: BTreeSet<Version>,
    unreachable: Vec<ToolError>,
}

impl Remote {
    pub fn new(root: &Path, sources: &Sources) -> Result<Self> {
        let client = archive::client()?;
        Ok(Self {
            conda: Conda::new(client.clone(), root, sources.conda_mirror.as_ref()),
            client,
            sources: sources.clone(),
        })
    }

    /// Finds the newest version that `source` allows, with its archive. conda-forge is tried first, and a provider's
    /// registry only if conda-forge has no such version.
    pub async fn find(&self, tool: &Tool, source: &Source) -> Result<(Version, Archive)> {
        let mut search = Search::default();
        if let Some(package) = tool.conda_package() {
            match self.conda.archives(&package).await {
                Ok(mut archives) => {
                    let newest =
                        search.newest(conda::CHANNEL, archives.keys().cloned().collect(), source);
                    if let Some(found) = newest.and_then(|version| archives.remove_entry(&version))
                    {
                        return Ok(found);
                    }
                }
                Err(error) => search.unreachable.push(error),
            }
        }
        if let Tool::Provider(address) = tool {
            match self.listing(address).await {
                Ok(Listing::Registry(registry, versions)) => {
                    if let Some(version) = search.newest("the registry", versions, source) {
                        let archive = registry.archive(&version).await?;
                        return Ok((version, archive));
                    }
                }
                Ok(Listing::Mirror(mirror)) => {
                    if let Some(found) = search.newest_in_mirror(&mirror, source).await? {
                        return Ok(found);
                    }
                }
                Err(error) if error.is_bad_input() => return Err(error),
                Err(error) => search.unreachable.push(error),
            }
        }
        Err(search.failure(tool, source))
    }

    /// Lists every version of a tool on conda-forge and, for a provider, in its registry. A place that fails is ignored
    /// if the other responds. Otherwise conda-forge's error is returned.
    pub async fn versions(&self, tool: &Tool) -> Result<BTreeSet<Version>> {
        let package = tool.conda_package().unwrap_or_default();
        let archives = self.conda.archives(&package).await;
        let on_conda = archives.map(|archives| archives.into_keys().collect::<BTreeSet<_>>());
        let Tool::Provider(address) = tool else {
            return on_conda;
        };
        let listed = match self.listing(address).await {
            Ok(Listing::Registry(_, versions)) => versions,
            Ok(Listing::Mirror(mirror)) => mirror.versions(),
            Err(_) => return on_conda,
        };
        let mut versions = on_conda.unwrap_or_default();
        versions.extend(listed);
        Ok(versions)
    }

    /// Lists a provider's versions in the user's mirror if there is one, and otherwise in the provider's registry.
    async fn listing(&self, address: &ProviderAddress) -> Result<Listing<'_>> {
        if let Some(base) = &self.sources.provider_mirror {
            let mirror = Mirror::open(&self.client, base, address).await?;
            return Ok(Listing::Mirror(mirror));
        }
        let registry = Registry::discover(&self.client, &self.sources.registry, address).await?;
        let versions = registry.versions().await?;
        Ok(Listing::Registry(registry, versions))
    }
}

impl Search {
    /// Records the versions that a place has, and returns the newest of them that `source` allows.
    fn newest(
        &mut self,
        place: &'static str,
        versions: Vec<Version>,
        source: &Source,
    ) -> Option<Version> {
        let newest = versions
            .iter()
            .filter(|version| source.allows(version))
            .max()
            .cloned();
        self.responded.push(place);
        self.versions.extend(versions);
        newest
    }

    /// Finds the newest version that `source` allows and that the mirror has for this machine, with its archive.
    async fn newest_in_mirror(
        &mut self,
        mirror: &Mirror<'_>,
        source: &Source,
    ) -> Result<Option<(Version, Archive)>> {
        self.responded.push("the mirror");
        for version in mirror.versions().into_iter().rev() {
            if !source.allows(&version) {
                self.versions.insert(version);
            } else if let Some(archive) = mirror.archive(&version).await? {
                return Ok(Some((version, archive)));
            }
        }
        Ok(None)
    }

    /// The error for a search that found nothing. If no place could be reached, this is the first network error.
    /// Otherwise it is a bad-input error, whose hint gives the nearest versions, a similar name, or general advice.
    fn failure(self, tool: &Tool, source: &Source) -> ToolError {
        if self.responded.is_empty()
            && let Some(error) = self.unreachable.first()
        {
            return error.clone();
        }
        let wanted = match source {
            Source::Version(version) => format!("{tool} {version}"),
            Source::Matching(constraint) => format!("{tool} `{constraint}`"),
            Source::Default | Source::Path(_) => tool.to_string(),
        };
        let nearest = match source {
            Source::Version(version) => self.neighbours_of(version),
            _ => self.newest_of_each_major(),
        };
        let mut problem = format!(
            "found no {wanted} for this platform in {}",
            self.responded.join(" or ")
        );
        for error in &self.unreachable {
            if let ToolError::Network { what, cause } = error {
                problem += &format!(", and could not reach {what} ({cause})");
            }
        }
        let hint = if !nearest.is_empty() {
            format!("the nearest versions are {}", nearest.iter().join(", "))
        } else if let Some(name) = tool.similar_name() {
            format!("did you mean `{name}`?")
        } else {
            "check the name and namespace, or give the path of a build".to_owned()
        };
        ToolError::bad_input(problem, hint)
    }

    /// Up to two versions on each side of this one, in order.
    fn neighbours_of(&self, version: &Version) -> Vec<&Version> {
        let mut neighbours: Vec<_> = self.versions.range(..version).rev().take(2).collect();
        neighbours.reverse();
        neighbours.extend(self.versions.range(version..).take(2));
        neighbours
    }

    /// The newest release of each major version that was seen. An error suggests these when no exact version was asked
    /// for, since a constraint has no nearest version.
    fn newest_of_each_major(&self) -> Vec<&Version> {
        let majors = self.versions.iter().chunk_by(|version| version.major());
        majors
            .into_iter()
            .filter_map(|(_, versions)| versions.last())
            .collect()
    }
}
