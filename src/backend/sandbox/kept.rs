//! The properties that Cloud Control keeps itself, because no service of the sandbox has them.
//!
//! For a type with no handlers in the catalog, those are all the readable properties of an object. For a type with
//! handlers, they are only the properties that the handlers lack.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::generated::{own_name, service_prefix};
use crate::api::aws::ResourceSchema;
use crate::api::{Call, Reply, is_not_found};
use crate::history::Flaw;
use crate::support::leaves;

#[derive(Default)]
pub(super) struct Kept {
    objects: BTreeMap<Key, KeptObject>,
}

/// The type and the region that an object is kept under.
#[derive(Clone)]
pub(super) struct KeptType {
    pub schema: Arc<ResourceSchema>,
    /// This is empty for a type whose objects belong to no region.
    pub region: String,
    /// Whether the type's service has the objects too.
    pub is_shared: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    type_name: String,
    region: String,
    id: String,
}

struct KeptObject {
    kind: KeptType,
    model: Value,
}

impl Key {
    fn new(kind: &KeptType, id: &str) -> Self {
        Self {
            type_name: kind.schema.type_name().to_owned(),
            region: kind.region.clone(),
            id: id.to_owned(),
        }
    }
}

impl Kept {
    pub fn get(&self, kind: &KeptType, id: &str) -> Option<&Value> {
        Some(&self.objects.get(&Key::new(kind, id))?.model)
    }

    pub fn put(&mut self, kind: &KeptType, id: &str, model: Value) {
        let object = KeptObject {
            kind: kind.clone(),
            model,
        };
        self.objects.insert(Key::new(kind, id), object);
    }

    /// Forgets an object, and returns whether it was there.
    pub fn remove(&mut self, kind: &KeptType, id: &str) -> bool {
        self.objects.remove(&Key::new(kind, id)).is_some()
    }

    /// The identifier and the properties of each object of a type, in the order of the identifiers.
    pub fn of_type(&self, kind: &KeptType) -> Vec<(&str, &Value)> {
        let first = Key::new(kind, "");
        let is_of_type = |key: &Key| key.type_name == first.type_name && key.region == first.region;
        let objects = self.objects.iter().filter(|(key, _)| is_of_type(key));
        objects
            .map(|(key, object)| (key.id.as_str(), &object.model))
            .collect()
    }

    /// One line for each object that only Cloud Control has.
    pub fn holdings(&self) -> impl Iterator<Item = String> {
        let unshared = self.unshared();
        unshared.map(|(key, _)| format!("cloudcontrol {} {}", key.type_name, key.id))
    }

    /// The flaw in a service's "not found" for an object that only Cloud Control has. AWS would have found the object.
    pub fn flaw_in(&self, call: &Call, reply: &Reply) -> Option<Flaw> {
        if !reply.error().is_some_and(is_not_found) {
            return None;
        }
        let texts = leaves(&call.params);
        for (key, object) in self.unshared() {
            let schema = &object.kind.schema;
            let names = [
                Some(key.id.as_str()),
                own_name(schema, &object.model),
                object.model["Arn"].as_str(),
            ];
            let is_named = names.iter().flatten().any(|name| texts.contains(name));
            if is_named && service_prefix(schema) == call.signing_name {
                let operation = call.operation.call();
                let type_name = &key.type_name;
                return Some(Flaw::broken(format!(
                    "{operation} does not see the {type_name} that Cloud Control made"
                )));
            }
        }
        None
    }

    fn unshared(&self) -> impl Iterator<Item = (&Key, &KeptObject)> {
        self.objects
            .iter()
            .filter(|(_, object)| !object.kind.is_shared)
    }
}
