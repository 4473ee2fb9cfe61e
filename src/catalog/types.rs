//! The object types that a case knows. The built-in ones are data, in `catalog.yaml`.

use std::sync::Arc;

use indexmap::IndexMap;

use super::cloud_control;
use super::object_type::ObjectType;
use super::ties::Ties;

#[derive(Clone, Default)]
pub struct Catalog {
    types: IndexMap<String, Arc<ObjectType>>,
    pub ties: Arc<Ties>,
}

impl Catalog {
    pub const BUILT_IN: &str = include_str!("catalog.yaml");
    pub const FOR_UNDOING: &str = include_str!("undo.yaml");

    /// Adds an entry, replacing any entry of the same name, and returns the new entry.
    pub fn insert(&mut self, object_type: impl Into<Arc<ObjectType>>) -> Arc<ObjectType> {
        let shared = object_type.into();
        self.types.insert(shared.name.clone(), shared.clone());
        shared
    }

    /// The catalog with these ties in place of its own.
    pub fn with_ties(self, ties: &Ties) -> Self {
        Self {
            ties: Arc::new(ties.clone()),
            ..self
        }
    }

    /// Whether the checks can see what a resource of this type holds.
    pub fn covers(&self, resource_type: &str) -> bool {
        self.types()
            .any(|object_type| object_type.holders.contains_key(resource_type))
    }

    pub fn is_created_by(&self, call: &str) -> bool {
        self.types()
            .flat_map(|object_type| &object_type.created)
            .any(|creation| creation.call == call)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<ObjectType>> {
        self.types.get(name)
    }

    pub fn by_cloudformation_type(&self, name: &str) -> Option<&Arc<ObjectType>> {
        self.types()
            .find(|object_type| object_type.cloudformation_type() == Some(name))
    }

    /// The entry for a CloudFormation type, or else one that reads its objects through Cloud Control.
    pub fn controlled(&self, type_name: &str) -> Arc<ObjectType> {
        let known = self.by_cloudformation_type(type_name).cloned();
        known.unwrap_or_else(|| cloud_control::object_type(type_name).into())
    }

    pub fn types(&self) -> impl Iterator<Item = &Arc<ObjectType>> {
        self.types.values()
    }
}
