//! A client of Terraform's provider registry protocol.

use reqwest::Client;
use serde::Deserialize;
use stackquake_judge::model::{ProviderAddress, Version};
use url::Url;

use super::archive::{Archive, Checksum, Format};
use super::error::{Result, ToolError};
use super::fetch;

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: String,
}

#[derive(Deserialize)]
struct Listing {
    versions: Vec<Release>,
}

#[derive(Deserialize)]
struct Release {
    version: String,
    platforms: Option<Vec<Platform>>,
}

impl Release {
    /// Whether the release is built for this machine. A release that lists no platforms is taken to be.
    fn runs_here(&self) -> bool {
        let Some(platforms) = &self.platforms else {
            return true;
        };
        let (os, arch) = platform();
        platforms
            .iter()
            .any(|built| built.os == os && built.arch == arch)
    }
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    arch: String,
}

#[derive(Deserialize)]
struct Package {
    download_url: String,
    shasum: String,
}

/// One provider in its registry.
pub(super) struct Registry<'a> {
    client: &'a Client,
    /// The provider's URL, which ends in `/NAMESPACE/NAME/`.
    base: Url,
}

impl<'a> Registry<'a> {
    /// Finds a provider's URL in its registry, by Terraform's service discovery. The registry is the host in the
    /// provider's address, or `public` if the address names no host.
    pub async fn discover(
        client: &'a Client,
        public: &str,
        address: &ProviderAddress,
    ) -> Result<Self> {
        let host = match &address.host {
            Some(host) => format!("https://{host}"),
            None => public.to_owned(),
        };
        let discovery = discovery_url(&host)?;
        let services: Services = fetch::json(client, &discovery)
            .await
            .map_err(|error| failed(&discovery, error))?;
        let path = format!(
            "{}/{}/{}/",
            services.providers.trim_end_matches('/'),
            address.namespace,
            address.name
        );
        Ok(Self {
            client,
            base: join(&discovery, &path)?,
        })
    }

    /// The versions built for this machine; none if the registry has no such provider.
    pub async fn versions(&self) -> Result<Vec<Version>> {
        let url = join(&self.base, "versions")?;
        let releases = match fetch::json_if_present::<Listing>(self.client, &url).await {
            Ok(Some(listing)) => listing.versions,
            Ok(None) => Vec::new(),
            Err(error) => return Err(failed(&url, error)),
        };
        Ok(releases
            .iter()
            .filter(|release| release.runs_here())
            .filter_map(|release| release.version.parse().ok())
            .collect())
    }

    /// Asks the registry for the URL and checksum of this version's archive for this machine.
    pub async fn archive(&self, version: &Version) -> Result<Archive> {
        let (os, arch) = platform();
        let url = join(&self.base, &format!("{version}/download/{os}/{arch}"))?;
        let package: Package = fetch::json(self.client, &url)
            .await
            .map_err(|error| failed(&url, error))?;
        Ok(Archive {
            url: join(&url, &package.download_url)?,
            checksums: vec![Checksum::OfFile(package.shasum)],
            format: Format::Zip,
        })
    }
}

/// The URL of the file in which a registry lists its services.
fn discovery_url(host: &str) -> Result<Url> {
    let text = format!("{}/.well-known/terraform.json", host.trim_end_matches('/'));
    if let Ok(url) = Url::parse(&text)
        && matches!(url.scheme(), "http" | "https")
    {
        return Ok(url);
    }
    let problem = format!("`{host}` is not the URL of a registry");
    let hint = "check the provider's source, and that STACKQUAKE_REGISTRY starts with https://";
    Err(ToolError::bad_input(problem, hint))
}

/// This machine's operating system and architecture, by the names that Go uses, such as `darwin` and `amd64`.
pub(super) fn platform() -> (&'static str, &'static str) {
    let go = |name| match name {
        "macos" => "darwin",
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        same => same,
    };
    (go(std::env::consts::OS), go(std::env::consts::ARCH))
}

fn join(base: &Url, reference: &str) -> Result<Url> {
    base.join(reference)
        .map_err(|error| ToolError::network(name(base), &error))
}

fn failed(url: &Url, error: reqwest::Error) -> ToolError {
    ToolError::network(name(url), &error.without_url())
}

fn name(url: &Url) -> String {
    format!("the registry at {}", url.origin().ascii_serialization())
}
