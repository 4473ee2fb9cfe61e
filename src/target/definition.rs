//! A target: a provider of an HTTP API, and the real server that it is tested against.

use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use wildmatch::WildMatch;

use crate::model::{ProviderAddress, Source, Version, filter};
use crate::support::{plain_text, random_letters, template};

/// The credential of every server that this run starts. It is good for nothing once the run has ended.
static TOKEN: LazyLock<String> = LazyLock::new(|| random_letters(32));

/// The placeholders for the path and the text of the certificate that the proxy's own certificates are signed with.
const CA_FILE: &str = "{{ ca_file }}";
const CA_PEM: &str = "{{ ca_pem }}";

pub type Targets = Vec<Arc<Target>>;
pub type Settings = Vec<(String, String)>;

#[derive(Debug)]
pub struct Target {
    /// The service in the names of its calls.
    pub name: String,
    pub provider: ProviderAddress,
    /// The provider's version, unless the user or the program chooses another.
    pub version: Option<Version>,
    /// The variables and the arguments that point the provider at the proxy.
    pub environment: Settings,
    pub arguments: serde_json::Map<String, Value>,
    /// The provider's arguments and blocks that are taken out of a program's copy.
    pub remove: Vec<WildMatch>,
    /// Variables that the provider's acceptance tests demand, and that the provider does not need here.
    pub test_variables: Vec<String>,
    pub start: Vec<Process>,
    pub files: Settings,
    pub url: String,
    /// The headers of the harness's own calls.
    pub headers: Settings,
    pub ready: Vec<String>,
    pub openapi: Option<OpenApi>,
    pub paths: Vec<String>,
    /// The body of an error, with placeholders for its `message`, `code` and `status`.
    pub error_body: Value,
    /// Codes for errors that only their message tells apart.
    pub error_codes: Vec<(String, WildMatch)>,
    pub secrets: Vec<SecretRule>,
    pub housekeeping: Vec<Calls>,
    pub streams: Vec<Calls>,
    pub finalize: Vec<Finalizer>,
    /// Whether the server is a Kubernetes cluster with controllers, whose node stackquake plays.
    pub is_cluster: bool,
    /// Whether the server, as people deploy it, may respond to a read with old data.
    pub eventual: bool,
    /// The entry as a suite would write it. A built-in target has none.
    pub written: Option<Value>,
}

#[derive(Debug)]
pub struct Process {
    /// The name of the conda-forge package that holds the program, and which version to install on this machine.
    pub package: Option<(String, Source)>,
    pub program: String,
    pub arguments: Vec<String>,
    /// The paths that must be readable before the process starts.
    pub after: Vec<String>,
    pub environment: Settings,
}

#[derive(Debug)]
pub enum OpenApi {
    /// The server gives its description at this path. `base` goes before each path in it.
    Served { at: String, base: Option<String> },
    Given {
        document: Value,
        base: Option<String>,
    },
}

#[derive(Debug)]
pub struct SecretRule {
    pub calls: Calls,
    /// If this is given, the rule holds only for a path that names what one of these writes has made.
    pub within: Option<Calls>,
    /// Globs over the dotted paths of the secret strings.
    pub at: Vec<WildMatch>,
}

/// A call that finishes a delete, in place of a controller that does not run.
#[derive(Debug)]
pub struct Finalizer {
    pub after: String,
    pub call: String,
    pub body: Value,
}

/// Some of a target's calls, chosen by name and by parameters.
#[derive(Debug)]
pub struct Calls {
    pub names: Vec<WildMatch>,
    pub params: Value,
}

impl Calls {
    pub fn have_name(&self, operation: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| name.matches(operation))
    }

    pub fn include(&self, operation: &str, params: &Value) -> bool {
        self.have_name(operation) && filter::matches(&self.params, params)
    }
}

impl Target {
    /// Whether the provider's acceptance tests are told that this environment variable is set.
    pub fn supplies(&self, variable: &str) -> bool {
        let of_provider = self.environment.iter().map(|(name, _)| name);
        of_provider
            .chain(&self.test_variables)
            .any(|name| name == variable)
    }

    /// The made-up host name that the provider is given for this server. The server's real address would not do,
    /// because Go bypasses the proxy for loopback.
    pub fn host(&self) -> String {
        format!("{}.stackquake.invalid", self.name)
    }

    /// Fills in the placeholders that are the same for every server, and those that `more` knows.
    pub fn fill(&self, value: &Value, more: &dyn Fn(&str) -> Option<Value>) -> Value {
        let look_up = |name: &str| match name {
            "token" => Some(TOKEN.as_str().into()),
            "host" => Some(self.host().into()),
            "address" => Some(format!("https://{}", self.host()).into()),
            _ => more(name),
        };
        template::fill(value, &look_up).unwrap_or_default()
    }

    pub fn fill_text(&self, text: &str, more: &dyn Fn(&str) -> Option<Value>) -> String {
        plain_text(&self.fill(&text.into(), more))
    }

    /// The environment variables that point the provider at the proxy, with their placeholders filled in. A run's
    /// certificate is made after its cases are read, so `with_certificate` fills in the placeholders for that.
    pub fn provider_environment(&self) -> Settings {
        let kept = |name: &str| match name {
            "ca_file" => Some(CA_FILE.into()),
            "ca_pem" => Some(CA_PEM.into()),
            _ => None,
        };
        self.environment
            .iter()
            .map(|(name, text)| (name.clone(), self.fill_text(text, &kept)))
            .collect()
    }
}

/// Fills the path and the text of the certificate at `file` into the variables of a provider. A provider needs these on
/// macOS, where Go before 1.27 ignores `SSL_CERT_FILE`.
pub fn with_certificate(environment: &Settings, file: &Path) -> io::Result<Settings> {
    let mut filled = environment.clone();
    for (_, value) in &mut filled {
        *value = value.replace(CA_FILE, &file.to_string_lossy());
        if value.contains(CA_PEM) {
            *value = value.replace(CA_PEM, &std::fs::read_to_string(file)?);
        }
    }
    Ok(filled)
}
