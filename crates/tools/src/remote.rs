//! Looks for a published version of a tool: on conda-forge, then in the provider's registry.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use reqwest::Client;

use super::archive::{self, Archive};
use super::conda::{self, Conda};
use super::error::{Result, ToolError};
use super::registry::Registry;
use super::tool::Tool;
use stackquake_judge::model::{ProviderAddress, Source, Version};

/// Everything that talks to the network. A warm cache never makes one.
pub(super) struct Remote {
    pub client: Client,
    pub conda: Conda,
    registry: String,
}

/// What a search saw on its way to finding nothing.
#[derive(Default)]
struct Search {
    answered: Vec<&'static str>,
    versions: BTreeSet<Version>,
    unreachable: Vec<ToolError>,
}

impl Remote {
    pub fn new(root: &Path, registry: &str) -> Result<Self> {
        let client = archive::client()?;
        Ok(Self {
            conda: Conda::new(client.clone(), root),
            client,
            registry: registry.to_owned(),
        })
    }

    /// The newest version that `source` allows, from the first place that has one.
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
                Ok((registry, versions)) => {
                    if let Some(version) = search.newest("the registry", versions, source) {
                        let archive = registry.archive(&version).await?;
                        return Ok((version, archive));
                    }
                }
                Err(error) if error.is_bad_input() => return Err(error),
                Err(error) => search.unreachable.push(error),
            }
        }
        Err(search.failure(tool, source))
    }

    /// Every version that any place has.
    pub async fn versions(&self, tool: &Tool) -> Result<BTreeSet<Version>> {
        let archives = self
            .conda
            .archives(&tool.conda_package().unwrap_or_default())
            .await;
        let conda = archives.map(|archives| archives.into_keys().collect_vec());
        let Tool::Provider(address) = tool else {
            return conda.map(BTreeSet::from_iter);
        };
        match (
            conda,
            self.listing(address).await.map(|(_, versions)| versions),
        ) {
            (Err(error), Err(_)) => Err(error),
            (one, other) => Ok([one, other].into_iter().flatten().flatten().collect()),
        }
    }

    async fn listing(&self, address: &ProviderAddress) -> Result<(Registry<'_>, Vec<Version>)> {
        let registry = Registry::discover(&self.client, &self.registry, address).await?;
        let versions = registry.versions().await?;
        Ok((registry, versions))
    }
}

impl Search {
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
        self.answered.push(place);
        self.versions.extend(versions);
        newest
    }

    /// Bad input if any place answered, since then there is something to tell the user to ask for instead.
    fn failure(self, tool: &Tool, source: &Source) -> ToolError {
        if let ([], Some(error)) = (&self.answered[..], self.unreachable.first()) {
            return error.clone();
        }
        let (wanted, nearest): (_, Vec<_>) = match source {
            Source::Version(version) => {
                let below = self
                    .versions
                    .range(..version)
                    .rev()
                    .take(2)
                    .collect::<BTreeSet<_>>();
                let above = self.versions.range(version..).take(2);
                (
                    format!("{tool} {version}"),
                    below.into_iter().chain(above).collect(),
                )
            }
            Source::Matching(constraint) => (
                format!("{tool} `{constraint}`"),
                self.newest_of_each_major(),
            ),
            Source::Default | Source::Path(_) => (tool.to_string(), self.newest_of_each_major()),
        };
        let mut problem = format!(
            "found no {wanted} for this platform in {}",
            self.answered.join(" or ")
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

    /// A constraint has no one place among the versions, so this shows the whole range in few words.
    fn newest_of_each_major(&self) -> Vec<&Version> {
        let majors = self.versions.iter().chunk_by(|version| version.major());
        majors
            .into_iter()
            .filter_map(|(_, versions)| versions.last())
            .collect()
    }
}
