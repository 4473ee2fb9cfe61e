//! One call while the sandbox serves it.

use serde_json::{Value, json};

use super::corrections;
use crate::api::ApiOperation;
use crate::api::google::{self, GoogleOperation, Segment};
use crate::backend::json::members;
use crate::backend::sandbox::failure::{Failure, Handled};
use crate::backend::sandbox::modelled::Store;
use crate::history::Flaw;

pub(super) struct Serving<'a> {
    pub store: &'a mut Store,
    pub operation: &'a GoogleOperation,
    pub service: &'a str,
    pub params: &'a Value,
    /// The request's body, as a server keeps it.
    pub body: Value,
    /// The resource name of what the call is about.
    pub name: String,
    pub flaws: Vec<Flaw>,
}

pub(super) fn not_found(name: &str) -> Failure {
    Failure::Refused(google::error(
        "NotFound",
        format!("The resource '{name}' was not found"),
    ))
}

pub(super) fn already_exists(name: &str) -> Failure {
    let message = format!("The resource '{name}' already exists");
    Failure::Refused(google::error("AlreadyExists", message))
}

/// A resource name's collection and its last segment.
pub(super) fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

impl<'a> Serving<'a> {
    pub fn new(store: &'a mut Store, operation: &'a GoogleOperation, params: &'a Value) -> Self {
        let service = &*operation.document.service;
        let mut serving = Self {
            name: resolved(store, service, operation.resource_path(params)),
            store,
            operation,
            service,
            params,
            body: params
                .get("body")
                .filter(|body| body.is_object())
                .cloned()
                .unwrap_or(json!({})),
            flaws: Vec::new(),
        };
        let mut misfits = Vec::new();
        operation
            .body()
            .conform(&mut serving.body, &[], &mut misfits);
        for misfit in misfits {
            serving.assume(&format!("is accepted though {misfit}"));
        }
        serving
    }

    /// Records that the response rests on a rule which the API's description does not state.
    pub fn assume(&mut self, rule: &str) {
        self.flaws
            .push(Flaw::guessed(format!("{} {rule}", self.operation.call())));
    }

    pub fn text(&self, parameter: &str) -> Option<&'a str> {
        self.params[parameter]
            .as_str()
            .filter(|text| !text.is_empty())
    }

    /// The values of the query that the method describes.
    pub fn query(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        let operation = self.operation;
        members(self.params).filter(|(name, value)| !value.is_object() && !operation.requires(name))
    }

    /// The method that reads one object of the call's collection.
    pub fn reader(&self) -> Option<GoogleOperation> {
        self.operation.sibling(&["get"])
    }

    /// Whether the method's name is a custom verb at the end of its path, after a colon or a slash.
    pub fn is_action(&self) -> bool {
        let method = self.operation.method();
        method.custom_verb.is_some()
            || method.segments.last() == Some(&Segment::Word(method.short_name().into()))
    }

    /// Makes the call be about the object that its path's last parameter names, and not about a verb after that.
    pub fn drop_verb(&mut self) {
        let segments = self.operation.method().resource_segments().iter();
        for _ in segments
            .rev()
            .take_while(|segment| matches!(segment, Segment::Word(_)))
        {
            self.name = split(&self.name).0.into();
        }
    }

    /// The object that the call is about. One that Google itself provides is made up.
    pub fn object(&mut self) -> Handled {
        if let Some(object) = self.store.at(self.service, &self.name) {
            return Ok(object);
        }
        if self.store.has_deleted_at(self.service, &self.name) {
            return Err(not_found(&self.name));
        }
        let given = corrections::given(self.service, &self.name);
        let can_be_made = self
            .operation
            .sibling(&["create", "insert", "delete"])
            .is_some();
        if given.is_none() && can_be_made {
            return Err(not_found(&self.name));
        }
        let mut object = given.cloned().unwrap_or(json!({}));
        if let Some(reader) = self.reader() {
            object = self.with_placeholders_filled(&object);
            self.fill(&mut object, &reader, None);
        }
        Ok(object)
    }

    pub fn save(&mut self, object: Value) -> Value {
        self.store.put_at(self.service, &self.name, &object);
        object
    }
}

/// The resource name for a path. A path may name a project or its last object by number, and may have `-` for the project.
fn resolved(store: &Store, service: &str, mut path: Vec<String>) -> String {
    if let [collection, project, ..] = &mut path[..]
        && collection == "projects"
        && let Some(id) = corrections::project_with_number(store, project)
    {
        *project = id;
    }
    // A few of Compute's methods leave `global` out of their paths.
    if service == "compute"
        && path
            .get(2)
            .is_some_and(|kind| kind.starts_with("targetHttp"))
    {
        path.insert(2, "global".into());
    }
    let name = path.join("/");
    let (collection, id) = split(&name);
    if id.parse::<u64>().is_ok() {
        let has_id = |known: &&str| {
            store
                .at(service, known)
                .is_some_and(|object| object["id"] == id)
        };
        let mut siblings = store
            .paths_in(service)
            .filter(|known| split(known).0 == collection);
        if let Some(known) = siblings.find(has_id) {
            return known.into();
        }
    }
    let Some(rest) = name.strip_prefix("projects/-/") else {
        return name;
    };
    let found = store.paths_in(service).find_map(|known| {
        let [_, project, within] = known.splitn(3, '/').collect::<Vec<_>>()[..] else {
            return None;
        };
        rest.starts_with(within)
            .then(|| format!("projects/{project}/{rest}"))
    });
    found.unwrap_or(name)
}
