//! Pulumi's operations on one resource, each made of the provider's.

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::provider::{Instance, Plan, Provider};
use super::pulumirpc::DiffResponse;
use super::shape::{Member, Shape};
use crate::engine::pulumi::types::{self, Type};

/// The output that holds the provider's private data and its schema's version.
const META: &str = "__meta";
/// The input that lists the inputs which the adapter generated.
const DEFAULTS: &str = "__defaults";

pub struct AdaptedResource<'a> {
    provider: &'a Provider,
    kind: &'static Type,
    logical_name: &'a str,
    shape: &'a Shape,
    version: u64,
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
        let (token, logical_name) = types::split_urn(urn).context("that is not a URN")?;
        let kind = types::by_token(token).with_context(|| {
            format!("stackquake's adapter does not serve {token}; run with --provider pulumi-aws=VERSION")
        })?;
        let missing = || format!("this build of the provider has no {}", kind.name);
        let (shape, version) = provider.types.get(kind.name).with_context(missing)?;
        Ok(Self { provider, kind, logical_name, shape, version: *version })
    }

    /// Returns the inputs, auto-named, and their errors. For a replacement, the engine gives no old inputs.
    pub async fn check(&self, old: &Value, mut new: Value, seed: &[u8]) -> Result<(Value, Vec<String>)> {
        new[DEFAULTS] = json!([]);
        let is_unnamed = |name: &&str| new[name].is_null() && new[format!("{name}Prefix")].is_null();
        if let Some(name) = self.kind.auto_named.filter(is_unnamed) {
            let was_generated =
                old[DEFAULTS].as_array().is_none_or(|defaults| defaults.contains(&name.into()));
            let suffix = hex::encode([seed, &rand::random::<[u8; 4]>()].concat());
            let fresh = format!("{}-{}", self.logical_name, &suffix[..7]);
            let fresh = if name == "bucket" { fresh.to_lowercase() } else { fresh };
            new[name] = old[name].as_str().filter(|_| was_generated).map_or(fresh, str::to_owned).into();
            new[DEFAULTS] = json!([name]);
        }
        let failures = match self.shape.to_terraform(&self.kind.to_standard(&new), true) {
            Ok(config) => self.provider.validate(self.kind.name, &config).await?,
            Err(error) => vec![error.to_string()],
        };
        Ok((new, failures))
    }

    /// A replacement is made first, unless it would have the name that the user gave the old one.
    pub async fn diff(&self, id: &str, outputs: &Value, inputs: &Value) -> Result<DiffResponse> {
        let old = self.restore(id, outputs).await?;
        let (plan, _) = self.plan(&old, inputs).await?;
        let changed = self.shape.changes(&old.value, &plan.new.value);
        let replacing = changed.iter().filter(|member| plan.replacing.contains(&member.name));
        let is_named = |name: &str| !inputs[name].is_null() && inputs[DEFAULTS] == json!([]);
        let deletes_first = self.kind.deletes_first || self.kind.auto_named.is_some_and(is_named);
        let replaces: Vec<_> = replacing.map(|member| member.property()).collect();
        Ok(DiffResponse {
            delete_before_replace: deletes_first && !replaces.is_empty(),
            replaces,
            changes: if changed.is_empty() { DiffResponse::NO_CHANGES } else { DiffResponse::SOME_CHANGES },
            diffs: changed.into_iter().map(Member::property).collect(),
        })
    }

    /// Creates the object, or updates the one with this id and these outputs.
    pub async fn write(&self, old: Option<(&str, &Value)>, inputs: &Value, preview: bool) -> Result<Stored> {
        let old = match old {
            Some((id, outputs)) => self.restore(id, outputs).await?,
            None => Instance::default(),
        };
        let (plan, config) = self.plan(&old, inputs).await?;
        if preview {
            return Ok(Stored { id: String::new(), ..self.store(&plan.new) });
        }
        let (new, errors) = self.provider.apply(self.kind.name, &old.value, &plan.new, &config).await?;
        match (new.value.is_null(), errors.is_empty()) {
            (false, true) => Ok(self.store(&new)),
            (false, false) => Err(Partial { stored: self.store(&new), errors }.into()),
            (true, false) => bail!("{}", errors.join("; ")),
            (true, true) => bail!("the provider reported no error, and no object"),
        }
    }

    /// `None` if the object is gone. With no outputs it is imported, and comes with the inputs that would make it.
    pub async fn read(&self, id: &str, outputs: &Value, inputs: Value) -> Result<Option<(Stored, Value)>> {
        let is_import = outputs[META].is_null();
        let old = match is_import {
            true => self.provider.import(self.kind.name, id).await?,
            false => self.restore(id, outputs).await?,
        };
        let new = self.provider.read(self.kind.name, &old).await?;
        if new.value.is_null() {
            return Ok(None);
        }
        let (stored, all) = (self.store(&new), self.shape.to_pulumi(&new.value));
        let is_given = |member: &&Member| {
            member.is_input && (!member.is_computed || self.kind.auto_named == Some(&member.name))
        };
        let properties = self.shape.members().iter().filter(is_given).map(Member::property);
        let given = properties.map(|property| (property.clone(), all[property].clone()));
        let is_set = |value: &Value| ![json!(null), json!(""), json!([]), json!({})].contains(value);
        let given = given.filter(|(_, value)| is_set(value));
        Ok(Some((stored, if is_import { self.kind.to_sdk(given.collect()) } else { inputs })))
    }

    pub async fn delete(&self, id: &str, outputs: &Value) -> Result<()> {
        let old = self.restore(id, outputs).await?;
        let nothing = Instance { value: Value::Null, private: old.private };
        let (_, errors) = self.provider.apply(self.kind.name, &old.value, &nothing, &Value::Null).await?;
        if errors.is_empty() { Ok(()) } else { bail!("{}", errors.join("; ")) }
    }

    async fn plan(&self, old: &Instance, inputs: &Value) -> Result<(Plan, Value)> {
        let config = self.shape.to_terraform(&self.kind.to_standard(inputs), true)?;
        let proposed = self.shape.proposed(&old.value, &config);
        Ok((self.provider.plan(self.kind.name, old, &proposed, &config).await?, config))
    }

    fn store(&self, state: &Instance) -> Stored {
        let mut outputs = self.kind.to_sdk(self.shape.to_pulumi(&state.value));
        let meta = json!({ "version": self.version, "private": BASE64_STANDARD.encode(&state.private) });
        outputs[META] = meta.to_string().into();
        Stored { id: state.value["id"].as_str().unwrap_or_default().to_owned(), outputs }
    }

    async fn restore(&self, id: &str, outputs: &Value) -> Result<Instance> {
        let meta: Value = serde_json::from_str(outputs[META].as_str().unwrap_or("{}"))?;
        let mut stored = self.shape.to_terraform(&self.kind.to_standard(outputs), false)?;
        stored["id"] = id.into();
        let version = meta["version"].as_u64().unwrap_or(self.version);
        let value = self.provider.upgrade(self.kind.name, version, &stored).await?;
        let private = BASE64_STANDARD.decode(meta["private"].as_str().unwrap_or_default())?.into();
        Ok(Instance { value, private })
    }
}
