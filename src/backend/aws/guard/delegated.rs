//! Vets writes to CloudFormation and Cloud Control, which make further calls on the caller's behalf. The guard never
//! sees those calls, so it judges the resource types that the write asks for.
//!
//! An `Admission` is the guard's permission for one write, and says how a sweep can find what the write makes. *Listed*
//! means allowed with `--allow-object`. A type's *handlers* are the calls, given in its catalog entry, by which Cloud
//! Control acts on it. The *native* create is the call to the type's own service, such as `iam:CreateRole`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::admit::Refusal;
use super::state::{Admission, Guard};
use crate::api::aws::{AwsOperation, Typed};
use crate::api::{Call, Direction};
use crate::backend::aws::identity::Identity;
use crate::backend::aws::rules::refusals;
use crate::backend::aws::tag;
use crate::backend::json::members;
use crate::catalog::ObjectType;
use crate::support::{leaves, pattern, squashed};

/// Matches a type anywhere in a JSON or YAML template. A macro or a nested template could bring any type.
static TYPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b\w+::\w+::\w+|\bCustom::[\w@-]+|\bTransform\b"));

/// The refusal of a CloudFormation type whose effects the guard cannot predict.
fn unknown(type_name: &str) -> Refusal {
    format!(
        "nothing can tell what {type_name} would change; --allow-object {type_name} lets it through"
    )
    .into()
}

impl Guard {
    /// Refuses a CloudFormation call if its template has a type that is neither in the catalog nor listed with
    /// `--allow-object`. An unknown type, such as a queue's policy, may change another object.
    pub(super) fn vet_template(&self, call: &Call) -> Result<(), Refusal> {
        let name = call.operation.call();
        let template = call.params["TemplateBody"].as_str().unwrap_or_default();
        let mut types = Vec::from_iter(TYPE.find_iter(template).map(|found| found.as_str()));
        // A template at a URL cannot be seen, so the call itself has to be listed.
        if call.params["TemplateURL"].is_string() {
            types.push(&name);
        }
        for type_name in types {
            if self.catalog.by_cloudformation_type(type_name).is_none()
                && !self.is_listed(type_name)
            {
                return Err(unknown(type_name));
            }
        }
        Ok(())
    }

    /// Decides whether a write to Cloud Control may be sent. Unless the write is a create, the case must have made its
    /// object, or the user must have listed the object or the call with `--allow-object`.
    pub(super) async fn cloud_control_admission(
        &self,
        call: &Call,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        let type_name = call.params["TypeName"].as_str().unwrap_or_default();
        if call.operation.name() == "CreateResource" {
            return self.admit_resource(type_name, call, identity).await;
        }
        let id = call.params["Identifier"].as_str().unwrap_or_default();
        let kind = self.catalog.controlled(type_name);
        let object = kind.id(kind.key_of(id), &call.region);
        let is_own = self.ledger.lock().made.contains(&object);
        if is_own || self.is_listed(id) || self.is_listed(&call.operation.call()) {
            Ok(Admission::default())
        } else {
            Err(Refusal::Foreign(id.into()))
        }
    }

