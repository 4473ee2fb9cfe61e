//! The provider process behind the adapter, and its methods in plugin protocol 5.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use prost::Message;
use serde_json::Value;
use tokio::process::{Child, Command};

use super::shape::Shape;
use crate::plugin::value::{from_dynamic, to_dynamic};

use crate::engine::pulumi::types::TYPES;
use crate::plugin::tfplugin::{self, Diagnostic};
use crate::plugin::{Client, Schemas};

/// The settings that are passed on. Others would bring credentials or endpoints, or have no equivalent here.
const SETTINGS: [&str; 5] = ["region", "defaultTags", "ignoreTags", "maxRetries", "retryMode"];
/// The prefixes of settings that only say how a plugin is fetched or checks its surroundings.
const IGNORED: [&str; 4] = ["version", "pluginDownloadURL", "skip", "__"];

pub struct Provider {
    client: Client,
    own: Shape,
    /// Each type's schema and its version.
    pub types: HashMap<String, (Shape, u64)>,
    _process: Child,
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
    /// The process stays in the adapter's group, so that whatever ends the adapter's ends it too.
    pub async fn start(binary: &Path, cache: Option<&Path>) -> Result<Self> {
        let mut command = Command::new(binary);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Client::prepare(&mut command);
        let mut process = command.spawn().with_context(|| format!("cannot start {}", binary.display()))?;
        let client = Client::connect(&mut process).await?;
        ensure!(client.protocol == 5, "the adapter speaks only plugin protocol 5");
        let schemas = match cache.map(Schemas::load) {
            Some(Ok(schemas)) => schemas.prime(&client).await.map(|()| schemas)?,
            _ => Schemas::fetch(&client, cache).await?,
        };
        let names: BTreeSet<_> = TYPES.iter().map(|known| known.name.to_owned()).collect();
        let trimmed = schemas.response("GetSchema", &names).flatten().unwrap_or_default();
        let schema = tfplugin::SchemaResponse::decode(&trimmed[..])?;
        let own = Shape::of_block(schema.provider.unwrap_or_default().block);
        let types =
            schema.resources.into_iter().map(|(name, it)| (name, (Shape::of_block(it.block), it.version)));
        Ok(Self { client, own, types: types.collect(), _process: process })
    }

    pub async fn configure(&self, mut settings: Value) -> Result<()> {
        let members = settings.as_object_mut().context("the settings are not a map")?;
        members.retain(|name, _| !IGNORED.iter().any(|start| name.starts_with(start)));
        if let Some(name) = members.keys().find(|name| !SETTINGS.contains(&name.as_str())) {
            let taken = SETTINGS.join(", ");
            bail!("stackquake's adapter does not take the setting `{name}`; it takes {taken}");
        }
        let config = self.own.to_terraform(&settings, true)?;
        let request = tfplugin::PrepareConfigRequest { config: to_dynamic(&config) };
        let prepared = self.call_for_value("PrepareProviderConfig", request).await?.value;
        let config = to_dynamic(if prepared.is_object() { &prepared } else { &config });
        let request = tfplugin::ConfigureRequest { terraform_version: "1.0.0".into(), config };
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

    pub async fn upgrade(&self, name: &str, version: u64, stored: &Value) -> Result<Value> {
        let raw_state = Some(tfplugin::RawState { json: stored.to_string().into() });
        let request = tfplugin::UpgradeRequest { type_name: name.into(), version, raw_state };
        Ok(self.call_for_value("UpgradeResourceState", request).await?.value)
    }

    pub async fn read(&self, name: &str, old: &Instance) -> Result<Instance> {
        self.call_for_value("ReadResource", resource_value(name, &old.value, old.private.clone())).await
    }

    pub async fn import(&self, name: &str, id: &str) -> Result<Instance> {
        let request = tfplugin::ImportRequest { type_name: name.into(), id: id.into() };
        let response: tfplugin::ImportResponse = self.call("ImportResourceState", request).await?;
        ensure_no_error(&response.diagnostics)?;
        let found = response.imported.into_iter().find(|found| found.type_name == name);
        let found = found.context("the provider imported nothing")?;
        Ok(Instance { value: from_dynamic(found.value)?, private: found.private })
    }

    pub async fn plan(&self, name: &str, old: &Instance, proposed: &Value, config: &Value) -> Result<Plan> {
        let request = change(name, &old.value, proposed, config, &old.private);
        let response: tfplugin::PlanResponse = self.call("PlanResourceChange", request).await?;
        ensure_no_error(&response.diagnostics)?;
        let new = Instance { value: from_dynamic(response.planned_state)?, private: response.private };
        let first_steps = response.requires_replace.iter().filter_map(|path| path.steps.first());
        Ok(Plan { new, replacing: first_steps.map(|step| step.attribute_name.clone()).collect() })
    }

    /// A change can fail and still leave an object, so the errors come beside it.
    pub async fn apply(
        &self,
        name: &str,
        old: &Value,
        planned: &Instance,
        config: &Value,
    ) -> Result<(Instance, Vec<String>)> {
        let request = change(name, old, &planned.value, config, &planned.private);
        let response: tfplugin::ApplyResponse = self.call("ApplyResourceChange", request).await?;
        let new = Instance { value: from_dynamic(response.new_state)?, private: response.private };
        Ok((new, errors(&response.diagnostics)))
    }

    async fn call_for_value(&self, method: &str, request: impl Message) -> Result<Instance> {
        let response: tfplugin::ValueResponse = self.call(method, request).await?;
        ensure_no_error(&response.diagnostics)?;
        Ok(Instance { value: from_dynamic(response.value)?, private: response.private })
    }

    /// If the provider dies, the adapter prints its panic and exits, as a bridged plugin would.
    async fn call<R: Message + Default>(&self, method: &str, request: impl Message) -> Result<R> {
        let response = self.client.call(method, &request.encode_to_vec()).await;
        if response.as_ref().is_err_and(|error| error.is::<hyper::Error>()) {
            eprint!("{}", self.client.crash_output().await);
            std::process::exit(2);
        }
        Ok(R::decode(response?.with_context(|| format!("the provider has no method {method}"))?)?)
    }
}

fn resource_value(name: &str, value: &Value, private: Bytes) -> tfplugin::ResourceValue {
    tfplugin::ResourceValue { type_name: name.into(), value: to_dynamic(value), private }
}

fn change(name: &str, old: &Value, new: &Value, config: &Value, private: &Bytes) -> tfplugin::ChangeRequest {
    let [prior_state, new_state, config] = [old, new, config].map(to_dynamic);
    tfplugin::ChangeRequest {
        type_name: name.into(),
        prior_state,
        new_state,
        config,
        private: private.clone(),
    }
}

fn errors(diagnostics: &[Diagnostic]) -> Vec<String> {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    errors.map(|it| format!("{}: {}", it.summary, it.detail).trim_end_matches(": ").to_owned()).collect()
}

fn ensure_no_error(diagnostics: &[Diagnostic]) -> Result<()> {
    let errors = errors(diagnostics);
    ensure!(errors.is_empty(), "{}", errors.join("; "));
    Ok(())
}
