//! The provider process behind the adapter, and its methods in plugin protocol 5.
//!
//! A `name` is Terraform's name for a resource type or a data source. A `Shape` is a type's schema. *Private* data is
//! opaque bytes that the provider stores with a resource, and expects back in later requests.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use prost::Message;
use serde_json::Value;
use tokio::process::{Child, Command};

use super::shape::Shape;
use crate::plugin::grpc::Gone;
use crate::plugin::tfplugin::{self, Diagnostic};
use crate::plugin::value::{from_dynamic, to_dynamic};
use crate::plugin::{Client, Schemas};
use crate::program::is_access_setting;

/// The prefixes of settings that only say how a plugin is fetched or checks its surroundings.
const IGNORED: [&str; 4] = ["version", "pluginDownloadURL", "skip", "__"];

/// The build of Terraform's provider that the adapter serves.
pub struct Build {
    pub binary: PathBuf,
    /// The file in which the build's schemas are cached.
    pub schema: Option<PathBuf>,
    /// The socket on which a shim serves the build warm.
    pub socket: Option<PathBuf>,
}

pub struct Provider {
    client: Client,
    schemas: Schemas,
    _process: Option<Child>,
}

/// A resource's attributes, and what the provider keeps with them.
#[derive(Default)]
pub struct Instance {
    pub value: Value,
    pub private: Bytes,
}

pub struct Plan {
    pub new: Instance,
    /// The attributes that cannot be changed in place.
    pub replacing: Vec<String>,
}

impl Provider {
    /// Connects to a warm provider if the build has a socket, or else starts the provider, and loads its schemas.
    pub async fn start(build: &Build) -> Result<Self> {
        let (client, process) = match &build.socket {
            Some(socket) => (Client::attach(socket).await?, None),
            None => spawn(&build.binary).await?,
        };
        let cache = build.schema.as_deref();
        let schemas = if process.is_some() {
            schemas_of_own_process(&client, cache).await?
        } else {
            schemas_of_shim(&client, cache).await?
        };
        ensure!(
            schemas.protocol == 5,
            "the adapter speaks only plugin protocol 5"
        );
        Ok(Self {
            client,
            schemas,
            _process: process,
        })
    }

    /// A resource type's schema, and the schema's version. `None` if the provider lacks the type.
    pub fn resource(&self, name: &str) -> Option<(Shape, u64)> {
        let schema = self.schemas.decoded(Some(name))?.resources.remove(name)?;
        Some((Shape::of_block(schema.block), schema.version))
    }

    pub fn data_source(&self, name: &str) -> Option<Shape> {
        let schema = self
            .schemas
            .decoded(Some(name))?
            .data_sources
            .remove(name)?;
        Some(Shape::of_block(schema.block))
    }

    /// Validates a data source's configuration, reads the data source, and returns its attributes.
    pub async fn read_data(&self, name: &str, config: &Value) -> Result<Value> {
        let request = || resource_value(name, config, Bytes::new());
        let checked: tfplugin::DiagnosticsResponse =
            self.call("ValidateDataSourceConfig", request()).await?;
        ensure_no_error(&checked.diagnostics)?;
        let found = self.call_for_value("ReadDataSource", request()).await?;
        Ok(found.value)
    }

    /// Configures the provider with Pulumi's settings.
    /// Credentials and endpoints are left out, as they are from a Terraform program.
    pub async fn configure(&self, mut settings: Value) -> Result<()> {
        let members = settings
            .as_object_mut()
            .context("the settings are not a map")?;
        members.retain(|name, _| {
            !IGNORED.iter().any(|start| name.starts_with(start)) && !is_access_setting(name)
        });
        // `None` decodes only the schema of the provider's own block.
        let block = self
            .schemas
            .decoded(None)
            .and_then(|schemas| schemas.provider?.block);
        // `true` makes a setting that the schema lacks an error.
        let config = Shape::of_block(block).to_terraform(&settings, true)?;
        let request = tfplugin::PrepareConfigRequest {
            config: to_dynamic(&config),
        };
        let prepared = self
            .call_for_value("PrepareProviderConfig", request)
            .await?
            .value;
        // The provider may return the configuration with its defaults filled in, or return nothing.
        let config = to_dynamic(if prepared.is_object() {
            &prepared
        } else {
            &config
        });
        let request = tfplugin::ConfigureRequest {
            terraform_version: "1.0.0".into(),
            config,
        };
        let response: tfplugin::DiagnosticsResponse = self.call("Configure", request).await?;
        ensure_no_error(&response.diagnostics)
    }

    /// Returns the provider's errors about a resource's configuration.
    pub async fn validate(&self, name: &str, config: &Value) -> Result<Vec<String>> {
        let request = resource_value(name, config, Bytes::new());
        let response: tfplugin::DiagnosticsResponse =
            self.call("ValidateResourceTypeConfig", request).await?;
        Ok(errors(&response.diagnostics))
    }

    /// Brings attributes that were stored under a `version` of the schema up to the current one.
    pub async fn upgrade(&self, name: &str, version: u64, stored: &Value) -> Result<Value> {
        let raw_state = Some(tfplugin::RawState {
            json: stored.to_string().into(),
        });
        let request = tfplugin::UpgradeRequest {
            type_name: name.into(),
            version,
            raw_state,
        };
        let upgraded = self.call_for_value("UpgradeResourceState", request).await?;
        Ok(upgraded.value)
    }

    pub async fn read(&self, name: &str, old: &Instance) -> Result<Instance> {
        let request = resource_value(name, &old.value, old.private.clone());
        self.call_for_value("ReadResource", request).await
    }

