//! Long-running operations: the status that a write returns in place of its object, and that its caller then polls.
//!
//! Most services end a status with `done` and a `response`. Compute, Cloud SQL and a few others end it with `status: DONE`
//! and a `targetLink`.

use serde_json::{Value, json};

use super::documents::Document;
use super::method::{Method, Segment};
use super::shapes::Typed;
use crate::support::plain_text;

/// The code of gRPC's status `INTERNAL`.
const INTERNAL: u8 = 13;

/// Whether a response of this shape is a status.
pub fn is_status(response: Typed<'_>) -> bool {
    response.name().ends_with("Operation") && (response.has("done") || response.has("status"))
}

pub fn is_poll(method: &Method) -> bool {
    method.collection().ends_with("perations") && ["get", "wait"].contains(&method.short_name())
}

/// The status of a write that has just been accepted. `target` is the resource name of what the write is about, and `id` is
/// new. If the service has no method to poll with, the status has no name, and must be finished at once.
pub(super) fn pending(document: &Document, response: Typed<'_>, target: &str, id: &str) -> Value {
    let segments: Vec<_> = target.split('/').collect();
    if response.has("done") {
        let polls = document.methods.iter().filter(|method| is_poll(method));
        let name = polls
            .filter_map(|poll| name_for(poll, &segments, id))
            .max_by_key(String::len);
        return json!({ "name": name.unwrap_or_default(), "done": false, "metadata": { "target": target } });
    }
    let root = root_url(&document.service, &document.version);
    let mut status =
        json!({ "name": id, "status": "RUNNING", "targetLink": format!("{root}{target}") });
    let scope = match segments[..] {
        [
            "projects",
            _,
            kind @ ("zones" | "regions" | "locations"),
            _,
            ..,
        ] => {
            let scope = segments[..4].join("/");
            status[kind.trim_end_matches('s')] = format!("{root}{scope}").into();
            scope
        }
        _ => segments[..segments.len().min(2)].join("/"),
    };
    status["selfLink"] = format!("{root}{scope}/operations/{id}").into();
    status
}

/// What the links to a service's objects start with.
pub fn root_url(service: &str, version: &str) -> String {
    format!("https://www.googleapis.com/{service}/{version}/")
}

/// The name at which `poll` would find a status for the object at `target`, if the object lies in its scope.
fn name_for(poll: &Method, target: &[&str], id: &str) -> Option<String> {
    let (_, scope) = poll.resource_segments().split_last()?;
    let (Segment::Word(collection), scope) = scope.split_last()? else {
        return None;
    };
    let within = target.get(..scope.len())?;
    let fits = |(segment, text): (&Segment, &&str)| !matches!(segment, Segment::Word(word) if word != text);
    let is_in_scope = scope.iter().zip(within).all(fits);
    is_in_scope.then(|| [within, &[collection, id]].concat().join("/"))
}

/// The id by which a status is polled. It is empty if the status cannot be.
pub fn id_of(status: &Value) -> &str {
    let name = status["name"].as_str().unwrap_or_default();
    name.rsplit('/').next().unwrap_or_default()
}

/// The status once its write has succeeded, and has made `object`.
pub fn finished(mut status: Value, object: &Value) -> Value {
    if status["done"].is_null() {
        status["status"] = "DONE".into();
        if !object["id"].is_null() {
            status["targetId"] = plain_text(&object["id"]).into();
        }
    } else {
        status["done"] = true.into();
        status["response"] = object.clone();
    }
    status
}

pub(super) fn is_finished(status: &Value) -> bool {
    status["done"] == true || status["status"] == "DONE"
}

pub(super) fn failed(status: Value, code: Option<&str>, message: Option<&str>) -> Value {
    let message = message.unwrap_or("An internal error has occurred.");
    let mut status = finished(status, &Value::Null);
    if let Some(members) = status.as_object_mut() {
        members.shift_remove("response");
    }
    status["error"] = if status["done"].is_null() {
        json!({ "errors": [{ "code": code.unwrap_or("INTERNAL_ERROR"), "message": message }] })
    } else {
        let number = code.and_then(|code| code.parse().ok()).unwrap_or(INTERNAL);
        json!({ "code": number, "message": message })
    };
    status
}
