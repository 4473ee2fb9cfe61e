//! A target's server: how it is started or reached, and what is known of its API.

use serde_json::Value;
use wildmatch::WildMatch;

use super::address::ServerAddress;
use super::credentials::{Credential, TOKEN};
use super::values::Settings;
use crate::model::{Source, filter, without_procedure};
use crate::support::{Place, plain_text, template};

#[derive(Debug)]
pub struct ServerSpec {
    /// The service in the names of its calls.
    pub name: String,
    /// There are no processes if the server is already running.
    pub start: Vec<Process>,
    pub files: Settings,
    pub address: ServerAddress,
    /// The server is already running, and holds nothing of value.
    pub is_disposable: bool,
    /// No server runs. The sandbox serves the calls from Google's discovery documents.
    pub is_modelled: bool,
    /// The credentials of a server that is already running.
    pub credentials: Vec<Credential>,
    /// Which of them `{{ token }}` stands for.
    pub token: Option<Credential>,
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
    /// Parts of a path, each with the part that takes its place where the server keeps an object after its delete.
    pub remains: Settings,
    /// The entry as a suite would write it. A built-in target has none.
    pub written: Option<Value>,
    /// Where the entry is. It has no text, since the line may hold a credential.
    pub place: Place,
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
    /// The whole package is installed, with all that it depends on.
    pub has_dependencies: bool,
    /// The process prepares the server, and must succeed before the next one starts.
    pub runs_once: bool,
    /// The text that the process logs once it is ready.
    pub logs: Option<String>,
    /// The program refuses to run as root.
    pub is_unprivileged: bool,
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
        let is_named = |name: &WildMatch| {
            name.matches(operation) || name.matches(without_procedure(operation))
        };
        self.names.is_empty() || self.names.iter().any(is_named)
    }

    pub fn include(&self, operation: &str, params: &Value) -> bool {
        self.have_name(operation) && filter::matches(&self.params, params)
    }
}

impl ServerSpec {
    /// Whether the server was running before the run, and so is not the run's own.
    pub fn is_running(&self) -> bool {
        self.start.is_empty() && !self.is_modelled
    }

    /// Whether the providers' calls to the server pass the proxy.
    pub fn is_proxied(&self) -> bool {
        self.address.is_http()
    }

    /// Whether the server holds somebody's data, which the guard protects.
    pub fn is_guarded(&self) -> bool {
        self.is_running() && !self.is_disposable
    }

    /// The made-up host name that a provider is given for this server. The server's real address would not do, because
    /// Go bypasses the proxy for loopback.
    pub fn host(&self) -> String {
        format!("{}.stackquake.invalid", self.name)
    }

    /// Fills in the placeholders for credentials, and those that `more` knows.
    pub fn fill(&self, value: &Value, more: &dyn Fn(&str) -> Option<Value>) -> Value {
        let look_up = |name: &str| match (name, name.strip_prefix("env."), &self.token) {
            ("token", _, None) => Some(TOKEN.as_str().into()),
            ("token", _, Some(credential)) => Some(self.given(credential).into()),
            (_, Some(variable), _) => {
                let variable = variable.into();
                Some(self.given(&Credential { variable }).into())
            }
            _ => more(name),
        };
        template::fill(value, &look_up).unwrap_or_default()
    }

    pub fn fill_text(&self, text: &str, more: &dyn Fn(&str) -> Option<Value>) -> String {
        plain_text(&self.fill(&text.into(), more))
    }

    /// What a provider is given for a credential. Where there is no proxy to put the real one in, that is the real one.
    fn given(&self, credential: &Credential) -> String {
        if self.is_proxied() {
            credential.stand_in()
        } else {
            credential.real().unwrap_or_default()
        }
    }
}
