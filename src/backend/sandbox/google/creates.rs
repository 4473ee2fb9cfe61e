//! Creates and deletes, and how a new object gets its resource name.

use serde_json::{Value, json};

use super::corrections;
use super::serving::{Serving, already_exists, not_found, split};
use crate::api::google::{GoogleOperation, Typed};
use crate::backend::json::members;
use crate::backend::sandbox::failure::Handled;
use crate::backend::sandbox::seeded::uuid;
use crate::support::squashed;
use crate::vocabulary::stem;

impl Serving<'_> {
    pub(super) fn create(&mut self) -> Handled {
        let reader = self.reader().unwrap_or_else(|| self.operation.clone());
        let mut object = self.unwrapped(reader.output());
        let mut given_name = None;
        if !self.operation.method().ends_with_parameter() {
            let mut id = self.id_beside(&object);
            if id.is_none()
                && let Some((member, within)) = self.id_within(&object, &reader)
            {
                if member == "name" {
                    given_name = object["name"].as_str().map(str::to_owned);
                }
                id = Some(within);
            }
            self.name_new_object(id, &reader);
        }
        if self.store.has_deleted_at(self.service, split(&self.name).0) {
            return Err(not_found(split(&self.name).0));
        }
        if self.store.at(self.service, &self.name).is_some() {
            return Err(already_exists(&self.name));
        }
        // A `name` that did not give the id is replaced by the resource name, in an API that reads by that.
        if reader.method().path.contains("{+name}") && given_name.is_none() {
            object["name"] = Value::Null;
        }
        self.fill(&mut object, &reader, given_name.as_deref());
        if let Some(members) = object.as_object_mut() {
            members.retain(|_, value| !value.is_null());
        }
        Ok(self.save(object))
    }

    pub(super) fn delete(&mut self) -> Handled {
        self.take_name_from_query();
        self.object()?;
        self.store.delete_at(self.service, &self.name);
        Ok(json!({}))
    }

    /// Adds the query's `name` to the resource name, for a method that is called at its collection.
    pub(super) fn take_name_from_query(&mut self) {
        if let Some(name) = self.text("name")
            && !self.operation.method().ends_with_parameter()
        {
            self.name = format!("{}/{name}", self.name);
        }
    }

    /// The object in the request's body, which may wrap it beside an id or a mask. `shape` is the object's.
    pub(super) fn unwrapped(&self, shape: Typed<'_>) -> Value {
        let request = self.operation.body();
        let mut wrappers = request
            .fields()
            .filter(|(_, field)| field.name() == shape.name());
        match wrappers.next() {
            Some((member, _))
                if request.name().ends_with("Request") && request.name() != shape.name() =>
            {
                self.body
                    .get(member)
                    .filter(|object| object.is_object())
                    .cloned()
                    .unwrap_or(json!({}))
            }
            _ => self.body.clone(),
        }
    }

    /// The id that the query or a wrapper asks for.
    fn id_beside(&self, object: &Value) -> Option<String> {
        let wrapper = if self.body == *object {
            &Value::Null
        } else {
            &self.body
        };
        let kind = stem(split(&self.name).1);
        let ids = self.query().chain(members(wrapper)).filter(|(name, id)| {
            let is_id = name.ends_with("Id") || ["id", "name"].contains(&name.as_str());
            is_id
                && !["requestId", "parentId"].contains(&name.as_str())
                && id.as_str().is_some_and(|id| !id.is_empty())
        });
        let (_, id) = ids.max_by_key(|(name, _)| squashed(name).starts_with(&kind))?;
        Some(self.without_collection(id.as_str()?).into())
    }

    /// The member of the object that holds its id, with that id. The member is named after the collection or the last
    /// parameter of the read, perhaps within a reference or `metadata`, or else is `name`.
    fn id_within(&self, object: &Value, reader: &GoogleOperation) -> Option<(String, String)> {
        let kind = stem(split(&self.name).1);
        let parameter = reader
            .method()
            .path
            .rsplit(['{', '+'])
            .next()?
            .trim_end_matches('}');
        let references =
            members(object).filter(|(name, _)| name.ends_with("Reference") || *name == "metadata");
        let mut candidates: Vec<_> = members(object).collect();
        candidates.extend(references.flat_map(|(_, reference)| members(reference)));
        let by_parameter = if parameter.ends_with("Id") {
            parameter
        } else {
            "name"
        };
        let wanted = [squashed(by_parameter), "name".into(), format!("{kind}id")];
        wanted.iter().find_map(|wanted| {
            let (member, id) = candidates
                .iter()
                .find(|(member, _)| squashed(member) == *wanted)?;
            let id = id.as_str().filter(|id| !id.is_empty())?;
            Some(((*member).clone(), self.without_collection(id).into()))
        })
    }

    /// The id in a text that may be a whole resource name. An id may have slashes of its own.
    fn without_collection<'t>(&self, text: &'t str) -> &'t str {
        let collection = format!("/{}/", split(&self.name).1);
        match text.split_once(&collection) {
            Some((_, id)) if self.service != "storage" => id,
            _ => text,
        }
    }

    /// Makes the call be about a new object of its collection, with this id or else a made-up one.
    fn name_new_object(&mut self, id: Option<String>, reader: &GoogleOperation) {
        // A setting is read at the path that creates it.
        let is_setting = reader.method().short_name() == "get"
            && !reader.method().ends_with_parameter()
            && id.is_none();
        if is_setting {
            return;
        }
        let collection = self.name.clone();
        let is_made_up = id.is_none();
        self.name = format!("{collection}/{}", id.unwrap_or_else(uuid));
        let template = corrections::id_in(self.service, &collection);
        let id = match template.map(|template| self.with_placeholders_filled(template)) {
            Some(Value::String(id)) => id,
            _ if is_made_up => self.number(),
            _ => return,
        };
        self.name = format!("{collection}/{id}");
    }
}
