//! Targets: the providers that do not use the sandbox, and the real servers that they are tested against.

mod address;
mod credentials;
mod definition;
mod environment;
pub mod file;
mod process_file;
mod server;
mod server_file;
#[cfg(test)]
mod tests;
mod values;

pub use self::address::ServerAddress;
pub use self::credentials::{
    Credential, SHORTEST_DISTINCTIVE, forget_spelt_out, scheme_and_secret,
};
pub use self::definition::{Target, Targets};
pub use self::environment::{Ports, ProviderEnvironment, refuse_clash};
pub use self::server::*;
pub use self::server_file::MOST_NAMED_PORTS;
pub use self::values::Settings;
