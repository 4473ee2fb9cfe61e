//! A client of Terraform's provider network mirror protocol, whose files `terraform providers mirror` writes.

use std::collections::BTreeMap;

use reqwest::Client;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use stackquake_judge::model::{ProviderAddress, Version};
use url::Url;

use super::archive::{Archive, Checksum, Format};
use super::error::{Result, ToolError};
use super::fetch;
use super::registry::platform;

/// A mirror files a public provider under the registry of the engine that filled the mirror.
const PUBLIC_HOSTS: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Release {
    /// The packages, by a platform's name such as `linux_amd64`.
    archives: BTreeMap<String, Package>,
}

#[derive(Deserialize)]
struct Package {
    url: String,
    #[serde(default)]
    hashes: Vec<String>,
}

/// One provider in a mirror.
pub(super) struct Mirror<'a> {
    client: &'a Client,
    /// The URL of the document that describes each version.
    releases: BTreeMap<Version, Url>,
}

impl<'a> Mirror<'a> {
    /// Reads the provider's index from the mirror at `base`. A provider that the mirror lacks has no versions.
    pub async fn open(client: &'a Client, base: &Url, address: &ProviderAddress) -> Result<Self> {
        let hosts = match &address.host {
            Some(host) => vec![host.as_str()],
            None => PUBLIC_HOSTS.to_vec(),
        };
        let mut releases = BTreeMap::new();
        for host in hosts {
            // The leading `./` keeps a host with a port from being read as a URL's scheme.
            let path = format!("./{host}/{}/{}/index.json", address.namespace, address.name);
            let url = join(base, &path)?;
            let Some(index) = get::<Index>(client, &url).await? else {
                continue;
            };
            for written in index.versions.keys() {
                if let Ok(version) = written.parse() {
                    let document = join(&url, &format!("./{written}.json"))?;
                    releases.entry(version).or_insert(document);
                }
            }
        }
        Ok(Self { client, releases })
    }

    /// Every version in the index, which does not say what platforms a version is there for.
    pub fn versions(&self) -> Vec<Version> {
        self.releases.keys().cloned().collect()
    }

    /// The archive of a version for this machine, or `None` if the mirror has none.
    pub async fn archive(&self, version: &Version) -> Result<Option<Archive>> {
        let Some(url) = self.releases.get(version) else {
            return Ok(None);
        };
        let Some(release) = get::<Release>(self.client, url).await? else {
            return Ok(None);
        };
        let (os, arch) = platform();
        let Some(package) = release.archives.get(&format!("{os}_{arch}")) else {
            return Ok(None);
        };
        Ok(Some(Archive {
            url: join(url, &package.url)?,
            checksums: checksums(&package.hashes),
            format: Format::Zip,
        }))
    }
}

/// Reads the hashes whose schemes are known. The protocol lets a mirror give others, or none.
fn checksums(hashes: &[String]) -> Vec<Checksum> {
    let mut checksums = Vec::new();
    for hash in hashes {
        match hash.split_once(':') {
            Some(("zh", digest)) => checksums.push(Checksum::OfFile(digest.into())),
            Some(("h1", digest)) => checksums.push(Checksum::OfContents(digest.into())),
            _ => {}
        }
    }
    checksums
}

async fn get<T: DeserializeOwned>(client: &Client, url: &Url) -> Result<Option<T>> {
    fetch::json_if_present(client, url)
        .await
        .map_err(|error| ToolError::network(name(url), &error.without_url()))
}

fn join(base: &Url, reference: &str) -> Result<Url> {
    base.join(reference)
        .map_err(|error| ToolError::network(name(base), &error))
}

fn name(url: &Url) -> String {
    format!("the mirror at {}", url.origin().ascii_serialization())
}