    /// Admits a `CreateResource` if a sweep could find the object: by its identifier, by the case's prefix, or by the
    /// run's tag. No undo has to be known, since Cloud Control can delete whatever it has made. A type that is listed
    /// needs none of the three. The create is also refused if `vet_properties` rejects it, or its name is in use.
    async fn admit_resource(
        &self,
        type_name: &str,
        call: &Call,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        let text = call.params["DesiredState"].as_str().unwrap_or_default();
        let desired: Value = serde_json::from_str(text).unwrap_or_default();
        let kind = self.catalog.controlled(type_name);
        if kind.handlers.is_none() && !self.is_listed(type_name) {
            self.vet_properties(type_name, &desired, call, identity)
                .await?;
        }
        let mut admission = Admission {
            creates: true,
            object_type: Some(kind.clone()),
            ..Admission::default()
        };
        if let Some(handlers) = &kind.handlers
            && let Some(name) = desired[&handlers.identifier].as_str()
        {
            admission.free = Some(kind.id(vec![name.into()], &call.region));
        } else if self.has_prefix_in_name_or_tag(&desired) {
            admission.mark = Some(self.prefix.clone());
        } else if takes_run_tag(&kind, &desired) {
            let add = json!({ "Tags": [{ "Key": tag::KEY, "Value": "{{ run }}" }] });
            let mut params = call.params.clone();
            params["DesiredState"] = tag::added(&desired, &add, self.run_tag())
                .to_string()
                .into();
            admission.tagged = Some(params);
        } else if !self.is_listed(type_name) {
            return Err(Refusal::Other(format!(
                "a sweep could not find this {type_name} after a crash; \
                 put the case's prefix in its name or in a tag"
            )));
        }
        // Check that no existing object has the name.
        self.claim(admission, call, identity).await
    }

    fn has_prefix_in_name_or_tag(&self, desired: &Value) -> bool {
        members(desired).any(|(name, value)| {
            (name.ends_with("Name") || name == "Tags") && value.to_string().contains(&self.prefix)
        })
    }

    /// Vets a `CreateResource` of a type that has no handlers in the catalog. The properties are turned into the
    /// service's own create call, which mostly has the same parameters, and that call is checked for refused settings
    /// and for objects that are not the case's.
    async fn vet_properties(
        &self,
        type_name: &str,
        desired: &Value,
        call: &Call,
        identity: &Identity,
    ) -> Result<(), Refusal> {
        let Some(native) = self.native_create(type_name, desired, &call.region) else {
            return Err(unknown(type_name));
        };
        if let Some(why) = refusals::reason(&native) {
            return Err(format!("{why}; --allow-object {type_name} lets it through").into());
        }
        // Fails if the call refers to someone else's object. The create has no catalog entry, hence no type and no key.
        self.reach(&native, None, &[], identity).await?;
        Ok(())
    }

    /// The call to a type's own service that would make an object with these properties. `None` if the type is not
    /// `AWS::Service::Noun`, the service has no `CreateNoun`, or `as_params` rejects a property.
    fn native_create(&self, type_name: &str, desired: &Value, region: &str) -> Option<Call> {
        let ["AWS", service, noun] = type_name.split("::").collect::<Vec<_>>()[..] else {
            return None;
        };
        let operation = self
            .aws()
            .api
            .by_sdk_name(service, &format!("Create{noun}"))?;
        let mut native = AwsOperation::unchecked_call(operation, region, Value::Null);
        let input = AwsOperation::of(&native)?.shape(Direction::Input);
        native.params = as_params(desired, input)?;
        Some(native)
    }
}

/// Whether the run's tag can be added to an object's properties. A later JSON Patch refers to tags by their indexes, so
/// the run's tag is added only if the program gives no tags.
fn takes_run_tag(kind: &ObjectType, desired: &Value) -> bool {
    let Some(handlers) = &kind.handlers else {
        return false;
    };
    let tags = handlers.properties.get("Tags");
    kind.tagging.is_some()
        && tags.is_some_and(|tags| tags.kind == "array")
        && desired.is_object()
        && desired["Tags"].is_null()
}

/// An object's properties as the parameters of its service's create. Returns `None` if a property that the create
/// lacks could change another object.
fn as_params(desired: &Value, input: Typed<'_>) -> Option<Value> {
    let mut params = json!({});
    for (name, value) in members(desired) {
        let same = input
            .fields()
            .find(|(member, _)| squashed(member) == squashed(name));
        if let Some((member, _)) = same {
            params[member] = value.clone();
            continue;
        }
        // A handler makes other calls for such a property. A list of names may join the object to others' objects.
        let is_list = value.is_array() && name != "Tags";
        if is_list || leaves(value).iter().any(|text| text.starts_with("arn:")) {
            return None;
        }
        params[name] = value.clone();
    }
    Some(params)
}
