//! The members that Google fills in for an object: its name, links, times, state and versions.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::corrections;
use super::serving::{Serving, split};
use crate::api::google::long_running::root_url;
use crate::api::google::{GoogleOperation, Typed};
use crate::backend::json::members;
use crate::backend::sandbox::seeded::{now, uuid};
use crate::support::{squashed, template};
use crate::vocabulary::stem;

/// The states in which an object settles, with the likeliest first.
const SETTLED: [&str; 14] = [
    "ACTIVE",
    "READY",
    "RUNNING",
    "RUNNABLE",
    "ENABLED",
    "AVAILABLE",
    "CREATED",
    "ESTABLISHED",
    "RESERVED",
    "SUCCEEDED",
    "ACCEPTED",
    "COMPLETED",
    "OK",
    "DONE",
];
const TIMES_OF_CREATION: [&str; 3] = ["createTime", "creationTimestamp", "timeCreated"];
const TIMES_OF_CHANGE: [&str; 2] = ["updateTime", "updated"];
/// The members that a write must quote, to show that it has seen the object as it is.
pub(super) const VERSIONS: [&str; 3] = ["etag", "fingerprint", "labelFingerprint"];

impl Serving<'_> {
    /// Fills in what a server would for the call's object, which `reader` reads. `given_name` is what `name` is to be, if
    /// that is not up to the API's style.
    pub(super) fn fill(
        &self,
        object: &mut Value,
        reader: &GoogleOperation,
        given_name: Option<&str>,
    ) {
        for row in corrections::defaults(self.service, &self.name) {
            add_missing(object, &self.with_placeholders_filled(row));
        }
        let (collection, id) = split(&self.name);
        let own_id = format!("{}id", stem(split(collection).1));
        let shape = reader.output();
        let root = root_url(self.service, &reader.document.version);
        let path = reader.method().path.as_str();
        let has_whole_name = path.contains("{+") && path.matches('{').count() == 1;
        let mut filled =
            json!({ "name": given_name.unwrap_or(if has_whole_name { &self.name } else { id }) });
        for (member, field) in shape.fields() {
            filled[member] = match member {
                "selfLink" => format!("{root}{}", self.name).into(),
                "id" if field.shape.format.ends_with("int64") && id.parse::<u64>().is_err() => {
                    self.number().into()
                }
                "id" if field.shape.kind == "string"
                    && (!has_whole_name || field.is_output_only()) =>
                {
                    id.into()
                }
                _ if field.is_output_only()
                    && field.shape.kind == "string"
                    && squashed(member) == own_id =>
                {
                    id.into()
                }
                "uid" => uuid().into(),
                "kind" => field.shape.default.clone().into(),
                "region" | "zone" if !has_whole_name => self
                    .scope(member)
                    .map(|scope| format!("{root}{scope}"))
                    .into(),
                "state" | "status" | "lifecycleState" => settled_state(field).into(),
                _ if TIMES_OF_CREATION.contains(&member) => now().into(),
                _ => continue,
            };
        }
        for (member, value) in
            members(&filled).filter(|(member, value)| shape.has(member) && !value.is_null())
        {
            let is_servers_own =
                ["region", "zone"].contains(&member.as_str()) && self.service == "compute";
            if object[member].is_null() || object[member] == "" || is_servers_own {
                object[member] = value.clone();
            }
        }
        note_change(object, shape);
    }

    /// The start of the object's name, up to its `region` or its `zone`.
    fn scope(&self, kind: &str) -> Option<String> {
        let segments: Vec<_> = self.name.split('/').take(4).collect();
        (segments.get(2)?.strip_suffix('s') == Some(kind)).then(|| segments.join("/"))
    }

    /// A number of twelve digits that follows from the object's name.
    pub(super) fn number(&self) -> String {
        let digest = Sha256::digest(&self.name);
        let number = digest[..7]
            .iter()
            .fold(0, |number, byte| number << 8 | u64::from(*byte));
        (100_000_000_000 + number % 900_000_000_000).to_string()
    }

    /// Fills in the placeholders of a row of `corrections.yaml`.
    pub(super) fn with_placeholders_filled(&self, row: &Value) -> Value {
        let project = self.name.split('/').nth(1).unwrap_or_default();
        let look_up = |placeholder: &str| {
            Some(match placeholder {
                "id" => split(&self.name).1.into(),
                "name" => self.name.as_str().into(),
                "project" => project.into(),
                "project_number" => corrections::number_of_project(self.store, project).into(),
                "number" => self.number().into(),
                _ => return None,
            })
        };
        template::fill(row, &look_up).unwrap_or_default()
    }
}

fn settled_state(state: Typed<'_>) -> Option<&str> {
    SETTLED
        .into_iter()
        .find(|settled| state.shape.choices.iter().any(|choice| choice == settled))
}

/// Adds the members of `defaults` that an object lacks, at any depth.
pub(super) fn add_missing(object: &mut Value, defaults: &Value) {
    for (name, default) in members(defaults) {
        match &mut object[name] {
            inner @ Value::Object(_) => add_missing(inner, default),
            missing @ Value::Null => *missing = default.clone(),
            _ => {}
        }
    }
}

/// Gives each structure that a response would show as empty one of its output-only texts, at any depth. A provider takes an
/// empty structure for none, and relies on the server to fill such a one.
fn fill_empty_structures(value: &mut Value, shape: Typed<'_>) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| fill_empty_structures(item, shape.item())),
        Value::Object(members) => {
            for (name, member) in members.iter_mut() {
                fill_empty_structures(member, shape.field(name).unwrap_or_else(|| shape.item()));
            }
            let is_hidden = |name: &String| shape.field(name).is_some_and(Typed::is_input_only);
            let mut outputs = shape
                .fields()
                .filter(|(_, field)| field.is_output_only() && field.shape.kind == "string");
            if let Some((name, field)) = outputs.find(|(_, field)| field.shape.format.is_empty())
                && members.keys().all(is_hidden)
            {
                let choice =
                    settled_state(field).or(field.shape.choices.last().map(String::as_str));
                members.insert(name.into(), choice.unwrap_or("made-up").into());
            }
        }
        _ => {}
    }
}

/// Fills in what a write leaves to the server: the object's versions, its time of change, and its empty structures.
pub(super) fn note_change(object: &mut Value, shape: Typed<'_>) {
    fill_empty_structures(object, shape);
    for member in VERSIONS.into_iter().filter(|member| shape.has(member)) {
        let mut content = object.clone();
        if let Some(members) = content.as_object_mut() {
            members.retain(|name, _| {
                let is_counted =
                    !VERSIONS.contains(&name.as_str()) && !TIMES_OF_CHANGE.contains(&name.as_str());
                is_counted
                    && (member == "etag" || (name == "labels") == (member == "labelFingerprint"))
            });
        }
        object[member] = version_of(&content).into();
    }
    for member in TIMES_OF_CHANGE
        .into_iter()
        .filter(|member| shape.has(member))
    {
        object[member] = now().into();
    }
}

/// An etag or a fingerprint. Hexadecimal digits are also base64, which some clients demand.
pub(super) fn version_of(content: &Value) -> String {
    hex::encode(&Sha256::digest(content.to_string())[..6])
}
