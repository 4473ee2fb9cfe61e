//! Resources that hold an object by its CloudFormation type: the AWS provider's generic one, and awscc's.
//!
//! awscc is the Terraform provider that is generated from CloudFormation's types. A *holder* is a resource type that
//! can manage an object.

use serde_json::{Map, Value};

use super::object_type::{ObjectType, Read, USUAL_LAG};
use crate::api::Call;
use crate::model::Resource;
use crate::support::squashed;

pub const GENERIC: &str = "aws_cloudcontrolapi_resource";
const AWSCC: &str = "awscc_";

/// Whether an awscc resource type stands for this CloudFormation type.
pub fn is_awscc_for(resource_type: &str, type_name: &str) -> bool {
    let both = resource_type
        .strip_prefix(AWSCC)
        .zip(type_name.strip_prefix("AWS::"));
    both.is_some_and(|(own, other)| squashed(own) == squashed(other))
}

/// The resource types that can manage an object of this CloudFormation type: the AWS provider's generic resource, and
/// awscc's, such as `awscc_ec2_vpc_endpoint` for `AWS::EC2::VPCEndpoint`.
pub fn holders(type_name: &str) -> Vec<String> {
    let mut parts = type_name.split("::").skip(1);
    let service = parts.next().unwrap_or_default();
    let noun: Vec<_> = parts.flat_map(str::chars).collect();
    let mut awscc = format!("{AWSCC}{}", service.to_lowercase());
    for (index, letter) in noun.iter().enumerate() {
        // In `VPCEndpoint`, the last capital of the run starts a word too.
        let ends_acronym = noun.get(index + 1).is_some_and(char::is_ascii_lowercase);
        let starts_word = index == 0
            || (letter.is_ascii_uppercase()
                && (!noun[index - 1].is_ascii_uppercase() || ends_acronym));
        if starts_word {
            awscc.push('_');
        }
        awscc.push(letter.to_ascii_lowercase());
    }
    vec![GENERIC.into(), awscc]
}

/// The properties of a resource's object according to state, by their names without case or punctuation. Nested values
/// are left out, since awscc renames their members. So are nulls, since awscc does not read unset properties.
pub fn properties(resource: &Resource) -> Map<String, Value> {
    let own = &resource.attributes;
    let all: Map<_, _> = match resource.type_name.as_str() {
        GENERIC => {
            serde_json::from_str(own["properties"].as_str().unwrap_or_default()).unwrap_or_default()
        }
        _ => own.as_object().cloned().unwrap_or_default(),
    };
    let is_scalar = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    // awscc's `id` attribute is its own identifier, even if the type has a property of that name.
    let scalars = all
        .into_iter()
        .filter(|(name, value)| is_scalar(value) && name != "id");
    scalars
        .map(|(name, value)| (squashed(&name), value))
        .collect()
}

/// Makes an entry that reads objects through Cloud Control, for a CloudFormation type that the catalog lacks.
pub fn object_type(type_name: &str) -> ObjectType {
    ObjectType {
        name: type_name.to_owned(),
        global: false,
        named: false,
        parts: vec!["identifier".into()],
        created: Vec::new(),
        read: Read::Control(type_name.to_owned()),
        delete: None,
        values: Vec::new(),
        holders: Default::default(),
        handlers: None,
        contents: Vec::new(),
        prepare: Vec::new(),
        revision: None,
        companions: Vec::new(),
        lag: USUAL_LAG,
        tagging: None,
        source: Value::Null,
    }
}

/// The CloudFormation type that a call to Cloud Control is about.
pub fn type_named_by(call: &Call) -> Option<&str> {
    if call.operation.service() != "cloudcontrol" {
        return None;
    }
    call.params["TypeName"].as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awscc_names_follow_from_cloudformation_types() {
        for (type_name, resource_type) in [
            ("AWS::IAM::Role", "awscc_iam_role"),
            ("AWS::EC2::VPCEndpoint", "awscc_ec2_vpc_endpoint"),
            (
                "AWS::ImageBuilder::InfrastructureConfiguration",
                "awscc_imagebuilder_infrastructure_configuration",
            ),
        ] {
            assert_eq!(holders(type_name)[1], resource_type);
            assert!(
                is_awscc_for(resource_type, type_name)
                    && !is_awscc_for("awscc_iam_user", type_name)
            );
        }
    }
}
