//! What a provider's setting, an environment variable or an HTTP header is for, going by its name.

use crate::support::squashed;

/// The names of the settings that say where a server is, with the likeliest first.
const ADDRESSES: [&str; 14] = [
    "address",
    "baseurl",
    "url",
    "uri",
    "endpoint",
    "apiurl",
    "serverurl",
    "apiendpoint",
    "hosturl",
    "server",
    "host",
    "hostname",
    "addr",
    "baseuri",
];
const CREDENTIAL_ENDINGS: [&str; 11] = [
    "token",
    "password",
    "passwd",
    "secret",
    "key",
    "auth",
    "authorization",
    "credential",
    "credentials",
    "cookie",
    "session",
];

/// If a setting of this name says where the server is, its place among such names. The likeliest has 0.
pub fn address_rank(name: &str) -> Option<usize> {
    let name = squashed(name);
    ADDRESSES.iter().position(|known| *known == name)
}

/// Whether a text under this name is a credential.
pub fn is_credential(name: &str) -> bool {
    let name = squashed(name);
    CREDENTIAL_ENDINGS
        .iter()
        .any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_told_from_a_setting_about_one() {
        for name in ["X-Consul-Token", "PGPASSWORD", "api_key", "Authorization"] {
            assert!(is_credential(name), "{name}");
        }
        for name in ["token_name", "key_file", "Accept", "username"] {
            assert!(!is_credential(name), "{name}");
        }
    }

    #[test]
    fn the_address_of_a_proxy_is_not_the_servers() {
        assert!(address_rank("base_url").is_some());
        assert!(address_rank("proxy_url").is_none());
    }
}
