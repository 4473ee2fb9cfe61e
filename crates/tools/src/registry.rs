//! A client of Terraform's provider registry protocol.

use reqwest::{Client, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::archive::{Archive, Format};
use super::error::{Result, ToolError};
use stackquake_judge::model::{ProviderAddress, Version};

pub(super) const PUBLIC: &str = "https://registry.terraform.io";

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
    /// Ends in `/NAMESPACE/NAME/`.
    base: Url,
}

impl<'a> Registry<'a> {
    /// Asks the provider's host, or `public` if its address has none, where it serves providers.
    pub async fn discover(
        client: &'a Client,
        public: &str,
        address: &ProviderAddress,
    ) -> Result<Self> {
        let host = address
            .host
            .as_ref()
            .map_or_else(|| public.to_owned(), |host| format!("https://{host}"));
        let discovery = Url::parse(&format!(
            "{}/.well-known/terraform.json",
            host.trim_end_matches('/')
        ));
        let discovery =
            discovery.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                let hint = "check the provider's source, and that STACKQUAKE_REGISTRY starts with https://";
                ToolError::bad_input(format!("`{host}` is not the URL of a registry"), hint)
            })?;
        let services: Services = get(client, &discovery)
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
        let releases = match get::<Listing>(self.client, &url).await {
            Ok(listing) => listing.versions,
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Vec::new(),
            Err(error) => return Err(failed(&url, error)),
        };
        let is_ours = |built: &Platform| (built.os.as_str(), built.arch.as_str()) == platform();
        let runs_here = |release: &&Release| {
            release
                .platforms
                .as_ref()
                .is_none_or(|all| all.iter().any(is_ours))
        };
        Ok(releases
            .iter()
            .filter(runs_here)
            .filter_map(|release| release.version.parse().ok())
            .collect())
    }

    pub async fn archive(&self, version: &Version) -> Result<Archive> {
        let (os, arch) = platform();
        let url = join(&self.base, &format!("{version}/download/{os}/{arch}"))?;
        let package: Package = get(self.client, &url)
            .await
            .map_err(|error| failed(&url, error))?;
        Ok(Archive {
            url: join(&url, &package.download_url)?,
            sha256: package.shasum,
            format: Format::Zip,
        })
    }
}

/// This machine, in Go's words.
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

async fn get<T: DeserializeOwned>(client: &Client, url: &Url) -> reqwest::Result<T> {
    client
        .get(url.clone())
        .send()
        .await?
        .error_for_status()?
        .json()
        .await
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
