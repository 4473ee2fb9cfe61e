//! Works out the values of the constants in AWS's SDKs for Go, which a provider's tests use.
//!
//! An SDK names each value of an enum after the enum's shape and the value, as in `ec2.VolumeTypeGp2` for `gp2`.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::models::{AwsApi, Entry};
use crate::support::{pattern, squashed};

/// Matches the import path of a service's package, and of its `types`, in either version of the SDK.
static SERVICE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^github\.com/aws/aws-sdk-go(?:-v2)?/service/(\w+)(?:/types)?$"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Z][a-z]*|\d+"));

/// As much of a model as its enums need. The whole model would take far more memory.
#[derive(Default, Deserialize)]
struct Enums {
    shapes: HashMap<String, Choices>,
}

#[derive(Deserialize)]
struct Choices {
    #[serde(default, rename = "enum")]
    values: Vec<String>,
}

impl AwsApi {
    pub(super) fn find_sdk_constant(&self, import_path: &str, name: &str) -> Option<String> {
        if import_path == "github.com/aws/aws-sdk-go/aws/endpoints" {
            // `UsEast1RegionID` is `us-east-1`, and `AwsCnPartitionID` is `aws-cn`.
            let words = name
                .strip_suffix("RegionID")
                .or(name.strip_suffix("PartitionID"))?;
            let words: Vec<_> = WORD.find_iter(words).map(|word| word.as_str()).collect();
            return Some(words.join("-").to_lowercase());
        }
        let package = SERVICE.captures(import_path)?.get(1)?.as_str();
        let mut services = self
            .entries()
            .filter(|entry| entry.go_packages().iter().any(|name| name == package));
        services.find_map(|entry| entry.constants().get(&squashed(name)).cloned())
    }
}

impl Entry {
    /// The names that the service's package may have in the SDKs.
    fn go_packages(&self) -> &[String] {
        self.go_packages.get_or_init(|| {
            let mut names = vec![squashed(&self.name)];
            if let Some(metadata) = self.metadata() {
                names.push(squashed(&metadata.service_id));
                let full_name = squashed(&metadata.service_full_name);
                names.push(
                    full_name
                        .trim_start_matches("amazon")
                        .trim_start_matches("aws")
                        .into(),
                );
            }
            names
        })
    }

    fn constants(&self) -> &HashMap<String, String> {
        self.constants.get_or_init(|| {
            let enums: Enums = self.read_part().unwrap_or_default();
            let mut constants = HashMap::new();
            for (shape, choices) in enums.shapes {
                for value in choices.values {
                    constants.insert(squashed(&format!("{shape}{value}")), value);
                }
            }
            constants
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::models;

    #[test]
    fn a_constant_is_found_in_either_sdk_under_its_packages_name() {
        let constant =
            |path: &str, name| models().sdk_constant(&format!("github.com/aws/{path}"), name);
        for (path, name, value) in [
            ("aws-sdk-go/service/ec2", "VolumeTypeGp2", "gp2"),
            ("aws-sdk-go/service/elbv2", "ProtocolEnumHttp", "HTTP"),
            (
                "aws-sdk-go-v2/service/s3/types",
                "ServerSideEncryptionAwsKms",
                "aws:kms",
            ),
            (
                "aws-sdk-go/aws/endpoints",
                "UsGovWest1RegionID",
                "us-gov-west-1",
            ),
        ] {
            assert_eq!(constant(path, name).as_deref(), Some(value));
        }
        assert_eq!(constant("aws-sdk-go/service/ec2", "New"), None);
    }
}
