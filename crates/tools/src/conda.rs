//! conda-forge, through rattler: single packages, and whole environments.
//!
//! rattler is a Rust library for conda packages. A *spec* is a package's name with an optional version constraint, a
//! *record* describes one published build, and a *prefix* is an environment's folder. An `Install` is an installation
//! in progress: the folder to fill, a scratch folder, a progress bar and a lock.

use std::collections::BTreeMap;
use std::io;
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
use stackquake_judge::model::Version;
use url::Url;

use super::archive::{Archive, Checksum, Format};
use super::cache::Install;
use super::error::{Result, ToolError};
use super::files;

pub(super) const CHANNEL: &str = "conda-forge";

pub(super) struct Conda {
    client: Client,
    gateway: Gateway,
    channel: Channel,
}

impl Conda {
    /// Makes a client of conda-forge, or of the copy of that channel at `mirror`.
    pub fn new(client: Client, root: &Path, mirror: Option<&Url>) -> Self {
        let gateway = Gateway::builder()
            .with_client(client.clone())
            .with_cache_dir(root.join("repodata"))
            .with_package_cache(PackageCache::new(root.join("repodata/packages")))
            .finish();
        let channel = match mirror {
            Some(url) => Channel::from_url(url.clone()),
            None => Channel::from_name(
                CHANNEL,
                &ChannelConfig::default_with_root_dir(root.to_owned()),
            ),
        };
        Self {
            client,
            gateway,
            channel,
        }
    }

    /// Finds the archive of the latest build of each version of `package`. Dependencies are not looked up: engines and
    /// providers are self-contained, and old providers would pull in an old Terraform.
    pub async fn archives(&self, package: &str) -> Result<BTreeMap<Version, Archive>> {
        // `false` leaves out the package's dependencies.
        let mut records = self.query(vec![spec(package)?], false).await?;
        // The last record of a version replaces the others: that of the latest build, and in the newer format.
        records
            .sort_by_key(|record| (record.package_record.build_number, has_conda_format(record)));
        Ok(records.into_iter().filter_map(versioned_archive).collect())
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
        // `true` also fetches the records of all dependencies, for the solver to choose from.
        let available = self.query(specs.clone(), true).await?;
        let solved = files::detached(move || solve(specs, &available));
        let records = solved
            .await
            .map_err(|error| ToolError::install(&what, &error))?;

        install.progress.stage("fetching packages");
        let installer = Installer::new()
            .with_download_client(self.client.clone())
            .with_package_cache(PackageCache::new(install.scratch.join("conda")))
            .with_execute_link_scripts(false);
        let installed = installer.install(prefix.to_owned(), records).await;
        installed.map_err(|error| ToolError::install(&what, &error))?;
        Ok(())
    }

    /// Fetches the channel's package records that match `specs`. A recursive query also finds their dependencies, and
    /// so also searches the platform-independent (`noarch`) packages.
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

/// Whether a package is a `.conda` file, and not one of the older `.tar.bz2` files.
fn has_conda_format(record: &RepoDataRecord) -> bool {
    record.url.path().ends_with(".conda")
}

/// The version and the archive of a record. `None` if its version cannot be read, or it has no checksum.
fn versioned_archive(record: RepoDataRecord) -> Option<(Version, Archive)> {
    let version = Version::of_package(&record.package_record.version.to_string())?;
    let sha256 = hex::encode(record.package_record.sha256?);
    let format = if has_conda_format(&record) {
        Format::Conda
    } else {
        Format::TarBz2
    };
    let archive = Archive {
        url: record.url,
        checksums: vec![Checksum::OfFile(sha256)],
        format,
    };
    Some((version, archive))
}

/// Chooses, among the available packages, those that satisfy `specs` on this machine.
fn solve(specs: Vec<MatchSpec>, available: &[RepoDataRecord]) -> io::Result<Vec<RepoDataRecord>> {
    // Virtual packages are conda's description of the machine, such as its version of glibc.
    let machine = VirtualPackage::detect(&VirtualPackageOverrides::default(), None)
        .map_err(io::Error::other)?;
    let task = SolverTask {
        specs,
        virtual_packages: machine.into_iter().map(Into::into).collect(),
        ..SolverTask::from_iter([available])
    };
    let solution = resolvo::Solver.solve(task).map_err(io::Error::other)?;
    Ok(solution.records)
}

fn spec(text: &str) -> Result<MatchSpec> {
    MatchSpec::from_str(text, ParseStrictness::Lenient)
        .map_err(|error| ToolError::install(text, &error))
}

/// The conda name of this machine's platform, such as `linux-64`.
fn platform() -> Result<Subdir> {
    Subdir::current().ok_or_else(|| {
        ToolError::bad_input(
            format!("{CHANNEL} has no builds for this platform"),
            "use Linux or macOS",
        )
    })
}
