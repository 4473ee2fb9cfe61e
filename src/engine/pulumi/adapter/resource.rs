//! Pulumi's operations on one resource, each made of the provider's.

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::naming;
use super::provider::{Instance, Plan, Provider};
use super::pulumirpc::DiffResponse;
use super::shape::{Member, Shape};
use crate::engine::pulumi::properties::{to_sdk, to_standard};
use crate::model::urn::{self, Urn};

/// The output that holds the provider's private data and its schema's version.
const META: &str = "__meta";
/// The input that lists the inputs which the adapter generated.
const DEFAULTS: &str = "__defaults";

/// A replacement of these must delete first, because the old and the new object would have the same identity.
const DELETED_FIRST: &str = "policy_attachment";
/// Lists that the provider may fill in, each with its parent, and the name under which every SDK has its one item.
const SINGLE: [(&str, &str, &str); 2] = [
    ("/endpointConfiguration", "types", "types"),
    ("", "certificateAuthorities", "certificateAuthority"),
];

pub struct AdaptedResource<'a> {
    provider: &'a Provider,
    /// Terraform's name for its type.
    name: String,
    logical_name: &'a str,
    auto_named: Option<&'static str>,
    shape: Shape,
    version: u64,
}

pub fn lacks(token: &str) -> String {
    let name = urn::type_name(token);
    format!(
        "this build of the provider has no {name} for {token}; run with another, or with --provider pulumi-aws=VERSION"
    )
}

/// A resource as Pulumi keeps it in its state.
#[derive(Debug)]
pub struct Stored {
    pub id: String,
    pub outputs: Value,
}

/// A create or an update failed, and there is an object all the same.
#[derive(Debug, thiserror::Error)]
#[error("{}", errors.join("; "))]
pub struct Partial {
    pub stored: Stored,
    pub errors: Vec<String>,
}

impl<'a> AdaptedResource<'a> {
    pub fn new(provider: &'a Provider, urn: &'a str) -> Result<Self> {
        let urn = Urn::parse(urn).context("that is not a URN")?;
        let name = urn::type_name(urn.token());
        let (shape, version) = provider
            .resource(&name)
            .with_context(|| lacks(urn.token()))?;
        let auto_named = naming::property(&name, &shape);
        Ok(Self {
            provider,
            name,
            logical_name: urn.name,
            auto_named,
            shape,
            version,
        })
    }

    /// Returns the inputs, auto-named, and their errors. For a replacement, the engine gives no old inputs.
    pub async fn check(
        &self,
        old: &Value,
        mut new: Value,
        seed: &[u8],
    ) -> Result<(Value, Vec<String>)> {
        new[DEFAULTS] = json!([]);
        let is_unnamed =
            |name: &&str| new[name].is_null() && new[format!("{name}Prefix")].is_null();
        let Some(property) = self.auto_named.filter(is_unnamed) else {
            return self.failures(&new).await.map(|failures| (new, failures));
        };
        let was_generated = old[DEFAULTS]
            .as_array()
            .is_none_or(|defaults| defaults.contains(&property.into()));
        let kept = old[property]
            .as_str()
            .filter(|_| was_generated)
            .map(|name| vec![name.to_owned()]);
        new[DEFAULTS] = json!([property]);
        let mut tried = Vec::new();
        for name in kept.unwrap_or_else(|| {
            naming::candidates(&self.name, property, self.logical_name, &new, seed)
        }) {
            new[property] = name.into();
            let failures = self.failures(&new).await?;
            if failures.is_empty() {
                return Ok((new, failures));
            }
            tried.push((new.clone(), failures));
        }
        tried
            .into_iter()
            .min_by_key(|(_, failures)| failures.len())
            .context("no name was tried")
    }

    async fn failures(&self, inputs: &Value) -> Result<Vec<String>> {
        match self.config(inputs) {
            Ok(config) => self.provider.validate(&self.name, &config).await,
            Err(error) => Ok(vec![format!("{error:#}")]),
        }
    }

    fn config(&self, inputs: &Value) -> Result<Value> {
        self.shape
            .to_terraform(&to_standard(&self.name, inputs), true)
    }

