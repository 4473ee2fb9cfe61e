//! A target: a provider, how it is pointed at a server, and that server.

use std::sync::Arc;

use serde_json::{Map, Value};
use wildmatch::WildMatch;

use super::server::ServerSpec;
use super::values::Settings;
use crate::model::{ProviderAddress, Version};
use crate::support::Place;
use crate::vocabulary::address_rank;

/// A target in a stranger's suite must not set these, since they would run code or turn the engine from the proxy.
const POWERFUL_VARIABLES: [&str; 9] = [
    "*PATH", "*PROXY", "DYLD_*", "GO*", "HOME", "LD_*", "PULUMI_*", "SSL_*", "TF_*",
];

pub type Targets = Vec<Arc<Target>>;

#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub provider: ProviderAddress,
    /// The provider's version, unless the user or the program chooses another.
    pub version: Option<Version>,
    /// The variables and the arguments that point the provider at its server.
    pub environment: Settings,
    pub arguments: Map<String, Value>,
    /// The provider's arguments and blocks that are taken out of a program's copy.
    pub remove: Vec<WildMatch>,
    /// Variables that the provider's acceptance tests demand, and that the provider does not need here.
    pub test_variables: Vec<String>,
    /// Variables whose values those tests put into their programs.
    pub test_values: Settings,
    /// The target's own server, or that of another target, which it shares.
    pub server: Arc<ServerSpec>,
    /// The entry as a suite would write it. A built-in target has none.
    pub written: Option<Value>,
    /// Where the entry is. It has no text, since the line may hold a credential.
    pub place: Place,
}

impl Target {
    /// Whether the target is for a program's provider. A program that gives a provider no source has it under
    /// `hashicorp`, so there the name is enough.
    pub fn is_for(&self, provider: &ProviderAddress) -> bool {
        self.provider == *provider
            || (provider.is_hashicorp() && provider.name == self.provider.name)
    }

    /// The value that the provider's acceptance tests are told a variable has, if it is the same in every run.
    pub fn value_for_tests(&self, variable: &str) -> Option<&str> {
        let mut settings = self.environment.iter().chain(&self.test_values);
        let (_, value) =
            settings.find(|(name, value)| name == variable && !value.contains("{{"))?;
        Some(value)
    }

    /// Whether the provider's acceptance tests are told that this environment variable is set.
    pub fn supplies(&self, variable: &str) -> bool {
        let of_provider = self.environment.iter().map(|(name, _)| name);
        of_provider
            .chain(&self.test_variables)
            .any(|name| name == variable)
    }

    /// Whether this setting is taken out of a program's block for the provider. An address could lead round the guard
    /// to a server that is already running, so there it is taken out whether or not the target lists it.
    pub fn replaces(&self, setting: &str) -> bool {
        self.arguments.contains_key(setting)
            || self.remove.iter().any(|glob| glob.matches(setting))
            || (self.server.is_running() && address_rank(setting).is_some())
    }

    /// What makes the target unsafe to take from a stranger's suite, as the end of a sentence about it.
    pub fn why_untrusted(&self) -> Option<String> {
        if let Some(entry) = &self.server.written {
            if !self.server.is_running() {
                return Some("starts a server by a command of its own".into());
            }
            for key in ["disposable", "housekeeping", "remains"] {
                if !entry[key].is_null() {
                    return Some(format!("lets writes past the guard with `{key}`"));
                }
            }
        }
        self.written.as_ref()?;
        for (name, _) in &self.environment {
            let mut globs = POWERFUL_VARIABLES.into_iter().map(WildMatch::new);
            if globs.any(|glob| glob.matches(&name.to_uppercase())) {
                return Some(format!("sets the variable {name}"));
            }
        }
        None
    }
}
