//! Asks a build of a provider for its schemas, with no engine and no cloud.

use anyhow::Result;

use super::harness::Harness;
use super::job::Job;
use super::tools::JobTools;
use crate::model::{ProviderAddress, Source};
use crate::plugin::{Interface, Launch};
use crate::suite::DEFAULT_REGION;
use crate::toolchain::Binary;

impl Harness {
    /// Installs one build of a provider.
    pub async fn build(&self, provider: &ProviderAddress, source: &Source) -> Result<Binary> {
        Ok(self.shared.toolchain.provider(provider, source).await?)
    }

    /// The build of a provider that a job starts with. `None` if the job does not use that provider.
    pub async fn build_in(&self, job: &Job, provider: &ProviderAddress) -> Result<Option<Binary>> {
        let tools = JobTools::install(job, &self.shared.options, &self.shared.toolchain).await?;
        let mut builds = tools.providers.into_iter();
        let found = builds.find(|(address, _)| address == provider);
        Ok(found.map(|(_, binary)| binary))
    }

    /// What a build lets programs write. The build is started only if its schemas are not cached, and is not configured.
    pub async fn interface(&self, binary: &Binary) -> Result<Interface> {
        let launch = Launch {
            binary: binary.clone(),
            region: DEFAULT_REGION.into(),
            environment: Default::default(),
            folder: None,
        };
        self.shared.pool.schemas(&launch).await?.interface()
    }
}
