//! What tools are called, and the versions that are pinned.

use std::str::FromStr;

use stackquake_judge::model::{ProviderAddress, Version, is_package_word};
use stackquake_judge::support::nearest;

use super::error::{Result, ToolError};
use super::{moto_lock, pulumi_lock};

const ENGINES: [(Tool, &str); 3] = [
    (Tool::Terraform, "1.15.5"),
    (Tool::OpenTofu, "1.11.5"),
    (Tool::Pulumi, "3.125.0"),
];

/// Providers of the `hashicorp` namespace.
const PROVIDERS: [(&str, &str); 10] = [
    ("archive", "2.8.0"),
    ("aws", "6.46.0"),
    ("cloudinit", "2.4.0"),
    ("external", "2.4.0"),
    ("http", "3.6.0"),
    ("local", "2.9.0"),
    ("null", "3.3.0"),
    ("random", "3.9.0"),
    ("time", "0.14.0"),
    ("tls", "4.3.0"),
];

/// The providers of other namespaces that conda-forge builds, under their names alone.
const ALSO_ON_CONDA_FORGE: [&str; 3] =
    ["alekc/kubectl", "cyrilgdn/postgresql", "mastercard/restapi"];

/// The release of Google's API client that has the discovery documents, with the SHA-256 of its wheel.
pub(super) const DISCOVERY_VERSION: &str = "2.204.1";
pub(super) const DISCOVERY_HASH: &str =
    "26012074fbe9191b93f910d57083be17dfa9ba9a7da6382466058a3e175873a1";

/// Anything that the cache can hold. Its displayed name parses back to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tool {
    Terraform,
    OpenTofu,
    /// The CLI, with its language host for Python and an interpreter.
    Pulumi,
    /// The Python SDK of Pulumi itself, or of one of its packages.
    #[strum(to_string = "{0}.py")]
    Sdk(String),
    /// Python, with moto and botocore installed.
    Moto,
    /// The API models, which are botocore's `data` folder.
    Botocore,
    /// CloudFormation's resource schemas, which are cfn-lint's `data/schemas` folder.
    #[strum(to_string = "cfn-lint")]
    CfnLint,
    /// Google's discovery documents, which are a folder of its API client for Python.
    #[strum(to_string = "google-api-python-client")]
    Discovery,
    #[strum(to_string = "{0}")]
    Provider(ProviderAddress),
    /// A program of a target's server, from a conda-forge package.
    #[strum(to_string = "{package}:{program}")]
    Server {
        package: String,
        program: String,
    },
    /// A conda-forge package of a target's server, with all that it depends on.
    #[strum(to_string = "{0}.env")]
    Environment(String),
}

impl Tool {
    /// Every tool that has a pinned version.
    pub fn defaults() -> impl Iterator<Item = Self> {
        pins().map(|(tool, _)| tool)
    }

    pub fn pinned(&self) -> Option<Version> {
        pins()
            .find(|(tool, _)| tool == self)
            .and_then(|(_, version)| version.parse().ok())
    }

    /// The name of a known tool that this provider's name may be a misspelling of. `None` if no name is close, or if
    /// this tool is not a provider.
    pub(super) fn similar_name(&self) -> Option<String> {
        let Self::Provider(address) = self else {
            return None;
        };
        let others = [
            "terraform",
            "opentofu",
            "pulumi",
            "moto",
            "botocore",
            "cfn-lint",
        ];
        let names = PROVIDERS.iter().map(|(name, _)| *name).chain(others);
        nearest(&address.name, names).filter(|name| *name != address.name)
    }

    /// The name of the tool's package on conda-forge, if it is looked for there.
    pub(super) fn conda_package(&self) -> Option<String> {
        match self {
            Self::Terraform | Self::OpenTofu => Some(self.to_string()),
            Self::Pulumi => Some("pulumi-core".into()),
            Self::Provider(address)
                if address.is_hashicorp()
                    || ALSO_ON_CONDA_FORGE.contains(&&*address.to_string()) =>
            {
                Some(address.executable())
            }
            Self::Server { package, .. } | Self::Environment(package) => Some(package.clone()),
            Self::Provider(_)
            | Self::Moto
            | Self::Botocore
            | Self::CfnLint
            | Self::Discovery
            | Self::Sdk(_) => None,
        }
    }

