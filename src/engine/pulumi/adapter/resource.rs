//! Pulumi's operations on one resource, each carried out by calls to Terraform's provider.
//!
//! *Inputs* are the properties that the program gives, and *outputs* those that Pulumi stores. A resource's *logical
//! name* is its name in the program, and a *token* is Pulumi's name for its type. A `Shape` is the type's schema, and
//! an `Instance` is the provider's state of the resource. A property's *standard name* is Terraform's attribute name in
//! camel case, which the SDK sometimes replaces with another.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::provider::{Instance, Plan, Provider};
use super::pulumirpc::DiffResponse;
use super::shape::{Member, Shape};
use super::{edits, naming};
use crate::engine::pulumi::properties::{sdk_name, to_sdk, to_standard};
use crate::model::urn::{self, Urn};

/// The output that holds the provider's private data and its schema's version.
const META: &str = "__meta";
/// The input that lists the inputs which the adapter generated.
const DEFAULTS: &str = "__defaults";

/// A replacement of a type whose name ends in this must delete first,
/// because the old and the new object would have the same identity.
const DELETED_FIRST: &str = "policy_attachment";

/// A list that the provider may fill in, and that every SDK has as its one item.
struct SingleItem {
    /// The JSON pointer to the object that has the list.
    parent: &'static str,
    list: &'static str,
    /// The SDKs' name for the item.
    item: &'static str,
}

const SINGLE_ITEMS: [SingleItem; 2] = [
    SingleItem {
        parent: "/endpointConfiguration",
        list: "types",
        item: "types",
    },
    SingleItem {
        parent: "",
        list: "certificateAuthorities",
        item: "certificateAuthority",
    },
];

pub struct AdaptedResource<'a> {
    provider: &'a Provider,
    /// Terraform's name for its type.
    name: String,
    logical_name: &'a str,
    /// The address by which a suite names the resource.
    address: String,
    /// The property that is made up from the logical name, if the program leaves it out.
    auto_named: Option<&'static str>,
    shape: Shape,
    version: u64,
}

/// The error for a token whose type is not in this build of the provider.
pub fn lacks(token: &str) -> String {
    let name = urn::type_name(token);
    format!(
        "this build of the provider has no {name} for {token}; \
         run with another, or with --provider pulumi-aws=VERSION"
    )
}

/// A resource as Pulumi keeps it in its state.
#[derive(Debug)]
pub struct Stored {
    pub id: String,
    pub outputs: Value,
}

/// The error of a create or an update that failed but left an object.
#[derive(Debug, thiserror::Error)]
#[error("{}", errors.join("; "))]
pub struct Partial {
    pub stored: Stored,
    pub errors: Vec<String>,
}

