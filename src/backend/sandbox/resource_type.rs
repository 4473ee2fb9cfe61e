//! Creates, reads, updates and deletes an object of any CloudFormation type. Cloud Control and stacks both rest on this.
//!
//! A type that has *handlers* in the catalog acts on its service's own objects. Any other type is served from its
//! schema alone, and its objects are *kept* apart from the services. A *model* here is an object's properties.

use std::sync::Arc;

use serde_json::{Value, json};

use super::failure::{Failure, Handled};
use super::generated::{Generator, fill_defaults, identifier, own_name, without_write_only};
use super::handlers::{HandledType, Properties};
use super::kept::KeptType;
use super::services::Services;
use super::type_schema::schema_with_handlers;
use crate::api::ApiError;
use crate::api::aws::ResourceSchema;
use crate::backend::json::members;
use crate::history::Flaw;

/// A CloudFormation type in one region.
#[derive(Clone)]
pub(super) struct ResourceType {
    pub schema: Arc<ResourceSchema>,
    pub region: String,
    pub handled: Option<HandledType>,
}

impl ResourceType {
    pub fn name(&self) -> &str {
        self.schema.type_name()
    }

    fn kept(&self) -> KeptType {
        let is_global = self.handled.as_ref().is_some_and(HandledType::is_global);
        KeptType {
            schema: self.schema.clone(),
            region: if is_global {
                String::new()
            } else {
                self.region.clone()
            },
            is_shared: self.handled.is_some(),
        }
    }

    /// Whether the type supports `create`, `read`, `update`, `delete` or `list`.
    pub fn supports(&self, action: &str) -> bool {
        match &self.handled {
            Some(handled) => action != "list" || handled.handlers.list.is_some(),
            None => self.schema.has_handler(action),
        }
    }

    /// Makes up the names that the catalog marks as `generated`, where the model has none.
    pub fn generate_names(&self, model: &mut Value) {
        if let Some(handled) = &self.handled
            && let Some(model) = model.as_object_mut()
        {
            handled.generate_names(model);
        }
    }
}

impl Services {
    /// Looks up a CloudFormation type. `None` if it has neither a schema nor handlers in the catalog.
    pub(super) fn resource_type(&self, type_name: &str, region: &str) -> Option<ResourceType> {
        let published = self.schemas.get(type_name);
        let handled = self.handled_type(type_name, region);
        let schema = match &handled {
            Some(handled) => Arc::new(schema_with_handlers(
                published.as_deref(),
                &handled.handlers,
            )),
            None => published?,
        };
        Some(ResourceType {
            schema,
            region: region.to_owned(),
            handled,
        })
    }

    /// Creates an object. `id` is set as soon as the object exists, even if a later call then fails.
    pub(super) async fn create_resource(
        &mut self,
        kind: &ResourceType,
        model: &Value,
        id: &mut Option<String>,
    ) -> Handled<()> {
        if let Some(handled) = &kind.handled {
            self.create(handled, &properties_of(model), id).await?;
            self.keep_unhandled(kind, handled, id.as_deref().unwrap_or_default(), model);
            return Ok(());
        }
        let model = self.completed(kind, model);
        let Some(new_id) = identifier(&kind.schema, &model) else {
            return Err(Failure::Gap(format!(
                "it cannot identify a {}",
                kind.name()
            )));
        };
        if self.kept.get(&kind.kept(), &new_id).is_some() {
            return Err(Failure::Refused(ApiError {
                status: 400,
                code: "AlreadyExistsException".into(),
                message: format!("{new_id} already exists"),
            }));
        }
        self.kept.put(
            &kind.kept(),
            &new_id,
            without_write_only(&kind.schema, model),
        );
        *id = Some(new_id);
        Ok(())
    }

    /// An object's properties, without the write-only ones. `None` if there is no such object.
    pub(super) async fn read_resource(
        &mut self,
        kind: &ResourceType,
        id: &str,
    ) -> Handled<Option<Value>> {
        let Some(handled) = &kind.handled else {
            return Ok(self.kept.get(&kind.kept(), id).cloned());
        };
        let Some(mut model) = self.read(handled, id).await? else {
            // The object may have been deleted through its service.
            self.kept.remove(&kind.kept(), id);
            return Ok(None);
        };
        model.extend(
            self.kept
                .get(&kind.kept(), id)
                .map(properties_of)
                .unwrap_or_default(),
        );
        Ok(Some(model.into()))
    }

