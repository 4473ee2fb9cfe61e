//! The names that pulumi-aws makes up for objects.
//!
//! A resource's *logical name* is its name in the program. If the program does not name the object, the object's name
//! is the logical name with a random suffix. A `Shape` is a type's schema. A property's *standard name* is Terraform's
//! attribute name in camel case, which the SDK sometimes replaces with another.

use serde_json::Value;

use super::shape::Shape;
use crate::engine::pulumi::properties::standard_name;

/// The property that is made up, where it is not `name`.
const NAMED_BY: [(&str, &str); 14] = [
    ("aws_codedeploy_deployment_config", "deploymentConfigName"),
    ("aws_db_instance", "identifier"),
    ("aws_eks_fargate_profile", "fargateProfileName"),
    ("aws_elasticache_cluster", "clusterId"),
    ("aws_elasticache_replication_group", "replicationGroupId"),
    ("aws_elasticsearch_domain", "domainName"),
    ("aws_mq_broker", "brokerName"),
    ("aws_msk_cluster", "clusterName"),
    ("aws_msk_serverless_cluster", "clusterName"),
    ("aws_opensearch_domain", "domainName"),
    ("aws_s3_bucket", "bucket"),
    ("aws_s3_bucket_object", KEY),
    ("aws_s3_directory_bucket", "bucket"),
    ("aws_s3_object", KEY),
];
/// An object's key is its logical name as it stands.
const KEY: &str = "key";
/// AWS refuses a capital in the names of these types, and the provider does not check that.
const LOWER_CASE: [&str; 2] = ["aws_ecr", "aws_s3_"];
/// How many characters of the logical name are kept in the strictest candidate.
const SHORT: usize = 20;

/// The SDK's name for the property that is generated from the resource's logical name when a program leaves it out.
/// `None` if the type has no such property.
pub fn property(type_name: &str, shape: &Shape) -> Option<&'static str> {
    if let Some((_, property)) = NAMED_BY.iter().find(|(name, _)| *name == type_name) {
        return Some(property);
    }
    let standard = standard_name(type_name, "name");
    let takes_name = shape
        .members()
        .iter()
        .any(|member| member.is_input && member.property == standard);
    if takes_name { Some("name") } else { None }
}

/// The names to try for an object: the usual `LOGICAL-SUFFIX` first, and then forms for types with stricter rules,
/// which are in lower case, have underscores, or are short and alphanumeric. An S3 object's key has only one candidate,
/// the logical name itself.
pub fn candidates(
    type_name: &str,
    property: &str,
    logical: &str,
    inputs: &Value,
    seed: &[u8],
) -> Vec<String> {
    if property == KEY {
        return vec![logical.into()];
    }
    // The suffix comes from the engine's `seed`. The random bytes are used only if the seed is too short.
    let suffix = &hex::encode([seed, &rand::random::<[u8; 4]>()].concat())[..7];
    // AWS requires the name of a FIFO queue or topic to end in `.fifo`.
    let ending = if inputs["fifoQueue"] == true || inputs["fifoTopic"] == true {
        ".fifo"
    } else {
        ""
    };
    let lower = logical.to_lowercase();
    let plain: String = lower.matches(char::is_alphanumeric).take(SHORT).collect();
    let mut stems = Vec::new();
    if !LOWER_CASE.iter().any(|start| type_name.starts_with(start)) {
        stems.push(format!("{logical}-"));
    }
    stems.push(format!("{lower}-"));
    stems.push(format!("{lower}_").replace('-', "_"));
    stems.push(plain);
    stems
        .iter()
        .map(|stem| format!("{stem}{suffix}{ending}"))
        .collect()
}