    /// Whether a file of this name, in a package or a user's folder, is the tool itself.
    pub(super) fn is_executable(&self, file: &str) -> bool {
        match self {
            Self::Terraform => file == "terraform",
            Self::OpenTofu => file == "tofu",
            Self::Pulumi => file == "pulumi",
            Self::Provider(address) => address.is_executable(file),
            Self::Server { program, .. } => file == program,
            Self::Moto
            | Self::Botocore
            | Self::CfnLint
            | Self::Discovery
            | Self::Sdk(_)
            | Self::Environment(_) => false,
        }
    }
}

/// Each tool that has a pinned version, with that version.
fn pins() -> impl Iterator<Item = (Tool, String)> {
    let mut pins = Vec::new();
    for (engine, version) in ENGINES {
        pins.push((engine, version.to_owned()));
    }
    for package in ["pulumi", "pulumi-aws"] {
        if let Some(newest) = pulumi_lock::versions(package).next() {
            pins.push((Tool::Sdk(package.into()), newest.to_owned()));
        }
    }
    for (name, version) in PROVIDERS {
        let provider = Tool::Provider(ProviderAddress::hashicorp(name));
        pins.push((provider, version.to_owned()));
    }
    pins.push((Tool::Botocore, moto_lock::models_version()));
    pins.push((Tool::CfnLint, moto_lock::version_of("cfn-lint").to_owned()));
    pins.push((Tool::Discovery, DISCOVERY_VERSION.to_owned()));
    // moto's version needs a digest of its whole lock file, so it is worked out only if the caller gets that far.
    let moto = std::iter::once_with(|| (Tool::Moto, moto_lock::moto_version()));
    pins.into_iter().chain(moto)
}

impl FromStr for Tool {
    type Err = ToolError;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(package) = text.strip_suffix(".py")
            && package.starts_with("pulumi")
            && is_package_word(package)
        {
            return Ok(Self::Sdk(package.into()));
        }
        if let Some(package) = text.strip_suffix(".env")
            && is_package_word(package)
        {
            return Ok(Self::Environment(package.into()));
        }
        if let Some((package, program)) = text.split_once(':')
            && is_package_word(package)
            && is_package_word(program)
        {
            return Ok(Self::Server {
                package: package.into(),
                program: program.into(),
            });
        }
        Ok(match text {
            "terraform" => Self::Terraform,
            "opentofu" | "tofu" => Self::OpenTofu,
            "pulumi" => Self::Pulumi,
            "moto" | "python" => Self::Moto,
            "botocore" => Self::Botocore,
            "cfn-lint" => Self::CfnLint,
            "google-api-python-client" => Self::Discovery,
            _ => Self::Provider(text.parse()?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_public_provider_is_one_address() {
        for text in [
            "aws",
            "HashiCorp/AWS",
            "registry.terraform.io/hashicorp/aws",
            "registry.opentofu.org/hashicorp/aws",
        ] {
            assert_eq!(
                text.parse::<ProviderAddress>().unwrap().to_string(),
                "hashicorp/aws"
            );
        }
        let private: ProviderAddress = "tf.example:8443/acme/widget".parse().unwrap();
        assert_eq!(private.host.as_deref(), Some("tf.example:8443"));
    }

    #[test]
    fn an_address_cannot_name_a_path() {
        for text in [
            "", "../aws", "../a/b", "a//b", "a/b/c/d", "a b", "a+b", "aws@1",
        ] {
            assert!(text.parse::<Tool>().unwrap_err().is_bad_input(), "{text}");
        }
    }

    #[test]
    fn every_default_has_a_valid_pin_and_a_name_that_parses_back() {
        for tool in Tool::defaults() {
            assert!(tool.pinned().is_some(), "{tool}");
            assert_eq!(tool.to_string().parse::<Tool>().unwrap(), tool);
        }
    }
}
