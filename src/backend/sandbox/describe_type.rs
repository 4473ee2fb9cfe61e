//! CloudFormation's `DescribeType`, which gives the schema of a type that Cloud Control serves.

use serde_json::{Value, json};

use super::resource_type::ResourceType;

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
