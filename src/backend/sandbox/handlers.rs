//! Creates, reads, updates and deletes an object by its CloudFormation properties, through the calls that
//! the catalog gives for its type. Cloud Control and stacks both rest on this.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::failure::{Failure, Handled};
use super::services::Services;
use crate::api::{ApiError, is_not_found};
use crate::backend::json::items;
use crate::backend::reader::next_page;
use crate::catalog::{Fetch, Handlers, ObjectType, Property, Request, keys};
use crate::model::canonical;
use crate::support::plain_text;

pub(super) type Properties = Map<String, Value>;

/// A type that has handlers, in one region.
#[derive(Clone)]
pub(super) struct HandledType {
    object: Arc<ObjectType>,
    pub handlers: Arc<Handlers>,
    pub region: String,
}

impl HandledType {
    /// Refuses what the type's schema would, and makes up a name that is left out.
    pub fn complete(&self, model: &mut Properties) -> Handled<()> {
        self.check_names(model)?;
        for (name, property) in &self.handlers.properties {
            let complaint = match model.contains_key(name) {
                true if property.is_read_only() => "is read-only",
                false if property.required => "is required",
                false if property.generated => {
                    let made_up = format!("generated-{:012x}", rand::random::<u64>() >> 16);
                    model.insert(name.clone(), made_up.into());
                    continue;
                }
                _ => continue,
            };
            let message = format!("Model validation failed (#/{name}: {complaint})");
            let code = "ValidationException".into();
            return Err(Failure::Refused(ApiError {
                status: 400,
                code,
                message,
            }));
        }
        Ok(())
    }

    /// The catalog may hold only some of a type's properties, so one that it lacks is no mistake of the caller's.
    pub fn check_names(&self, model: &Properties) -> Handled<()> {
        let Handlers {
            properties,
            type_name,
            ..
        } = &*self.handlers;
        match model.keys().find(|name| !properties.contains_key(*name)) {
            Some(name) => Err(Failure::Gap(format!(
                "the catalog has no property {name} for {type_name}"
            ))),
            None => Ok(()),
        }
    }
}

/// The code by which a handler reports a service's error.
pub(super) fn error_code(error: &ApiError) -> &'static str {
    match &error.code {
        _ if is_not_found(error) => "NotFound",
        code if code.contains("Exists") => "AlreadyExists",
        code if code.contains("Validation") || code.contains("Malformed") => "InvalidRequest",
        _ => "GeneralServiceException",
    }
}

impl Services {
    pub(super) fn kind(&self, type_name: &str, region: &str) -> Option<HandledType> {
        let object = self.catalog.by_cloudformation_type(type_name)?.clone();
        Some(HandledType {
            handlers: object.handlers.clone()?,
            object,
            region: region.to_owned(),
        })
    }

    /// `id` is set as soon as the object exists, even if a later call then fails.
    pub(super) async fn create(
        &mut self,
        kind: &HandledType,
        model: &Properties,
        id: &mut Option<String>,
    ) -> Handled<()> {
        let properties = kind.handlers.properties.iter();
        let given = properties
            .filter_map(|(name, property)| Some((property, model.get(name)?)))
            .collect_vec();
        let params: Value = given
            .iter()
            .filter_map(|&(it, value)| Some((it.param.clone()?, value.clone())))
            .collect();
        let creation = &kind.object.created[0];
        let output = self.call(&creation.call, &kind.region, &params).await?;
        let key = keys(
            &creation.key,
            &json!({ "request": params, "answer": output }),
        )
        .concat()
        .pop();
        let id = id
            .insert(key.ok_or_else(|| Failure::Gap(format!("{} gave no key", creation.call)))?)
            .clone();
        for (property, value) in given
            .into_iter()
            .filter(|(property, _)| property.param.is_none())
        {
            self.change(kind, &id, property, &Value::Null, value)
                .await?;
        }
        Ok(())
    }

