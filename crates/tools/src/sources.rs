//! Where tools are downloaded from, and the environment variables that choose other places.

use url::Url;

use super::error::{Result, ToolError};

/// The registry of providers whose address names no host. A cached provider serves every engine, and the terms of
/// HashiCorp's registry allow downloads only for use with Terraform, so OpenTofu's registry is the default.
const PUBLIC_REGISTRY: &str = "https://registry.opentofu.org";

/// The places that a toolchain downloads from.
#[derive(Clone)]
pub(super) struct Sources {
    /// The URL that stands for the public registry.
    pub registry: String,
    /// A copy of the conda-forge channel, which is used in place of that channel.
    pub conda_mirror: Option<Url>,
    /// A server of Terraform's network mirror protocol, which is used in place of every registry.
    pub provider_mirror: Option<Url>,
}

impl Sources {
    /// The sources with this public registry, and with no mirror.
    pub fn with_registry(registry: String) -> Self {
        Self {
            registry,
            conda_mirror: None,
            provider_mirror: None,
        }
    }

    /// Reads the settings with `variable`, which gives the value of an environment variable that is not empty.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mirror = |name| variable(name).map(|text| folder_url(name, &text));
        Ok(Self {
            registry: variable("STACKQUAKE_REGISTRY").unwrap_or_else(|| PUBLIC_REGISTRY.into()),
            conda_mirror: mirror("STACKQUAKE_CONDA_MIRROR").transpose()?,
            provider_mirror: mirror("STACKQUAKE_PROVIDER_MIRROR").transpose()?,
        })
    }
}

/// Reads a variable's value as the URL of a folder. The error leaves the value out, since a URL may hold a password.
fn folder_url(name: &str, text: &str) -> Result<Url> {
    if let Ok(url) = Url::parse(&format!("{}/", text.trim_end_matches('/')))
        && matches!(url.scheme(), "http" | "https")
    {
        return Ok(url);
    }
    Err(ToolError::bad_input(
        format!("{name} is not the URL of a mirror"),
        "start it with https://, or unset it",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Sources> {
        Sources::read(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn hashicorps_registry_is_used_only_if_it_is_named() {
        let default = Sources::read(|_| None).unwrap();
        assert_eq!(default.registry, "https://registry.opentofu.org");
        let named = with("STACKQUAKE_REGISTRY", "https://registry.terraform.io").unwrap();
        assert_eq!(named.registry, "https://registry.terraform.io");
    }

    #[test]
    fn a_mirror_keeps_the_last_part_of_its_path() {
        let sources = with("STACKQUAKE_PROVIDER_MIRROR", "https://mirror.example/tf").unwrap();
        let file = sources.provider_mirror.unwrap().join("index.json").unwrap();
        assert_eq!(file.path(), "/tf/index.json");
    }

    #[test]
    fn a_mirror_that_is_no_url_is_refused_without_its_password() {
        let error = with("STACKQUAKE_CONDA_MIRROR", "me:hunter2@mirror.example").err();
        let message = error.unwrap().to_string();
        assert!(message.starts_with("STACKQUAKE_CONDA_MIRROR is not the URL"));
        assert!(!message.contains("hunter2"));
    }
}
