//! What points the providers of a case's targets at their servers.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tokio::process::Command;

use super::definition::Target;
use super::values::Settings;
use crate::support::{Problem, allow_only_port, plain_text};

/// The placeholders for the path and the text of the certificate that the proxy's own certificates are signed with. A
/// run's certificate is made after its cases are read, so these are filled in last.
const CA_FILE: &str = "{{ ca_file }}";
const CA_PEM: &str = "{{ ca_pem }}";
/// The port of the made-up address that the proxy serves.
const HTTPS_PORT: u16 = 443;

/// The port of each server that was started for a case, by the server's name.
pub type Ports = BTreeMap<String, u16>;

/// What a case's engines and providers are started with.
#[derive(Clone, Default, PartialEq)]
pub struct ProviderEnvironment {
    pub variables: Settings,
    /// The process may connect to nothing but its port of the proxy, so that it cannot go round the guard.
    pub is_held_to_proxy: bool,
}

impl ProviderEnvironment {
    /// Sets up a command whose proxy is at `proxy_port`, and has the certificate at `certificate`. A provider needs that
    /// certificate in a variable of its own on macOS, where Go before 1.27 ignores `SSL_CERT_FILE`.
    pub fn apply_to(
        &self,
        command: &mut Command,
        certificate: &Path,
        proxy_port: u16,
    ) -> io::Result<()> {
        for (name, value) in &self.variables {
            let mut value = value.replace(CA_FILE, &certificate.to_string_lossy());
            if value.contains(CA_PEM) {
                value = value.replace(CA_PEM, &std::fs::read_to_string(certificate)?);
            }
            command.env(name, value);
        }
        if self.is_held_to_proxy {
            allow_only_port(proxy_port, command)?;
        }
        Ok(())
    }
}

impl Target {
    /// The environment variables that point the provider at its server.
    pub fn variables(&self, ports: &Ports) -> Settings {
        let port = ports.get(&self.server.name).copied().unwrap_or_default();
        let mut variables = Settings::new();
        for (name, text) in &self.environment {
            let value = self.fill(&text.as_str().into(), &port.to_string());
            variables.push((name.clone(), plain_text(&value)));
        }
        if let Some(variable) = self.port_variable() {
            variables.push((format!("TF_VAR_{variable}"), port.to_string()));
        }
        variables
    }

    /// The Terraform variable by which the provider's arguments get the server's port, if that port differs from case to
    /// case.
    pub fn port_variable(&self) -> Option<String> {
        let server = &self.server;
        if server.is_proxied() || server.is_running() || self.arguments.is_empty() {
            return None;
        }
        Some(format!("stackquake_port_{}", self.name))
    }

    /// Fills in the placeholders of the provider's settings. `started_port` is the port of a server that stackquake has
    /// started, and that the provider reaches with no proxy.
    pub fn fill(&self, value: &Value, started_port: &str) -> Value {
        let address = &self.server.address;
        let (scheme, host, port) = if self.server.is_proxied() {
            ("https", self.server.host(), HTTPS_PORT.to_string())
        } else {
            let port = address
                .port
                .map_or(started_port.into(), |port| port.to_string());
            (address.scheme(), address.host.clone(), port)
        };
        let path = &address.path;
        self.server.fill(value, &|name| match name {
            "address" if self.server.is_proxied() => {
                Some(format!("{scheme}://{host}{path}").into())
            }
            "address" => Some(format!("{scheme}://{host}:{port}{path}").into()),
            "host" => Some(host.as_str().into()),
            "port" => Some(port.as_str().into()),
            "ca_file" => Some(CA_FILE.into()),
            "ca_pem" => Some(CA_PEM.into()),
            _ => None,
        })
    }
}

/// Fails if two targets of one case give an environment variable different values. An engine hands one environment to
/// all its providers, so one of them would be pointed at the other's server.
pub fn refuse_clash(targets: &[Arc<Target>]) -> Result<(), Problem> {
    // Each server gets a number of its own for a port, as it will when it is started.
    let servers = targets.iter().map(|target| target.server.name.clone());
    let ports: Ports = servers.zip(1..).collect();
    let mut setters = HashMap::new();
    for target in targets {
        for (name, value) in target.variables(&ports) {
            let (first, first_value) = setters
                .entry(name.clone())
                .or_insert((target, value.clone()));
            if *first_value == value {
                continue;
            }
            let message = format!(
                "the targets `{}` and `{}` set {name} to different values, and one case uses both",
                first.name, target.name
            );
            let own = if target.written.is_some() {
                target
            } else {
                first
            };
            let hint = "point one of the providers by `arguments`, or have both share a server with `server`";
            return Err(Problem::new(message).at(own.place.clone()).hint(hint));
        }
    }
    Ok(())
}
