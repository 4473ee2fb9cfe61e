//! CloudFormation's `DescribeType`, which gives the schema of a type that Cloud Control serves.

use serde_json::{Map, Value, json};

use crate::catalog::{Handlers, Property};

/// The response to `DescribeType`.
pub(super) fn describe_type(handlers: &Handlers, region: &str) -> Value {
    let name_in_arn = handlers.type_name.replace("::", "-");
    json!({
        "Arn": format!("arn:aws:cloudformation:{region}::type/resource/{name_in_arn}"),
        "Type": "RESOURCE",
        "TypeName": handlers.type_name,
        "Schema": schema(handlers).to_string(),
        "ProvisioningType": "FULLY_MUTABLE",
        "DeprecatedStatus": "LIVE",
        "Visibility": "PUBLIC",
    })
}

/// Builds a type's CloudFormation resource schema from its properties in the catalog.
fn schema(handlers: &Handlers) -> Value {
    let mut shapes = Map::new();
    let mut required = Vec::new();
    let mut read_only = Vec::new();
    let mut create_only = Vec::new();
    let mut write_only = Vec::new();
    for (name, property) in &handlers.properties {
        shapes.insert(name.clone(), shape_of(property));
        if property.required {
            required.push(name);
        }
        if property.is_read_only() {
            read_only.push(pointer_to(name));
        } else if !property.is_updatable() {
            create_only.push(pointer_to(name));
        }
        if property.at.is_none() && property.read.is_none() {
            write_only.push(pointer_to(name));
        }
    }
    let mut schema = json!({
        "typeName": handlers.type_name,
        "description": handlers.type_name,
        "properties": shapes,
        "required": required,
        "primaryIdentifier": [pointer_to(&handlers.identifier)],
        "readOnlyProperties": read_only,
        "createOnlyProperties": create_only,
        "writeOnlyProperties": write_only,
    });
    if let Value::Object(members) = &mut schema {
        members.retain(|_, value| *value != json!([]));
    }
    schema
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
