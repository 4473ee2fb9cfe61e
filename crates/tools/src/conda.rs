//! conda-forge, through rattler: single packages, and whole environments.

use std::collections::BTreeMap;
use std::path::Path;

use rattler::install::Installer;
use rattler_cache::package_cache::PackageCache;
use rattler_conda_types::{
    Channel, ChannelConfig, MatchSpec, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};
use reqwest::Client;

use super::archive::{Archive, Format};
use super::cache::Install;
use super::error::{Result, ToolError};
use super::files;
use stackquake_judge::model::Version;

pub(super) const CHANNEL: &str = "conda-forge";

pub(super) struct Conda {
    client: Client,
    gateway: Gateway,
    channel: Channel,
}

impl Conda {
    pub fn new(client: Client, root: &Path) -> Self {
        let gateway = Gateway::builder()
            .with_client(client.clone())
            .with_cache_dir(root.join("repodata"))
            .with_package_cache(PackageCache::new(root.join("repodata/packages")))
            .finish();
        let channel = Channel::from_name(
            CHANNEL,
            &ChannelConfig::default_with_root_dir(root.to_owned()),
        );
        Self {
            client,
            gateway,
            channel,
        }
    }

    /// The latest build of each version of `package`. Its dependencies are not wanted: engines and providers
    /// are self-contained, and old providers would pull in an old Terraform.
    pub async fn archives(&self, package: &str) -> Result<BTreeMap<Version, Archive>> {
        let mut records = self.query(vec![spec(package)?], false).await?;
        let is_conda = |record: &RepoDataRecord| record.url.path().ends_with(".conda");
        records.sort_by_key(|record| (record.package_record.build_number, is_conda(record)));
        let archive = |record: RepoDataRecord| {
            let version = record.package_record.version.to_string().parse().ok()?;
            let sha256 = hex::encode(record.package_record.sha256?);
            let format = if is_conda(&record) {
                Format::Conda
            } else {
                Format::TarBz2
            };
            Some((
                version,
                Archive {
                    url: record.url,
                    sha256,
                    format,
                },
            ))
        };
        Ok(records.into_iter().filter_map(archive).collect())
    }

    /// Makes `prefix` an environment that holds `specs` and what they depend on.
    pub async fn environment(
        &self,
        prefix: &Path,
        specs: &[&str],
        install: &Install,
    ) -> Result<()> {
        let what = specs.join(", ");
        let specs = specs
            .iter()
            .map(|text| spec(text))
            .collect::<Result<Vec<_>, _>>()?;
        install.progress.stage("solving");
        let available = self.query(specs.clone(), true).await?;
        let solved = files::detached(move || {
            let machine = VirtualPackage::detect(&VirtualPackageOverrides::default(), None);
            let virtual_packages = machine
                .map_err(std::io::Error::other)?
                .into_iter()
                .map(Into::into)
                .collect();
            let task = SolverTask {
                specs,
                virtual_packages,
                ..SolverTask::from_iter([&available])
            };
            resolvo::Solver
                .solve(task)
                .map(|solution| solution.records)
                .map_err(std::io::Error::other)
        });
        let records = solved
            .await
            .map_err(|error| ToolError::install(&what, &error))?;

        install.progress.stage("fetching Python");
        let installer = Installer::new()
            .with_download_client(self.client.clone())
            .with_package_cache(PackageCache::new(install.scratch.join("conda")))
            .with_execute_link_scripts(false);
        let installed = installer.install(prefix.to_owned(), records).await;
        installed
            .map(drop)
            .map_err(|error| ToolError::install(&what, &error))
    }

    /// A recursive query also finds dependencies, some of which are built for no one platform.
    async fn query(&self, specs: Vec<MatchSpec>, recursive: bool) -> Result<Vec<RepoDataRecord>> {
        let subdirs = if recursive {
            vec![platform()?, Subdir::NoArch]
        } else {
            vec![platform()?]
        };
        let query = self
            .gateway
            .query([self.channel.clone()], subdirs, specs)
            .recursive(recursive);
        let found = query
            .await
            .map_err(|error| ToolError::network(CHANNEL, &error))?;
        Ok(found
            .iter()
            .flat_map(|subdir| subdir.iter().cloned())
            .collect())
    }
}

fn spec(text: &str) -> Result<MatchSpec> {
    MatchSpec::from_str(text, ParseStrictness::Lenient)
        .map_err(|error| ToolError::install(text, &error))
}

fn platform() -> Result<Subdir> {
    Subdir::current().ok_or_else(|| {
        ToolError::bad_input(
            format!("{CHANNEL} has no builds for this platform"),
            "use Linux or macOS",
        )
    })
}
