//! Refuses a desired state or a patch that a type's schema does not allow, with the error that Cloud Control gives.

use itertools::Itertools;
use serde_json::Value;

use super::failure::{Failure, Handled};
use super::generated::fill_defaults;
use super::property_paths::{pointer_to, values_at};
use super::resource_type::ResourceType;
use super::schema_check::violations;
use crate::api::ApiError;
use crate::api::aws::{PropertyPath, ResourceSchema};
use crate::model::canonical;

/// Checks the properties of an object that is to be created.
pub(super) fn check_new(kind: &ResourceType, model: &Value) -> Handled<()> {
    let schema = &kind.schema;
    let mut complaints: Vec<_> = violations(schema.root(), model)
        .iter()
        .map(ToString::to_string)
        .collect();
    for name in read_only_in(schema, model) {
        complaints.push(format!("#/{name}: is read-only"));
    }
    refuse_any(&complaints)?;
    require_handlers_for_write_only(kind, model)
}

pub(super) fn has_read_only(kind: &ResourceType, model: &Value) -> bool {
    !read_only_in(&kind.schema, model).is_empty()
}

/// The names of a model's read-only properties. Nested ones are left out, since some schemas also require them.
fn read_only_in<'a>(schema: &'a ResourceSchema, model: &Value) -> Vec<&'a String> {
    let top_level = schema.read_only.iter().filter(|path| path.len() == 1);
    top_level
        .flatten()
        .filter(|name| model.get(name).is_some())
        .collect()
}

/// An object's properties with a JSON Patch applied. `old` has no write-only properties, so a patch can only add one,
/// and must add each that is required and can be updated.
pub(super) fn patched(kind: &ResourceType, old: &Value, patch: &str) -> Handled<Value> {
    let schema = &kind.schema;
    let new =
        apply_patch(old, patch).map_err(|reason| invalid_patch("ValidationException", &reason))?;
    refuse_fixed_changes(kind, old, &new)?;

    // What the sandbox itself left out or made up is not the caller's mistake.
    let earlier = violations(schema.root(), old);
    let mut complaints = Vec::new();
    for violation in violations(schema.root(), &new) {
        let mut write_only = schema.write_only.iter();
        let must_be_sent_again =
            write_only.any(|path| violation.is_lack_of(path) && !is_create_only(schema, path));
        if must_be_sent_again || !earlier.contains(&violation) {
            complaints.push(violation.to_string());
        }
    }
    refuse_any(&complaints)?;
    require_handlers_for_write_only(kind, &new)?;
    Ok(new)
}

/// Refuses a change to a read-only property, to a create-only one, or to a part of the identifier.
fn refuse_fixed_changes(kind: &ResourceType, old: &Value, new: &Value) -> Handled<()> {
    let schema = &kind.schema;
    // A patch that removes a property which had its default changes nothing.
    let mut old = old.clone();
    let mut new = new.clone();
    fill_defaults(schema.root(), &mut old);
    fill_defaults(schema.root(), &mut new);
    let is_changed = |path: &&PropertyPath| {
        let before = values_at(&old, path).into_iter().map(canonical);
        before.ne(values_at(&new, path).into_iter().map(canonical))
    };

    // A nested read-only property comes and goes with its parent.
    let read_only = schema.read_only.iter().filter(|path| path.len() == 1);
    let changed = read_only
        .filter(is_changed)
        .map(|path| pointer_to(path))
        .join(", ");
    if !changed.is_empty() {
        let reason = format!("readOnlyProperties [{changed}] cannot be updated");
        return Err(invalid_patch("ValidationException", &reason));
    }
    let create_only = schema
        .create_only
        .iter()
        .chain(&schema.primary_identifier)
        .unique();
    let changed = create_only
        .filter(is_changed)
        .map(|path| pointer_to(path))
        .join(", ");
    if !changed.is_empty() {
        let reason = format!("createOnlyProperties [{changed}] cannot be updated");
        return Err(invalid_patch("NotUpdatableException", &reason));
    }
    Ok(())
}

fn is_create_only(schema: &ResourceSchema, path: &[String]) -> bool {
    schema
        .create_only
        .iter()
        .any(|fixed| path.starts_with(fixed))
}

/// Returns a gap for a write-only property that the type's handlers in the catalog lack. Such a property has an effect
/// only on the service's object, so there is no use in keeping it.
fn require_handlers_for_write_only(kind: &ResourceType, model: &Value) -> Handled<()> {
    let Some(handled) = &kind.handled else {
        return Ok(());
    };
    for path in &kind.schema.write_only {
        if let [name] = &path[..]
            && model.get(name).is_some()
            && !handled.handlers.properties.contains_key(name)
        {
            let type_name = kind.name();
            return Err(Failure::Gap(format!(
                "the catalog has no property {name} for {type_name}"
            )));
        }
    }
    Ok(())
}

/// Applies a JSON Patch. The error gives the reason.
fn apply_patch(properties: &Value, patch: &str) -> Result<Value, String> {
    let patch: json_patch::Patch =
        serde_json::from_str(patch).map_err(|error| error.to_string())?;
    let mut patched = properties.clone();
    json_patch::patch(&mut patched, &patch).map_err(|error| error.to_string())?;
    if !patched.is_object() {
        return Err("the result is not a JSON object".into());
    }
    Ok(patched)
}

fn refuse_any(complaints: &[String]) -> Handled<()> {
    if complaints.is_empty() {
        return Ok(());
    }
    let message = format!("Model validation failed ({})", complaints.join("\n"));
    Err(refusal("ValidationException", message))
}

fn invalid_patch(code: &str, reason: &str) -> Failure {
    refusal(code, format!("Invalid patch update: {reason}"))
}

fn refusal(code: &str, message: String) -> Failure {
    Failure::Refused(ApiError {
        status: 400,
        code: code.into(),
        message,
    })
}
