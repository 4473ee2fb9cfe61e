//! Writes by which a service acts on the caller's behalf. The guard never sees the calls that follow, so it
//! goes by the types that are asked for.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::admit::Refusal;
use super::state::{Admission, Guard};
use crate::api::aws::AwsOperation;
use crate::api::{Call, Direction};
use crate::backend::aws::identity::Identity;
use crate::backend::aws::rules::refusals;
use crate::backend::aws::tag;
use crate::backend::json::members;
use crate::support::{leaves, pattern, squashed};

/// Matches a type anywhere in a JSON or YAML template. A macro or a nested template could bring any type.
static TYPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b\w+::\w+::\w+|\bCustom::[\w@-]+|\bTransform\b"));

fn unknown(type_name: &str) -> Refusal {
    format!(
        "nothing can tell what {type_name} would change; --allow-object {type_name} lets it through"
    )
    .into()
}

impl Guard {
    /// A stack may hold only types that the catalog serves, since one such as a queue's policy changes another object.
    pub(super) fn vet_template(&self, call: &Call) -> Result<(), Refusal> {
        let (name, template) = (
            call.operation.call(),
            call.params["TemplateBody"].as_str().unwrap_or_default(),
        );
        let unseen = call.params["TemplateURL"]
            .is_string()
            .then_some(name.as_str());
        let mut types = TYPE
            .find_iter(template)
            .map(|found| found.as_str())
            .chain(unseen);
        types
            .find(|kind| {
                self.catalog.by_cloudformation_type(kind).is_none() && !self.is_listed(kind)
            })
            .map_or(Ok(()), |kind| Err(unknown(kind)))
    }

    /// Cloud Control deletes whatever it has made, so a create needs only a way to be found.
    pub(super) async fn controlled(
        &self,
        call: &Call,
        identity: &Identity,
    ) -> Result<Admission, Refusal> {
        let type_name = call.params["TypeName"].as_str().unwrap_or_default();
        if call.operation.name() != "CreateResource" {
            let id = call.params["Identifier"].as_str().unwrap_or_default();
            let kind = self.catalog.controlled(type_name);
            let is_own = self
                .ledger
                .lock()
                .made
                .contains(&kind.id(kind.key_of(id), &call.region));
            return if is_own || self.is_listed(id) || self.is_listed(&call.operation.call()) {
                Ok(Admission::default())
            } else {
                Err(Refusal::Foreign(id.into()))
            };
        }
        let text = call.params["DesiredState"].as_str().unwrap_or_default();
        let desired: Value = serde_json::from_str(text).unwrap_or_default();
        let kind = self.catalog.controlled(type_name);
        if kind.handlers.is_none() && !self.is_listed(type_name) {
            self.vet_properties(type_name, &desired, call, identity)
                .await?;
        }
        let mut way = Admission {
            creates: true,
            object_type: Some(kind.clone()),
            ..Admission::default()
        };
        let name = kind
            .handlers
            .as_ref()
            .and_then(|handlers| desired[&handlers.identifier].as_str());
        way.free = name.map(|name| kind.id(vec![name.into()], &call.region));
        let is_marked = members(&desired).any(|(name, value)| {
            (name.ends_with("Name") || name == "Tags") && value.to_string().contains(&self.prefix)
        });
        // A patch names tags by their places, so one is added only where the program has none.
        let takes_tag = kind
            .handlers
            .as_ref()
            .and_then(|it| it.properties.get("Tags"))
            .is_some_and(|it| it.kind == "array")
            && desired.is_object()
            && desired["Tags"].is_null();
        match () {
            () if way.free.is_some() => {}
            () if is_marked => way.mark = Some(self.prefix.clone()),
            () if takes_tag && kind.tagging.is_some() => {
                let desired = tag::added(&desired, &json!({ "Tags": [{ "Key": tag::KEY, "Value": "{{ run }}" }] }), self.run_tag());
                way.tagged.insert(call.params.clone())["DesiredState"] = desired.to_string().into();
            }
            () if self.is_listed(type_name) => {}
            () => return Err(format!("a sweep could not find this {type_name} after a crash; put the case's prefix in its name or in a tag").into()),
        }
        self.claim(way, call, identity).await
    }

    /// Holds a type that the catalog lacks to the rules of its service's own create, whose parameters it mostly shares.
    async fn vet_properties(
        &self,
        type_name: &str,
        desired: &Value,
        call: &Call,
        identity: &Identity,
    ) -> Result<(), Refusal> {
        let ["AWS", service, noun] = type_name.split("::").collect::<Vec<_>>()[..] else {
            return Err(unknown(type_name));
        };
        let operation = self
            .aws()
            .api
            .by_sdk_name(service, &format!("Create{noun}"))
            .ok_or_else(|| unknown(type_name))?;
        let mut native = AwsOperation::unchecked_call(operation, &call.region, Value::Null);
        let shape = AwsOperation::of(&native)
            .ok_or_else(|| unknown(type_name))?
            .shape(Direction::Input);
        let mut params = json!({});
        for (name, value) in members(desired) {
            match shape
                .fields()
                .find(|(own, _)| squashed(own) == squashed(name))
            {
                Some((own, _)) => params[own] = value.clone(),
                // A handler makes other calls for such a property. A list of names may join it to others' objects.
                None if value.is_array() && name != "Tags"
                    || leaves(value).iter().any(|text| text.starts_with("arn:")) =>
                {
                    return Err(unknown(type_name));
                }
                None => params[name] = value.clone(),
            }
        }
        native.params = params;
        refusals::reason(&native).map_or(Ok(()), |why| {
            Err(format!("{why}; --allow-object {type_name} lets it through"))
        })?;
        self.reach(&native, None, &[], identity).await.map(drop)
    }
}
