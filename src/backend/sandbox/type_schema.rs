//! The schema of a type that Cloud Control serves, and CloudFormation's `DescribeType`, which gives it.

use serde_json::{Value, json};

use super::resource_type::ResourceType;
use crate::api::aws::ResourceSchema;
use crate::catalog::{Handlers, Property};

/// The response to `DescribeType`.
pub(super) fn describe_type(kind: &ResourceType) -> Value {
    let region = &kind.region;
    let name_in_arn = kind.name().replace("::", "-");
    let provisioning = if !kind.supports("create") {
        "NON_PROVISIONABLE"
    } else if kind.supports("update") {
        "FULLY_MUTABLE"
    } else {
        "IMMUTABLE"
    };
    let mut document = kind.schema.document.clone();
    simplify_type_lists(&mut document);
    json!({
        "Arn": format!("arn:aws:cloudformation:{region}::type/resource/{name_in_arn}"),
        "Type": "RESOURCE",
        "TypeName": kind.name(),
        // AWS gives one keyword to a line, and older providers look for patterns line by line.
        "Schema": format!("{document:#}"),
        "ProvisioningType": provisioning,
        "DeprecatedStatus": "LIVE",
        "Visibility": "PUBLIC",
    })
}

/// Leaves only the lists of types that the AWS provider can parse, which are those of two. cfn-lint has widened a few
/// properties to nearly every type, and those lose their `type`.
fn simplify_type_lists(node: &mut Value) {
    match node {
        Value::Object(members) => {
            match members
                .get("type")
                .and_then(Value::as_array)
                .map(Vec::as_slice)
            {
                None | Some([_, _]) => {}
                Some([only]) => members["type"] = only.clone(),
                Some(_) => drop(members.shift_remove("type")),
            }
            members.values_mut().for_each(simplify_type_lists);
        }
        Value::Array(items) => items.iter_mut().for_each(simplify_type_lists),
        _ => {}
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_of_two_types_stays_a_list() {
        let pair = json!({"type": ["object", "string"]});
        let mut schema =
            json!([{"type": ["object"]}, pair, {"type": ["array", "number", "string"]}]);
        simplify_type_lists(&mut schema);
        assert_eq!(schema, json!([{"type": "object"}, pair, {}]));
    }
}
