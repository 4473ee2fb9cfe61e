//! Keeps a child from calling other hosts, or other services of this machine.

use std::io;
use std::ops::RangeInclusive;

use tokio::process::Command;

#[cfg(target_os = "linux")]
use super::landlock::allow_only_ports;

/// Nothing can listen on the port 0, so every request to this proxy fails at once, and no name is looked up for it.
const DEAD_PROXY: &str = "http://127.0.0.1:0";

/// The environment variables by which programs are told of a proxy.
pub const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"];

/// Makes the command's HTTP requests to other hosts fail. Where the kernel can, it also keeps the command from opening
/// any TCP connection but to its `own_ports`.
pub fn keep_offline(command: &mut Command, own_ports: RangeInclusive<u16>) -> io::Result<()> {
    for name in PROXY_VARIABLES {
        command.env(name, DEAD_PROXY);
    }
    allow_only_ports(own_ports, command)
}

/// Where the kernel can, keeps the command from opening any TCP connection but to this port.
pub fn allow_only_port(port: u16, command: &mut Command) -> io::Result<()> {
    allow_only_ports(port..=port, command)
}

#[cfg(not(target_os = "linux"))]
fn allow_only_ports(_ports: RangeInclusive<u16>, _command: &mut Command) -> io::Result<()> {
    Ok(())
}
