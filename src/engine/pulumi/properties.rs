//! How pulumi-aws names a resource's properties, beside Terraform's attributes.

use serde_json::Value;

use crate::model::urn::capitalised;

/// The key that marks a special value, and what it holds for a secret.
pub const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
pub const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";

/// A resource type or the start of several, a property of the SDK, and the standard name, which is the one that
/// follows from Terraform's attribute. The first line that fits a property wins.
const RENAMED: [(&str, &str, &str); 16] = [
    ("aws_api_gateway_base_path_mapping", "restApi", "apiId"),
    ("aws_api_gateway_stage", "deployment", "deploymentId"),
    ("aws_api_gateway_vpc_link", "targetArn", "targetArns"),
    ("aws_api_gateway_*", "restApi", "restApiId"),
    (
        "aws_cloudwatch_log_subscription_filter",
        "logGroup",
        "logGroupName",
    ),
    ("aws_cloudwatch_metric_alarm", "name", "alarmName"),
    (
        "aws_elastic_beanstalk_environment",
        "version",
        "versionLabel",
    ),
    (
        "aws_glue_catalog_table",
        "partitionIndices",
        "partitionIndexes",
    ),
    ("aws_iot_topic_rule", "kineses", "kinesis"),
    ("aws_lambda_function", "code", "filename"),
    ("aws_lambda_function", "name", "functionName"),
    ("aws_lambda_layer_version", "code", "filename"),
    ("aws_lambda_permission", "function", "functionName"),
    (
        "aws_s3_bucket_website_configuration",
        "routingRuleDetails",
        "routingRules",
    ),
    (
        "aws_s3_bucket_website_configuration",
        "routingRules",
        "routingRule",
    ),
    ("aws_sns_topic_subscription", "topic", "topicArn"),
];

/// Gives the SDK's properties their standard names.
pub fn to_standard(type_name: &str, properties: &Value) -> Value {
    rename(properties, renamed(type_name).collect())
}

pub fn to_sdk(type_name: &str, properties: &Value) -> Value {
    rename(
        properties,
        renamed(type_name)
            .map(|(own, standard)| (standard, own))
            .collect(),
    )
}

fn renamed(type_name: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let fits = move |types: &str| {
        types
            .strip_suffix('*')
            .map_or(types == type_name, |it| type_name.starts_with(it))
    };
    RENAMED
        .into_iter()
        .filter(move |(types, ..)| fits(types))
        .map(|(_, own, standard)| (own, standard))
}

fn rename(properties: &Value, names: Vec<(&str, &str)>) -> Value {
    let Value::Object(members) = properties else {
        return properties.clone();
    };
    let new = |name: &str| {
        names
            .iter()
            .find(|(from, _)| *from == name)
            .map_or(name, |(_, to)| to)
            .to_owned()
    };
    members
        .iter()
        .map(|(name, value)| (new(name), value.clone()))
        .collect()
}

pub fn camel(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |all, word| all + &capitalised(word))
}

/// Pulumi names a list in the plural.
pub fn plural(name: &str) -> String {
    match name.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["x", "ch", "sh"]
            .iter()
            .any(|ending| name.ends_with(ending)) =>
        {
            format!("{name}es")
        }
        _ if name.ends_with('s') => name.to_owned(),
        _ => format!("{name}s"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn properties_are_renamed_all_at_once_and_back() {
        let (name, own) = (
            "aws_s3_bucket_website_configuration",
            json!({"routingRules": [1], "routingRuleDetails": "2"}),
        );
        let standard = to_standard(name, &own);
        assert_eq!(
            (&standard, to_sdk(name, &standard)),
            (&json!({"routingRule": [1], "routingRules": "2"}), own)
        );
        let api = |name| to_standard(name, &json!({"restApi": 1})).to_string();
        let names = [
            "aws_api_gateway_base_path_mapping",
            "aws_api_gateway_model",
            "aws_iam_role",
        ];
        assert_eq!(
            names.map(api),
            [r#"{"apiId":1}"#, r#"{"restApiId":1}"#, r#"{"restApi":1}"#]
        );
    }
}
