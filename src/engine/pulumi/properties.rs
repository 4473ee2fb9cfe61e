//! Maps property names between the pulumi-aws SDK and their standard names, which are Terraform's in camel case.

use serde_json::Value;

use crate::model::urn::capitalised;

/// The key that marks a special value, and what it holds for a secret.
pub const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
pub const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";

/// A property whose name in the SDK does not follow from Terraform's attribute.
struct Renamed {
    /// A resource type, or the start of several followed by `*`.
    types: &'static str,
    sdk: &'static str,
    /// The name that follows from Terraform's attribute.
    standard: &'static str,
}

/// The first entry that fits a property wins.
const RENAMED: [Renamed; 16] = [
    Renamed {
        types: "aws_api_gateway_base_path_mapping",
        sdk: "restApi",
        standard: "apiId",
    },
    Renamed {
        types: "aws_api_gateway_stage",
        sdk: "deployment",
        standard: "deploymentId",
    },
    Renamed {
        types: "aws_api_gateway_vpc_link",
        sdk: "targetArn",
        standard: "targetArns",
    },
    Renamed {
        types: "aws_api_gateway_*",
        sdk: "restApi",
        standard: "restApiId",
    },
    Renamed {
        types: "aws_cloudwatch_log_subscription_filter",
        sdk: "logGroup",
        standard: "logGroupName",
    },
    Renamed {
        types: "aws_cloudwatch_metric_alarm",
        sdk: "name",
        standard: "alarmName",
    },
    Renamed {
        types: "aws_elastic_beanstalk_environment",
        sdk: "version",
        standard: "versionLabel",
    },
    Renamed {
        types: "aws_glue_catalog_table",
        sdk: "partitionIndices",
        standard: "partitionIndexes",
    },
    Renamed {
        types: "aws_iot_topic_rule",
        sdk: "kineses",
        standard: "kinesis",
    },
    Renamed {
        types: "aws_lambda_function",
        sdk: "code",
        standard: "filename",
    },
    Renamed {
        types: "aws_lambda_function",
        sdk: "name",
        standard: "functionName",
    },
    Renamed {
        types: "aws_lambda_layer_version",
        sdk: "code",
        standard: "filename",
    },
    Renamed {
        types: "aws_lambda_permission",
        sdk: "function",
        standard: "functionName",
    },
    Renamed {
        types: "aws_s3_bucket_website_configuration",
        sdk: "routingRuleDetails",
        standard: "routingRules",
    },
    Renamed {
        types: "aws_s3_bucket_website_configuration",
        sdk: "routingRules",
        standard: "routingRule",
    },
    Renamed {
        types: "aws_sns_topic_subscription",
        sdk: "topic",
        standard: "topicArn",
    },
];

impl Renamed {
    fn applies_to(&self, type_name: &str) -> bool {
        match self.types.strip_suffix('*') {
            Some(start) => type_name.starts_with(start),
            None => self.types == type_name,
        }
    }
}

/// The standard name of a property that the SDK calls `name`.
pub fn standard_name<'a>(type_name: &str, name: &'a str) -> &'a str {
    RENAMED
        .iter()
        .find(|renamed| renamed.sdk == name && renamed.applies_to(type_name))
        .map_or(name, |renamed| renamed.standard)
}

/// The SDK's name for a property whose standard name is `name`.
pub fn sdk_name<'a>(type_name: &str, name: &'a str) -> &'a str {
    RENAMED
        .iter()
        .find(|renamed| renamed.standard == name && renamed.applies_to(type_name))
        .map_or(name, |renamed| renamed.sdk)
}

/// Gives the SDK's properties their standard names.
pub fn to_standard(type_name: &str, properties: &Value) -> Value {
    rename(properties, |name| standard_name(type_name, name))
}

/// Gives properties with standard names the names that the SDK has for them.
pub fn to_sdk(type_name: &str, properties: &Value) -> Value {
    rename(properties, |name| sdk_name(type_name, name))
}

/// Copies an object with its top-level keys renamed. Any other value is copied unchanged.
fn rename(properties: &Value, new_name: impl Fn(&str) -> &str) -> Value {
    let Value::Object(members) = properties else {
        return properties.clone();
    };
    members
        .iter()
        .map(|(name, value)| (new_name(name), value.clone()))
        .collect()
}

/// Turns a name in snake case into camel case.
pub fn camel(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for word in words {
        camel += &capitalised(word);
    }
    camel
}

/// The plural of a name, which is how Pulumi names a list.
pub fn plural(name: &str) -> String {
    if let Some(stem) = name.strip_suffix('y')
        && !stem.ends_with(['a', 'e', 'o', 'u'])
    {
        format!("{stem}ies")
    } else if name.ends_with('x') || name.ends_with("ch") || name.ends_with("sh") {
        format!("{name}es")
    } else if name.ends_with('s') {
        name.to_owned()
    } else {
        format!("{name}s")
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
