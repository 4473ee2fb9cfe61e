//! Creates, reads, updates and deletes an object by its CloudFormation properties, through the calls that
//! the catalog gives for its type.
//!
//! Those calls are the type's *handlers*. A *model* here is an object's properties. A `Fetch` is a read with a query
//! that picks a value from its response. A `Handled` result fails with an API error, or with a *gap*, which is a call
//! that AWS could serve and the sandbox cannot.

use std::collections::BTreeSet;
use std::sync::Arc;

use rand::RngExt;
use serde_json::{Map, Value, json};

use super::failure::{Failure, Handled};
use super::seeded::random;
use super::services::Services;
use crate::api::ApiError;
use crate::backend::json::items;
use crate::backend::reader::next_page;
use crate::catalog::{Fetch, Handlers, ObjectType, Property, Request, keys};
use crate::model::canonical;
use crate::support::plain_text;
use crate::vocabulary::ErrorClass;

pub(super) type Properties = Map<String, Value>;

/// A type that has handlers, in one region.
#[derive(Clone)]
pub(super) struct HandledType {
    object: Arc<ObjectType>,
    pub handlers: Arc<Handlers>,
    region: String,
}

impl HandledType {
    pub fn is_global(&self) -> bool {
        self.object.global
    }

    /// Makes up a value for each missing property that the catalog marks as `generated`.
    pub fn generate_names(&self, model: &mut Properties) {
        for (name, property) in &self.handlers.properties {
            if property.generated && !model.contains_key(name) {
                let made_up = format!("generated-{:012x}", random().random::<u64>() >> 16);
                model.insert(name.clone(), made_up.into());
            }
        }
    }
}

/// The code by which a handler reports a service's error.
pub(super) fn error_code(error: &ApiError) -> &'static str {
    let is_invalid = error.code.contains("Validation") || error.code.contains("Malformed");
    match error.class() {
        ErrorClass::NotFound => "NotFound",
        ErrorClass::NameInUse => "AlreadyExists",
        _ if is_invalid => "InvalidRequest",
        _ => "GeneralServiceException",
    }
}

impl Services {
    /// Looks up a CloudFormation type in the catalog. `None` if the type is missing, or has no handlers.
    pub(super) fn handled_type(&self, type_name: &str, region: &str) -> Option<HandledType> {
        let object = self.catalog.by_cloudformation_type(type_name)?.clone();
        Some(HandledType {
            handlers: object.handlers.clone()?,
            object,
            region: region.to_owned(),
        })
    }

    /// Creates an object. `id` is set as soon as the object exists, even if a later call then fails.
    pub(super) async fn create(
        &mut self,
        kind: &HandledType,
        model: &Properties,
        id: &mut Option<String>,
    ) -> Handled<()> {
        // A property that the create has no parameter for is set afterwards, as an update would set it.
        let mut params = json!({});
        let mut set_later = Vec::new();
        for (name, property) in &kind.handlers.properties {
            let Some(value) = model.get(name) else {
                continue;
            };
            match &property.param {
                Some(param) => params[param] = value.clone(),
                None => set_later.push((property, value)),
            }
        }

        let creation = &kind.object.created[0];
        let output = self.call(&creation.call, &kind.region, &params).await?;
        let exchange = json!({ "request": params, "answer": output });
        // A type with handlers has a key of one part, and a create makes one object.
        let Some(key) = keys(&creation.key, &exchange).concat().pop() else {
            return Err(Failure::Gap(format!("{} gave no key", creation.call)));
        };
        *id = Some(key.clone());
        for (property, value) in set_later {
            self.change(kind, &key, property, &Value::Null, value)
                .await?;
        }
        Ok(())
    }