    pub(super) async fn read(
        &mut self,
        kind: &HandledType,
        id: &str,
    ) -> Handled<Option<Properties>> {
        let Some(found) = self.fetch(kind, id, &kind.handlers.read).await? else {
            return Ok(None);
        };
        let mut model = Properties::new();
        for (name, property) in &kind.handlers.properties {
            let value = match (&property.at, &property.read) {
                (_, Some(fetch)) => self.fetch(kind, id, fetch).await?.unwrap_or_default(),
                (Some(at), None) => at.pick(&found),
                (None, None) => continue,
            };
            // IAM percent-encodes its documents.
            let document = value
                .as_str()
                .filter(|_| property.kind == "object")
                .and_then(|text| {
                    let decoded = || percent_encoding::percent_decode_str(text).decode_utf8_lossy();
                    serde_json::from_str(text)
                        .or_else(|_| serde_json::from_str(&decoded()))
                        .ok()
                });
            if !canonical(&value).is_null() {
                model.insert(name.clone(), document.unwrap_or(value));
            }
        }
        Ok(Some(model))
    }

    pub(super) async fn update(
        &mut self,
        kind: &HandledType,
        id: &str,
        old: &Properties,
        new: &Properties,
    ) -> Handled<()> {
        for (name, property) in &kind.handlers.properties {
            let [old, new] = [old, new].map(|model| model.get(name).unwrap_or(&Value::Null));
            if canonical(old) != canonical(new) {
                self.change(kind, id, property, old, new).await?;
            }
        }
        Ok(())
    }

    /// Returns whether the object existed.
    pub(super) async fn delete(&mut self, kind: &HandledType, id: &str) -> Handled<bool> {
        let Some(model) = self.read(kind, id).await? else {
            return Ok(false);
        };
        for (name, property) in kind
            .handlers
            .properties
            .iter()
            .filter(|(_, it)| it.add.is_some())
        {
            self.change(
                kind,
                id,
                property,
                model.get(name).unwrap_or(&Value::Null),
                &Value::Null,
            )
            .await?;
        }
        let undeletable = || Failure::Gap("the catalog has no `delete` for it".into());
        let delete = kind.object.delete.as_ref().ok_or_else(undeletable)?;
        self.ask(kind, id, delete, &Value::Null).await.map(|_| true)
    }

    pub(super) async fn list(
        &mut self,
        kind: &HandledType,
        listing: &Fetch,
    ) -> Handled<BTreeSet<String>> {
        let (mut params, mut ids) = (listing.request.params.clone(), BTreeSet::new());
        loop {
            let output = self
                .call(&listing.request.call, &kind.region, &params)
                .await?;
            ids.extend(items(&listing.pick(&output, &[], &[])).map(plain_text));
            if !self
                .link
                .api
                .operation(&listing.request.call)
                .is_ok_and(|it| next_page(&it, &mut params, &output))
            {
                return Ok(ids);
            }
        }
    }

    async fn change(
        &mut self,
        kind: &HandledType,
        id: &str,
        property: &Property,
        old: &Value,
        new: &Value,
    ) -> Handled<()> {
        let only_in = |one: &Value, other: &Value| -> Vec<Value> {
            items(one)
                .filter(|item| !items(other).contains(item))
                .cloned()
                .collect()
        };
        let calls: Vec<_> = match (&property.add, &property.remove, &property.update) {
            (Some(add), Some(remove), _) => {
                let removals = only_in(old, new).into_iter().map(|item| (remove, item));
                removals
                    .chain(only_in(new, old).into_iter().map(|item| (add, item)))
                    .collect()
            }
            (_, Some(remove), _) if new.is_null() => vec![(remove, old.clone())],
            (_, _, Some(update)) => vec![(update, new.clone())],
            _ => Vec::new(),
        };
        for (request, value) in calls {
            self.ask(kind, id, request, &value).await?;
        }
        Ok(())
    }

    /// Sends one of the catalog's requests about an object.
    async fn ask(
        &mut self,
        kind: &HandledType,
        id: &str,
        request: &Request,
        value: &Value,
    ) -> Handled {
        let params = kind.object.params_with(request, &[id.to_owned()], value);
        self.call(&request.call, &kind.region, &params).await
    }

    async fn fetch(
        &mut self,
        kind: &HandledType,
        id: &str,
        fetch: &Fetch,
    ) -> Handled<Option<Value>> {
        match self.ask(kind, id, &fetch.request, &Value::Null).await {
            Ok(output) => {
                let found = fetch.pick(&output, &kind.object.parts, &[id.to_owned()]);
                Ok(Some(found).filter(|found| !found.is_null()))
            }
            Err(Failure::Refused(error)) if fetch.means_absent(&error) => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}