impl<'a> AdaptedResource<'a> {
    /// Looks up the schema of the resource that a URN names. Fails if this build of the provider lacks its type.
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
            address: urn.address(),
            auto_named,
            shape,
            version,
        })
    }

    /// Edits and validates the new inputs, and generates the object's name if the program gives none. Returns the completed
    /// inputs and their errors.
    ///
    /// A generated name in `old` is kept. Otherwise the first valid candidate is used, or else the one with the fewest
    /// errors. For a replacement the engine gives no old inputs, so the new object gets a new name.
    pub async fn check(
        &self,
        old: &Value,
        mut new: Value,
        seed: &[u8],
    ) -> Result<(Value, Vec<String>)> {
        self.edit(&mut new)?;
        new[DEFAULTS] = json!([]);
        let property = match self.auto_named {
            Some(property) if is_unnamed(&new, property) => property,
            _ => {
                let failures = self.failures(&new).await?;
                return Ok((new, failures));
            }
        };
        new[DEFAULTS] = json!([property]);
        let names = match generated_name(old, property) {
            Some(name) => vec![name.to_owned()],
            None => naming::candidates(&self.name, property, self.logical_name, &new, seed),
        };
        let mut tried = Vec::new();
        for name in names {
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

    /// Makes the command's edits of this resource to its inputs. The properties that no edit touches stay as they are.
    fn edit(&self, inputs: &mut Value) -> Result<()> {
        let edits = edits::of(&self.address)?;
        if edits.is_empty() {
            return Ok(());
        }
        let unedited = self.config(inputs)?;
        let mut config = unedited.clone();
        for edit in &edits {
            edits::apply(edit, &mut config)?;
        }
        let mut properties = to_standard(&self.name, inputs);
        self.shape
            .replace_changed(&mut properties, &unedited, &config)?;
        *inputs = to_sdk(&self.name, &properties);
        Ok(())
    }

    /// What is wrong with some inputs, by the schema or by the provider's own checks.
    async fn failures(&self, inputs: &Value) -> Result<Vec<String>> {
        match self.config(inputs) {
            Ok(config) => self.provider.validate(&self.name, &config).await,
            Err(error) => Ok(vec![format!("{error:#}")]),
        }
    }

    /// Converts the inputs to a configuration in Terraform's form. The conversion is strict: it writes assets to disk,
    /// and fails on a property that the schema lacks.
    fn config(&self, inputs: &Value) -> Result<Value> {
        self.shape
            .to_terraform(&to_standard(&self.name, inputs), true)
    }

    /// The SDK's name for a member.
    fn property(&self, member: &Member) -> String {
        sdk_name(&self.name, &member.property).to_owned()
    }

    /// Says which properties the new inputs would change, and which of those need a replacement.
    pub async fn diff(&self, id: &str, outputs: &Value, inputs: &Value) -> Result<DiffResponse> {
        let old = self.restore(id, outputs).await?;
        let (plan, _) = self.plan(&old, inputs).await?;
        let mut diffs = Vec::new();
        let mut replaces = Vec::new();
        for member in self.shape.changes(&old.value, &plan.new.value) {
            diffs.push(self.property(member));
            if plan.replacing.contains(&member.name) {
                replaces.push(self.property(member));
            }
        }
        let changes = if diffs.is_empty() {
            DiffResponse::NO_CHANGES
        } else {
            DiffResponse::SOME_CHANGES
        };
        Ok(DiffResponse {
            delete_before_replace: !replaces.is_empty() && self.must_delete_first(inputs),
            replaces,
            changes,
            diffs,
        })
    }

    /// Whether the old object must be deleted before its replacement is created. That is so if the user chose the name,
    /// or if the type is a policy attachment, since the two objects would then clash.
    fn must_delete_first(&self, inputs: &Value) -> bool {
        let has_name = self
            .auto_named
            .is_some_and(|property| !inputs[property].is_null());
        let is_named_by_user = has_name && inputs[DEFAULTS] == json!([]);
        is_named_by_user || self.name.ends_with(DELETED_FIRST)
    }

    /// Creates an object if `old` is `None`, and otherwise updates the object with that id and those outputs. With
    /// `preview`, the change is only planned. A failure that leaves an object is a `Partial` error.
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
        if new.value.is_null() {
            ensure!(errors.is_empty(), "{}", errors.join("; "));
            bail!("the provider reported no error, and no object");
        }
        let stored = self.store(&new, inputs);
        if !errors.is_empty() {
            return Err(Partial { stored, errors }.into());
        }
        Ok(stored)
    }

    /// Reads the object, and returns what Pulumi should store, with the inputs. Returns `None` if the object is gone.
    ///
    /// If `outputs` were not stored by the adapter, the object is imported, and the inputs are derived from what was
    /// read.
    pub async fn read(
        &self,
        id: &str,
        outputs: &Value,
        inputs: Value,
    ) -> Result<Option<(Stored, Value)>> {
        let is_import = outputs[META].is_null();
        let old = if is_import {
            self.provider.import(&self.name, id).await?
        } else {
            self.restore(id, outputs).await?
        };
        let new = self.provider.read(&self.name, &old).await?;
        if new.value.is_null() {
            return Ok(None);
        }
        let stored = self.store(&new, &inputs);
        let inputs = if is_import {
            self.inputs_among(&stored.outputs)
        } else {
            inputs
        };
        Ok(Some((stored, inputs)))
    }

    /// The outputs of an imported object that a program would have to give: its name, and each input that is not
    /// empty and that the provider would not compute.
    fn inputs_among(&self, outputs: &Value) -> Value {
        let empty_values = [json!(null), json!(""), json!([]), json!({})];
        let mut inputs = Map::new();
        for member in self.shape.members() {
            let property = self.property(member);
            let is_name = self.auto_named == Some(property.as_str());
            let is_given = member.is_input && (is_name || !member.is_computed);
            let value = &outputs[&property];
            if is_given && !empty_values.contains(value) {
                inputs.insert(property, value.clone());
            }
        }
        inputs.into()
    }

    /// Deletes the object, by applying a change from its stored state to null.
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
        ensure!(errors.is_empty(), "{}", errors.join("; "));
        Ok(())
    }

    /// Plans the change from `old` to the inputs. Returns the plan, and the configuration that it was made from.
    async fn plan(&self, old: &Instance, inputs: &Value) -> Result<(Plan, Value)> {
        let config = self.config(inputs)?;
        let proposed = self.shape.proposed(&old.value, &config);
        let plan = self
            .provider
            .plan(&self.name, old, &proposed, &config)
            .await?;
        Ok((plan, config))
    }

    /// Turns the provider's state of a resource into what Pulumi keeps: an id, and outputs that also hold the
    /// provider's private data and the schema's version. The outputs are spelt and shaped like the program's `inputs`.
    fn store(&self, state: &Instance, inputs: &Value) -> Stored {
        let given = to_standard(&self.name, inputs);
        let mut outputs = to_sdk(&self.name, &self.shape.to_pulumi(&state.value, &given));
        // The SDKs expect these lists as their first item alone.
        for single in SINGLE_ITEMS {
            if let Some(parent) = outputs.pointer_mut(single.parent)
                && parent[single.list].is_array()
            {
                parent[single.item] = parent[single.list][0].clone();
            }
        }
        let private = BASE64_STANDARD.encode(&state.private);
        let meta = json!({ "version": self.version, "private": private });
        outputs[META] = meta.to_string().into();
        Stored {
            id: id_of(&state.value).to_owned(),
            outputs,
        }
    }

    /// Turns what Pulumi keeps of a resource back into the provider's state, under the current schema.
    async fn restore(&self, id: &str, outputs: &Value) -> Result<Instance> {
        let meta: Value = serde_json::from_str(outputs[META].as_str().unwrap_or("{}"))?;
        let outputs = to_standard(&self.name, outputs);
        // `false` ignores any stored property that this build's schema lacks.
        let mut stored = self.shape.to_terraform(&outputs, false)?;
        if let Some(stored_id) = stored.get_mut("id") {
            *stored_id = id.into();
        }
        let version = meta["version"].as_u64().unwrap_or(self.version);
        let value = self.provider.upgrade(&self.name, version, &stored).await?;
        let private = BASE64_STANDARD.decode(meta["private"].as_str().unwrap_or_default())?;
        Ok(Instance {
            value,
            private: private.into(),
        })
    }
}

/// Whether the inputs give neither the property that names the object nor a prefix for it.
fn is_unnamed(inputs: &Value, property: &str) -> bool {
    inputs[property].is_null() && inputs[format!("{property}Prefix")].is_null()
}

/// The name that was generated earlier, from a resource's old inputs. `None` if the old inputs have no name, or show
/// that the user chose it.
fn generated_name<'a>(old_inputs: &'a Value, property: &str) -> Option<&'a str> {
    if let Some(generated) = old_inputs[DEFAULTS].as_array()
        && !generated.contains(&property.into())
    {
        return None;
    }
    old_inputs[property].as_str()
}

/// The value to use as a resource's id: its `id`, `arn` or `name`, or else a placeholder. Pulumi needs an id, and not
/// every type has an `id` attribute.
fn id_of(attributes: &Value) -> &str {
    for name in ["id", "arn", "name"] {
        if let Some(id) = attributes[name].as_str()
            && !id.is_empty()
        {
            return id;
        }
    }
    "missing ID"
}
