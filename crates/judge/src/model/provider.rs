//! How a provider is named, and how one of its builds is asked for.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::version::{Constraint, Version};
use crate::support::Problem;

/// The prefix that marks a name as that of Pulumi's own plugin, and not of a Terraform provider.
const PLUGIN: &str = "pulumi-";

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
        Self {
            host: None,
            namespace: "hashicorp".into(),
            name: name.into(),
        }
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
        if !self.is_hashicorp() {
            return None;
        }
        self.name.strip_prefix(PLUGIN)
    }

    pub fn is_hashicorp(&self) -> bool {
        self.host.is_none() && self.namespace == "hashicorp"
    }

    /// What the name of the provider's executable starts with.
    pub fn executable(&self) -> String {
        match self.pulumi_package() {
            Some(package) => format!("pulumi-resource-{package}"),
            None => format!("terraform-provider-{}", self.name),
        }
    }

    /// Whether `file` is named as Terraform expects: `terraform-provider-NAME`, then perhaps `_VERSION`.
    pub fn is_executable(&self, file: &str) -> bool {
        file.strip_prefix(&self.executable())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    }
}

impl FromStr for ProviderAddress {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        parse_address(&text.to_ascii_lowercase()).ok_or_else(|| {
            Problem::new(format!("`{text}` is not a provider address"))
                .hint("write NAME, NAMESPACE/NAME or HOST/NAMESPACE/NAME, as in hashicorp/aws")
        })
    }
}

/// Reads an address that is in lower case. The name is its last part, and the namespace and the host may be left out.
fn parse_address(text: &str) -> Option<ProviderAddress> {
    let mut parts = text.rsplit('/');
    let name = parts.next()?;
    let namespace = parts.next().unwrap_or("hashicorp");
    let host = match parts.next() {
        None | Some("registry.terraform.io" | "registry.opentofu.org") => None,
        Some(host) if is_valid_part(host, "-.:") => Some(host.to_owned()),
        Some(_) => return None,
    };
    let has_more_parts = parts.next().is_some();
    if has_more_parts || !is_valid_part(namespace, "-_") || !is_valid_part(name, "-_") {
        return None;
    }
    Some(ProviderAddress {
        host,
        namespace: namespace.into(),
        name: name.into(),
    })
}

/// Whether a part of an address starts with a letter or a digit, and has no other characters than those and `marks`.
fn is_valid_part(part: &str, marks: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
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

/// Which build of a tool is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The pinned version; without one, the newest release installed, else the newest available.
    Default,
    /// The pinned version if it is allowed, else the newest installed that is, else the newest available.
    Matching(Constraint),
    Version(Version),
    /// An executable, or a folder that holds it.
    Path(PathBuf),
}

impl Source {
    /// The version or the path, as a flag or a suite has it. `None` if no one build is named.
    pub fn written(&self) -> Option<String> {
        match self {
            Self::Version(version) => Some(version.to_string()),
            Self::Path(path) => Some(path.display().to_string()),
            Self::Default | Self::Matching(_) => None,
        }
    }

    /// Whether a release of this version meets the request. The default allows no prerelease, and a path allows no
    /// release.
    pub fn allows(&self, version: &Version) -> bool {
        match self {
            Self::Default => !version.is_prerelease(),
            Self::Matching(constraint) => constraint.allows(version),
            Self::Version(wanted) => wanted == version,
            Self::Path(_) => false,
        }
    }
}

/// Whether a text can be the name of a package, or of a program in one.
pub fn is_package_word(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}