    /// Has the provider import the object with this id, and returns the first result of the type `name`.
    pub async fn import(&self, name: &str, id: &str) -> Result<Instance> {
        let request = tfplugin::ImportRequest {
            type_name: name.into(),
            id: id.into(),
        };
        let response: tfplugin::ImportResponse = self.call("ImportResourceState", request).await?;
        ensure_no_error(&response.diagnostics)?;
        let found = response
            .imported
            .into_iter()
            .find(|found| found.type_name == name);
        let found = found.context("the provider imported nothing")?;
        Ok(Instance {
            value: from_dynamic(found.value)?,
            private: found.private,
        })
    }

    /// Has the provider plan the change from `old` to `proposed`, for a resource of the type `name`.
    pub async fn plan(
        &self,
        name: &str,
        old: &Instance,
        proposed: &Value,
        config: &Value,
    ) -> Result<Plan> {
        let request = change(name, &old.value, proposed, config, &old.private);
        let response: tfplugin::PlanResponse = self.call("PlanResourceChange", request).await?;
        ensure_no_error(&response.diagnostics)?;
        let new = Instance {
            value: from_dynamic(response.planned_state)?,
            private: response.private,
        };
        // Pulumi is told only of top-level properties, so keep the first step of each attribute's path.
        let first_steps = response
            .requires_replace
            .iter()
            .filter_map(|path| path.steps.first());
        Ok(Plan {
            new,
            replacing: first_steps
                .map(|step| step.attribute_name.clone())
                .collect(),
        })
    }

    /// Applies a planned change, and returns the new state together with the provider's errors. Both are returned
    /// because a change can fail and still leave an object.
    pub async fn apply(
        &self,
        name: &str,
        old: &Value,
        planned: &Instance,
        config: &Value,
    ) -> Result<(Instance, Vec<String>)> {
        let request = change(name, old, &planned.value, config, &planned.private);
        let response: tfplugin::ApplyResponse = self.call("ApplyResourceChange", request).await?;
        let new = Instance {
            value: from_dynamic(response.new_state)?,
            private: response.private,
        };
        Ok((new, errors(&response.diagnostics)))
    }

    /// Calls a method whose response is one value, and fails if the provider reports an error.
    async fn call_for_value(&self, method: &str, request: impl Message) -> Result<Instance> {
        let response: tfplugin::ValueResponse = self.call(method, request).await?;
        ensure_no_error(&response.diagnostics)?;
        Ok(Instance {
            value: from_dynamic(response.value)?,
            private: response.private,
        })
    }

    /// Calls one of the provider's methods.
    /// If the provider dies, the adapter prints its panic and exits, as a bridged plugin would.
    async fn call<R: Message + Default>(&self, method: &str, request: impl Message) -> Result<R> {
        let response = self.client.call(method, &request.encode_to_vec()).await;
        if let Err(error) = &response
            && (error.is::<hyper::Error>() || error.is::<Gone>())
        {
            eprint!("{}", self.client.crash_output().await);
            std::process::exit(2);
        }
        let message = response?.with_context(|| format!("the provider has no method {method}"))?;
        Ok(R::decode(message)?)
    }
}

/// Gets the schemas for a provider that the adapter has started, from the cache or else from the provider. Even with a
/// cache the provider may be asked, since older providers set themselves up only then.
async fn schemas_of_own_process(client: &Client, cache: Option<&Path>) -> Result<Schemas> {
    let Some(Ok(schemas)) = cache.map(Schemas::load) else {
        return Schemas::fetch(client, cache).await;
    };
    schemas.prime(client).await?;
    Ok(schemas)
}

/// Gets the schemas for a warm provider, from the cache or else from the shim. The harness has already set that
/// provider up and writes the cache itself, so this does neither.
async fn schemas_of_shim(client: &Client, cache: Option<&Path>) -> Result<Schemas> {
    match cache.map(Schemas::load) {
        Some(Ok(schemas)) => Ok(schemas),
        _ => Schemas::fetch(client, None).await,
    }
}

/// Starts the provider and connects to it. The provider stays in the adapter's process group, so that a signal to the
/// group ends both.
async fn spawn(binary: &Path) -> Result<(Client, Option<Child>)> {
    let mut command = Command::new(binary);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    Client::prepare(&mut command);
    let mut process = command
        .spawn()
        .with_context(|| format!("cannot start {}", binary.display()))?;
    Ok((Client::connect(&mut process).await?, Some(process)))
}

fn resource_value(name: &str, value: &Value, private: Bytes) -> tfplugin::ResourceValue {
    tfplugin::ResourceValue {
        type_name: name.into(),
        value: to_dynamic(value),
        private,
    }
}

/// The request to plan or to apply a change from `old` to `new`.
fn change(
    name: &str,
    old: &Value,
    new: &Value,
    config: &Value,
    private: &Bytes,
) -> tfplugin::ChangeRequest {
    tfplugin::ChangeRequest {
        type_name: name.into(),
        prior_state: to_dynamic(old),
        new_state: to_dynamic(new),
        config: to_dynamic(config),
        private: private.clone(),
    }
}

/// The text of each diagnostic that is an error.
fn errors(diagnostics: &[Diagnostic]) -> Vec<String> {
    let mut errors = Vec::new();
    for diagnostic in diagnostics {
        if diagnostic.is_error() {
            let text = format!("{}: {}", diagnostic.summary, diagnostic.detail);
            errors.push(text.trim_end_matches(": ").to_owned());
        }
    }
    errors
}

fn ensure_no_error(diagnostics: &[Diagnostic]) -> Result<()> {
    let errors = errors(diagnostics);
    ensure!(errors.is_empty(), "{}", errors.join("; "));
    Ok(())
}
