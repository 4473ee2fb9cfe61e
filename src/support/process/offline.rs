//! Keeps a server that stackquake starts from calling other hosts, or other services of this machine.

use std::io;
use std::ops::Range;

use tokio::process::Command;

/// Nothing can listen on the port 0, so every request to this proxy fails at once, and no name is looked up for it.
const DEAD_PROXY: &str = "http://127.0.0.1:0";

/// The environment variables by which programs are told of a proxy.
pub const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"];

/// Makes the command's HTTP requests to other hosts fail. Where the kernel can, it also keeps the command from opening
/// any TCP connection but to its `own_ports`.
pub fn keep_offline(command: &mut Command, own_ports: Range<u16>) -> io::Result<()> {
    for name in PROXY_VARIABLES {
        command.env(name, DEAD_PROXY);
    }
    #[cfg(target_os = "linux")]
    super::landlock::allow_only_ports(own_ports, command)?;
    #[cfg(not(target_os = "linux"))]
    drop(own_ports);
    Ok(())
}
