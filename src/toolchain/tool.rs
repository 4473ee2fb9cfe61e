//! What tools are called, and the versions that are pinned.

use std::fmt;
use std::str::FromStr;

use super::{ToolError, python};
use crate::version::Version;

const ENGINES: [(Tool, &str); 3] =
    [(Tool::Terraform, "1.15.5"), (Tool::OpenTofu, "1.11.5"), (Tool::Pulumi, "3.125.0")];

/// What sets the name of one of Pulumi's own plugins apart from a Terraform provider's.
const PLUGIN: &str = "pulumi-";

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

/// A provider's `source`, in lower case. Each part is safe as a file name and in a URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderAddress {
    /// `None` for the public registry, under either engine's name for it.
    pub host: Option<String>,
    pub namespace: String,
    pub name: String,
}

impl ProviderAddress {
    pub fn hashicorp(name: &str) -> Self {
        Self { host: None, namespace: "hashicorp".into(), name: name.into() }
    }

    /// Whether a suite or the command line means this provider by `name`: its own name, or its source.
    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || name.parse::<Self>().is_ok_and(|address| address == *self)
    }

    /// The address of Pulumi's own plugin for a package.
    pub fn plugin(package: &str) -> Self {
        Self::hashicorp(&format!("{PLUGIN}{package}"))
    }

    /// The package, if this is one of Pulumi's own plugins.
    pub fn pulumi_package(&self) -> Option<&str> {
        self.name.strip_prefix(PLUGIN).filter(|_| self.is_hashicorp())
    }

    pub(super) fn is_hashicorp(&self) -> bool {
        self.host.is_none() && self.namespace == "hashicorp"
    }

    /// What the name of the provider's executable starts with.
    pub(super) fn executable(&self) -> String {
        self.pulumi_package().map_or_else(
            || format!("terraform-provider-{}", self.name),
            |package| format!("pulumi-resource-{package}"),
        )
    }

    /// Whether `file` is named as Terraform expects: `terraform-provider-NAME`, then perhaps `_VERSION`.
    pub(super) fn is_executable(&self, file: &str) -> bool {
        file.strip_prefix(&self.executable()).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    }
}

impl FromStr for ProviderAddress {
    type Err = ToolError;

    fn from_str(text: &str) -> Result<Self, ToolError> {
        let valid = |part: &str, marks: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let lower = text.to_ascii_lowercase();
        let parts = match lower.split('/').collect::<Vec<_>>()[..] {
            [name] => Some((None, "hashicorp", name)),
            [namespace, name] | ["registry.terraform.io" | "registry.opentofu.org", namespace, name] => {
                Some((None, namespace, name))
            }
            [host, namespace, name] if valid(host, "-.:") => Some((Some(host), namespace, name)),
            _ => None,
        };
        match parts {
            Some((host, namespace, name)) if valid(namespace, "-_") && valid(name, "-_") => {
                Ok(Self { host: host.map(str::to_owned), namespace: namespace.into(), name: name.into() })
            }
            _ => Err(ToolError::bad_input(
                format!("`{text}` is not a provider address"),
                "write NAME, NAMESPACE/NAME or HOST/NAMESPACE/NAME, as in hashicorp/aws",
            )),
        }
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pulumi_package().is_some() {
            return f.write_str(&self.name);
        }
        if let Some(host) = &self.host {
            write!(f, "{host}/")?;
        }
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Anything that the cache can hold. Its displayed name parses back to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tool {
    Terraform,
    OpenTofu,
    /// The CLI, and a Python with the SDKs.
    Pulumi,
    /// Python, with moto and botocore installed.
    Moto,
    Provider(ProviderAddress),
}

impl Tool {
    /// Every tool that has a pinned version.
    pub fn defaults() -> impl Iterator<Item = Self> {
        pins().map(|(tool, _)| tool)
    }

    pub fn pinned(&self) -> Option<Version> {
        pins().find(|(tool, _)| tool == self).and_then(|(_, version)| version.parse().ok())
    }

    /// The pinned tool that this one's name may be a slip for.
    pub(super) fn look_alike(&self) -> Option<String> {
        let Self::Provider(address) = self else { return None };
        let names =
            PROVIDERS.iter().map(|(name, _)| *name).chain(["terraform", "opentofu", "pulumi", "moto"]);
        crate::suggest::nearest(&address.name, names).filter(|name| *name != address.name)
    }

    pub(super) fn conda_package(&self) -> Option<String> {
        match self {
            Self::Terraform | Self::OpenTofu => Some(self.to_string()),
            Self::Pulumi => Some("pulumi-core".into()),
            Self::Provider(address) => address.is_hashicorp().then(|| address.executable()),
            Self::Moto => None,
        }
    }

    /// Whether a file of this name, in a package or a user's folder, is the tool itself.
    pub(super) fn is_executable(&self, file: &str) -> bool {
        match self {
            Self::Terraform => file == "terraform",
            Self::OpenTofu => file == "tofu",
            Self::Pulumi => file == "pulumi",
            Self::Provider(address) => address.is_executable(file),
            Self::Moto => false,
        }
    }
}

fn pins() -> impl Iterator<Item = (Tool, String)> {
    let providers =
        PROVIDERS.map(|(name, version)| (Tool::Provider(ProviderAddress::hashicorp(name)), version));
    let fixed = ENGINES.into_iter().chain(providers).map(|(tool, version)| (tool, version.to_owned()));
    fixed.chain(std::iter::once_with(|| (Tool::Moto, python::edition())))
}

impl FromStr for Tool {
    type Err = ToolError;

    fn from_str(text: &str) -> Result<Self, ToolError> {
        Ok(match text {
            "terraform" => Self::Terraform,
            "opentofu" | "tofu" => Self::OpenTofu,
            "pulumi" => Self::Pulumi,
            "moto" | "python" => Self::Moto,
            _ => Self::Provider(text.parse()?),
        })
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Terraform => f.write_str("terraform"),
            Self::OpenTofu => f.write_str("opentofu"),
            Self::Pulumi => f.write_str("pulumi"),
            Self::Moto => f.write_str("moto"),
            Self::Provider(address) => address.fmt(f),
        }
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
            assert_eq!(text.parse::<ProviderAddress>().unwrap().to_string(), "hashicorp/aws");
        }
        let private: ProviderAddress = "tf.example:8443/acme/widget".parse().unwrap();
        assert_eq!(private.host.as_deref(), Some("tf.example:8443"));
    }

    #[test]
    fn an_address_cannot_name_a_path() {
        for text in ["", "../aws", "../a/b", "a//b", "a/b/c/d", "a b", "a+b", "aws@1"] {
            assert!(text.parse::<ProviderAddress>().unwrap_err().is_bad_input(), "{text}");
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
