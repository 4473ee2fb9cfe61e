//! Finds the store's objects by their paths, for an API in which every call gives the path of its object.
//!
//! Such an object has its path as its id, and lives under the nearest object whose path its own starts with.

use serde_json::Value;

use super::object::Object;
use super::store::Store;
use crate::backend::json::members;

impl Store {
    /// The index of the newest object that has had this path, deleted or not.
    fn latest_at(&self, service: &str, path: &str) -> Option<usize> {
        self.objects.maybe_named(path).into_iter().rfind(|&index| {
            let object = &self.objects[index];
            object.service == service && object.id == path
        })
    }

    fn live_at(&self, service: &str, path: &str) -> Option<usize> {
        let latest = self.latest_at(service, path);
        latest.filter(|&index| !self.is_gone(&self.objects[index]))
    }

    pub fn at(&self, service: &str, path: &str) -> Option<Value> {
        let object = &self.objects[self.live_at(service, path)?];
        Some(Value::Object(object.members.clone().into_iter().collect()))
    }

    /// Whether an object at this path, or above it, has been deleted and not made again. What went with an earlier object
    /// of its parent's path does not count.
    pub fn has_deleted_at(&self, service: &str, path: &str) -> bool {
        let mut latest = upwards(path).filter_map(|path| self.latest_at(service, path));
        latest.any(|index| {
            let object = &self.objects[index];
            object.is_deleted
                && object
                    .parent
                    .is_none_or(|parent| !self.is_gone(&self.objects[parent]))
        })
    }

    /// The paths of a service's objects, the oldest first.
    pub fn paths_in(&self, service: &str) -> impl Iterator<Item = &str> {
        let live = self
            .objects
            .iter()
            .filter(move |object| object.service == service && !self.is_gone(object));
        live.map(|object| object.id.as_str())
    }

    /// Makes or replaces the object at a path.
    pub fn put_at(&mut self, service: &str, path: &str, body: &Value) {
        let members = members(body)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        if let Some(index) = self.live_at(service, path) {
            self.objects[index].members = members;
            return;
        }
        let parent = upwards(path).find_map(|above| self.live_at(service, above));
        self.objects.push(Object {
            service: service.into(),
            id: path.into(),
            members,
            parent,
            ..Object::default()
        });
    }

    /// Deletes the object at a path, with all that lies under it.
    pub fn delete_at(&mut self, service: &str, path: &str) {
        if let Some(index) = self.live_at(service, path) {
            self.objects[index].is_deleted = true;
        }
    }
}

/// A path, and then each path above it.
fn upwards(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}