    /// Takes an object from its `old` properties to its `new` ones. Returns whether the object existed.
    pub(super) async fn update_resource(
        &mut self,
        kind: &ResourceType,
        id: &str,
        old: &Value,
        new: &Value,
    ) -> Handled<bool> {
        if let Some(handled) = &kind.handled {
            self.update(handled, id, &properties_of(old), &properties_of(new))
                .await?;
            self.keep_unhandled(kind, handled, id, new);
            return Ok(true);
        }
        if self.kept.get(&kind.kept(), id).is_none() {
            return Ok(false);
        }
        let model = self.completed(kind, new);
        self.kept
            .put(&kind.kept(), id, without_write_only(&kind.schema, model));
        Ok(true)
    }

    /// Deletes an object. Returns whether the object existed.
    pub(super) async fn delete_resource(&mut self, kind: &ResourceType, id: &str) -> Handled<bool> {
        let Some(handled) = &kind.handled else {
            return Ok(self.kept.remove(&kind.kept(), id));
        };
        let existed = self.delete(handled, id).await?;
        self.kept.remove(&kind.kept(), id);
        Ok(existed)
    }

    /// The identifier of each object of a type, in order, with the properties that make up the identifier. A kept
    /// object is listed only if it has every property of `filter`.
    pub(super) async fn list_resources(
        &mut self,
        kind: &ResourceType,
        filter: &Value,
    ) -> Handled<Vec<(String, Value)>> {
        let mut listed = Vec::new();
        if let Some(handled) = &kind.handled
            && let Some(listing) = &handled.handlers.list
        {
            for id in self.list(handled, listing).await? {
                let brief = json!({ &handled.handlers.identifier: id });
                listed.push((id, brief));
            }
            return Ok(listed);
        }
        for (id, model) in self.kept.of_type(&kind.kept()) {
            if members(filter).all(|(name, wanted)| model[name] == *wanted) {
                let mut brief = properties_of(model);
                brief.retain(|name, _| {
                    kind.schema
                        .primary_identifier
                        .iter()
                        .any(|path| path[0] == *name)
                });
                listed.push((id.to_owned(), brief.into()));
            }
        }
        Ok(listed)
    }

    /// Why a response about this object may not be the one that AWS gives.
    pub(super) fn flaw_of_resource(&self, kind: &ResourceType, id: &str) -> Option<Flaw> {
        let type_name = kind.name();
        let kept = self.kept.get(&kind.kept(), id);
        if kind.handled.is_some() {
            let (name, _) = members(kept?).next()?;
            return Some(Flaw::broken(format!(
                "Cloud Control does not pass the {name} of a {type_name} on to its service"
            )));
        }
        let Some(model) = kept else {
            let is_known_to_services = id.split('|').all(|part| self.has_seen(part));
            let assumption = format!(
                "no {type_name} that Cloud Control was asked for was made through its service"
            );
            return is_known_to_services.then(|| Flaw::guessed(assumption));
        };
        // The schema does not say whether a name must be unique where it is no part of the identifier.
        let name = own_name(&kind.schema, model)?;
        let mut others = self.kept.of_type(&kind.kept());
        others.retain(|(other_id, _)| *other_id != id);
        let is_shared = others
            .iter()
            .any(|(_, other)| own_name(&kind.schema, other) == Some(name));
        let is_in_identifier = id.split('|').any(|part| part == name);
        (is_shared && !is_in_identifier)
            .then(|| Flaw::guessed(format!("two of {type_name} can have the same name")))
    }

    /// A model with its defaults, its identifier and its read-only properties.
    fn completed(&self, kind: &ResourceType, model: &Value) -> Value {
        let mut model = model.clone();
        fill_defaults(kind.schema.root(), &mut model);
        let generator = Generator {
            schema: &kind.schema,
            account: self.link.account(),
            region: &kind.region,
        };
        generator.fill(&mut model);
        model
    }

    /// Keeps the readable properties that the type's handlers lack.
    fn keep_unhandled(
        &mut self,
        kind: &ResourceType,
        handled: &HandledType,
        id: &str,
        model: &Value,
    ) {
        let mut unhandled = properties_of(&without_write_only(&kind.schema, model.clone()));
        unhandled.retain(|name, _| !handled.handlers.properties.contains_key(name));
        self.kept.put(&kind.kept(), id, unhandled.into());
    }
}

fn properties_of(model: &Value) -> Properties {
    model.as_object().cloned().unwrap_or_default()
}
