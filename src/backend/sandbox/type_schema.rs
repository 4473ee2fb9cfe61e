//! The schema of a type that has handlers in the catalog.

use serde_json::{Value, json};

use crate::api::aws::ResourceSchema;
use crate::catalog::{Handlers, Property};

/// The schema of a type that has handlers in the catalog. It is the published schema, if there is one, with what the
/// catalog says added. So a property that the handlers cannot update is create-only, and a provider replaces the object.
pub(super) fn schema_with_handlers(
    published: Option<&ResourceSchema>,
    handlers: &Handlers,
) -> ResourceSchema {
    let mut document = match published {
        Some(published) => published.document.clone(),
        None => json!({
            "typeName": handlers.type_name,
            "description": handlers.type_name,
            "properties": {},
            "additionalProperties": false,
        }),
    };
    document["primaryIdentifier"] = json!([pointer_to(&handlers.identifier)]);
    for (name, property) in &handlers.properties {
        if document["properties"][name].is_null() {
            document["properties"][name] = shape_of(property);
        }
        if property.required {
            add_to_list(&mut document["required"], name.clone());
        }
        if property.is_read_only() {
            add_to_list(&mut document["readOnlyProperties"], pointer_to(name));
        } else if !property.is_updatable() {
            add_to_list(&mut document["createOnlyProperties"], pointer_to(name));
        }
        if property.at.is_none() && property.read.is_none() {
            add_to_list(&mut document["writeOnlyProperties"], pointer_to(name));
        }
    }
    ResourceSchema::new(document)
}

/// Adds a text to a list that lacks it. A null becomes a list.
fn add_to_list(list: &mut Value, text: String) {
    let item = Value::from(text);
    match list {
        Value::Array(items) if items.contains(&item) => {}
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

fn shape_of(property: &Property) -> Value {
    match property.kind {
        // A document may also be given as its text.
        "object" => json!({ "type": ["object", "string"] }),
        kind => json!({ "type": kind }),
    }
}

fn pointer_to(property: &str) -> String {
    format!("/properties/{property}")
}