    /// An object's properties, without the empty and the write-only ones. `None` if there is no such object.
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
            let mut value = match (&property.at, &property.read) {
                (_, Some(fetch)) => self.fetch(kind, id, fetch).await?.unwrap_or_default(),
                (Some(place), None) => place.pick(&found),
                (None, None) => continue,
            };
            if canonical(&value).is_null() {
                continue;
            }
            if property.kind == "object"
                && let Some(document) = value.as_str().and_then(parse_document)
            {
                value = document;
            }
            model.insert(name.clone(), value);
        }
        Ok(Some(model))
    }

    /// Makes the calls that change each property whose value differs between `old` and `new`.
    pub(super) async fn update(
        &mut self,
        kind: &HandledType,
        id: &str,
        old: &Properties,
        new: &Properties,
    ) -> Handled<()> {
        for (name, property) in &kind.handlers.properties {
            let old = old.get(name).unwrap_or(&Value::Null);
            let new = new.get(name).unwrap_or(&Value::Null);
            if canonical(old) != canonical(new) {
                self.change(kind, id, property, old, new).await?;
            }
        }
        Ok(())
    }

    /// Empties an object's collections and then deletes it. Returns whether the object existed.
    pub(super) async fn delete(&mut self, kind: &HandledType, id: &str) -> Handled<bool> {
        let Some(model) = self.read(kind, id).await? else {
            return Ok(false);
        };
        for (name, property) in &kind.handlers.properties {
            if property.add.is_some() {
                let held = model.get(name).unwrap_or(&Value::Null);
                self.change(kind, id, property, held, &Value::Null).await?;
            }
        }
        let Some(delete) = &kind.object.delete else {
            return Err(Failure::Gap("the catalog has no `delete` for it".into()));
        };
        self.ask(kind, id, delete, &Value::Null).await?;
        Ok(true)
    }

    /// The identifiers on every page of a listing.
    pub(super) async fn list(
        &mut self,
        kind: &HandledType,
        listing: &Fetch,
    ) -> Handled<BTreeSet<String>> {
        let call = &listing.request.call;
        let mut params = listing.request.params.clone();
        let mut ids = BTreeSet::new();
        loop {
            let output = self.call(call, &kind.region, &params).await?;
            // A listing of the whole type is about no one object, so it has no key parts to fill in.
            ids.extend(items(&listing.pick(&output, &[], &[])).map(plain_text));
            let operation = self.link.api.operation(call);
            let has_more =
                operation.is_ok_and(|operation| next_page(&operation, &mut params, &output));
            if !has_more {
                return Ok(ids);
            }
        }
    }

    /// Makes the calls that take one property of an object from its old value to its new one. A list is changed item by
    /// item with `remove` and `add`. Any other property is unset with `remove`, or set with `update`. Nothing is sent
    /// if the catalog has no such call.
    async fn change(
        &mut self,
        kind: &HandledType,
        id: &str,
        property: &Property,
        old: &Value,
        new: &Value,
    ) -> Handled<()> {
        if let Some(add) = &property.add
            && let Some(remove) = &property.remove
        {
            for item in items_only_in(old, new) {
                self.ask(kind, id, remove, item).await?;
            }
            for item in items_only_in(new, old) {
                self.ask(kind, id, add, item).await?;
            }
        } else if let Some(remove) = &property.remove
            && new.is_null()
        {
            self.ask(kind, id, remove, old).await?;
        } else if let Some(update) = &property.update {
            self.ask(kind, id, update, new).await?;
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

    /// Makes one of the catalog's reads of an object. `None` if what it reads is absent.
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

/// Parses a document that a service gives as text. IAM percent-encodes its documents.
fn parse_document(text: &str) -> Option<Value> {
    if let Ok(document) = serde_json::from_str(text) {
        return Some(document);
    }
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    serde_json::from_str(&decoded).ok()
}

/// The items of one list that the other lacks.
fn items_only_in<'a>(list: &'a Value, other: &Value) -> Vec<&'a Value> {
    items(list)
        .filter(|&item| !items(other).any(|known| known == item))
        .collect()
}