    /// The SDK's name for a member.
    fn property(&self, member: &Member) -> String {
        let renamed = to_sdk(&self.name, &json!({ &member.property: 0 }));
        renamed
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// A replacement is made first, unless it would have the name that the user gave the old one.
    pub async fn diff(&self, id: &str, outputs: &Value, inputs: &Value) -> Result<DiffResponse> {
        let old = self.restore(id, outputs).await?;
        let (plan, _) = self.plan(&old, inputs).await?;
        let changed = self.shape.changes(&old.value, &plan.new.value);
        let replacing = changed
            .iter()
            .filter(|member| plan.replacing.contains(&member.name));
        let is_named = |name: &str| !inputs[name].is_null() && inputs[DEFAULTS] == json!([]);
        let deletes_first =
            self.name.ends_with(DELETED_FIRST) || self.auto_named.is_some_and(is_named);
        let replaces: Vec<_> = replacing.map(|member| self.property(member)).collect();
        Ok(DiffResponse {
            delete_before_replace: deletes_first && !replaces.is_empty(),
            replaces,
            changes: if changed.is_empty() {
                DiffResponse::NO_CHANGES
            } else {
                DiffResponse::SOME_CHANGES
            },
            diffs: changed
                .into_iter()
                .map(|member| self.property(member))
                .collect(),
        })
    }

    /// Creates the object, or updates the one with this id and these outputs.
    pub async fn write(
        &self,
        old: Option<(&str, &Value)>,
        inputs: &Value,
        preview: bool,
    ) -> Result<Stored> {
        let old = match old {
            Some((id, outputs)) => self.restore(id, outputs).await?,
            None => Instance::default(),
        };
        let (plan, config) = self.plan(&old, inputs).await?;
        if preview {
            return Ok(Stored {
                id: String::new(),
                ..self.store(&plan.new, inputs)
            });
        }
        let (new, errors) = self
            .provider
            .apply(&self.name, &old.value, &plan.new, &config)
            .await?;
        match (new.value.is_null(), errors.is_empty()) {
            (false, true) => Ok(self.store(&new, inputs)),
            (false, false) => Err(Partial {
                stored: self.store(&new, inputs),
                errors,
            }
            .into()),
            (true, false) => bail!("{}", errors.join("; ")),
            (true, true) => bail!("the provider reported no error, and no object"),
        }
    }

    /// `None` if the object is gone. With no outputs it is imported, and comes with the inputs that would make it.
    pub async fn read(
        &self,
        id: &str,
        outputs: &Value,
        inputs: Value,
    ) -> Result<Option<(Stored, Value)>> {
        let is_import = outputs[META].is_null();
        let old = match is_import {
            true => self.provider.import(&self.name, id).await?,
            false => self.restore(id, outputs).await?,
        };
        let new = self.provider.read(&self.name, &old).await?;
        if new.value.is_null() {
            return Ok(None);
        }
        let stored = self.store(&new, &inputs);
        let is_given = |member: &&Member| {
            member.is_input
                && (!member.is_computed || self.auto_named == Some(&self.property(member)))
        };
        let properties = self
            .shape
            .members()
            .iter()
            .filter(is_given)
            .map(|member| self.property(member));
        let given = properties.map(|property| (property.clone(), stored.outputs[property].clone()));
        let is_set =
            |value: &Value| ![json!(null), json!(""), json!([]), json!({})].contains(value);
        let inputs = if is_import {
            given.filter(|(_, value)| is_set(value)).collect()
        } else {
            inputs
        };
        Ok(Some((stored, inputs)))
    }

    pub async fn delete(&self, id: &str, outputs: &Value) -> Result<()> {
        let old = self.restore(id, outputs).await?;
        let nothing = Instance {
            value: Value::Null,
            private: old.private,
        };
        let (_, errors) = self
            .provider
            .apply(&self.name, &old.value, &nothing, &Value::Null)
            .await?;
        if errors.is_empty() {
            Ok(())
        } else {
            bail!("{}", errors.join("; "))
        }
    }

    async fn plan(&self, old: &Instance, inputs: &Value) -> Result<(Plan, Value)> {
        let config = self.config(inputs)?;
        let proposed = self.shape.proposed(&old.value, &config);
        Ok((
            self.provider
                .plan(&self.name, old, &proposed, &config)
                .await?,
            config,
        ))
    }

    fn store(&self, state: &Instance, inputs: &Value) -> Stored {
        let mut outputs = to_sdk(
            &self.name,
            &self
                .shape
                .to_pulumi(&state.value, &to_standard(&self.name, inputs)),
        );
        for (parent, list, single) in SINGLE {
            if let Some(parent) = outputs
                .pointer_mut(parent)
                .filter(|parent| parent[list].is_array())
            {
                parent[single] = parent[list][0].clone();
            }
        }
        let meta =
            json!({ "version": self.version, "private": BASE64_STANDARD.encode(&state.private) });
        outputs[META] = meta.to_string().into();
        // Pulumi needs an id, and not every type has one.
        let id = ["id", "arn", "name"]
            .iter()
            .find_map(|name| state.value[name].as_str().filter(|id| !id.is_empty()));
        Stored {
            id: id.unwrap_or("missing ID").to_owned(),
            outputs,
        }
    }

    async fn restore(&self, id: &str, outputs: &Value) -> Result<Instance> {
        let meta: Value = serde_json::from_str(outputs[META].as_str().unwrap_or("{}"))?;
        let mut stored = self
            .shape
            .to_terraform(&to_standard(&self.name, outputs), false)?;
        stored
            .get_mut("id")
            .into_iter()
            .for_each(|own| *own = id.into());
        let version = meta["version"].as_u64().unwrap_or(self.version);
        let value = self.provider.upgrade(&self.name, version, &stored).await?;
        let private = BASE64_STANDARD
            .decode(meta["private"].as_str().unwrap_or_default())?
            .into();
        Ok(Instance { value, private })
    }
}
