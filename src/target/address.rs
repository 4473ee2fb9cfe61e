//! Where a target's server listens.

use std::fmt;
use std::net::IpAddr;

use url::Url;

use crate::support::yaml::Node;
use crate::support::{Problem, plain_text, template};

/// This stands for `{{ port }}` while an address is parsed.
const SAMPLE_PORT: u16 = 20001;

#[derive(Clone, Debug)]
pub struct ServerAddress {
    scheme: String,
    pub host: String,
    /// `None` for a server that stackquake starts, since each such server gets a free port.
    pub port: Option<u16>,
    /// What the paths of the server's API start with. It is empty, or has a slash at its start and none at its end.
    pub path: String,
}

impl ServerAddress {
    /// Reads the address of a server that is already running. The error says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let url = Url::parse(text).map_err(|_| "this is not a URL")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("a server's address may not hold a credential");
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err("a server's address may not have a query");
        }
        let host = url.host_str().ok_or("this URL has no scheme or no host")?;
        let port = url.port_or_known_default().ok_or("this URL has no port")?;
        Ok(Self {
            scheme: url.scheme().into(),
            host: host.to_lowercase(),
            port: Some(port),
            path: url.path().trim_end_matches('/').into(),
        })
    }

    /// Reads the `url` of a target that has no `start`.
    pub(super) fn of_running(node: &Node) -> Result<Self, Problem> {
        let text = node.text()?;
        if text.contains("{{") {
            let problem = node.problem("a target with no `start` needs its server's real address");
            return Err(problem.hint("write the port, or add `start`"));
        }
        Self::parse(text).map_err(|message| {
            let mut problem = node.problem(message);
            // The line may have a password in it.
            if let Some(place) = &mut problem.place {
                place.text.clear();
            }
            problem.hint("write one such as `url: http://127.0.0.1:8500`")
        })
    }

    /// Reads the `url` of a target that has `start`, which must be on loopback and have the port `{{ port }}`.
    pub(super) fn of_started(node: &Node) -> Result<Self, Problem> {
        template::check(node, &["port"])?;
        let sample = template::fill(&node.text()?.into(), &|_| Some(SAMPLE_PORT.into()));
        let refusal = |message: &str| {
            let hint = "write `url: http://127.0.0.1:{{ port }}`, or leave out `start` if the server is already running";
            node.problem(message).hint(hint)
        };
        let address = Self::parse(&plain_text(&sample.unwrap_or_default())).map_err(refusal)?;
        if !address.is_loopback() {
            return Err(refusal(
                "a server that stackquake starts must be on loopback",
            ));
        }
        if address.port != Some(SAMPLE_PORT) {
            return Err(refusal(
                "a target's address must have the port that stackquake chooses for each server",
            ));
        }
        Ok(Self {
            port: None,
            ..address
        })
    }

    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// Whether the server speaks HTTP, so that its calls can pass the proxy.
    pub fn is_http(&self) -> bool {
        ["http", "https"].contains(&self.scheme.as_str())
    }

    pub fn is_loopback(&self) -> bool {
        let number = self.bare_host().parse::<IpAddr>();
        self.host == "localhost" || number.is_ok_and(|number| number.is_loopback())
    }

    /// The host, without the brackets that an IPv6 address has in a URL.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn at_port(&self, port: u16) -> Self {
        Self {
            port: Some(port),
            ..self.clone()
        }
    }

    /// The scheme, the host and the port.
    pub fn origin(&self) -> String {
        let Self { scheme, host, .. } = self;
        format!("{scheme}://{host}:{}", self.port.unwrap_or_default())
    }
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.origin(), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machines_own_addresses_are_loopback() {
        for (url, is_loopback) in [
            ("http://127.0.0.2:1", true),
            ("https://LOCALHOST", true),
            ("http://[::1]:1", true),
            ("postgres://127.0.0.1:5432", true),
            ("http://127.0.0.1.example.invalid", false),
            ("http://localhost.invalid", false),
        ] {
            let address = ServerAddress::parse(url).unwrap();
            assert_eq!(address.is_loopback(), is_loopback, "{url}");
        }
    }

    #[test]
    fn an_address_with_a_credential_or_no_scheme_is_refused() {
        for url in [
            "http://me:pw@localhost",
            "localhost:8500",
            "http://localhost?token=a",
            "pg://localhost",
        ] {
            assert!(ServerAddress::parse(url).is_err(), "{url}");
        }
    }
}
